#include "cpu/quads.hpp"

#include "cpu/across.hpp"

#include <algorithm>

#include "cpu/staging.hpp"

namespace jagreduce::detail::cpu {

Quads::Quads(const Job& job, const ColumnLoops& loops)
    : job_(job),
      index_(job.index),
      columns_(job.args.columns),
      is_across_(job.across != nullptr),
      is_plain_(!is_across_ && job.args.where.data == nullptr && job.args.gather.data == nullptr) {
  const Args& args = job.args;
  const int inputs = job.kernel->op->inputs;
  in_place_.row_inputs = is_across_ ? ~0U : args.row_inputs;
  in_place_.counts = loops.needs_counts || !args.has_plain_output;
  if (loops.reads_halves && is_half(args.input_dtypes[0]))
    in_place_.half_dtype = args.input_dtypes[0];
  bool can_read = !args.converts || in_place_.half_dtype != JAGREDUCE_NONE;
  int64_t narrowest = kLargestCount;
  for (int k = 0; k < inputs; ++k) {
    in_place_.inputs[k] = args.inputs[k];
    in_place_.strides[k] = is_across_ ? 1 : args.strides[k];
    if (args.has_columns(k)) narrowest = lesser(narrowest, args.strides[k]);
    // Across lists of rows, a list has to be one run of elements.
    can_read &=
        !is_across_ || (args.strides[k] == columns_ && (columns_ == 1 || args.has_columns(k)));
  }
  bytes_per_item_ = lesser<int64_t>(columns_, tuning::kWidestWindow) * job.input_size(0);
  if (!is_across_) {
    // The last cell of a row reads on into the rows after it.
    if (can_read) safe_rows_ = args.gather.rows - ceil_div(loops.width - 1, narrowest);
    return;
  }
  bytes_per_item_ *= lesser<int64_t>(ceil_div(index_.values, greater<int64_t>(index_.lists, 1)),
                                     tuning::kWidestWindow);
  if (args.where.data != nullptr) {
    can_read &= !args.where.is_bitmap && columns_ == 1;
    in_place_.present = args.where.data;
  }
  if (can_read && args.gather.data == nullptr)
    safe_rows_ = args.value_count * columns_ - tuning::kWidestWindow;
}

void Quads::fold(const ColumnSteps& steps, const void* contexts, void* cells, int items_ahead) {
  if (farthest_ >= safe_rows_) return fold_staged(steps, contexts, cells);
  steps.fold(in_place(items_ahead), quads_, size_, contexts, cells);
}

std::optional<QuadSource> Quads::as_plain_rows(int64_t first, int count, int64_t width) {
  QuadSource source = in_place(kLanes);
  int64_t skipped = first * source.strides[0];
  if (is_across_) {
    if (index_.kind != JAGREDUCE_OFFSETS || source.present != nullptr) return std::nullopt;
    skipped = index_.at(first) * columns_;
    const int64_t stop = index_.at(first + count) * columns_;
    if (stop >= safe_rows_ || (stop - skipped) / count != width) return std::nullopt;
    source.strides[0] = width;
  } else if (first + count >= plain_rows()) {
    return std::nullopt;
  }
  source.inputs[0] = static_cast<const char*>(source.inputs[0]) + skipped * job_.input_size(0);
  return source;
}

bool Quads::as_ragged_rows(int64_t first, int count, RaggedRows& rows) const {
  static_assert(tuning::kStepsOfGroup <= RaggedRows::kPadding);
  const int64_t reach = INT32_MAX / columns_;
  const int64_t safe_values = safe_rows_ / columns_;
  const int64_t near = std::clamp<int64_t>(index_.at(first), 0, safe_values);
  const int64_t base = safe_values <= reach ? 0 : greater<int64_t>(near - reach / 2, 0);
  const int64_t limit = lesser(safe_values - base, reach);
  int64_t signs = 0;
  with_bounds(index_, first,
              [&, base, limit, count](const auto* __restrict starts, const auto* __restrict stops) {
                prefetch_next(stops, count);
                int64_t own_signs = 0;
                for (int k = 0; k < count; ++k) {
                  const int64_t start = wrapping_sub(starts[k], base);
                  const int64_t stop = wrapping_sub(stops[k], base);
                  own_signs |= start | wrapping_sub(limit, stop);
                  rows.starts[k] = static_cast<int32_t>(start);
                  rows.widths[k] = static_cast<int32_t>(wrapping_sub(stop, start));
                }
                signs = own_signs;
              });
  if (signs < 0) return false;
  for (int k = 0; columns_ > 1 && k < count; ++k) {
    rows.starts[k] = static_cast<int32_t>(rows.starts[k] * columns_);
    rows.widths[k] = static_cast<int32_t>(rows.widths[k] * columns_);
  }
  std::fill_n(rows.starts + count, RaggedRows::kPadding, 0);
  std::fill_n(rows.widths + count, RaggedRows::kPadding, 0);
  rows.values =
      static_cast<const char*>(in_place_.inputs[0]) + base * columns_ * job_.input_size(0);
  return true;
}

// Copies the rows' elements end to end, as many quads at a time as fit.
void Quads::fold_staged(const ColumnSteps& steps, const void* contexts, void* cells) {
  constexpr int kMost = 2 * Quad::kRows * tuning::kWidestWindow;
  constexpr int kPadded = kMost + tuning::kWidestWindow;
  const Args& args = job_.args;
  const OperatorFacts& op = *job_.kernel->op;
  char* room = staged_.reserve(int64_t{kPadded} * (op.item_size + 1));
  auto* present = reinterpret_cast<uint8_t*>(room) + kPadded * op.item_size;
  QuadSource source{{}, {1, 1, 1, 1},    ~0U, JAGREDUCE_NONE, is_across_ ? present : nullptr,
                    0,  in_place_.counts};
  Quad moved[kCapacity];
  int64_t rows[kMost];
  int64_t columns[kMost];
  int64_t elements[kMost];
  for (int first = 0, last = 0; first < size_; first = last) {
    int count = 0;
    for (; last < size_ && count + Quad::kRows * quads_[last].widest <= kMost; ++last) {
      const Quad& quad = quads_[last];
      moved[last] = quad;
      moved[last].column = 0;
      for (int n = 0; n < Quad::kRows; ++n) {
        moved[last].rows[n] = count;
        int64_t value = columns_ == 1 || !is_across_ ? quad.rows[n] : quad.rows[n] / columns_;
        int64_t column = is_across_ ? quad.rows[n] - value * columns_ : quad.column;
        for (const int stop = count + quad.widths[n]; count < stop; ++count) {
          const int64_t row = is_across_ ? args.row_of(value) : value;
          rows[count] = greater<int64_t>(row, 0);
          columns[count] = column;
          present[count] = row >= 0 ? 1 : 0;
          if (++column < columns_) continue;
          column = 0;
          ++value;
        }
      }
    }
    for (int k = 0; k < op.inputs; ++k) {
      char* staged = room + k * kPadded * facts(op.dtype).size;
      source.inputs[k] = staged;
      for (int i = 0; i < count; ++i) elements[i] = args.element_of(k, rows[i], columns[i]);
      if (args.gather.rows > 0) stage_elements(job_, k, elements, count, staged);
    }
    steps.fold(source, moved + first, last - first, contexts, cells);
  }
}

}  // namespace jagreduce::detail::cpu

#include "cpu/transposed.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "cpu/loops/memory.hpp"
#include "cpu/shares.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

// A strided matrix. The steps are counted in elements.
template <class Byte>
struct Matrix {
  Byte* data;
  int64_t row_step;
  int64_t column_step;
};

template <int kSize>
void copy_elements(Matrix<const char> from, Matrix<char> to, int64_t rows, int64_t columns) {
  // The inner loop runs over a tile of rows, because that is the longer dimension.
  for (int64_t first = 0; first < rows; first += tuning::kTransposedRows) {
    const int64_t last = lesser(first + tuning::kTransposedRows, rows);
    for (int64_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
      for (int64_t row = first; row < last; ++row) {
        std::memcpy(to.data + (row * to.row_step + column * to.column_step) * kSize,
                    from.data + (row * from.row_step + column * from.column_step) * kSize, kSize);
      }
    }
  }
}

void copy_matrix(int size, Matrix<const char> from, Matrix<char> to, int64_t rows,
                 int64_t columns) {
  const auto copy_if_of = [&]<int... kSizes>(std::integer_sequence<int, kSizes...>) {
    ((size == kSizes ? copy_elements<kSizes>(from, to, rows, columns) : void()), ...);
  };
  copy_if_of(std::integer_sequence<int, 1, 2, 4, 8, 16>());
}

// Runs a block of whole lists of rows. It transposes a few columns at a time and lays them end to
// end, so that each column of each list becomes one list of a flat job.
class Block {
 public:
  Block(const Job& job, const Target& target) : job_(job), target_(target), flat_(job) {
    Args& args = flat_.args;
    args.gather.data = nullptr;
    args.columns = 1;
    args.row_inputs = 0;
    args.converts = false;
    for (int k = 0; k < kMostInputs; ++k) {
      args.input_dtypes[k] = static_cast<uint8_t>(job.kernel->op->dtype);
      args.strides[k] = 1;
    }
  }

  // Runs as many lists from `first_list` on as fit one block, and returns their number. That is 0
  // if the first list has invalid bounds.
  int64_t run(int64_t first_list, int64_t last_list) {
    take(first_list, last_list);
    const int64_t columns = job_.args.columns;
    for (column_ = 0; rows_ > 0 && column_ < columns; column_ += width_) {
      width_ = lesser<int64_t>(tuning::kTransposedColumns, columns - column_);
      stage_inputs();
      stage_parameters();
      run_columns();
    }
    return lists_;
  }

 private:
  // Chooses the block's lists, and builds the flat job's offsets and validity mask. Both are
  // repeated for the most columns that are transposed at a time.
  void take(int64_t first_list, int64_t last_list) {
    const Index& index = job_.index;
    const int64_t width = lesser<int64_t>(tuning::kTransposedColumns, job_.args.columns);
    first_list_ = first_list;
    first_value_ = index.at(first_list);
    offsets_.assign(1, 0);
    for (int64_t list = first_list; list < last_list; ++list) {
      const Span span = index.span_of(list);
      if (!index.is_list(span.start, span.stop)) break;
      const int64_t count = span.stop - first_value_;
      if (list > first_list &&
          greater(count, list - first_list) * width > tuning::kTransposedValues)
        break;
      offsets_.push_back(count);
    }
    rows_ = offsets_.back();
    lists_ = std::ssize(offsets_) - 1;
    offsets_.resize(lists_ * width + 1);
    for (int64_t k = lists_ + 1; k < std::ssize(offsets_); ++k)
      offsets_[k] = offsets_[k - lists_] + rows_;

    flat_.args.where = {};
    if (job_.args.where.data == nullptr && !job_.args.needs_staging()) return;
    stored_rows_.resize(rows_);
    int64_t signs = 0;
    for (int64_t i = 0; i < rows_; ++i) {
      signs |= stored_rows_[i] = job_.args.row_of(first_value_ + i);
      for (int k = 0; job_.args.gather.data != nullptr && k < job_.kernel->op->inputs; ++k) {
        if (is_used(k))
          prefetch(job_.args.inputs[k], greater<int64_t>(stored_rows_[i], 0) *
                                            job_.args.strides[k] * job_.input_size(k));
      }
    }
    if (signs >= 0) return;
    present_.resize(rows_ * width);
    for (int64_t i = 0; i < rows_; ++i) present_[i] = stored_rows_[i] >= 0 ? 1 : 0;
    for (int64_t k = 1; k < width; ++k)
      std::copy_n(present_.begin(), rows_, present_.begin() + k * rows_);
    flat_.args.where = {present_.data(), 0, false};
  }

  // Whether the operator reads this input. A gradient's kernel receives every input of its
  // reduction, even those that it does not read.
  [[nodiscard]] bool is_used(int input) const {
    return (job_.kernel->op->shape.traits.unused_inputs >> input & 1) == 0;
  }

  void stage_inputs() {
    const Args& args = job_.args;
    const int size = facts(job_.kernel->op->dtype).size;
    for (int k = 0; k < job_.kernel->op->inputs; ++k) {
      inputs_[k].resize(rows_ * width_ * size);
      flat_.args.inputs[k] = inputs_[k].data();
      if (!is_used(k)) continue;
      if (args.needs_staging()) {
        stage_by_elements(k, size);
        continue;
      }
      const char* first = static_cast<const char*>(args.inputs[k]) +
                          args.element_of(k, first_value_, column_) * size;
      copy_matrix(size, {first, args.strides[k], args.has_columns(k) ? 1 : 0},
                  {inputs_[k].data(), 1, rows_}, rows_, width_);
    }
  }

  // Gathers, converts and transposes input k. Missing values are read from row 0, which exists
  // unless all values are missing.
  void stage_by_elements(int k, int size) {
    const Args& args = job_.args;
    for (int64_t at = 0; args.gather.rows > 0 && at < rows_; at += kChunk) {
      int64_t elements[kChunk];
      const int count = static_cast<int>(lesser<int64_t>(kChunk, rows_ - at));
      for (int i = 0; i < count; ++i)
        elements[i] = args.element_of(k, greater<int64_t>(stored_rows_[at + i], 0), column_);
      for (int64_t column = 0; column < width_; ++column) {
        stage_elements(job_, k, elements, count, &inputs_[k][(column * rows_ + at) * size]);
        for (int i = 0; args.has_columns(k) && i < count; ++i) ++elements[i];
      }
    }
  }

  void stage_parameters() {
    const auto slots = parameters_of(job_.kernel->info);
    const int64_t columns = job_.args.columns;
    for (size_t k = 0; k < slots.size(); ++k) {
      if (slots[k].kind != JAGREDUCE_PER_LIST) continue;
      const int size = facts(slots[k].dtype).size;
      const auto* all = static_cast<const char*>(job_.args.parameters[k].per_list);
      parameters_[k].resize(lists_ * width_ * size);
      copy_matrix(size, {all + (first_list_ * columns + column_) * size, columns, 1},
                  {parameters_[k].data(), 1, lists_}, lists_, width_);
      flat_.args.parameters[k].per_list = parameters_[k].data();
    }
  }

  void run_columns() {
    const int64_t count = flat_.args.value_count = rows_ * width_;
    flat_.index = {offsets_.data(), nullptr,           lists_ * width_,
                   count,           JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
    for (int k = 0; k <= kNullMask; ++k) {
      if (job_.args.outputs[k] == nullptr) continue;
      outputs_[k].resize(count * job_.output_size(k));
      flat_.args.outputs[k] = outputs_[k].data();
    }
    reduce_in_order(flat_, target_, 1);
    flat_.for_each_global_positions([&](int64_t* positions) {
      for (int64_t i = 0; i < count; ++i)
        positions[i] = shifted_position(positions[i], first_value_ - i / rows_ * rows_);
    });
    const int64_t columns = job_.args.columns;
    for (int k = 0; k <= kNullMask; ++k) {
      auto* out = static_cast<char*>(job_.args.outputs[k]);
      if (out == nullptr) continue;
      const int size = job_.output_size(k);
      copy_matrix(size, {outputs_[k].data(), 1, rows_},
                  {out + (first_value_ * columns + column_) * size, columns, 1}, rows_, width_);
    }
  }

  const Job& job_;
  const Target& target_;
  Job flat_;
  int64_t first_list_ = 0;
  int64_t first_value_ = 0;
  int64_t lists_ = 0;
  int64_t rows_ = 0;
  int64_t column_ = 0;  // The first of the columns that the flat job currently holds.
  int64_t width_ = 0;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> stored_rows_;  // The stored row of each value, or negative if it is missing.
  std::vector<uint8_t> present_;
  std::array<std::vector<char>, kMostInputs> inputs_;
  std::array<std::vector<char>, kMostParameters> parameters_;
  std::array<std::vector<char>, kNullMask + 1> outputs_;
};

}  // namespace

bool run_transposed(const Job& job, const Target& target, int requested_threads) {
  const Index& index = job.index;
  const int64_t columns = job.args.columns;
  const int threads = threads_for(values_in_lists(index) * columns, requested_threads);
  const int shares = threads == 1 ? 1 : threads * tuning::kSharesPerThread;
  const std::vector<Cut> cuts = cut_shares(index, kListWeight, shares);
  if (cuts.empty()) return false;
  std::atomic<bool> valid = true;
  parallel_for(threads, shares, [&](int64_t k) {
    Block block(job, target);
    for (int64_t list = cuts[k].list; valid && list < cuts[k + 1].list;) {
      const int64_t taken = block.run(list, cuts[k + 1].list);
      if (taken == 0) valid = false;
      list += taken;
    }
  });
  return valid;
}

}  // namespace jagreduce::detail::cpu

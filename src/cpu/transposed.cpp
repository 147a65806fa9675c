#include "cpu/transposed.hpp"

#include <atomic>
#include <cstring>

#include "cpu/shares.hpp"
#include "cpu/threads.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

template <int kSize>
void copy_strided(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
}

// Steps count elements.
void copy_strided(int size, const void* from, int64_t from_step, void* to, int64_t to_step,
                  int64_t count) {
  const auto copy_if_of = [&]<int... kSizes>(std::integer_sequence<int, kSizes...>) {
    ((size == kSizes ? copy_strided<kSizes>(static_cast<const char*>(from), from_step,
                                            static_cast<char*>(to), to_step, count)
                     : void()),
     ...);
  };
  copy_if_of(std::integer_sequence<int, 1, 2, 4, 8, 16>());
}

// Whole lists, as a flat job for one column after another.
class Block {
 public:
  explicit Block(const Job& job) : job_(job), flat_(job) {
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

  // Takes lists from `first_list` on, and returns how many. That is none if the first is bad.
  int64_t take(int64_t first_list, int64_t last_list) {
    const Index& index = job_.index;
    first_list_ = first_list;
    first_value_ = index.at(first_list);
    offsets_.assign(1, 0);
    for (int64_t list = first_list; list < last_list; ++list) {
      const Span span = index.span_of(list);
      if (!index.is_list(span.start, span.stop)) break;
      const int64_t count = span.stop - first_value_;
      if (list > first_list && greater(count, list - first_list) > tuning::kTransposedRows) break;
      offsets_.push_back(count);
    }
    const int64_t count = flat_.args.value_count = offsets_.back();
    flat_.index = {offsets_.data(), nullptr,           std::ssize(offsets_) - 1,
                   count,           JAGREDUCE_OFFSETS, JAGREDUCE_INT64};
    rows_.resize(count);
    present_.resize(count);
    bool lacks_any = false;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = job_.args.row_of(first_value_ + i);
      rows_[i] = greater<int64_t>(row, 0);
      present_[i] = row >= 0 ? 1 : 0;
      lacks_any |= row < 0;
    }
    flat_.args.where = {lacks_any ? present_.data() : nullptr, 0, false};
    return flat_.index.lists;
  }

  [[nodiscard]] int64_t values() const { return flat_.index.values; }

  void run(const Target& target, int64_t column) {
    stage_inputs(column);
    stage_parameters(column);
    for (int k = 0; k <= kNullMask; ++k) {
      if (job_.args.outputs[k] == nullptr) continue;
      outputs_[k].resize(values() * job_.output_size(k));
      flat_.args.outputs[k] = outputs_[k].data();
    }
    reduce_in_order(flat_, target, 1);
    flat_.for_each_global_positions([&](int64_t* positions) {
      for (int64_t i = 0; i < values(); ++i)
        positions[i] = shifted_position(positions[i], first_value_);
    });
    const int64_t columns = job_.args.columns;
    for (int k = 0; k <= kNullMask; ++k) {
      auto* out = static_cast<char*>(job_.args.outputs[k]);
      if (out == nullptr) continue;
      const int size = job_.output_size(k);
      copy_strided(size, outputs_[k].data(), 1, out + (first_value_ * columns + column) * size,
                   columns, values());
    }
  }

 private:
  // Missing values are read from row 0, which exists unless all are missing.
  void stage_inputs(int64_t column) {
    const int size = facts(job_.kernel->op->dtype).size;
    for (int k = 0; k < job_.kernel->op->inputs; ++k) {
      inputs_[k].resize(values() * size);
      flat_.args.inputs[k] = inputs_[k].data();
      for (int64_t at = 0; job_.args.gather.rows > 0 && at < values(); at += kChunk) {
        int64_t elements[kChunk];
        const int count = static_cast<int>(lesser<int64_t>(kChunk, values() - at));
        for (int i = 0; i < count; ++i)
          elements[i] = job_.args.element_of(k, rows_[at + i], column);
        stage_elements(job_, k, elements, count, &inputs_[k][at * size]);
      }
    }
  }

  void stage_parameters(int64_t column) {
    const auto slots = parameters_of(job_.kernel->info);
    const int64_t columns = job_.args.columns;
    for (size_t k = 0; k < slots.size(); ++k) {
      if (slots[k].kind != JAGREDUCE_PER_LIST) continue;
      const int size = facts(slots[k].dtype).size;
      const auto* all = static_cast<const char*>(job_.args.parameters[k].per_list);
      parameters_[k].resize(flat_.index.lists * size);
      copy_strided(size, all + (first_list_ * columns + column) * size, columns,
                   parameters_[k].data(), 1, flat_.index.lists);
      flat_.args.parameters[k].per_list = parameters_[k].data();
    }
  }

  const Job& job_;
  Job flat_;
  int64_t first_list_ = 0;
  int64_t first_value_ = 0;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> rows_;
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
    Block block(job);
    for (int64_t list = cuts[k].list; valid && list < cuts[k + 1].list;) {
      const int64_t taken = block.take(list, cuts[k + 1].list);
      if (taken == 0) valid = false;
      for (int64_t column = 0; block.values() > 0 && column < columns; ++column)
        block.run(target, column);
      list += taken;
    }
  });
  return valid;
}

}  // namespace jagreduce::detail::cpu

// Repeats each list's entry for each of its values. It copies bytes, so only the size of a dtype
// matters.
#include <cstring>

#include "cpu/algorithms.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

void broadcast_list(const Job& job, const Span& span) {
  const Args& args = job.args;
  const int64_t size = job.input_size(0) * args.columns;
  const char* entry =
      static_cast<const char*>(args.inputs[0]) + span.list * args.strides[0] * job.input_size(0);
  char* out = static_cast<char*>(args.outputs[0]);
  for (int64_t i = span.start; i < span.stop; ++i) {
    if (args.where.excludes(i)) {
      std::memset(out + i * size, 0, size);
    } else {
      std::memcpy(out + i * size, entry, size);
    }
  }
}

// Broadcasts a batch whose entries are one Word each. It writes kRound copies at a time, even past
// a list's end, where the following lists overwrite them; a broadcast's lists are always
// contiguous. A list that ends within kRound of the batch's end is written without passing its own.
template <class Word>
void broadcast_words(const Job& job, const Batch& batch) {
  using Vector [[gnu::vector_size(16)]] = Word;
  constexpr int kRound = tuning::copies_per_broadcast_round(sizeof(Word));
  const auto* entries = static_cast<const char*>(job.args.inputs[0]);
  char* out = static_cast<char*>(job.args.outputs[0]) + batch.base * sizeof(Word);
  const int last_safe_stop = batch.stops[batch.count - 1] - kRound;
  for (int k = 0; k < batch.count; ++k) {
    Word word = 0;
    std::memcpy(&word, entries + (batch.first_list + k) * sizeof(Word), sizeof(Word));
    const Vector copies = Vector{} + word;
    const int stop = batch.stops[k];
    int at = batch.starts[k];
    if (stop <= last_safe_stop) [[likely]] {
      do {
#pragma GCC unroll 4
        for (size_t done = 0; done < kRound * sizeof(Word); done += sizeof(copies))
          std::memcpy(out + at * sizeof(Word) + done, &copies, sizeof(copies));
      } while ((at += kRound) < stop);
    }
    for (; at < stop; ++at) std::memcpy(out + at * sizeof(Word), &word, sizeof(Word));
  }
}

void broadcast_batch(const Job& job, const Batch& batch) {
  if (job.args.row_inputs == 0 && job.args.where.data == nullptr &&
      batch.longest <= tuning::kLongestInBatch) {
    if (job.input_size(0) == 1) return broadcast_words<uint8_t>(job, batch);
    if (job.input_size(0) == 2) return broadcast_words<uint16_t>(job, batch);
    if (job.input_size(0) == 4) return broadcast_words<uint32_t>(job, batch);
    if (job.input_size(0) == 8) return broadcast_words<uint64_t>(job, batch);
  }
  for (int k = 0; k < batch.count; ++k) {
    if (batch.stops[k] - batch.starts[k] > tuning::kLongestInBatch) continue;
    broadcast_list(
        job, {batch.first_list + k, batch.base + batch.starts[k], batch.base + batch.stops[k]});
  }
}

}  // namespace

constinit const Algorithm kBroadcast{broadcast_batch, broadcast_list};

}  // namespace jagreduce::detail::cpu

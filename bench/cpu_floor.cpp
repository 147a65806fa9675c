#include "cpu_floor.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "cpu/tuning.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace jagreduce::bench {
namespace {

constexpr size_t kLine = 64;

// All arrays advance together, and each is taken at several places at once, which keeps more of the
// processor's prefetchers busy.
struct Way {
  size_t streams;
  size_t prefetch_bytes;
  bool writes_past_cache;
};
constexpr std::array<Way, 6> kWays{{{1, 2048, false},
                                    {1, 2048, true},
                                    {1, 768, true},
                                    {2, 1024, true},
                                    {4, 1024, true},
                                    {4, 0, false}}};

// The whole cache lines of one stream, and how many of them a round takes, in 2^-16ths.
struct Stream {
  std::byte* data;
  size_t lines;
  size_t pace = 0;
  size_t done = 0;
};

Stream part_of(std::span<const std::byte> array, size_t part, size_t parts) {
  const size_t skipped = std::min(-reinterpret_cast<uintptr_t>(array.data()) % kLine, array.size());
  const size_t lines = (array.size() - skipped) / kLine;
  const size_t first = lines * part / parts;
  return {const_cast<std::byte*>(array.data()) + skipped + first * kLine,
          lines * (part + 1) / parts - first};
}

void write_line(std::byte* line, bool past_cache) {
#ifdef __SSE2__
  if (past_cache) {
    for (size_t k = 0; k < kLine; k += 16)
      _mm_stream_si128(reinterpret_cast<__m128i*>(line + k), _mm_set1_epi8(1));
    return;
  }
#endif
  std::memset(line, 1, kLine);
}

// One word of a line brings all of it from memory.
void pass(const Traffic& traffic, const Way& way, size_t share, size_t shares) {
  constexpr size_t kLinesPerRound = 8;
  std::vector<Stream> streams;
  for (const auto& array : traffic.read) {
    for (size_t k = 0; k < way.streams; ++k)
      streams.push_back(part_of(array, share * way.streams + k, shares * way.streams));
  }
  streams.push_back(part_of(traffic.written, share, shares));
  const size_t rounds = std::ranges::max(streams, {}, &Stream::lines).lines / kLinesPerRound + 1;
  for (Stream& stream : streams) stream.pace = (stream.lines << 16) / rounds + 1;
  uint64_t all = 0;
  for (size_t round = 1; round <= rounds; ++round) {
    for (Stream& stream : streams) {
      const size_t last = std::min(round * stream.pace >> 16, stream.lines);
      std::byte* line = stream.data + stream.done * kLine;
      for (const std::byte* end = stream.data + last * kLine; line < end; line += kLine) {
        const bool is_written = &stream == &streams.back();
        if (way.prefetch_bytes > 0 && !(is_written && way.writes_past_cache))
          __builtin_prefetch(line + way.prefetch_bytes);
        if (is_written) {
          write_line(line, way.writes_past_cache);
        } else {
          all ^= *reinterpret_cast<const uint64_t*>(line);
        }
      }
      stream.done = last;
    }
  }
  benchmark::DoNotOptimize(all);
}

// Threads take shares as they become free, as they do in the kernels. With one equal share each,
// the floor would wait for the slowest core, and the kernels would beat it.
void run(const Traffic& traffic, const Way& way, int threads) {
  const int shares = threads == 1 ? 1 : threads * detail::tuning::kSharesPerThread;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (int share = 0; share < shares; ++share) pass(traffic, way, share, shares);
}

void empty_caches(int threads) {
  static const std::vector<std::byte> kFiller = [] {
    size_t largest = 0;
    for (const auto& cache : benchmark::CPUInfo::Get().caches)
      largest = std::max<size_t>(largest, cache.size);
    return std::vector<std::byte>(2 * largest, std::byte{1});
  }();
  run({{kFiller}, {}}, {1, 0, false}, threads);
}

}  // namespace

Floor::Floor(Traffic traffic, int threads) : traffic_(std::move(traffic)), threads_(threads) {
  std::array<double, kWays.size()> seconds{};
  for (way_ = 0; way_ < kWays.size(); ++way_)
    seconds[way_] = std::min(timed(std::ref(*this), threads), timed(std::ref(*this), threads));
  way_ = std::ranges::min_element(seconds) - seconds.begin();
}

void Floor::operator()() const { run(traffic_, kWays[way_], threads_); }

double timed(const std::function<void()>& call, int threads, bool from_memory) {
  if (from_memory) empty_caches(threads);
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace jagreduce::bench

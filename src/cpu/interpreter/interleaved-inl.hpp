// Interleaves four arrays as a0 b0 c0 d0 a1 b1 ..., and gathers rows from the result. One load then
// fetches all four entries of a row, which is several times as fast as four gathers.
#if defined(JAGREDUCE_INTERPRETER_INTERLEAVED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGREDUCE_INTERPRETER_INTERLEAVED_INL
#undef JAGREDUCE_INTERPRETER_INTERLEAVED_INL
#else
#define JAGREDUCE_INTERPRETER_INTERLEAVED_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "columns/readers.hpp"
#include "cpu/interpreter/loops.hpp"
#include "cpu/loops/lanes-inl.hpp"
#include "cpu/loops/shuffles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

using cpu::interpreter::Interleaved;

template <class T, bool kHasVectors>
HWY_INLINE void interleave_as(int count, const void* const* sources, void* out) {
  const T* from[4];
  for (int j = 0; j < 4; ++j)
    from[j] = static_cast<const T*>(sources[j] != nullptr ? sources[j] : sources[0]);
  auto* to = static_cast<T*>(out);
#if JAGREDUCE_VECTOR_PASS
  if constexpr (kHasVectors) {
    const Tag<T> d;
    for (int64_t k = 0; k < count; k += kPerPart<T>)
      hn::StoreInterleaved4(hn::LoadU(d, from[0] + k), hn::LoadU(d, from[1] + k),
                            hn::LoadU(d, from[2] + k), hn::LoadU(d, from[3] + k), d, to + 4 * k);
    return;
  }
#endif
  for (int64_t k = 0; k < count; ++k) {
    for (int j = 0; j < 4; ++j) std::memcpy(to + 4 * k + j, from[j] + k, sizeof(T));
  }
}

template <bool kHasVectors>
void interleave(int size, int count, const void* const* sources, void* out) {
  if (size == 4) return interleave_as<uint32_t, kHasVectors>(count, sources, out);
  interleave_as<uint64_t, kHasVectors>(count, sources, out);
}

// Gathers rows from kTerms interleaved arrays and adds them. The rows are added while they are
// still interleaved, so only their sum has to be transposed.
template <class T, int kTerms, bool kHasVectors>
HWY_INLINE void take_four_as(int count, const Interleaved* given, void* const* out) {
  Interleaved terms[kTerms];
  std::copy_n(given, kTerms, terms);
  T* const to[] = {static_cast<T*>(out[0]), static_cast<T*>(out[1]), static_cast<T*>(out[2]),
                   static_cast<T*>(out[3])};
  for (int first = 0; first < count; first += 8) {
#if JAGREDUCE_VECTOR_PASS
    if constexpr (kHasVectors) {
      Eight<T> columns[4];
      transpose_columns<T>(
          [&](int lane, int skip) HWY_ATTR __attribute__((always_inline)) {
            auto sum = load_blocks<T, 4>(static_cast<const T*>(terms[0].values),
                                         terms[0].rows + first + lane, skip);
#pragma GCC unroll 4
            for (int t = 1; t < kTerms; ++t)
              sum = hn::Add(sum, load_blocks<T, 4>(static_cast<const T*>(terms[t].values),
                                                   terms[t].rows + first + lane, skip));
            return sum;
          },
          columns);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        if (j < 2 || to[j] != nullptr) store_eight(columns[j], to[j] + first);
      }
      continue;
    }
#endif
    for (int j = 0; j < 4 && to[j] != nullptr; ++j) {
      for (int k = first; k < first + 8; ++k) {
        T sum = columns::load<T>(terms[0].values, int64_t{4} * terms[0].rows[k] + j);
        for (int t = 1; t < kTerms; ++t)
          sum += columns::load<T>(terms[t].values, int64_t{4} * terms[t].rows[k] + j);
        std::memcpy(to[j] + k, &sum, sizeof(sum));
      }
    }
  }
}

// The entries are treated as floats. With a single term they are only copied, so integers work too.
template <bool kHasVectors>
void take_four(int size, int count, std::span<const Interleaved> terms, void* const* out) {
  for (const Interleaved& term : terms) std::fill_n(term.rows + count, 8, 0);
  const auto take = [&]<class T>(T /*type*/) HWY_ATTR {
    if (terms.size() == 1) return take_four_as<T, 1, kHasVectors>(count, terms.data(), out);
    if (terms.size() == 2) return take_four_as<T, 2, kHasVectors>(count, terms.data(), out);
    if (terms.size() == 3) return take_four_as<T, 3, kHasVectors>(count, terms.data(), out);
    take_four_as<T, 4, kHasVectors>(count, terms.data(), out);
  };
  (size == 4 ? take(float{}) : take(double{}));
}

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

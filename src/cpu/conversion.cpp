#include "cpu/conversion.hpp"

#include "cpu/loops/memory.hpp"
#include "cpu/loops/targets.hpp"
#include "cpu/tuning.hpp"
#include "cpu/walk.hpp"
#include "engine/inputs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conversion.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET != HWY_AVX3 || HWY_ONCE
HWY_BEFORE_NAMESPACE();
namespace jagreduce::detail::HWY_NAMESPACE {
namespace {

// Converts `count` values in pieces of kConvertedBytes, and before each piece prefetches as many
// bytes further ahead. The compiler vectorizes the converting loop for each instruction set.
template <class From, class To>
void convert(const void* __restrict from, int64_t count, void* __restrict to) {
  constexpr int64_t kSize = sizeof(Stored<From>);
  constexpr int64_t kPiece = tuning::kConvertedBytes / kSize;
  for (int64_t first = 0; first < count; first += kPiece) {
    const int64_t last = lesser(first + kPiece, count);
    for (int64_t at = first * kSize; at < last * kSize; at += cpu::kCacheLine)
      cpu::prefetch(from, at + tuning::kPrefetchBytes);
    for (int64_t i = first; i < last; ++i)
      static_cast<Stored<To>*>(to)[i] = read_as<To, From>(from, i);
  }
}

// Converts float16 or bfloat16 values to float32. `Half` is Highway's type for `kDtype`.
template <class Half, int kDtype>
void widen_halves(const void* from, int64_t count, void* to) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> floats;
  const hn::Rebind<Half, decltype(floats)> halves;
  const auto lanes = static_cast<int64_t>(hn::Lanes(floats));
  auto* out = static_cast<float*>(to);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    cpu::prefetch(from, i * sizeof(Half) + tuning::kPrefetchBytes);
    const auto stored = hn::LoadU(halves, static_cast<const Half*>(from) + i);
    hn::StoreU(hn::PromoteTo(floats, stored), floats, out + i);
  }
  for (; i < count; ++i) out[i] = read_as<float, StoredHalf<kDtype>>(from, i);
}

cpu::Converter find_converter(int from_dtype, int to_dtype) {
#if JAGREDUCE_VECTOR_PASS
  if (to_dtype == JAGREDUCE_FLOAT32 && is_half(from_dtype)) {
    return from_dtype == JAGREDUCE_FLOAT16 ? widen_halves<hwy::float16_t, JAGREDUCE_FLOAT16>
                                           : widen_halves<hwy::bfloat16_t, JAGREDUCE_BFLOAT16>;
  }
#endif
  cpu::Converter found = nullptr;
  with_source_type<bool>(to_dtype, [&]<class To>(To /*type*/) {
    if constexpr (!kIsHalf<To>) {
      with_source_type<To>(from_dtype,
                           [&]<class From>(From /*type*/) { found = convert<From, To>; });
    }
  });
  return found;
}

}  // namespace
}  // namespace jagreduce::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace jagreduce::detail::cpu {

Converter converter_for(int from_dtype, int to_dtype) {
#ifdef JAGREDUCE_VECTORS
  static const bool kHasVectors = supported_targets().size() > 1;
  if (kHasVectors) return JAGREDUCE_VECTORS::find_converter(from_dtype, to_dtype);
#endif
  return HWY_NAMESPACE::find_converter(from_dtype, to_dtype);
}

}  // namespace jagreduce::detail::cpu
#endif

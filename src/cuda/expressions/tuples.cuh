// Counts the tuples of a list, and finds the members of one from its position.
#pragma once

#include "engine/half.hpp"
#include "engine/scalar.hpp"

namespace jagreduce::detail::cuda::compiled {

// A number of tuples. `exact` may have overflowed, so it is valid only if `rough` shows that it
// fits an int64.
struct TupleCount {
  int64_t exact;
  double rough;
};

__device__ __forceinline__ TupleCount operator*(TupleCount a, TupleCount b) {
  return {scalar::multiply(a.exact, b.exact), a.rough * b.rough};
}

// Returns the number of ways to choose kMembers of n elements.
template <int kMembers>
__device__ __forceinline__ TupleCount ways(int n) {
  if constexpr (kMembers == 1) {
    return {n, static_cast<double>(n)};
  } else {
    const TupleCount fewer = ways<kMembers - 1>(n);
    const auto before = static_cast<uint64_t>(fewer.exact);
    const uint32_t left = greater(n - kMembers + 1, 0);
    // Dividing first keeps the product from overflowing where the result does not.
    return {static_cast<int64_t>(before / kMembers * left + before % kMembers * left / kMembers),
            fewer.rough * left * (1.0 / kMembers)};
  }
}

// A quicker form of `ways`, for use where the result times the factorial of kMembers is known to
// fit.
template <int kMembers, class Unsigned>
__device__ __forceinline__ Unsigned binomial(int n) {
  Unsigned product = n;
#pragma unroll
  for (int j = 1; j < kMembers; ++j) product *= static_cast<Unsigned>(n - j);
  return product / static_cast<Unsigned>(scalar::factorial(kMembers));
}

// Finds the members of the tuple that has `later` tuples after it, by the combinatorial number
// system. With members counted from the end of the list, the triple (a, b, c) has C(a, 3) + C(b, 2)
// + C(c, 1) tuples after it. An approximate root estimates each member.
template <int kMembers, class Unsigned>
__device__ __forceinline__ void find_members(Unsigned later, int n, int* members) {
  if constexpr (kMembers == 1) {
    members[0] = n - 1 - static_cast<int>(later);
  } else {
    constexpr auto kOrders = static_cast<float>(scalar::factorial(kMembers));
    const float root = __powf(kOrders * static_cast<float>(later), 1.0F / kMembers);
    // The estimate is exact or one too high. Only for the pairs of a heavy list can n be so large
    // that rounding puts it further off.
    int from_end = greater(static_cast<int>(root + 0.5F * kMembers), kMembers - 1);
    if constexpr (sizeof(Unsigned) == 8 && kMembers == 2) {
      while (binomial<2, Unsigned>(from_end + 1) <= later) ++from_end;
      while (binomial<2, Unsigned>(from_end - 1) > later) --from_end;
    }
    from_end -= binomial<kMembers, Unsigned>(from_end) > later ? 1 : 0;
    const Unsigned passed = binomial<kMembers, Unsigned>(from_end);
    members[0] = n - 1 - from_end;
    find_members<kMembers - 1>(later - passed, n, members + 1);
  }
}

// Returns the members of the tuple at a position in lexicographic order. If the position is
// negative, all members are -1.
template <int kMembers, class Int>
__device__ __forceinline__ Array<int, kMembers> tuple_at(Int position, int n) {
  using Unsigned = scalar::Wrapping<Int>;
  Array<int, kMembers> members;
  for (int& member : members.at) member = -1;
  if (position >= 0) {
    find_members<kMembers>(binomial<kMembers, Unsigned>(n) - 1 - static_cast<Unsigned>(position), n,
                           members.at);
  }
  return members;
}

// The position if it is in [0, count), and else -1.
template <class Int>
__device__ __forceinline__ Int within(Int position, Int count) {
  return position >= 0 && position < count ? position : -1;
}

}  // namespace jagreduce::detail::cuda::compiled

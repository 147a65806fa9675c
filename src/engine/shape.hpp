// An operator's sizes and traits as plain values, for code that is not a template over the
// operator. Host and device.
#pragma once

#include "engine/results.hpp"

namespace jagreduce::detail {

struct OperatorShape {
  Traits traits;
  int dtype;  // The operator computes on this type.
  int value_size;
  int item_size;
  int accumulator_size;  // The size of the last pass's accumulator, with 32-bit positions.
  int partial_size;      // The size of the largest Partial of any pass.
  int context_size;      // The size of the context, or 0 for an operator of one pass.
  bool result_is_value;  // The first output has the type of the values.
  bool result_is_float;
};

template <class Pass>
JAGREDUCE_INLINE constexpr int largest_partial() {
  if constexpr (Pass::kTraits.pass == 0) {
    return sizeof(Partial<Pass>);
  } else {
    return greater<int>(sizeof(Partial<Pass>), largest_partial<typename Pass::Earlier>());
  }
}

template <class Op>
inline constexpr OperatorShape kShapeOf{
    Op::kTraits,
    kDtypeOfValue<typename Op::Value>,
    sizeof(typename Op::Value),
    kItemSize<Op>,
    sizeof(AccOf<Op, Positions32>),
    largest_partial<Op>(),
    Op::kTraits.passes > 1 ? sizeof(ContextOf<Op, Positions64>) : 0,
    std::is_same_v<typename Op::Value, typename Op::Result>,
    std::is_floating_point_v<typename Op::Result>};

}  // namespace jagreduce::detail

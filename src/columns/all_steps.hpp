// Gives each step of steps.hpp and the other step headers a number, so that code which nvcc does
// not compile can launch the step on the GPU.
#pragma once

#include "columns/expression_steps.hpp"
#include "columns/steps.hpp"
#include "columns/wide_steps.hpp"

namespace jagreduce::detail::columns {

template <class... Steps>
struct StepList {
  template <class Step>
  static constexpr int number_of() {
    static_assert((std::is_same_v<Step, Steps> || ...), "add the step to AllSteps");
    int number = 0;
    static_cast<void>(((std::is_same_v<Step, Steps> || (++number, false)) || ...));
    return number;
  }
};

using AllSteps =
    StepList<Count, Shift, Clip, Compare, Locate, JoinMasks, PackBits, MaskToBytes, IndexPresent,
             FindMissing, MarkRange, MarkAboveLowest, MeasureLists, SubtractOffsets, FindEmpty,
             Expand, Take, Convert, Choose, Resize, CutIntoLimbs, JoinLimbs, CutInHalves,
             JoinHalves, ToFloat64, Divide, Round, DescribeList, FindOtherLength, WidenHalves>;

}  // namespace jagreduce::detail::columns

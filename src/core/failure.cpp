#include "core/failure.hpp"

namespace jagreduce::detail {
namespace {

std::string describe(const IndexError& error) {
  const bool is_stop =
      error.fault == Fault::kStopOutOfRange || error.fault == Fault::kStopBeforeStart;
  const std::string entry = std::string(is_stop ? "stops" : index_name(error.kind)) + "[" +
                            std::to_string(error.position) + "] is " + std::to_string(error.value);
  const std::string bound = std::to_string(error.bound);
  const bool by_parents =
      error.kind == JAGREDUCE_PARENTS || error.kind == JAGREDUCE_ASCENDING_PARENTS;
  if (error.fault == Fault::kStopBeforeStart) return entry + ", below its start, " + bound;
  if (error.fault == Fault::kFalls) {
    return entry + ", below the " + bound + " before it" +
           (by_parents ? ", but the parents were declared ascending" : "");
  }
  if (error.kind == JAGREDUCE_LENGTHS) {
    return entry + (error.value < 0 ? ", which is negative"
                                    : ", but the lists before it leave only " + bound + " values");
  }
  if (error.kind == kGather) return entry + ", but there are only " + bound + " values";
  if (error.kind == kGroups) return entry + ", outside the lists, [0, " + bound + "]";
  if (by_parents) return entry + ", outside [0, " + std::to_string(error.bound + 1) + ")";
  return entry + ", outside the values, [0, " + bound + "]";
}

}  // namespace

Failure::Failure(const IndexError& error, const char* remark)
    : std::runtime_error(describe(error) + remark),
      code(JAGREDUCE_INVALID_INDEX),
      position(error.position),
      value(error.value) {}

const char* index_name(int kind) {
  if (kind == JAGREDUCE_OFFSETS) return "offsets";
  if (kind == JAGREDUCE_LENGTHS) return "lengths";
  if (kind == kGroups) return "groups";
  if (kind == kGather) return "gather";
  return kind == JAGREDUCE_STARTS_STOPS ? "starts" : "parents";
}

}  // namespace jagreduce::detail

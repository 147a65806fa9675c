// Picks the instruction set for a call, and the way to take its index.
#include "cpu/backend.hpp"

#include "core/failure.hpp"
#include "cpu/grouping.hpp"
#include "cpu/reference.hpp"
#include "cpu/shares.hpp"
#include "cpu/unordered.hpp"
#include "cpu/walk.hpp"

namespace jagreduce::detail::cpu {
namespace {

constexpr std::string_view kReference = "reference";

const Target& target_named(const char* variant) {
  for (const Target& target : supported_targets()) {
    if (variant == nullptr || std::string_view(variant) == target.name) return target;
  }
  bad_argument(std::string("variant '") + variant + "' cannot run on this processor");
}

}  // namespace

const std::vector<const char*>& variants() {
  static const std::vector<const char*> kNames = [] {
    std::vector<const char*> names;
    for (const Target& target : supported_targets()) names.push_back(target.name);
    names.push_back(kReference.data());
    return names;
  }();
  return kNames;
}

void run(const Job& job, const char* variant, int threads) {
  if (variant != nullptr && variant == kReference) {
    run_reference(job);
    return;
  }
  // Parents are tried as ascending first; unordered ones usually give themselves away at once.
  const Target& target = target_named(variant);
  if (reduce_in_order(job, target, threads)) return;
  if (job.index.kind != JAGREDUCE_PARENTS) report_bad_index(job);
  reduce_unordered(job, target, threads);
}

}  // namespace jagreduce::detail::cpu

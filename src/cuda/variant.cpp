#include "cuda/variant.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/failure.hpp"

namespace jagreduce::detail::cuda {
namespace {

// The name of each special path, and the entry that the engine checks before it takes that path.
// Switching off the entry thus switches off the path.
constexpr std::pair<std::string_view, int> kPaths[] = {{"direct", kDirect},
                                                       {"warps", kWarpPerList},
                                                       {"plain-tiles", kTiles},
                                                       {"spans", kSpans},
                                                       {"rows", kRowChunks + int{kLocatedVectors}},
                                                       {"narrow-across", kShortRows + int{kAcross}},
                                                       {"flat-sequential", kFlatSequential},
                                                       {"atomics", kVisitCells},
                                                       {"per-value-tiles", kPerValueTiles},
                                                       {"plain-runs", kQueued + int{kPlainRuns}},
                                                       {"flat-runs", kQueued + int{kFlatRuns}},
                                                       {"first-few", kFirstFew},
                                                       {"quantile-selection", kQuantileSelection}};

[[noreturn]] void refuse_unknown(const char* name) {
  std::string paths;
  for (const auto& path : kPaths) paths.append(paths.empty() ? "" : ", ").append(path.first);
  bad_argument(std::string("variant '") + name + "' does not exist on CUDA, which has tiles, " +
               "direct, warps, and 'without-' before any of " + paths);
}

}  // namespace

Variant::Variant(const char* name) : name_(name) {
  static const char* const kOfProcess = std::getenv("JAGREDUCE_CUDA_VARIANT");
  if (name == nullptr) name = name_ = kOfProcess;
  if (name == nullptr) return;
  constexpr std::string_view kWithout = "without-";
  std::string_view text = name;
  if (text == "tiles") asked_ = Strategy::kTiles;
  if (text == "direct") asked_ = Strategy::kDirect;
  if (text == "warps") asked_ = Strategy::kWarps;
  if (asked_ != Strategy::kAutomatic) return;
  if (!text.starts_with(kWithout)) refuse_unknown(name);
  for (text.remove_prefix(kWithout.size()); !text.empty();) {
    const std::string_view word = text.substr(0, text.find(','));
    const auto* path =
        std::ranges::find_if(kPaths, [&](const auto& own) { return own.first == word; });
    if (path == std::end(kPaths)) refuse_unknown(name);
    is_off_.set(path->second);
    text.remove_prefix(lesser(word.size() + 1, text.size()));
  }
}

void Variant::confirm(Strategy needed) const {
  if (takes(needed, true)) return;
  throw Failure(JAGREDUCE_NO_SUCH_KERNEL, std::string("variant '") + name_ +
                                              "' cannot serve this kernel, index, layout or size");
}

}  // namespace jagreduce::detail::cuda

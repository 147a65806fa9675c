// Parses the `variant` option of a CUDA call. Tests and benchmarks use it to choose among kernels
// that give the same bits.
#pragma once

#include <bitset>

#include "cuda/kernels/table.hpp"

namespace jagreduce::detail::cuda {

enum class Strategy { kAutomatic, kTiles, kDirect, kWarps, kOther };

// Extra entry numbers that let a variant switch off the kernels of first_few.cu and quantiles.cuh,
// which are in no operator's table.
inline constexpr int kFirstFew = kEntries;
inline constexpr int kQuantileSelection = kEntries + 1;

class Variant {
 public:
  // The name is null; or "tiles", "direct" or "warps"; or "without-" and a list of special paths,
  // as in "without-spans,rows". JAGREDUCE_CUDA_VARIANT gives the name for calls that have none.
  explicit Variant(const char* name);

  [[nodiscard]] bool allows(int entry) const { return !is_off_[entry]; }

  // A strategy runs if the caller named it, or named none and `pays` says that it is the fastest.
  [[nodiscard]] bool takes(Strategy strategy, bool pays) const {
    return asked_ == strategy || (asked_ == Strategy::kAutomatic && pays);
  }
  [[nodiscard]] bool asks_for(Strategy strategy) const { return asked_ == strategy; }

  // Throws if the caller asked for a strategy other than `needed`.
  void confirm(Strategy needed) const;

 private:
  const char* name_;
  Strategy asked_ = Strategy::kAutomatic;
  std::bitset<kQuantileSelection + 1> is_off_;
};

}  // namespace jagreduce::detail::cuda

// The CPU's floor: the fastest way that we know to read some arrays and write one.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace jagreduce::bench {

struct Traffic {
  std::vector<std::span<const std::byte>> read;
  std::span<std::byte> written;
};

// Which way is fastest depends on the processor and on the mix of reads and writes.
class Floor {
 public:
  // Tries each way.
  Floor(Traffic traffic, int threads);
  void operator()() const;

 private:
  Traffic traffic_;
  int threads_;
  size_t way_ = 0;
};

// Seconds for `call`. With `from_memory`, the caches of that many threads are filled with
// other data first.
double timed(const std::function<void()>& call, int threads, bool from_memory = true);

}  // namespace jagreduce::bench

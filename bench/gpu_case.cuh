// A case of the GPU benchmarks: its input, its contenders and their check.
#pragma once

#include "gpu_input.cuh"
#include "layouts.hpp"

namespace jagreduce::bench {

// A case, once its input exists. The first peer's result is what every contender must give.
struct Prepared {
  double bytes;  // that the floor moves
  Array<uint8_t> out;
  std::vector<std::function<void()>> calls;  // jagreduce's, and then the peers'
  Array<uint8_t> expected{out.size()};
};

struct Peer {
  const char* name;
  bool is_timed = true;    // else it is so slow that it only gives the expected result
  bool is_checked = true;  // else it does other work, for comparison
};

inline void add_case(const std::string& name, const std::vector<Peer>& peers,
                     std::function<Prepared()> make, int rounds = 5) {
  const auto prepared = [=] {
    return Latest<int>::get<Prepared>(name, [&] {
      Prepared made = make();
      made.calls.at(1)();
      check(cudaMemcpy(made.expected.data(), made.out.data(), made.out.size(), cudaMemcpyDefault));
      return made;
    });
  };
  add_floor(
      name, [=] { return prepared()->bytes; }, rounds);
  for (size_t k = 0; k <= peers.size(); ++k) {
    if (k > 0 && !peers[k - 1].is_timed) continue;
    add(name + "/" + (k == 0 ? "jagreduce" : peers[k - 1].name), rounds, [=]() -> Trial {
      const auto input = prepared();
      Trial trial{[=] { return timed(input->calls[k], k == 0 ? kCalls : 1); },
                  [=] { input->out.poison(); }, nullptr};
      if (k == 0 || peers[k - 1].is_checked)
        trial.is_right = [=] { return agree(input->out, input->expected); };
      return trial;
    });
  }
}

template <class T>
std::span<T> elements_of(const Array<uint8_t>& bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace jagreduce::bench

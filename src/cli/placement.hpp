// Runs a call whose buffers are in host memory. For CUDA, it copies them to the GPU and back.
#pragma once

#include <jagreduce/jagreduce.h>
#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/slots.hpp"

#ifdef JAGREDUCE_WITH_CUDA
#include "cuda/memory.hpp"
#endif

namespace jagreduce::cli {

inline void run_in_place(const jagreduce_kernel* kernel, const jagreduce_call& call) {
  jagreduce_error error;
  if (jagreduce_run(kernel, &call, &error) != JAGREDUCE_OK) throw std::runtime_error(error.message);
}

inline bool stays_on_host(const jagreduce_kernel* kernel, std::string_view name) {
  return std::ranges::any_of(
      detail::parameters_of(*jagreduce_describe(kernel)), [&](const jagreduce_slot& slot) {
        return slot.name == name && (slot.flags & JAGREDUCE_MAY_BE_SEVERAL) != 0;
      });
}

inline void run_from_host(const jagreduce_kernel* kernel, const jagreduce_call& host) {
#ifdef JAGREDUCE_WITH_CUDA
  if (host.device == JAGREDUCE_CUDA) {
    using detail::cuda::check;
    detail::cuda::Arena arena(nullptr);
    const auto bytes = [](const auto& buffer) {
      return buffer.length * detail::facts(buffer.dtype).size;
    };
    const auto copy_in = [&](jagreduce_input& input) {
      if (bytes(input) == 0) return;
      char* copy = arena.take<char>(bytes(input));
      check(cudaMemcpy(copy, input.data, bytes(input), cudaMemcpyDefault));
      input.data = copy;
    };
    // Each output's host address, and its buffer on the GPU.
    std::vector<std::pair<void*, jagreduce_output>> outputs;
    const auto make_room = [&](jagreduce_output& output) {
      if (bytes(output) == 0) return;
      void* on_host = std::exchange(output.data, arena.take<char>(bytes(output)));
      outputs.emplace_back(on_host, output);
    };
    jagreduce_call call = host;
    std::vector<jagreduce_argument> arguments(host.arguments, host.arguments + host.argument_count);
    call.arguments = arguments.data();
    for (auto* input : {&call.values, &call.index, &call.stops, &call.where}) copy_in(*input);
    for (auto* output : {&call.out, &call.empty, &call.null}) make_room(*output);
    for (jagreduce_argument& argument : arguments) {
      if (!stays_on_host(kernel, argument.name)) copy_in(argument.array);
      make_room(argument.output);
    }
    run_in_place(kernel, call);
    for (const auto& [on_host, output] : outputs) {
      check(cudaMemcpy(on_host, output.data, bytes(output), cudaMemcpyDefault));
    }
    return;
  }
#endif
  run_in_place(kernel, host);
}

}  // namespace jagreduce::cli

// Runs a call whose buffers are on the host, on copies in GPU memory if it asks for CUDA.
#pragma once

#include <jagreduce/jagreduce.h>

#include <jagreduce/detail/dtype.hpp>

#include <stdexcept>

#ifdef JAGREDUCE_WITH_CUDA
#include "cuda/memory.hpp"
#endif

namespace jagreduce::cli {

inline void run_in_place(const jagreduce_kernel* kernel, const jagreduce_call& call) {
  jagreduce_error error;
  if (jagreduce_run(kernel, &call, &error) != JAGREDUCE_OK) throw std::runtime_error(error.message);
}

inline void run_from_host(const jagreduce_kernel* kernel, const jagreduce_call& host) {
#ifdef JAGREDUCE_WITH_CUDA
  if (host.device == JAGREDUCE_CUDA) {
    using detail::cuda::check;
    detail::cuda::Arena arena(nullptr);
    const auto bytes = [](const auto& buffer) {
      return buffer.length * detail::facts(buffer.dtype).size;
    };
    jagreduce_call call = host;
    for (jagreduce_input* input :
         {&call.values, &call.index, &call.stops, &call.where, &call.centres}) {
      if (bytes(*input) == 0) continue;
      char* copy = arena.take<char>(bytes(*input));
      check(cudaMemcpy(copy, input->data, bytes(*input), cudaMemcpyDefault));
      input->data = copy;
    }
    const auto outputs = {&jagreduce_call::out, &jagreduce_call::second, &jagreduce_call::empty};
    for (const auto output : outputs) {
      if (bytes(call.*output) > 0) (call.*output).data = arena.take<char>(bytes(call.*output));
    }
    run_in_place(kernel, call);
    for (const auto output : outputs) {
      check(cudaMemcpy((host.*output).data, (call.*output).data, bytes(call.*output),
                       cudaMemcpyDefault));
    }
    return;
  }
#endif
  run_in_place(kernel, host);
}

}  // namespace jagreduce::cli

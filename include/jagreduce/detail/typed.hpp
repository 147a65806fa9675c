// From a generated, typed entry point to the C interface.
#pragma once

#include <jagreduce/types.hpp>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

namespace jagreduce::detail {

struct Signature {
  int32_t values;
  int32_t result;
};

template <Buffer First, Buffer... Others>
constexpr int32_t promoted_dtype() {
  int32_t dtype = kDtypeOf<First>;
  ((dtype = promote(dtype, kDtypeOf<Others>)), ...);
  return dtype;
}

template <Buffer Out, Buffer... Inputs>
constexpr bool accepts(std::initializer_list<Signature> signatures) {
  return std::ranges::any_of(signatures, [](const Signature& signature) {
    return signature.values == computed_as(promoted_dtype<Inputs...>()) &&
           signature.result == computed_as(kDtypeOf<Out>);
  });
}

// The kernels of one reduction for one set of types.
template <class Out, class... Inputs>
class Typed {
 public:
  Typed(jagreduce_kernel_table kernel_at, std::string_view reduction) {
    for (int64_t k = 0; const jagreduce_kernel* kernel = kernel_at(k); ++k) {
      const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
      if (info.values_dtype != computed_as(promoted_dtype<Inputs...>()) ||
          info.result_dtype != computed_as(kDtypeOf<Out>) || reduction != info.reduction) {
        continue;
      }
      // The kernel that skips NaN comes first, and serves both rules unless another follows.
      if (info.nan == JAGREDUCE_NAN_SKIP) skipping_ = kernel;
      propagating_ = kernel;
    }
  }

  // `positional` are the inputs and outputs after the first of each.
  void run(Input values, const jagreduce::Index& index, Output out,
           std::initializer_list<Argument> positional, const Options& options) const {
    std::vector<jagreduce_argument> arguments;
    for (const Argument& argument : positional) arguments.push_back(argument.value);
    if (options.per_sample_weights) {
      if (arguments.empty() || arguments.back().name != std::string_view("weights"))
        throw Error(JAGREDUCE_INVALID_ARGUMENT,
                    {-1, 0, "per_sample_weights is set, but there are no weights"});
      arguments.back().name = "per_sample_weights";
    }
    for (const Argument& argument : options.arguments) arguments.push_back(argument.value);
    jagreduce_call call = call_of(index, options);
    call.values = values.buffer;
    call.out = out.buffer;
    call.second = options.second.buffer;
    call.empty = options.empty.buffer;
    call.positions = static_cast<int32_t>(options.positions);
    call.initial = options.initial.value;
    call.centres = options.centres.buffer;
    call.power = options.power;
    call.ddof = options.ddof;
    call.arguments = arguments.data();
    call.argument_count = std::ssize(arguments);
    call.null = options.null.buffer;
    call.rows = values.rows;
    call.any_order = options.same_bits ? 0 : 1;
    call.clears_outside = options.clears_outside ? 1 : 0;
    jagreduce_across across{};
    if (options.across != nullptr) {
      across = {options.across->groups.buffer, options.across->offsets.buffer, 0};
      call.across = &across;
    }
    jagreduce_error error;
    const jagreduce_kernel* kernel = options.nan == Nan::skip ? skipping_ : propagating_;
    const int32_t code = jagreduce_run(kernel, &call, &error);
    if (options.across != nullptr) options.across->results = across.results;
    if (code != JAGREDUCE_OK) throw Error(code, error);
  }

 private:
  const jagreduce_kernel* skipping_ = nullptr;
  const jagreduce_kernel* propagating_ = nullptr;
};

inline int64_t most_scratch(jagreduce_kernel_table kernel_at, int64_t values, int64_t lists) {
  int64_t most = 0;
  for (int64_t k = 0; const jagreduce_kernel* kernel = kernel_at(k); ++k) {
    int64_t bytes = 0;
    jagreduce_error error;
    if (const int32_t code = jagreduce_scratch_bytes(kernel, values, lists, &bytes, &error)) {
      throw Error(code, error);
    }
    most = std::max(most, bytes);
  }
  return most;
}

}  // namespace jagreduce::detail

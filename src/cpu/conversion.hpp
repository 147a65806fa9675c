// Converts arrays of numbers from their stored dtype to the dtype that an operator computes on.
#pragma once

#include <cstdint>

namespace jagreduce::detail::cpu {

using Converter = void (*)(const void* from, int64_t count, void* to);

Converter converter_for(int from_dtype, int to_dtype);

}  // namespace jagreduce::detail::cpu

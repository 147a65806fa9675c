// Converts runs of numbers from the dtype in which they are stored to an operator's.
#pragma once

#include <cstdint>

namespace jagreduce::detail::cpu {

using Converter = void (*)(const void* from, int64_t count, void* to);

Converter converter_for(int from_dtype, int to_dtype);

}  // namespace jagreduce::detail::cpu

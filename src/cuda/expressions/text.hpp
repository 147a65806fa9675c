// Joins strings and numbers into source code.
#pragma once

#include <string>
#include <type_traits>

namespace jagreduce::detail::cuda::compiled {

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string text;
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (add(parts), ...);
  return text;
}

}  // namespace jagreduce::detail::cuda::compiled

// The engine's headers as text, which the build puts into the library; see cmake/embed.cmake.
#pragma once

#include <span>

namespace jagreduce::detail::cuda::runtime {

struct Header {
  const char* name;
  const char* text;
};

extern const std::span<const Header> kHeaders;
extern const char* const kDigestOfHeaders;

}  // namespace jagreduce::detail::cuda::runtime

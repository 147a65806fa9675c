#include "c_api/compiling.h"

#include "c_api/boundary.hpp"
#include "cache/cache.hpp"
#include "cuda/backend.hpp"

namespace detail = jagreduce::detail;

void jagreduce_detail_look_among_packages(const char* folder) {
  detail::guarded(nullptr, [&] { detail::cuda::look_among_packages(folder); });
}

int32_t jagreduce_detail_cache_entry(const char* key, bool (*build)(void*, const char*),
                                     void (*receive)(void*, const char*, const char*),
                                     void* context, jagreduce_error* error) {
  return detail::guarded(error, [&] {
    const detail::cache::Entry entry = detail::cache::entry(key, [&](const auto& folder) {
      if (!build(context, folder.c_str())) detail::bad_argument("the entry could not be built");
    });
    receive(context, entry.folder.c_str(), entry.shared.c_str());
  });
}

int32_t jagreduce_detail_compile_for_gpu(const jagreduce_kernel* kernel, int32_t architecture,
                                         jagreduce_error* error) {
  return detail::guarded(error, [&] { detail::cuda::compile_all(*kernel, architecture); });
}

/* What the Python package needs to compile code at run time. The library exports these functions
 * for it alone, and they may change in any release. */
#pragma once

#include <jagreduce/jagreduce.h>

extern "C" {

/* Adds a folder of Python packages to the search path for NVRTC. */
JAGREDUCE_API void jagreduce_detail_look_among_packages(const char* folder);

/* Finds the cache's entry for a key, as in cache/cache.hpp. `build` fills a folder, and returns
 * whether it has succeeded. `receive` gets the two paths of the entry. */
JAGREDUCE_API int32_t
jagreduce_detail_cache_entry(const char* key, bool (*build)(void* context, const char* folder),
                             void (*receive)(void* context, const char* folder, const char* shared),
                             void* context, jagreduce_error* error);

/* Compiles every CUDA kernel of an operator with NVRTC. It needs no GPU, and exists for tests. */
JAGREDUCE_API int32_t jagreduce_detail_compile_for_gpu(const jagreduce_kernel* kernel,
                                                       int32_t architecture,
                                                       jagreduce_error* error);
}

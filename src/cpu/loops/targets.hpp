// The instruction sets that Highway compiles the vector code for. Include this before Highway.
#pragma once

// Only Highway's headers are used, so that the library depends on no shared Highway. Its debug
// checks would call into one.
#define HWY_IS_DEBUG_BUILD 0

// The vector engine works on 256 bits. Narrower machines take the portable loops.
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_AVX3 | HWY_EMU128 | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE

#include <hwy/base.h>
#include <hwy/detect_targets.h>

#if HWY_TARGETS & HWY_AVX2
#define JAGREDUCE_IF_AVX2(...) __VA_ARGS__
#else
#define JAGREDUCE_IF_AVX2(...) \
  {}
#endif

#if HWY_TARGETS & HWY_AVX3
#define JAGREDUCE_IF_AVX512(...) __VA_ARGS__
#else
#define JAGREDUCE_IF_AVX512(...) \
  {}
#endif

// True in those of Highway's passes over a file that compile vector code.
#define JAGREDUCE_VECTOR_PASS (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)

// The CpuKernel of an operator that exists in scalar and in vector form.
#define JAGREDUCE_VECTOR_KERNEL(space, name)                                                 \
  cpu::make_kernel<name>(JAGREDUCE_IF_AVX2(N_AVX2::make_loops<name, N_AVX2::space::name>()), \
                         JAGREDUCE_IF_AVX512(N_AVX3::make_loops<name, N_AVX3::space::name>()))

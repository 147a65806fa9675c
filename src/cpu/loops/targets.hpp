// The instruction sets that Highway compiles the vector code for. Include this before Highway.
#pragma once

// Only Highway's headers are used, so that the library depends on no shared Highway. Its debug
// checks would call into one.
#define HWY_IS_DEBUG_BUILD 0

#if defined(__aarch64__) && defined(__ARM_NEON)
// Every AArch64 processor has NEON, so Highway compiles each file only once. SVE is disabled
// because its vectors cannot be members of a struct.
#define JAGREDUCE_NEON 1
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#else
// Processors with neither AVX2 nor NEON take the portable loops.
#define JAGREDUCE_NEON 0
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_AVX3 | HWY_EMU128 | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE
#endif

#include <hwy/base.h>
#include <hwy/detect_targets.h>

// JAGREDUCE_VECTORS is the namespace of the target that has every vector loop: NEON or AVX2.
#if JAGREDUCE_NEON
#define JAGREDUCE_VECTORS HWY_NAMESPACE
// With dispatch, Highway marks its functions as needing the optional cryptography extension. GCC
// then refuses to inline them into implicit constructors, which get no such mark.
#undef HWY_HAVE_RUNTIME_DISPATCH
#define HWY_HAVE_RUNTIME_DISPATCH 0
#elif HWY_TARGETS & HWY_AVX2
#define JAGREDUCE_VECTORS N_AVX2
#endif

#ifdef JAGREDUCE_VECTORS
#define JAGREDUCE_IF_VECTORS(...) __VA_ARGS__
#else
#define JAGREDUCE_IF_VECTORS(...) \
  {}
#endif

#if HWY_TARGETS & HWY_AVX3
#define JAGREDUCE_IF_AVX512(...) __VA_ARGS__
#else
#define JAGREDUCE_IF_AVX512(...) \
  {}
#endif

// Highway compiles a file once for each instruction set, and flips HWY_TARGET_TOGGLE between these
// passes. The guard of each -inl.hpp header flips with it, so it must be included in every pass.
// This is true in the passes that compile vector code.
#define JAGREDUCE_VECTOR_PASS (JAGREDUCE_NEON || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)

// The CpuKernel of an operator that exists in scalar and in vector form.
#define JAGREDUCE_VECTOR_KERNEL(space, name)                                                       \
  cpu::make_kernel<name>(                                                                          \
      JAGREDUCE_IF_VECTORS(JAGREDUCE_VECTORS::make_loops<name, JAGREDUCE_VECTORS::space::name>()), \
      JAGREDUCE_IF_AVX512(N_AVX3::make_loops<name, N_AVX3::space::name>()))

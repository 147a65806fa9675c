# jagreduce_add_kernels, and the compiler flags that every kernel needs. Used both in jagreduce's
# build and from its installed package; the target jagreduce::jagreduce carries what differs.

# Results depend on these flags.
set(_JAGREDUCE_CXX_FLAGS -fno-fast-math -ffp-contract=off -fno-math-errno CACHE INTERNAL "")
set(_JAGREDUCE_NVCC_FLAGS --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
    -Xcompiler=-fno-fast-math CACHE INTERNAL "")

# No flag of the surrounding project may change a result: ours come last and win.
function(_jagreduce_exact_arithmetic target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${_JAGREDUCE_CXX_FLAGS}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${_JAGREDUCE_NVCC_FLAGS};-Xfatbin=-compress-all>")
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
endfunction()

# CMake 3.25.0 and 3.25.1 do not know that nvcc 12 takes C++20.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
endif()

# Sets `problem` to the reason why nvcc cannot build kernels for `architectures`, or to nothing.
# enable_language would stop the whole configuration for the same reasons.
function(_jagreduce_check_nvcc problem architectures)
  include(CheckLanguage)
  check_language(CUDA)
  set(${problem} "" PARENT_SCOPE)
  if(NOT CMAKE_CUDA_COMPILER)
    set(${problem} "no working nvcc was found" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  string(REGEX MATCH "release ([0-9.]+)" release "${banner}")
  set(nvcc "${CMAKE_CUDA_COMPILER} (CUDA ${CMAKE_MATCH_1})")
  if(CMAKE_MATCH_1 VERSION_LESS 12)
    set(${problem} "${nvcc} is older than CUDA 12" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  string(REGEX MATCHALL "[0-9]+" wanted "${architectures}")
  foreach(architecture IN LISTS wanted)
    # The kernels need Pascal or later.
    if(architecture LESS 60 OR NOT architecture IN_LIST known)
      set(${problem} "${nvcc} cannot build these kernels for architecture ${architecture}"
          PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# The code behind generated test rows. `root` holds the folder harness/.
function(_jagreduce_add_harness target root with_cuda)
  set(sources algorithms compare kernel_tests layouts memory problem random)
  list(TRANSFORM sources REPLACE ".+" "${root}/harness/\\0.cpp")
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${root}
                             $<TARGET_PROPERTY:jagreduce::jagreduce,JAGREDUCE_ENGINE_DIRS>)
  target_link_libraries(${target} PUBLIC jagreduce::jagreduce GTest::gtest GTest::gtest_main)
  _jagreduce_exact_arithmetic(${target})
  if(with_cuda)
    target_compile_definitions(${target} PUBLIC JAGREDUCE_WITH_CUDA)
    target_link_libraries(${target} PUBLIC CUDA::cudart_static)
  endif()
endfunction()

# jagreduce_add_kernels(<target> SPEC <file>... [NAMESPACE <name>] [NO_TESTS])
#
# Makes the static library <target>, with the headers <name>.hpp and <name>.h, and the test
# <target>-tests. docs/own-reductions.md is the manual. It is a macro, because enable_language
# needs file scope.
macro(jagreduce_add_kernels)
  get_target_property(_jagreduce_has_cuda jagreduce::jagreduce JAGREDUCE_HAS_CUDA)
  if(_jagreduce_has_cuda AND NOT CMAKE_CUDA_COMPILER_LOADED)
    if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      get_target_property(CMAKE_CUDA_ARCHITECTURES jagreduce::jagreduce JAGREDUCE_ARCHITECTURES)
    endif()
    _jagreduce_check_nvcc(_jagreduce_problem "${CMAKE_CUDA_ARCHITECTURES}")
    if(_jagreduce_problem)
      message(WARNING "jagreduce has CUDA, but ${_jagreduce_problem}: NVRTC will compile your GPU kernels at run time.")
      set(_jagreduce_has_cuda OFF)
    else()
      enable_language(CUDA)
    endif()
  endif()
  _jagreduce_add_kernels(${_jagreduce_has_cuda} ${ARGV})
endmacro()

function(_jagreduce_add_kernels with_cuda target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "NO_TESTS" "NAMESPACE" "SPEC")
  if(NOT arg_SPEC OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: jagreduce_add_kernels(<target> SPEC <file>... "
                        "[NAMESPACE <name>] [NO_TESTS])")
  endif()
  if(NOT TARGET jagreduce::codegen)
    message(FATAL_ERROR "This jagreduce was built with JAGREDUCE_TOOLS off, so it has no generator.")
  endif()
  if(NOT arg_NAMESPACE)
    string(MAKE_C_IDENTIFIER ${target} arg_NAMESPACE)
  endif()
  set(specs)
  foreach(spec IN LISTS arg_SPEC)
    cmake_path(ABSOLUTE_PATH spec)
    list(APPEND specs ${spec})
  endforeach()

  # The generator leaves unchanged files alone, so a stamp says that it has run.
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${target}-generated)
  add_custom_command(
    OUTPUT ${out}.stamp
    BYPRODUCTS ${out}/include/${arg_NAMESPACE}.h ${out}/include/${arg_NAMESPACE}.hpp
               ${out}/python/_reductions.py ${out}/operators/kernels.hpp
               ${out}/operators/kernels.inc ${out}/registry.cpp ${out}/cpu/kernels.cpp
               ${out}/cuda/kernels.cu ${out}/tests/kernels.cpp
    COMMAND jagreduce::codegen --namespace ${arg_NAMESPACE} --out ${out} ${specs}
    COMMAND ${CMAKE_COMMAND} -E touch ${out}.stamp
    DEPENDS ${specs} jagreduce::codegen
    COMMENT "Generating the kernels of ${target}" VERBATIM)
  add_custom_target(${target}-generate DEPENDS ${out}.stamp)

  add_library(${target} STATIC ${out}/registry.cpp ${out}/cpu/kernels.cpp)
  add_dependencies(${target} ${target}-generate)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${out}/include> PRIVATE ${out})
  target_include_directories(${target} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:jagreduce::jagreduce,JAGREDUCE_ENGINE_DIRS>)
  target_link_libraries(${target} PUBLIC jagreduce::jagreduce)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  _jagreduce_exact_arithmetic(${target})
  if(with_cuda)
    find_package(CUDAToolkit REQUIRED)
    target_sources(${target} PRIVATE ${out}/cuda/kernels.cu)
    target_compile_definitions(${target} PRIVATE JAGREDUCE_WITH_CUDA)
    target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  endif()

  if(arg_NO_TESTS)
    return()
  endif()
  if(NOT TARGET GTest::gtest_main)
    find_package(GTest)
  endif()
  if(NOT TARGET GTest::gtest_main)
    message(WARNING "GoogleTest was not found, so nothing checks the spec of ${target}. "
                    "Install it, or pass NO_TESTS.")
    return()
  endif()
  if(NOT TARGET jagreduce-harness)
    get_target_property(root jagreduce::jagreduce JAGREDUCE_TESTING_DIR)
    _jagreduce_add_harness(jagreduce-harness ${root} ${with_cuda})
  endif()
  add_executable(${target}-tests ${out}/tests/kernels.cpp)
  target_include_directories(${target}-tests PRIVATE ${out})
  target_link_libraries(${target}-tests PRIVATE ${target} jagreduce-harness)
  _jagreduce_exact_arithmetic(${target}-tests)
  include(GoogleTest)
  gtest_discover_tests(${target}-tests TEST_PREFIX ${target}. DISCOVERY_MODE PRE_TEST)
endfunction()

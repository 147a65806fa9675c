# Decides on CUDA, and sets the warnings for jagreduce's own sources.

set(JAGREDUCE_HAS_CUDA OFF)
if(JAGREDUCE_CUDA)
  if(CMAKE_CUDA_ARCHITECTURES)
    set(architectures "${CMAKE_CUDA_ARCHITECTURES}")
  elseif(DEFINED ENV{CUDAARCHS})
    set(architectures "$ENV{CUDAARCHS}")
  else()
    # The cards of this machine. Without one, Turing code, whose PTX every later card can run, and
    # Hopper code.
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE cards RESULT_VARIABLE failed ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
    string(REPLACE "." "" architectures "${cards}")
    list(REMOVE_DUPLICATES architectures)
    if(failed OR NOT architectures)
      set(architectures 75 90)
    endif()
  endif()
  _jagreduce_check_nvcc(problem "${architectures}")
  string(TOUPPER "${JAGREDUCE_CUDA}" wish)
  if(NOT problem)
    set(JAGREDUCE_HAS_CUDA ON)
  elseif(wish STREQUAL "AUTO")
    message(WARNING "This jagreduce will run on the CPU only, because ${problem}.")
  else()
    message(FATAL_ERROR "JAGREDUCE_CUDA is ON, but ${problem}. Put a CUDA toolkit (12 or 13) that "
                        "serves your card on PATH, or use the cpu preset.")
  endif()
endif()

if(JAGREDUCE_HAS_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
  enable_language(CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
endif()

# Highway is used through its headers alone.
find_path(JAGREDUCE_HIGHWAY_INCLUDE_DIR hwy/highway.h)
if(NOT JAGREDUCE_HIGHWAY_INCLUDE_DIR)
  set(JAGREDUCE_HIGHWAY_URL https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz
      CACHE STRING "The address or path of Highway 1.2.0, for a build that finds no Highway")
  message(STATUS "Highway's headers (1.0.3 or later) were not found, so ${JAGREDUCE_HIGHWAY_URL} "
                 "is fetched. Without a network, install libhwy-dev or set JAGREDUCE_HIGHWAY_URL.")
  include(FetchContent)
  # That subfolder has no CMakeLists.txt, so nothing of Highway is built.
  FetchContent_Declare(jagreduce_highway URL "${JAGREDUCE_HIGHWAY_URL}" SOURCE_SUBDIR hwy
    URL_HASH SHA256=7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343)
  FetchContent_MakeAvailable(jagreduce_highway)
  set(JAGREDUCE_HIGHWAY_INCLUDE_DIR ${jagreduce_highway_SOURCE_DIR})
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports an impossible overlap wherever a literal is added to a std::string.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()
if(JAGREDUCE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Wall,-Werror>")
endif()

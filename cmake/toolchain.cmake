# Decides on CUDA, and sets the warnings for jagreduce's own sources.

set(JAGREDUCE_HAS_CUDA OFF)
if(JAGREDUCE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(JAGREDUCE_HAS_CUDA ON)
  elseif(NOT JAGREDUCE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "JAGREDUCE_CUDA is ON, but no working nvcc was found. Put the CUDA "
                        "toolkit (12 or 13) on PATH, or use the cpu preset.")
  else()
    message(WARNING "No working nvcc was found, so this jagreduce will run on the CPU only.")
  endif()
endif()

if(JAGREDUCE_HAS_CUDA)
  # The cards of this machine. Without one, Turing code, whose PTX every later card can run, and
  # Hopper code.
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE cards RESULT_VARIABLE failed ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
    string(REPLACE "." "" cards "${cards}")
    list(REMOVE_DUPLICATES cards)
    if(failed OR NOT cards)
      set(cards 75 90)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES "${cards}" CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
endif()

# Highway is used through its headers alone.
find_path(JAGREDUCE_HIGHWAY_INCLUDE_DIR hwy/highway.h)
if(NOT JAGREDUCE_HIGHWAY_INCLUDE_DIR)
  message(FATAL_ERROR "Highway's headers (1.0.3 or later) were not found. Install libhwy-dev "
                      "(Debian, Ubuntu) or libhwy (conda-forge), or set "
                      "JAGREDUCE_HIGHWAY_INCLUDE_DIR.")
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

# A project outside the tree, with no CUDA compiler. HOW is package, subdirectory or fetch.
cmake_minimum_required(VERSION 3.25)
project(consumers LANGUAGES C CXX)

if(HOW STREQUAL "package")
  find_package(jagreduce 0.1 REQUIRED)
elseif(HOW STREQUAL "subdirectory")
  add_subdirectory(${SOURCE} jagreduce)
else()
  include(FetchContent)
  FetchContent_Declare(jagreduce URL ${SOURCE} DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(jagreduce)
endif()

add_executable(from-c from_c.c)
set_target_properties(from-c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(from-c PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(from-c PRIVATE jagreduce::jagreduce)

add_executable(from-cpp ../../examples/readme.cpp)
target_link_libraries(from-cpp PRIVATE jagreduce::jagreduce)

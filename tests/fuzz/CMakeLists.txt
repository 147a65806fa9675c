# A project of its own, because it needs Clang. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(jagreduce-fuzz LANGUAGES CXX)

add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_subdirectory(../../src/codegen codegen EXCLUDE_FROM_ALL)
add_executable(spec-fuzzer spec_fuzzer.cpp)
target_link_libraries(spec-fuzzer PRIVATE jagreduce-spec)
target_link_options(spec-fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)

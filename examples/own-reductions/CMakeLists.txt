cmake_minimum_required(VERSION 3.25)
project(own-reductions LANGUAGES CXX)
enable_testing()

find_package(jagreduce REQUIRED)
jagreduce_add_kernels(bits SPEC bitwise-or.yaml)
jagreduce_add_kernels(stats SPEC log-sum-exp.yaml)

add_executable(use-them main.cpp)
target_link_libraries(use-them PRIVATE bits stats)
add_test(NAME use-them COMMAND use-them)

cmake_minimum_required(VERSION 3.25)
project(own-reductions LANGUAGES C CXX)
enable_testing()

find_package(jagreduce REQUIRED)
jagreduce_add_kernels(bits SPEC bitwise-or.yaml)
jagreduce_add_kernels(stats SPEC log-sum-exp.yaml)
jagreduce_add_kernels(physics SPEC physics.yaml)

add_executable(use-them main.cpp)
target_link_libraries(use-them PRIVATE bits stats physics)
add_test(NAME use-them COMMAND use-them)

add_executable(balance balance.c)
target_link_libraries(balance PRIVATE physics)
add_test(NAME balance-from-c COMMAND balance)

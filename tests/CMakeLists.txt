find_package(GTest REQUIRED)
include(GoogleTest)

_jagreduce_add_harness(jagreduce-harness ${CMAKE_CURRENT_SOURCE_DIR} ${JAGREDUCE_HAS_CUDA})

list(TRANSFORM JAGREDUCE_TEST_UNITS REPLACE ".+" "${PROJECT_SOURCE_DIR}/generated/tests/\\0.cpp"
     OUTPUT_VARIABLE kernel_tests)
add_executable(jagreduce-tests ${kernel_tests}
  cpp/bad_index_test.cpp cpp/columns_test.cpp cpp/cuts_test.cpp cpp/explicit_test.cpp
  cpp/expression_functions_test.cpp cpp/expressions_test.cpp cpp/gpu_expressions_test.cpp
  cpp/interface_test.cpp
  cpp/layouts_test.cpp cpp/orders_test.cpp cpp/prepared_devices_test.cpp cpp/prepared_test.cpp
  cpp/same_bits_test.cpp cpp/threads_test.cpp
  cpp/time_limit.cpp cpp/unordered_test.cpp cpp/vector_state_test.cpp)
target_include_directories(jagreduce-tests PRIVATE ${PROJECT_SOURCE_DIR}/generated)
find_package(nlohmann_json 3.9 REQUIRED)
target_link_libraries(jagreduce-tests PRIVATE jagreduce-harness nlohmann_json::nlohmann_json)
_jagreduce_exact_arithmetic(jagreduce-tests)
target_compile_options(jagreduce-tests PRIVATE -O1)
if(JAGREDUCE_HAS_CUDA)
  target_sources(jagreduce-tests PRIVATE cpp/cuda_errors_test.cpp cpp/streams_test.cpp)
  target_link_libraries(jagreduce-tests PRIVATE jagreduce-cuda-errors)
endif()
gtest_discover_tests(jagreduce-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT 900 LABELS jagreduce-tests)

# One target for each kernel, all filtering the same binary.
if(PROJECT_IS_TOP_LEVEL)
  foreach(kernel IN LISTS JAGREDUCE_KERNELS)
    string(REPLACE "-" "_" suite ${kernel})
    add_custom_target(test-${kernel} COMMAND jagreduce-tests "--gtest_filter=${suite}.*"
                      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} USES_TERMINAL VERBATIM)
  endforeach()
endif()

add_executable(jagreduce-huge-tests huge/huge_test.cpp)
target_link_libraries(jagreduce-huge-tests PRIVATE jagreduce-harness)

add_executable(jagreduce-readme-example ${PROJECT_SOURCE_DIR}/examples/readme.cpp)
target_link_libraries(jagreduce-readme-example PRIVATE jagreduce)
add_test(NAME readme-example COMMAND jagreduce-readme-example)

# The programs that pin each release. Those in C see that release's header, and not today's.
foreach(release 0.1.0 0.2.0)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/released/${release})
  set(name released-${release})
  add_executable(${name}-c ${folder}/program.c)
  add_executable(${name}-cpp ${folder}/program.cpp)
  add_executable(${name}-digests ${folder}/digests.c)
  foreach(program c cpp digests)
    target_link_libraries(${name}-${program} PRIVATE jagreduce)
  endforeach()
  target_include_directories(${name}-c BEFORE PRIVATE ${folder}/include)
  target_include_directories(${name}-digests BEFORE PRIVATE ${folder}/include)
  target_compile_options(${name}-digests PRIVATE -fno-fast-math -ffp-contract=off)
  if(JAGREDUCE_HAS_CUDA)
    target_compile_definitions(${name}-digests PRIVATE WITH_CUDA)
    target_link_libraries(${name}-digests PRIVATE CUDA::cudart_static)
  endif()
  add_test(NAME ${name}.c COMMAND ${name}-c)
  add_test(NAME ${name}.cpp COMMAND ${name}-cpp)
  foreach(device cpu cuda)
    add_test(NAME ${name}.digests_${device} COMMAND ${name}-digests ${device} ${folder}/digests.txt)
    set_tests_properties(${name}.digests_${device} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

# For scripts/gpu-check. The packaging tests build the same sources outside the tree.
if(JAGREDUCE_HAS_CUDA AND JAGREDUCE_TOOLS)
  add_executable(jagreduce-c-on-gpu consumers/from_c.c)
  target_compile_definitions(jagreduce-c-on-gpu PRIVATE ON_GPU)
  target_link_libraries(jagreduce-c-on-gpu PRIVATE jagreduce CUDA::cudart_static)
  set(examples ${PROJECT_SOURCE_DIR}/examples/own-reductions)
  jagreduce_add_kernels(examples SPEC ${examples}/bitwise-or.yaml ${examples}/log-sum-exp.yaml
                        ${examples}/physics.yaml python/every-key.yaml)
endif()

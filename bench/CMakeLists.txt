find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

include_directories(${PROJECT_SOURCE_DIR}/src)

add_executable(jagreduce-bench-cpu cpu.cpp cpu_floor.cpp cpu_layouts.cpp cpu_orders.cpp)
target_link_libraries(jagreduce-bench-cpu PRIVATE jagreduce benchmark::benchmark OpenMP::OpenMP_CXX)

add_executable(jagreduce-sweep sweep.cpp)
target_link_libraries(jagreduce-sweep PRIVATE jagreduce)

if(JAGREDUCE_HAS_CUDA)
  add_executable(jagreduce-bench-gpu gpu.cu gpu_layouts.cu gpu_orders.cu)
  target_link_libraries(jagreduce-bench-gpu PRIVATE jagreduce benchmark::benchmark CUDA::cudart_static)
  target_compile_options(jagreduce-bench-gpu PRIVATE --extended-lambda --expt-relaxed-constexpr)
  set_target_properties(jagreduce-bench-gpu PROPERTIES CUDA_STANDARD 20)
endif()

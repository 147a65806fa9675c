set(generated ${PROJECT_SOURCE_DIR}/generated)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

add_library(jagreduce-common STATIC common/scalar.cpp common/suggest.cpp)
target_include_directories(jagreduce-common PUBLIC . ${PROJECT_SOURCE_DIR}/include)

list(TRANSFORM JAGREDUCE_UNITS REPLACE ".+" "${generated}/cpu/\\0.cpp" OUTPUT_VARIABLE cpu_kernels)

# Each group of small files is compiled as one, because parsing the standard headers takes most of a
# small file's time. Their private names must therefore differ within a group.
function(unity_group list group)
  set(${list} ${${list}} ${ARGN} PARENT_SCOPE)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

# These run once for a call, whatever its size, so they are compiled for a quick build.
unity_group(once_a_call planner
  cpu/interpreter/chains.cpp cpu/interpreter/explain.cpp cpu/interpreter/filters.cpp
  cpu/interpreter/outputs.cpp cpu/interpreter/schedule.cpp cpu/interpreter/scopes.cpp cpu/interpreter/takes.cpp
  cpu/interpreter/values.cpp)
unity_group(once_a_call nodes
  expressions/arithmetic.cpp expressions/build.cpp expressions/operands.cpp expressions/reductions.cpp
  expressions/text.cpp)
unity_group(once_a_call terms
  expressions/lower.cpp expressions/lower_calls.cpp expressions/terms.cpp language/tree.cpp)
add_library(jagreduce-planning OBJECT ${once_a_call})
target_include_directories(jagreduce-planning PRIVATE ${generated} ${generated}/include)
target_link_libraries(jagreduce-planning PRIVATE jagreduce-common)
target_compile_options(jagreduce-planning PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
_jagreduce_exact_arithmetic(jagreduce-planning)

unity_group(sources arrow
  arrow/built.cpp arrow/formats.cpp arrow/hand_over.cpp arrow/import.cpp arrow/inputs.cpp arrow/take.cpp)
unity_group(sources core
  cache/cache.cpp cache/root.cpp c_api/apply.cpp c_api/compiling.cpp c_api/expressions.cpp c_api/run.cpp
  core/failure.cpp core/functions.cpp core/job.cpp core/layout.cpp core/ordering.cpp core/prepared.cpp)
unity_group(sources columns
  columns/apply.cpp columns/descent.cpp columns/entries.cpp columns/indexed.cpp columns/kernel_call.cpp
  columns/logical_types.cpp columns/nested.cpp columns/nodes.cpp columns/operands.cpp columns/request.cpp
  columns/results.cpp columns/space.cpp)
unity_group(sources expressions expressions/compute.cpp expressions/inputs.cpp expressions/sinks.cpp)
unity_group(sources interpreter
  cpu/interpreter/block.cpp cpu/interpreter/folder.cpp cpu/interpreter/histograms.cpp
  cpu/interpreter/machine.cpp cpu/interpreter/rows.cpp cpu/interpreter/run.cpp)
unity_group(sources engine
  cpu/across.cpp cpu/batches.cpp cpu/broadcast.cpp cpu/column_folds.cpp cpu/columns.cpp cpu/grouping.cpp
  cpu/prepared.cpp cpu/reference.cpp cpu/row_loader.cpp cpu/run.cpp cpu/shares.cpp cpu/staging.cpp cpu/transposed.cpp
  cpu/unordered.cpp)
unity_group(sources system cpu/host_memory.cpp cpu/team.cpp cpu/threads.cpp)
add_library(jagreduce SHARED
  ${generated}/registry.cpp ${cpu_kernels} ${sources} $<TARGET_OBJECTS:jagreduce-planning>
  c_api/doctor.cpp c_api/registry.cpp cpu/conversion.cpp cpu/order/order.cpp
  cpu/walk.cpp cpu/interpreter/elementwise.cpp cpu/interpreter/loops.cpp)
set_target_properties(jagreduce jagreduce-planning PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# The hot loops are inlined, unrolled and vectorised by hand. So the library uses -O2 and skips the
# passes below, which saves a third of its compile time. -fvect-cost-model=cheap lets GCC vectorise
# plain loops, such as conversions. -fno-thread-jumps causes false warnings in std::optional, hence
# -Wno-maybe-uninitialized. With a precompiled header, GCC 12 takes longer over the kernels.
set(release_flags -O2)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND release_flags -fno-code-hoisting -fno-gcse -fno-ipa-bit-cp -fno-ipa-cp -fno-ipa-icf -fno-ipa-modref
       -fno-schedule-insns2 -fno-thread-jumps -fno-tree-bit-ccp -fno-tree-pre -fno-tree-slp-vectorize -fno-tree-vrp
       -fvect-cost-model=cheap -Wno-maybe-uninitialized)
endif()
target_compile_options(jagreduce PRIVATE "$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:${release_flags}>")
add_library(jagreduce::jagreduce ALIAS jagreduce)
target_include_directories(jagreduce
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${generated}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${generated})
target_include_directories(jagreduce SYSTEM PRIVATE ${JAGREDUCE_HIGHWAY_INCLUDE_DIR})
target_link_libraries(jagreduce PRIVATE jagreduce-common OpenMP::OpenMP_CXX Threads::Threads
                                        ${CMAKE_DL_LIBS})
target_link_options(jagreduce PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(jagreduce PROPERTIES SOVERSION 1 LINKER_LANGUAGE CXX)
_jagreduce_exact_arithmetic(jagreduce)
set_source_files_properties(c_api/doctor.cpp c_api/registry.cpp PROPERTIES
                            COMPILE_DEFINITIONS JAGREDUCE_VERSION="${PROJECT_VERSION}")

if(JAGREDUCE_HAS_CUDA)
  list(TRANSFORM JAGREDUCE_UNITS REPLACE ".+" "${generated}/cuda/\\0.cu" OUTPUT_VARIABLE cuda_kernels)
  target_sources(jagreduce PRIVATE cuda/across.cu cuda/backend.cpp cuda/broadcast.cu cuda/deferred.cu
                                   cuda/device.cpp cuda/moving.cu cuda/pinned.cpp
                                   cuda/examine.cpp cuda/indexes.cu cuda/order/first_few.cu
                                   cuda/order/order.cu
                                   cuda/passes.cu cuda/per_value.cpp cuda/queue.cu cuda/radix_sort.cu
                                   cuda/regroup.cu cuda/strategies.cpp ${cuda_kernels})

  # NVRTC compiles expressions and loaded specs from these headers, so the library holds their text.
  set(embedded_files)
  set(embedded_names)
  function(embed root)
    list(TRANSFORM ARGN PREPEND ${root}/)
    file(GLOB found CONFIGURE_DEPENDS RELATIVE ${root} ${ARGN})
    set(embedded_names ${embedded_names} ${found} PARENT_SCOPE)
    list(TRANSFORM found PREPEND ${root}/)
    set(embedded_files ${embedded_files} ${found} PARENT_SCOPE)
  endfunction()
  embed(${PROJECT_SOURCE_DIR}/include jagreduce/jagreduce.h jagreduce/columns.h)
  embed(${generated} operators/*)
  embed(${CMAKE_CURRENT_SOURCE_DIR} engine/* columns/readers.hpp cuda/tuning.hpp cuda/kernels/*
        cuda/runtime/*.cuh cuda/expressions/*.cuh cuda/expressions/call.hpp cuda/expressions/tuning.hpp)
  add_custom_command(OUTPUT headers.cpp
    COMMAND ${CMAKE_COMMAND} -DOUT=headers.cpp "-DNAMES=${embedded_names}" "-DFILES=${embedded_files}"
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${embedded_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
  set(run_time
    cuda/expressions/body.cpp cuda/expressions/compute.cpp cuda/expressions/outputs.cpp
    cuda/expressions/program.cpp cuda/expressions/runner.cpp cuda/runtime/kernels.cpp cuda/runtime/nvrtc.cpp)
  set_source_files_properties(${run_time} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_sources(jagreduce PRIVATE cuda/expressions/sums.cu cuda/launcher.cpp cuda/variant.cpp ${run_time} headers.cpp)

  # Apart from the library, so that the command line and the tests can word errors the same way.
  add_library(jagreduce-cuda-errors STATIC cuda/errors.cpp)
  target_link_libraries(jagreduce-cuda-errors PUBLIC jagreduce-common CUDA::cudart_static)
  string(REPLACE ";" "," architectures "${CMAKE_CUDA_ARCHITECTURES}")
  string(REGEX MATCH "compress-mode[= ](size|balance)" dense "${CMAKE_CUDA_FLAGS}")
  target_compile_definitions(jagreduce-cuda-errors PRIVATE
    JAGREDUCE_CUDA_ARCHITECTURES="${architectures}" JAGREDUCE_DENSE_CODE=$<BOOL:${dense}>)
  target_link_libraries(jagreduce PRIVATE jagreduce-cuda-errors)
  set_source_files_properties(${generated}/registry.cpp PROPERTIES
                              COMPILE_DEFINITIONS JAGREDUCE_WITH_CUDA)
else()
  target_sources(jagreduce PRIVATE cuda/absent.cpp)
endif()

foreach(form parents offsets)
  add_library(jagreduce-awkward-${form} SHARED ${generated}/awkward/${form}.cpp)
  add_library(jagreduce::awkward-${form} ALIAS jagreduce-awkward-${form})
  target_include_directories(jagreduce-awkward-${form} PRIVATE .)
  target_link_libraries(jagreduce-awkward-${form} PRIVATE jagreduce)
  target_link_options(jagreduce-awkward-${form} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(jagreduce-awkward-${form} PROPERTIES EXPORT_NAME awkward-${form}
                                                             INSTALL_RPATH "$ORIGIN")
endforeach()

# The Python package takes the tools if they can be built, and does without them otherwise.
set(with_tools ${JAGREDUCE_TOOLS})
if(JAGREDUCE_PYTHON AND NOT with_tools)
  find_package(nlohmann_json 3.9 QUIET)
  find_package(yaml-cpp 0.7 QUIET)
  if(nlohmann_json_FOUND AND yaml-cpp_FOUND)
    set(with_tools ON)
  else()
    message(WARNING "yaml-cpp or nlohmann_json was not found, so jagreduce.load and the jagreduce "
                    "command will not work.")
  endif()
endif()
if(with_tools)
  add_subdirectory(codegen)
  add_subdirectory(cli)
endif()

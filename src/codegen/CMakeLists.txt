# This folder is also a project of its own, so that regenerating never depends on generated/.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(jagreduce-codegen LANGUAGES CXX)
endif()

find_package(nlohmann_json 3.9 REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)

add_library(jagreduce-spec STATIC
  analysis.cpp declarations.cpp document.cpp emit_awkward.cpp emit_headers.cpp emit_kernels.cpp
  emit_operator.cpp emit_python.cpp emit_table.cpp expression.cpp kernels.cpp methods.cpp node.cpp
  operators.cpp output.cpp reading.cpp released.cpp spec.cpp text.cpp typing.cpp
  ../common/scalar.cpp ../common/suggest.cpp ../language/tree.cpp)
target_compile_features(jagreduce-spec PUBLIC cxx_std_20)
# Speed does not matter here, and build time does.
target_compile_options(jagreduce-spec PRIVATE -O0)
target_include_directories(jagreduce-spec PUBLIC .. ../../include)
target_link_libraries(jagreduce-spec PRIVATE nlohmann_json::nlohmann_json
                      $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

add_executable(jagreduce-codegen main.cpp)
add_executable(jagreduce::codegen ALIAS jagreduce-codegen)
target_link_libraries(jagreduce-codegen PRIVATE jagreduce-spec)
set_target_properties(jagreduce-codegen PROPERTIES EXPORT_NAME codegen)

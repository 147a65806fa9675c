add_executable(jagreduce-cli input.cpp main.cpp request.cpp run.cpp)
target_link_libraries(jagreduce-cli PRIVATE jagreduce jagreduce-common)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(jagreduce-cli PROPERTIES OUTPUT_NAME jagreduce EXPORT_NAME cli
                                               INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
if(JAGREDUCE_HAS_CUDA)
  target_link_libraries(jagreduce-cli PRIVATE jagreduce-cuda-errors)
  target_compile_definitions(jagreduce-cli PRIVATE JAGREDUCE_WITH_CUDA)
endif()

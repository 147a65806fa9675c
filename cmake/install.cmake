# The relocatable package, for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jagreduce)
set(testing_dir ${CMAKE_INSTALL_DATADIR}/jagreduce)

# What jagreduce_add_kernels asks of the library, in this build and once installed.
set_target_properties(jagreduce PROPERTIES
  JAGREDUCE_HAS_CUDA ${JAGREDUCE_HAS_CUDA}
  JAGREDUCE_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
  JAGREDUCE_TESTING_DIR ${PROJECT_SOURCE_DIR}/tests
  JAGREDUCE_ENGINE_DIRS "${PROJECT_SOURCE_DIR}/src;${JAGREDUCE_HIGHWAY_INCLUDE_DIR}"
  EXPORT_PROPERTIES "JAGREDUCE_HAS_CUDA;JAGREDUCE_ARCHITECTURES")

set(targets jagreduce jagreduce-awkward-parents jagreduce-awkward-offsets)
if(JAGREDUCE_TOOLS)
  list(APPEND targets jagreduce-cli jagreduce-codegen)
endif()
install(TARGETS ${targets} EXPORT jagreduce-targets)
install(EXPORT jagreduce-targets NAMESPACE jagreduce:: DESTINATION ${package_dir})
install(DIRECTORY include/ generated/include/ TYPE INCLUDE)
install(DIRECTORY tests/harness DESTINATION ${testing_dir})
_jagreduce_install_engine(${testing_dir}/internal)
install(FILES kernels-spec/schema.json LICENSE DESTINATION ${testing_dir})

configure_package_config_file(cmake/jagreduce-config.cmake.in jagreduce-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS testing_dir)
# Every release keeps what earlier ones offered.
write_basic_package_version_file(jagreduce-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/jagreduce-kernels.cmake ${PROJECT_BINARY_DIR}/jagreduce-config.cmake
              ${PROJECT_BINARY_DIR}/jagreduce-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/jagreduce.pc.in jagreduce.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jagreduce.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

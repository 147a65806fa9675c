# The relocatable package, for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jagreduce)
set(testing_dir ${CMAKE_INSTALL_DATADIR}/jagreduce)
set(engine_dir ${testing_dir}/internal)
set(generator_dir ${CMAKE_INSTALL_BINDIR})
set(link_options)
if(SKBUILD)
  # jagreduce.load looks for these in its kit. A wheel cannot hold links, and would copy the library.
  set(engine_dir _kit)
  set(generator_dir _kit)
  set(link_options NAMELINK_SKIP)
endif()

# What jagreduce_add_kernels asks of the library, in this build and once installed.
set_target_properties(jagreduce PROPERTIES
  JAGREDUCE_HAS_CUDA ${JAGREDUCE_HAS_CUDA}
  JAGREDUCE_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
  JAGREDUCE_TESTING_DIR ${PROJECT_SOURCE_DIR}/tests
  JAGREDUCE_ENGINE_DIRS "${PROJECT_SOURCE_DIR}/src;${JAGREDUCE_HIGHWAY_INCLUDE_DIR}"
  EXPORT_PROPERTIES "JAGREDUCE_HAS_CUDA;JAGREDUCE_ARCHITECTURES")

install(TARGETS jagreduce EXPORT jagreduce-targets LIBRARY ${link_options})
install(TARGETS jagreduce-awkward-parents jagreduce-awkward-offsets EXPORT jagreduce-targets)
if(TARGET jagreduce-cli)
  install(TARGETS jagreduce-cli EXPORT jagreduce-targets)
endif()
if(TARGET jagreduce-codegen)
  install(TARGETS jagreduce-codegen EXPORT jagreduce-targets DESTINATION ${generator_dir})
endif()
install(EXPORT jagreduce-targets NAMESPACE jagreduce:: DESTINATION ${package_dir})
install(DIRECTORY include/ generated/include/ TYPE INCLUDE)
install(DIRECTORY tests/harness DESTINATION ${testing_dir})
install(FILES kernels-spec/schema.json LICENSE DESTINATION ${testing_dir})

# The headers that generated kernels are compiled against. They are no public interface, so they go
# to a folder of their own. Highway's come along, so that users need not install it.
install(DIRECTORY src/engine DESTINATION ${engine_dir})
install(DIRECTORY src/cpu/loops DESTINATION ${engine_dir}/cpu)
install(DIRECTORY src/cuda/kernels DESTINATION ${engine_dir}/cuda)
foreach(device cpu cuda)
  install(FILES src/${device}/tuning.hpp DESTINATION ${engine_dir}/${device})
endforeach()
install(DIRECTORY ${JAGREDUCE_HIGHWAY_INCLUDE_DIR}/hwy DESTINATION ${engine_dir}
        REGEX "/hwy/(contrib|tests)$" EXCLUDE)

configure_package_config_file(cmake/jagreduce-config.cmake.in jagreduce-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS testing_dir engine_dir)
# Every release keeps what earlier ones offered.
write_basic_package_version_file(jagreduce-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/jagreduce-kernels.cmake ${PROJECT_BINARY_DIR}/jagreduce-config.cmake
              ${PROJECT_BINARY_DIR}/jagreduce-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/jagreduce.pc.in jagreduce.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jagreduce.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# In place of the link that a wheel lacks, -ljagreduce finds a linker script that names the library.
if(SKBUILD)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/libjagreduce.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:jagreduce>)\n")
  install(FILES ${PROJECT_BINARY_DIR}/libjagreduce.so DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

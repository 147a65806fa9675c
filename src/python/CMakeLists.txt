find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect only if scikit-build-core has requested it, by setting
# SKBUILD_SABI_COMPONENT above.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
                    call.cpp columns.cpp compiling.cpp driver.cpp expressions.cpp function.cpp module.cpp
                    polars.cpp xla.cpp)
target_include_directories(_core PRIVATE ..)
target_include_directories(_core SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(_core PRIVATE jagreduce ${CMAKE_DL_LIBS})

# The package can be imported from <build>/python.
set(package ${PROJECT_BINARY_DIR}/python/jagreduce)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                       INSTALL_RPATH "$ORIGIN/lib")
foreach(root ${CMAKE_CURRENT_SOURCE_DIR}/jagreduce ${PROJECT_SOURCE_DIR}/generated/python)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.py ${root}/*.pyi
       ${root}/py.typed)
  foreach(source IN LISTS sources)
    configure_file(${root}/${source} ${package}/${source} COPYONLY)
  endforeach()
  if(SKBUILD)
    install(DIRECTORY ${root}/ DESTINATION . PATTERN __pycache__ EXCLUDE)
  endif()
endforeach()

# The kit is what jagreduce.load needs: the generator, and the headers that its output includes.
list(JOIN _JAGREDUCE_CXX_FLAGS " " flags)
file(CONFIGURE OUTPUT ${package}/_kit/cxx.flags CONTENT "${flags}")

if(SKBUILD)
  install(FILES ${package}/_kit/cxx.flags DESTINATION _kit)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION _kit)
  install(TARGETS _core LIBRARY DESTINATION .)

  # nanobind and its hash map, robin_map, are compiled into the module, so the wheel ships their
  # licences. robin_map's licence is the comment at the top of its header.
  set(licences ${SKBUILD_METADATA_DIR}/licenses/bundled)
  file(GLOB nanobind_licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${nanobind_licence} DESTINATION ${licences}/nanobind)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h source)
  string(REGEX REPLACE "#ifndef.*" "" notice "${source}")
  file(WRITE ${PROJECT_BINARY_DIR}/robin_map/LICENSE "${notice}")
  install(DIRECTORY ${PROJECT_BINARY_DIR}/robin_map DESTINATION ${licences})
  set(JAGREDUCE_BUNDLED_LICENCES "" CACHE PATH "A folder with those of the wheel's other parts")
  if(JAGREDUCE_BUNDLED_LICENCES)
    install(DIRECTORY ${JAGREDUCE_BUNDLED_LICENCES}/ DESTINATION ${licences})
  endif()
else()
  foreach(part src/engine src/cpu src/cuda include/jagreduce)
    cmake_path(GET part FILENAME name)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${package}/_kit/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${JAGREDUCE_HIGHWAY_INCLUDE_DIR}/hwy ${package}/_kit/hwy SYMBOLIC)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/jagreduce-codegen
       ${package}/_kit/jagreduce-codegen SYMBOLIC)
endif()

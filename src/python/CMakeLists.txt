find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# Only one header of Arrow's is used, which declares its C interface. PyArrow carries a copy.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.get_include())"
                OUTPUT_VARIABLE pyarrow_include OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(JAGREDUCE_ARROW_INCLUDE_DIR arrow/c/abi.h HINTS ${pyarrow_include})
if(NOT JAGREDUCE_ARROW_INCLUDE_DIR)
  message(FATAL_ERROR "arrow/c/abi.h was not found. Install pyarrow for ${Python_EXECUTABLE}, or "
                      "set JAGREDUCE_ARROW_INCLUDE_DIR.")
endif()

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS arrow.cpp driver.cpp module.cpp views.cpp)
target_include_directories(_core PRIVATE ..)
target_include_directories(_core SYSTEM PRIVATE ${JAGREDUCE_ARROW_INCLUDE_DIR})
target_link_libraries(_core PRIVATE jagreduce ${CMAKE_DL_LIBS})

# The package can be imported from <build>/python.
set(package ${PROJECT_BINARY_DIR}/python/jagreduce)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN")
foreach(root ${CMAKE_CURRENT_SOURCE_DIR}/jagreduce ${PROJECT_SOURCE_DIR}/generated/python)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.py ${root}/*.pyi
       ${root}/py.typed)
  foreach(source IN LISTS sources)
    configure_file(${root}/${source} ${package}/${source} COPYONLY)
  endforeach()
  if(SKBUILD)
    install(DIRECTORY ${root}/ DESTINATION jagreduce PATTERN __pycache__ EXCLUDE)
  endif()
endforeach()

if(SKBUILD)
  install(TARGETS _core jagreduce LIBRARY DESTINATION jagreduce NAMELINK_SKIP)
endif()

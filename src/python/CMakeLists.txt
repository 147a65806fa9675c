find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS arrow.cpp module.cpp views.cpp)
target_include_directories(_core PRIVATE ..)
target_link_libraries(_core PRIVATE jagreduce)

file(GLOB sources CONFIGURE_DEPENDS jagreduce/*.py jagreduce/*.pyi jagreduce/py.typed
     ${PROJECT_SOURCE_DIR}/generated/python/*.py)

# The package can be imported from <build>/python.
set(package ${PROJECT_BINARY_DIR}/python/jagreduce)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN")
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  configure_file(${source} ${package}/ COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _core jagreduce LIBRARY DESTINATION jagreduce NAMELINK_SKIP)
  install(FILES ${sources} DESTINATION jagreduce)
endif()

if(TILEGEMM_PYTHON)
  set(Python_EXECUTABLE ${TILEGEMM_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tilegemm ${sources})
target_link_libraries(_native PRIVATE tilegemm_runtime TileGEMMTools)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  # The runtime finds the compiler and the emulator beside itself.
  set(libraries tilegemm_runtime tilegemm_compiler tilegemm_hipemu)
  set(programs gemm-run gemm-compile gemm-bench)
  add_dependencies(_native ${libraries} ${programs})
  set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _native LIBRARY DESTINATION tilegemm COMPONENT Wheel)
  install(TARGETS ${libraries} LIBRARY DESTINATION tilegemm/lib COMPONENT Wheel)
  install(TARGETS ${programs} RUNTIME DESTINATION tilegemm/bin COMPONENT Wheel)
  install(FILES _tilegemm_tools.py DESTINATION . COMPONENT Wheel)
  return()
endif()

# With PYTHONPATH=build/python, the package runs from the source tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilegemm)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS tilegemm/*.py* tilegemm/py.typed tilegemm/compat
     tilegemm/integrations)
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()

add_library(tilegemm_idle_hip MODULE benchmarks/IdleHip.cpp)
target_include_directories(tilegemm_idle_hip PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
set_target_properties(tilegemm_idle_hip PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

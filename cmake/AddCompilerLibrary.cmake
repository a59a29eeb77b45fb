# Helpers for the libraries that link MLIR.
add_custom_target(TileGEMMGenerated)
file(GLOB_RECURSE TILEGEMM_TABLEGEN_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.td)

# Runs mlir-tblgen on include/tilegemm/<source>. Each further argument is "<output>:<flags>", and
# the output goes beside the source in the build tree.
function(tilegemm_tablegen source)
  cmake_path(GET source PARENT_PATH folder)
  set(outputs)
  foreach(job IN LISTS ARGN)
    string(REGEX MATCH "^([^:]+):(.*)$" matched "${job}")
    set(output ${PROJECT_BINARY_DIR}/include/tilegemm/${folder}/${CMAKE_MATCH_1})
    separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_2}")
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tilegemm/${folder})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} --write-if-changed -o ${output}
              "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>" -I${PROJECT_SOURCE_DIR}/include
              ${PROJECT_SOURCE_DIR}/include/tilegemm/${source}
      DEPENDS ${TILEGEMM_TABLEGEN_SOURCES}
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND outputs ${output})
  endforeach()
  string(MAKE_C_IDENTIFIER "TileGEMMGenerate_${source}" name)
  add_custom_target(${name} DEPENDS ${outputs})
  add_dependencies(TileGEMMGenerated ${name})
endfunction()

# What every user of the precompiled header must agree on. The time goes into LLVM's own
# libraries, so more than -O1 would only slow the build.
function(tilegemm_use_mlir name)
  target_include_directories(${name} SYSTEM PUBLIC
    "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS};${PROJECT_BINARY_DIR}/include>")
  target_compile_options(${name} PRIVATE -O1 -fPIC
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF DEFINE_SYMBOL "")
  target_link_libraries(${name} PUBLIC MLIR LLVM)
  add_dependencies(${name} TileGEMMGenerated)
  if(NOT name STREQUAL "TileGEMMPch")
    target_precompile_headers(${name} REUSE_FROM TileGEMMPch)
  endif()
endfunction()

# A static library of the sources in and below `folder`.
function(tilegemm_add_compiler_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  tilegemm_use_mlir(${name})
  target_link_libraries(${name} PUBLIC TileGEMMConfig ${ARGN})
endfunction()

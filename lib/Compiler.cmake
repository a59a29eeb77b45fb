# The libraries that link MLIR. Their dependencies keep the axes apart: the tile passes cannot see
# the problem, and nothing before the last conversion emits a vendor's op.
include(AddCompilerLibrary)

function(tilegemm_dialect_tablegen name)
  string(TOLOWER ${name} dialect)
  tilegemm_tablegen(Dialect/${name}/IR/${name}.td
    "${name}Dialect.h.inc:-gen-dialect-decls -dialect=${dialect}"
    "${name}Dialect.cpp.inc:-gen-dialect-defs -dialect=${dialect}"
    "${name}Attrs.h.inc:-gen-attrdef-decls -attrdefs-dialect=${dialect}"
    "${name}Attrs.cpp.inc:-gen-attrdef-defs -attrdefs-dialect=${dialect}"
    "${name}Ops.h.inc:-gen-op-decls"
    "${name}Ops.cpp.inc:-gen-op-defs"
    "${name}.md:-gen-dialect-doc -dialect=${dialect}"
    ${ARGN})
endfunction()
tilegemm_dialect_tablegen(Tile
  "TileTypes.h.inc:-gen-typedef-decls" "TileTypes.cpp.inc:-gen-typedef-defs")
tilegemm_dialect_tablegen(Gemm)

function(tilegemm_pass_tablegen folder name)
  tilegemm_tablegen(${folder}/Passes.td
    "Passes.h.inc:-gen-pass-decls -name ${name}" "Passes.md:-gen-pass-doc")
endfunction()
tilegemm_pass_tablegen(Dialect/Gemm/Transforms Gemm)
tilegemm_pass_tablegen(Dialect/Tile/Transforms Tile)
tilegemm_pass_tablegen(Conversion Conversion)
tilegemm_pass_tablegen(Target Target)
tilegemm_pass_tablegen(Host Host)
tilegemm_pass_tablegen(Pipelines Pipelines)

file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(TileGEMMPch OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
tilegemm_use_mlir(TileGEMMPch)
target_link_libraries(TileGEMMPch PRIVATE tl::expected)
target_precompile_headers(TileGEMMPch PRIVATE Precompiled.h)

tilegemm_add_compiler_library(TileGEMMTileDialect Dialect/Tile/IR)
tilegemm_add_compiler_library(TileGEMMTileUtils Dialect/Tile/Utils TileGEMMTileDialect)
tilegemm_add_compiler_library(TileGEMMTileTransforms Dialect/Tile/Transforms TileGEMMTileUtils)
tilegemm_add_compiler_library(TileGEMMGemmDialect Dialect/Gemm/IR TileGEMMTileDialect)
tilegemm_add_compiler_library(TileGEMMGemmTransforms Dialect/Gemm/Transforms
  TileGEMMGemmDialect TileGEMMTileUtils TileGEMMVersion)
tilegemm_add_compiler_library(TileGEMMGemmToTile Conversion/GemmToTile TileGEMMGemmTransforms)
tilegemm_add_compiler_library(TileGEMMLinalgToGemm Conversion/LinalgToGemm TileGEMMGemmDialect)
tilegemm_add_compiler_library(TileGEMMTileToLLVM Conversion/TileToLLVM TileGEMMTileUtils)
tilegemm_add_compiler_library(TileGEMMTileToROCDL Conversion/TileToROCDL TileGEMMTileToLLVM)
tilegemm_add_compiler_library(TileGEMMTileToNVVM Conversion/TileToNVVM TileGEMMTileToLLVM)
tilegemm_add_compiler_library(TileGEMMTarget Target TileGEMMTileUtils lldELF lldCommon)
# Target/Linker.cpp stands in for the calls by which LLD would change the process's LLVM options.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Target/Linker.cpp)
file(STRINGS Target/Linker.cpp wrapped REGEX "^TILEGEMM_STAND_IN")
list(TRANSFORM wrapped REPLACE "^[^\"]*\"([^\"]*)\".*" "LINKER:--wrap=\\1")
target_link_options(TileGEMMTarget INTERFACE ${wrapped})
tilegemm_add_compiler_library(TileGEMMHost Host TileGEMMGemmTransforms)
tilegemm_add_compiler_library(TileGEMMPipelines Pipelines TileGEMMLinalgToGemm TileGEMMHost
  TileGEMMGemmToTile TileGEMMTileTransforms TileGEMMTileToROCDL TileGEMMTileToNVVM TileGEMMTarget)

# libMLIR.so lacks the C API. It is linked by its file, as its target would bring a second MLIR.
tilegemm_add_compiler_library(TileGEMMCAPI CAPI/Embedding TileGEMMPipelines)
target_link_libraries(TileGEMMCAPI INTERFACE $<TARGET_FILE:MLIRCAPIIR>)

file(GLOB sources CONFIGURE_DEPENDS CAPI/*.cpp)
add_library(tilegemm_compiler SHARED ${sources})
tilegemm_use_mlir(tilegemm_compiler)
target_link_libraries(tilegemm_compiler PRIVATE TileGEMMPipelines)
target_link_options(tilegemm_compiler PRIVATE LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Runtime/exports.map)

# The tools use the C++ classes; everyone else uses the C API of the shared library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp Matmul/*.cpp Moe/*.cpp)
add_library(TileGEMMRuntimeCore STATIC ${sources})
target_link_libraries(TileGEMMRuntimeCore
  PUBLIC TileGEMMOps TileGEMMVersion
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
tilegemm_precompile(TileGEMMRuntimeCore -O2)

file(GLOB sources CONFIGURE_DEPENDS CApi/*.cpp)
add_library(tilegemm_runtime SHARED ${sources})
target_link_libraries(tilegemm_runtime PRIVATE TileGEMMRuntimeCore)
tilegemm_precompile(tilegemm_runtime -O2)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tilegemm_runtime PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
set_target_properties(tilegemm_runtime PROPERTIES LINK_DEPENDS ${exports})

# What the programs of gemm-host-pipeline call.
file(GLOB sources CONFIGURE_DEPENDS Runner/*.cpp)
add_library(tilegemm_runner SHARED ${sources})
target_link_libraries(tilegemm_runner PRIVATE TileGEMMRuntimeCore)
tilegemm_precompile(tilegemm_runner -O2)
# A JIT closes its libraries while the emulator's threads and this one's devices live on.
target_link_options(tilegemm_runner PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs
                    LINKER:-z,nodelete)

add_library(tilegemm_plugin MODULE Plugin.cpp)
tilegemm_use_mlir(tilegemm_plugin)
target_link_libraries(tilegemm_plugin PRIVATE TileGEMMPipelines)
target_link_options(tilegemm_plugin PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)

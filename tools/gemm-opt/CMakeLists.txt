add_executable(gemm-opt gemm-opt.cpp)
tilegemm_use_mlir(gemm-opt)
target_link_libraries(gemm-opt PRIVATE TileGEMMPipelines TileGEMMTools)

add_executable(gemm-lsp-server gemm-lsp-server.cpp)
tilegemm_use_mlir(gemm-lsp-server)
target_link_libraries(gemm-lsp-server PRIVATE TileGEMMPipelines)

add_executable(gemm-run gemm-run.cpp)
target_link_libraries(gemm-run PRIVATE TileGEMMTools)

add_executable(gemm-compile gemm-compile.cpp)
target_link_libraries(gemm-compile PRIVATE TileGEMMTools)

add_subdirectory(gemm-run)
add_subdirectory(gemm-compile)

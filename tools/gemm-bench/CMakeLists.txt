add_library(TileGEMMBench STATIC
  Benchmark.cpp Csv.cpp CsvNumbers.cpp Report.cpp Tensors.cpp Text.cpp Timer.cpp Tuner.cpp
  TuningFile.cpp Workload.cpp)
target_link_libraries(TileGEMMBench
  PUBLIC TileGEMMTools TileGEMMTiming
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(TileGEMMBench PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(gemm-bench gemm-bench.cpp)
target_link_libraries(gemm-bench PRIVATE TileGEMMBench CLI11::CLI11)
# These run once and are slow to optimise.
set_source_files_properties(Benchmark.cpp Report.cpp Workload.cpp gemm-bench.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

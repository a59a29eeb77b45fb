add_library(TileGEMMBench STATIC
  Benchmark.cpp Cells.cpp Csv.cpp CsvNumbers.cpp Layer.cpp LayerTensors.cpp LayerTimer.cpp
  LayerTuner.cpp Report.cpp Routing.cpp Tensors.cpp Text.cpp Timer.cpp Tuner.cpp TuningFile.cpp
  Workload.cpp)
target_link_libraries(TileGEMMBench
  PUBLIC TileGEMMTools TileGEMMTiming
  PRIVATE nlohmann_json::nlohmann_json)
tilegemm_precompile(TileGEMMBench -O1 <nlohmann/json.hpp>)
target_include_directories(TileGEMMBench PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(gemm-bench gemm-bench.cpp)
target_link_libraries(gemm-bench PRIVATE TileGEMMBench CLI11::CLI11)
tilegemm_leave_unoptimised(gemm-bench.cpp)

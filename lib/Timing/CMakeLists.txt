add_library(TileGEMMTiming STATIC
            Capture.cpp ComputeUnit.cpp Decode.cpp Estimate.cpp Queues.cpp Recorder.cpp
            TraceFile.cpp)
target_link_libraries(TileGEMMTiming PUBLIC TileGEMMConfig PRIVATE nlohmann_json::nlohmann_json)

add_library(tilegemm_timing MODULE Bindings.cpp CostBindings.cpp)
target_link_libraries(tilegemm_timing PRIVATE TileGEMMTiming)
tilegemm_precompile(TileGEMMTiming -O2)

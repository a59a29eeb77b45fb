file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(TileGEMMTools STATIC ${sources})
target_link_libraries(TileGEMMTools
  PUBLIC TileGEMMRuntimeCore
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(TileGEMMTools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
tilegemm_precompile(TileGEMMTools -O1 <nlohmann/json.hpp>)
tilegemm_leave_unoptimised(CommandLine.cpp)
# The host reference is the one part that does heavy arithmetic.
set_source_files_properties(Reference/Panels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast"
                            SKIP_PRECOMPILE_HEADERS ON)

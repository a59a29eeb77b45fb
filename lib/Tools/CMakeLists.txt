file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(TileGEMMTools STATIC ${sources})
target_link_libraries(TileGEMMTools
  PUBLIC TileGEMMRuntimeCore
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(TileGEMMTools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# These run once and are slow to optimise.
set_source_files_properties(CommandLine.cpp Report.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(Reference/Panels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(TileGEMMOps STATIC ${sources})
target_link_libraries(TileGEMMOps PUBLIC TileGEMMChips
                                  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
tilegemm_precompile(TileGEMMOps -O2)

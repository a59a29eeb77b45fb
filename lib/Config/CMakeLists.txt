file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(TileGEMMConfig STATIC ${sources})
target_link_libraries(TileGEMMConfig PUBLIC tl::expected PRIVATE nlohmann_json::nlohmann_json)

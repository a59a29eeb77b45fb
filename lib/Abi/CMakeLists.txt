file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(TileGEMMAbi STATIC ${sources})
target_link_libraries(TileGEMMAbi PUBLIC tl::expected
                                  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_features(TileGEMMAbi INTERFACE cxx_std_20)

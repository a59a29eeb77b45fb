file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilegemm_add_unit_test(ConfigTests SOURCES ${sources} LIBRARIES TileGEMMConfig)

add_library(TileGEMMChips STATIC AmdCosts.cpp HopperRates.cpp Machine.cpp Target.cpp)
target_link_libraries(TileGEMMChips PUBLIC TileGEMMAbi)

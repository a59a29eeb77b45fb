add_library(TileGEMMChips STATIC Machine.cpp Target.cpp)
target_link_libraries(TileGEMMChips PUBLIC TileGEMMAbi)

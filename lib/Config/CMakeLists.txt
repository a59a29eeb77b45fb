# What version 0.1 called Config: the libraries that link no LLVM, and its names for their parts.
add_library(TileGEMMConfig STATIC Released.cpp)
target_link_libraries(TileGEMMConfig PUBLIC TileGEMMOps)

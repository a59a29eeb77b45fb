# A project of its own, built against an installed TileGEMM:
#   cmake -S examples/embedding -B build-embedding -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(Embedding LANGUAGES C CXX)
find_package(TileGEMM 0.1 REQUIRED)

add_executable(my-opt my-opt.cpp)
target_link_libraries(my-opt PRIVATE TileGEMM::Pipelines)

add_executable(run-passes run-passes.c)
target_link_libraries(run-passes PRIVATE TileGEMM::CAPI)

add_executable(launch launch.c)
target_link_libraries(launch PRIVATE TileGEMM::Runtime)

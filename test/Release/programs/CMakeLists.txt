# A user's project. test_released_programs.py sets the RELEASED_ variables.
cmake_minimum_required(VERSION 3.25)
project(ReleasedPrograms LANGUAGES C CXX)
find_package(TileGEMM ${RELEASED_VERSION} REQUIRED COMPONENTS Runtime Passes)
list(TRANSFORM RELEASED_TARGETS PREPEND TileGEMM::)

foreach(headers released todays)
  add_executable(c-with-${headers}-headers launcher.c)
  target_link_libraries(c-with-${headers}-headers
                        PRIVATE TileGEMM::Runtime TileGEMM::Compiler TileGEMM::Emulator)
endforeach()
target_include_directories(c-with-released-headers BEFORE PRIVATE ${RELEASED_HEADERS})

add_executable(c-declarations ${RELEASED_C_NAMES})
target_compile_options(c-declarations PRIVATE -Werror=incompatible-pointer-types)
target_link_libraries(c-declarations PRIVATE ${RELEASED_TARGETS})

add_executable(cpp embedder.cpp)
target_compile_definitions(cpp PRIVATE RELEASED_CPP_NAMES="${RELEASED_CPP_NAMES}")
# Standard C++ wants designated initialisers in the fields' order, but Clang only warns.
target_compile_options(cpp PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Werror=reorder-init-list>)
target_link_libraries(cpp PRIVATE ${RELEASED_TARGETS})

tilegemm_add_unit_test(RuntimeTests SOURCES RuntimeTest.cpp
                       LIBRARIES TileGEMMRuntimeCore tilegemm_runtime)

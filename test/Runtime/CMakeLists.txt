tilegemm_add_unit_test(RuntimeTests SOURCES BindingTest.cpp RuntimeTest.cpp
                       LIBRARIES TileGEMMRuntimeCore tilegemm_runtime)

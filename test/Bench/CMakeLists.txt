tilegemm_add_unit_test(BenchTests SOURCES BenchTest.cpp CsvTest.cpp LIBRARIES TileGEMMBench)

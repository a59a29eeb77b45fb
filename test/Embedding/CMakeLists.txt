if(TILEGEMM_BUILD_COMPILER)
  tilegemm_add_unit_test(EmbeddingTest SOURCES EmbeddingTest.cpp PatternsTest.cpp LIBRARIES TileGEMMCAPI)
  tilegemm_use_mlir(EmbeddingTest)
endif()

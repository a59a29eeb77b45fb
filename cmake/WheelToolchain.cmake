# pip's builds take Clang 22 where there is one, as ./dev does, unless CMAKE_CXX_COMPILER is set.
# CXX cannot decide: scikit-build-core fills it in with the compiler that built Python.
if(NOT CMAKE_CXX_COMPILER)
  find_program(TILEGEMM_CLANG clang-22 HINTS $ENV{TILEGEMM_LLVM_ROOT}/bin /usr/lib/llvm-22/bin)
  if(TILEGEMM_CLANG)
    file(REAL_PATH ${TILEGEMM_CLANG} clang)
    cmake_path(GET clang PARENT_PATH folder)
    set(CMAKE_C_COMPILER ${folder}/clang CACHE FILEPATH "")
    set(CMAKE_CXX_COMPILER ${folder}/clang++ CACHE FILEPATH "")
  endif()
endif()
list(APPEND CMAKE_PREFIX_PATH $ENV{TILEGEMM_LLVM_ROOT})

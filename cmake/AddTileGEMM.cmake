# Most of a small source's compile time goes into the standard headers, so they are parsed once.
# `level` is the library's optimisation level. Further arguments are further headers.
function(tilegemm_precompile name level)
  target_compile_options(${name} PRIVATE ${level}
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional>
    <map> <memory> <mutex> <optional> <ranges> <span> <sstream> <vector> <tl/expected.hpp> ${ARGN})
endfunction()

# Marks sources that run once and are slow to optimise.
function(tilegemm_leave_unoptimised)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Each suite writes its cases here, as SUITE.xml in JUnit's format, for test/summarize.py.
set(TILEGEMM_TEST_RESULTS ${PROJECT_BINARY_DIR}/test/results)

# What every suite sees: the programs just built, LLVM's tools, and a kernel cache of its own.
function(tilegemm_set_test_environment name)
  set(changes
      TILEGEMM_BUILD_DIR=set:${PROJECT_BINARY_DIR}
      TILEGEMM_CACHE_DIR=set:${TILEGEMM_TEST_RESULTS}/cache)
  foreach(folder IN LISTS TILEGEMM_LLVM_TOOL_DIRS ITEMS ${PROJECT_BINARY_DIR}/bin)
    list(APPEND changes PATH=path_list_prepend:${folder})
  endforeach()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${changes}" TIMEOUT 1200)
endfunction()

# A GoogleTest program that CTest runs as one test. Unoptimised code compiles several times faster.
function(tilegemm_add_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_output=xml:${TILEGEMM_TEST_RESULTS}/${name}.xml)
  tilegemm_set_test_environment(${name})
endfunction()

# A folder of pytest files that CTest runs as one test.
function(tilegemm_add_pytest name folder)
  add_test(NAME ${name}
           COMMAND ${TILEGEMM_PYTHON} -m pytest -q -p no:cacheprovider ${folder}
                   --junitxml=${TILEGEMM_TEST_RESULTS}/${name}.xml
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  tilegemm_set_test_environment(${name})
endfunction()

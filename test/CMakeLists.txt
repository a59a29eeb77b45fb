find_program(TILEGEMM_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin REQUIRED
             DOC "A Python that has the packages of requirements-dev.txt")
if(LLVM_TOOLS_BINARY_DIR)
  # conda-forge keeps FileCheck and `not` in libexec.
  set(TILEGEMM_LLVM_TOOL_DIRS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../libexec/llvm)
endif()

file(GLOB unitSuites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS unitSuites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# The remaining suites drive the whole product.
if(NOT TILEGEMM_BUILD_COMPILER OR NOT TILEGEMM_BUILD_EMULATOR)
  return()
endif()

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
file(GLOB_RECURSE litTests CONFIGURE_DEPENDS *.mlir *.test)
if(litTests)
  add_test(NAME lit
           COMMAND ${TILEGEMM_PYTHON} -c "from lit.main import main; main()" -sv --no-progress-bar
                   --xunit-xml-output=${TILEGEMM_TEST_RESULTS}/lit.xml ${CMAKE_CURRENT_BINARY_DIR})
  tilegemm_set_test_environment(lit)
endif()

file(GLOB pytestFiles CONFIGURE_DEPENDS */test_*.py)
list(TRANSFORM pytestFiles REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES pytestFiles)
foreach(folder IN LISTS pytestFiles)
  cmake_path(GET folder FILENAME name)
  tilegemm_add_pytest(pytest-${name} ${folder})
endforeach()
if(TILEGEMM_BUILD_PYTHON)
  tilegemm_add_pytest(pytest-python ${PROJECT_SOURCE_DIR}/python/tests)
endif()

# The kernel cache's key holds a hash of these sources, so an edit never meets a stale kernel.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/include/* ${root}/lib/*)
list(FILTER sources INCLUDE REGEX "\\.(h|cpp|td|inc|def)$")
list(FILTER sources EXCLUDE REGEX "/(Emulator|Runtime|Tools)[/.]")
list(TRANSFORM sources PREPEND ${root}/)
list(JOIN sources "\n" lines)
set(source_list ${CMAKE_CURRENT_BINARY_DIR}/compiler-sources.txt)
file(CONFIGURE OUTPUT ${source_list} CONTENT "${lines}\n")

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/Version.cpp)
add_custom_command(
  OUTPUT ${version_source}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${version_source} -DVERSION=${PROJECT_VERSION}
          -DSOURCE_LIST=${source_list} -P ${root}/cmake/WriteVersion.cmake
  DEPENDS ${sources} ${source_list} ${root}/cmake/WriteVersion.cmake
  COMMENT "Hashing the compiler's sources"
  VERBATIM)
add_library(TileGEMMVersion STATIC ${version_source})

# The programs, the libraries and a CMake package that can be moved to another prefix.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/TileGEMM)

function(tilegemm_install_library target name export)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT ${export} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# What needs no MLIR in the program that links it.
tilegemm_install_library(tilegemm_runtime Runtime TileGEMMRuntimeTargets)
tilegemm_install_library(tilegemm_runner Runner TileGEMMRuntimeTargets)
if(TILEGEMM_BUILD_EMULATOR)
  tilegemm_install_library(tilegemm_hipemu Emulator TileGEMMRuntimeTargets)
endif()
install(DIRECTORY include/tilegemm-c TYPE INCLUDE)

foreach(program gemm-run gemm-compile gemm-bench gemm-opt gemm-lsp-server tilegemm_plugin)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

if(TILEGEMM_BUILD_COMPILER)
  tilegemm_install_library(tilegemm_compiler Compiler TileGEMMRuntimeTargets)
  get_directory_property(targets DIRECTORY lib BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets ITEMS TileGEMMAbi TileGEMMChips TileGEMMOps TileGEMMConfig
                                      TileGEMMVersion)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      string(REPLACE TileGEMM "" name ${target})
      tilegemm_install_library(${target} ${name} TileGEMMPassesTargets)
    endif()
  endforeach()
  install(EXPORT TileGEMMPassesTargets NAMESPACE TileGEMM:: DESTINATION ${package_folder})
  install(DIRECTORY include/tilegemm ${PROJECT_BINARY_DIR}/include/tilegemm TYPE INCLUDE
          REGEX "/tilegemm/(Runtime|Tools)$|\\.(md|cpp\\.inc)$" EXCLUDE)
endif()

install(EXPORT TileGEMMRuntimeTargets NAMESPACE TileGEMM:: DESTINATION ${package_folder})
configure_file(cmake/TileGEMMConfig.cmake.in TileGEMMConfig.cmake @ONLY)
write_basic_package_version_file(TileGEMMConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TileGEMMConfig.cmake
              ${PROJECT_BINARY_DIR}/TileGEMMConfigVersion.cmake DESTINATION ${package_folder})

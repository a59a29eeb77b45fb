# The tools use the C++ classes; everyone else uses the C API of the shared library.
add_library(TileGEMMRuntimeCore STATIC
  Call.cpp
  CompilerLibrary.cpp
  CudaContext.cpp
  CudaDriver.cpp
  Device.cpp
  DeviceIndices.cpp
  Driver.cpp
  DriverErrors.cpp
  Files.cpp
  GroupTable.cpp
  HipDriver.cpp
  HostRun.cpp
  Image.cpp
  IndexValues.cpp
  Kernel.cpp
  KernelCache.cpp
  Replays.cpp
  Scales.cpp
  Scaling.cpp
  SharedLibrary.cpp
  Tensor.cpp
  Warnings.cpp)
target_link_libraries(TileGEMMRuntimeCore
  PUBLIC TileGEMMConfig TileGEMMVersion
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(tilegemm_runtime SHARED CApi.cpp Fork.cpp)
target_link_libraries(tilegemm_runtime PRIVATE TileGEMMRuntimeCore)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tilegemm_runtime PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
set_target_properties(tilegemm_runtime PROPERTIES LINK_DEPENDS ${exports})

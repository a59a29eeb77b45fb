add_library(tilegemm_hipemu SHARED
  Basics.cpp
  Checks/Errata.cpp
  Checks/GlobalRaces.cpp
  Checks/LdsRaces.cpp
  Checks/MulticastLog.cpp
  Checks/RegisterHazards.cpp
  Checks/SpinDetector.cpp
  Checks/Visibility.cpp
  Chip.cpp
  Code/CodeObject.cpp
  Code/Container.cpp
  Code/Instruction.cpp
  Code/Program.cpp
  Code/SourceLines.cpp
  Code/Syntax.cpp
  Hip/Device.cpp
  Hip/Dispatch.cpp
  Hip/Extensions.cpp
  Hip/HipDevice.cpp
  Hip/HipMemory.cpp
  Hip/HipModule.cpp
  Hip/HipStream.cpp
  Hip/Memory.cpp
  Hip/Scheduler.cpp
  Instructions/Addressing.cpp
  Instructions/Arithmetic.cpp
  Instructions/Control.cpp
  Instructions/Conversions.cpp
  Instructions/CrossLane.cpp
  Instructions/Decoder.cpp
  Instructions/FloatOperations.cpp
  Instructions/IntegerOperations.cpp
  Instructions/LaneData.cpp
  Instructions/LdsInstructions.cpp
  Instructions/Matrix.cpp
  Instructions/RealOperations.cpp
  Instructions/ScalarAlu.cpp
  Instructions/ScalarMemory.cpp
  Instructions/Tensor.cpp
  Instructions/VectorAlu.cpp
  Instructions/VectorAluDecoder.cpp
  Instructions/VectorMemory.cpp
  Machine/AddressSpace.cpp
  Machine/Barrier.cpp
  Machine/Cluster.cpp
  Machine/Footprint.cpp
  Machine/GlobalAccess.cpp
  Machine/Launch.cpp
  Machine/Lds.cpp
  Machine/Registers.cpp
  Machine/Report.cpp
  Machine/Wave.cpp
  Matrix/Bf16Kernel.cpp
  Matrix/FloatKernel.cpp
  Matrix/Multiply.cpp
  Options.cpp
)
target_include_directories(tilegemm_hipemu PRIVATE .)
target_include_directories(tilegemm_hipemu SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tilegemm_hipemu PRIVATE LLVM Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(tilegemm_hipemu PRIVATE <algorithm> <chrono> <cmath> <condition_variable>
                          <deque> <functional> <map> <memory> <mutex> <optional> <span>)

# An emulated multiply and add must round twice, unless its instruction is fused. Registers are
# read as bytes, words and floats.
target_compile_options(tilegemm_hipemu PRIVATE -O2 -ffp-contract=off -fno-math-errno
                       -fno-strict-aliasing -fno-semantic-interposition)
set_source_files_properties(Matrix/FloatKernel.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast
                            SKIP_PRECOMPILE_HEADERS ON)

# Its threads may still be ending when the caller closes it.
target_link_options(tilegemm_hipemu PRIVATE LINKER:-z,nodelete LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)

#include "CodeGenerator.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Target/TargetOptions.h"
#include "llvm/TargetParser/Triple.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace {
thread_local bool isLinking = false;
} // namespace

// LLD's driver resets every LLVM option, and registers -mcpu and dozens more, which aborts a host
// that has one of those names. Only LTO needs them. The build finds each use of this macro and
// redirects the symbol's callers to it: while we link, the function just returns a default value.
#define TILEGEMM_STAND_IN(symbol, Returned, name, parameters, arguments)                           \
  Returned name##Original parameters __asm__("__real_" symbol);                                    \
  Returned name parameters __asm__("__wrap_" symbol);                                              \
  Returned name parameters { return isLinking ? Returned() : name##Original arguments; }

// clang-format off
TILEGEMM_STAND_IN("_ZN4llvm2cl25ResetAllOptionOccurrencesEv", void, resetOptions, (), ())
TILEGEMM_STAND_IN("_ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev", void, addFlags, (void *self), (self))
TILEGEMM_STAND_IN("_ZN4llvm7codegen33InitTargetOptionsFromCodeGenFlagsERKNS_6TripleE",
                  llvm::TargetOptions, readFlags, (const llvm::Triple &triple), (triple))
TILEGEMM_STAND_IN("_ZN4llvm7codegen20getExplicitCodeModelEv",
                  std::optional<llvm::CodeModel::Model>, readCodeModel, (), ())
TILEGEMM_STAND_IN("_ZN4llvm7codegen21getExplicitRelocModelEv",
                  std::optional<llvm::Reloc::Model>, readRelocationModel, (), ())
TILEGEMM_STAND_IN("_ZN4llvm7codegen9getCPUStrB5cxx11Ev", std::string, readCpu, (), ())
TILEGEMM_STAND_IN("_ZN4llvm7codegen9getMAttrsB5cxx11Ev", std::vector<std::string>, readFeatures, (), ())
// clang-format on

namespace tilegemm {

Result<std::string> linkCodeObject(std::string_view object) {
  llvm::SmallString<128> input, output;
  int descriptor = -1;
  if (const std::error_code error =
          llvm::sys::fs::createTemporaryFile("tilegemm", "o", descriptor, input))
    return fail("cannot create a temporary file for the linker: ", error.message());
  const llvm::FileRemover removeInput(input);
  {
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
    stream << object;
    stream.close();
    const std::error_code error = stream.error();
    stream.clear_error();
    if (error)
      return fail("cannot write ", input.c_str(), ": ", error.message());
  }
  (input + ".so").toVector(output);
  const llvm::FileRemover removeOutput(output);

  // LLD keeps its state in globals.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const llvm::SaveAndRestore linking(isLinking, true);
  const llvm::SaveAndRestore threads(llvm::parallel::strategy);
  std::string log;
  llvm::raw_string_ostream logStream(log);
  const lld::Result result = lld::lldMain(
      {"ld.lld", "-shared", "--threads=1", "--no-undefined", input.c_str(), "-o", output.c_str()},
      logStream, logStream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return fail("cannot link the kernel: ", log);
  const auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked)
    return fail("cannot read ", output.c_str(), ": ", linked.getError().message());
  return (*linked)->getBuffer().str();
}

} // namespace tilegemm

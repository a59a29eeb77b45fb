#include "CodeGenerator.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace {
thread_local bool isLinking = false;
} // namespace

// LLD's driver calls llvm::cl::ResetAllOptionOccurrences, which would wipe the options of a
// compiler that embeds us. The build redirects that call here.
void resetAllOptions() __asm__("__real__ZN4llvm2cl25ResetAllOptionOccurrencesEv");
void resetOptionsUnlessLinking() __asm__("__wrap__ZN4llvm2cl25ResetAllOptionOccurrencesEv");
void resetOptionsUnlessLinking() {
  if (!isLinking)
    resetAllOptions();
}

// It also registers -mcpu and dozens more, for LTO alone. LLVM aborts if the host has one of them.
void addCodeGenFlags(void *) __asm__("__real__ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev");
void addFlagsUnlessLinking(void *) __asm__("__wrap__ZN4llvm7codegen20RegisterCodeGenFlagsC1Ev");
void addFlagsUnlessLinking(void *registration) {
  if (!isLinking)
    addCodeGenFlags(registration);
}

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

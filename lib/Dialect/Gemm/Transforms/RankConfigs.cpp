#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

namespace tilegemm::gemm {
namespace {

Result<TuningTable> parseFile(const std::string &path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return fail(file.getError().message());
  return TuningTable::parse((*file)->getBuffer());
}

/// Read once, as the runtime reads it, so that a process keeps making the same kernel.
const Result<TuningTable> &tunedConfigs() {
  static const std::string path = llvm::sys::Process::GetEnv("TILEGEMM_TUNING_FILE").value_or("");
  static const Result<TuningTable> table =
      path.empty() ? TuningTable() : parseFile(path).map_error([](const Error &error) {
        return Error{concat("cannot use the tuning file ", path, ": ", error.message)};
      });
  return table;
}

} // namespace

Result<std::vector<KernelConfig>> rankConfigsFor(MatmulOp op, const Target &target,
                                                 const ConfigRequest &request) {
  const Problem problem = op.getProblem();
  const Sizes sizes = op.getTypicalSizes();
  Result<std::vector<KernelConfig>> ranked = rankConfigs(problem, target, sizes, request);
  TILEGEMM_TRY(ranked);
  if (request == ConfigRequest()) {
    TILEGEMM_TRY(tunedConfigs());
    if (const std::optional<KernelConfig> tuned = tunedConfigs()->find(problem, target, sizes))
      ranked->insert(ranked->begin(), *tuned);
  }
  if (isBatchInvariantByDefault())
    TILEGEMM_TRY(keepBatchInvariant(*ranked));
  return ranked;
}

} // namespace tilegemm::gemm

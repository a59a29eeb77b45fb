#include "OutputFile.h"
#include "tilegemm/Pipelines/Nesting.h"
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace {

mlir::LogicalResult complain(llvm::StringRef message) {
  llvm::errs() << "gemm-opt: error: " << message << "\n";
  return mlir::failure();
}

/// MLIR's own driver would empty the output before it starts, delete it on a failure, and leave no
/// chance to check the input.
mlir::LogicalResult optimize(const std::string &input, const std::string &output,
                             mlir::DialectRegistry &registry,
                             const mlir::MlirOptMainConfig &config) {
  if (auto writable = tilegemm::OutputFile::verifyWritable(output); !writable)
    return complain(writable.error().message);
  std::string error, text;
  std::unique_ptr<llvm::MemoryBuffer> source = mlir::openInputFile(input, &error);
  if (!source)
    return complain(error);
  if (auto shallow = tilegemm::verifyNesting(*source, registry); !shallow)
    return complain(shallow.error().message);
  if (output == "-") // What was printed before a failure still appears.
    return mlir::MlirOptMain(llvm::outs(), std::move(source), registry, config);
  llvm::raw_string_ostream stream(text);
  if (failed(mlir::MlirOptMain(stream, std::move(source), registry, config)))
    return mlir::failure();
  auto written = tilegemm::writeOutput(output, text);
  return written ? mlir::success() : complain(written.error().message);
}

} // namespace

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllPasses();
  tilegemm::registerDialects(registry);
  tilegemm::registerPasses();
  auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "TileGEMM optimizer\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, "-", registry));
  llvm::InitLLVM stackTraces(argc, argv);
  return mlir::asMainReturnCode(optimize(input, output, registry, config));
}

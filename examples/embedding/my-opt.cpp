// An opt tool whose own pipeline goes from linalg on tensors to code objects.
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace {

void buildMyPipeline(mlir::OpPassManager &passes) {
  (void)mlir::parsePassPipeline("convert-linalg-to-gemm{target=gfx1250},"
                                "one-shot-bufferize{bufferize-function-boundaries "
                                "function-boundary-type-conversion=identity-layout-map}",
                                passes);
  tilegemm::buildPipeline(passes, {.target = "gfx1250"});
}

} // namespace

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllPasses();
  tilegemm::registerDialects(registry);
  tilegemm::registerPasses();
  mlir::PassPipelineRegistration<>("my-pipeline", "Compile FP8 products", buildMyPipeline);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "My optimizer\n", registry));
}

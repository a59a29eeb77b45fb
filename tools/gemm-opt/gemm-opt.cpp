#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllPasses();
  tilegemm::registerDialects(registry);
  tilegemm::registerPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "TileGEMM optimizer\n", registry));
}

// The entry points for mlir-opt's --load-dialect-plugin and --load-pass-plugin.
#include "tilegemm/Pipelines/Pipelines.h"
#include "tilegemm/Support/Version.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TileGEMM", tilegemm::projectVersion(),
          [](mlir::DialectRegistry *registry) { tilegemm::registerDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "TileGEMM", tilegemm::projectVersion(),
          tilegemm::registerPasses};
}

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Config/WarpGroups.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Support/Version.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_ATTACHMANIFESTPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

/// Stored MLIR may hold a manifest from another build of the compiler.
bool agreesWith(Attribute existing, const Manifest &manifest) {
  const auto text = dyn_cast<StringAttr>(existing);
  Result<Manifest> stored = parseManifest(text ? text.getValue() : StringRef());
  if (stored)
    stored->compilerVersion = manifest.compilerVersion;
  return stored == manifest;
}

LogicalResult attachManifest(MatmulOp op) {
  FailureOr<gpu::GPUFuncOp> function = findKernel(op);
  if (failed(function))
    return failure();
  const FailureOr<std::vector<Argument>> arguments = argumentsOf(*function);
  if (failed(arguments))
    return failure();
  const Target *target = tile::targetOf((*function)->getParentOfType<gpu::GPUModuleOp>());
  if (!target)
    return op.emitOpError("names a kernel that has no target; run tile-attach-target first, and "
                          "the pipeline on the innermost module that holds this op");
  const tile::Kernel kernel{
      *function, *target,
      (*function)->getAttrOfType<tile::ConfigAttr>(tile::kConfigAttr).getValue()};

  Manifest manifest{.compilerVersion = std::string(compilerVersion()),
                    .target = std::string(target->name),
                    .kernel = function->getName().str(),
                    .problem = op.getProblem(),
                    .config = kernel.config,
                    .threads = launchedWaves(kernel.config) * target->waveSize,
                    .sharedBytes = tile::declaredSharedBytes(kernel),
                    .rowAlignment = rowAlignment(op.getProblem())};
  for (const Argument argument : *arguments) {
    const int offset = static_cast<int>(llvm::alignTo(manifest.argumentBytes, sizeOf(argument)));
    manifest.arguments.push_back({argument, offset, boxOf(argument, kernel.config)});
    manifest.argumentBytes = offset + sizeOf(argument);
  }
  for (auto other : (*function)->getParentOfType<gpu::GPUModuleOp>().getOps<gpu::GPUFuncOp>())
    if (const Attribute existing = other->getAttr(tile::kManifestAttr);
        existing && !agreesWith(existing, manifest))
      return op.emitOpError("shares its gpu.module with another problem or kernel; allowed: one of "
                            "each, since a code object has one manifest");
  (*function)->setAttr(tile::kManifestAttr, StringAttr::get(op.getContext(), toJson(manifest)));
  return success();
}

struct AttachManifest : impl::AttachManifestPassBase<AttachManifest> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](MatmulOp op) { return WalkResult(attachManifest(op)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm

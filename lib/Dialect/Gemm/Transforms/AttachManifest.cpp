#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Support/Version.h"

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_ATTACHMANIFESTPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

/// Stored MLIR may hold a manifest from another build of the compiler.
bool agreesWith(Attribute existing, KernelManifest manifest) {
  const auto text = dyn_cast<StringAttr>(existing);
  Result<KernelManifest> stored = parseKernelManifest(text ? text.getValue() : StringRef());
  if (!stored || !readMatmul(*stored))
    return false;
  manifest.compilerVersion = stored->compilerVersion;
  return toJson(*stored) == toJson(manifest);
}

LogicalResult attachManifest(MatmulOp op) {
  FailureOr<gpu::GPUFuncOp> function = findKernel(op);
  if (failed(function))
    return failure();
  FailureOr<std::vector<KernelArgument>> arguments = declaredArguments(*function);
  if (failed(arguments))
    return failure();
  const Target *target = tile::targetOf((*function)->getParentOfType<gpu::GPUModuleOp>());
  if (!target)
    return op.emitOpError("names a kernel that has no target; run tile-attach-target first, and "
                          "the pipeline on the innermost module that holds this op");
  const tile::Kernel kernel{
      *function, *target,
      (*function)->getAttrOfType<tile::ConfigAttr>(tile::kConfigAttr).getValue()};

  const Problem problem = op.getProblem();
  if (const Result<> verdict = verifyArguments(*arguments, problem); !verdict)
    return function->emitOpError(verdict.error().message);
  const std::vector<KernelArgument> maps =
      backendOf(kernel.config).tensorMaps(problem, kernel.config);
  for (KernelArgument &argument : *arguments) {
    if (argument.field != Field::Map)
      continue;
    const auto map = std::ranges::find(maps, argument.subject, &KernelArgument::subject);
    if (map == maps.end())
      return function->emitOpError()
             << "takes " << argument.name() << "; allowed: the tensor maps of the generated kernel";
    argument.box = map->box;
  }

  KernelManifest manifest{.compilerVersion = std::string(compilerVersion()),
                          .target = std::string(target->name),
                          .kernel = function->getName().str(),
                          .signature = {.arguments = *arguments},
                          .threads = kernel.launchedWaves() * target->waveSize,
                          .sharedBytes = tile::declaredSharedBytes(kernel)};
  manifest.argumentBytes = layOutArguments(manifest.signature.arguments);
  writeMatmul({problem, kernel.config, rowAlignment(problem)}, manifest);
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

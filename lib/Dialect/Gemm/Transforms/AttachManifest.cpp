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
  if (!stored || (stored->op == kMatmulOp && !readMatmul(*stored)))
    return false;
  manifest.compilerVersion = stored->compilerVersion;
  return toJson(*stored) == toJson(manifest);
}

/// Fills in all that no op has a say in.
void describeCode(const tile::Kernel &kernel, KernelManifest &manifest) {
  manifest.compilerVersion = compilerVersion();
  manifest.target = kernel.target.name;
  manifest.kernel = kernel.function.getName().str();
  manifest.argumentBytes = layOutArguments(manifest.signature.arguments);
  manifest.threads = tile::blockSizeOf(kernel.function, kernel.target).value().front();
  manifest.sharedBytes = tile::declaredSharedBytes(kernel);
  manifest.clusterSize = kernel.config.clusterSize() * kernel.config.clusterK;
}

/// A conflict is reported at `owner`.
LogicalResult attach(Operation *owner, gpu::GPUFuncOp function, const KernelManifest &manifest) {
  for (auto other : function->getParentOfType<gpu::GPUModuleOp>().getOps<gpu::GPUFuncOp>())
    if (const Attribute existing = other->getAttr(tile::kManifestAttr);
        existing && !agreesWith(existing, manifest))
      return owner->emitOpError("shares its gpu.module with another problem or kernel; allowed: "
                                "one of each, since a code object has one manifest");
  function->setAttr(tile::kManifestAttr, StringAttr::get(owner->getContext(), toJson(manifest)));
  return success();
}

/// Whether `source` still spells the region, which a user or a pass may have rewritten since.
bool hasItsSource(MatmulOp op) {
  if (!op.getSource() || op.getEpilogue().empty())
    return false;
  const ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  Region parsed;
  return succeeded(parseEpilogueText(op.getContext(), op.getSourceAttr(), parsed)) &&
         OperationEquivalence::isRegionEquivalentTo(&parsed, &op.getEpilogue().front(),
                                                    OperationEquivalence::IgnoreLocations);
}

LogicalResult attachManifest(MatmulOp op) {
  if (namesLoweredKernel(op))
    return success();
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

  Problem problem = op.getProblem();
  if (hasItsSource(op))
    problem.epilogue.region = op.getSourceAttr().str();
  if (const Result<> verdict = verifyArguments(*arguments, problem); !verdict)
    return function->emitOpError(verdict.error().message);
  const std::vector<KernelArgument> maps =
      backendOf(kernel.config).tensorMaps(problem, kernel.config);
  for (auto [index, argument] : llvm::enumerate(*arguments)) {
    if (argument.field != Field::Map)
      continue;
    const auto map = std::ranges::find(maps, argument.subject, &KernelArgument::subject);
    if (map == maps.end())
      return function->emitOpError()
             << "takes " << argument.name() << "; allowed: the tensor maps of the generated kernel";
    argument.box = map->box;
    if (auto rows = function->getArgAttrOfType<IntegerAttr>(index, tile::kBoxRowsAttr))
      argument.box.rows = static_cast<int>(rows.getInt());
  }

  KernelManifest manifest{.signature = {.arguments = *arguments}};
  describeCode(kernel, manifest);
  writeMatmul({problem, kernel.config, rowAlignment(problem)}, manifest);
  return attach(op, *function, manifest);
}

LogicalResult attachManifest(gpu::GPUFuncOp function) {
  const auto stated = function->getAttrOfType<SignatureAttr>(kSignatureAttr);
  if (!stated)
    return success();
  FailureOr<Signature> signature = stated.completeFor(function);
  if (failed(signature))
    return failure();
  return writeManifest(function, {.signature = std::move(*signature),
                                  .workgroupsPerUnit = stated.getWorkgroupsPerUnit()});
}

struct AttachManifest : impl::AttachManifestPassBase<AttachManifest> {
  template <typename Op>
  bool attachesAll() {
    auto visit = [](Op op) { return WalkResult(attachManifest(op)); };
    return !getOperation().walk(visit).wasInterrupted();
  }

  void runOnOperation() override {
    if (!attachesAll<MatmulOp>() || !attachesAll<gpu::GPUFuncOp>())
      signalPassFailure();
  }
};

} // namespace

LogicalResult writeManifest(gpu::GPUFuncOp kernel, KernelManifest manifest) {
  const Target *target = tile::targetOf(kernel->getParentOfType<gpu::GPUModuleOp>());
  if (!target)
    return kernel.emitOpError("has no target; allowed: a kernel with tile.waves or an op of tile, "
                              "after tile-attach-target");
  const std::optional<tile::BlockSize> size = tile::blockSizeOf(kernel, *target);
  if (!size || tile::threadsIn(*size) != size->front())
    return kernel.emitOpError() << (size ? "has threads along y or z"
                                         : "does not say how many threads it has")
                                << "; allowed: tile.waves, or a known_block_size of [N, 1, 1]";
  describeCode({kernel, *target, tile::configOf(kernel, *target)}, manifest);
  return attach(kernel, kernel, manifest);
}

} // namespace tilegemm::gemm

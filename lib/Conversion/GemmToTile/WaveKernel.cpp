#include "WaveKernel.h"

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// A kernel that was made for an equal op before. The op's fields are all that goes into one.
gpu::GPUFuncOp findEqualKernel(Operation *op, const WaveKernel &kernel, const Target &target) {
  for (auto module :
       SymbolTable::getNearestSymbolTable(op)->getRegion(0).getOps<gpu::GPUModuleOp>()) {
    auto function = module.lookupSymbol<gpu::GPUFuncOp>(kernel.name);
    const auto text = function ? function->getAttrOfType<StringAttr>(kManifestAttr) : nullptr;
    if (!text)
      continue;
    const Result<KernelManifest> stored = parseKernelManifest(text.getValue());
    if (!stored || stored->target != target.name || stored->op != kernel.manifest.op)
      continue;
    KernelManifest wanted = *stored;
    wanted.opFields = kernel.manifest.opFields;
    if (toJson(wanted) == toJson(*stored))
      return function;
  }
  return nullptr;
}

} // namespace

LogicalResult createKernel(Operation *op, const WaveKernel &kernel, const Target &target) {
  if (const gpu::GPUFuncOp equal = findEqualKernel(op, kernel, target)) {
    op->setAttr("kernel", gemm::referenceTo(equal));
    return success();
  }
  const std::vector<KernelArgument> &arguments = kernel.manifest.signature.arguments;
  gpu::GPUFuncOp function = gemm::declareKernel(op, kernel.name, arguments);
  op->setAttr("kernel", gemm::referenceTo(function));
  Builder builder(function.front().getTerminator());
  const int sharedBytes = kernel.build(builder, KernelArguments(function, arguments));
  function->getParentOp()->setAttr(kTargetAttr, builder.getStringAttr(target.name));
  function->setAttr(kWavesAttr, builder.getI32IntegerAttr(kernel.threads / target.waveSize));
  function->setAttr(kSharedBytesAttr, builder.getI32IntegerAttr(sharedBytes));
  return gemm::writeManifest(function, kernel.manifest);
}

void loop(Builder &builder, Int first, Int end, int step, MutableArrayRef<Int> carried,
          function_ref<void(Int)> body) {
  auto current = [&] { return Builder::Values(carried.begin(), carried.end()); };
  auto assign = [&](ValueRange values) {
    for (auto [word, value] : llvm::zip_equal(carried, values))
      word = builder(value);
  };
  auto op = scf::ForOp::create(builder, first, end, builder.i32(step), current(),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  assign(op.getRegionIterArgs());
  body(builder(op.getInductionVar()));
  scf::YieldOp::create(builder, current());
  assign(op.getResults());
}

} // namespace tilegemm::tile

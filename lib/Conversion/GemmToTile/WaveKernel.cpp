#include "WaveKernel.h"

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile {

LogicalResult createKernel(Operation *op, const WaveKernel &kernel, const Target &target) {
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

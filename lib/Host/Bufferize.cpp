#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Host/Passes.h"

#include "mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/ControlFlow/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/AllInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Vector/Transforms/SubsetOpInterfaceImpl.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace tilegemm {

#define GEN_PASS_DEF_BUFFERIZEPASS
#include "tilegemm/Host/Passes.h.inc"

namespace {

bool holdsTensors(func::FuncOp function) {
  auto hasTensor = [](TypeRange types) { return llvm::any_of(types, llvm::IsaPred<TensorType>); };
  auto visit = [&](Operation *op) {
    return hasTensor(op->getOperandTypes()) || hasTensor(op->getResultTypes())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return !function.isExternal() && function.walk(visit).wasInterrupted();
}

void protectArguments(func::FuncOp function) {
  for (const auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isa<TensorType>(type) &&
        !function.getArgAttr(index, BufferizationDialect::kWritableAttrName))
      function.setArgAttr(index, BufferizationDialect::kWritableAttrName,
                          BoolAttr::get(function.getContext(), false));
}

/// Deallocation would take over a memref that a call returns, and copy one that the function
/// returns. Such a function keeps its tensors' buffers.
bool passesOwnMemRefs(func::FuncOp function) {
  auto hasMemRef = [](TypeRange types) {
    return llvm::any_of(types, llvm::IsaPred<BaseMemRefType>);
  };
  auto visit = [&](func::CallOp call) {
    return hasMemRef(call.getResultTypes()) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return hasMemRef(function.getResultTypes()) || function.walk(visit).wasInterrupted();
}

void markOwnBuffers(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (hasEffect<MemoryEffects::Free>(op) ||
        (hasEffect<MemoryEffects::Allocate>(op) && !isa<memref::AllocaOp>(op) &&
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<BaseMemRefType>)))
      op->setAttr(BufferizationDialect::kManualDeallocation, UnitAttr::get(op->getContext()));
  });
}

/// Upstream lowers clones only together with deallocations, which must wait for gemm-place-buffers.
void expandClone(CloneOp clone) {
  const auto type = dyn_cast<MemRefType>(clone.getType());
  if (!type)
    return;
  ImplicitLocOpBuilder builder(clone.getLoc(), clone);
  Value copy = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, clone.getLoc(), clone.getInput()),
      type.getElementType(), type.getMemorySpace());
  memref::CopyOp::create(builder, clone.getInput(), copy);
  if (copy.getType() != type)
    copy = memref::CastOp::create(builder, type, copy);
  clone.replaceAllUsesWith(copy);
  clone.erase();
}

LogicalResult deallocate(func::FuncOp function, SymbolTableCollection &symbols) {
  if (failed(deallocateBuffersOwnershipBased(function, {}, symbols)))
    return failure();
  // This drops the questions about arguments, whose shuffled layouts have no strides to ask for.
  RewritePatternSet patterns(function.getContext());
  DeallocOp::getCanonicalizationPatterns(patterns, function.getContext());
  scf::IfOp::getCanonicalizationPatterns(patterns, function.getContext());
  (void)applyPatternsGreedily(function, std::move(patterns));
  function.walk(expandClone);
  return success();
}

struct Bufferize : impl::BufferizePassBase<Bufferize> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, BufferizationDialect, memref::MemRefDialect,
                    scf::SCFDialect>();
    arith::registerBufferizableOpInterfaceExternalModels(registry);
    arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
    arith::registerBufferViewFlowOpInterfaceExternalModels(registry);
    cf::registerBufferizableOpInterfaceExternalModels(registry);
    cf::registerBufferDeallocationOpInterfaceExternalModels(registry);
    func_ext::registerBufferizableOpInterfaceExternalModels(registry);
    gemm::registerBufferizableOpInterfaceExternalModels(registry);
    linalg::registerAllDialectInterfaceImplementations(registry);
    memref::registerAllocationOpInterfaceExternalModels(registry);
    memref::registerBufferViewFlowOpInterfaceExternalModels(registry);
    scf::registerBufferizableOpInterfaceExternalModels(registry);
    scf::registerBufferDeallocationOpInterfaceExternalModels(registry);
    tensor::registerBufferizableOpInterfaceExternalModels(registry);
    tensor::registerInferTypeOpInterfaceExternalModels(registry);
    vector::registerBufferizableOpInterfaceExternalModels(registry);
    vector::registerSubsetOpInterfaceExternalModels(registry);
  }

  void runOnOperation() override {
    SmallVector<func::FuncOp> owners;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!holdsTensors(function))
        continue;
      if (function.isPublic())
        protectArguments(function);
      if (!passesOwnMemRefs(function)) {
        markOwnBuffers(function);
        owners.push_back(function);
      }
    }
    OneShotBufferizationOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.allowReturnAllocsFromLoops = true;
    options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
    BufferizationState state;
    if (failed(runOneShotModuleBufferize(getOperation(), options, state)))
      return signalPassFailure();
    SymbolTableCollection symbols;
    for (const func::FuncOp function : owners)
      if (failed(deallocate(function, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm

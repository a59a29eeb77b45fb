#include "Memory.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"
#include "tilegemm/Host/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_PLACEBUFFERSPASS
#include "tilegemm/Host/Passes.h.inc"

namespace {

void threadStreams(ModuleOp module) {
  Builder builder(module);
  DenseSet<StringRef> takers;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal() ||
        !(hasBuffer(function.getArgumentTypes()) || hasBuffer(function.getResultTypes())))
      continue;
    (void)function.insertArgument(
        function.getNumArguments(), builder.getType<LLVM::LLVMPointerType>(),
        builder.getDictionaryAttr(builder.getNamedAttr(kStreamAttr, builder.getUnitAttr())),
        function.getLoc());
    takers.insert(function.getName());
  }
  for (auto function : module.getOps<func::FuncOp>()) {
    function.walk([&](func::CallOp call) {
      ImplicitLocOpBuilder before(call.getLoc(), call);
      if (takers.contains(call.getCallee()))
        call.getOperandsMutable().append(streamAt(before));
    });
  }
}

void copy(ImplicitLocOpBuilder &builder, Value from, Value to) {
  gpu::MemcpyOp::create(builder, Type(), ValueRange(), to, from);
}

/// By its name, since linalg's header is slow to compile.
bool clearsDenseBuffer(Operation *op) {
  if (op->getName().getStringRef() != "linalg.fill")
    return false;
  const auto type = cast<MemRefType>(op->getOperand(1).getType());
  return type.getLayout().isIdentity() && type.getElementType() == op->getOperand(0).getType() &&
         (matchPattern(op->getOperand(0), m_PosZeroFloat()) ||
          matchPattern(op->getOperand(0), m_Zero()));
}

/// A load or a store needs only its own element.
void narrowToElement(auto access, ImplicitLocOpBuilder &builder) {
  const size_t rank = access.getIndices().size();
  if (rank == 0)
    return;
  const SmallVector<OpFoldResult> ones(rank, builder.getIndexAttr(1));
  const Value element = memref::SubViewOp::create(
      builder, access.getMemRef(), getAsOpFoldResult(access.getIndices()), ones, ones);
  access.getMemrefMutable().set(element);
  access.getIndicesMutable().assign(
      SmallVector<Value>(rank, arith::ConstantIndexOp::create(builder, 0)));
}

LogicalResult runOnHost(Operation *op) {
  ImplicitLocOpBuilder before(op->getLoc(), op), after = before;
  after.setInsertionPointAfter(op);
  TypeSwitch<Operation *>(op).Case<memref::LoadOp, memref::StoreOp>(
      [&](auto access) { narrowToElement(access, before); });
  llvm::SmallSetVector<Value, 4> buffers;
  for (const Value operand : op->getOperands())
    if (isa<BaseMemRefType>(operand.getType()))
      buffers.insert(operand);
  for (const Value buffer : buffers) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type || !type.isStrided())
      return op->emitOpError() << "accesses " << buffer.getType()
                               << " on the host; allowed with memory=device: a strided memref";
    const Value twin = memref::AllocOp::create(
        before, memref::getMixedSizes(before, op->getLoc(), buffer), type.getElementType());
    copy(before, buffer, twin);
    if (hasEffect<MemoryEffects::Write>(op, buffer))
      copy(after, twin, buffer);
    memref::DeallocOp::create(after, twin);
    op->replaceUsesOfWith(buffer, twin);
  }
  emitRemark(op->getLoc())
      << op->getName().getStringRef()
      << " runs on the host, on copies of its buffers, and waits for the stream";
  return success();
}

bool accessesBuffer(Operation *op) {
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return isa<BaseMemRefType>(operand.getType()) && accesses(op, operand);
  });
}

LogicalResult place(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (auto launch = dyn_cast<gemm::LaunchOp>(op)) {
    if (!launch.getStream())
      launch.getStreamMutable().assign(streamAt(builder));
    return success();
  }
  if (isa<memref::AllocaOp, memref::ReallocOp>(op))
    return op->emitOpError("gives host memory; allowed with memory=device: memref.alloc");
  if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    if (!alloc.getType().getLayout().isIdentity())
      return op->emitOpError("has a layout; allowed with memory=device: none");
    op->replaceAllUsesWith(gpu::AllocOp::create(builder, alloc.getType(), Type(), ValueRange(),
                                                alloc.getDynamicSizes(), ValueRange()));
  } else if (auto dealloc = dyn_cast<memref::DeallocOp>(op)) {
    gpu::DeallocOp::create(builder, Type(), ValueRange(), dealloc.getMemref());
  } else if (auto between = dyn_cast<memref::CopyOp>(op)) {
    copy(builder, between.getSource(), between.getTarget());
  } else if (clearsDenseBuffer(op)) {
    gpu::MemsetOp::create(builder, Type(), ValueRange(), op->getOperand(1), op->getOperand(0));
  } else {
    const bool isQueued = isa_and_present<gpu::GPUDialect>(op->getDialect());
    return !isQueued && accessesBuffer(op) ? runOnHost(op) : success();
  }
  op->erase();
  return success();
}

struct PlaceBuffers : impl::PlaceBuffersPassBase<PlaceBuffers> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<arith::ArithDialect, gpu::GPUDialect, LLVM::LLVMDialect, memref::MemRefDialect>();
  }

  void runOnOperation() override {
    const Result<Memory> where = parseName<Memory>(memory.getValue(), "memory");
    if (!where) {
      emitError(getOperation().getLoc(), where.error().message);
      return signalPassFailure();
    }
    if (*where == Memory::Host)
      return markAllAnalysesPreserved();
    threadStreams(getOperation());
    SmallVector<Operation *> ops;
    for (auto function : getOperation().getOps<func::FuncOp>())
      function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      if (failed(place(op)))
        return signalPassFailure();
  }
};

} // namespace

Value streamAt(ImplicitLocOpBuilder &builder) {
  if (auto function = builder.getBlock()->getParent()->getParentOfType<func::FuncOp>())
    for (const BlockArgument argument : function.getArguments())
      if (function.getArgAttr(argument.getArgNumber(), kStreamAttr))
        return argument;
  return LLVM::ZeroOp::create(builder, builder.getType<LLVM::LLVMPointerType>());
}

} // namespace tilegemm

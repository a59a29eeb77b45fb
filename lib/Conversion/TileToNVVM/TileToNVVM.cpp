// The pass, and the ops that the NVVM dialect has as they are.
#include "Lowering.h"

#include "tilegemm/Config/WarpGroups.h"
#include "tilegemm/Conversion/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {

constexpr int kLanes = 32;
constexpr int kAllLanes = -1;

Int Lowering::lane() { return (*this)(values.thread) % kLanes; }

Int Lowering::shuffle(Value value, Value lane) {
  const Value all = i32(kAllLanes), last = i32(kLanes - 1);
  return integer<NVVM::ShflOp>(getI32Type(), all, value, lane, last, NVVM::ShflKind::idx, nullptr);
}

void Lowering::syncWave() { NVVM::SyncWarpOp::create(*this, i32(kAllLanes)); }

void Lowering::syncWorkgroups(bool wholeCluster) {
  if (!wholeCluster) {
    NVVM::Barrier0Op::create(*this);
    return;
  }
  NVVM::ClusterArriveRelaxedOp::create(*this, UnitAttr());
  NVVM::ClusterWaitOp::create(*this, UnitAttr());
}

Lowering::Values Lowering::lower(BarrierOp op) {
  syncWorkgroups(op.getScope() == BarrierScope::Cluster);
  return {};
}

Lowering::Values Lowering::lower(RegistersOp op) {
  NVVM::SetMaxRegisterOp::create(*this, op.getCount(),
                                 op.getTake() ? NVVM::SetMaxRegisterAction::increase
                                              : NVVM::SetMaxRegisterAction::decrease);
  return {};
}

Lowering::Values Lowering::lower(LaneIdOp) { return {lane()}; }
Lowering::Values Lowering::lower(WaveIdOp) { return {values.wave}; }
Lowering::Values Lowering::lower(WorkgroupIdOp) { return {values.workgroup}; }
Lowering::Values Lowering::lower(ReadLaneOp op) { return {shuffle(op.getValue(), op.getLane())}; }
Lowering::Values Lowering::lower(ShuffleOp op) { return {shuffle(op.getValue(), op.getLane())}; }

Lowering::Values Lowering::lower(PrefixSumOp op) {
  Int sum = (*this)(op.getValue());
  for (int distance = 1; distance < kLanes; distance *= 2)
    sum = sum + (lane() < distance).select(0, shuffle(sum, lane() - distance));
  return {sum};
}

Lowering::Values Lowering::lower(FirstLaneOp op) {
  const Value lanes = NVVM::VoteSyncOp::create(*this, getI32Type(), i32(kAllLanes),
                                               op.getCondition(), NVVM::VoteSyncKind::ballot);
  return {LLVM::CountTrailingZerosOp::create(*this, getI32Type(), lanes, false)};
}

Lowering::Values Lowering::lower(TransposeOp op) {
  return ptx("movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", op.getValue(), getI32Type());
}

Lowering::Values Lowering::lower(AnchorOp op) {
  if (!op.getType().isInteger())
    return {op.getValue()};
  // ptxas would see through a move. It cannot know that the grid's height is 1.
  return ptx("{ .reg .b32 one; mov.u32 one, %nctaid.y; mul.lo.s32 $0, $1, one; }", op.getValue(),
             getI32Type());
}

} // namespace tilegemm::tile::nvvm

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace tile;
using nvvm::KernelValues;
using nvvm::Lowering;

constexpr int kBoxAlignment = 1024;
constexpr unsigned kSharedSpace = 3;

/// Why the chip cannot run `op`, if it cannot.
std::string refusalOf(Operation *op, const Kernel &kernel) {
  auto wait = dyn_cast<WaitCountOp>(op);
  auto barrier = dyn_cast<BarrierOp>(op);
  auto read = dyn_cast<SharedReadOp>(op);
  auto gather = dyn_cast<GatherLdsOp>(op);
  if ((wait && (wait.getCopies() || wait.getShared())) || (read && read.getTransposed()) ||
      (gather && gather.getSize() == 1) ||
      (barrier && barrier.getScope() != BarrierScope::Workgroup &&
       barrier.getScope() != BarrierScope::Cluster) ||
      isa<BufferLoadLdsOp, TensorCopyOp, ScaledMmaOp, LaneSwapOp, PinOp, FenceOp, PriorityOp>(op))
    return concat("has no instruction on ", kernel.target.name);
  if (auto pipe = dyn_cast<PipeOp>(op); pipe && !pipe.getAddress())
    return "has no address; run tile-allocate-shared first";
  for (const Value operand : op->getOperands())
    if (isa<BufferType, PipeType, TensorMapType>(operand.getType()) &&
        (!isa<TileDialect>(op->getDialect()) ||
         (isa<BufferType>(operand.getType()) && !operand.getDefiningOp<BufferOp>())))
      return "passes a buffer, a pipe or a tensor map on; allowed: only their direct use";
  const StringRef dialect = op->getName().getDialectNamespace();
  if (!llvm::is_contained({"tile", "arith", "scf", "vector", "cf", "ub"}, dialect) &&
      !isa<gpu::GPUFuncOp, gpu::ReturnOp, LLVM::BitcastOp, LLVM::PtrToIntOp>(op))
    return "cannot be in a kernel; allowed: tile, arith, scf, cf, vector and LLVM's casts";
  return "";
}

KernelValues defineValues(const Kernel &kernel) {
  tile::Builder builder(kernel.function);
  // Only memory whose size is given at launch can pass 48 KiB.
  auto shared = LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
                                       /*isConstant=*/false, LLVM::Linkage::External,
                                       kernel.function.getName().str() + "_shared", Attribute(),
                                       kBoxAlignment, kSharedSpace);
  builder.setInsertionPointToStart(&kernel.function.front());
  const Type word = builder.getI32Type();
  KernelValues values;
  values.shared = LLVM::AddressOfOp::create(builder, shared);
  values.sharedAddress = LLVM::PtrToIntOp::create(builder, word, values.shared);
  values.thread = NVVM::ThreadIdXOp::create(builder, word);
  values.workgroup = NVVM::BlockIdXOp::create(builder, word);
  const Value zero = builder.i32(0);
  for (Value *variable : {&values.slot, &values.phase, &values.knownFull}) {
    *variable = LLVM::AllocaOp::create(builder, builder.getType<LLVM::LLVMPointerType>(), word,
                                       builder.i32(1));
    LLVM::StoreOp::create(builder, zero, *variable);
  }
  Int isQuick = builder.constant(builder.getI1Type(), 1);
  gpu::GPUFuncOp function = kernel.function;
  for (const BlockArgument argument : function.getArguments())
    if (auto quick =
            function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), kQuickStrideAttr);
        quick && argument.getType() == word)
      isQuick = isQuick & builder(argument).equals(quick.getInt());
  values.givesBackLate = isQuick;
  // The shuffle tells the assembler that the number is the same in all lanes.
  const Value wave = builder(values.thread) / kernel.target.waveSize;
  values.wave = Lowering(&*builder.getInsertionPoint(), kernel, values).shuffle(wave, zero);
  return values;
}

/// Takes the kernel's signature, with each tensor map as a pointer into the argument block.
LLVM::LLVMFuncOp declareFunction(const Kernel &kernel) {
  tile::Builder builder(kernel.function);
  SmallVector<unsigned> maps;
  for (BlockArgument argument : kernel.function.getArguments()) {
    if (!isa<TensorMapType>(argument.getType()))
      continue;
    argument.setType(builder.getType<LLVM::LLVMPointerType>());
    maps.push_back(argument.getArgNumber());
  }
  auto function = LLVM::LLVMFuncOp::create(
      builder, kernel.function.getName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  llvm::to_vector(kernel.function.front().getArgumentTypes())));
  const int mapBytes = sizeOf(Argument::AMap);
  for (const unsigned index : maps) {
    function.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                        TypeAttr::get(LLVM::LLVMArrayType::get(builder.getI8Type(), mapBytes)));
    function.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                        builder.getI64IntegerAttr(mapBytes / 2));
    function.setArgAttr(index, "nvvm.grid_constant", builder.getUnitAttr());
  }
  const int threads = launchedWaves(kernel.config) * kernel.target.waveSize;
  function->setAttr("nvvm.kernel", builder.getUnitAttr());
  function->setAttr("nvvm.maxntid", builder.getDenseI32ArrayAttr({threads, 1, 1}));
  function->setAttr("nvvm.minctasm", builder.getI32IntegerAttr(1));
  if (const int size = kernel.config.clusterSize() * kernel.config.clusterK; size > 1)
    function->setAttr("nvvm.cluster_dim", builder.getDenseI32ArrayAttr({size, 1, 1}));
  return function;
}

LogicalResult lowerKernel(const Kernel &kernel) {
  if (!kernel.target.hasWarpGroups())
    return kernel.function.emitOpError()
           << "is for " << kernel.target.name << "; allowed: a chip with warp groups";
  nvvm::OverlappedSteps overlapped = nvvm::overlapSteps(kernel);
  const SmallVector<Operation *> ops = kernel.all<Operation *>();
  for (Operation *op : ops)
    if (const std::string refusal = refusalOf(op, kernel); !refusal.empty())
      return op->emitOpError(refusal);

  KernelValues values = defineValues(kernel);
  values.overlapped = std::move(overlapped);
  LLVM::LLVMFuncOp function = declareFunction(kernel);
  SmallVector<Operation *> lowered;
  for (Operation *op : ops) {
    if (isa<gpu::ReturnOp>(op)) {
      tile::Builder builder(op);
      LLVM::ReturnOp::create(builder, ValueRange());
      lowered.push_back(op);
    }
    if (!isa<TileDialect>(op->getDialect()))
      continue;
    const auto results =
        TypeSwitch<Operation *, std::optional<Lowering::Values>>(op)
            .Case([](BufferOp) { return Lowering::Values(); })
            .Case<BufferLoadOp, BufferStoreOp, GatherLdsOp, SharedReadOp, SharedWriteOp,
                  IndexLoadOp, MatrixWriteOp, BoxLoadOp, BoxStoreOp, GroupMmaOp, PipeOp, AcquireOp,
                  CommitOp, AwaitOp, ReleaseOp, InboxWriteOp, InboxWaitOp, WaitCountOp, ArriveOp,
                  BarrierOp, RegistersOp, LaneIdOp, WaveIdOp, WorkgroupIdOp, PrefixSumOp,
                  FirstLaneOp, ReadLaneOp, ShuffleOp, TransposeOp, AnchorOp>(
                [&](auto waveOp) { return Lowering(op, kernel, values).lower(waveOp); })
            .Default(std::nullopt);
    if (!results)
      return op->emitOpError("is not at the wave level; run the tile passes first");
    if (!results->empty())
      op->replaceAllUsesWith(*results);
    lowered.push_back(op);
  }
  for (Operation *op : llvm::reverse(lowered))
    op->erase();
  // PTX has no sections, so tile-serialize writes the manifest as a comment.
  if (const Attribute manifest = kernel.function->getAttr(kManifestAttr))
    function->getParentOp()->setAttr(kManifestAttr, manifest);
  function.getBody().takeBody(kernel.function.getBody());
  kernel.function.erase();
  return success();
}

LogicalResult lowerUpstreamOps(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  const LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();
  const Target &chip = *targetOf(module);
  module.setTargetsAttr(
      ArrayAttr::get(context, NVVM::NVVMTargetAttr::get(context, 3, "nvptx64-nvidia-cuda",
                                                        chip.name, chip.features)));
  return success();
}

struct ConvertTileToNVVM : impl::ConvertTileToNVVMPassBase<ConvertTileToNVVM> {
  // Named here, since the header that all conversions share would be slow to compile with it.
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect,
                    NVVM::NVVMDialect, scf::SCFDialect, vector::VectorDialect>();
  }

  void runOnOperation() override {
    if (targetOf(getOperation()) && (failed(forEachKernel(getOperation(), lowerKernel)) ||
                                     failed(lowerUpstreamOps(getOperation()))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm

#include "Memory.h"
#include "RunnerCalls.h"
#include "tilegemm/Host/Passes.h"
#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTGEMMTORUNTIMEPASS
#include "tilegemm/Host/Passes.h.inc"

namespace {

constexpr int kNibbleBits = 4;

bool isShuffledBuffer(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && isa<gemm::ShuffledAttr>(buffer.getLayout());
}

/// LLVM takes only strided memrefs, and each kernel knows the order of its own tensors.
LogicalResult dropShuffles(ModuleOp module) {
  auto visit = [](Operation *op) -> WalkResult {
    const bool touches = llvm::any_of(op->getResultTypes(), isShuffledBuffer) ||
                         llvm::any_of(op->getOperandTypes(), isShuffledBuffer);
    if (!touches ||
        isa<gemm::LaunchOp, gemm::WorkspaceSizeOp, func::CallOp, func::ReturnOp, memref::DimOp>(op))
      return success();
    return op->emitOpError("works on a shuffled memref; allowed for one: to pass from function to "
                           "function, and to a kernel");
  };
  if (module.walk(visit).wasInterrupted())
    return failure();
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return isShuffledBuffer(type) ? MemRefType::Builder(type).setLayout({}) : type;
  });
  for (auto function : module.getOps<func::FuncOp>())
    replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
  return success();
}

void alignForKernels(auto op) {
  if (op.getAlignment().value_or(1) < kChunkBytes)
    op.setAlignment(kChunkBytes);
}

/// Two elements to a byte, as everywhere else. LLVM would give each a byte of its own.
LogicalResult packGlobal(memref::GlobalOp global) {
  const Type i8 = IntegerType::get(global.getContext(), 8);
  const int64_t bytes = (global.getType().getNumElements() + 1) / 2;
  if (!global.isExternal() && !global.isUninitialized()) {
    const auto values = dyn_cast<DenseFPElementsAttr>(global.getInitialValueAttr());
    if (!values)
      return global.emitOpError("holds f4E2M1FN in a resource; allowed: dense<...>");
    SmallVector<uint8_t> packed(bytes);
    for (const auto [index, value] : llvm::enumerate(values))
      packed[index / 2] |= value.bitcastToAPInt().getZExtValue() << (index % 2 * kNibbleBits);
    global.setInitialValueAttr(
        DenseElementsAttr::get(RankedTensorType::get(bytes, i8), ArrayRef(packed)));
  }
  global.setType(MemRefType::get(bytes, i8));
  return success();
}

std::string describePlace(Location location) {
  const auto place = location->findInstanceOf<FileLineColLoc>();
  return place ? concat(place.getFilename().str(), ":", place.getLine()) : "";
}

class Lowering {
public:
  Lowering(ModuleOp module, StringRef target, Memory memory)
      : calls(module), symbols(module), target(target), memory(memory) {}

  LogicalResult lower(Operation *op) {
    calls.moveTo(op);
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<gemm::LaunchOp, gemm::WorkspaceSizeOp, gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp,
              gpu::MemsetOp, memref::DeallocOp, memref::CopyOp, memref::GetGlobalOp,
              memref::ExpandShapeOp, memref::LoadOp, memref::StoreOp>(
            [&](auto known) { return lowerOp(known); })
        .Default(verifyLeavesPackedAlone);
  }

private:
  static LogicalResult verifyLeavesPackedAlone(Operation *op) {
    for (const Value operand : op->getOperands())
      if (isa<BaseMemRefType>(operand.getType()) && isPacked(operand.getType()) &&
          accesses(op, operand))
        return op->emitOpError("accesses packed f4E2M1FN; allowed: linalg, and memref's load, "
                               "store and copy");
    return success();
  }

  static LogicalResult replace(Operation *op, ValueRange results = {}) {
    op->replaceAllUsesWith(results);
    op->erase();
    return success();
  }

  /// gemm-place-buffers leaves a `memref.alloc` only for the host's own copies.
  bool isOnDevice(Value buffer) const {
    return memory == Memory::Device && !buffer.getDefiningOp<memref::AllocOp>();
  }

  LogicalResult verifyOnDevice(auto op) const {
    if (memory == Memory::Device && !op.getAsyncToken() && op.getAsyncDependencies().empty())
      return success();
    return op.emitOpError("uses device memory; allowed: with memory=device, and without async");
  }

  /// The arguments that every call about a kernel starts with.
  FailureOr<SmallVector<Value>> describeCall(auto op, bool onDevice) {
    auto binary = symbols.lookup<gpu::BinaryOp>(op.getKernel());
    const auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    SmallVector<RunnerCalls::Buffer> buffers;
    for (const auto &[name, tensor] : op.getTensors()) {
      if (!gemm::bufferTypeOf(tensor).isStrided())
        return op.emitOpError() << "has " << name << " with a layout that is not strided";
      buffers.push_back({name, tensor, onDevice});
    }
    const StringAttr image = object.getObject();
    return SmallVector<Value>{calls.slot(image),
                              calls.text(image),
                              calls.word(static_cast<int64_t>(image.size())),
                              calls.text(describePlace(op.getLoc())),
                              calls.describe(buffers),
                              calls.word(std::ssize(buffers))};
  }

  LogicalResult lowerOp(gemm::LaunchOp op) {
    const bool onDevice = op.getStream() != nullptr;
    FailureOr<SmallVector<Value>> arguments = describeCall(op, onDevice);
    if (failed(arguments))
      return failure();
    arguments->push_back(op.getWorkspace()
                             ? calls.describe({{"workspace", op.getWorkspace(), onDevice}})
                             : LLVM::ZeroOp::create(calls, calls.pointer).getResult());
    if (onDevice)
      arguments->push_back(op.getStream());
    calls.call(onDevice ? "tilegemmRunnerLaunch" : "tilegemmRunnerRun", *arguments);
    return replace(op);
  }

  LogicalResult lowerOp(gemm::WorkspaceSizeOp op) {
    const FailureOr<SmallVector<Value>> arguments = describeCall(op, false);
    if (failed(arguments))
      return failure();
    const Value bytes = calls.call("tilegemmRunnerWorkspaceSize", *arguments, calls.getI64Type());
    return replace(op, arith::IndexCastOp::create(calls, op.getType(), bytes)->getResults());
  }

  SmallVector<Value> extentsOf(MemRefType type, ValueRange dynamic) {
    return llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t axis) {
      return type.isDynamicDim(axis) ? calls.word(dynamic[type.getDynamicDimIndex(axis)])
                                     : calls.word(type.getDimSize(axis));
    });
  }

  LogicalResult lowerOp(gpu::AllocOp op) {
    if (failed(verifyOnDevice(op)))
      return failure();
    const SmallVector<Value> extents = extentsOf(op.getType(), op.getDynamicSizes());
    const Value address =
        calls.call("tilegemmRunnerAllocate",
                   {calls.text(target), calls.bytesOf(op.getType().getElementType(), extents),
                    streamAt(calls)},
                   calls.pointer);
    return replace(op, calls.bufferAt(address, op.getType(), extents));
  }

  LogicalResult release(Operation *op, Value buffer) {
    Value address = MemRefDescriptor(calls.descriptorOf(buffer)).allocatedPtr(calls, op->getLoc());
    if (address.getType() != calls.pointer)
      address = LLVM::AddrSpaceCastOp::create(calls, calls.pointer, address);
    calls.call("tilegemmRunnerFree", {address, streamAt(calls)});
    return replace(op);
  }

  LogicalResult lowerOp(gpu::DeallocOp op) {
    return failed(verifyOnDevice(op)) ? failure() : release(op, op.getMemref());
  }

  LogicalResult lowerOp(memref::DeallocOp op) {
    return isOnDevice(op.getMemref()) ? release(op, op.getMemref()) : success();
  }

  LogicalResult copy(Operation *op, Value from, Value to) {
    calls.call("tilegemmRunnerCopy",
               {calls.text(target), calls.describe({{"from", from, isOnDevice(from)}}),
                calls.describe({{"to", to, isOnDevice(to)}}), streamAt(calls)});
    return replace(op);
  }

  LogicalResult lowerOp(gpu::MemcpyOp op) {
    return failed(verifyOnDevice(op)) ? failure() : copy(op, op.getSrc(), op.getDst());
  }

  /// Upstream copies dense memrefs itself, but would need a library of its own for the others.
  LogicalResult lowerOp(memref::CopyOp op) {
    const auto from = dyn_cast<MemRefType>(op.getSource().getType());
    const auto to = dyn_cast<MemRefType>(op.getTarget().getType());
    if (!from || !to ||
        (from.getLayout().isIdentity() && to.getLayout().isIdentity() && !isPacked(to)))
      return verifyLeavesPackedAlone(op);
    return copy(op, op.getSource(), op.getTarget());
  }

  LogicalResult lowerOp(gpu::MemsetOp op) {
    if (failed(verifyOnDevice(op)))
      return failure();
    if (!op.getDst().getType().getLayout().isIdentity() ||
        !(matchPattern(op.getValue(), m_PosZeroFloat()) || matchPattern(op.getValue(), m_Zero())))
      return op.emitOpError("sets a view, or another value than 0; allowed for those: linalg.fill");
    calls.call("tilegemmRunnerClear",
               {calls.text(target), calls.describe({{"to", op.getDst(), true}}), streamAt(calls)});
    return replace(op);
  }

  LogicalResult lowerOp(memref::GetGlobalOp op) {
    const MemRefType type = op.getType();
    if (memory == Memory::Host && !isPacked(type))
      return success();
    const Value stored = memref::GetGlobalOp::create(
        calls, symbols.lookup<memref::GlobalOp>(op.getName()).getType(), op.getName());
    Value address = MemRefDescriptor(calls.descriptorOf(stored)).alignedPtr(calls, op.getLoc());
    const SmallVector<Value> extents = extentsOf(type, {});
    if (memory == Memory::Device)
      address = calls.call("tilegemmRunnerUpload",
                           {calls.text(target), calls.slot(op.getNameAttr()), address,
                            calls.bytesOf(type.getElementType(), extents)},
                           calls.pointer);
    return replace(op, calls.bufferAt(address, type, extents));
  }

  /// MLIR 22's own lowering crashes if one axis becomes several dynamic ones, such as [batch,
  /// tokens].
  LogicalResult lowerOp(memref::ExpandShapeOp op) {
    const MemRefType type = op.getResultType();
    if (type.getNumDynamicDims() <= op.getSrcType().getNumDynamicDims())
      return success();
    MemRefDescriptor source(calls.descriptorOf(op.getSrc()));
    const Location place = calls.getLoc();
    const SmallVector<Value> extents = extentsOf(type, op.getOutputShape());
    MemRefDescriptor result(
        calls.descriptorOf(calls.bufferAt(source.alignedPtr(calls, place), type, extents)));
    result.setAllocatedPtr(calls, place, source.allocatedPtr(calls, place));
    result.setOffset(calls, place, source.offset(calls, place));
    for (const auto [axis, parts] : llvm::enumerate(op.getReassociationIndices())) {
      Value stride = source.stride(calls, place, axis);
      for (const int64_t part : llvm::reverse(parts)) {
        result.setStride(calls, place, part, stride);
        stride = LLVM::MulOp::create(calls, stride, extents[part]);
      }
    }
    return replace(op, calls.bufferFrom(result, type));
  }

  /// The byte that holds a packed element, and how far up in it that lies.
  std::pair<Value, Value> locateNibble(Value buffer, ValueRange indices) {
    MemRefDescriptor descriptor(calls.descriptorOf(buffer));
    const Location place = calls.getLoc();
    Value element = descriptor.offset(calls, place);
    for (const auto [axis, index] : llvm::enumerate(indices))
      element = LLVM::AddOp::create(
          calls, element,
          LLVM::MulOp::create(calls, calls.word(index), descriptor.stride(calls, place, axis)));
    const Value base = descriptor.alignedPtr(calls, place);
    const Value byte =
        LLVM::GEPOp::create(calls, base.getType(), calls.getI8Type(), base,
                            ValueRange(LLVM::AShrOp::create(calls, element, calls.word(1))));
    const Value shift = LLVM::MulOp::create(
        calls, LLVM::AndOp::create(calls, element, calls.word(1)), calls.word(kNibbleBits));
    return {byte, LLVM::TruncOp::create(calls, calls.getI8Type(), shift)};
  }

  LogicalResult lowerOp(memref::LoadOp op) {
    if (!isPacked(op.getMemRefType()))
      return success();
    const auto [byte, shift] = locateNibble(op.getMemRef(), op.getIndices());
    const Value both = LLVM::LoadOp::create(calls, calls.getI8Type(), byte);
    const Value bits =
        LLVM::TruncOp::create(calls, calls.getI4Type(), LLVM::LShrOp::create(calls, both, shift));
    return replace(op, arith::BitcastOp::create(calls, op.getType(), bits)->getResults());
  }

  LogicalResult lowerOp(memref::StoreOp op) {
    if (!isPacked(op.getMemRefType()))
      return success();
    const auto [byte, shift] = locateNibble(op.getMemRef(), op.getIndices());
    const Type i8 = calls.getI8Type();
    const Value bits = LLVM::ZExtOp::create(
        calls, i8, arith::BitcastOp::create(calls, calls.getI4Type(), op.getValueToStore()));
    const Value other =
        LLVM::LShrOp::create(calls, LLVM::ConstantOp::create(calls, i8, -16), shift);
    const Value kept = LLVM::AndOp::create(calls, LLVM::LoadOp::create(calls, i8, byte), other);
    LLVM::StoreOp::create(
        calls, LLVM::OrOp::create(calls, kept, LLVM::ShlOp::create(calls, bits, shift)), byte);
    return replace(op);
  }

  RunnerCalls calls;
  SymbolTable symbols;
  StringRef target;
  Memory memory;
};

void offerToC(func::FuncOp function) {
  if (function.isPublic() &&
      (hasBuffer(function.getArgumentTypes()) || hasBuffer(function.getResultTypes())))
    function->setAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName(),
                      UnitAttr::get(function.getContext()));
}

bool isOurs(gpu::BinaryOp binary) {
  const DictionaryAttr properties = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getProperties();
  return properties && properties.contains(kProducerProperty);
}

LogicalResult convert(ModuleOp module, StringRef target, Memory memory) {
  if (failed(dropShuffles(module)))
    return failure();
  for (auto global : module.getOps<memref::GlobalOp>()) {
    alignForKernels(global);
    if (isPacked(global.getType()) && failed(packGlobal(global)))
      return failure();
  }
  SmallVector<Operation *> ops;
  for (auto function : module.getOps<func::FuncOp>()) {
    offerToC(function);
    function.walk([](memref::AllocaOp alloca) { alignForKernels(alloca); });
    function.walk([&](Operation *op) { ops.push_back(op); });
  }
  Lowering lowering(module, target, memory);
  for (Operation *op : ops)
    if (failed(lowering.lower(op)))
      return failure();
  for (auto binary : llvm::make_early_inc_range(module.getOps<gpu::BinaryOp>()))
    if (isOurs(binary) && SymbolTable::symbolKnownUseEmpty(binary, module))
      binary.erase();
  if (module.getOps<gpu::BinaryOp>().empty() && module.getOps<gpu::GPUModuleOp>().empty())
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
  return success();
}

struct ConvertGemmToRuntime : impl::ConvertGemmToRuntimePassBase<ConvertGemmToRuntime> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, LLVM::LLVMDialect, memref::MemRefDialect>();
  }

  void runOnOperation() override {
    const Result<Memory> where = findTarget(target.getValue()).and_then([&](const Target *) {
      return parseName<Memory>(memory.getValue(), "memory");
    });
    if (!where)
      emitError(getOperation().getLoc(), where.error().message);
    if (!where || failed(convert(getOperation(), target.getValue(), *where)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm

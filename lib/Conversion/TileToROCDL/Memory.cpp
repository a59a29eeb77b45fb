// Buffers, copies and shared memory.
#include "Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kConstantSpace = 4;
constexpr unsigned kResourceSpace = 8;

/// Number format 7 and data format 4. Data format 0 would mean an unbound resource.
constexpr int kMfmaResourceFlags = 0x27000;

/// The type that the buffer instructions move `type` as.
Type wireType(Type type) {
  const int bytes = byteSize(type);
  if (bytes <= 4)
    return IntegerType::get(type.getContext(), 8 * bytes);
  return VectorType::get(bytes / 4, IntegerType::get(type.getContext(), 32));
}

} // namespace

Type Lowering::pointerType(unsigned addressSpace) {
  return getType<LLVM::LLVMPointerType>(addressSpace);
}

Value Lowering::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer, bytes);
}

Value Lowering::sharedPointer(Value address, int offset) {
  const InsertPoint here = saveInsertionPoint();
  // LLVM does the address's last addition where it finds this, which must not be among multiplies.
  if (kernel.spansBanks() && address.getDefiningOp() && address.getParentBlock() == here.getBlock())
    setInsertionPointAfterValue(address);
  const Value pointer = advance(LLVM::AddressOfOp::create(*this, symbols.sharedMemory), address);
  restoreInsertionPoint(here);
  return offset == 0 ? pointer : advance(pointer, i32(offset));
}

Value Lowering::resourceOf(Value buffer) {
  return UnrealizedConversionCastOp::create(*this, pointerType(kResourceSpace), buffer)
      .getResult(0);
}

/// A scalar register that LLVM knows nothing about, set outside the loop if there is one.
Value Lowering::hiddenConstant(Type type, int64_t value) {
  const InsertionGuard guard(*this);
  if (auto loop = dyn_cast<scf::ForOp>(getInsertionBlock()->getParentOp()))
    setInsertionPoint(loop);
  return tie(constant(type, value), "s", true);
}

/// Descriptors that share a constant's register are rebuilt in every step of a loop, so each gets
/// copies of its own.
Value Lowering::ownCopy(Value word) {
  const std::optional<int64_t> value = getConstantIntValue(word);
  const bool inLoop = isa<scf::ForOp>(getInsertionBlock()->getParentOp());
  return value && inLoop ? hiddenConstant(getI32Type(), *value) : word;
}

Value Lowering::words(ArrayRef<Int> values) {
  const Values copies = llvm::map_to_vector(values, [&](Int word) { return ownCopy(word); });
  return vector::FromElementsOp::create(*this, VectorType::get(std::ssize(values), getI32Type()),
                                        copies);
}

Lowering::Values Lowering::lower(BufferOp op) {
  const Value base = advance(op.getBase(), op.getOffset());
  const Value stride = constant(getI16Type(), 0), bound = (*this)(op.getBound()).wide();
  const Value resource =
      ROCDL::MakeBufferRsrcOp::create(*this, pointerType(kResourceSpace), base, stride, bound,
                                      isMfma() ? ownCopy(i32(kMfmaResourceFlags)) : i32(0));
  return UnrealizedConversionCastOp::create(*this, op.getType(), resource).getResults();
}

Lowering::Values Lowering::lower(BufferLoadOp op) {
  const Value zero = i32(0);
  return {reinterpret(ROCDL::RawPtrBufferLoadOp::create(*this, wireType(op.getType()),
                                                        resourceOf(op.getBuffer()), op.getOffset(),
                                                        zero, zero, nullptr, nullptr, nullptr),
                      op.getType())};
}

Lowering::Values Lowering::lower(BufferStoreOp op) {
  const Value zero = i32(0), resource = resourceOf(op.getBuffer());
  const Value value = op.getValue();
  if (!op.getAtomicAdd()) {
    ROCDL::RawPtrBufferStoreOp::create(*this, reinterpret(value, wireType(value.getType())),
                                       resource, op.getOffset(), zero, zero, nullptr, nullptr,
                                       nullptr);
    return {};
  }
  for (int byte = 0; byte < byteSize(value.getType()); byte += 4)
    ROCDL::RawPtrBufferAtomicFaddOp::create(
        *this, value.getType().isF32() ? value : slice(value, byte / 4, 1), resource,
        (*this)(op.getOffset()) + byte, zero, i32(target.deviceScopeAtomicBits), nullptr, nullptr,
        nullptr);
  return {};
}

Lowering::Values Lowering::lower(BufferLoadLdsOp op) {
  const Value zero = i32(0), size = i32(op.getSize()), resource = resourceOf(op.getBuffer());
  ROCDL::RawPtrBufferLoadLdsOp::create(*this, resource, sharedPointer(op.getAddress()), size,
                                       op.getOffset(), op.getAdvance(), i32(op.getImmediate()),
                                       zero, symbols.copyScope, nullptr, nullptr);
  return {};
}

Lowering::Values Lowering::lower(GatherLdsOp op) {
  // The argument block is the one place that every kernel may read.
  const Value arguments =
      LLVM::CallIntrinsicOp::create(*this, pointerType(kConstantSpace),
                                    getStringAttr("llvm.amdgcn.kernarg.segment.ptr"), ValueRange())
          .getResult(0);
  const Value harmless = LLVM::AddrSpaceCastOp::create(*this, pointerType(kGlobalSpace), arguments);
  const Value base =
      LLVM::SelectOp::create(*this, op.getValid(), advance(op.getBase(), op.getOffset()), harmless);
  const Value source =
      advance(base, (*this)(op.getValid()).select((*this)(op.getLaneOffset()), 0).wide());
  const Value destination = sharedPointer(op.getAddress());
  auto emit = [&]<typename Op>() {
    asVectorSlot(
        [&] { Op::create(*this, source, destination, 0, 0, symbols.copyScope, nullptr, nullptr); });
  };
  if (op.getSize() == 1)
    emit.operator()<ROCDL::GlobalLoadAsyncToLDSB8Op>();
  else if (op.getSize() == 4)
    emit.operator()<ROCDL::GlobalLoadAsyncToLDSB32Op>();
  else if (op.getSize() == 8)
    emit.operator()<ROCDL::GlobalLoadAsyncToLDSB64Op>();
  else
    emit.operator()<ROCDL::GlobalLoadAsyncToLDSB128Op>();
  return {};
}

Lowering::Values Lowering::lower(TensorCopyOp op) {
  constexpr int kValid = 1, kPadEnable = 1 << 20;
  // Added and not ORed in, it becomes part of the address that a loop steps on. It is hidden since
  // LLVM 22 crashes on flipping the top bit of a 64-bit select.
  const Int descriptorType = (*this)(hiddenConstant(getI64Type(), INT64_MIN));
  const Int global = integer<LLVM::PtrToIntOp>(getI64Type(), op.getBase()) + descriptorType +
                     (*this)(op.getOffset());
  // The address must come from the global, or LLVM deletes the global.
  const Int shared = integer<LLVM::PtrToIntOp>(getI32Type(), sharedPointer(op.getAddress()));
  // The ISA guide returns one "done" for each instruction, so a null descriptor counts too.
  // With a plain 1, LLVM would widen the condition in a vector register.
  const Int valid =
      op.getEnabled()
          ? (*this)(op.getEnabled()).select((*this)(hiddenConstant(getI32Type(), kValid)), 0)
          : i32(kValid);
  const Value addresses = words({valid, shared, global.toWidth(32), (global >> 32).toWidth(32)});

  using Shape = TensorCopyOp::Shape;
  const SmallVector<Shape> shapes = op.getShapes();
  auto chosen = [&](function_ref<int64_t(Shape)> field) {
    Int value = i32(field(shapes.front()));
    for (int index = 1; index < std::ssize(shapes); ++index)
      value = (*this)(op.getChoice()).equals(index).select(field(shapes[index]), value);
    return value;
  };
  Int flags = chosen([&](Shape shape) -> int64_t {
    if (op.getStore() || shape.pad == 0)
      return 0;
    return kPadEnable | (llvm::Log2_32(shape.bytes) - 3) << 22 | int64_t{shape.pad / 4 - 1} << 25;
  });
  if (op.getMulticast())
    flags = flags | ((*this)(op.getMulticast()) & 0xFFFF);
  // Sources differ on whether a store skips padding. A tile that includes the padding, over a
  // tensor that ends before it, is right either way.
  const Int tileBytes = chosen(
      [&](Shape shape) { return int64_t{shape.bytes + (op.getStore() ? shape.pad : 0)} << 16; });
  const Int tileLines = chosen([](Shape shape) { return shape.lines; });
  const Int bytes =
      (*this)(op.getBytes()).clamp(0, std::ranges::max(shapes, {}, &Shape::bytes).bytes);
  const Int lines =
      (*this)(op.getLines()).clamp(0, std::ranges::max(shapes, {}, &Shape::lines).lines);
  const Value shape = words({flags, bytes << 16, lines << 16, tileBytes, tileLines,
                             (*this)(op.getStride()), i32(0), i32(0)});
  asVectorSlot([&] {
    if (op.getStore())
      ROCDL::TensorStoreFromLDSD2Op::create(*this, addresses, shape, 0, nullptr, nullptr, nullptr);
    else
      ROCDL::TensorLoadToLDSD2Op::create(*this, addresses, shape, 0, nullptr, nullptr, nullptr);
  });
  return {};
}

Lowering::Values Lowering::lower(SharedReadOp op) {
  const Value pointer = sharedPointer(op.getAddress(), op.getOffset());
  if (op.getTransposed() && isMfma())
    return {ROCDL::ds_read_tr8_b64::create(*this, op.getType(), pointer, nullptr, symbols.copyScope,
                                           nullptr)};
  if (op.getTransposed())
    return {ROCDL::DsLoadTr8_B64::create(*this, op.getType(), pointer, nullptr, symbols.copyScope,
                                         nullptr)};
  auto load = LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()));
  load.setNoaliasScopesAttr(symbols.copyScope);
  return {load};
}

Lowering::Values Lowering::lower(SharedWriteOp op) {
  LLVM::StoreOp::create(*this, op.getValue(), sharedPointer(op.getAddress(), op.getOffset()),
                        byteSize(op.getValue().getType()))
      .setNoaliasScopesAttr(symbols.copyScope);
  return {};
}

Lowering::Values Lowering::lower(IndexLoadOp op) {
  // In the constant address space, a load that is the same in all lanes becomes a scalar load.
  const Value base =
      LLVM::AddrSpaceCastOp::create(*this, pointerType(kConstantSpace), op.getBase());
  const Value pointer = advance(base, (*this)(op.getIndex()).wide() * byteSize(op.getIndexType()));
  return {LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()))};
}

} // namespace tilegemm::tile

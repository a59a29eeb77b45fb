// Buffers, the lanes' copies and shared memory.
#include "Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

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

LLVM::GlobalOp Lowering::sharedMemory() {
  const std::string name = SymbolTable::getSymbolName(function).str() + ".shared";
  return global(name, [&] {
    return LLVM::GlobalOp::create(
        *this, LLVM::LLVMArrayType::get(getI8Type(), declaredSharedBytes(function)),
        /*isConstant=*/false, LLVM::Linkage::Internal, name, Attribute(), kChunkBytes,
        kSharedSpace);
  });
}

/// LLVM waits for every copy to LDS before any read that might see it. The kernel has its own,
/// counted waits, so copies are in this alias scope and shared accesses are outside it.
ArrayAttr Lowering::copyScope() {
  const StringAttr name = getStringAttr("copies");
  const auto domain = LLVM::AliasScopeDomainAttr::get(getContext(), getStringAttr("tile"), nullptr);
  return getArrayAttr(LLVM::AliasScopeAttr::get(getContext(), name, domain, nullptr));
}

Value Lowering::sharedPointer(Value address, int offset) {
  const InsertPoint here = saveInsertionPoint();
  // LLVM adds the start of shared memory where it finds this op. Among matrix instructions, that
  // addition would need its own change of register bank.
  if (kernel.spansBanks() && address.getDefiningOp() && address.getParentBlock() == here.getBlock())
    setInsertionPointAfterValue(address);
  const Value pointer = advance(LLVM::AddressOfOp::create(*this, sharedMemory()), address);
  restoreInsertionPoint(here);
  return offset == 0 ? pointer : advance(pointer, i32(offset));
}

Value Lowering::resourceOf(Value buffer) { return castTo(pointerType(kResourceSpace), buffer); }

/// A scalar register that LLVM knows nothing about, set outside the loop if there is one.
Value Lowering::hiddenConstant(Type type, int64_t value) {
  const InsertionGuard guard(*this);
  if (auto loop = dyn_cast<scf::ForOp>(getInsertionBlock()->getParentOp()))
    setInsertionPoint(loop);
  return tie(constant(type, value), "s", true);
}

/// A descriptor's words must lie in consecutive registers. If two descriptors shared a constant's
/// register, LLVM would rebuild them in every step of a loop, so each gets copies of its own.
Value Lowering::ownCopy(Value word) {
  const std::optional<int64_t> value = getConstantIntValue(word);
  const bool inLoop = isa<scf::ForOp>(getInsertionBlock()->getParentOp());
  return value && inLoop ? hiddenConstant(getI32Type(), *value) : word;
}

Lowering::Values Lowering::lower(BufferOp op) {
  const Value base = advance(op.getBase(), op.getOffset());
  const Value stride = constant(getI16Type(), 0), bound = (*this)(op.getBound()).wide();
  const Value resource =
      ROCDL::MakeBufferRsrcOp::create(*this, pointerType(kResourceSpace), base, stride, bound,
                                      isMfma() ? ownCopy(i32(kMfmaResourceFlags)) : i32(0));
  return {castTo(op.getType(), resource)};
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
                                       zero, copyScope(), nullptr, nullptr);
  return {};
}

Lowering::Values Lowering::lower(GatherLdsOp op) {
  // A load that is not valid must still count, so it reads the argument block, which always exists.
  const Value arguments =
      callIntrinsic(*this, "llvm.amdgcn.kernarg.segment.ptr", pointerType(kConstantSpace));
  const Value harmless = LLVM::AddrSpaceCastOp::create(*this, pointerType(kGlobalSpace), arguments);
  const Value base =
      LLVM::SelectOp::create(*this, op.getValid(), advance(op.getBase(), op.getOffset()), harmless);
  const Value source =
      advance(base, (*this)(op.getValid()).select((*this)(op.getLaneOffset()), 0).wide());
  const Value destination = sharedPointer(op.getAddress());
  auto emit = [&]<typename Op>() {
    asVectorSlot(
        [&] { Op::create(*this, source, destination, 0, 0, copyScope(), nullptr, nullptr); });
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

Lowering::Values Lowering::lower(SharedReadOp op) {
  const Value pointer = sharedPointer(op.getAddress(), op.getOffset());
  if (op.getTransposed() && isMfma())
    return {ROCDL::ds_read_tr8_b64::create(*this, op.getType(), pointer, nullptr, copyScope(),
                                           nullptr)};
  if (op.getTransposed())
    return {
        ROCDL::DsLoadTr8_B64::create(*this, op.getType(), pointer, nullptr, copyScope(), nullptr)};
  auto load = LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()));
  load.setNoaliasScopesAttr(copyScope());
  return {load};
}

Lowering::Values Lowering::lower(SharedWriteOp op) {
  LLVM::StoreOp::create(*this, op.getValue(), sharedPointer(op.getAddress(), op.getOffset()),
                        byteSize(op.getValue().getType()))
      .setNoaliasScopesAttr(copyScope());
  return {};
}

Lowering::Values Lowering::lower(IndexLoadOp op) {
  // In the constant address space, a load that is the same in all lanes becomes a scalar load.
  const Value base =
      LLVM::AddrSpaceCastOp::create(*this, pointerType(kConstantSpace), op.getBase());
  const Value pointer = advance(base, (*this)(op.getIndex()).wide() * byteSize(op.getIndexType()));
  return {LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()))};
}

} // namespace tilegemm::tile::rocdl

// Loads, stores, and copies by `cp.async` and by the TMA.
#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

/// The TMA's 128-byte swizzle repeats every 1024 bytes, and a box must start where it does.
constexpr int kSharedAlignment = 1024;

enum BufferField : uint8_t { Base, Offset, Bound };

std::string accessSuffix(int bytes) {
  return bytes <= 4 ? concat(".b", 8 * bytes) : concat(".v", bytes / 4, ".b32");
}

} // namespace

/// Only shared memory whose size is given at launch can pass 48 KiB. But someone else's launch
/// knows nothing of tile.shared_bytes, so there the size is in the code.
Value Lowering::sharedMemory() {
  const std::string name = SymbolTable::getSymbolName(function).str() + "_shared";
  const int bytes = isOwnKernel(function) ? 0 : declaredSharedBytes(function);
  return LLVM::AddressOfOp::create(*this, global(name, [&] {
    return LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), bytes),
                                  /*isConstant=*/false,
                                  bytes == 0 ? LLVM::Linkage::External : LLVM::Linkage::Internal,
                                  name, Attribute(), kSharedAlignment, kSharedSpace);
  }));
}

/// A wave-level address as PTX takes it.
Int Lowering::shared(Value address) {
  return integer<LLVM::PtrToIntOp>(getI32Type(), sharedMemory()) + (*this)(address);
}

Type loweredBufferType(MLIRContext *context) {
  return LLVM::LLVMStructType::getLiteral(
      context, {LLVM::LLVMPointerType::get(context, kGlobalSpace), IntegerType::get(context, 64),
                IntegerType::get(context, 32)});
}

Lowering::Values Lowering::lower(BufferOp op) {
  Value fields = LLVM::PoisonOp::create(*this, loweredBufferType(getContext()));
  for (auto [index, operand] : llvm::enumerate(op->getOperands()))
    fields = LLVM::InsertValueOp::create(*this, fields, operand, static_cast<int64_t>(index));
  return {castTo(op.getType(), fields)};
}

Value Lowering::bufferField(Value buffer, int64_t index) {
  return LLVM::ExtractValueOp::create(*this, castTo(loweredBufferType(getContext()), buffer),
                                      index);
}

Int Lowering::isInside(Value buffer, Value offset) {
  return (*this)(offset).isBelow((*this)(bufferField(buffer, Bound)));
}

/// Right only for an offset inside the bound. An offset is often `select(valid, x + constant,
/// 2^31)`. The predicate has the mask, and the instruction can hold the constant, so neighbouring
/// accesses can share the registers for x.
Value Lowering::addressIn(Value buffer, Value offset) {
  APInt constant;
  auto unmask = [&] {
    if (auto mask = offset.getDefiningOp<arith::SelectOp>();
        mask && matchPattern(mask.getFalseValue(), m_ConstantInt(&constant)) &&
        constant.isNegative())
      offset = mask.getTrueValue();
  };
  unmask();
  int64_t immediate = 0;
  if (auto sum = offset.getDefiningOp<arith::AddIOp>();
      sum && matchPattern(sum.getRhs(), m_ConstantInt(&constant)) && constant.isNonNegative()) {
    offset = sum.getLhs();
    immediate = constant.getSExtValue();
    unmask();
  }
  const Value start = advance(bufferField(buffer, Base), bufferField(buffer, Offset));
  return advance(advance(start, arith::ExtSIOp::create(*this, getI64Type(), offset)),
                 i64(immediate));
}

Lowering::Values Lowering::lower(BufferLoadOp op) {
  const Value pointer = addressIn(op.getBuffer(), op.getOffset());
  const int bytes = byteSize(op.getType());
  const SmallVector<Type> types(std::max(bytes / 4, 1), bytes < 4 ? getI16Type() : getI32Type());
  const size_t count = types.size();
  std::string text;
  for (size_t index = 0; index < count; ++index)
    text += concat("mov.b", bytes < 4 ? 16 : 32, " $", index, ", 0; ");
  text += concat("@$", count + 1, " ld.global", accessSuffix(bytes), " ", listOf(0, count), ", [$",
                 count, "];");
  const Value inside = isInside(op.getBuffer(), op.getOffset());
  const Values words = ptx(text, {pointer, inside}, types);
  if (count == 1)
    return {reinterpret((*this)(words.front()).toWidth(8 * bytes), op.getType())};
  const auto type = VectorType::get(std::ssize(words), getI32Type());
  return {reinterpret(vector::FromElementsOp::create(*this, type, words), op.getType())};
}

Lowering::Values Lowering::lower(BufferStoreOp op) {
  Values operands{isInside(op.getBuffer(), op.getOffset()),
                  addressIn(op.getBuffer(), op.getOffset())};
  operands.append(toWords(op.getValue()));
  const char *add = operands.size() == 3 ? "@$0 red.global.add.f32 [$1], $2;"
                                         : "@$0 red.global.add.v2.f32 [$1], {$2, $3};";
  ptx(op.getAtomicAdd() ? add
                        : concat("@$0 st.global", accessSuffix(byteSize(op.getValue().getType())),
                                 " [$1], ", listOf(2, operands.size() - 2), ";"),
      operands);
  return {};
}

Lowering::Values Lowering::lower(GatherLdsOp op) {
  const Value own = (*this)(op.getLaneOffset()).wide();
  const Value from = op.getLaneFirst() ? advance(advance(op.getBase(), own), op.getOffset())
                                       : advance(advance(op.getBase(), op.getOffset()), own);
  ptx(concat("cp.async", op.getSize() == kChunkBytes ? ".cg" : ".ca", ".shared.global [$0], [$1], ",
             op.getSize(), ", $2;"),
      Values{shared(op.getAddress()), from, (*this)(op.getValid()).select(op.getSize(), 0)});
  return {};
}

Lowering::Values Lowering::lower(GatherWordOp op) {
  return ptx("cp.async.ca.shared.global [$0], [$1], 4, $2;",
             Values{shared(op.getAddress()), advance(op.getBase(), op.getOffset()), op.getBytes()});
}

Lowering::Values Lowering::lower(SharedReadOp op) {
  const Value pointer = advance(advance(sharedMemory(), op.getAddress()), i32(op.getOffset()));
  return {LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()))};
}

Lowering::Values Lowering::lower(SharedWriteOp op) {
  const Value pointer = advance(advance(sharedMemory(), op.getAddress()), i32(op.getOffset()));
  LLVM::StoreOp::create(*this, op.getValue(), pointer, byteSize(op.getValue().getType()));
  return {};
}

Lowering::Values Lowering::lower(IndexLoadOp op) {
  // Not an invariant load, which could move above the wait for the kernel that writes the tensor.
  const Int offset = (*this)(op.getIndex()).wide() * byteSize(op.getIndexType());
  return {LLVM::LoadOp::create(*this, op.getType(), advance(op.getBase(), offset))};
}

Lowering::Values Lowering::lower(MatrixWriteOp op) {
  Values operands{shared(op.getAddress())};
  operands.append(toWords(op.getValue()));
  ptx("stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};", operands);
  return {};
}

Lowering::Values Lowering::lower(BoxLoadOp op) {
  const int everyone = (1 << config.clusterSize()) - 1;
  ptxOnce(concat("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes",
                 op.getMulticast() ? ".multicast::cluster" : "", " [$0], [$1, {$2, $3, $4}], [$5]",
                 op.getMulticast() ? concat(", ", everyone) : "", ";"),
          Values{shared(op.getAddress()), castTo(pointerType(0), op.getMap()), op.getByte(),
                 op.getRow(), op.getPlane(), fullBarrier(op.getPipe())});
  return {};
}

Lowering::Values Lowering::lower(BoxPrefetchOp op) {
  ptxOnce("cp.async.bulk.prefetch.tensor.3d.L2.global [$0, {$1, $2, $3}];",
          Values{castTo(pointerType(0), op.getMap()), op.getByte(), op.getRow(), op.getPlane()});
  return {};
}

Lowering::Values Lowering::lower(BoxStoreOp op) {
  // The TMA reads shared memory by a path of its own, which sees ordinary writes only after this.
  ptx("fence.proxy.async.shared::cta;", {});
  syncWave();
  when(op.getValid(), [&] {
    const bool adds = op.getAtomicAdd();
    const Value column = (*this)(op.getByte()) / (adds ? byteSize(getF32Type()) : 1);
    ptxOnce(concat(adds ? "cp.reduce" : "cp", ".async.bulk.tensor.3d.global.shared::cta",
                   adds ? ".add" : "", ".bulk_group [$0, {$1, $2, $3}], [$4];"),
            Values{castTo(pointerType(0), op.getMap()), column, op.getRow(), op.getPlane(),
                   shared(op.getAddress())});
  });
  ptx("cp.async.bulk.commit_group;", {});
  return {};
}

} // namespace tilegemm::tile::nvvm

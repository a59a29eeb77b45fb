// The matrix instructions: a warp group's `wgmma`, and one warp's `mma`.
#include "Lowering.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

/// In bytes.
constexpr int kInstructionK = 32;
/// A matrix descriptor's upper half: a swizzle of 128 bytes, and 1024 bytes between runs of 8 rows.
constexpr int64_t kDescriptorLayout = int64_t{0x40000040} << 32;
constexpr int kDescriptorAddressMask = 0x3FFFF;

std::string formatName(Type type) {
  return concat(".", nameOf(toElementType(type).value_or(ElementType::E4M3)));
}

} // namespace

Int Lowering::descriptorOf(Value address, int byte) {
  const Int base = shared(i32(0)) & kDescriptorAddressMask;
  return ((base + (*this)(address)) / kChunkBytes + byte / kChunkBytes).wide() | kDescriptorLayout;
}

template <typename Op>
Lowering::Values Lowering::startProduct(Op op, ValueRange reused, bool accumulates) {
  const auto count = static_cast<size_t>(op.getType().getNumElements());
  Values descriptors;
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  for (int k = 0; k < op.getK(); k += kInstructionK) {
    const size_t first = count + descriptors.size();
    for (const Value address : {op.getTall(), op.getWide()})
      descriptors.push_back(descriptorOf(address, k));
    text += concat("wgmma.mma_async.sync.aligned.m64n", 2 * count, "k32.f32",
                   formatName(op.getTallFormat()), formatName(op.getWideFormat()), " ",
                   listOf(0, count), ", $", first, ", $", first + 1,
                   k == 0 && !accumulates ? ", 0" : ", 1", ", 1, 1;\n\t");
  }
  text += "wgmma.commit_group.sync.aligned;";
  return ptx(text, descriptors, SmallVector<Type>(count, getF32Type()), reused);
}

/// The results pass through the wait, or LLVM could move a use of them above it.
Lowering::Values Lowering::awaitProduct(VectorType type, ValueRange pending) {
  const Values results = ptx("wgmma.wait_group.sync.aligned 0;", {}, pending.getTypes(), pending);
  return {vector::FromElementsOp::create(*this, type, results)};
}

Lowering::Values Lowering::lower(GroupMmaOp op) {
  return awaitProduct(op.getType(), startProduct(op, {}, /*accumulates=*/false));
}

Lowering::Values Lowering::lower(GroupMmaStartOp op) {
  const Values reused = op.getReused() ? elementsOf(*this, op.getReused()) : Values();
  return {vector::FromElementsOp::create(*this, op.getType(),
                                         startProduct(op, reused, op.getAccumulates()))};
}

Lowering::Values Lowering::lower(RegisterMmaStartOp op) {
  constexpr size_t kWords = 4;
  const auto count = static_cast<size_t>(op.getType().getNumElements());
  const bool isWide = byteSize(op.getTallFormat()) == 2, adds = op.getAcc() && !op.getRestart();
  const Values tall = elementsOf(*this, op.getTall());
  Values operands;
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  for (size_t word = 0; word < tall.size(); word += kWords) {
    const size_t first = count + operands.size();
    llvm::append_range(operands, ArrayRef(tall).slice(word, kWords));
    operands.push_back(descriptorOf(op.getWide(), static_cast<int>(word / kWords) * kInstructionK));
    text += concat("wgmma.mma_async.sync.aligned.m64n", 2 * count, isWide ? "k16" : "k32", ".f32",
                   formatName(op.getTallFormat()), formatName(op.getWideFormat()), " ",
                   listOf(0, count), ", ", listOf(first, kWords), ", $", first + kWords,
                   word == 0 && !adds ? ", 0" : ", 1", isWide ? ", 1, 1, 0;\n\t" : ", 1, 1;\n\t");
  }
  text += "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 1;";
  const Values sums = ptx(text, operands, SmallVector<Type>(count, getF32Type()),
                          op.getAcc() ? elementsOf(*this, op.getAcc()) : Values());
  return {vector::FromElementsOp::create(*this, op.getType(), sums)};
}

Lowering::Values Lowering::lower(GroupMmaWaitOp op) {
  return awaitProduct(op.getType(), elementsOf(*this, op.getPending()));
}

Lowering::Values Lowering::lower(WarpMmaOp op) {
  Values operands = elementsOf(*this, op.getTall());
  operands.append(elementsOf(*this, op.getWide()));
  const std::string format = formatName(op.getFormat());
  const Values before = elementsOf(*this, op.getAcc());
  const Values sums =
      ptx(concat("mma.sync.aligned.m16n8k16.row.col.f32", format, format, ".f32 ", listOf(0, 4),
                 ", ", listOf(4, 4), ", ", listOf(8, 2), ", ", listOf(0, 4), ";"),
          operands, ValueRange(before).getTypes(), before);
  return {vector::FromElementsOp::create(*this, op.getType(), sums)};
}

} // namespace tilegemm::tile::nvvm

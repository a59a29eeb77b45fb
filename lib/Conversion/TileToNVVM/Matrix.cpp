// The warp group's matrix instruction, `wgmma`.
#include "Lowering.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

constexpr int kInstructionK = 32;
/// A matrix descriptor's upper half: a swizzle of 128 bytes, and 1024 bytes between runs of 8 rows.
constexpr int64_t kDescriptorLayout = int64_t{0x40000040} << 32;
constexpr int kDescriptorAddressMask = 0x3FFFF;

std::string formatName(Type type) { return isa<Float8E5M2Type>(type) ? ".e5m2" : ".e4m3"; }

} // namespace

template <typename Op>
Lowering::Values Lowering::startProduct(Op op, ValueRange reused, bool accumulates) {
  const auto count = static_cast<size_t>(op.getType().getNumElements());
  const Int base = shared(i32(0)) & kDescriptorAddressMask;
  Values descriptors;
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  for (int k = 0; k < op.getK(); k += kInstructionK) {
    const size_t first = count + descriptors.size();
    for (const Value address : {op.getTall(), op.getWide()})
      descriptors.push_back(((base + (*this)(address)) / kChunkBytes + k / kChunkBytes).wide() |
                            kDescriptorLayout);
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

Lowering::Values Lowering::lower(GroupMmaWaitOp op) {
  return awaitProduct(op.getType(), elementsOf(*this, op.getPending()));
}

} // namespace tilegemm::tile::nvvm

// gfx1250's Tensor Data Mover (TDM). One instruction copies a tile, which a descriptor in up to
// four groups of scalar registers describes. These are the words that we set, low half first:
//
//   group 0:  valid | LDS address | global address, with the type in its top bits (two words)
//   group 1:  multicast, padding | 0, bytes left | 0, lines left | 0, tile bytes
//             | tile lines, tile planes | line stride | 0, plane stride (the last 48 bits)
//   group 2:  planes left | 0 | 0 | 0
#include "Lowering.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {

Value Lowering::words(ArrayRef<Int> values) {
  const Values copies = llvm::map_to_vector(values, [&](Int word) { return ownCopy(word); });
  return vector::FromElementsOp::create(*this, VectorType::get(std::ssize(values), getI32Type()),
                                        copies);
}

Value Lowering::addressGroup(TensorCopyOp op) {
  constexpr int kValid = 1;
  // Added and not ORed in, the type becomes part of the address that a loop steps on. It is hidden
  // since LLVM 22 crashes on flipping the top bit of a 64-bit select.
  const Int descriptorType = (*this)(hiddenConstant(getI64Type(), INT64_MIN));
  const Int global = integer<LLVM::PtrToIntOp>(getI64Type(), op.getBase()) + descriptorType +
                     (*this)(op.getOffset());
  // LLVM does not know that the TDM touches LDS, and deletes a global whose address is not taken.
  const Int shared = integer<LLVM::PtrToIntOp>(getI32Type(), sharedPointer(op.getAddress()));
  // The ISA guide returns one "done" for each instruction, so a null descriptor counts too.
  // With a plain 1, LLVM would widen the condition in a vector register.
  const Int valid =
      op.getEnabled()
          ? (*this)(op.getEnabled()).select((*this)(hiddenConstant(getI32Type(), kValid)), 0)
          : i32(kValid);
  return words({valid, shared, global.toWidth(32), (global >> 32).toWidth(32)});
}

Value Lowering::shapeGroup(TensorCopyOp op) {
  constexpr int kPadEnable = 1 << 20;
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
  const bool hasPlanes = op.getPlanesInTile() != nullptr;
  const Int planes = hasPlanes ? (*this)(op.getPlanesInTile()) : i32(0);
  const Int planeStride = hasPlanes ? (*this)(op.getPlaneStride()) : i64(0);
  return words({flags, bytes << 16, lines << 16, tileBytes, tileLines | planes << 16,
                (*this)(op.getStride()), planeStride.toWidth(32) << 16,
                (planeStride >> 16).toWidth(32)});
}

Lowering::Values Lowering::lower(TensorCopyOp op) {
  const Value addresses = addressGroup(op), shape = shapeGroup(op);
  auto emit = [&]<typename Op>(auto... moreGroups) {
    asVectorSlot(
        [&] { Op::create(*this, addresses, shape, moreGroups..., 0, nullptr, nullptr, nullptr); });
  };
  if (op.getStore()) {
    emit.operator()<ROCDL::TensorStoreFromLDSD2Op>();
  } else if (!op.getPlanesInTile()) {
    emit.operator()<ROCDL::TensorLoadToLDSD2Op>();
  } else {
    const Int zero = i32(0);
    const Value third = words({(*this)(op.getPlanesRemaining()).atLeast(0), zero, zero, zero});
    emit.operator()<ROCDL::TensorLoadToLDSOp>(third, words({zero, zero, zero, zero}));
  }
  return {};
}

} // namespace tilegemm::tile::rocdl

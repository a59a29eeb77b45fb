#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifySize(Operation *op, int size, ArrayRef<int> allowed) {
  if (llvm::is_contained(allowed, size))
    return success();
  return op->emitOpError() << "has size " << size << "; allowed: " << allowed;
}

} // namespace

LogicalResult WaitCountOp::verify() {
  if (!getCopies() && !getTensors() && !getShared())
    return emitOpError("needs a count of copies, tensors or shared");
  return success();
}

LogicalResult BufferStoreOp::verify() {
  if (getAtomicAdd() && !getValue().getType().isF32())
    return emitOpError() << "adds " << getValue().getType() << " atomically; allowed: f32";
  return success();
}

LogicalResult BufferLoadLdsOp::verify() { return verifySize(*this, getSize(), {1, 2, 4, 16}); }

LogicalResult GatherLdsOp::verify() { return verifySize(*this, getSize(), {1, 4, 8, 16}); }

LogicalResult TensorCopyOp::verify() {
  if (getStore() && getMulticast())
    return emitOpError("cannot multicast a store");
  if (getPad() == 0)
    return success();
  if (getPad() % 4 != 0 || getPad() < 8)
    return emitOpError() << "has pad " << getPad() << "; allowed: 0, or a multiple of 4 from 8";
  if (!getStore() &&
      (!llvm::isPowerOf2_32(getTileBytes()) || getTileBytes() < 16 || getTileBytes() > 1024))
    return emitOpError() << "pads lines of " << getTileBytes()
                         << " bytes; allowed for a load: a power of two from 16 to 1024";
  return success();
}

LogicalResult SharedReadOp::verify() {
  if (getTransposed() && getType() != VectorType::get(2, getAddress().getType()))
    return emitOpError() << "transposes " << getType() << "; allowed: vector<2xi32>";
  return success();
}

LogicalResult SwizzleOp::verify() {
  if (getBits().size() > 8 || llvm::any_of(getBits(), [](int bit) { return bit < -1 || bit > 15; }))
    return emitOpError() << "has bits [" << getBits() << "]; allowed: up to 8, each from -1 to 15";
  return success();
}

LogicalResult ScaledMmaOp::verify() {
  const int64_t accumulators = getType().getNumElements();
  if (accumulators != 4 && accumulators != 8)
    return emitOpError() << "has " << accumulators << " accumulators a lane; allowed: 4 or 8";
  if (!getScales().empty() && getScales().size() != 2)
    return emitOpError() << "has " << getScales().size() << " scales; allowed: 0 or 2";
  auto verifyOperand = [&](StringRef name, VectorType type, Type format) -> LogicalResult {
    const int64_t allowed = accumulators * format.getIntOrFloatBitWidth() / 4;
    if (type.getNumElements() == allowed)
      return success();
    return emitOpError() << "has " << type.getNumElements() << " registers in " << name
                         << "; allowed for " << format << ": " << allowed;
  };
  return success(succeeded(verifyOperand("a", getA().getType(), getAFormat())) &&
                 succeeded(verifyOperand("b", getB().getType(), getBFormat())));
}

} // namespace tilegemm::tile

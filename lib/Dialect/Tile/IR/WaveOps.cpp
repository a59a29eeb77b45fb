#include "Verifiers.h"

#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

LogicalResult verifySize(Operation *op, int size, ArrayRef<int> allowed) {
  if (llvm::is_contained(allowed, size))
    return success();
  return op->emitOpError() << "has size " << size << "; allowed: " << allowed;
}

LogicalResult verifyPacking(Operation *op, VectorType values, Type format, IntegerType word) {
  const int64_t bits = values.getNumElements() * format.getIntOrFloatBitWidth();
  if (bits < 8 || bits > 32)
    return op->emitOpError() << "has " << values.getNumElements() << " elements of " << format
                             << ", which take " << bits << " bits; allowed: 8 to 32 bits";
  if (word.getWidth() != bits)
    return op->emitOpError() << "keeps " << values.getNumElements() << " elements of " << format
                             << " in " << word << "; allowed: i" << bits;
  return success();
}

} // namespace

LogicalResult WaitCountOp::verify() {
  if (!getCopies() && !getTensors() && !getShared())
    return emitOpError("needs a count of copies, tensors or shared");
  return success();
}

LogicalResult BufferStoreOp::verify() {
  const Type type = getValue().getType(), f32 = Float32Type::get(getContext());
  if (getAtomicAdd() && type != f32 && type != VectorType::get(2, f32))
    return emitOpError() << "adds " << type << " atomically; allowed: f32 or vector<2xf32>";
  return success();
}

LogicalResult BufferLoadLdsOp::verify() { return verifySize(*this, getSize(), {1, 2, 4, 16}); }

LogicalResult GatherLdsOp::verify() { return verifySize(*this, getSize(), {1, 4, 8, 16}); }

SmallVector<TensorCopyOp::Shape> TensorCopyOp::getShapes() {
  SmallVector<Shape> shapes{{getTileLines(), getTileBytes(), getPad()}};
  const ArrayRef<int> others = getOtherTiles().value_or(ArrayRef<int>());
  for (size_t first = 0; first + 2 < others.size(); first += 3)
    shapes.push_back({others[first], others[first + 1], others[first + 2]});
  return shapes;
}

LogicalResult TensorCopyOp::verify() {
  if (getStore() && getMulticast())
    return emitOpError("cannot multicast a store");
  const int planeOperands =
      3 - llvm::count(ArrayRef<Value>{getPlanesInTile(), getPlanesRemaining(), getPlaneStride()},
                      Value());
  if (planeOperands != 0 && (getStore() || planeOperands != 3))
    return emitOpError() << "has " << planeOperands
                         << " operands for planes; allowed: none, or all three for a load";
  if (APInt planes; getPlanesInTile() && matchPattern(getPlanesInTile(), m_ConstantInt(&planes)) &&
                    (planes.isZero() || !planes.isIntN(16)))
    return emitOpError() << "has a tile of " << planes.getSExtValue()
                         << " planes; allowed: 1 to 65535";
  const std::optional<ArrayRef<int>> others = getOtherTiles();
  if (others.has_value() != (getChoice() != nullptr) ||
      (others && (getStore() || others->size() % 3 != 0)))
    return emitOpError("has other tiles or a choice; allowed: both, for a load, with lines, bytes "
                       "and pad for each tile");
  for (const auto [lines, bytes, pad] : getShapes()) {
    if (lines < 1 || lines > 65535 || bytes < 1 || bytes > 32768)
      return emitOpError() << "has a tile of " << lines << " lines of " << bytes
                           << " bytes; allowed: 1 to 65535 lines of 1 to 32768";
    if (pad == 0)
      continue;
    if (pad % 4 != 0 || pad < 8 || pad > 512)
      return emitOpError() << "has pad " << pad << "; allowed: 0, or a multiple of 4 from 8 to 512";
    if (!getStore() && (!llvm::isPowerOf2_32(bytes) || bytes < 16 || bytes > 1024))
      return emitOpError() << "pads lines of " << bytes
                           << " bytes; allowed for a load: a power of two from 16 to 1024";
  }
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

LogicalResult LaneSwapOp::verify() {
  if (!llvm::isPowerOf2_32(getDistance()))
    return emitOpError() << "has distance " << getDistance() << "; allowed: a power of two";
  return success();
}

void PackOp::build(OpBuilder &builder, OperationState &state, Value value, Type format) {
  const int64_t count = cast<VectorType>(value.getType()).getNumElements();
  build(builder, state, builder.getIntegerType(count * format.getIntOrFloatBitWidth()), value,
        format);
}

LogicalResult PackOp::verify() {
  return verifyPacking(*this, getValue().getType(), getFormat(), getType());
}

void UnpackOp::build(OpBuilder &builder, OperationState &state, Value value, Type format) {
  const int64_t count = value.getType().getIntOrFloatBitWidth() / format.getIntOrFloatBitWidth();
  build(builder, state, VectorType::get(count, builder.getF32Type()), value, format);
}

LogicalResult UnpackOp::verify() {
  return verifyPacking(*this, getType(), getFormat(), getValue().getType());
}

int WidenOp::getCount() {
  return 8 * byteSize(getType()) / static_cast<int>(getTo().getIntOrFloatBitWidth());
}

LogicalResult WidenOp::verify() {
  const auto bits = static_cast<int>(getFrom().getIntOrFloatBitWidth());
  if (getFrom().getIntOrFloatBitWidth() == getTo().getIntOrFloatBitWidth() || getCount() > 8)
    return emitOpError() << "makes " << getCount() << " elements of " << getTo() << " from "
                         << getFrom() << "; allowed: up to 8, of a wider type";
  if (getPower() && !getTo().isBF16())
    return emitOpError() << "has a power for " << getTo() << "; allowed: for bf16";
  return verifyEqual(*this, "words", static_cast<int>(getWords().size()),
                     (getCount() * bits + 31) / 32);
}

std::optional<BlockFormat> ScaledMmaOp::getBlockFormat() {
  const bool isFine = getScales().size() == 4;
  const bool isPower =
      getScaleFormatAttr() ? isa<Float8E8M0FNUType>(getScaleFormatAttr().getValue()) : !isFine;
  if (isPower && !isFine)
    return std::nullopt;
  return BlockFormat{.element = toElementType(getAFormat()).value_or(ElementType::F32),
                     .scale = isPower ? ElementType::E8M0 : ElementType::E4M3,
                     .block = isFine ? 16 : 32};
}

LogicalResult ScaledMmaOp::verify() {
  const bool isWide =
      std::max(getAFormat().getIntOrFloatBitWidth(), getBFormat().getIntOrFloatBitWidth()) == 16;
  if (isWide && (getAFormat() != getBFormat() || !getScales().empty()))
    return emitOpError() << "multiplies " << getAFormat() << " by " << getBFormat() << " with "
                         << getScales().size()
                         << " scales; allowed with 16 bits: one type, and no scales";
  const bool paired = getType().getNumElements() == 16 && isa<Float4E2M1FNType>(getAFormat()) &&
                      isa<Float4E2M1FNType>(getBFormat());
  const int64_t accumulators = getType().getNumElements() / (paired ? 2 : 1);
  if (accumulators != 4 && accumulators != 8)
    return emitOpError() << "has " << accumulators
                         << " accumulators a lane; allowed: 4 or 8, or 16 for two FP4 operands";
  if (!getScales().empty() && getScales().size() != 2 &&
      (getScales().size() != 4 || getAFormat() != getBFormat()))
    return emitOpError() << "has " << getScales().size()
                         << " scales; allowed: 0 or 2, or 4 for two operands of one type";
  if (getScaleFormat() && (getScales().empty() || getAFormat() != getBFormat()))
    return emitOpError("has a scale_format; allowed: with scales, and two operands of one type");
  auto verifyOperand = [&](StringRef name, VectorType type, Type format,
                           int atoms) -> LogicalResult {
    const int64_t allowed =
        isWide ? accumulators : atoms * accumulators * format.getIntOrFloatBitWidth() / 4;
    if (type.getNumElements() == allowed)
      return success();
    return emitOpError() << "has " << type.getNumElements() << " registers in " << name
                         << "; allowed for " << format << ": " << allowed;
  };
  return success(succeeded(verifyOperand("a", getA().getType(), getAFormat(), 1)) &&
                 succeeded(verifyOperand("b", getB().getType(), getBFormat(), paired ? 2 : 1)));
}

} // namespace tilegemm::tile

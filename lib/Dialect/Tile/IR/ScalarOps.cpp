// Which ops of arith and math a kernel may hold. lib/Conversion/TileToLLVM lowers them.
#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// LLVM's NVPTX back end would call a library to convert a wider integer to or from a float.
constexpr unsigned kWidestBesideFloat = 64;
constexpr unsigned kWidestInteger = 128;

/// The others are approximations, which are built from f32 instructions.
constexpr std::array<StringLiteral, 15> kExactMath{
    "absf",  "ceil",     "clampf", "copysign",  "floor", "fma",  "isfinite", "isinf",
    "isnan", "isnormal", "round",  "roundeven", "rsqrt", "sqrt", "trunc"};

bool isNarrow(Type type) { return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 8; }

bool isKnownScalar(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.getWidth() >= 1 && integer.getWidth() <= kWidestInteger;
  return isa<IndexType, Float64Type, Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType,
             Float8E5M2Type, Float4E2M1FNType, Float8E8M0FNUType>(type);
}

LogicalResult verifyType(Operation *op, Type type, bool allowsVectors) {
  auto vector = dyn_cast<VectorType>(type);
  if (isKnownScalar(vector && allowsVectors && !vector.isScalable() ? vector.getElementType()
                                                                    : type))
    return success();
  return op->emitOpError() << "has a value of type " << type << "; allowed: "
                           << (allowsVectors ? "scalars and fixed vectors" : "scalars")
                           << " of f64, f32, f16, bf16, f8E4M3FN, f8E5M2, f4E2M1FN, f8E8M0FNU, "
                           << "index or integers of up to " << kWidestInteger << " bits";
}

/// `types` are the element types of the op's operands and results.
LogicalResult verifyFloats(Operation *op, ArrayRef<Type> types) {
  const bool hasF64 = llvm::any_of(types, llvm::IsaPred<Float64Type>);
  const bool isF32Only = op->getName().getDialectNamespace() == "math"
                             ? !llvm::is_contained(kExactMath, op->getName().stripDialect())
                             : isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
  if (hasF64 && isF32Only)
    return op->emitOpError("works on f64; allowed: f32 or a narrower float");
  if (hasF64 && isNarrow(types.back()))
    return op->emitOpError() << "rounds f64 to " << types.back()
                             << "; allowed: from f32, f16 or bf16";
  if (isa<Float8E8M0FNUType>(types.back()) &&
      !isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp, arith::TruncFOp>(op))
    return op->emitOpError("computes an f8E8M0FNU, which has no sign and no zero; allowed: "
                           "arith.constant, arith.bitcast, arith.select and arith.truncf");
  return success();
}

LogicalResult verifyIntegers(Operation *op, ArrayRef<Type> types) {
  const bool isPower = op->getName().getStringRef() == "math.ipowi";
  const bool isLimited = isPower || llvm::any_of(types, llvm::IsaPred<FloatType>);
  for (const Type type : types) {
    if (type.isIndex() && (isPower || isa<arith::AddUIExtendedOp>(op)))
      return op->emitOpError("works on index; allowed: an integer of a stated width");
    if (isLimited && type.isInteger() && type.getIntOrFloatBitWidth() > kWidestBesideFloat)
      return op->emitOpError() << "works on " << type << "; allowed: integers of up to "
                               << kWidestBesideFloat << " bits";
  }
  return success();
}

LogicalResult verifyRounding(Operation *op) {
  const auto mode = op->getAttrOfType<arith::RoundingModeAttr>("roundingmode");
  const arith::RoundingMode allowed = isa<Float8E8M0FNUType>(getElementTypeOrSelf(op->getResult(0)))
                                          ? arith::RoundingMode::toward_zero
                                          : arith::RoundingMode::to_nearest_even;
  if (!mode || mode.getValue() == allowed)
    return success();
  return op->emitOpError() << "rounds " << stringifyEnum(mode.getValue())
                           << "; allowed: " << stringifyEnum(allowed);
}

LogicalResult verifyArithmetic(Operation *op, bool allowsVectors) {
  const StringRef dialect = op->getName().getDialectNamespace();
  if (!op->isRegistered() || (dialect != "arith" && dialect != "math"))
    return op->emitOpError("is no scalar arithmetic; allowed: the ops of arith and math");
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type &type : types) {
    if (failed(verifyType(op, type, allowsVectors)))
      return failure();
    type = getElementTypeOrSelf(type);
  }
  return success(succeeded(verifyFloats(op, types)) && succeeded(verifyIntegers(op, types)) &&
                 succeeded(verifyRounding(op)));
}

} // namespace

LogicalResult verifyScalarOp(Operation *op) { return verifyArithmetic(op, false); }

LogicalResult verifyElementwiseOp(Operation *op) { return verifyArithmetic(op, true); }

} // namespace tilegemm::tile

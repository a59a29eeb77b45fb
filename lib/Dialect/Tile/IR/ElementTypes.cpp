// The builtin types that the dialect works with.
#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilegemm::tile {

bool isGlobalPointer(Type type) {
  auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
  return pointer && pointer.getAddressSpace() == 1;
}

int byteSize(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return static_cast<int>((vector ? vector.getNumElements() : 1) *
                          getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8);
}

bool isLaneData(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (vector && (vector.getRank() != 1 || vector.isScalable() || vector.getNumElements() > 16))
    return false;
  const Type element = vector ? vector.getElementType() : type;
  const bool known = isa<BFloat16Type, Float16Type, Float32Type>(element) ||
                     element.isSignlessInteger(8) || element.isSignlessInteger(16) ||
                     element.isSignlessInteger(32);
  return known && llvm::is_contained({1, 2, 4, 8, 16}, byteSize(type));
}

Type toMlirType(MLIRContext *context, ElementType type) {
  switch (type) {
  case ElementType::E4M3:
    return Float8E4M3FNType::get(context);
  case ElementType::E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::E2M1:
    return Float4E2M1FNType::get(context);
  case ElementType::E8M0:
    return Float8E8M0FNUType::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::I32:
  case ElementType::I64:
    break;
  }
  return IntegerType::get(context, bitWidth(type));
}

std::optional<ElementType> toElementType(Type type) {
  for (size_t index = 0; index < Names<ElementType>::all.size(); ++index)
    if (toMlirType(type.getContext(), static_cast<ElementType>(index)) == type)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

} // namespace tilegemm::tile

#include "Operands.h"

#include "tilegemm/Support/Math.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int kWordBytes = 4;
constexpr int64_t kGlobalAddressSpace = 1;

bool isGlobalMemory(Attribute space) {
  if (const auto named = dyn_cast_or_null<gpu::AddressSpaceAttr>(space))
    return named.getValue() == gpu::AddressSpace::Global;
  const auto number = dyn_cast_or_null<IntegerAttr>(space);
  return !space || (number && number.getValue() == kGlobalAddressSpace);
}

int64_t mostStrideBytes(const TensorSpec &tensor, Field field) {
  if (field == Field::KStride)
    return kMaxScaleKStrideBytes;
  if (field == Field::GroupStride)
    return std::numeric_limits<int64_t>::max() / 8;
  return isScaleStorage(tensor.storage) ? kMaxScaleRowStrideBytes : kMaxRowStrideBytes;
}

/// `spanned` is the elements that the axes behind this one cover, or at least 1 if that is dynamic.
Result<> verifyStride(const TensorSpec &tensor, std::optional<Field> field, int64_t stride,
                      int64_t spanned, bool isSpanKnown) {
  const bool mustNotOverlap = !isScaleStorage(tensor.storage) &&
                              (field != Field::GroupStride || tensor.access != Access::Read);
  const int64_t least = mustNotOverlap ? spanned : tensor.access != Access::Read;
  if (!field && isSpanKnown && stride != spanned)
    return fail(tensor.name, " has a stride of ", stride,
                "; allowed on a contiguous axis: ", spanned);
  const int64_t most =
      mostStrideBytes(tensor, field.value_or(Field::GroupStride)) * 8 / bitWidth(tensor.type);
  if (stride < least || stride > most)
    return fail(tensor.name, " has a stride of ", stride, "; allowed: ", least,
                field == Field::GroupStride ? " or more" : concat(" to ", most));
  return {};
}

} // namespace

TypedValue<ShapedType> findTensor(const NamedTensors &tensors, StringRef name) {
  for (const auto &[given, tensor] : tensors)
    if (given == name)
      return tensor;
  return nullptr;
}

void appendTensors(NamedTensors &tensors, ArrayRef<std::pair<StringRef, Value>> more) {
  for (const auto &[name, tensor] : more)
    if (tensor)
      tensors.emplace_back(name, cast<TypedValue<ShapedType>>(tensor));
}

NamedTensors namedTensorsOf(ArrayAttr names, ValueRange tensors) {
  NamedTensors named;
  if (names)
    for (const auto [name, tensor] : llvm::zip(names.getAsValueRange<StringAttr>(), tensors))
      appendTensors(named, {{name, tensor}});
  return named;
}

SmallVector<Type> tensorTypesOf(ValueRange destinations) {
  return llvm::filter_to_vector(destinations.getTypes(), llvm::IsaPred<TensorType>);
}

MemRefType bufferTypeOf(Value tensor) {
  if (auto buffer = dyn_cast<MemRefType>(tensor.getType()))
    return buffer;
  const auto type = cast<ShapedType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

LogicalResult verifyTensorForm(DestinationStyleOpInterface op, const NamedTensors &tensors) {
  const bool writesMemRef = llvm::any_of(op.getDpsInits().getTypes(), llvm::IsaPred<MemRefType>);
  for (const auto &[name, tensor] : tensors) {
    const auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (type && writesMemRef)
      return op.emitOpError() << "has " << name << " of type " << type
                              << "; allowed beside a destination that is a memref: a memref";
    // Bufferization would drop it without a word.
    if (type && type.getEncoding())
      return op.emitOpError() << "has " << name << " with the encoding " << type.getEncoding()
                              << "; allowed: none. Pass shuffled weights as a memref";
    if (!MemRefType::isValidElementType(tensor.getType().getElementType()))
      return op.emitOpError() << "has " << name << " of " << tensor.getType().getElementType()
                              << "; allowed: a float or an integer";
  }
  return success();
}

Result<> verifyBuffer(const TensorSpec &tensor, MemRefType type) {
  if (!isGlobalMemory(type.getMemorySpace()))
    return fail(tensor.name, " is in another memory space; allowed: the default or global one");
  if (isa<ShuffledAttr>(type.getLayout()))
    return {};
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)))
    return fail(tensor.name, " has a layout that is not strided");

  const bool inWords = tensor.storage == Storage::Words;
  const int alignment = std::max({tensor.alignment, inWords ? kWordBytes : 1});
  const int multiple = std::max(alignment * 8 / bitWidth(tensor.type), 1);
  auto isAligned = [&](int64_t step) {
    return ShapedType::isDynamic(step) || step % multiple == 0;
  };
  bool aligned = isAligned(offset), isSpanKnown = true;
  int64_t spanned = 1;
  for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
    const bool isLast = axis == type.getRank() - 1;
    const std::optional<Field> field =
        isLast && inWords ? std::nullopt : tensor.axes.end()[axis - type.getRank()].stride;
    const int64_t extent = type.getDimSize(axis), stride = strides[axis];
    if (isLast && !field)
      aligned &= isAligned(extent);
    if (extent == 0 || extent == 1)
      continue;
    if (ShapedType::isStatic(stride))
      TILEGEMM_TRY(verifyStride(tensor, field, stride, spanned, isSpanKnown));
    aligned &= (isLast && !field) || isAligned(stride);
    isSpanKnown &= ShapedType::isStatic(stride) && ShapedType::isStatic(extent);
    if (isSpanKnown)
      spanned = saturatingProduct(stride, extent - 1) + spanned;
  }
  if (!aligned)
    return fail(tensor.name, " has an offset, a stride or a row that is no multiple of ", alignment,
                " bytes");
  return {};
}

} // namespace tilegemm::gemm

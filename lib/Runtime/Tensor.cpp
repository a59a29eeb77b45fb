#include "tilegemm/Runtime/Tensor.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

static_assert(TileGemmTypeE2M1 == static_cast<int>(ElementType::E2M1) &&
              TileGemmTypeBF16 == static_cast<int>(ElementType::BF16) &&
              TileGemmTypeI64 == static_cast<int>(ElementType::I64));

// More than any address space holds, and little enough that sums of a few cannot overflow.
constexpr int64_t kMaxAxisBytes = int64_t{1} << 56;
// More addresses than this fit in no argument block.
constexpr int64_t kMaxNamedTensors = 512;

} // namespace

int64_t rowBytes(const Tensor &tensor) {
  return (tensor.rank ? stepCount(tensor, tensor.rank - 1) : 1) * unitBytes(tensor);
}

int64_t spanBytes(const Tensor &tensor) {
  if (isEmpty(tensor))
    return 0;
  int64_t bytes = unitBytes(tensor);
  for (int axis = 0; axis < tensor.rank; ++axis)
    bytes += (stepCount(tensor, axis) - 1) * tensor.strides[axis];
  return bytes;
}

void setDenseStrides(Tensor &tensor) {
  int64_t stride = unitBytes(tensor);
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.strides[axis] = stride;
    if (__builtin_mul_overflow(stride, stepCount(tensor, axis), &stride))
      stride = kMaxAxisBytes;
  }
}

Tensor denseTensor(ElementType type, std::span<const int64_t> shape) {
  Tensor tensor{.type = static_cast<int32_t>(type), .rank = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  setDenseStrides(tensor);
  return tensor;
}

int rowAlignmentOf(const Tensor &tensor, int most) {
  if (isEmpty(tensor))
    return most;
  int64_t offsets = addressOf(tensor) | most;
  for (int axis = 0; axis + 1 < tensor.rank; ++axis)
    offsets |= tensor.shape[axis] > 1 ? tensor.strides[axis] : 0;
  return 1 << std::countr_zero(static_cast<uint64_t>(offsets));
}

std::string formatShape(std::span<const int64_t> shape) {
  std::string text = "[";
  for (int64_t extent : shape)
    text += concat(text.size() > 1 ? ", " : "", extent);
  return text + "]";
}

Result<> verifyTensor(std::string_view name, const Tensor &tensor) {
  if (tensor.type < 0 || tensor.type >= std::ssize(Names<ElementType>::all))
    return fail(name, " has type number ", tensor.type, "; allowed: a TileGemmType");
  if (tensor.order < 0 || tensor.order >= std::ssize(Names<TileGemmOrder>::all))
    return fail(name, " has order number ", tensor.order, "; allowed: a TileGemmOrder");
  if (tensor.rank < 0 || tensor.rank > TILEGEMM_MAX_RANK)
    return fail(name, " has rank ", tensor.rank, "; allowed: 0 to ", TILEGEMM_MAX_RANK);
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.shape[axis] < 0 || tensor.shape[axis] > kMaxExtent)
      return fail(name, " has shape ", formatShape(shapeOf(tensor)),
                  "; allowed: extents from 0 to ", kMaxExtent);
  if (isEmpty(tensor))
    return {};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    int64_t extent = tensor.shape[axis], stride = tensor.strides[axis], bytes = 0;
    if (extent > 1 &&
        (stride < 0 || __builtin_mul_overflow(extent, stride, &bytes) || bytes > kMaxAxisBytes))
      return fail(name, " has a stride of ", stride, " bytes on axis ", axis, "; allowed: 0 to ",
                  kMaxAxisBytes / extent);
  }
  return {};
}

Result<> verifyNamedList(const NamedTensor *tensors, int64_t count) {
  if (count < 0 || count > kMaxNamedTensors)
    return fail("the list has ", count, " named tensors; allowed: 0 to ", kMaxNamedTensors);
  for (int64_t index = 0; index < count; ++index) {
    if (!tensors || !tensors[index].name || !tensors[index].tensor)
      return fail("named tensor ", index, " has a null pointer; allowed: a name and a tensor");
    TILEGEMM_TRY(verifyTensor(tensors[index].name, *tensors[index].tensor));
  }
  return {};
}

Result<> verifyAlignment(std::string_view name, const Tensor &tensor, int64_t bytes, int axes) {
  if (isEmpty(tensor))
    return {};
  if (reinterpret_cast<uintptr_t>(tensor.data) & (bytes - 1))
    return fail(name, " is at address ", tensor.data, "; allowed: an alignment of ", bytes,
                " bytes");
  for (int axis = 0; axis < axes; ++axis)
    if (tensor.shape[axis] > 1 && tensor.strides[axis] & (bytes - 1))
      return fail(name, " has a stride of ", tensor.strides[axis], " bytes on axis ", axis,
                  "; allowed: a multiple of ", bytes);
  return {};
}

bool overlap(const Tensor &first, const Tensor &second) {
  const int64_t distance = addressOf(second) - addressOf(first);
  if (!first.data || !second.data || isEmpty(first) || isEmpty(second) ||
      distance >= spanBytes(first) || -distance >= spanBytes(second))
    return false;
  if (first.rank != 2 || second.rank != 2 || first.strides[0] != second.strides[0] ||
      first.strides[0] <= 0)
    return true;
  auto width = [](Tensor matrix) {
    matrix.shape[0] = 1;
    return spanBytes(matrix);
  };
  const int64_t pitch = first.strides[0], column = (distance % pitch + pitch) % pitch;
  return column < width(first) || column + width(second) > pitch;
}

Result<> verifyWorkspaceIsApart(void *workspace, int64_t bytes, std::string_view name,
                                const Tensor &tensor) {
  Tensor used = denseTensor(ElementType::E8M0, std::array{bytes});
  used.data = workspace;
  if (overlap(used, tensor))
    return fail("the workspace overlaps ", name, "; allowed: memory of its own");
  return {};
}

} // namespace tilegemm

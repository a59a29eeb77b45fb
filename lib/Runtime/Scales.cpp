#include "Scales.h"

#include <algorithm>
#include <set>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;
constexpr int kLargeBlock = 128;
constexpr int kShuffleRows = 32;

struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;
};

/// The tensor's axes by meaning. One that it lacks has a single entry.
struct Axes {
  Axis groups, rows, k;
};

int64_t blockCount(int64_t size, int block) {
  return block == kWholeAxis ? 1 : divideRoundingUp(size, block);
}

/// The first of `blocks` that divides `size` into `extent` parts.
std::optional<int> blockFor(int64_t size, int64_t extent, std::initializer_list<int> blocks) {
  for (int block : blocks)
    if (blockCount(size, block) == extent)
      return block;
  return std::nullopt;
}

/// For example `1, 2 or 8 along K`.
std::string formatChoices(const std::set<int64_t> &extents, const char *axis) {
  std::string text;
  for (int64_t extent : extents)
    text += concat(text.empty() ? "" : (extent == *extents.rbegin() ? " or " : ", "), extent);
  return concat(text, " along ", axis);
}

class ScaleReader {
public:
  ScaleReader(const Tensor &tensor, const ScaledOperand &operand, Call &call)
      : tensor(tensor), operand(operand), call(call), name(operand.arguments.scaleName),
        isGrouped(call.problem.kind != GroupKind::Dense) {}

  Result<Scale> readStrided() {
    TILEGEMM_TRY(verifyAlignment(name, tensor, unitBytes(tensor), tensor.rank));
    auto axes = findAxes();
    TILEGEMM_TRY(axes);
    std::optional<Scale> scale = blocksOf(*axes);
    if (!scale)
      return badShape();
    int64_t unit = unitBytes(tensor);
    int64_t kStride = strideOf(axes->k, scale->kBlock, unit);
    int64_t rowStride =
        strideOf(axes->rows, scale->rowBlock, kStride == unit ? unit * axes->k.extent : unit);
    if (rowStride > kMaxScaleRowStrideBytes)
      return fail(name, " has a stride of ", rowStride, " bytes along ", operand.arguments.rowAxis,
                  "; allowed: at most ", kMaxScaleRowStrideBytes);
    if (kStride > kMaxScaleKStrideBytes)
      return fail(name, " has a stride of ", kStride, " bytes along K; allowed: at most ",
                  kMaxScaleKStrideBytes);
    setArguments(axes->groups, rowStride, kStride);
    int64_t offsets = (isEmpty(tensor) ? 0 : call[operand.arguments.scale]) |
                      call[operand.arguments.scaleGroupStride] | rowStride;
    scale->wordAligned =
        allowsWordAlignment(call.problem, *scale) && kStride == 1 && offsets % 4 == 0;
    return *scale;
  }

  Result<Scale> readShuffled(ScaleOrder order) {
    int columnMultiple = order == ScaleOrder::N32K8 ? 8 : 4;
    int64_t columns = blockCount(call.sizes.k, kMxBlock);
    int last = tensor.rank - 1;
    // Shuffled scales have K last in every layout.
    if (tensor.rank != operand.rank || tensor.shape[last] < columns ||
        tensor.shape[last] % columnMultiple || tensor.shape[last - 1] < operand.rows ||
        tensor.shape[last - 1] % kShuffleRows || !coversGroups(groupAxis()))
      return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed in the order ",
                  nameOf(order), ": [", operand.rank == 3 ? concat(call.sizes.groups, ", ") : "",
                  operand.rows, ", ", columns, "], padded to multiples of ", kShuffleRows,
                  " rows and ", columnMultiple, " columns");
    int64_t rowStride = rowBytes(tensor);
    if (!isEmpty(tensor) &&
        (tensor.strides[last] != unitBytes(tensor) || tensor.strides[last - 1] != rowStride))
      return fail(name, " has a row stride of ", tensor.strides[last - 1],
                  " bytes; allowed in the order ", nameOf(order), ": dense rows of ", rowStride);
    if (rowStride > kMaxScaleRowStrideBytes)
      return fail(name, " has rows of ", rowStride, " bytes; allowed: at most ",
                  kMaxScaleRowStrideBytes);
    TILEGEMM_TRY(verifyAlignment(name, tensor, 16, tensor.rank - 2));
    setArguments(groupAxis(), rowStride, unitBytes(tensor));
    return Scale{.type = typeOf(tensor), .rowBlock = 1, .kBlock = kMxBlock, .order = order};
  }

private:
  Axis axis(int index) const { return {tensor.shape[index], tensor.strides[index]}; }
  Axis groupAxis() const { return tensor.rank == 3 ? axis(0) : Axis{}; }

  bool coversGroups(Axis groups) const {
    return groups.extent == 1 || groups.extent == call.sizes.groups;
  }

  Axes fullAxes() const {
    Axis second = axis(tensor.rank - 2), last = axis(tensor.rank - 1);
    return operand.isTransposed ? Axes{groupAxis(), last, second} : Axes{groupAxis(), second, last};
  }

  Result<Axes> findAxes() const {
    bool alongK = call.problem.kind == GroupKind::KOffsets;
    if (tensor.rank == operand.rank && blocksOf(fullAxes()))
      return fullAxes();
    if (std::ranges::count(shapeOf(tensor), 1) == tensor.rank)
      return Axes{};
    bool leadsWithGroups = isGrouped && tensor.shape[0] == call.sizes.groups;
    if (tensor.rank == 1) {
      bool perRow = tensor.shape[0] == operand.rows;
      if (perRow && leadsWithGroups)
        return fail(name, " has shape [", operand.rows, "], which is both [G] and [",
                    operand.arguments.rowAxis, "]; allowed: [G, 1, 1], or the rank of ",
                    operand.arguments.name);
      if (perRow || leadsWithGroups)
        return perRow ? Axes{.rows = axis(0)} : Axes{.groups = axis(0)};
    }
    if (tensor.rank == 2 && leadsWithGroups && (operand.rank == 3 || alongK) &&
        tensor.shape[1] == operand.rows)
      return Axes{.groups = axis(0), .rows = axis(1)};
    if (tensor.rank == 3 && leadsWithGroups && fullAxes().k.extent == 1 &&
        (alongK || fullAxes().rows.extent == 1))
      return fullAxes();
    return badShape();
  }

  std::optional<Scale> blocksOf(const Axes &axes) const {
    // One row with a scale of its own is read as M rows would be, so that M = 1 needs no kernel of
    // its own.
    int firstRowBlock = tensor.rank == operand.rank ? 1 : kWholeAxis;
    int firstKBlock = kWholeAxis;
    if (operand.preferred) {
      firstRowBlock = operand.preferred->rowBlock;
      firstKBlock = operand.preferred->kBlock;
    }
    auto rowBlock =
        blockFor(operand.rows, axes.rows.extent, {firstRowBlock, kWholeAxis, 1, kLargeBlock});
    auto kBlock =
        blockFor(call.sizes.k, axes.k.extent, {firstKBlock, kWholeAxis, kLargeBlock, kMxBlock});
    if (!rowBlock || !kBlock || !coversGroups(axes.groups))
      return std::nullopt;
    return Scale{.type = typeOf(tensor), .rowBlock = *rowBlock, .kBlock = *kBlock};
  }

  /// A stride that is never stepped along gets its dense value.
  int64_t strideOf(Axis axis, int block, int64_t dense) const {
    if (block == kWholeAxis)
      return 0;
    return axis.extent > 1 && !isEmpty(tensor) ? axis.stride : dense;
  }

  void setArguments(Axis groups, int64_t rowStride, int64_t kStride) {
    const OperandArguments &arguments = operand.arguments;
    call[arguments.scale] = reinterpret_cast<intptr_t>(tensor.data);
    call[arguments.scaleGroupStride] = groups.extent > 1 && !isEmpty(tensor) ? groups.stride : 0;
    call[arguments.scaleRowStride] = rowStride;
    call[arguments.scaleKStride] = kStride;
  }

  tl::unexpected<Error> badShape() const {
    int64_t k = call.sizes.k;
    std::string rows = formatChoices({1, operand.rows, blockCount(operand.rows, kLargeBlock)},
                                     operand.arguments.rowAxis);
    std::string columns =
        formatChoices({1, blockCount(k, kLargeBlock), blockCount(k, kMxBlock)}, "K");
    if (operand.isTransposed)
      std::swap(rows, columns);
    return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed: [1], [",
                operand.rows, "]", isGrouped ? concat(", [", call.sizes.groups, "]") : "", " or [",
                operand.rank == 3 ? concat(call.sizes.groups, "; ") : "", rows, "; ", columns, "]");
  }

  const Tensor &tensor;
  const ScaledOperand &operand;
  Call &call;
  const char *name;
  bool isGrouped;
};

} // namespace

Result<Scale> describeScale(const Tensor &tensor, const ScaledOperand &operand, Call &call) {
  ScaleReader reader(tensor, operand, call);
  switch (tensor.order) {
  case TileGemmOrderPlain:
    return reader.readStrided();
  case TileGemmOrderN32K8:
    return reader.readShuffled(ScaleOrder::N32K8);
  case TileGemmOrderN32K4:
    return reader.readShuffled(ScaleOrder::N32K4);
  default:
    return fail(operand.arguments.scaleName, " has the order ",
                nameOf(static_cast<TileGemmOrder>(tensor.order)), "; allowed: plain, n32k8, n32k4");
  }
}

} // namespace tilegemm

#include "Scales.h"

#include <algorithm>
#include <set>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;
constexpr int kLargeBlock = 128;
constexpr int kShuffleRows = 32;

/// The operand that a scale belongs to.
struct ScaledOperand {
  const OperandArguments &arguments;
  int rank;
  bool isTransposed; ///< K is the second axis from the end.
  int64_t rows;
  const Scale *preferred; ///< Settles a choice between equal readings. May be null.
  std::optional<AmbiguousScale> &ambiguity;
  const Scaling *stated = nullptr;
};

struct Axis {
  int64_t extent = 1;
  int64_t stride = 0;
};

/// The tensor's axes by meaning. One that it lacks has a single entry.
struct Axes {
  Axis groups, rows, k;

  std::array<int64_t, 3> extents() const { return {groups.extent, rows.extent, k.extent}; }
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
    auto axes = operand.stated ? statedAxes() : findAxes();
    TILEGEMM_TRY(axes);
    std::optional<Scale> scale = blocksOf(*axes);
    if (!scale)
      return badShape();
    if (!operand.stated)
      operand.ambiguity = findAmbiguity(*axes, *scale);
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
    if (operand.stated && (operand.stated->rowBlock != 1 || operand.stated->kBlock != kMxBlock))
      return fail(operand.arguments.scalingName, " is ", operand.stated->name,
                  "; allowed in the order ", nameOf(order), ": mx");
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
                    operand.arguments.name, ", or this shape with ", operand.arguments.scalingName,
                    " set to tensor or row");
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

  /// Whether groups may have scales of their own. Ragged rows belong to one group already.
  bool variesByGroup(const Scaling &scaling) const {
    bool sharesRows = call.problem.kind == GroupKind::KOffsets;
    return operand.rank == 3 || (isGrouped && scaling.kBlock == kWholeAxis &&
                                 (sharesRows || scaling.rowBlock == kWholeAxis));
  }

  /// The reading with these blocks, if the shape has one.
  std::optional<Axes> axesUnder(const Scaling &scaling) const {
    int64_t rows = blockCount(operand.rows, scaling.rowBlock);
    int64_t columns = blockCount(call.sizes.k, scaling.kBlock);
    auto fits = [&](const Axes &axes) {
      return axes.rows.extent == rows && axes.k.extent == columns && coversGroups(axes.groups) &&
             (axes.groups.extent == 1 || variesByGroup(scaling));
    };
    auto ifFits = [&](const Axes &axes) { return fits(axes) ? std::optional(axes) : std::nullopt; };
    if (tensor.rank == 0)
      return ifFits({});
    if (tensor.rank == 2 || tensor.rank == 3) {
      Axes full = fullAxes(), swapped{full.groups, full.k, full.rows};
      if (fits(full))
        return full;
      // One line of values is the same either way round, as in PyTorch's [1, N].
      if ((rows == 1 || columns == 1) && fits(swapped))
        return swapped;
    }
    if (tensor.rank > 2 || scaling.kBlock != kWholeAxis || scaling.rowBlock == kLargeBlock)
      return std::nullopt;
    if (tensor.rank == 2)
      return ifFits({.groups = axis(0), .rows = axis(1)});
    return ifFits(scaling.rowBlock == 1 ? Axes{.rows = axis(0)} : Axes{.groups = axis(0)});
  }

  Result<Axes> statedAxes() const {
    const Scaling &scaling = *operand.stated;
    if (auto axes = axesUnder(scaling))
      return *axes;
    std::vector shape{blockCount(operand.rows, scaling.rowBlock),
                      blockCount(call.sizes.k, scaling.kBlock)};
    if (operand.isTransposed)
      std::ranges::reverse(shape);
    if (operand.rank == 3)
      shape.insert(shape.begin(), call.sizes.groups);
    return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed with ",
                operand.arguments.scalingName, " ", scaling.name, ": ", formatShape(shape));
  }

  /// A common scaling under which the same values would go to other elements.
  std::optional<AmbiguousScale> findAmbiguity(const Axes &taken, const Scale &scale) const {
    // Every library reads [M, 1] as a scale for each row, whatever else M happens to equal. And
    // among matrices, only the [G, N] of k_offsets has the rank of another reading.
    bool isPerRow = scale.rowBlock == 1 && taken.k.extent == 1;
    bool isMatrix = taken.rows.extent > 1 && taken.k.extent > 1;
    if (tensor.rank < 2 || isPerRow || isEmpty(tensor) ||
        (isMatrix && call.problem.kind != GroupKind::KOffsets))
      return std::nullopt;
    for (const Scaling &rival : kScalings)
      if (auto axes = rival.isCommon ? axesUnder(rival) : std::nullopt;
          axes && axes->extents() != taken.extents())
        return AmbiguousScale{
            .rank = tensor.rank,
            .shape = {tensor.shape[0], tensor.shape[1], tensor.rank == 3 ? tensor.shape[2] : 0},
            .taken = &scalingOf(scale),
            .rival = &rival,
            .rivalIsPerGroup = axes->groups.extent > taken.groups.extent};
    return std::nullopt;
  }

  std::optional<Scale> blocksOf(const Axes &axes) const {
    // One row with a scale of its own is read as M rows would be, so that M = 1 needs no kernel of
    // its own.
    int firstRowBlock = tensor.rank == operand.rank ? 1 : kWholeAxis;
    int firstKBlock = kWholeAxis;
    if (operand.preferred) {
      firstRowBlock = operand.preferred->rowBlock;
      firstKBlock = operand.preferred->kBlock;
    } else if (operand.stated) {
      firstRowBlock = operand.stated->rowBlock;
      firstKBlock = operand.stated->kBlock;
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
    std::string hint;
    if (const Scaling &perRow = scalingOf({.rowBlock = 1}); axesUnder(perRow))
      hint =
          concat(", or this shape with ", operand.arguments.scalingName, " set to ", perRow.name);
    return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed: [1], [",
                operand.rows, "]", isGrouped ? concat(", [", call.sizes.groups, "]") : "", " or [",
                operand.rank == 3 ? concat(call.sizes.groups, "; ") : "", rows, "; ", columns, "]",
                hint);
  }

  const Tensor &tensor;
  const ScaledOperand &operand;
  Call &call;
  const char *name;
  bool isGrouped;
};

Result<Scale> readScale(const Tensor &tensor, const ScaledOperand &operand, Call &call) {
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

Result<> describeScale(const Tensor *tensor, const char *scaling, ScaledOperand operand,
                       std::optional<Scale> &scale, Call &call) {
  const OperandArguments &names = operand.arguments;
  if (scaling) {
    auto stated = findScaling(scaling, names.scalingName);
    TILEGEMM_TRY(stated);
    if (!tensor)
      return fail(names.scalingName, " is ", scaling, ", but ", names.scaleName, " is missing");
    operand.stated = *stated;
  }
  if (!tensor)
    return {};
  TILEGEMM_TRY(verifyTensor(names.scaleName, *tensor));
  return readScale(*tensor, operand, call).map([&](const Scale &read) { scale = read; });
}

} // namespace

Result<> describeScales(const Matmul &matmul, const Problem *preferred, Call &call) {
  Problem &problem = call.problem;
  const Scale *likelyA = preferred && preferred->a.scale ? &*preferred->a.scale : nullptr;
  const Scale *likelyB = preferred && preferred->b.scale ? &*preferred->b.scale : nullptr;
  TILEGEMM_TRY(describeScale(matmul.bScale, matmul.bScaling,
                             {kArgumentsOfB, matmul.b->rank, problem.layout != Layout::NT,
                              problem.n, likelyB, call.ambiguousBScale},
                             problem.b.scale, call));
  // At M = 1, [M] looks like a scale for the whole operand. Beside a scale per channel it is a
  // scale per token, and gets the kernel that every other M gets.
  if (!likelyA && !matmul.aScaling && problem.b.scale && problem.b.scale->rowBlock == 1 &&
      problem.b.scale->kBlock == kWholeAxis)
    likelyA = &*problem.b.scale;
  return describeScale(matmul.aScale, matmul.aScaling,
                       {kArgumentsOfA, matmul.a->rank, problem.layout == Layout::TN, call.sizes.m,
                        likelyA, call.ambiguousAScale},
                       problem.a.scale, call);
}

} // namespace tilegemm

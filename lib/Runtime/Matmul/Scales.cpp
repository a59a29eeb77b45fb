#include "Scales.h"

#include <algorithm>
#include <set>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;
constexpr int kLargeBlock = 128;
constexpr int kWordBytes = 4;
/// The other blocks that a shape alone can stand for, as rows and elements of K. Checkpoints have
/// no more, so any further shape is more likely a mistake.
constexpr std::array<std::array<int, 2>, 3> kRareBlocks{{{32, 32}, {64, 64}, {1, 64}}};

/// The operand that a scale belongs to.
struct ScaledOperand {
  const char *name, *scaleName, *scalingName, *rowAxis;
  int rank;
  bool isTransposed; ///< K is the second axis from the end.
  int64_t rows;
  const Scale *preferred; ///< Settles a choice between equal readings. May be null.
  std::optional<AmbiguousScale> &ambiguity;
  const Scaling *stated = nullptr;
};

struct GivenAxis {
  int64_t extent = 1;
  int64_t stride = 0;
};

/// The tensor's axes by meaning. One that it lacks has a single entry.
struct Axes {
  GivenAxis groups, rows, k;

  std::array<int64_t, 3> extents() const { return {groups.extent, rows.extent, k.extent}; }
};

int64_t blockCount(int64_t size, int block) {
  return block == kWholeAxis ? 1 : ceilDiv(size, block);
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
  ScaleReader(const Tensor &tensor, const ScaledOperand &operand, const Description &description)
      : tensor(tensor), operand(operand), problem(description.problem), sizes(description.sizes),
        name(operand.scaleName), isGrouped(problem.kind != GroupKind::Dense) {}

  /// `view` gets the axes of the signature: groups, then rows and K in the operand's order.
  Result<Scale> readStrided(Tensor &view) {
    TILEGEMM_TRY(verifyAlignment(name, tensor, unitBytes(tensor), tensor.rank));
    if (operand.stated && operand.stated->format)
      TILEGEMM_TRY(verifyType(name, typeOf(tensor), std::array{operand.stated->format->scale}));
    if (!takesAnyBlocks() && blockFormatsWith(typeOf(tensor)).empty())
      TILEGEMM_TRY(verifyType(name, typeOf(tensor), kScaleTypes));
    auto axes = operand.stated ? statedAxes() : findAxes();
    TILEGEMM_TRY(axes);
    std::optional<Scale> scale = blocksOf(*axes);
    if (!scale)
      scale = rareBlocksOf(*axes);
    if (!scale)
      return badShape();
    if (!operand.stated)
      operand.ambiguity = findAmbiguity(*axes, *scale);
    scale->wordAligned = allowsWordAlignment(problem, *scale) && liesInWords(*axes);
    if (operand.isTransposed)
      std::swap(axes->rows, axes->k);
    view = {.data = tensor.data,
            .type = tensor.type,
            .rank = 3,
            .shape = {axes->groups.extent, axes->rows.extent, axes->k.extent},
            .strides = {axes->groups.stride, axes->rows.stride, axes->k.stride}};
    return *scale;
  }

  /// The order fixes the blocks, so binding checks the shape.
  Result<Scale> readShuffled(ScaleOrder order) const {
    if (operand.stated && (operand.stated->rowBlock != 1 || operand.stated->kBlock != kMxBlock))
      return fail(operand.scalingName, " is ", operand.stated->name, "; allowed in the order ",
                  nameOf(order), ": mx");
    return Scale{.type = typeOf(tensor), .rowBlock = 1, .kBlock = kMxBlock, .order = order};
  }

private:
  /// A scale of any other type is only for the block formats that have it.
  bool takesAnyBlocks() const { return std::ranges::count(kScaleTypes, typeOf(tensor)) != 0; }
  bool allows(const Scaling &scaling) const {
    return scaling.format ? scaling.format->scale == typeOf(tensor) : takesAnyBlocks();
  }
  GivenAxis axis(int index) const { return {tensor.shape[index], tensor.strides[index]}; }
  GivenAxis groupAxis() const { return tensor.rank == 3 ? axis(0) : GivenAxis{}; }

  bool coversGroups(GivenAxis groups) const {
    return groups.extent == 1 || groups.extent == sizes.groups;
  }

  Axes fullAxes() const {
    GivenAxis second = axis(tensor.rank - 2), last = axis(tensor.rank - 1);
    return operand.isTransposed ? Axes{groupAxis(), last, second} : Axes{groupAxis(), second, last};
  }

  Result<Axes> findAxes() const {
    bool alongK = problem.kind == GroupKind::KOffsets;
    if (tensor.rank == operand.rank && blocksOf(fullAxes()))
      return fullAxes();
    if (std::ranges::count(shapeOf(tensor), 1) == tensor.rank)
      return Axes{};
    bool leadsWithGroups = isGrouped && tensor.shape[0] == sizes.groups;
    if (tensor.rank == 1) {
      bool perRow = tensor.shape[0] == operand.rows;
      if (perRow && leadsWithGroups)
        return fail(name, " has shape [", operand.rows, "], which is both [G] and [",
                    operand.rowAxis, "]; allowed: [G, 1, 1], or the rank of ", operand.name,
                    ", or this shape with ", operand.scalingName, " set to tensor or row");
      if (perRow || leadsWithGroups)
        return perRow ? Axes{.rows = axis(0)} : Axes{.groups = axis(0)};
    }
    if (tensor.rank == 2 && leadsWithGroups && (operand.rank == 3 || alongK) &&
        tensor.shape[1] == operand.rows)
      return Axes{.groups = axis(0), .rows = axis(1)};
    if (tensor.rank == 3 && leadsWithGroups && fullAxes().k.extent == 1 &&
        (alongK || fullAxes().rows.extent == 1))
      return fullAxes();
    // PyTorch's [1, N] is not taken for rare blocks.
    if (tensor.rank == operand.rank && rareBlocksOf(fullAxes()) &&
        !axesUnder(scalingOf({.rowBlock = 1})))
      return fullAxes();
    return badShape();
  }

  /// Whether groups may have scales of their own. Ragged rows belong to one group already.
  bool variesByGroup(const Scaling &scaling) const {
    bool sharesRows = problem.kind == GroupKind::KOffsets;
    return operand.rank == 3 || (isGrouped && scaling.kBlock == kWholeAxis &&
                                 (sharesRows || scaling.rowBlock == kWholeAxis));
  }

  /// The reading with these blocks, if the shape has one.
  std::optional<Axes> axesUnder(const Scaling &scaling) const {
    int64_t rows = blockCount(operand.rows, scaling.rowBlock);
    int64_t columns = blockCount(sizes.k, scaling.kBlock);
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
    if (tensor.rank > 2 || scaling.kBlock != kWholeAxis || scaling.rowBlock > 1)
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
                      blockCount(sizes.k, scaling.kBlock)};
    if (operand.isTransposed)
      std::ranges::reverse(shape);
    if (operand.rank == 3)
      shape.insert(shape.begin(), sizes.groups);
    return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed with ",
                operand.scalingName, " ", scaling.name, ": ", formatShape(shape));
  }

  /// A common scaling under which the same values would go to other elements.
  std::optional<AmbiguousScale> findAmbiguity(const Axes &taken, const Scale &scale) const {
    auto against = [&](const Scaling &rival, const Axes &axes) {
      return AmbiguousScale{
          .rank = tensor.rank,
          .shape = {tensor.shape[0], tensor.shape[1], tensor.rank == 3 ? tensor.shape[2] : 0},
          .taken = &scalingOf(scale),
          .rival = &rival,
          .rivalIsPerGroup = axes.groups.extent > taken.groups.extent};
    };
    // The [G, N] of k_offsets may also be rare blocks, of which there are as many as groups.
    if (tensor.rank == operand.rank && !blocksOf(fullAxes()) &&
        fullAxes().extents() != taken.extents())
      if (const std::optional<Scale> rare = rareBlocksOf(fullAxes()))
        return against(scalingOf(*rare), fullAxes());
    // Every library reads [M, 1] as a scale for each row, whatever else M happens to equal. And
    // among matrices, only the [G, N] of k_offsets has the rank of another reading.
    bool isPerRow = scale.rowBlock == 1 && taken.k.extent == 1;
    bool isMatrix = taken.rows.extent > 1 && taken.k.extent > 1;
    if (tensor.rank < 2 || isPerRow || isEmpty(tensor) ||
        (isMatrix && problem.kind != GroupKind::KOffsets))
      return std::nullopt;
    for (const Scaling &rival : allScalings())
      if (auto axes = rival.isCommon && allows(rival) ? axesUnder(rival) : std::nullopt;
          axes && axes->extents() != taken.extents())
        return against(rival, *axes);
    return std::nullopt;
  }

  std::optional<Scale> blocksOf(const Axes &axes) const {
    const bool statesFormat = operand.stated && operand.stated->format;
    const std::optional<Scale> common =
        takesAnyBlocks() && !statesFormat ? commonBlocksOf(axes) : std::nullopt;
    if (common || axes.rows.extent != operand.rows || !coversGroups(axes.groups))
      return common;
    for (const BlockFormat &format : blockFormatsWith(typeOf(tensor)))
      if (blockCount(sizes.k, format.block) == axes.k.extent)
        return Scale{.type = format.scale, .rowBlock = 1, .kBlock = format.block};
    return std::nullopt;
  }

  std::optional<Scale> commonBlocksOf(const Axes &axes) const {
    // One row with a scale of its own is read as M rows would be, so that M = 1 needs no kernel of
    // its own.
    int firstRowBlock = tensor.rank == operand.rank ? 1 : kWholeAxis;
    int firstKBlock = kWholeAxis;
    if (operand.preferred && !findBlockFormat(operand.preferred->type, operand.preferred->kBlock)) {
      firstRowBlock = operand.preferred->rowBlock;
      firstKBlock = operand.preferred->kBlock;
    } else if (operand.stated) {
      firstRowBlock = operand.stated->rowBlock;
      firstKBlock = operand.stated->kBlock;
    }
    auto rowBlock =
        blockFor(operand.rows, axes.rows.extent, {firstRowBlock, kWholeAxis, 1, kLargeBlock});
    auto kBlock =
        blockFor(sizes.k, axes.k.extent, {firstKBlock, kWholeAxis, kLargeBlock, kMxBlock});
    if (!rowBlock || !kBlock || !coversGroups(axes.groups))
      return std::nullopt;
    return Scale{.type = typeOf(tensor), .rowBlock = *rowBlock, .kBlock = *kBlock};
  }

  std::optional<Scale> rareBlocksOf(const Axes &axes) const {
    if (!takesAnyBlocks())
      return std::nullopt;
    for (const auto [rowBlock, kBlock] : kRareBlocks)
      if (blockCount(operand.rows, rowBlock) == axes.rows.extent &&
          blockCount(sizes.k, kBlock) == axes.k.extent && coversGroups(axes.groups))
        return Scale{.type = typeOf(tensor), .rowBlock = rowBlock, .kBlock = kBlock};
    return std::nullopt;
  }

  bool liesInWords(const Axes &axes) const {
    auto stepOf = [](GivenAxis axis) { return axis.extent > 1 ? axis.stride : 0; };
    const int64_t offsets = addressOf(tensor) | stepOf(axes.groups) | stepOf(axes.rows);
    return isEmpty(tensor) || (axes.k.stride == 1 && offsets % kWordBytes == 0);
  }

  tl::unexpected<Error> badShape() const {
    int64_t k = sizes.k;
    std::string formats;
    for (const Scaling &scaling : allScalings())
      if (scaling.format && allows(scaling))
        formats += concat(formats.empty() ? "" : ", or ", "as ", scaling.name, ": [",
                          operand.rank == 3 ? concat(sizes.groups, ", ") : "", operand.rows, ", ",
                          blockCount(k, scaling.kBlock), "]");
    if (!takesAnyBlocks())
      return fail(name, " has type ", nameOf(typeOf(tensor)), " and shape ",
                  formatShape(shapeOf(tensor)), "; allowed for that type, ", formats);
    std::string rows =
        formatChoices({1, operand.rows, blockCount(operand.rows, kLargeBlock)}, operand.rowAxis);
    std::string columns =
        formatChoices({1, blockCount(k, kLargeBlock), blockCount(k, kMxBlock)}, "K");
    if (operand.isTransposed)
      std::swap(rows, columns);
    std::string hint = ", or blocks of 32x32, 64x64 or 1x64";
    if (const Scaling &perRow = scalingOf({.rowBlock = 1}); axesUnder(perRow))
      hint += concat(", or this shape with ", operand.scalingName, " set to ", perRow.name);
    return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed: [1], [",
                operand.rows, "]", isGrouped ? concat(", [", sizes.groups, "]") : "", " or [",
                operand.rank == 3 ? concat(sizes.groups, "; ") : "", rows, "; ", columns, "]", hint,
                formats.empty() ? "" : ", or ", formats);
  }

  const Tensor &tensor;
  const ScaledOperand &operand;
  const Problem &problem;
  const Sizes &sizes;
  const char *name;
  bool isGrouped;
};

Result<Scale> readScale(const Tensor &tensor, const ScaledOperand &operand,
                        Description &description) {
  ScaleReader reader(tensor, operand, description);
  switch (tensor.order) {
  case TileGemmOrderPlain:
    return reader.readStrided(std::ranges::find(description.binding.tensors,
                                                std::string_view(operand.scaleName),
                                                &BoundTensor::name)
                                  ->view);
  case TileGemmOrderN32K8:
    return reader.readShuffled(ScaleOrder::N32K8);
  case TileGemmOrderN32K4:
    return reader.readShuffled(ScaleOrder::N32K4);
  default:
    return fail(operand.scaleName, " has the order ",
                nameOf(static_cast<TileGemmOrder>(tensor.order)), "; allowed: plain, n32k8, n32k4");
  }
}

Result<> inferScale(const Tensor *tensor, const char *scaling, ScaledOperand operand,
                    std::optional<Scale> &scale, Description &description) {
  if (scaling) {
    auto stated = findScaling(scaling, operand.scalingName);
    TILEGEMM_TRY(stated);
    if (!tensor)
      return fail(operand.scalingName, " is ", scaling, ", but ", operand.scaleName, " is missing");
    operand.stated = *stated;
  }
  if (!tensor)
    return {};
  TILEGEMM_TRY(verifyTensor(operand.scaleName, *tensor));
  return readScale(*tensor, operand, description).map([&](const Scale &read) { scale = read; });
}

} // namespace

Result<std::optional<Scale>> inferScale(const OtherOperand &operand, const char *scaling,
                                        Tensor *scale) {
  const Tensor &data = operand.tensor;
  const bool isStack = data.rank == 3;
  const int64_t k = data.shape[data.rank - 1];
  Description product{.problem = {.kind = isStack ? GroupKind::Offsets : GroupKind::Dense, .k = k},
                      .sizes = {.k = k, .groups = isStack ? data.shape[0] : 1}};
  product.binding.tensors.push_back({operand.scaleName, scale ? *scale : Tensor()});
  std::optional<Scale> read;
  TILEGEMM_TRY(
      inferScale(scale, scaling,
                 {operand.name, operand.scaleName, operand.scalingName, operand.rowAxis, data.rank,
                  false, data.shape[data.rank - 2], nullptr, product.ambiguousAScale},
                 read, product));
  if (product.ambiguousAScale)
    warnOfAmbiguousScale(*product.ambiguousAScale, operand.name, operand.rowAxis);
  if (scale)
    *scale = product.binding.tensors.front().view;
  return read;
}

Result<> inferScales(const Matmul &matmul, const Problem *preferred, Description &description) {
  Problem &problem = description.problem;
  const Scale *likelyA = preferred && preferred->a.scale ? &*preferred->a.scale : nullptr;
  const Scale *likelyB = preferred && preferred->b.scale ? &*preferred->b.scale : nullptr;
  TILEGEMM_TRY(
      inferScale(matmul.bScale, matmul.bScaling,
                 {"b", "b_scale", "b_scaling", "N", matmul.b->rank, problem.layout != Layout::NT,
                  problem.n, likelyB, description.ambiguousBScale},
                 problem.b.scale, description));
  // At M = 1, [M] looks like a scale for the whole operand. Beside a scale per channel it is a
  // scale per token, and gets the kernel that every other M gets.
  if (!likelyA && !matmul.aScaling && problem.b.scale && problem.b.scale->rowBlock == 1 &&
      problem.b.scale->kBlock == kWholeAxis)
    likelyA = &*problem.b.scale;
  // The scale follows the rows that a has, which under a_rows are not the product's.
  const bool isTransposed = problem.layout == Layout::TN;
  const int64_t rows = matmul.a->shape[matmul.a->rank - (isTransposed ? 1 : 2)];
  return inferScale(matmul.aScale, matmul.aScaling,
                    {"a", "a_scale", "a_scaling", "M", matmul.a->rank, isTransposed, rows, likelyA,
                     description.ambiguousAScale},
                    problem.a.scale, description);
}

} // namespace tilegemm

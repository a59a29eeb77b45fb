// The matmul's tensors. A new one is a function that gives its shape, and a row of `kTensors`.
#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Names.h"
#include "tilegemm/Ops/Matmul/Signature.h"

#include <algorithm>

namespace tilegemm {
namespace {

// Indexed by GroupKind.
constexpr auto kKinds = std::to_array<KindRow>({
    {},
    {.stacksB = true, .indexSize = "group_count", .indexExtra = 1},
    {.stacksB = true, .indexSize = "m"},
    {.stacksA = true, .stacksB = true, .stacksOut = true, .indexSize = "group_count"},
    {.stacksOut = true, .indexSize = "group_count", .indexExtra = 1},
    {.stacksA = true, .stacksB = true, .stacksOut = true, .indexSize = "group_count"},
    {.stacksA = true, .stacksB = true, .stacksOut = true},
});

using MaybeTensor = std::optional<TensorSpec>;

Axis groupAxis(bool mayBroadcast = false) {
  return {.size = "group_count", .stride = Field::GroupStride, .mayBroadcast = mayBroadcast};
}

/// A matrix with contiguous lines, or one such for each group.
std::vector<Axis> matrix(bool isStacked, std::string lines, std::string contiguous) {
  std::vector<Axis> axes{{.size = std::move(lines), .stride = Field::RowStride},
                         {.size = std::move(contiguous)}};
  if (isStacked)
    axes.insert(axes.begin(), groupAxis());
  return axes;
}

const char *rowsOf(const Problem &problem, Side side) {
  if (side == Side::B)
    return "n";
  return problem.gathers() ? "source_rows" : "m";
}

const char *outColumnsOf(const Problem &problem) {
  return problem.epilogue.gateUp ? "out_columns" : "n";
}

template <Side side>
MaybeTensor operand(const Problem &problem) {
  const bool isStacked =
      side == Side::A ? rowOf(problem.kind).stacksA : rowOf(problem.kind).stacksB;
  const Storage storage = operandStorage(problem, side);
  const char *rows = rowsOf(problem, side);
  return TensorSpec{.type = (side == Side::A ? problem.a : problem.b).type,
                    .axes = storage == Storage::Columns ? matrix(isStacked, "k", rows)
                                                        : matrix(isStacked, rows, "k"),
                    .storage = storage,
                    .alignment = kChunkBytes};
}

template <Side side>
MaybeTensor scale(const Problem &problem) {
  const std::optional<Scale> &blocks = (side == Side::A ? problem.a : problem.b).scale;
  if (!blocks)
    return std::nullopt;
  const bool isSingle = blocks->rowBlock == kWholeAxis && blocks->kBlock == kWholeAxis;
  std::vector<Axis> axes{groupAxis(/*mayBroadcast=*/true),
                         {rowsOf(problem, side), blocks->rowBlock, 0, Field::RowStride, isSingle},
                         {"k", blocks->kBlock, 0, Field::KStride, isSingle}};
  if (operandStorage(problem, side) == Storage::Columns)
    std::swap(axes[1], axes[2]);
  return TensorSpec{.type = blocks->type, .axes = axes, .storage = scaleStorage(*blocks)};
}

MaybeTensor out(const Problem &problem) {
  return TensorSpec{.access = Access::Write,
                    .type = problem.outType,
                    .axes = matrix(rowOf(problem.kind).stacksOut, "m", outColumnsOf(problem)),
                    .alignment = problem.outAlignment};
}

MaybeTensor groups(const Problem &problem) {
  const KindRow &kind = rowOf(problem.kind);
  if (kind.indexSize.empty())
    return std::nullopt;
  std::vector<Axis> axes{{.size = std::string(kind.indexSize), .extra = kind.indexExtra}};
  if (problem.kind == GroupKind::Table)
    axes.push_back({.extra = kTableFields});
  return TensorSpec{.type = problem.indexType, .axes = axes};
}

MaybeTensor bias(const Problem &problem) {
  if (!problem.biasType)
    return std::nullopt;
  return TensorSpec{.type = *problem.biasType,
                    .axes = {groupAxis(/*mayBroadcast=*/true), {.size = "n"}}};
}

MaybeTensor aRows(const Problem &problem) {
  TensorSpec rows{.axes = {{.size = "m"}}};
  if (rowOf(problem.kind).stacksA)
    rows.axes.insert(rows.axes.begin(), groupAxis(/*mayBroadcast=*/true));
  return rows;
}

MaybeTensor outScale(const Problem &problem) {
  TensorSpec scale{
      .access = Access::Write, .axes = out(problem)->axes, .storage = Storage::Strided};
  scale.axes.back().block = problem.epilogue.outBlock;
  scale.axes.back().stride = Field::KStride;
  return scale;
}

MaybeTensor globalScale(const Problem &) {
  return TensorSpec{.axes = {groupAxis(/*mayBroadcast=*/true)}, .storage = Storage::Strided};
}

MaybeTensor gateUpGlobalScale(const Problem &) {
  return TensorSpec{.axes = {groupAxis(/*mayBroadcast=*/true), {.extra = 2}}};
}

/// It broadcasts against the result, and may have a value for each group even where that has not.
TensorSpec input(const EpilogueInput &given, const Problem &problem) {
  const Axis one{.extra = 1, .mayBroadcast = true};
  return {.name = given.name,
          .type = given.type,
          .axes = {groupAxis(/*mayBroadcast=*/true),
                   given.variesByRow ? Axis{.size = "m", .stride = Field::RowStride} : one,
                   given.variesByColumn ? Axis{.size = outColumnsOf(problem)} : one},
          .alignment = given.alignment};
}

constexpr std::array kGlobalScaleTypes{ElementType::F32};
constexpr std::array kOutScaleTypes{ElementType::F32, ElementType::E8M0};

struct TensorRow {
  std::string_view name;
  MaybeTensor (*describe)(const Problem &);
  /// The allowed types of a tensor in `Problem::namedTensors`, which then also gives its type.
  std::span<const ElementType> namedTypes;
};

constexpr auto kTensors = std::to_array<TensorRow>({
    {"b", operand<Side::B>},
    {"a", operand<Side::A>},
    {"a_rows", aRows, kIndexTypes},
    {"out", out},
    {"groups", groups},
    {"a_scale", scale<Side::A>},
    {"b_scale", scale<Side::B>},
    {kGlobalScales[0], globalScale, kGlobalScaleTypes},
    {kGlobalScales[1], globalScale, kGlobalScaleTypes},
    {kGlobalScales[2], globalScale, kGlobalScaleTypes},
    {kGateUpGlobalScale, gateUpGlobalScale, kGlobalScaleTypes},
    {"bias", bias},
    {"out_scale", outScale, kOutScaleTypes},
});

} // namespace

const KindRow &rowOf(GroupKind kind) { return kKinds[static_cast<size_t>(kind)]; }

bool isMatmulTensor(std::string_view name) {
  return std::ranges::find(kTensors, name, &TensorRow::name) != kTensors.end();
}

std::vector<std::string_view> namedTensorNames() {
  std::vector<std::string_view> names;
  for (const TensorRow &row : kTensors)
    if (!row.namedTypes.empty())
      names.push_back(row.name);
  return names;
}

Result<> verifyNamedTensors(const Problem &problem) {
  for (const auto &[name, type] : problem.namedTensors) {
    const auto *row = std::ranges::find(kTensors, name, &TensorRow::name);
    if (row == kTensors.end() || row->namedTypes.empty())
      return fail("a matmul takes no tensor named ", name);
    if (problem.kind == GroupKind::Table)
      return fail(name,
                  " is given; allowed with group_table, whose rows have no place for it: none");
    TILEGEMM_TRY(verifyType(name, type, row->namedTypes));
  }
  return {};
}

std::vector<Size> sizesOf(const Problem &problem) {
  std::vector<Size> sizes{{"group_count", "G"}, {"m", "M"}, {"n", "N", problem.n}, {"k", "K"}};
  if (problem.kind == GroupKind::Dense)
    sizes.front().value = 1;
  if (!hasLaunchK(problem.kind))
    sizes.back().value = problem.k;
  if (problem.epilogue.gateUp)
    sizes.push_back({"out_columns", "N/2", problem.outColumns()});
  if (problem.gathers())
    sizes.push_back({"source_rows", "R"});
  return sizes;
}

std::vector<TensorSpec> tensorsOf(const Problem &problem, WorkSplit split) {
  std::vector<TensorSpec> tensors;
  for (const TensorRow &row : kTensors) {
    const auto named = problem.namedTensors.find(row.name);
    const bool isNamed = named != problem.namedTensors.end();
    MaybeTensor tensor = row.namedTypes.empty() || isNamed ? row.describe(problem) : std::nullopt;
    if (!tensor)
      continue;
    tensor->name = row.name;
    if (isNamed)
      tensor->type = named->second;
    if (tensor->access == Access::Write && split == WorkSplit::StreamKAtomic)
      tensor->access = Access::Add;
    tensors.push_back(std::move(*tensor));
  }
  for (const EpilogueInput &given : problem.epilogue.inputs)
    tensors.push_back(input(given, problem));
  return tensors;
}

} // namespace tilegemm

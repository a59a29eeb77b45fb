#include "tilegemm/Ops/Quantize/Problem.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

Result<> verifyOutputs(const QuantizeProblem &problem) {
  const bool hasOutput = problem.byRows || problem.byColumns;
  if (hasOutput == (problem.amax == AmaxTensor::Written))
    return fail(hasOutput ? "amax is written beside an output" : "there is no output",
                "; allowed: an output by rows, by columns or both, or else amax alone");
  if (problem.worksInParts() && !coversMatrix(*problem.scaling))
    return fail("there is an amax under the scaling ", problem.scaling->name, "; allowed: tensor");
  if (problem.byColumns && problem.format == ElementType::E2M1)
    return fail("column_out has type e2m1, which is packed along the rows; allowed: e4m3, e5m2");
  if (problem.byRows && problem.byColumns && !servesBothAxes(*problem.scaling))
    return fail("the scaling ", problem.scaling->name,
                " is asked for by rows and by columns; allowed: one of them in a kernel");
  return {};
}

Result<> verifyBlockFormat(const QuantizeProblem &problem, const BlockFormat &format) {
  if (problem.format != format.element || problem.byColumns || !problem.byRows)
    return fail("the output is ", nameOf(problem.format), problem.byColumns ? " by columns" : "",
                "; allowed under the scaling ", problem.scaling->name, ": ", nameOf(format.element),
                " by rows");
  if ((problem.rounding == ScaleRounding::Nearest) != format.hasGlobalScale())
    return fail("scale_rounding is ", nameOf(problem.rounding), "; allowed under the scaling ",
                problem.scaling->name, ": ",
                format.hasGlobalScale() ? "nearest" : "floor, up, ceil, even");
  return {};
}

Result<> verifyTransposing(const QuantizeProblem &problem) {
  if (problem.transposes && (!problem.byColumns || problem.scaling->kBlock == kWholeAxis))
    return fail("column_out is to be transposed under the scaling ", problem.scaling->name,
                "; allowed: with a column_out, under 1x128, 128x128 or mx");
  if (!problem.groupIndexType)
    return {};
  if (!problem.transposes || problem.isStack || problem.scaling->rowBlock != 1)
    return fail("group_offsets is given; allowed: for one matrix with a transposed column_out, "
                "under 1x128 or mx");
  return verifyType("group_offsets", *problem.groupIndexType, kIndexTypes);
}

Result<> verifyPrologue(const QuantizeProblem &problem) {
  const QuantizePrologue &prologue = problem.prologue;
  if (prologue.isEmpty())
    return {};
  if (prologue.activation)
    TILEGEMM_TRY(findActivation(prologue.activation->name));
  if (prologue.differentiates && !prologue.activation)
    return fail("gradient is given; allowed: with an activation");
  constexpr std::string_view given = "x_rows, an activation or row_weights is given";
  if (problem.isStack || (problem.scaling->name != "1x128" && problem.scaling->name != "mx"))
    return fail(given, problem.isStack ? " for a stack" : "", " under the scaling ",
                problem.scaling->name, "; allowed: for one matrix, under 1x128 or mx");
  if (problem.alignment != kMaxQuantizeAlignment)
    return fail(given, ", and the alignment is ", problem.alignment,
                " elements; allowed: columns in multiples of ", kMaxQuantizeAlignment,
                prologue.isGated() ? " in each half" : "", ", and rows that start at multiples of ",
                kChunkBytes, " bytes");
  return {};
}

Result<> verifySums(const QuantizeProblem &problem) {
  if (!problem.sumType)
    return {};
  if (!problem.groupIndexType)
    return fail("group_sums is given; allowed: with group_offsets");
  return verifyType("group_sums", *problem.sumType, kFloatTypes);
}

Axis groupAxis(bool isStrided = true) {
  return {.size = "group_count",
          .stride = isStrided ? std::optional(Field::GroupStride) : std::nullopt};
}

TensorSpec matrixOf(const QuantizeProblem &problem, std::string_view name, Access access,
                    ElementType type, ScaleBlock block = {}) {
  TensorSpec tensor{.name = std::string(name),
                    .access = access,
                    .type = type,
                    .axes = {{.size = "rows", .block = block.rows, .stride = Field::RowStride},
                             {.size = "columns", .block = block.columns}}};
  if (problem.isStack)
    tensor.axes.insert(tensor.axes.begin(), groupAxis());
  const int elements = block.columns == 1 ? problem.alignment : 1;
  tensor.alignment = std::clamp(elements * bitWidth(type) / 8, 1, kChunkBytes);
  return tensor;
}

/// `tensor` is `column_out` or its scale.
TensorSpec padded(TensorSpec tensor, bool isData) {
  Axis &rows = tensor.axes.rbegin()[1];
  rows.size = "padded_rows";
  if (isData) {
    std::swap(rows.size, tensor.axes.back().size);
    tensor.alignment = kChunkBytes;
  }
  return tensor;
}

/// Those that give `rows` come before any that has blocks of them.
std::vector<TensorSpec> inputsOf(const QuantizeProblem &problem) {
  const QuantizePrologue &prologue = problem.prologue;
  std::vector<TensorSpec> tensors{matrixOf(problem, "x", Access::Read, problem.type)};
  if (prologue.halves())
    tensors.front().axes.back().size = "x_columns";
  if (prologue.gathers) {
    tensors.front().axes.front().size = "source_rows";
    tensors.push_back({"x_rows", Access::Read, ElementType::I32, {{.size = "rows"}}});
  }
  if (prologue.weighs)
    tensors.push_back({"row_weights", Access::Read, ElementType::F32, {{.size = "rows"}}});
  if (prologue.differentiates) {
    tensors.push_back(matrixOf(problem, "gradient", Access::Read, problem.type));
    tensors.back().axes.back().block = prologue.isGated() ? 2 : 1;
  }
  return tensors;
}

TensorSpec amaxOf(const QuantizeProblem &problem) {
  TensorSpec tensor{.name = "amax",
                    .access = problem.amax == AmaxTensor::Read ? Access::Read : Access::Write,
                    .axes = {{.size = "parts"}}};
  if (problem.isStack)
    tensor.axes.insert(tensor.axes.begin(), groupAxis(/*isStrided=*/false));
  return tensor;
}

} // namespace

std::partial_ordering QuantizePrologue::operator<=>(const QuantizePrologue &other) const {
  auto fields = [](const QuantizePrologue &prologue) {
    const auto [name, alpha, beta, limit] = prologue.activation.value_or(Activation());
    return std::tuple(prologue.gathers, prologue.weighs, prologue.differentiates, name, alpha, beta,
                      limit);
  };
  return fields(*this) <=> fields(other);
}

bool QuantizePrologue::isGated() const {
  return activation && (*findActivation(activation->name))->isGated;
}

std::vector<QuantizeOutput> QuantizeProblem::outputs() const {
  std::vector<QuantizeOutput> all;
  if (byRows)
    all.push_back({"out", "out_scale", {scaling->rowBlock, scaling->kBlock}});
  if (byColumns)
    all.push_back({"column_out", "column_scale", {scaling->kBlock, scaling->rowBlock}});
  return all;
}

ElementType QuantizeProblem::scaleType() const {
  if (scaling->format)
    return scaling->format->scale;
  return rounding == ScaleRounding::Nearest ? ElementType::F32 : ElementType::E8M0;
}

ScaleBlock QuantizeProblem::firstBlock() const {
  return byRows ? ScaleBlock{scaling->rowBlock, scaling->kBlock}
                : ScaleBlock{scaling->kBlock, scaling->rowBlock};
}

Result<const Scaling *> findQuantizeScaling(std::string_view name) {
  std::string allowed;
  for (const Scaling &scaling : allScalings()) {
    if (!scaling.isCommon)
      continue;
    if (scaling.name == name)
      return &scaling;
    allowed += concat(allowed.empty() ? "" : ", ", scaling.name);
  }
  return fail("scaling is '", name, "'; allowed: ", allowed);
}

bool coversMatrix(const Scaling &scaling) {
  return scaling.rowBlock == kWholeAxis && scaling.kBlock == kWholeAxis;
}

bool servesBothAxes(const Scaling &scaling) {
  return scaling.kBlock != kWholeAxis || coversMatrix(scaling);
}

ScaleRounding usualRounding(ElementType scaleType) {
  return scaleType == ElementType::E8M0 ? ScaleRounding::Up : ScaleRounding::Nearest;
}

int mostAlignment(const QuantizeProblem &problem) {
  return problem.amax == AmaxTensor::Written ? 8 * kChunkBytes / bitWidth(problem.type)
                                             : kMaxQuantizeAlignment;
}

Result<> verifyPaddedRows(const QuantizeProblem &problem, int64_t padded, int64_t rows,
                          int64_t groups) {
  const int multiple = problem.groupIndexType ? kPaddedGroupRows : kChunkBytes;
  const int64_t slack = (multiple - 1) * (problem.groupIndexType ? groups : 1);
  // With no tile at all, no workgroup would write k_offsets.
  const int64_t least =
      std::max((rows + slack) / multiple, problem.groupIndexType ? 1L : 0L) * multiple;
  if (padded >= least && padded % multiple == 0)
    return {};
  return fail("column_out has rows of ", padded,
              " elements; allowed when it is transposed: a "
              "multiple of ",
              multiple, " from ", least);
}

Result<> verifyGatedColumns(const QuantizeProblem &problem, int64_t ofX, int64_t ofOutputs) {
  if (!problem.prologue.halves() || std::min(ofX, ofOutputs) < 0 || ofX == 2 * ofOutputs)
    return {};
  return fail("x has ", ofX, " columns; allowed with a gated activation: twice the outputs' ",
              ofOutputs);
}

Result<> verifyProblem(const QuantizeProblem &problem) {
  TILEGEMM_TRY(verifyType("x", problem.type, kFloatTypes));
  TILEGEMM_TRY(verifyType(problem.byRows ? "out" : "column_out", problem.format, kOperandTypes));
  TILEGEMM_TRY(verifyOutputs(problem));
  if (problem.scaling->format)
    TILEGEMM_TRY(verifyBlockFormat(problem, *problem.scaling->format));
  TILEGEMM_TRY(verifyTransposing(problem));
  if (!std::has_single_bit(static_cast<unsigned>(problem.alignment)) ||
      problem.alignment > mostAlignment(problem))
    return fail("alignment is ", problem.alignment, "; allowed: a power of two up to ",
                mostAlignment(problem));
  TILEGEMM_TRY(verifyPrologue(problem));
  return verifySums(problem);
}

std::vector<Size> sizesOf(const QuantizeProblem &problem) {
  std::vector<Size> sizes{{"rows", "M"}, {"columns", "K"}};
  if (problem.prologue.gathers)
    sizes.push_back({"source_rows", "rows of x"});
  if (problem.prologue.halves())
    sizes.push_back({"x_columns", "2K"});
  if (problem.transposes)
    sizes.push_back({"padded_rows", "padded M"});
  if (problem.isStack || problem.groupIndexType)
    sizes.push_back({"group_count", "G"});
  if (problem.amax != AmaxTensor::None)
    sizes.push_back({"parts", "P"});
  return sizes;
}

std::vector<TensorSpec> tensorsOf(const QuantizeProblem &problem) {
  std::vector<TensorSpec> tensors = inputsOf(problem);
  for (const auto &[data, scale, block] : problem.outputs()) {
    tensors.push_back(matrixOf(problem, data, Access::Write, problem.format));
    tensors.push_back(matrixOf(problem, scale, Access::Write, problem.scaleType(), block));
  }
  if (problem.transposes) {
    tensors.rbegin()[1] = padded(tensors.rbegin()[1], /*isData=*/true);
    tensors.back() = padded(tensors.back(), /*isData=*/false);
    if (problem.byRows) {
      TensorSpec &scale = *std::ranges::find(tensors, "out_scale", &TensorSpec::name);
      scale.storage = Storage::Strided;
      scale.axes.back().stride = Field::KStride;
    }
  }
  if (problem.groupIndexType) {
    const std::vector<Axis> axes{{.size = "group_count", .extra = 1}};
    tensors.push_back({"group_offsets", Access::Read, *problem.groupIndexType, axes});
    tensors.push_back({"k_offsets", Access::Write, ElementType::I32, axes});
  }
  if (problem.prologue.differentiates && problem.prologue.weighs)
    tensors.push_back(matrixOf(problem, "weight_gradient", Access::Write, ElementType::F32,
                               {1, kWeightGradientColumns}));
  if (problem.sumType)
    tensors.push_back({"group_sums",
                       Access::Write,
                       *problem.sumType,
                       {{.size = "group_count"}, {.size = "columns"}}});
  if (problem.hasGlobalScale())
    tensors.push_back(
        {.name = "global_scale",
         .access = problem.amax == AmaxTensor::Read ? Access::Write : Access::Read,
         .axes = {problem.isStack ? groupAxis(/*isStrided=*/false) : Axis{.extra = 1}}});
  if (problem.amax != AmaxTensor::None)
    tensors.push_back(amaxOf(problem));
  return tensors;
}

} // namespace tilegemm

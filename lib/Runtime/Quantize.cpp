#include "tilegemm/Runtime/Quantize.h"

#include "tilegemm/Ops/Matmul/Problem.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Sequence.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

/// Under one scale for the matrix, a compute unit keeps about this many workgroups busy at a time.
constexpr int kPartsPerUnit = 4;
/// Up to here, one workgroup is done before a second launch would have started.
constexpr int kTilesForOneWorkgroup = 2;

int64_t rowsOf(const Tensor &tensor) { return tensor.shape[tensor.rank - 2]; }
int64_t columnsOf(const Tensor &tensor) { return tensor.shape[tensor.rank - 1]; }

/// The caller's tensors, by their names in the signature.
class Given {
public:
  explicit Given(const Quantize &quantize)
      : entries{{{"x", quantize.x},
                 {"out", quantize.out},
                 {"out_scale", quantize.outScale},
                 {"column_out", quantize.columnOut},
                 {"column_scale", quantize.columnScale},
                 {"gradient", quantize.gradient},
                 {"global_scale", quantize.globalScale},
                 {"group_offsets", quantize.groupOffsets},
                 {"k_offsets", quantize.kOffsets},
                 {"x_rows", quantize.xRows},
                 {"row_weights", quantize.rowWeights},
                 {"weight_gradient", quantize.weightGradient},
                 {"group_sums", quantize.groupSums}}} {}

  Result<> verify() const {
    if (!find("x"))
      return fail("the tensor x is missing");
    if (!find("out") != !find("out_scale") || !find("column_out") != !find("column_scale"))
      return fail("an output and its scale are not both given; allowed: both or neither");
    if (!find("group_offsets") != !find("k_offsets"))
      return fail("only one of group_offsets and k_offsets is given; allowed: both or neither");
    if (!find("weight_gradient") == (find("gradient") && find("row_weights")))
      return fail("weight_gradient is ", find("weight_gradient") ? "given" : "missing",
                  "; allowed: with both gradient and row_weights, and with nothing else");
    for (const auto &[name, tensor] : entries)
      if (tensor)
        TILEGEMM_TRY(verifyTensor(name, *tensor));
    for (const auto &[name, tensor] : matrices())
      if (tensor && tensor->rank != 2 && tensor->rank != 3)
        return fail(name, " has shape ", formatShape(shapeOf(*tensor)), "; allowed: rank 2 or 3");
    return {};
  }

  /// Null if there is none.
  const Tensor *find(std::string_view name) const {
    const auto *found = std::ranges::find(entries, name, &Entry::first);
    return found == entries.end() ? nullptr : found->second;
  }

  /// In elements, as `QuantizeProblem::alignment`.
  int alignment(bool isGated) const {
    const int64_t columns = columnsOf(*find("x")), part = isGated ? columns / 2 : columns;
    auto alignment = static_cast<int>(std::gcd(std::gcd(columns, part), kMaxQuantizeAlignment));
    for (const auto &[name, tensor] : matrices())
      if (tensor && (columnsOf(*tensor) == columns || columnsOf(*tensor) == part))
        if (const int bytes = rowAlignmentOf(*tensor, kChunkBytes); bytes < kChunkBytes)
          alignment = std::clamp(8 * bytes / bitWidth(typeOf(*tensor)), 1, alignment);
    return alignment;
  }

  /// That of a tensor with one row counts as dense.
  static int64_t rowStrideOf(const Tensor &tensor) {
    const bool steps = rowsOf(tensor) > 1 && !isEmpty(tensor);
    return steps ? tensor.strides[tensor.rank - 2] : rowBytes(tensor);
  }

  int64_t longestRowStride() const {
    int64_t longest = 0;
    for (const auto &[name, tensor] : matrices())
      longest = std::max(longest, tensor ? rowStrideOf(*tensor) : 0);
    return longest;
  }

private:
  using Entry = std::pair<std::string_view, const Tensor *>;
  /// The others are lists.
  std::span<const Entry> matrices() const { return std::span(entries).first(6); }

  std::array<Entry, 13> entries;
};

Result<QuantizeProblem> problemOf(const Quantize &quantize, const Given &given) {
  const Result<const Scaling *> scaling =
      findQuantizeScaling(quantize.scaling ? quantize.scaling : "");
  TILEGEMM_TRY(scaling);
  const Tensor *data = quantize.out ? quantize.out : quantize.columnOut;
  const Tensor *scale = quantize.out ? quantize.outScale : quantize.columnScale;
  if (!data)
    return fail("there is no output; allowed: out, column_out or both");
  const Result<ScaleRounding> rounding =
      quantize.scaleRounding ? parseName<ScaleRounding>(quantize.scaleRounding, "scale_rounding")
                             : usualRounding(typeOf(*scale));
  TILEGEMM_TRY(rounding);
  QuantizePrologue prologue{.gathers = quantize.xRows != nullptr,
                            .weighs = quantize.rowWeights != nullptr,
                            .differentiates = quantize.gradient != nullptr};
  if (quantize.activation)
    TILEGEMM_TRY(makeActivation(quantize.activation).map([&](const Activation &activation) {
      prologue.activation = activation;
    }));
  if (prologue.gathers && spanBytes(*quantize.x) > kMaxScatteredBytes)
    return fail("x spans ", spanBytes(*quantize.x), " bytes; allowed with x_rows: at most ",
                kMaxScatteredBytes);
  QuantizeProblem problem{.type = typeOf(*quantize.x),
                          .format = typeOf(*data),
                          .scaling = *scaling,
                          .rounding = *rounding,
                          .byRows = quantize.out != nullptr,
                          .byColumns = quantize.columnOut != nullptr,
                          .isStack = quantize.x->rank == 3,
                          .alignment = given.alignment(prologue.isGated()),
                          .transposes = quantize.transposes != 0,
                          .prologue = prologue};
  if (quantize.groupSums)
    problem.sumType = typeOf(*quantize.groupSums);
  const bool isTransposed = problem.transposes && !problem.byRows;
  TILEGEMM_TRY(verifyGatedColumns(problem, columnsOf(*quantize.x),
                                  isTransposed ? rowsOf(*data) : columnsOf(*data)));
  const int64_t rows = quantize.xRows ? quantize.xRows->shape[0] : rowsOf(*quantize.x);
  if (quantize.groupOffsets)
    problem.groupIndexType = typeOf(*quantize.groupOffsets);
  if (problem.hasGlobalScale() ? !quantize.globalScale
                               : quantize.globalScale || quantize.findsGlobalScale)
    return fail("global_scale is ", problem.hasGlobalScale() ? "missing" : "given",
                " under the scaling ", problem.scaling->name,
                "; allowed: with a block format whose scales are e4m3, and with nothing else");
  if (problem.transposes && quantize.columnOut)
    TILEGEMM_TRY(verifyPaddedRows(problem, columnsOf(*quantize.columnOut), rows,
                                  quantize.groupOffsets ? quantize.groupOffsets->shape[0] - 1 : 0));
  return problem;
}

/// A problem for each kernel that writes an output.
std::vector<QuantizeProblem> splitByOutput(QuantizeProblem problem) {
  if (!problem.byRows || !problem.byColumns || servesBothAxes(*problem.scaling))
    return {problem};
  QuantizeProblem down = problem;
  problem.byColumns = down.byRows = false;
  return {problem, down};
}

Result<QuantizeKernel> kernelFor(const QuantizeProblem &problem, const Given &given,
                                 const char *asked) {
  TILEGEMM_TRY(verifyProblem(problem));
  const Result<QuantizeTiling> tiling =
      asked ? parseTiling(asked)
            : chooseTiling(problem, columnsOf(*given.find("x")), given.longestRowStride());
  TILEGEMM_TRY(tiling);
  TILEGEMM_TRY(verifyTiling(*tiling, problem));
  return QuantizeKernel{problem, *tiling};
}

/// The `amax` through which several workgroups share each matrix, if that pays or is needed.
std::optional<Tensor> partsFor(const QuantizeKernel &kernel, const Tensor &x, int computeUnits) {
  const bool needsParts = kernel.problem.hasGlobalScale();
  if (!needsParts && (!coversMatrix(*kernel.problem.scaling) || isEmpty(x)))
    return std::nullopt;
  const int64_t groups = x.rank == 3 ? x.shape[0] : 1;
  const int64_t tiles = ceilDiv(rowsOf(x), kernel.tiling.tileRows()) *
                        ceilDiv(columnsOf(x), kernel.tiling.tileColumns());
  const int64_t parts = std::max<int64_t>(
      std::min(tiles, int64_t{kPartsPerUnit} * computeUnits / std::max<int64_t>(groups, 1)), 1);
  if (!needsParts && (tiles <= kTilesForOneWorkgroup || parts == 1))
    return std::nullopt;
  const std::array shape{groups, parts};
  return denseTensor(ElementType::F32, std::span(shape).last(x.rank - 1));
}

/// The kernel that writes `amax` for this one.
QuantizeKernel measurerFor(const QuantizeKernel &kernel) {
  QuantizeProblem problem{.type = kernel.problem.type,
                          .scaling = *findQuantizeScaling("tensor"),
                          .amax = AmaxTensor::Written,
                          .isStack = kernel.problem.isStack};
  problem.alignment = std::min(kernel.problem.alignment, mostAlignment(problem));
  return {problem, kernel.tiling};
}

/// The launches of one call, in order.
struct Plan {
  Given given;
  std::vector<QuantizeKernel> kernels;
  std::optional<Tensor> parts;

  Result<Binding> bind(const Signature &signature, const QuantizeTiling &tiling) const {
    std::vector<BoundTensor> tensors;
    tensors.reserve(signature.tensors.size());
    for (const TensorSpec &spec : signature.tensors) {
      const Tensor *tensor = given.find(spec.name);
      tensors.push_back({.name = spec.name,
                         .view = tensor ? *tensor : parts.value(),
                         .mostRowStride = mostRowStride(tiling)});
    }
    return bindTensors(signature, std::move(tensors));
  }
};

Result<Plan> planOf(const Quantize &quantize, int computeUnits) {
  Plan plan{Given(quantize)};
  TILEGEMM_TRY(plan.given.verify());
  const Result<QuantizeProblem> whole = problemOf(quantize, plan.given);
  TILEGEMM_TRY(whole);
  for (const QuantizeProblem &problem : splitByOutput(*whole)) {
    Result<QuantizeKernel> kernel = kernelFor(problem, plan.given, quantize.tiling);
    TILEGEMM_TRY(kernel);
    if (!problem.hasGlobalScale() || quantize.findsGlobalScale)
      plan.parts = partsFor(*kernel, *quantize.x, computeUnits);
    if (plan.parts) {
      plan.kernels.push_back(measurerFor(*kernel));
      kernel->problem.amax = AmaxTensor::Read;
    }
    plan.kernels.push_back(*kernel);
  }
  return plan;
}

CacheKey keyOf(const QuantizeKernel &kernel, const Target &target) {
  return {&target, std::string(kQuantizeOp), toJson(kernel)};
}

/// The steps' tensors of one name are the same tensor. `amax` is the whole workspace.
Result<std::unique_ptr<Call>> inSequence(std::vector<Step> steps, int64_t workspaceBytes) {
  Signature signature;
  Binding binding;
  for (Step &step : steps) {
    for (const TensorSpec &spec : step.kernel->signature().tensors) {
      if (spec.name != "amax" && !signature.tensor(spec.name)) {
        signature.tensors.push_back(spec);
        binding.tensors.push_back(step.binding[spec.name]);
      }
      const TensorSpec *callers = signature.tensor(spec.name);
      step.places.push_back(
          {callers ? static_cast<int>(callers - signature.tensors.data()) : Place::kWorkspace});
    }
  }
  return Sequence::make(std::move(steps), std::move(signature), std::move(binding), workspaceBytes);
}

Compile compilerFor(const CacheKey &key) {
  return [&key] { return compileOp(key.op, key.text, *key.target); };
}

} // namespace

Result<> precompile(const Quantize &quantize, const Target &target) {
  const Result<Plan> plan = planOf(quantize, target.computeUnits);
  TILEGEMM_TRY(plan);
  for (const QuantizeKernel &kernel : plan->kernels) {
    TILEGEMM_TRY(plan->bind(signatureOf(kernel), kernel.tiling));
    const CacheKey key = keyOf(kernel, target);
    const Compiled<ObtainedImage> obtained = findOrCompile(key, compilerFor(key));
    TILEGEMM_TRY(obtained);
    if (obtained->storeError)
      return tl::unexpected(*obtained->storeError);
  }
  return {};
}

Result<const Kernel *> QuantizeKernels::load(const QuantizeKernel &kernel) {
  std::unique_lock lock(mutex);
  if (const auto found = loaded.find(kernel); found != loaded.end())
    return found->second;
  lock.unlock();
  const CacheKey key = keyOf(kernel, *device.driver()->info().target);
  const Compiled<const Kernel *> compiled = device.load(key, compilerFor(key));
  TILEGEMM_TRY(compiled);
  lock.lock();
  return loaded[kernel] = *compiled;
}

Result<std::unique_ptr<Call>> QuantizeKernels::bind(const Quantize &quantize) {
  const Result<Plan> plan = planOf(quantize, device.driver()->info().computeUnits);
  TILEGEMM_TRY(plan);
  std::vector<Step> steps;
  for (const QuantizeKernel &wanted : plan->kernels) {
    const Result<const Kernel *> kernel = load(wanted);
    TILEGEMM_TRY(kernel);
    Result<Binding> binding = plan->bind((*kernel)->signature(), wanted.tiling);
    TILEGEMM_TRY(binding);
    steps.push_back({kQuantizeOp, *kernel, std::move(*binding)});
  }
  if (steps.size() > 1)
    return inSequence(std::move(steps),
                      plan->parts ? roundUp(spanBytes(*plan->parts), kChunkBytes) : 0);
  auto call = std::make_unique<Call>(*steps.front().kernel, std::move(steps.front().binding));
  TILEGEMM_TRY(call->prepare());
  return call;
}

} // namespace tilegemm

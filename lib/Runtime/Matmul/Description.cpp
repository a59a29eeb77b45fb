#include "tilegemm/Runtime/Matmul/Description.h"

#include "Epilogue.h"
#include "GroupTable.h"
#include "Inference.h"
#include "Scales.h"

#include <algorithm>

namespace tilegemm {
namespace {

static_assert(TileGemmKindGroupOffsets == static_cast<int>(GroupKind::Offsets) &&
              TileGemmKindKOffsets == static_cast<int>(GroupKind::KOffsets) &&
              TileGemmKindBatch == static_cast<int>(GroupKind::Batch) &&
              TileGemmLayoutTN == static_cast<int>(Layout::TN));

constexpr std::string_view kGroups = "groups";

Result<> verifyOperand(const char *name, const char *rowAxis, const Tensor *tensor, bool isStacked,
                       bool isTransposed, GroupKind kind) {
  if (!tensor)
    return fail("the tensor ", name, " is missing");
  TILEGEMM_TRY(verifyTensor(name, *tensor));
  if (tensor->rank == (isStacked ? 3 : 2))
    return name == std::string_view("a") ? verifyType(name, typeOf(*tensor), kProductATypes)
                                         : verifyType(name, typeOf(*tensor), kOperandTypes);
  return fail(name, " has shape ", formatShape(shapeOf(*tensor)), "; allowed ",
              kind == GroupKind::Dense ? "without an index tensor" : concat("with ", nameOf(kind)),
              ": [", isStacked ? "G, " : "", isTransposed ? "K" : rowAxis, ", ",
              isTransposed ? rowAxis : "K", "]");
}

Result<> verifyFields(const Matmul &matmul) {
  if (matmul.kind < 0 || matmul.kind >= std::ssize(Names<GroupKind>::all))
    return fail("kind is ", matmul.kind, "; allowed: a TileGemmKind");
  if (matmul.layout < 0 || matmul.layout >= std::ssize(Names<Layout>::all))
    return fail("layout is ", matmul.layout, "; allowed: a TileGemmLayout");
  if (matmul.expectedM < 0)
    return fail("expected_m is ", matmul.expectedM, "; allowed: 1 or more, or 0 for none");
  if (matmul.maxWorkgroups < 0)
    return fail("the workgroup cap is ", matmul.maxWorkgroups,
                "; allowed: 1 or more, or 0 for none");
  const auto kind = static_cast<GroupKind>(matmul.kind);
  if (kind == GroupKind::Table)
    return fail("the kind is group_table, whose results have no one shape");
  if (matmul.groupCount)
    return fail("groupCount is ", matmul.groupCount, "; allowed without group_table: 0");
  if (matmul.expectedM && kind != GroupKind::Masked)
    return fail("expected_m is ", matmul.expectedM, " for the kind ", nameOf(kind),
                "; allowed only with masked_m");
  if (hasIndexTensor(kind) && !matmul.groups)
    return fail("the tensor ", nameOf(kind), " is missing");
  if (!hasIndexTensor(kind) && matmul.groups)
    return fail("an index tensor is given, but the kind is ", nameOf(kind));
  TILEGEMM_TRY(verifyNamedList(matmul.tensors, matmul.tensorCount));
  return matmul.groups ? verifyTensor(nameOf(kind), *matmul.groups) : Result<>();
}

Result<> inferOperands(const Matmul &matmul, Problem &problem) {
  const KindRow &kind = rowOf(problem.kind);
  const bool swapsA = problem.layout == Layout::TN, swapsB = problem.layout != Layout::NT;
  TILEGEMM_TRY(verifyOperand("a", "M", matmul.a, kind.stacksA, swapsA, problem.kind));
  TILEGEMM_TRY(verifyOperand("b", "N", matmul.b, kind.stacksB, swapsB, problem.kind));
  problem.a.type = typeOf(*matmul.a);
  problem.b.type = typeOf(*matmul.b);
  if (matmul.b->order == TileGemmOrderTiled16)
    problem.b.order = WeightOrder::Tiled16;
  // Packing would make the sizes mean something else, so this error comes before theirs.
  if (swapsB && (problem.a.type == ElementType::E2M1 || problem.b.type == ElementType::E2M1))
    return fail(problem.a.type == ElementType::E2M1 ? "a" : "b", " is e2m1 in layout ",
                nameOf(problem.layout), "; allowed for e2m1: nt");
  return {};
}

Result<int64_t> inferGroupCount(const Matmul &matmul, GroupKind kind) {
  const KindRow &row = rowOf(kind);
  if (!matmul.groups)
    return row.stacksB ? matmul.b->shape[0] : 1;
  const std::span<const int64_t> shape = shapeOf(*matmul.groups);
  const int64_t counted = shape.size() == 1 ? shape[0] - row.indexExtra : 0;
  const int64_t groups = row.stacksB ? matmul.b->shape[0] : counted;
  // A wrong G would first show in a scale's shape, which is the less likely fault.
  if (row.indexSize != "group_count" || (counted == groups && (row.stacksB || groups > 0)))
    return groups;
  return fail(nameOf(kind), " has shape ", formatShape(shape), "; allowed: [G",
              row.indexExtra ? "+1] " : "] ",
              row.stacksB ? concat("= [", groups + row.indexExtra, "]") : "with G from 1");
}

Result<int64_t> inferRows(const Matmul &matmul, const Problem &problem) {
  const Tensor *rows = findNamed(matmul, "a_rows");
  if (!rows)
    return matmul.a->shape[matmul.a->rank - (problem.layout == Layout::TN ? 1 : 2)];
  if (rows->rank == 0)
    return fail("a_rows has shape []; allowed: [M]");
  return rows->shape[rows->rank - 1];
}

/// Finds the kind, the layout, the operands' types, and M, N, K and G.
Result<> inferSizes(const Matmul &matmul, Problem &problem, Sizes &sizes) {
  TILEGEMM_TRY(verifyFields(matmul));
  problem.kind = static_cast<GroupKind>(matmul.kind);
  problem.layout = static_cast<Layout>(matmul.layout);
  TILEGEMM_TRY(inferOperands(matmul, problem));
  const Tensor &a = *matmul.a, &b = *matmul.b;
  const bool swapsB = problem.layout != Layout::NT;
  sizes.k = a.shape[a.rank - (problem.layout == Layout::TN ? 2 : 1)];
  problem.k = hasLaunchK(problem.kind) ? 0 : sizes.k;
  problem.n = b.shape[b.rank - (swapsB ? 1 : 2)];
  // Shuffled weights may be padded along K, which binding checks.
  if (const int64_t k = b.shape[b.rank - (swapsB ? 2 : 1)];
      k < sizes.k || (k > sizes.k && problem.b.order == WeightOrder::Plain))
    return fail("b has shape ", formatShape(shapeOf(b)), ", so K = ", k, " in layout ",
                nameOf(problem.layout), "; allowed: ", sizes.k, ", the K of a");
  if (problem.n < 1)
    return fail("b has N = ", problem.n, "; allowed: 1 to ", kMaxExtent);
  const Result<int64_t> groups = inferGroupCount(matmul, problem.kind);
  const Result<int64_t> rows = inferRows(matmul, problem);
  TILEGEMM_TRY(groups);
  TILEGEMM_TRY(rows);
  if (*groups < 1 || *groups > kMaxGroups)
    return fail(rowOf(problem.kind).stacksB ? "b" : nameOf(problem.kind), " has G = ", *groups,
                " groups; allowed: 1 to ", kMaxGroups);
  sizes.groups = *groups;
  sizes.m = *rows;
  if (matmul.expectedM)
    sizes.expectedM = std::min(matmul.expectedM, std::max<int64_t>(sizes.m, 1));
  return {};
}

Result<> inferResult(const Matmul &matmul, Problem &problem) {
  if (!matmul.out)
    return fail("the tensor out is missing");
  TILEGEMM_TRY(verifyTensor("out", *matmul.out));
  problem.outType = typeOf(*matmul.out);
  // A misaligned element is the tensor's fault and not the problem's, so binding reports it.
  problem.outAlignment = alignmentOfRows(*matmul.out, problem.outColumns());
  problem.accumulate = matmul.accumulate != 0;
  if (!matmul.bias)
    return {};
  TILEGEMM_TRY(verifyTensor("bias", *matmul.bias));
  problem.biasType = typeOf(*matmul.bias);
  return {};
}

/// The signature has one name for every kind's index tensor, but its caller knows it by the kind.
Error withIndexNamed(Error error, GroupKind kind) {
  if (error.message.starts_with(concat(kGroups, " ")))
    error.message.replace(0, kGroups.size(), nameOf(kind));
  return error;
}

} // namespace

Result<> infer(const Matmul &matmul, const Problem *preferred, Description &description) {
  if (matmul.kind == TileGemmKindGroupTable)
    return inferTable(matmul, preferred, description);
  Problem &problem = description.problem;
  TILEGEMM_TRY(inferSizes(matmul, problem, description.sizes));
  TILEGEMM_TRY(inferEpilogueOptions(matmul, preferred, problem.epilogue));
  TILEGEMM_TRY(inferResult(matmul, problem));
  if (matmul.groups)
    problem.indexType = typeOf(*matmul.groups);
  std::vector<BoundTensor> &tensors = description.binding.tensors;
  tensors.reserve(kFixedTensors.size() + matmul.tensorCount);
  for (const auto &[name, field] : kFixedTensors)
    if (matmul.*field)
      tensors.push_back({std::string(name), *(matmul.*field)});
  TILEGEMM_TRY(inferScales(matmul, preferred, description));
  return inferNamedTensors(matmul, preferred, description);
}

Result<> verifyScatteredRows(const Problem &problem, const Binding &binding) {
  auto verify = [&](std::string_view name, std::string_view when) -> Result<> {
    Tensor group = binding[name].view;
    if (group.rank == 3)
      group.shape[0] = 1;
    if (spanBytes(group) <= kMaxScatteredBytes)
      return {};
    return fail(name, " spans ", spanBytes(group), " bytes for one group; allowed ", when,
                ": at most ", kMaxScatteredBytes);
  };
  if (problem.gathers())
    for (const char *name : {"a", "a_scale"})
      TILEGEMM_TRY(verify(name, "with a_rows"));
  // A kernel adds a group's place in a_rows to a 32-bit row number.
  if (const int64_t bytes = problem.gathers() ? spanBytes(binding["a_rows"].view) : 0;
      bytes > kMaxScatteredBytes && binding["a_rows"].groupStride != 0)
    return fail("a_rows spans ", bytes, " bytes; allowed with a row for each group: at most ",
                kMaxScatteredBytes);
  if (problem.epilogue.gateUp == GateUpOrder::Halves)
    for (const char *name : {"b", "b_scale"})
      TILEGEMM_TRY(verify(name, "with gate and up in halves"));
  return {};
}

Result<> bindInferred(const Signature &signature, Description &description) {
  if (description.problem.kind == GroupKind::Table) // Each group was checked by itself.
    return {};
  Result<Binding> binding = bindTensors(signature, std::move(description.binding.tensors));
  if (!binding)
    return tl::unexpected(withIndexNamed(binding.error(), description.problem.kind));
  description.binding = std::move(*binding);
  return verifyScatteredRows(description.problem, description.binding);
}

Result<> verifyInferred(Description &description) {
  TILEGEMM_TRY(verifyProblem(description.problem));
  return bindInferred(tensorSignatureOf(description.problem), description);
}

void weakenTo(const Problem &kernel, Problem &problem) {
  problem.outAlignment = std::min(problem.outAlignment, kernel.outAlignment);
  for (Operand Problem::*side : {&Problem::a, &Problem::b})
    if ((problem.*side).scale && (kernel.*side).scale)
      (problem.*side).scale->wordAligned &= (kernel.*side).scale->wordAligned;
  std::vector<EpilogueInput> &inputs = problem.epilogue.inputs;
  for (size_t index = 0; index < std::min(inputs.size(), kernel.epilogue.inputs.size()); ++index)
    inputs[index].alignment =
        std::min(inputs[index].alignment, kernel.epilogue.inputs[index].alignment);
}

Result<Description> describe(const Matmul &matmul, const Problem *preferred) {
  Description description;
  TILEGEMM_TRY(infer(matmul, preferred, description));
  TILEGEMM_TRY(verifyInferred(description));
  return description;
}

Result<Tensor> describeResult(const Matmul &matmul, std::string_view name, ElementType outType,
                              const Problem *preferred) {
  Problem problem;
  Sizes sizes;
  TILEGEMM_TRY(inferSizes(matmul, problem, sizes));
  TILEGEMM_TRY(inferEpilogueOptions(matmul, preferred, problem.epilogue));
  std::array extents{sizes.groups, sizes.m, problem.outColumns()};
  const std::span shape = std::span(extents).last(rowOf(problem.kind).stacksOut ? 3 : 2);
  if (name == "out")
    return denseTensor(outType, shape);
  if (name != "out_scale" || !matmul.outScaling)
    return fail("name is '", name, "'; allowed: out, and with out_scaling also out_scale");
  shape.back() = ceilDiv(shape.back(), problem.epilogue.outBlock);
  return denseTensor((*findOutScaling(matmul.outScaling))->type, shape);
}

} // namespace tilegemm

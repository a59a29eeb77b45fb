#include "tilegemm/Runtime/Call.h"

#include "GroupTable.h"
#include "Scales.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

static_assert(TileGemmKindGroupOffsets == static_cast<int>(GroupKind::Offsets) &&
              TileGemmKindKOffsets == static_cast<int>(GroupKind::KOffsets) &&
              TileGemmLayoutTN == static_cast<int>(Layout::TN));

constexpr int kLargestDefaultCluster = 4;
constexpr int64_t kShuffledRowBytes = 32;

int64_t addressOf(const Tensor &tensor) { return reinterpret_cast<intptr_t>(tensor.data); }

Result<> verifyPlain(std::string_view name, const Tensor &tensor) {
  if (tensor.order != TileGemmOrderPlain)
    return fail(name, " has the order ", nameOf(static_cast<TileGemmOrder>(tensor.order)),
                "; allowed: plain");
  return {};
}

Result<> verifyContiguousRows(std::string_view name, const Tensor &tensor) {
  int last = tensor.rank - 1;
  if (tensor.shape[last] > 1 && tensor.strides[last] != unitBytes(tensor) && !isEmpty(tensor))
    return fail(name, " has a stride of ", tensor.strides[last],
                " bytes on its last axis; allowed: ", unitBytes(tensor), " (contiguous)");
  return {};
}

Result<> verifyOperandRank(const OperandArguments &arguments, const Tensor &tensor, bool isStacked,
                           bool isTransposed, GroupKind kind) {
  if (tensor.rank == (isStacked ? 3 : 2))
    return {};
  return fail(arguments.name, " has shape ", formatShape(shapeOf(tensor)), "; allowed ",
              kind == GroupKind::Dense ? "without an index tensor" : concat("with ", nameOf(kind)),
              ": [", isStacked ? "G, " : "", isTransposed ? "K" : arguments.rowAxis, ", ",
              isTransposed ? arguments.rowAxis : "K", "]");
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
  auto kind = static_cast<GroupKind>(matmul.kind);
  if (kind == GroupKind::Table)
    return fail("the kind is group_table, whose results have no one shape");
  if (matmul.groupCount)
    return fail("groupCount is ", matmul.groupCount, "; allowed without group_table: 0");
  if (!matmul.a || !matmul.b)
    return fail("the tensor ", matmul.a ? "b" : "a", " is missing");
  if (kind != GroupKind::Dense && !matmul.groups)
    return fail("the tensor ", nameOf(kind), " is missing");
  if (kind == GroupKind::Dense && matmul.groups)
    return fail("an index tensor is given, but the kind is dense");
  TILEGEMM_TRY(verifyTensor("a", *matmul.a));
  TILEGEMM_TRY(verifyTensor("b", *matmul.b));
  if (matmul.groups)
    return verifyTensor(nameOf(kind), *matmul.groups);
  return {};
}

Result<> describeGroups(const Tensor &groups, Call &call) {
  GroupKind kind = call.problem.kind;
  std::string_view name = nameOf(kind);
  if (kind == GroupKind::KOffsets) {
    if (groups.rank != 1 || groups.shape[0] < 2)
      return fail(name, " has shape ", formatShape(shapeOf(groups)),
                  "; allowed: [G+1] with G from 1");
    call.sizes.groups = groups.shape[0] - 1;
  }
  if (call.sizes.groups < 1 || call.sizes.groups > kMaxGroups)
    return fail(kind == GroupKind::KOffsets ? name : "b", " has G = ", call.sizes.groups,
                " groups; allowed: 1 to ", kMaxGroups);
  bool perRow = kind == GroupKind::Indices, perGroup = kind == GroupKind::Masked;
  int64_t entries = perRow ? call.sizes.m : call.sizes.groups + !perGroup;
  if (groups.rank != 1 || groups.shape[0] != entries)
    return fail(name, " has shape ", formatShape(shapeOf(groups)), "; allowed: [",
                perRow ? "M" : (perGroup ? "G" : "G+1"), "] = [", entries, "]");
  TILEGEMM_TRY(verifyPlain(name, groups));
  TILEGEMM_TRY(verifyContiguousRows(name, groups));
  TILEGEMM_TRY(verifyAlignment(name, groups, unitBytes(groups), 0));
  call.problem.indexType = typeOf(groups);
  call[Argument::Groups] = addressOf(groups);
  return {};
}

/// aiter's shuffle takes rows of whole 32 bytes, so weights may have been padded to those. Kernels
/// step over the padding by the row stride, and never read it.
int64_t paddedK(const Tensor &b, int64_t k) {
  int64_t multiple = kShuffledRowBytes * 8 / bitWidth(typeOf(b));
  return b.order == TileGemmOrderTiled16 ? divideRoundingUp(k, multiple) * multiple : k;
}

/// Finds the kind, M, N, K and G, and checks that a, b and the index tensor agree on them.
Result<> describeSizes(const Matmul &matmul, Call &call) {
  TILEGEMM_TRY(verifyFields(matmul));
  Problem &problem = call.problem;
  GroupKind kind = problem.kind = static_cast<GroupKind>(matmul.kind);
  problem.layout = static_cast<Layout>(matmul.layout);
  const Tensor &a = *matmul.a, &b = *matmul.b;
  bool swapsA = problem.layout == Layout::TN, swapsB = problem.layout != Layout::NT;
  bool stacksB = kind != GroupKind::Dense && kind != GroupKind::KOffsets;
  TILEGEMM_TRY(verifyOperandRank(kArgumentsOfA, a, kind == GroupKind::Masked, swapsA, kind));
  TILEGEMM_TRY(verifyOperandRank(kArgumentsOfB, b, stacksB, swapsB, kind));
  problem.a.type = typeOf(a);
  problem.b.type = typeOf(b);
  // Packing would make the sizes below mean something else, so this error comes first.
  if (swapsB && (problem.a.type == ElementType::E2M1 || problem.b.type == ElementType::E2M1))
    return fail(problem.a.type == ElementType::E2M1 ? "a" : "b", " is e2m1 in layout ",
                nameOf(problem.layout), "; allowed for e2m1: nt");

  call.sizes.m = a.shape[a.rank - 2 + swapsA];
  call.sizes.k = a.shape[a.rank - 1 - swapsA];
  call.sizes.groups = stacksB ? b.shape[0] : 1;
  problem.n = b.shape[b.rank - 2 + swapsB];
  problem.k = kind == GroupKind::KOffsets ? 0 : call.sizes.k;
  if (int64_t k = b.shape[b.rank - 1 - swapsB]; k != call.sizes.k && k != paddedK(b, call.sizes.k))
    return fail("b has shape ", formatShape(shapeOf(b)), ", so K = ", k, " in layout ",
                nameOf(problem.layout), "; allowed: ", call.sizes.k, ", the K of a");
  if (problem.n < 1)
    return fail("b has N = ", problem.n, "; allowed: 1 to ", kMaxExtent);
  if (kind == GroupKind::Masked && a.shape[0] != call.sizes.groups)
    return fail("a has ", a.shape[0], " groups; allowed: ", call.sizes.groups, ", the G of b");
  if (matmul.groups)
    TILEGEMM_TRY(describeGroups(*matmul.groups, call));
  if (matmul.expectedM && kind != GroupKind::Masked)
    return fail("expected_m is ", matmul.expectedM, " for the kind ", nameOf(kind),
                "; allowed only with masked_m");
  if (matmul.expectedM)
    call.sizes.expectedM = std::min(matmul.expectedM, std::max<int64_t>(call.sizes.m, 1));
  call[Argument::M] = call.sizes.m;
  call[Argument::K] = call.sizes.k;
  call[Argument::GroupCount] = call.sizes.groups;
  return {};
}

struct Strides {
  int64_t group, row;
};

/// The strides of a, b or out. One that is never stepped along gets its dense value.
Result<Strides> matrixStrides(std::string_view name, const Tensor &tensor, int64_t alignment) {
  int64_t bytes = rowBytes(tensor);
  if (bytes > kMaxRowStrideBytes)
    return fail(name, " has rows of ", bytes, " bytes; allowed: at most ", kMaxRowStrideBytes);
  if (isEmpty(tensor))
    return Strides{0, bytes};
  TILEGEMM_TRY(verifyContiguousRows(name, tensor));
  TILEGEMM_TRY(verifyAlignment(name, tensor, alignment, tensor.rank - 1));
  int rowAxis = tensor.rank - 2;
  Strides strides{.group = rowAxis > 0 && tensor.shape[0] > 1 ? tensor.strides[0] : 0,
                  .row = tensor.shape[rowAxis] > 1 ? tensor.strides[rowAxis] : bytes};
  if (strides.row < bytes || strides.row > kMaxRowStrideBytes)
    return fail(name, " has a row stride of ", strides.row, " bytes; allowed: ", bytes, " to ",
                kMaxRowStrideBytes);
  return strides;
}

Result<> describeOperand(const OperandArguments &arguments, const Tensor &tensor, Operand &operand,
                         Call &call) {
  if (bitWidth(operand.type) > 8 || operand.type == ElementType::E8M0)
    return fail(arguments.name, " has type ", nameOf(operand.type), "; allowed: e4m3, e5m2, e2m1");
  int64_t length = tensor.shape[tensor.rank - 1];
  if (int64_t multiple = kOperandAlignment * 8 / bitWidth(operand.type); length & (multiple - 1))
    return fail(arguments.name, " has ", length,
                " elements on its contiguous axis; allowed: a multiple of ", multiple,
                " (16 bytes)");
  auto strides = matrixStrides(arguments.name, tensor, kOperandAlignment);
  TILEGEMM_TRY(strides);
  if (tensor.order == TileGemmOrderTiled16) {
    operand.order = WeightOrder::Tiled16;
    if (strides->row != rowBytes(tensor))
      return fail(arguments.name, " has a row stride of ", strides->row,
                  " bytes; allowed in the order tiled16: dense rows of ", rowBytes(tensor));
  } else if (tensor.order != TileGemmOrderPlain) {
    return fail(arguments.name, " has the order ", nameOf(static_cast<TileGemmOrder>(tensor.order)),
                "; allowed: plain, and tiled16 for b");
  }
  call[arguments.data] = addressOf(tensor);
  call[arguments.groupStride] = strides->group;
  call[arguments.rowStride] = strides->row;
  return {};
}

Tensor denseOutput(const Call &call, ElementType type) {
  Tensor out{.type = static_cast<int32_t>(type)};
  if (call.problem.kind == GroupKind::Masked || call.problem.kind == GroupKind::KOffsets)
    out.shape[out.rank++] = call.sizes.groups;
  out.shape[out.rank++] = call.sizes.m;
  out.shape[out.rank++] = call.problem.n;
  setDenseStrides(out);
  return out;
}

Result<> describeOutput(const Tensor &out, Call &call) {
  TILEGEMM_TRY(verifyTensor("out", out));
  TILEGEMM_TRY(verifyPlain("out", out));
  Tensor expected = denseOutput(call, typeOf(out));
  if (!std::ranges::equal(shapeOf(out), shapeOf(expected)))
    return fail("out has shape ", formatShape(shapeOf(out)),
                "; allowed: ", formatShape(shapeOf(expected)));
  auto strides = matrixStrides("out", out, unitBytes(out));
  TILEGEMM_TRY(strides);
  if (out.rank == 3 && out.shape[0] > 1 && !isEmpty(out)) {
    int64_t groupBytes = (call.sizes.m - 1) * strides->row + rowBytes(out);
    bool interleaves = strides->group >= rowBytes(out) &&
                       strides->row >= (out.shape[0] - 1) * strides->group + rowBytes(out);
    if (strides->group < groupBytes && !interleaves)
      return fail("out has a group stride of ", strides->group,
                  " bytes, so its groups overlap; allowed: at least ", groupBytes);
  }
  call.problem.outType = typeOf(out);
  int64_t offsets = (isEmpty(out) ? 0 : addressOf(out)) | strides->group | strides->row;
  call.problem.outAlignment =
      static_cast<int>(std::gcd(offsets, naturalOutAlignment(call.problem.n, typeOf(out))));
  call[Argument::Out] = addressOf(out);
  call[Argument::OutGroupStride] = strides->group;
  call[Argument::OutRowStride] = strides->row;
  return {};
}

Result<> describeBias(const Tensor &bias, Call &call) {
  TILEGEMM_TRY(verifyTensor("bias", bias));
  TILEGEMM_TRY(verifyPlain("bias", bias));
  int64_t n = call.problem.n, groups = call.sizes.groups;
  bool perGroup = bias.rank == 2 && bias.shape[0] == groups;
  bool shared = bias.rank == 1 || (bias.rank == 2 && bias.shape[0] == 1);
  if ((!perGroup && !shared) || bias.shape[bias.rank - 1] != n)
    return fail("bias has shape ", formatShape(shapeOf(bias)), "; allowed: [", n, "] or [", groups,
                ", ", n, "]");
  TILEGEMM_TRY(verifyContiguousRows("bias", bias));
  TILEGEMM_TRY(verifyAlignment("bias", bias, unitBytes(bias), bias.rank - 1));
  call.problem.biasType = typeOf(bias);
  call[Argument::Bias] = addressOf(bias);
  call[Argument::BiasGroupStride] = shared ? 0 : bias.strides[0];
  return {};
}

std::string formatScale(const std::optional<Scale> &scale) {
  if (!scale)
    return "absent";
  auto block = [](int size) { return size == kWholeAxis ? "all" : std::to_string(size); };
  return concat(nameOf(scale->type), " over blocks of ", block(scale->rowBlock), " x ",
                block(scale->kBlock), " (", nameOf(scale->order),
                scale->wordAligned ? ", contiguous along K in rows aligned to 4 bytes)" : ")");
}

std::vector<std::pair<const char *, std::string>> factsOf(const Problem &problem) {
  return {{"the kind", concat(nameOf(problem.kind))},
          {"the layout", concat(nameOf(problem.layout))},
          {"N", concat(problem.n)},
          {"K", concat(problem.k)},
          {"the type of a", concat(nameOf(problem.a.type))},
          {"the type of b", concat(nameOf(problem.b.type))},
          {"the order of b", concat(nameOf(problem.b.order))},
          {"a_scale", formatScale(problem.a.scale)},
          {"b_scale", formatScale(problem.b.scale)},
          {"the type of out", concat(nameOf(problem.outType))},
          {"bias", concat(problem.biasType ? nameOf(*problem.biasType) : "absent")},
          {"the type of the index tensor", concat(nameOf(problem.indexType))},
          {"accumulation", problem.accumulate ? "on" : "off"},
          {"the alignment of out", concat(problem.outAlignment, " bytes")}};
}

/// A kernel that does not take a group stride would give every group the first group's values.
Result<> verifyGroupStrides(const Call &call, const Manifest &manifest) {
  for (Argument stride :
       {Argument::AScaleGroupStride, Argument::BScaleGroupStride, Argument::BiasGroupStride})
    if (call[stride] &&
        std::ranges::count(manifest.arguments, stride, &ArgumentSlot::argument) == 0)
      return fail(nameOf(stride), " is ", call[stride],
                  "; allowed: 0, as this kernel shares that tensor among all groups");
  return {};
}

} // namespace

std::string explainMismatch(const Problem &found, const Problem &wanted, std::string_view why) {
  auto foundFacts = factsOf(found), wantedFacts = factsOf(wanted);
  auto [has, needs] = std::ranges::mismatch(foundFacts, wantedFacts);
  if (has == foundFacts.end())
    return concat("the problem is ", toJson(found), "; ", why, ": ", toJson(wanted));
  return concat(has->first, " is ", has->second, "; ", why, ": ", needs->second);
}

Result<Call> describeCall(const Matmul &matmul, const Problem *preferred) {
  if (matmul.kind == TileGemmKindGroupTable)
    return describeTableCall(matmul, preferred);
  Call call;
  TILEGEMM_TRY(describeSizes(matmul, call));
  TILEGEMM_TRY(describeOperand(kArgumentsOfA, *matmul.a, call.problem.a, call));
  TILEGEMM_TRY(describeOperand(kArgumentsOfB, *matmul.b, call.problem.b, call));
  TILEGEMM_TRY(describeScales(matmul, preferred, call));
  if (matmul.bias)
    TILEGEMM_TRY(describeBias(*matmul.bias, call));
  if (!matmul.out)
    return fail("the tensor out is missing");
  TILEGEMM_TRY(describeOutput(*matmul.out, call));
  call.problem.accumulate = matmul.accumulate != 0;
  TILEGEMM_TRY(verifyProblem(call.problem));
  return call;
}

Result<Call> describeCall(const Matmul &matmul, const Manifest &manifest) {
  auto call = describeCall(matmul, &manifest.problem);
  TILEGEMM_TRY(call);
  Problem &problem = call->problem;
  problem.outAlignment = std::min(problem.outAlignment, manifest.problem.outAlignment);
  if (problem.a.scale && manifest.problem.a.scale)
    problem.a.scale->wordAligned &= manifest.problem.a.scale->wordAligned;
  if (problem.b.scale && manifest.problem.b.scale)
    problem.b.scale->wordAligned &= manifest.problem.b.scale->wordAligned;
  if (problem != manifest.problem)
    return fail(explainMismatch(problem, manifest.problem, "the kernel was compiled for"));
  TILEGEMM_TRY(verifyGroupStrides(*call, manifest));
  return call;
}

Result<Tensor> outputTensor(const Matmul &matmul, ElementType type) {
  Call call;
  TILEGEMM_TRY(describeSizes(matmul, call));
  return denseOutput(call, type);
}

Result<> verifyTakesCap(std::string_view name, WorkSplit split) {
  if (!KernelConfig{.split = split}.loopsOverWork())
    return fail(
        name, " is ", nameOf(split),
        "; allowed with a workgroup cap: stream-k, stream-k-atomic, or walk on an AMD chip");
  return {};
}

Result<ConfigRequest> configRequest(const Matmul &matmul) {
  auto request = parseConfigRequest(matmul.config ? matmul.config : "",
                                    matmul.workSplit ? matmul.workSplit : "");
  if (!request || !matmul.maxWorkgroups)
    return request;
  if (!request->split) {
    request->split = WorkSplit::StreamK;
    request->splitCount = 1;
  }
  TILEGEMM_TRY(verifyTakesCap("the work split", *request->split));
  if (matmul.maxWorkgroups < kLargestDefaultCluster) {
    request->clusterM = request->clusterM.value_or(1);
    request->clusterN = request->clusterN.value_or(1);
  }
  return request;
}

} // namespace tilegemm

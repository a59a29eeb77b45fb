#include "GroupTable.h"

#include "Inference.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;

tl::unexpected<Error> failIn(size_t group, const std::string &message) {
  return fail(message, " (in group ", group, ")");
}

/// K comes from the table, so the problem has none, and nothing that depends on it.
void forgetK(Problem &problem) {
  problem.k = 0;
  for (Operand *operand : {&problem.a, &problem.b})
    if (operand->scale)
      operand->scale->wordAligned = false;
}

Result<Description> inferGroup(const Matmul &matmul, int64_t group, const Problem *preferred) {
  Matmul dense = matmul;
  dense.kind = TileGemmKindDense;
  dense.groups = nullptr;
  dense.groupCount = 0;
  for (const FixedTensor &tensor : kFixedTensors)
    if (dense.*tensor.field)
      dense.*tensor.field += group;
  Description description;
  if (const Result<> inferred = infer(dense, preferred, description); !inferred)
    return failIn(group, inferred.error().message);
  return description;
}

/// A small group's scales fit several block sizes, so the largest groups decide.
Result<Problem> likelyProblem(const Matmul &matmul) {
  Problem mx;
  if (matmul.aScale && !matmul.aScaling && matmul.aScale->type == TileGemmTypeE8M0)
    mx.a.scale = Scale{.rowBlock = 1, .kBlock = kMxBlock};
  if (matmul.bScale && !matmul.bScaling && matmul.bScale->type == TileGemmTypeE8M0)
    mx.b.scale = Scale{.rowBlock = 1, .kBlock = kMxBlock};
  auto largestAlong = [&](bool isK) {
    const int axis = isK == (matmul.layout == TileGemmLayoutTN) ? 0 : 1;
    const std::span all(matmul.a, matmul.groupCount);
    return std::ranges::max_element(all, {}, [&](const Tensor &a) { return a.shape[axis]; }) -
           all.begin();
  };
  const Result<Description> longest = inferGroup(matmul, largestAlong(/*isK=*/true), &mx);
  TILEGEMM_TRY(longest);
  return inferGroup(matmul, largestAlong(/*isK=*/false), &longest->problem)
      .map([](const Description &tallest) { return tallest.problem; });
}

/// Checks one group after another. Most have the same problem but for K, and so one signature.
class GroupChecker {
public:
  Result<> check(Description &group) {
    TILEGEMM_TRY(verifyProblem(group.problem));
    forgetK(group.problem);
    if (group.problem != problem) {
      problem = group.problem;
      signature = tensorSignatureOf(problem);
    }
    std::ranges::find(signature.sizes, "k", &Size::name)->value = group.sizes.k;
    return bindInferred(signature, group);
  }

private:
  Problem problem;
  Signature signature;
};

Result<std::vector<Description>> describeGroups(const Matmul &matmul, const Problem &likely) {
  std::vector<Description> groups;
  groups.reserve(matmul.groupCount);
  GroupChecker checker;
  for (int64_t index = 0; index < matmul.groupCount; ++index) {
    Result<Description> group = inferGroup(matmul, index, &likely);
    TILEGEMM_TRY(group);
    if (const Result<> checked = checker.check(*group); !checked)
      return failIn(index, checked.error().message);
    groups.push_back(std::move(*group));
  }
  return groups;
}

/// Takes the problem of the group with the most rows, and refuses one with rows that differs.
Result<> findCommonProblem(std::span<Description> groups, Description &whole) {
  const auto tallest =
      std::ranges::max_element(groups, {}, [](const Description &group) { return group.sizes.m; });
  whole.problem = tallest->problem;
  whole.sizes = tallest->sizes;
  whole.ambiguousAScale = tallest->ambiguousAScale;
  whole.ambiguousBScale = tallest->ambiguousBScale;
  for (Description &group : groups) {
    if (group.sizes.m == 0)
      continue;
    group.problem.outAlignment = whole.problem.outAlignment =
        std::min(group.problem.outAlignment, whole.problem.outAlignment);
    if (group.problem != whole.problem)
      return failIn(&group - groups.data(),
                    explainMismatch(group.problem, whole.problem,
                                    concat("allowed, as in group ", tallest - groups.begin())));
    whole.sizes.k = std::max(whole.sizes.k, group.sizes.k);
  }
  whole.problem.kind = GroupKind::Table;
  whole.problem.indexType = ElementType::I64;
  whole.sizes.groups = std::ssize(groups);
  return verifyProblem(whole.problem);
}

/// The one value that serves every group. A group that does not step along a stride of a, b or out
/// still needs it to cover a row.
Result<int64_t> commonStride(std::span<const Description> groups, const TensorSpec &spec,
                             Field field) {
  auto decides = [&](const Description &group) {
    return group.sizes.m > 0 && stepsAlong(spec, group.binding[spec.name].view, field);
  };
  const auto first = std::ranges::find_if(groups, decides);
  int64_t common = first == groups.end() ? 0 : first->binding[spec.name].stride(field);
  for (const Description &group : groups) {
    const int64_t stride = group.binding[spec.name].stride(field);
    if (first == groups.end())
      common = std::max(common, stride);
    else if (stride != common && (decides(group) || (!isScaleStorage(spec.storage) &&
                                                     group.sizes.m > 0 && stride > common)))
      return failIn(&group - groups.data(),
                    concat(KernelArgument{spec.name, field}.name(), " is ", stride,
                           " bytes; allowed: ", common, ", as in group ", first - groups.begin()));
  }
  return common;
}

Result<BoundTensor> shareStrides(std::span<const Description> groups, const TensorSpec &spec) {
  BoundTensor shared{spec.name};
  for (const Axis &axis : spec.axes)
    if (axis.stride && axis.stride != Field::GroupStride)
      TILEGEMM_TRY(commonStride(groups, spec, *axis.stride).map([&](int64_t stride) {
        shared.stride(*axis.stride) = stride;
      }));
  return shared;
}

Result<BoundTensor> bindTable(const Tensor *table, TensorSpec spec,
                              const std::vector<Size> &sizes) {
  const std::string name = std::exchange(spec.name, nameOf(GroupKind::Table));
  if (!table)
    return BoundTensor{name};
  TILEGEMM_TRY(bindTensors({.sizes = sizes, .tensors = {spec}}, {{spec.name, *table}}));
  return BoundTensor{name, *table};
}

/// The arguments of the launch. Its tensors have an address and strides, but no shape.
Result<> bindShared(const Matmul &matmul, std::span<const Description> groups, Description &whole) {
  Signature signature = tensorSignatureOf(whole.problem);
  for (const auto &[name, value] :
       {std::pair{"group_count", whole.sizes.groups}, {"m", whole.sizes.m}, {"k", whole.sizes.k}})
    std::ranges::find(signature.sizes, name, &Size::name)->value = value;
  whole.binding.shapes = Shapes(signature.sizes);
  for (const TensorSpec &spec : signature.tensors) {
    const Result<BoundTensor> tensor = spec.name == "groups"
                                           ? bindTable(matmul.groups, spec, signature.sizes)
                                           : shareStrides(groups, spec);
    TILEGEMM_TRY(tensor);
    whole.binding.tensors.push_back(*tensor);
  }
  return {};
}

/// The table counts from the first address that is not null, as an empty tensor's may be.
void *baseAddress(std::span<const Binding> groups, std::string_view name) {
  for (const Binding &group : groups)
    if (void *address = group[name].view.data)
      return address;
  return nullptr;
}

} // namespace

Result<> inferTable(const Matmul &matmul, const Problem *preferred, Description &description) {
  if (matmul.groupCount < 1 || matmul.groupCount > kMaxGroups)
    return fail("the number of groups is ", matmul.groupCount, "; allowed: 1 to ", kMaxGroups);
  if (!matmul.a)
    return fail("the tensor a is missing");
  TILEGEMM_TRY(verifyNamedList(matmul.tensors, matmul.tensorCount));
  if (matmul.tensorCount > 0)
    return fail(matmul.tensors->name,
                " is given; allowed with group_table, whose rows have no place for it: none");
  const Result<Problem> likely = preferred ? *preferred : likelyProblem(matmul);
  TILEGEMM_TRY(likely);
  Result<std::vector<Description>> groups = describeGroups(matmul, *likely);
  TILEGEMM_TRY(groups);
  TILEGEMM_TRY(findCommonProblem(*groups, description));
  TILEGEMM_TRY(bindShared(matmul, *groups, description));
  for (Description &group : *groups)
    description.groups.push_back(std::move(group.binding));
  setBaseAddresses(description.groups, description.binding);
  return {};
}

void setBaseAddresses(std::span<const Binding> groups, Binding &shared) {
  for (BoundTensor &tensor : shared.tensors)
    if (tensor.name != "groups")
      tensor.view.data = baseAddress(groups, tensor.name);
}

std::vector<int64_t> tableEntries(std::span<const Binding> groups) {
  std::array<int64_t, kTableTensors.size()> bases{};
  std::ranges::transform(kTableTensors, bases.begin(), [&](const char *name) {
    return reinterpret_cast<intptr_t>(baseAddress(groups, name));
  });
  std::vector<int64_t> entries;
  for (const Binding &group : groups) {
    for (size_t field = 0; field < kTableTensors.size(); ++field) {
      const int64_t address = addressOf(group[kTableTensors[field]].view);
      entries.push_back(address != 0 ? address - bases[field] : 0);
    }
    entries.insert(entries.end(), {group.shapes.size("m"), group.shapes.size("k")});
  }
  return entries;
}

} // namespace tilegemm

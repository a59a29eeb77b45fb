#include "GroupTable.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int kMxBlock = 32;

// In the order of TableField.
constexpr std::array kPointers{Argument::A,      Argument::B,      Argument::Out,
                               Argument::AScale, Argument::BScale, Argument::Bias};
constexpr std::array kStrides{Argument::ARowStride,    Argument::BRowStride,
                              Argument::OutRowStride,  Argument::AScaleRowStride,
                              Argument::AScaleKStride, Argument::BScaleRowStride,
                              Argument::BScaleKStride};

tl::unexpected<Error> failIn(size_t group, const std::string &message) {
  return fail(message, " (in group ", group, ")");
}

Result<Call> describeGroup(const Matmul &matmul, size_t group, const Problem *preferred) {
  Matmul dense = matmul;
  dense.kind = TileGemmKindDense;
  dense.groups = nullptr;
  dense.groupCount = 0;
  for (const TensorField &field : kTensorFields)
    if (dense.*field.member)
      dense.*field.member += group;
  auto call = describeCall(dense, preferred);
  if (!call)
    return failIn(group, call.error().message);
  call->problem.k = 0;
  for (Operand *operand : {&call->problem.a, &call->problem.b})
    if (operand->scale)
      operand->scale->wordAligned = false;
  return call;
}

Result<std::vector<Call>> describeGroups(const Matmul &matmul, const Problem *preferred) {
  if (matmul.groupCount < 1 || matmul.groupCount > kMaxGroups)
    return fail("the number of groups is ", matmul.groupCount, "; allowed: 1 to ", kMaxGroups);
  std::vector<Call> calls;
  for (int64_t group = 0; group < matmul.groupCount; ++group) {
    auto call = describeGroup(matmul, group, preferred);
    TILEGEMM_TRY(call);
    calls.push_back(*call);
  }
  return calls;
}

/// A small group's scales fit several block sizes, so the largest groups decide.
Result<Problem> likelyProblem(const Matmul &matmul) {
  Problem mx;
  if (matmul.aScale && !matmul.aScaling && matmul.aScale->type == TileGemmTypeE8M0)
    mx.a.scale = Scale{.rowBlock = 1, .kBlock = kMxBlock};
  if (matmul.bScale && !matmul.bScaling && matmul.bScale->type == TileGemmTypeE8M0)
    mx.b.scale = Scale{.rowBlock = 1, .kBlock = kMxBlock};
  auto calls = describeGroups(matmul, &mx);
  TILEGEMM_TRY(calls);
  auto longest = std::ranges::max_element(*calls, {}, [](auto &call) { return call.sizes.k; });
  auto tallest = std::ranges::max_element(*calls, {}, [](auto &call) { return call.sizes.m; });
  return describeGroup(matmul, tallest - calls->begin(), &longest->problem)
      .map([](const Call &call) { return call.problem; });
}

/// Whether a kernel ever steps along this stride in this group.
bool usesStride(const Call &call, Argument stride) {
  const Problem &problem = call.problem;
  const int64_t m = call.sizes.m, k = call.sizes.k;
  auto spans = [&](const std::optional<Scale> &scale, int Scale::*block, int64_t extent) {
    const bool isRead = scale && (k > 0 || scale->kBlock == kWholeAxis);
    return isRead && (*scale).*block != kWholeAxis && extent > (*scale).*block;
  };
  switch (stride) {
  case Argument::ARowStride:
    return k > 0 && (problem.layout == Layout::TN ? k : m) > 1;
  case Argument::BRowStride:
    return k > 0 && (problem.layout == Layout::NT ? problem.n : k) > 1;
  case Argument::AScaleRowStride:
    return spans(problem.a.scale, &Scale::rowBlock, m);
  case Argument::BScaleRowStride:
    return spans(problem.b.scale, &Scale::rowBlock, problem.n);
  case Argument::AScaleKStride:
    return spans(problem.a.scale, &Scale::kBlock, k);
  case Argument::BScaleKStride:
    return spans(problem.b.scale, &Scale::kBlock, k);
  default:
    return m > 1;
  }
}

/// The one value that serves every group. A group that does not use a stride of a, b or out still
/// needs it to cover a row.
Result<int64_t> commonStride(const std::vector<Call> &calls, Argument stride) {
  auto decides = [&](const Call &call) { return call.sizes.m > 0 && usesStride(call, stride); };
  const auto first = std::ranges::find_if(calls, decides);
  const bool coversRows = stride <= Argument::OutRowStride;
  int64_t common = first == calls.end() ? 0 : (*first)[stride];
  for (const auto &call : calls) {
    if (first == calls.end())
      common = std::max(common, call[stride]);
    else if (decides(call) ? call[stride] != common
                           : coversRows && call.sizes.m > 0 && call[stride] > common)
      return failIn(&call - calls.data(),
                    concat(nameOf(stride), " is ", call[stride], " bytes; allowed: ", common,
                           ", as in group ", first - calls.begin()));
  }
  return common;
}

/// The table counts from the first address that is not null, as an empty tensor's may be.
int64_t baseAddress(const std::vector<Call> &calls, Argument pointer) {
  const auto first = std::ranges::find_if(calls, [&](const Call &call) { return call[pointer]; });
  return first == calls.end() ? 0 : (*first)[pointer];
}

Result<> describeTable(const Tensor &table, Call &call) {
  TILEGEMM_TRY(verifyTensor("group_table", table));
  Tensor expected{.type = TileGemmTypeI64, .rank = 2, .shape = {call.sizes.groups, kTableFields}};
  setDenseStrides(expected);
  if (table.type != expected.type || table.order != expected.order ||
      !std::ranges::equal(shapeOf(table), shapeOf(expected)) ||
      !std::equal(table.strides + (call.sizes.groups == 1), table.strides + 2,
                  expected.strides + (call.sizes.groups == 1)))
    return fail("group_table is ", nameOf(typeOf(table)), " of shape ", formatShape(shapeOf(table)),
                "; allowed: dense i64 of shape ", formatShape(shapeOf(expected)));
  call[Argument::Groups] = reinterpret_cast<intptr_t>(table.data);
  return verifyAlignment("group_table", table, sizeof(int64_t), 0);
}

} // namespace

Result<Call> describeTableCall(const Matmul &matmul, const Problem *preferred) {
  const Result<Problem> likely = preferred ? *preferred : likelyProblem(matmul);
  TILEGEMM_TRY(likely);
  auto calls = describeGroups(matmul, &*likely);
  TILEGEMM_TRY(calls);
  const auto tallest =
      std::ranges::max_element(*calls, {}, [](auto &call) { return call.sizes.m; });
  Call whole = *tallest;
  for (const Call &call : *calls) {
    if (call.sizes.m == 0)
      continue;
    Problem problem = call.problem;
    problem.outAlignment = whole.problem.outAlignment =
        std::min(problem.outAlignment, whole.problem.outAlignment);
    if (problem != whole.problem)
      return failIn(&call - calls->data(),
                    explainMismatch(problem, whole.problem,
                                    concat("allowed, as in group ", tallest - calls->begin())));
    whole.sizes.k = std::max(whole.sizes.k, call.sizes.k);
  }
  for (const Argument pointer : kPointers)
    whole[pointer] = baseAddress(*calls, pointer);
  for (const Argument stride : kStrides) {
    const Result<int64_t> common = commonStride(*calls, stride);
    TILEGEMM_TRY(common);
    whole[stride] = *common;
  }
  whole.problem.kind = GroupKind::Table;
  whole.problem.indexType = ElementType::I64;
  whole[Argument::K] = whole.sizes.k;
  whole[Argument::GroupCount] = whole.sizes.groups = matmul.groupCount;
  if (matmul.groups)
    TILEGEMM_TRY(describeTable(*matmul.groups, whole));
  TILEGEMM_TRY(verifyProblem(whole.problem));
  return whole;
}

Result<std::vector<int64_t>> groupTable(const Matmul &matmul) {
  if (matmul.kind != TileGemmKindGroupTable)
    return fail("kind is ", matmul.kind, "; allowed: TileGemmKindGroupTable");
  auto calls = describeGroups(matmul, nullptr);
  TILEGEMM_TRY(calls);
  std::array<int64_t, kPointers.size()> bases{};
  std::ranges::transform(kPointers, bases.begin(),
                         [&](Argument pointer) { return baseAddress(*calls, pointer); });
  std::vector<int64_t> table;
  for (const Call &call : *calls) {
    for (size_t field = 0; field < kPointers.size(); ++field)
      table.push_back(call[kPointers[field]] ? call[kPointers[field]] - bases[field] : 0);
    table.insert(table.end(), {call.sizes.m, call.sizes.k});
  }
  return table;
}

} // namespace tilegemm

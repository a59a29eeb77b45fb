#include "tilegemm/Runtime/Matmul/Call.h"

#include "../Staging.h"
#include "GroupTable.h"
#include "Inference.h"
#include "RecentCalls.h"
#include "tilegemm/Ops/Matmul/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// A config or a split that was asked for is applied or refused, even when the kernel is given.
Result<> verifyRequest(const Matmul &matmul, const KernelConfig &config) {
  if (matmul.config || matmul.workSplit) {
    const Result<ConfigRequest> request = parseConfigRequest(
        matmul.config ? matmul.config : "", matmul.workSplit ? matmul.workSplit : "");
    TILEGEMM_TRY(request);
    if (const KernelConfig asked = request->appliedTo(config); asked != config)
      return fail("the config and work split ask for ", configName(asked),
                  "; the kernel was compiled for: ", configName(config));
  }
  const Result<bool> isInvariant = isBatchInvariant(matmul.batchInvariant);
  TILEGEMM_TRY(isInvariant);
  if (*isInvariant)
    TILEGEMM_TRY(verifyKeepsOrderOfK("the kernel's work split", config));
  if (matmul.maxWorkgroups == 0)
    return {};
  TILEGEMM_TRY(verifyTakesCap("the kernel's work split", config));
  if (matmul.maxWorkgroups < config.clusterSize())
    return fail("the workgroup cap is ", matmul.maxWorkgroups, "; allowed: at least ",
                config.clusterSize(), ", one cluster");
  return {};
}

Result<const Kernel *> checkAgainst(const Kernel &kernel, const Matmul &matmul,
                                    Description &description) {
  if (!kernel.matmul())
    return fail("the kernel ", kernel.manifest().kernel,
                " is no matmul; allowed for it: tensors that are bound by name");
  const Problem &wanted = kernel.matmul()->problem;
  TILEGEMM_TRY(infer(matmul, &wanted, description));
  weakenTo(wanted, description.problem);
  if (description.problem != wanted) {
    TILEGEMM_TRY(verifyProblem(description.problem));
    return fail(explainMismatch(description.problem, wanted, "the kernel was compiled for"));
  }
  TILEGEMM_TRY(bindInferred(kernel.signature(), description));
  return &kernel;
}

} // namespace

MatmulCall::MatmulCall(const Kernel &kernel, const Matmul &matmul, Description &&description)
    : Call(kernel, std::move(description.binding)), launchSizes(description.sizes),
      groups(std::move(description.groups)), ambiguousAScale(description.ambiguousAScale),
      ambiguousBScale(description.ambiguousBScale), maxWorkgroups(matmul.maxWorkgroups),
      checksIndices(matmul.checkIndices != 0) {}

Result<std::unique_ptr<MatmulCall>> MatmulCall::make(const Kernel &kernel, const Matmul &matmul,
                                                     Description &&description) {
  TILEGEMM_TRY(verifyRequest(matmul, kernel.matmul()->config));
  auto call = std::make_unique<MatmulCall>(kernel, matmul, std::move(description));
  TILEGEMM_TRY(call->prepare());
  return call;
}

Result<std::unique_ptr<MatmulCall>> MatmulCall::bind(const Kernel &kernel, const Matmul &matmul) {
  Description description;
  TILEGEMM_TRY(checkOnce(kernel.identity(), matmul, description,
                         [&](Description &fresh) { return checkAgainst(kernel, matmul, fresh); }));
  return make(kernel, matmul, std::move(description));
}

Result<std::unique_ptr<MatmulCall>> MatmulCall::fromBinding(const Kernel &kernel, Binding binding) {
  TILEGEMM_TRY(verifyScatteredRows(kernel.matmul()->problem, binding));
  const Shapes &shapes = binding.shapes;
  const Sizes sizes{shapes.size("m"), shapes.size("k"), shapes.size("group_count")};
  return make(kernel, {}, {.sizes = sizes, .binding = std::move(binding)});
}

Result<LaunchPlan> MatmulCall::planForSizes(const Sizes &sizes, int computeUnits) const {
  const KernelManifest &manifest = kernel().manifest();
  int room = computeUnits * std::max(manifest.workgroupsPerUnit, 1);
  if (maxWorkgroups != 0)
    room = std::min(room, maxWorkgroups);
  return planLaunch(*kernel().matmul(), manifest.threads, sizes, room);
}

Result<LaunchPlan> MatmulCall::planFor(int computeUnits) const {
  return planForSizes(launchSizes, computeUnits);
}

/// Each workgroup of a masked product reads all the masks to find its tile, or that it has none, so
/// a grid for many idle groups takes quadratic time. The live tiles come first in the grid. With
/// the masks on the host, it can be sized as if each live row of tiles were one short group.
Result<LaunchPlan> MatmulCall::planOnHost(int computeUnits) const {
  constexpr int64_t kGroupsInOneRead = 512;
  if (problem().kind != GroupKind::Masked || launchSizes.groups <= kGroupsInOneRead)
    return planFor(computeUnits);
  const KernelConfig &config = kernel().matmul()->config;
  const Tensor &masks = binding()["groups"].view;
  int64_t rowTiles = 0;
  for (int64_t group = 0; group < launchSizes.groups; ++group)
    rowTiles += ceilDiv(indexValue(masks, group), int64_t{config.tileM} * config.clusterM);
  const Sizes live{.m = 1, .k = launchSizes.k, .groups = std::max<int64_t>(rowTiles, 1)};
  return planForSizes(rowTiles <= kMaxGroups ? live : launchSizes, computeUnits);
}

Result<> MatmulCall::verifyHasData() const {
  for (const Binding &group : groups)
    TILEGEMM_TRY(tilegemm::verifyHasData(group));
  if (groups.empty())
    return Call::verifyHasData();
  const BoundTensor &table = binding()["groups"];
  return table.view.rank == 0 ? Result<>() : tilegemm::verifyHasData({{table}});
}

Result<> MatmulCall::verifyHostValues() const {
  return verifyIndexValues(problem(), launchSizes, binding()["groups"].view);
}

void MatmulCall::giveWarnings() const { warnOfAmbiguousScales(ambiguousAScale, ambiguousBScale); }

Result<Binding> MatmulCall::stage(Staging &staging) const {
  if (groups.empty())
    return Call::stage(staging);
  std::vector<Binding> staged;
  for (const Binding &group : groups)
    TILEGEMM_TRY(staging.stage(kernel().signature(), group).map([&](Binding moved) {
      staged.push_back(std::move(moved));
    }));
  const std::vector<int64_t> entries = tableEntries(staged);
  const Result<void *> table = staging.upload(entries.data(), entries.size() * sizeof(int64_t));
  TILEGEMM_TRY(table);
  Binding shared = binding();
  setBaseAddresses(staged, shared);
  std::ranges::find(shared.tensors, "groups", &BoundTensor::name)->view.data = *table;
  return shared;
}

} // namespace tilegemm

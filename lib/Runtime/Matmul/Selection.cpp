#include "tilegemm/Runtime/Matmul/Selection.h"

#include "../WarmUp.h"
#include "Inference.h"
#include "Order.h"
#include "RecentCalls.h"
#include "Scales.h"
#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Runtime/CompilerLibrary.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr size_t kMaxMenus = size_t{1} << 12;
constexpr int kLargestDefaultCluster = 4;
constexpr int kLargestScaleBlock = 128;

/// The parts of the config that `matmul` itself names.
Result<ConfigRequest> statedRequest(const Matmul &matmul) {
  Result<ConfigRequest> request = parseConfigRequest(matmul.config ? matmul.config : "",
                                                     matmul.workSplit ? matmul.workSplit : "");
  const Result<bool> isInvariant = isBatchInvariant(matmul.batchInvariant);
  TILEGEMM_TRY(request);
  TILEGEMM_TRY(isInvariant);
  if (request->split && *isInvariant)
    TILEGEMM_TRY(verifyKeepsOrderOfK("the work split", *request->split));
  if (request->split && matmul.maxWorkgroups != 0)
    TILEGEMM_TRY(verifyTakesCap("the work split", {.split = *request->split}));
  return request;
}

/// A cap needs a kernel that loops over its work.
void fitToCap(Demand &demand) {
  ConfigRequest &request = demand.request;
  if (!request.split) {
    request.split =
        demand.isBatchInvariant ? backendOf(*demand.target).walkingSplit() : WorkSplit::StreamK;
    request.splitCount = 1;
  }
  if (demand.share.maxWorkgroups < kLargestDefaultCluster) {
    request.clusterM = request.clusterM.value_or(1);
    request.clusterN = request.clusterN.value_or(1);
  }
}

Result<Order> orderOf(const Matmul &matmul, const Target &target, int computeUnits) {
  const Result<Description> described = describe(matmul);
  TILEGEMM_TRY(described);
  Result<Demand> demand = demandOf(matmul, *described, target, computeUnits);
  TILEGEMM_TRY(demand);
  return orderAt(std::move(*demand), countOf(described->problem.kind, described->sizes));
}

/// The problem that the call would be read as if a had only so many rows. A scale that is then left
/// with one value along M may have another reading.
Problem problemWithRows(Matmul matmul, const Description &described, int64_t rows) {
  const std::optional<Scale> &scale = described.problem.a.scale;
  if (!scale || scale->order != ScaleOrder::Strided || described.problem.gathers() ||
      hasLaunchK(described.problem.kind))
    return described.problem;
  Tensor a = *matmul.a, aScale = *matmul.aScale;
  const int axis = a.rank - (described.problem.layout == Layout::TN ? 1 : 2);
  a.shape[axis] = rows;
  if (scale->rowBlock != kWholeAxis && aScale.rank > 0)
    aScale.shape[aScale.rank == a.rank ? axis : aScale.rank - 1] = ceilDiv(rows, scale->rowBlock);
  matmul.a = &a;
  matmul.aScale = &aScale;
  Description resized = described;
  return inferScales(matmul, nullptr, resized) ? resized.problem : described.problem;
}

/// One for each kernel that `matmul` could need with up to `maxRows` rows.
Result<std::vector<Order>> ordersUpTo(const Matmul &matmul, int64_t maxRows, const Target &target,
                                      int computeUnits) {
  TILEGEMM_TRY(verifyWarmUpLimit("rows", maxRows));
  const Result<Description> described = describe(matmul);
  TILEGEMM_TRY(described);
  described->giveWarnings();
  Result<Demand> demand = demandOf(matmul, *described, target, computeUnits);
  TILEGEMM_TRY(demand);
  const int64_t most = demand->hasExpectedM ? std::min(maxRows, demand->m) : maxRows;
  std::vector<Order> orders;
  for (int64_t count = 1; count <= bucketOf(most); count = bucketOf(count + 1)) {
    if (count <= kLargestScaleBlock && !demand->hasExpectedM)
      demand->problem = problemWithRows(matmul, *described, count);
    else
      demand->problem = described->problem;
    Result<Order> order = orderAt(*demand, count);
    TILEGEMM_TRY(order);
    if (std::ranges::count(orders, *order) == 0)
      orders.push_back(std::move(*order));
  }
  return orders;
}

} // namespace

CacheKey Choice::key() const {
  return {target, std::string(kMatmulOp), concat(configName(config), " ", toJson(problem))};
}

Compile Choice::compiler(TileGemmEmit emit) const {
  return
      [this, emit] { return compileProblem(toJson(problem), *target, configName(config), emit); };
}

Result<> verifyTakesCap(std::string_view name, const KernelConfig &config) {
  if (!config.loopsOverWork())
    return fail(
        name, " is ", nameOf(config.split),
        "; allowed with a workgroup cap: stream-k, stream-k-atomic, or walk on an AMD chip");
  return {};
}

Result<bool> isBatchInvariant(int64_t setting) {
  if (setting < TileGemmSwitchDefault || setting > TileGemmSwitchOff)
    return fail("batchInvariant is ", setting, "; allowed: a TileGemmSwitch");
  return setting == TileGemmSwitchDefault ? isBatchInvariantByDefault()
                                          : setting == TileGemmSwitchOn;
}

Result<> verifyHints(const Matmul &matmul) {
  TILEGEMM_TRY(statedRequest(matmul));
  return {};
}

Result<Demand> demandOf(const Matmul &matmul, const Description &description, const Target &target,
                        int computeUnits) {
  const Result<ConfigRequest> request = statedRequest(matmul);
  TILEGEMM_TRY(request);
  Demand demand{.problem = description.problem,
                .target = &target,
                .share = ChipShare::of(target, computeUnits, matmul.maxWorkgroups),
                .request = *request,
                .takesTuned = *request == ConfigRequest(),
                .isBatchInvariant = *isBatchInvariant(matmul.batchInvariant)};
  demand.setSizes(description.sizes);
  if (matmul.fastAccum && target.atom.promoteEvery != 0 && !demand.problem.hasScalesAlongK())
    demand.request.schedule = request->schedule.value_or(ScheduleKind::FastAccum);
  if (matmul.maxWorkgroups != 0)
    fitToCap(demand);
  return demand;
}

Result<Choice> selectKernel(const Matmul &matmul, const Target &target, int computeUnits) {
  return orderOf(matmul, target, computeUnits).map([&](Order order) {
    return Choice{std::move(order.demand.problem), &target, order.item.config};
  });
}

Result<Choice> tryKernels(const Matmul &matmul, const Target &target,
                          const ChoiceAttempt &attempt) {
  return orderOf(matmul, target, 0).and_then([&](const Order &order) {
    return tryOrder(order, attempt);
  });
}

Result<std::string> compileKernel(const Matmul &matmul, const Target &target, TileGemmEmit emit) {
  Compiled<std::string> object;
  auto choice = tryKernels(matmul, target, [&](const Choice &candidate) {
    object = candidate.compiler()();
    return object.map([](const std::string &) {});
  });
  if (emit == TileGemmEmitObject)
    return choice.map([&](const Choice &) { return std::move(*object); });
  // The IR of a kernel that cannot be built is still worth a look.
  if (!choice)
    choice = selectKernel(matmul, target);
  TILEGEMM_TRY(choice);
  return choice->compiler(emit)();
}

Result<ObtainedImage> obtainKernel(const Matmul &matmul, const Target &target) {
  Compiled<ObtainedImage> obtained;
  TILEGEMM_TRY(tryKernels(matmul, target, [&](const Choice &choice) {
    obtained = findOrCompile(choice.key(), choice.compiler());
    return obtained.map([](const ObtainedImage &) {});
  }));
  return obtained;
}

Result<ObtainedKernel> obtainKernel(const Matmul &matmul,
                                    const std::shared_ptr<const Driver> &driver) {
  const DeviceInfo &device = driver->info();
  const Result<Order> order = orderOf(matmul, *device.target, device.computeUnits);
  TILEGEMM_TRY(order);
  Compiled<ObtainedKernel> obtained;
  TILEGEMM_TRY(loadFitting(*order, device, [&](const Choice &choice) {
    obtained = obtainKernel(choice.key(), choice.compiler(), driver);
    return obtained.map(
        [](const ObtainedKernel &loaded) -> const Kernel * { return loaded.kernel.get(); });
  }));
  return std::move(*obtained);
}

Result<int64_t> precompile(const Matmul &matmul, int64_t maxRows, const Target &target,
                           int computeUnits) {
  const Result<std::vector<Order>> orders = ordersUpTo(matmul, maxRows, target, computeUnits);
  TILEGEMM_TRY(orders);
  return countKernels(orders->size(), [&](size_t index) {
    auto put = [](const Choice &choice) { return putInCache(choice.key(), choice.compiler()); };
    return tryOrder((*orders)[index], put).map([](const Choice &choice) {
      return choice.key().text;
    });
  });
}

Result<int64_t> MatmulKernels::warmUp(const Matmul &matmul, int64_t maxRows) {
  const DeviceInfo &info = device.driver()->info();
  const auto orders = ordersUpTo(matmul, maxRows, *info.target, info.computeUnits);
  TILEGEMM_TRY(orders);
  return countKernels(orders->size(), [&](size_t index) {
    const auto &[demand, item] = (*orders)[index];
    return answer(demand, item.firstCount).map([](const Kernel *kernel) {
      return kernel->manifestJson();
    });
  });
}

Result<const Kernel *> MatmulKernels::answer(const Demand &demand, int64_t count) {
  std::shared_ptr<Served> served;
  {
    const std::shared_lock lock(mutex);
    if (const auto known = menus.find(demand); known != menus.end())
      served = known->second;
  }
  if (!served) {
    const Result<std::shared_ptr<const Menu>> menu = demand.menu();
    TILEGEMM_TRY(menu);
    served = std::make_shared<Served>(
        Served{*menu, std::vector<std::atomic<const Kernel *>>((*menu)->items().size())});
    const std::unique_lock lock(mutex);
    if (menus.size() >= kMaxMenus)
      menus.clear();
    served = menus.try_emplace(demand, served).first->second;
  }
  const size_t place = served->menu->placeOf(count);
  if (const Kernel *loaded = served->kernels[place])
    return loaded;
  auto load = [&](const Choice &choice) { return device.load(choice.key(), choice.compiler()); };
  return loadFitting({demand, served->menu->items()[place]}, device.driver()->info(), load)
      .map([&](const Kernel *kernel) { return served->kernels[place] = kernel; });
}

Result<const Kernel *> MatmulKernels::check(const Matmul &matmul, Description &description) {
  // A problem that has a menu was verified when it got that.
  TILEGEMM_TRY(infer(matmul, nullptr, description));
  const DeviceInfo &info = device.driver()->info();
  const Result<Demand> demand = demandOf(matmul, description, *info.target, info.computeUnits);
  TILEGEMM_TRY(demand);
  const Result<const Kernel *> kernel =
      answer(*demand, countOf(description.problem.kind, description.sizes));
  TILEGEMM_TRY(kernel);
  TILEGEMM_TRY(bindInferred((*kernel)->signature(), description));
  return kernel;
}

Result<const Kernel *> MatmulKernels::find(const Matmul &matmul, Description &description) {
  return checkOnce(self, matmul, description,
                   [&](Description &fresh) { return check(matmul, fresh); });
}

Result<std::unique_ptr<MatmulCall>> MatmulKernels::bind(const Matmul &matmul) {
  Description description;
  const Result<const Kernel *> kernel = find(matmul, description);
  TILEGEMM_TRY(kernel);
  return MatmulCall::make(**kernel, matmul, std::move(description));
}

} // namespace tilegemm

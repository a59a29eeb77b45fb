#include "Order.h"

#include <algorithm>

namespace tilegemm {

Result<Order> orderAt(Demand demand, int64_t count) {
  demand.rangeEnd = Menu::endOfRange(count);
  return demand.menu().map([&](const std::shared_ptr<const Menu> &menu) {
    return Order{std::move(demand), menu->items()[menu->placeOf(count)]};
  });
}

Result<Choice> tryOrder(const Order &order, const ChoiceAttempt &attempt, int clusterLimit) {
  auto exceeds = [&](const KernelConfig &config) {
    return config.clusterSize() * config.clusterK > clusterLimit;
  };
  auto rankWithin = [&] {
    auto ranked = order.demand.rank(order.item.typicalCount);
    if (ranked && !std::ranges::all_of(*ranked, exceeds))
      std::erase_if(*ranked, exceeds);
    return ranked;
  };
  Choice choice{order.demand.problem, order.demand.target, order.item.config};
  if (exceeds(choice.config))
    TILEGEMM_TRY(rankWithin().map([&](const auto &ranked) { choice.config = ranked.front(); }));
  Compiled<> first = attempt(choice);
  if (!spills(first))
    return first.map([&] { return choice; });

  auto ranked = rankWithin();
  TILEGEMM_TRY(ranked);
  ranked->insert(ranked->begin(), choice.config);
  TILEGEMM_TRY(retryAfterSpill(first.error(), *ranked, [&](const KernelConfig &config) {
    choice.config = config;
    return attempt(choice);
  }));
  return choice;
}

Result<const Kernel *>
loadFitting(const Order &order, const DeviceInfo &device,
            const std::function<Compiled<const Kernel *>(const Choice &)> &load) {
  const Kernel *kernel = nullptr;
  auto attempt = [&](const Choice &choice) {
    return load(choice).map([&](const Kernel *loaded) { kernel = loaded; });
  };
  for (int limit = device.capturesClusters ? INT_MAX : 1;;) {
    TILEGEMM_TRY(tryOrder(order, attempt, limit));
    int size = kernel->manifest().clusterSize;
    if (kernel->fitsDevice() || size > limit)
      return kernel;
    limit = size - 1;
  }
}

} // namespace tilegemm

// From an item of a menu to a kernel, past configs that spill or that the device cannot run.
#pragma once

#include "tilegemm/Runtime/Matmul/Selection.h"

#include <climits>

namespace tilegemm {

/// What a call is to get from its menu.
struct Order {
  Demand demand;
  Menu::Item item;

  bool operator==(const Order &) const = default;
};

Result<Order> orderAt(Demand demand, int64_t count);

using ChoiceAttempt = std::function<Compiled<>(const Choice &)>;

/// Attempts the item's kernel, and others for as long as they spill. Clusters have at most
/// `clusterLimit` workgroups, unless the request allows no such config.
Result<Choice> tryOrder(const Order &order, const ChoiceAttempt &attempt,
                        int clusterLimit = INT_MAX);

/// Only a loaded kernel tells whether its clusters fit, so this loads ones with ever smaller
/// clusters until one does. If the request allows none that does, the last one's launch says so.
Result<const Kernel *>
loadFitting(const Order &order, const DeviceInfo &device,
            const std::function<Compiled<const Kernel *>(const Choice &)> &load);

} // namespace tilegemm

// One row of a file of expert layers.
#pragma once

#include "Workload.h"

namespace tilegemm::bench {

struct Layer {
  int64_t tokens = 0, hidden = 0, intermediate = 0, experts = 0, topK = 0;
  std::string activation;
  bool isGated = true;
  ElementType aType = ElementType::E4M3;
  Operand weights;
  std::optional<ElementType> biasType;
  Routing routing = Routing::Uniform;

  int64_t gateUpRows() const { return intermediate * (isGated ? 2 : 1); }
  /// Of one expert.
  double weightCount() const {
    return static_cast<double>(hidden) * static_cast<double>(gateUpRows() + intermediate);
  }
  double flops() const { return 2 * static_cast<double>(tokens * topK) * weightCount(); }
  /// The weights of `usedExperts`, and x and out.
  double leastBytes(int64_t usedExperts) const;
};

/// Whether the text has the header of a file of layers, and not that of a file of products.
bool listsLayers(std::string_view csv);

/// As `parseWorkloads`.
Result<std::vector<RowOf<Layer>>> parseLayers(std::string_view csv);

/// The least time that the chip's published peaks allow.
double rooflineMicroseconds(const Layer &layer, int64_t usedExperts, const Target &target);

} // namespace tilegemm::bench

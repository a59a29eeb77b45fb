// Runs every row of a workloads file.
#pragma once

#include "LayerTimer.h"

#include <vector>

namespace tilegemm::bench {

/// An empty string means "not given".
struct Options {
  std::string workloads;
  std::string encoding; ///< Of the workloads file.
  std::string target;
  std::string json, plot;
  std::string config, workSplit;
  int maxWorkgroups = 0;
  TileGemmSwitch batchInvariant = TileGemmSwitchDefault;
  LayerConfigs layerConfigs;
  std::optional<Routing> routing;
  /// The first flag given that only products can take, and the first that only layers can.
  std::string productOnlyFlag, layerOnlyFlag;
  std::vector<std::string> only;
  TileGemmDeviceKind device = TileGemmDeviceAuto;
  int replays = 30;
  Prepared prepared = Prepared::Weights;
  bool tune = false;
  std::string tuningFile;
  size_t candidates = 24;
};

Result<> runBenchmark(const Options &options);

} // namespace tilegemm::bench

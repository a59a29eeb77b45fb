// What the search for a layer's fastest configs needs beyond a product's.
#pragma once

#include "LayerTimer.h"

namespace tilegemm::bench {

/// Runs the layer on random data, with fewer tokens, experts and slots, and compares the result
/// with the host's. `tileRows` is the height of the tiles under test.
Result<> checkConfigs(MoeKernels &kernels, const Target &target, Layer layer, Prepared prepared,
                      const LayerConfigs &configs, int tileRows);

} // namespace tilegemm::bench

// The tensors of a layer.
#pragma once

#include "Layer.h"
#include "Layer/LayerFile.h"
#include "Tensors.h"

namespace tilegemm::bench {

/// Shapes, types and orders, with no data. The result points into `layer`.
HostLayer describeLayer(const Layer &layer, const Target &target, Prepared prepared);

} // namespace tilegemm::bench

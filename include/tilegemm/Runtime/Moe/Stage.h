// Binds one of the layer's stages alone, for a caller who runs the products.
#pragma once

#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Device.h"

namespace tilegemm {

/// See tilegemmBindMoeStage.
Result<std::unique_ptr<Call>> bindStage(Device &device, std::string_view name,
                                        std::vector<BoundTensor> tensors);

} // namespace tilegemm

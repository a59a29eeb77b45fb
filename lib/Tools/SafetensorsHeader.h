// The JSON header of a safetensors file, and the format's rules for it.
#pragma once

#include "Safetensors.h"

namespace tilegemm {

/// `data` is all of the file that follows the header.
Result<SafetensorsFile> parseSafetensorsHeader(std::string_view text,
                                               const StoredTensor::Piece &data);

/// The header of a file that holds these dense tensors, in this order.
std::string safetensorsHeaderFor(std::span<const std::pair<std::string, Tensor>> tensors);

} // namespace tilegemm

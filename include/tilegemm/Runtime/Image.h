// The compiler's output as a file: machine code together with its manifest.
#pragma once

#include "tilegemm/Abi/Manifest.h"

namespace tilegemm {

/// Also refuses an image that is cut short, since a GPU's loader is not told its size.
Result<KernelManifest> readManifest(std::string_view image);

} // namespace tilegemm

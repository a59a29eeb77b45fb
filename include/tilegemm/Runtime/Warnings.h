// Tells the caller of something that may be a mistake, but does not stop the call.
#pragma once

#include "tilegemm-c/Runtime.h"

#include <string>

namespace tilegemm {

/// See tilegemmSetWarningHandler.
void setWarningHandler(TileGemmWarningHandler handler, void *context);

void warn(const std::string &message);

} // namespace tilegemm

// The opt-in check of index values that lie on the device.
#pragma once

#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// If `matmul` or the environment asks for the check, waits for the stream, copies the index tensor
/// to the host and refuses its first bad entry.
Result<> checkDeviceIndices(const Driver &driver, const Matmul &matmul, const Call &call,
                            void *stream);

} // namespace tilegemm

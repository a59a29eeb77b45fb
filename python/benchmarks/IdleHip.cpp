// Stands in for the emulator and runs nothing, so that a benchmark sees only the host's work.
#include "HipApi.h"

using namespace tilegemm::hip;

namespace {
constexpr int kComputeUnits = 256;
} // namespace

extern "C" {

#define TILEGEMM_DEFINE_IDLE(result, name, ...)                                                    \
  result name(__VA_ARGS__) { return {}; }
#define hipGetDevicePropertiesR0600 unusedGetDeviceProperties
TILEGEMM_HIP_FUNCTIONS(TILEGEMM_DEFINE_IDLE)
#undef hipGetDevicePropertiesR0600

Status hipGetDevicePropertiesR0600(DeviceProperties *properties, int) {
  properties->multiProcessorCount = kComputeUnits;
  return kSuccess;
}

int tilegemmEmuSetOption(const char *, const char *) { return 0; }
const char *tilegemmEmuLastError() { return ""; }
const char *tilegemmEmuLastReport() { return ""; }
void tilegemmEmuProgress() {}
void tilegemmEmuSetTracer() {}
}

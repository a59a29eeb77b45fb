// A HIP of any version on a chip of any name and stepping. The emulator, which this is linked to,
// answers every other call.
#include "HipApi.h"

#include <cstring>
#include <dlfcn.h>

using namespace tilegemm::hip;

extern "C" {

int mockVersion = version(7, 15), mockRevision = 1, mockUnits = 256;
char mockName[64] = "gfx1250";

Status hipRuntimeGetVersion(int *found) {
  *found = mockVersion;
  return kSuccess;
}

Status hipGetDevicePropertiesR0600(DeviceProperties *properties, int ordinal) {
  auto emulated = reinterpret_cast<decltype(&hipGetDevicePropertiesR0600)>(
      dlsym(RTLD_NEXT, "hipGetDevicePropertiesR0600"));
  Status status = emulated(properties, ordinal);
  std::strcpy(properties->gcnArchName, mockName);
  properties->asicRevision = mockRevision;
  properties->multiProcessorCount = mockUnits;
  return status;
}
}

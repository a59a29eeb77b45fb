// HIP's calls about the device and about errors.
#include "Hip/Device.h"

#include <dlfcn.h>

using namespace tilegemm::emu;

namespace {

constexpr int kHipVersion = 71500000; // The first whose graphs capture launches with clusters.

/// hipDeviceProp_tR0600, with the fields that the emulator leaves zero run together.
struct Properties {
  char name[256];
  char identity[32];
  size_t totalGlobalMem;
  size_t sharedMemPerBlock;
  int regsPerBlock;
  int warpSize;
  size_t memPitch;
  int maxThreadsPerBlock;
  int maxThreadsDim[3];
  int maxGridSize[3];
  int clockRate;
  size_t totalConstMem;
  int major;
  int minor;
  char textures[20];
  int multiProcessorCount;
  int kernelExecTimeoutEnabled;
  int integrated;
  int canMapHostMemory;
  char surfacesAndBus[212];
  int l2CacheSize;
  int persistingL2CacheMaxSize;
  int maxThreadsPerMultiProcessor;
  char cacheFeatures[12];
  size_t sharedMemPerMultiprocessor;
  char otherFeatures[124];
  int clusterLaunch;
  char reserved[384];
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  char rest[44];
  int asicRevision;
};
static_assert(sizeof(Properties) == 1472 && offsetof(Properties, gcnArchName) == 1160);

const Chip &chipOf(int ordinal) {
  if (ordinal != 0)
    refuse(Status::InvalidDevice, "device ", ordinal, " was asked for, and there is only device 0");
  return *currentOptions().chip;
}

Properties propertiesOf(const Chip &chip) {
  Properties properties{};
  join("TileGEMM emulator of ", chip.name).copy(properties.name, sizeof(properties.name) - 1);
  chip.name.copy(properties.gcnArchName, sizeof(properties.gcnArchName) - 1);
  properties.totalGlobalMem = chip.memoryBytes;
  properties.sharedMemPerBlock = properties.sharedMemPerMultiprocessor =
      properties.maxSharedMemoryPerMultiProcessor = chip.ldsBytes;
  properties.regsPerBlock = static_cast<int>(chip.vectorRegisters * chip.lanes * chip.simdsPerUnit);
  properties.warpSize = static_cast<int>(chip.lanes);
  properties.maxThreadsPerBlock = 1024;
  for (int axis = 0; axis < 3; ++axis) {
    properties.maxThreadsDim[axis] = 1024;
    properties.maxGridSize[axis] = axis == 0 ? 0x7FFFFFFF : 0xFFFF;
  }
  properties.clockRate = static_cast<int>(chip.clockKilohertz);
  int version = std::stoi(std::string(chip.name.substr(std::strlen("gfx"))));
  properties.major = version / 100;
  properties.minor = version / 10 % 10;
  properties.multiProcessorCount = static_cast<int>(chip.computeUnits);
  properties.canMapHostMemory = 1;
  properties.l2CacheSize = static_cast<int>(chip.l2Bytes);
  properties.maxThreadsPerMultiProcessor =
      static_cast<int>(chip.wavesPerSimd * chip.simdsPerUnit * chip.lanes);
  properties.asicRevision = 1; // Stepping B0. A0 of gfx1250 lacks some matrix instructions.
  properties.clusterLaunch = chip.maxClusterSize > 1;
  return properties;
}

int attributeOf(const Chip &chip, int attribute) {
  Properties properties = propertiesOf(chip);
  int lds = static_cast<int>(chip.ldsBytes);
  const std::map<int, int> values = {
      {3 /*CanMapHostMemory*/, 1},
      {4 /*CanUseHostPointerForRegisteredMem*/, 1},
      {5 /*ClockRate*/, properties.clockRate},
      {8 /*ConcurrentKernels*/, 1},
      {19 /*L2CacheSize*/, properties.l2CacheSize},
      {23 /*ComputeCapabilityMajor*/, properties.major},
      {26 /*MaxBlockDimX*/, properties.maxThreadsDim[0]},
      {27 /*MaxBlockDimY*/, properties.maxThreadsDim[1]},
      {28 /*MaxBlockDimZ*/, properties.maxThreadsDim[2]},
      {29 /*MaxGridDimX*/, properties.maxGridSize[0]},
      {30 /*MaxGridDimY*/, properties.maxGridSize[1]},
      {31 /*MaxGridDimZ*/, properties.maxGridSize[2]},
      {56 /*MaxThreadsPerBlock*/, properties.maxThreadsPerBlock},
      {57 /*MaxThreadsPerMultiProcessor*/, properties.maxThreadsPerMultiProcessor},
      {61 /*ComputeCapabilityMinor*/, properties.minor},
      {63 /*MultiprocessorCount*/, properties.multiProcessorCount},
      {71 /*MaxRegistersPerBlock*/, properties.regsPerBlock},
      {72 /*MaxRegistersPerMultiprocessor*/, properties.regsPerBlock},
      {74 /*MaxSharedMemoryPerBlock*/, lds},
      {75 /*SharedMemPerBlockOptin*/, lds},
      {76 /*SharedMemPerMultiprocessor*/, lds},
      {85 /*UnifiedAddressing*/, 1},
      {87 /*WarpSize*/, properties.warpSize},
      {90 /*HostRegisterSupported*/, 1},
      {10002 /*MaxSharedMemoryPerMultiprocessor*/, lds},
      {10015 /*PhysicalMultiProcessorCount*/, properties.multiProcessorCount},
      {10018 /*NumberOfXccs*/, 8}};
  if (auto found = values.find(attribute); found != values.end())
    return found->second;
  // The rest of HIP's two ranges are features that the emulator lacks.
  if ((attribute < 0 || attribute > 91) && (attribute < 10000 || attribute > 10020))
    refuse(Status::InvalidValue, "there is no device attribute ", attribute);
  return 0;
}

struct StatusText {
  Status status;
  const char *name;
  const char *text;
};

constexpr StatusText kStatusTexts[] = {
    {Status::Unknown, "hipErrorUnknown", "unknown error"},
    {Status::Success, "hipSuccess", "no error"},
    {Status::InvalidValue, "hipErrorInvalidValue", "invalid argument"},
    {Status::OutOfMemory, "hipErrorOutOfMemory", "out of memory"},
    {Status::InvalidConfiguration, "hipErrorInvalidConfiguration", "invalid launch configuration"},
    {Status::InvalidDevice, "hipErrorInvalidDevice", "invalid device ordinal"},
    {Status::InvalidImage, "hipErrorInvalidImage", "invalid code object"},
    {Status::NoBinaryForGpu, "hipErrorNoBinaryForGpu", "the code object is for another chip"},
    {Status::FileNotFound, "hipErrorFileNotFound", "file not found"},
    {Status::InvalidHandle, "hipErrorInvalidHandle", "invalid handle"},
    {Status::IllegalState, "hipErrorIllegalState", "not allowed in the present state"},
    {Status::NotFound, "hipErrorNotFound", "symbol not found"},
    {Status::NotReady, "hipErrorNotReady", "not ready"},
    {Status::IllegalAddress, "hipErrorIllegalAddress", "illegal memory access in a kernel"},
    {Status::LaunchOutOfResources, "hipErrorLaunchOutOfResources",
     "the launch needs more than the chip has"},
    {Status::HostMemoryNotRegistered, "hipErrorHostMemoryNotRegistered", "memory not registered"},
    {Status::LaunchFailure, "hipErrorLaunchFailure", "fault in a kernel"},
    {Status::NotSupported, "hipErrorNotSupported", "not supported"},
    {Status::StreamCaptureUnsupported, "hipErrorStreamCaptureUnsupported",
     "not allowed during a capture"},
    {Status::StreamCaptureInvalidated, "hipErrorStreamCaptureInvalidated",
     "an earlier error spoilt the capture"},
    {Status::StreamCaptureUnmatched, "hipErrorStreamCaptureUnmatched",
     "the capture began on another stream"},
    {Status::StreamCaptureUnjoined, "hipErrorStreamCaptureUnjoined",
     "the capture has work that was not joined"},
    {Status::CapturedEvent, "hipErrorCapturedEvent", "the event was recorded in a capture"},
};

const StatusText &textOf(Status status) {
  for (const StatusText &row : kStatusTexts)
    if (row.status == status)
      return row;
  return kStatusTexts[0];
}

} // namespace

TILEGEMM_EXPORT const char *hipGetErrorName(Status status) { return textOf(status).name; }

TILEGEMM_EXPORT const char *hipGetErrorString(Status status) { return textOf(status).text; }

TILEGEMM_EXPORT Status hipPeekAtLastError() { return lastStatus(); }

TILEGEMM_EXPORT Status hipGetLastError() { return std::exchange(lastStatus(), Status::Success); }

TILEGEMM_EXPORT Status hipInit(unsigned) {
  return guard([] { chipOf(0); });
}

TILEGEMM_EXPORT Status hipRuntimeGetVersion(int *version) {
  return guard([&] { deref(version) = kHipVersion; });
}

TILEGEMM_EXPORT Status hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }

TILEGEMM_EXPORT Status hipGetProcAddress(const char *symbol, void **function, int version, u64,
                                         int *symbolStatus) {
  return guard([&] {
    constexpr int kFound = 0, kNotFound = 1, kFirstWithR0600 = 600;
    std::string name = &deref(symbol);
    if (name == "hipGetDeviceProperties" && version >= kFirstWithR0600)
      name += "R0600";
    // The library may have been loaded under any name, and beside a real HIP.
    Dl_info self{};
    dladdr(kStatusTexts, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    deref(function) = library && name.starts_with("hip") ? dlsym(library, name.c_str()) : nullptr;
    if (symbolStatus)
      *symbolStatus = *function ? kFound : kNotFound;
    if (!*function)
      refuse(Status::InvalidValue, "the emulator has no call named ", symbol);
  });
}

TILEGEMM_EXPORT Status hipGetDeviceCount(int *count) {
  return guard([&] {
    chipOf(0);
    deref(count) = 1;
  });
}

TILEGEMM_EXPORT Status hipSetDevice(int ordinal) {
  return guard([&] { chipOf(ordinal); });
}

TILEGEMM_EXPORT Status hipDeviceGet(int *handle, int ordinal) {
  return guard([&] {
    chipOf(ordinal);
    deref(handle) = ordinal;
  });
}

TILEGEMM_EXPORT Status hipGetDevice(int *ordinal) { return hipDeviceGet(ordinal, 0); }

TILEGEMM_EXPORT Status hipGetDevicePropertiesR0600(void *properties, int ordinal) {
  return guard(
      [&] { deref(static_cast<Properties *>(properties)) = propertiesOf(chipOf(ordinal)); });
}

TILEGEMM_EXPORT Status hipDeviceGetAttribute(int *value, int attribute, int ordinal) {
  return guard([&] { deref(value) = attributeOf(chipOf(ordinal), attribute); });
}

TILEGEMM_EXPORT Status hipDeviceGetName(char *name, int length, int ordinal) {
  return guard([&] {
    if (length <= 0)
      refuse(Status::InvalidValue, "the name's length is ", length, ", and it must be positive");
    std::snprintf(&deref(name), length, "%s", propertiesOf(chipOf(ordinal)).name);
  });
}

TILEGEMM_EXPORT Status hipDeviceTotalMem(size_t *bytes, int ordinal) {
  return guard([&] { deref(bytes) = chipOf(ordinal).memoryBytes; });
}

TILEGEMM_EXPORT Status hipDeviceSynchronize() {
  return guard([] { device().scheduler.synchronizeAll(); });
}

// The part of HIP's interface that the runtime uses, declared here so that building needs no ROCm.
// A test compares these declarations with HIP's own headers.
#pragma once

#include <cstddef>

namespace tilegemm::hip {

using Status = int;

constexpr Status kSuccess = 0;

constexpr int kHostToDevice = 1;
constexpr int kDeviceToHost = 2;

constexpr int kCaptureThreadLocal = 1;

// Keys of a launch's `extra` list.
constexpr size_t kParamBufferPointer = 1;
constexpr size_t kParamBufferSize = 2;
constexpr size_t kParamEnd = 3;

constexpr int kClusterDimensionAttribute = 4;

constexpr int version(int major, int minor) { return major * 10'000'000 + minor * 100'000; }

/// An older hipDrvLaunchKernelEx runs at once on a stream that is being captured, so the graph
/// lacks the kernel. That was fixed during 7.14, whose builds all report one version.
constexpr int kFirstToCaptureClusters = version(7, 15);

/// hipDeviceProp_tR0600
struct alignas(8) DeviceProperties {
  char name[256];
  char unusedBeforeCount[132];
  int multiProcessorCount;
  char unusedBeforeArch[768];
  char gcnArchName[256];
  char unusedAfterArch[52];
  int asicRevision;
};

/// hipLaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

/// HIP_LAUNCH_CONFIG
struct LaunchConfig {
  unsigned gridDimX, gridDimY, gridDimZ;
  unsigned blockDimX, blockDimY, blockDimZ;
  unsigned sharedMemBytes;
  void *hStream;
  LaunchAttribute *attrs;
  unsigned numAttrs;
};

/// Calls X(result, name, parameters...) for each function that every HIP since 6.0 has.
#define TILEGEMM_HIP_FUNCTIONS(X)                                                                  \
  X(const char *, hipGetErrorString, Status)                                                       \
  X(Status, hipRuntimeGetVersion, int *)                                                           \
  X(Status, hipGetDeviceCount, int *)                                                              \
  X(Status, hipGetDevice, int *)                                                                   \
  X(Status, hipSetDevice, int)                                                                     \
  X(Status, hipGetDevicePropertiesR0600, DeviceProperties *, int)                                  \
  X(Status, hipMalloc, void **, size_t)                                                            \
  X(Status, hipFree, void *)                                                                       \
  X(Status, hipMemcpy, void *, const void *, size_t, int)                                          \
  X(Status, hipMemsetAsync, void *, int, size_t, void *)                                           \
  X(Status, hipHostRegister, void *, size_t, unsigned)                                             \
  X(Status, hipHostUnregister, void *)                                                             \
  X(Status, hipStreamSynchronize, void *)                                                          \
  X(Status, hipStreamCreate, void **)                                                              \
  X(Status, hipStreamDestroy, void *)                                                              \
  X(Status, hipStreamBeginCapture, void *, int)                                                    \
  X(Status, hipStreamIsCapturing, void *, int *)                                                   \
  X(Status, hipStreamEndCapture, void *, void **)                                                  \
  X(Status, hipGraphInstantiate, void **, void *, void **, char *, size_t)                         \
  X(Status, hipGraphLaunch, void *, void *)                                                        \
  X(Status, hipGraphExecDestroy, void *)                                                           \
  X(Status, hipGraphDestroy, void *)                                                               \
  X(Status, hipEventCreate, void **)                                                               \
  X(Status, hipEventRecord, void *, void *)                                                        \
  X(Status, hipEventElapsedTime, float *, void *, void *)                                          \
  X(Status, hipEventDestroy, void *)                                                               \
  X(Status, hipModuleLoadData, void **, const void *)                                              \
  X(Status, hipModuleUnload, void *)                                                               \
  X(Status, hipModuleGetFunction, void **, void *, const char *)                                   \
  X(Status, hipModuleLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned,       \
    unsigned, unsigned, void *, void **, void **)

struct Api {
#define TILEGEMM_HIP_DECLARE(result, name, ...) result (*name)(__VA_ARGS__) = nullptr;
  TILEGEMM_HIP_FUNCTIONS(TILEGEMM_HIP_DECLARE)
#undef TILEGEMM_HIP_DECLARE

  /// Only clusters need it, and older versions of HIP lack it.
  Status (*hipDrvLaunchKernelEx)(const LaunchConfig *, void *, void **, void **) = nullptr;
};

} // namespace tilegemm::hip

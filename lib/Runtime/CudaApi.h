// The part of the CUDA driver's interface that the runtime uses, declared here so that building
// needs no CUDA toolkit. A test compares these declarations with cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilegemm::cuda {

using Status = int;

constexpr Status kSuccess = 0;
constexpr Status kInvalidClusterSize = 912;

constexpr uintptr_t kLastImplicitStream = 2; // Null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD

// CUdevice_attribute
constexpr int kMultiprocessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

// CUjit_option
constexpr int kErrorLog = 5;
constexpr int kErrorLogBytes = 6;

constexpr int kMaxDynamicSharedBytes = 8;     // CUfunction_attribute
constexpr int kSmResource = 1;                // CUdevResourceType
constexpr int kClusterDimension = 4;          // CUlaunchAttributeID
constexpr int kProgrammaticSerialization = 6; // CUlaunchAttributeID
constexpr int kCaptureThreadLocal = 1;        // CUstreamCaptureMode
constexpr int kTensorOfBytes = 0;             // CUtensorMapDataType
constexpr int kTensorOfF32 = 7;               // CUtensorMapDataType
constexpr int kPromoteTo128Bytes = 2;         // CUtensorMapL2promotion
constexpr int kPromoteTo256Bytes = 3;         // CUtensorMapL2promotion

/// CUlaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

/// CUlaunchConfig
struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// CUdevResource
struct alignas(8) Resource {
  int type;
  char unusedBeforeCount[92];
  unsigned smCount;
  char unusedAfterCount[44];
};

/// Calls X(name, parameters...) for each function. All are in every driver since CUDA 12.0.
#define TILEGEMM_CUDA_FUNCTIONS(X)                                                                 \
  X(cuInit, unsigned)                                                                              \
  X(cuGetErrorString, Status, const char **)                                                       \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuCtxGetCurrent, void **)                                                                      \
  X(cuCtxGetDevice, int *)                                                                         \
  X(cuCtxPushCurrent_v2, void *)                                                                   \
  X(cuCtxPopCurrent_v2, void **)                                                                   \
  X(cuMemAlloc_v2, void **, size_t)                                                                \
  X(cuMemFree_v2, void *)                                                                          \
  X(cuMemcpy, void *, const void *, size_t)                                                        \
  X(cuMemsetD8Async, void *, unsigned char, size_t, void *)                                        \
  X(cuStreamCreate, void **, unsigned)                                                             \
  X(cuStreamDestroy_v2, void *)                                                                    \
  X(cuStreamGetCtx, void *, void **)                                                               \
  X(cuStreamSynchronize, void *)                                                                   \
  X(cuStreamBeginCapture_v2, void *, int)                                                          \
  X(cuStreamIsCapturing, void *, int *)                                                            \
  X(cuStreamEndCapture, void *, void **)                                                           \
  X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                              \
  X(cuGraphLaunch, void *, void *)                                                                 \
  X(cuGraphExecDestroy, void *)                                                                    \
  X(cuGraphDestroy, void *)                                                                        \
  X(cuEventCreate, void **, unsigned)                                                              \
  X(cuEventRecord, void *, void *)                                                                 \
  X(cuEventElapsedTime, float *, void *, void *)                                                   \
  X(cuEventDestroy_v2, void *)                                                                     \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                           \
  X(cuModuleUnload, void *)                                                                        \
  X(cuModuleGetFunction, void **, void *, const char *)                                            \
  X(cuFuncSetAttribute, void *, int, int)                                                          \
  X(cuOccupancyMaxActiveClusters, int *, void *, const LaunchConfig *)                             \
  X(cuTensorMapEncodeTiled, void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,     \
    const uint32_t *, const uint32_t *, int, int, int, int)                                        \
  X(cuLaunchKernelEx, const LaunchConfig *, void *, void **, void **)

struct Api {
#define TILEGEMM_CUDA_DECLARE(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  TILEGEMM_CUDA_FUNCTIONS(TILEGEMM_CUDA_DECLARE)
#undef TILEGEMM_CUDA_DECLARE

  // Drivers before CUDA 12.4 lack these, and have no green contexts.
  Status (*cuStreamGetGreenCtx)(void *, void **) = nullptr;
  Status (*cuCtxGetDevResource)(void *, Resource *, int) = nullptr;
};

} // namespace tilegemm::cuda

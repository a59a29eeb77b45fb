// Compiles only if the runtime's declarations of the CUDA driver agree with cuda.h.
#include "CudaApi.h"
#include "Declarations.h"

#include <cuda.h>

using namespace tilegemm::cuda;

// The other calls take device addresses, which cuda.h spells as integers, or only plain values.
constexpr Api kApi;
#define CHECK_FUNCTION(name) static_assert(calledAlike(kApi.name, &::name))
CHECK_FUNCTION(cuCtxGetCurrent);
CHECK_FUNCTION(cuCtxGetDevice);
CHECK_FUNCTION(cuStreamGetCtx);
CHECK_FUNCTION(cuStreamGetGreenCtx);
CHECK_FUNCTION(cuStreamIsCapturing);
CHECK_FUNCTION(cuOccupancyMaxActiveClusters);
CHECK_FUNCTION(cuLaunchKernelEx);

// Its alignment differs between versions of CUDA.
static_assert(sizeof(Resource) == sizeof(CUdevResource) &&
              alignof(Resource) >= alignof(CUdevResource));
static_assert(offsetof(Resource, smCount) == offsetof(CUdevResource, sm.smCount));
static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
CHECK_FIELD(LaunchAttribute, CUlaunchAttribute, value);
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream) &&
              offsetof(LaunchConfig, attributeCount) == offsetof(CUlaunchConfig, numAttrs));

static_assert(kInvalidClusterSize == CUDA_ERROR_INVALID_CLUSTER_SIZE &&
              kSmResource == CU_DEV_RESOURCE_TYPE_SM &&
              kClusterDimension == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
              kProgrammaticSerialization == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);

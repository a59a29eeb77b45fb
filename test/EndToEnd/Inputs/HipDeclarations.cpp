// Compiles only if the runtime's declarations of HIP agree with HIP's own headers.
#include "Declarations.h"
#include "HipApi.h"

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

using namespace tilegemm::hip;

constexpr Api kApi;
#define CHECK_FUNCTION(result, name, ...) static_assert(calledAlike(kApi.name, &::name));
TILEGEMM_HIP_FUNCTIONS(CHECK_FUNCTION)

CHECK_FIELD(DeviceProperties, hipDeviceProp_t, name);
CHECK_FIELD(DeviceProperties, hipDeviceProp_t, multiProcessorCount);
CHECK_FIELD(DeviceProperties, hipDeviceProp_t, gcnArchName);
CHECK_FIELD(DeviceProperties, hipDeviceProp_t, asicRevision);

static_assert(kSuccess == hipSuccess);
static_assert(version(HIP_VERSION_MAJOR, HIP_VERSION_MINOR) + HIP_VERSION_PATCH == HIP_VERSION);
static_assert(kHostToDevice == hipMemcpyHostToDevice && kDeviceToHost == hipMemcpyDeviceToHost);
static_assert(kCaptureThreadLocal == hipStreamCaptureModeThreadLocal);

// HIP spells these as casts to a pointer, which are not constant expressions.
#define SPELLED(tokens) #tokens
#define LAST_DIGIT(macro) (SPELLED(macro)[sizeof(SPELLED(macro)) - 3] - '0')
static_assert(kParamBufferPointer == LAST_DIGIT(HIP_LAUNCH_PARAM_BUFFER_POINTER) &&
              kParamBufferSize == LAST_DIGIT(HIP_LAUNCH_PARAM_BUFFER_SIZE) &&
              kParamEnd == LAST_DIGIT(HIP_LAUNCH_PARAM_END));

#if HIP_VERSION_MAJOR >= 7
static_assert(calledAlike(kApi.hipDrvLaunchKernelEx, &::hipDrvLaunchKernelEx));
CHECK_FIELD(LaunchAttribute, hipLaunchAttribute, id);
CHECK_FIELD(LaunchAttribute, hipLaunchAttribute, value);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, gridDimX);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, blockDimX);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, sharedMemBytes);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, hStream);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, attrs);
CHECK_FIELD(LaunchConfig, HIP_LAUNCH_CONFIG, numAttrs);
#endif

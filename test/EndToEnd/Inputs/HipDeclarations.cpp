// Compiles only if the runtime's declarations of HIP agree with HIP's own headers.
#include "HipApi.h"

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <type_traits>

using namespace tilegemm::hip;

/// What a caller must agree on: handles are pointers, and enumerations are integers.
template <typename Ours, typename Theirs>
constexpr bool passedAlike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_void_v<OurTarget>)
      return !std::is_pointer_v<TheirTarget>;
    else
      return passedAlike<OurTarget, TheirTarget>();
  } else if constexpr (std::is_class_v<Ours>) {
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs);
  } else {
    return std::is_same_v<Ours, Theirs> || (std::is_enum_v<Theirs> && std::is_same_v<Ours, int>);
  }
}

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool calledAlike(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  return passedAlike<OurResult, TheirResult>() && (passedAlike<Ours, Theirs>() && ...);
}

constexpr Api kApi;
#define CHECK_FUNCTION(result, name, ...) static_assert(calledAlike(kApi.name, &::name));
TILEGEMM_HIP_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_FIELD(Ours, Theirs, field)                                                           \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, field) &&                                \
                sizeof(Ours::field) == sizeof(Theirs::field))

CHECK_FIELD(DeviceProperties, hipDeviceProp_t, name);
CHECK_FIELD(DeviceProperties, hipDeviceProp_t, multiProcessorCount);
CHECK_FIELD(DeviceProperties, hipDeviceProp_t, gcnArchName);

static_assert(kSuccess == hipSuccess && kOutOfMemory == hipErrorOutOfMemory &&
              kNoDevice == hipErrorNoDevice && kFirstKernelFault == hipErrorIllegalAddress &&
              kLastKernelFault == hipErrorLaunchFailure);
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

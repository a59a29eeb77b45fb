// A CUDA driver that runs nothing, and records how it was called. A stream's handle is that of its
// context.
#include "CudaApi.h"

#include <cstdlib>
#include <cstring>

using namespace tilegemm::cuda;

namespace {

enum Context : intptr_t { None = 0, Primary = 16, Green, Separate, OfOtherDevice };

void *stack[8];
int depth = 0;

Context contextOf(void *stream) {
  bool isImplicit = reinterpret_cast<uintptr_t>(stream) <= kLastImplicitStream;
  return static_cast<Context>(reinterpret_cast<intptr_t>(isImplicit ? stack[depth] : stream));
}

template <typename T, typename Value>
Status give(T *slot, Value value) {
  *slot = (T)value;
  return kSuccess;
}

} // namespace

extern "C" {

// Set by tests.
int mockStatus = 0, mockLargestCluster = 8, mockLargestGreenCluster = 8;
// Read by tests.
int launchedIn, clearedIn, waitedIn, launchedWorkgroups, launchOverlaps, moduleSignalsEarly;

Status cuGetErrorString(Status, const char **text) { return give(text, "a mock error"); }
Status cuDeviceGetCount(int *count) { return give(count, 1); }
Status cuDeviceGetAttribute(int *value, int attribute, int) {
  return give(value, attribute == kMultiprocessorCount ? 132
                     : attribute == kCapabilityMajor   ? 9
                                                       : 0);
}
Status cuMemAlloc_v2(void **memory, size_t bytes) { return give(memory, std::malloc(bytes)); }
Status cuMemFree_v2(void *memory) {
  std::free(memory);
  return kSuccess;
}

Status cuDevicePrimaryCtxRetain(void **context, int) { return give(context, Primary); }
Status cuCtxPushCurrent_v2(void *context) { return give(&stack[++depth], context); }
Status cuCtxPopCurrent_v2(void **context) { return give(context, stack[depth--]); }
Status cuCtxGetCurrent(void **context) { return give(context, stack[depth]); }
Status cuCtxGetDevice(int *device) { return give(device, contextOf(nullptr) == OfOtherDevice); }
Status cuStreamGetCtx(void *stream, void **context) { return give(context, contextOf(stream)); }
Status cuStreamGetGreenCtx(void *stream, void **green) {
  return give(green, contextOf(stream) == Green ? Green : None);
}
Status cuCtxGetDevResource(void *context, Resource *resource, int) {
  return give(&resource->smCount, contextOf(context) == Green ? 16 : 132);
}

Status cuModuleLoadDataEx(void **module, const char *ptx, unsigned, int *, void **) {
  moduleSignalsEarly = std::strstr(ptx, "launch_dependents") != nullptr;
  return give(module, ptx);
}
Status cuOccupancyMaxActiveClusters(int *count, void *, const LaunchConfig *config) {
  int largest = contextOf(config->stream) == Green ? mockLargestGreenCluster : mockLargestCluster;
  return give(count, config->attributes->value[0] <= largest);
}
Status cuMemsetD8Async(void *, unsigned char, size_t, void *stream) {
  return give(&clearedIn, contextOf(stream));
}
Status cuLaunchKernelEx(const LaunchConfig *config, void *, void **, void **) {
  launchedWorkgroups = static_cast<int>(config->grid[0]);
  launchOverlaps = config->attributeCount > 0;
  return give(&launchedIn, contextOf(config->stream));
}
Status cuStreamSynchronize(void *stream) {
  waitedIn = contextOf(stream);
  return mockStatus;
}

#define DO_NOTHING(name)                                                                           \
  Status name() { return kSuccess; }
DO_NOTHING(cuInit)
DO_NOTHING(cuDeviceGet)
DO_NOTHING(cuDeviceGetName)
DO_NOTHING(cuMemcpy)
DO_NOTHING(cuStreamCreate)
DO_NOTHING(cuStreamDestroy_v2)
DO_NOTHING(cuStreamBeginCapture_v2)
DO_NOTHING(cuStreamIsCapturing)
DO_NOTHING(cuStreamEndCapture)
DO_NOTHING(cuGraphInstantiateWithFlags)
DO_NOTHING(cuGraphLaunch)
DO_NOTHING(cuGraphExecDestroy)
DO_NOTHING(cuGraphDestroy)
DO_NOTHING(cuEventCreate)
DO_NOTHING(cuEventRecord)
DO_NOTHING(cuEventElapsedTime)
DO_NOTHING(cuEventDestroy_v2)
DO_NOTHING(cuModuleUnload)
DO_NOTHING(cuModuleGetFunction)
DO_NOTHING(cuFuncSetAttribute)
DO_NOTHING(cuTensorMapEncodeTiled)
}

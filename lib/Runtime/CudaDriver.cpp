#include "CudaDriver.h"

#include "CudaContext.h"
#include "Replays.h"
#include "SharedLibrary.h"

#include <algorithm>
#include <bit>

namespace tilegemm {
namespace {

/// A checked call as a function, with its last arguments fixed.
#define TILEGEMM_CUDA_CALLER(name, ...)                                                            \
  [this](auto... first) { return TILEGEMM_CUDA_CALL(name, first... __VA_OPT__(, ) __VA_ARGS__); }

/// Lets the next kernel in the stream start early, if that was launched to. Without it, the signal
/// is the kernel's end.
constexpr std::string_view kSignalToDependents = "griddepcontrol.launch_dependents;";

/// Only a kernel that waits for the one before it in the stream may be started early.
constexpr std::string_view kWaitForPredecessor = "griddepcontrol.wait;";
/// The smallest takes 4 bytes.
constexpr size_t kMaxArguments = kMaxArgumentBytes / 4;

std::string withoutEarlySignal(std::string ptx) {
  for (size_t at = 0; (at = ptx.find(kSignalToDependents, at)) != std::string::npos;)
    ptx.erase(at, kSignalToDependents.size());
  return ptx;
}

class CudaModule final : public Module {
public:
  CudaModule(const CudaContexts &contexts, const KernelManifest &manifest)
      : api(contexts.api), contexts(contexts), manifest(manifest) {}
  CudaModule(const CudaModule &) = delete;
  CudaModule &operator=(const CudaModule &) = delete;
  ~CudaModule() override {
    CurrentContext current = contexts.enterPrimary();
    if (module)
      api.cuModuleUnload(module);
  }

  Result<> load(std::string ptx) {
    CurrentContext current = contexts.enterPrimary();
    if (!allowsOverlap)
      ptx = withoutEarlySignal(std::move(ptx));
    mayStartEarly = allowsOverlap && ptx.find(kWaitForPredecessor) != std::string::npos;
    char log[1024] = "";
    int options[] = {cuda::kErrorLog, cuda::kErrorLogBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void *values[] = {log, reinterpret_cast<void *>(sizeof(log) - 1)};
    auto loaded = TILEGEMM_CUDA_CALL(cuModuleLoadDataEx, &module, ptx.c_str(), 2, options, values);
    if (!loaded && log[0])
      loaded.error().message += concat(": ", log);
    TILEGEMM_TRY(loaded);
    TILEGEMM_TRY(
        TILEGEMM_CUDA_CALL(cuModuleGetFunction, &function, module, manifest.kernel.c_str()));
    return TILEGEMM_CUDA_CALL(cuFuncSetAttribute, function, cuda::kMaxDynamicSharedBytes,
                              manifest.sharedBytes);
  }

  Result<bool> fitsCluster(void *stream) const override {
    int size = manifest.clusterSize, resident = 0;
    if (size == 1)
      return true;
    CurrentContext current = contexts.enterFor(stream);
    cuda::LaunchAttribute cluster{cuda::kClusterDimension, {size, 1, 1}};
    cuda::LaunchConfig config = launchConfig(size, stream, &cluster);
    cuda::Status status = api.cuOccupancyMaxActiveClusters(&resident, function, &config);
    if (status != cuda::kInvalidClusterSize)
      TILEGEMM_TRY(api.check(status, "cuOccupancyMaxActiveClusters"));
    return resident > 0;
  }

  Result<> launch(const Launch &launch) const override {
    CurrentContext current = contexts.enterFor(launch.stream);
    char *block = launch.arguments.data();
    for (const TensorMap &map : launch.maps)
      TILEGEMM_TRY(encodeMap(map, block + map.offset));
    void *parameters[kMaxArguments];
    std::ranges::transform(manifest.signature.arguments, parameters,
                           [&](const KernelArgument &argument) { return block + argument.offset; });
    // The kernel may then set itself up while the one before it ends. It waits for that kernel
    // before it touches memory, but could not wait for the clearing of a workspace.
    cuda::LaunchAttribute overlap{cuda::kProgrammaticSerialization, {1}};
    bool overlaps = mayStartEarly && !launch.followsClear;
    cuda::LaunchConfig config =
        launchConfig(launch.workgroups, launch.stream, overlaps ? &overlap : nullptr);
    return TILEGEMM_CUDA_CALL(cuLaunchKernelEx, &config, function, parameters, nullptr);
  }

private:
  cuda::LaunchConfig launchConfig(int64_t workgroups, void *stream,
                                  cuda::LaunchAttribute *attribute) const {
    return {.grid = {static_cast<unsigned>(workgroups), 1, 1},
            .block = {static_cast<unsigned>(manifest.threads), 1, 1},
            .sharedBytes = static_cast<unsigned>(manifest.sharedBytes),
            .stream = stream,
            .attributes = attribute,
            .attributeCount = attribute ? 1U : 0U};
  }

  Result<> encodeMap(const TensorMap &map, char *encoded) const {
    uint64_t extents[3], strides[2];
    std::ranges::copy(map.extents, extents);
    std::ranges::copy(map.strides, strides);
    const int unit = map.holdsF32 ? sizeof(float) : 1;
    extents[0] /= unit;
    const uint32_t box[] = {static_cast<uint32_t>(map.boxBytes / unit),
                            static_cast<uint32_t>(map.boxRows), 1};
    const uint32_t steps[] = {1, 1, 1};
    // CUtensorMapSwizzle numbers 32, 64 and 128 bytes from 1.
    int swizzle = std::countr_zero(box[0] * unit / 16);
    // What L2 fetches across a row's start is wanted only a whole tile later, and may be gone then.
    const int promotion =
        strides[0] % 256 == 0 ? cuda::kPromoteTo256Bytes : cuda::kPromoteTo128Bytes;
    return TILEGEMM_CUDA_CALL(cuTensorMapEncodeTiled, encoded,
                              map.holdsF32 ? cuda::kTensorOfF32 : cuda::kTensorOfBytes, 3,
                              map.address, extents, strides, box, steps, 0, swizzle, promotion, 0);
  }

  const CudaLibrary &api;
  CudaContexts contexts;
  const KernelManifest &manifest;
  bool allowsOverlap = environment("TILEGEMM_CUDA_OVERLAP") != "0";
  bool mayStartEarly = false;
  void *module = nullptr;
  void *function = nullptr;
};

class CudaDriver final : public Driver {
public:
  CudaDriver(const CudaContexts &contexts, DeviceInfo device)
      : api(contexts.api), contexts(contexts), device(std::move(device)) {}

  const DeviceInfo &info() const override { return device; }

  Result<std::unique_ptr<Module>> load(std::string_view image,
                                       const KernelManifest &manifest) const override {
    auto module = std::make_unique<CudaModule>(contexts, manifest);
    TILEGEMM_TRY(module->load(std::string(image)));
    return module;
  }

  Result<int> unitsFor(void *stream) const override {
    TILEGEMM_TRY(contexts.verifyStream(stream));
    return std::min(contexts.partitionOf(stream).value_or(device.computeUnits),
                    device.computeUnits);
  }

  Result<void *> allocate(size_t bytes) const override {
    CurrentContext current = contexts.enterPrimary();
    void *memory = nullptr;
    if (bytes != 0)
      TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuMemAlloc_v2, &memory, bytes));
    return memory;
  }

  Result<> release(void *memory) const override {
    CurrentContext current = contexts.enterPrimary();
    return TILEGEMM_CUDA_CALL(cuMemFree_v2, memory);
  }

  Result<> copyToDevice(void *to, const void *from, size_t bytes) const override {
    // A copy from pageable memory may return before it has landed.
    return copyToHost(to, from, bytes).and_then([&] { return synchronize(nullptr); });
  }

  Result<> copyToHost(void *to, const void *from, size_t bytes) const override {
    CurrentContext current = contexts.enterFor(nullptr);
    return TILEGEMM_CUDA_CALL(cuMemcpy, to, from, bytes);
  }

  Result<> clear(void *memory, size_t bytes, void *stream) const override {
    CurrentContext current = contexts.enterFor(stream);
    return TILEGEMM_CUDA_CALL(cuMemsetD8Async, memory, 0, bytes, stream);
  }

  Result<void *> createStream() const override {
    CurrentContext current = contexts.enterPrimary();
    void *stream = nullptr;
    TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuStreamCreate, &stream, 0));
    return stream;
  }

  Result<> destroyStream(void *stream) const override {
    CurrentContext current = contexts.enterPrimary();
    return TILEGEMM_CUDA_CALL(cuStreamDestroy_v2, stream);
  }

  Result<> synchronize(void *stream) const override {
    CurrentContext current = contexts.enterFor(stream);
    return TILEGEMM_CUDA_CALL(cuStreamSynchronize, stream);
  }

  Result<bool> isCapturing(void *stream) const override {
    CurrentContext current = contexts.enterFor(stream);
    int status = 0;
    return TILEGEMM_CUDA_CALL(cuStreamIsCapturing, stream, &status).map([&] {
      return status != 0;
    });
  }

  Result<std::vector<double>> timeReplays(const std::function<Result<>(void *stream)> &enqueue,
                                          int replays) const override {
    CurrentContext current = contexts.enterPrimary();
    GraphCalls calls{.beginCapture =
                         TILEGEMM_CUDA_CALLER(cuStreamBeginCapture_v2, cuda::kCaptureThreadLocal),
                     .endCapture = TILEGEMM_CUDA_CALLER(cuStreamEndCapture),
                     .instantiate = TILEGEMM_CUDA_CALLER(cuGraphInstantiateWithFlags, 0),
                     .launch = TILEGEMM_CUDA_CALLER(cuGraphLaunch),
                     .createEvent = TILEGEMM_CUDA_CALLER(cuEventCreate, 0),
                     .record = TILEGEMM_CUDA_CALLER(cuEventRecord),
                     .elapsed = TILEGEMM_CUDA_CALLER(cuEventElapsedTime),
                     .destroyGraph = api.cuGraphDestroy,
                     .destroyExecutable = api.cuGraphExecDestroy,
                     .destroyEvent = api.cuEventDestroy_v2};
    return timeGraph(*this, calls, enqueue, replays);
  }

  Result<> shareHostMemory(void *, size_t) const override { return refuseSharing(); }
  Result<> unshareHostMemory(void *) const override { return refuseSharing(); }

private:
  Result<> refuseSharing() const {
    return unavailable(device.description, " shares no host memory");
  }

  const CudaLibrary &api;
  CudaContexts contexts;
  DeviceInfo device;
};

} // namespace

Result<std::shared_ptr<const Driver>> openCudaGpu(const Target *target, int ordinal) {
  const Result<CudaLibrary> &library = CudaLibrary::get();
  TILEGEMM_TRY(library);
  const CudaLibrary &api = *library;
  int count = 0;
  if (!TILEGEMM_CUDA_CALL(cuDeviceGetCount, &count) || count == 0)
    return unavailable("CUDA finds no NVIDIA GPU");
  if (ordinal >= count)
    return unavailable("the GPU's number is ", ordinal, "; allowed: 0 to ", count - 1);

  std::string seen;
  for (int candidate = 0; candidate < count; ++candidate) {
    if (ordinal != kAnyOrdinal && candidate != ordinal)
      continue;
    int device = 0, major = 0, minor = 0, units = 0;
    char name[256] = "";
    TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuDeviceGet, &device, candidate));
    TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuDeviceGetName, name, sizeof(name) - 1, device));
    for (auto [value, attribute] : {std::pair{&major, cuda::kCapabilityMajor},
                                    {&minor, cuda::kCapabilityMinor},
                                    {&units, cuda::kMultiprocessorCount}})
      TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuDeviceGetAttribute, value, attribute, device));
    // The `a` marks code that runs on this capability alone.
    std::string chip = concat("sm_", major, minor, "a");
    if (auto found = findTarget(chip); found && (!target || target == *found)) {
      void *context = nullptr;
      TILEGEMM_TRY(TILEGEMM_CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device));
      return std::make_shared<CudaDriver>(
          CudaContexts{api, device, context},
          DeviceInfo{.target = *found,
                     .computeUnits = units,
                     .description = concat("GPU ", candidate, " (", name, ", ", chip, ")")});
    }
    seen += concat(seen.empty() ? "" : ", ", "sm_", major, minor);
  }
  return unavailable("CUDA finds only ", seen, ", not ",
                     target ? target->name : "a supported target");
}

} // namespace tilegemm

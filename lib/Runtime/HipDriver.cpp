#include "HipDriver.h"

#include "HipApi.h"
#include "Replays.h"
#include "SharedLibrary.h"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace tilegemm {
namespace {

struct HipLibrary : hip::Api {
  int version = 0;
  std::optional<EmulatorControls> emulator;

  Result<> check(hip::Status status, const char *call) const {
    if (status == hip::kSuccess)
      return {};
    std::string detail = emulator ? emulator->lastError() : "";
    // The emulator's own account of a fault says more than a code could.
    if (!detail.empty() && kindOfStatus(status) == Error::Kind::KernelFault)
      return tl::unexpected<Error>({"the kernel faulted: " + detail, Error::Kind::KernelFault});
    return tl::unexpected(
        driverError(status, call, detail.empty() ? hipGetErrorString(status) : detail));
  }

  bool capturesClusters() const {
    return hipDrvLaunchKernelEx && (emulator || version >= hip::kFirstToCaptureClusters);
  }
};

#define TILEGEMM_HIP_CALL(name, ...) hip.check(hip.name(__VA_ARGS__), #name)
/// A checked call as a function, with its last arguments fixed.
#define TILEGEMM_HIP_CALLER(name, ...)                                                             \
  [this](auto... first) { return TILEGEMM_HIP_CALL(name, first... __VA_OPT__(, ) __VA_ARGS__); }

Result<HipLibrary> bindHip(const SharedLibrary &library) {
  HipLibrary hip;
#define TILEGEMM_HIP_BIND(result, name, ...) TILEGEMM_TRY(library.require(#name, hip.name));
  TILEGEMM_HIP_FUNCTIONS(TILEGEMM_HIP_BIND)
#undef TILEGEMM_HIP_BIND
  library.find("hipDrvLaunchKernelEx", hip.hipDrvLaunchKernelEx);
  hip.hipRuntimeGetVersion(&hip.version); // It fails only where there is no GPU.
  return hip;
}

Result<HipLibrary> loadGpuLibrary() {
  std::vector<std::string> candidates{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"};
  if (std::string rocm = environment("ROCM_PATH"); !rocm.empty())
    candidates.push_back(rocm + "/lib/libamdhip64.so");
  candidates.emplace_back("/opt/rocm/lib/libamdhip64.so");
  auto library = SharedLibrary::open("TILEGEMM_HIP_LIBRARY", candidates);
  if (!library)
    return unavailable("HIP cannot be loaded: ", library.error().message);
  return bindHip(*library);
}

Result<HipLibrary> loadEmulatorLibrary() {
  auto library = SharedLibrary::openOwn("TILEGEMM_EMULATOR_LIBRARY", "libtilegemm_hipemu.so");
  if (!library)
    return unavailable("the emulator cannot be loaded: ", library.error().message);
  auto hip = bindHip(*library);
  TILEGEMM_TRY(hip);
  EmulatorControls &controls = hip->emulator.emplace();
  TILEGEMM_TRY(library->require("tilegemmEmuSetOption", controls.setOption));
  TILEGEMM_TRY(library->require("tilegemmEmuLastError", controls.lastError));
  TILEGEMM_TRY(library->require("tilegemmEmuLastReport", controls.lastReport));
  TILEGEMM_TRY(library->require("tilegemmEmuProgress", controls.progress));
  TILEGEMM_TRY(library->require("tilegemmEmuSetTracer", controls.setTracer));
  library->find("tilegemmEmuSetInterruptCheck", controls.setInterruptCheck);
  return hip;
}

/// The emulator's chip is one setting for the whole process. The lock keeps it until released.
Result<std::unique_lock<std::mutex>> selectChip(const HipLibrary &hip, const Target &target) {
  static std::mutex mutex;
  if (!hip.emulator)
    return std::unique_lock<std::mutex>();
  std::unique_lock lock(mutex);
  hip.emulator->setOption("log", "off"); // Faults are returned instead.
  if (hip.emulator->setOption("target", std::string(target.name).c_str()) != 0)
    return unavailable("the emulator cannot run ", target.name, ": ", hip.emulator->lastError());
  return lock;
}

/// Makes a device current for this thread, and puts the caller's back afterwards.
class CurrentDevice {
public:
  CurrentDevice(const HipLibrary &hip, int ordinal) : hip(hip) {
    if (int current = 0; hip.hipGetDevice(&current) == hip::kSuccess && current != ordinal &&
                         hip.hipSetDevice(ordinal) == hip::kSuccess)
      previous = current;
  }
  CurrentDevice(const CurrentDevice &) = delete;
  CurrentDevice &operator=(const CurrentDevice &) = delete;
  ~CurrentDevice() {
    if (previous)
      hip.hipSetDevice(*previous);
  }

private:
  const HipLibrary &hip;
  std::optional<int> previous;
};

std::string formatVersion(int version) {
  return concat(version / hip::version(1, 0), ".",
                version % hip::version(1, 0) / hip::version(0, 1));
}

class HipModule final : public Module {
public:
  HipModule(const HipLibrary &hip, int ordinal, const KernelManifest &manifest)
      : hip(hip), ordinal(ordinal), manifest(manifest) {}
  HipModule(const HipModule &) = delete;
  HipModule &operator=(const HipModule &) = delete;
  ~HipModule() override {
    CurrentDevice current(hip, ordinal);
    if (module)
      hip.hipModuleUnload(module);
  }

  Result<> load(std::string_view image) {
    if (manifest.clusterSize > 1 && !hip.hipDrvLaunchKernelEx)
      return unavailable("the kernel uses clusters, but this HIP lacks hipDrvLaunchKernelEx");
    CurrentDevice current(hip, ordinal);
    TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipModuleLoadData, &module, image.data()));
    return TILEGEMM_HIP_CALL(hipModuleGetFunction, &function, module, manifest.kernel.c_str());
  }

  Result<> launch(const Launch &launch) const override {
    char *block = launch.arguments.data();
    size_t blockBytes = launch.arguments.size();
    void *stream = launch.stream;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    void *extra[] = {reinterpret_cast<void *>(hip::kParamBufferPointer), block,
                     reinterpret_cast<void *>(hip::kParamBufferSize), &blockBytes,
                     reinterpret_cast<void *>(hip::kParamEnd)};
    // NOLINTEND(performance-no-int-to-ptr)
    auto workgroups = static_cast<unsigned>(launch.workgroups);
    auto threads = static_cast<unsigned>(manifest.threads);
    auto clusterSize = static_cast<unsigned>(manifest.clusterSize);

    CurrentDevice current(hip, ordinal);
    if (clusterSize == 1)
      return TILEGEMM_HIP_CALL(hipModuleLaunchKernel, function, workgroups, 1, 1, threads, 1, 1, 0,
                               stream, nullptr, extra);
    if (!hip.capturesClusters())
      TILEGEMM_TRY(refuseCapture(stream));
    hip::LaunchAttribute cluster{hip::kClusterDimensionAttribute, {clusterSize, 1, 1}};
    hip::LaunchConfig config{workgroups, 1, 1, threads, 1, 1, 0, stream, &cluster, 1};
    return TILEGEMM_HIP_CALL(hipDrvLaunchKernelEx, &config, function, nullptr, extra);
  }

private:
  Result<> refuseCapture(void *stream) const {
    int status = 0;
    TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipStreamIsCapturing, stream, &status));
    if (status == 0)
      return {};
    return unavailable("the kernel uses clusters, which HIP ", formatVersion(hip.version),
                       " would leave out of a captured graph; allowed: HIP ",
                       formatVersion(hip::kFirstToCaptureClusters),
                       " or later, or the config c1x1");
  }

  const HipLibrary &hip;
  int ordinal;
  const KernelManifest &manifest;
  void *module = nullptr;
  void *function = nullptr;
};

class HipDriver final : public Driver {
public:
  HipDriver(const HipLibrary &hip, int ordinal, DeviceInfo device)
      : hip(hip), ordinal(ordinal), device(std::move(device)) {}

  const DeviceInfo &info() const override { return device; }

  Result<std::unique_ptr<Module>> load(std::string_view image,
                                       const KernelManifest &manifest) const override {
    auto chip = selectChip(hip, *device.target);
    TILEGEMM_TRY(chip);
    auto module = std::make_unique<HipModule>(hip, ordinal, manifest);
    TILEGEMM_TRY(module->load(image));
    return module;
  }

  Result<void *> allocate(size_t bytes) const override {
    CurrentDevice current(hip, ordinal);
    void *memory = nullptr;
    TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipMalloc, &memory, bytes));
    return memory;
  }

  Result<> release(void *memory) const override {
    CurrentDevice current(hip, ordinal);
    return TILEGEMM_HIP_CALL(hipFree, memory);
  }

  Result<> copyToDevice(void *to, const void *from, size_t bytes) const override {
    CurrentDevice current(hip, ordinal);
    return TILEGEMM_HIP_CALL(hipMemcpy, to, from, bytes, hip::kHostToDevice);
  }

  Result<> copyToHost(void *to, const void *from, size_t bytes) const override {
    CurrentDevice current(hip, ordinal);
    return TILEGEMM_HIP_CALL(hipMemcpy, to, from, bytes, hip::kDeviceToHost);
  }

  Result<> clear(void *memory, size_t bytes, void *stream) const override {
    CurrentDevice current(hip, ordinal);
    return TILEGEMM_HIP_CALL(hipMemsetAsync, memory, 0, bytes, stream);
  }

  Result<void *> createStream() const override {
    CurrentDevice current(hip, ordinal);
    void *stream = nullptr;
    TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipStreamCreate, &stream));
    return stream;
  }

  Result<> destroyStream(void *stream) const override {
    return TILEGEMM_HIP_CALL(hipStreamDestroy, stream);
  }

  Result<> synchronize(void *stream) const override {
    CurrentDevice current(hip, ordinal);
    return TILEGEMM_HIP_CALL(hipStreamSynchronize, stream);
  }

  Result<bool> isCapturing(void *stream) const override {
    CurrentDevice current(hip, ordinal);
    int status = 0;
    return TILEGEMM_HIP_CALL(hipStreamIsCapturing, stream, &status).map([&] {
      return status != 0;
    });
  }

  Result<std::vector<double>> timeReplays(const std::function<Result<>(void *stream)> &enqueue,
                                          int replays) const override {
    CurrentDevice current(hip, ordinal);
    GraphCalls calls{.beginCapture =
                         TILEGEMM_HIP_CALLER(hipStreamBeginCapture, hip::kCaptureThreadLocal),
                     .endCapture = TILEGEMM_HIP_CALLER(hipStreamEndCapture),
                     .instantiate = TILEGEMM_HIP_CALLER(hipGraphInstantiate, nullptr, nullptr, 0),
                     .launch = TILEGEMM_HIP_CALLER(hipGraphLaunch),
                     .createEvent = TILEGEMM_HIP_CALLER(hipEventCreate),
                     .record = TILEGEMM_HIP_CALLER(hipEventRecord),
                     .elapsed = TILEGEMM_HIP_CALLER(hipEventElapsedTime),
                     .destroyGraph = hip.hipGraphDestroy,
                     .destroyExecutable = hip.hipGraphExecDestroy,
                     .destroyEvent = hip.hipEventDestroy};
    return timeGraph(*this, calls, enqueue, replays);
  }

  Result<> shareHostMemory(void *memory, size_t bytes) const override {
    return TILEGEMM_HIP_CALL(hipHostRegister, memory, bytes, 0);
  }

  Result<> unshareHostMemory(void *memory) const override {
    return TILEGEMM_HIP_CALL(hipHostUnregister, memory);
  }

private:
  const HipLibrary &hip;
  int ordinal;
  DeviceInfo device;
};

constexpr std::array kRefusedSteppings{
    RefusedStepping{.target = "gfx1250",
                    .ownName = "gfx1250-strict",
                    .revision = 0,
                    .reason = "stepping A0 of gfx1250, which lacks WMMA instructions that the "
                              "kernels use; allowed: stepping B0 or later"}};

template <size_t Size>
std::string_view textOf(const char (&field)[Size]) {
  return {field, strnlen(field, Size)};
}

} // namespace

const RefusedStepping *findRefusedStepping(std::string_view chip, std::optional<int> revision) {
  auto found = std::ranges::find_if(kRefusedSteppings, [&](const RefusedStepping &stepping) {
    return chip == stepping.ownName || (chip == stepping.target && revision == stepping.revision);
  });
  return found == kRefusedSteppings.end() ? nullptr : &*found;
}

OpenedGpu openHipGpu(const Target *target, int ordinal) {
  static const Result<HipLibrary> library = loadGpuLibrary();
  TILEGEMM_TRY(library);
  const HipLibrary &hip = *library;
  int count = 0;
  if (auto counted = TILEGEMM_HIP_CALL(hipGetDeviceCount, &count); !counted || count == 0)
    return unavailable("HIP finds no AMD GPU", counted ? "" : ": " + counted.error().message);
  if (ordinal >= count)
    return unavailable("the GPU's number is ", ordinal, "; allowed: 0 to ", count - 1);

  std::string seen, refusal;
  for (int candidate = 0; candidate < count; ++candidate) {
    if (ordinal != kAnyOrdinal && candidate != ordinal)
      continue;
    hip::DeviceProperties properties{};
    TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipGetDevicePropertiesR0600, &properties, candidate));
    // Features follow the chip's name, as in gfx950:sramecc+:xnack-.
    std::string_view chip = textOf(properties.gcnArchName);
    chip = chip.substr(0, chip.find(':'));
    std::string description =
        concat("GPU ", candidate, " (", textOf(properties.name), ", ", chip, ")");
    if (const RefusedStepping *stepping = findRefusedStepping(chip, properties.asicRevision)) {
      if (!target || target->name == stepping->target)
        refusal = concat(description, " is ", stepping->reason);
    } else if (auto found = findTarget(chip); found && (!target || target == *found)) {
      return std::make_shared<HipDriver>(hip, candidate,
                                         DeviceInfo{.target = *found,
                                                    .computeUnits = properties.multiProcessorCount,
                                                    .description = description,
                                                    .capturesClusters = hip.capturesClusters()});
    }
    seen += concat(seen.empty() ? "" : ", ", chip);
  }
  if (!refusal.empty())
    return tl::unexpected(GpuError({refusal, Error::Kind::Unavailable}, /*isPresent=*/true));
  return unavailable("HIP finds only ", seen, ", not ",
                     target ? target->name : "a supported target");
}

Result<std::shared_ptr<const Driver>> openHipEmulator(const Target &target, std::string_view note) {
  static const Result<HipLibrary> library = loadEmulatorLibrary();
  TILEGEMM_TRY(library);
  const HipLibrary &hip = *library;
  auto chip = selectChip(hip, target);
  TILEGEMM_TRY(chip);
  hip::DeviceProperties properties{};
  TILEGEMM_TRY(TILEGEMM_HIP_CALL(hipGetDevicePropertiesR0600, &properties, 0));
  return std::make_shared<HipDriver>(
      hip, 0,
      DeviceInfo{.target = &target,
                 .computeUnits = properties.multiProcessorCount,
                 .description = concat("the ", target.name, " emulator", note),
                 .emulator = hip.emulator ? &*hip.emulator : nullptr});
}

} // namespace tilegemm

// What the runtime needs from a GPU's own runtime, for one device.
#pragma once

#include "tilegemm-c/Emulator.h"
#include "tilegemm/Config/Target.h"
#include "tilegemm/Runtime/Call.h"

#include <functional>
#include <memory>

namespace tilegemm {

inline int workgroupsInCluster(const KernelConfig &config) {
  return config.clusterSize() * config.clusterK;
}

/// An image that is loaded on a device.
class Module {
public:
  virtual ~Module() = default;

  /// `call` holds every argument, the workspace and the workgroup count included.
  virtual Result<> launch(const Call &call, void *stream) const = 0;

  /// Whether the compute units that `stream` runs on have room for one of the kernel's clusters.
  virtual Result<bool> fitsCluster(void * /*stream*/) const { return true; }
};

struct EmulatorControls {
  decltype(&tilegemmEmuSetOption) setOption = nullptr;
  decltype(&tilegemmEmuLastError) lastError = nullptr;
  decltype(&tilegemmEmuLastReport) lastReport = nullptr;
  decltype(&tilegemmEmuProgress) progress = nullptr;
  decltype(&tilegemmEmuSetTracer) setTracer = nullptr;
  decltype(&tilegemmEmuSetInterruptCheck) setInterruptCheck = nullptr; ///< Null if it is old.
};

struct DeviceInfo {
  const Target *target = nullptr;
  int computeUnits = 0;
  std::string description;
  const EmulatorControls *emulator = nullptr; ///< Null for a GPU.
  /// If not, configs with clusters are taken only when they are asked for.
  bool capturesClusters = true;
};

class Driver {
public:
  virtual ~Driver() = default;

  virtual const DeviceInfo &info() const = 0;

  /// The image and the manifest outlive the module.
  virtual Result<std::unique_ptr<Module>> load(std::string_view image,
                                               const Manifest &manifest) const = 0;

  /// The compute units that work on `stream` gets. Refuses a stream that our kernels cannot run on.
  virtual Result<int> unitsFor(void * /*stream*/) const { return info().computeUnits; }

  virtual Result<void *> allocate(size_t bytes) const = 0;
  virtual Result<> release(void *memory) const = 0;
  virtual Result<> copyToDevice(void *to, const void *from, size_t bytes) const = 0;
  virtual Result<> copyToHost(void *to, const void *from, size_t bytes) const = 0;
  virtual Result<> clear(void *memory, size_t bytes, void *stream) const = 0;
  virtual Result<void *> createStream() const = 0;
  virtual Result<> destroyStream(void *stream) const = 0;
  virtual Result<> synchronize(void *stream) const = 0;
  virtual Result<bool> isCapturing(void *stream) const = 0;

  /// Captures what `enqueue` puts on a new stream as a graph, and gives the microseconds that each
  /// of `replays` replays takes.
  virtual Result<std::vector<double>>
  timeReplays(const std::function<Result<>(void *stream)> &enqueue, int replays) const = 0;

  /// Lets kernels use host memory at its own address. Only the emulator is asked to.
  virtual Result<> shareHostMemory(void *memory, size_t bytes) const = 0;
  virtual Result<> unshareHostMemory(void *memory) const = 0;
};

constexpr int kAnyOrdinal = -1;

/// `target` may be empty. See tilegemmDeviceOpen.
Result<std::shared_ptr<const Driver>> openDriver(TileGemmDeviceKind kind, std::string_view target,
                                                 int ordinal = kAnyOrdinal);

/// The target that `openDriver` takes when it is given none.
Result<const Target *> defaultTarget();

/// Writes the kernel's argument block, of `manifest.argumentBytes` bytes.
void packArguments(const Manifest &manifest, const Call &call, char *block);

} // namespace tilegemm

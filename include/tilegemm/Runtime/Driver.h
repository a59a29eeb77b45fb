// What the runtime needs from a GPU's own runtime, for one device.
#pragma once

#include "tilegemm-c/Emulator.h"
#include "tilegemm-c/Runtime.h"
#include "tilegemm/Abi/Manifest.h"
#include "tilegemm/Chips/Target.h"

#include <functional>
#include <memory>

namespace tilegemm {

/// What a TMA tensor map describes. Its encoding is the driver's secret.
struct TensorMap {
  int offset; ///< In the argument block.
  void *address;
  std::array<int64_t, 3> extents; ///< The bytes of a row, the rows of a plane, and the planes.
  std::array<int64_t, 2> strides; ///< In bytes, of the rows and of the planes.
  int boxRows, boxBytes;
  bool holdsF32 = false; ///< TMA can add only to a tensor whose type it knows.
};

struct Launch {
  std::span<char> arguments; ///< Packed as the manifest says, with room left for the maps.
  std::span<const TensorMap> maps;
  int64_t workgroups = 0;
  bool followsClear = false; ///< Whether it must wait for `Driver::clear` on its stream.
  void *stream = nullptr;
};

/// An image that is loaded on a device.
class Module {
public:
  virtual ~Module() = default;

  virtual Result<> launch(const Launch &launch) const = 0;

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
                                               const KernelManifest &manifest) const = 0;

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

} // namespace tilegemm

// Times a kernel on a GPU, or models its time on the emulator.
#pragma once

#include "Report.h"
#include "Tensors.h"
#include "tilegemm/Runtime/Matmul/Call.h"
#include "tilegemm/Timing/Estimate.h"

namespace tilegemm::bench {

/// Twice the largest last-level cache of any target.
constexpr int64_t kRotatedBytes = int64_t{512} << 20;

/// Memory that lives as long as this object does.
class DeviceMemory {
public:
  explicit DeviceMemory(const Driver &driver) : driver(driver) {}
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory();

  Result<void *> allocate(int64_t bytes);
  /// Gives the tensor an address, and random values if it `isFilled`.
  Result<> place(Tensor &tensor, bool isFilled);

private:
  const Driver &driver;
  std::vector<void *> blocks;
};

/// The time of one launch: the median of `replays` replays of a graph that takes the copies in
/// turn.
Result<Timing> measureLaunches(const Driver &driver, int replays, size_t copies,
                               const std::function<Result<>(size_t copy, void *stream)> &launch);

/// `launch` queues one kernel on the emulator's default stream, after a fill of `clearedBytes`.
Result<Timing> modelLaunch(const Driver &driver, timing::Workgroups variety, int64_t clearedBytes,
                           const std::function<Result<>()> &launch);

class Timer {
public:
  Timer(const Driver &driver, int replays, int maxWorkgroups)
      : driver(driver), replays(replays), maxWorkgroups(maxWorkgroups), memory(driver) {}

  /// Puts the tensors on the device. A GPU gets random data, in enough copies to defeat its caches.
  /// The model reads no values, so the emulator gets one copy that is never touched.
  Result<> prepare(const Tensors &tensors);

  Result<Timing> time(const Kernel &kernel) const;

private:
  const Driver &driver;
  int replays, maxWorkgroups;
  DeviceMemory memory;
  std::vector<Tensors> copies;
};

} // namespace tilegemm::bench

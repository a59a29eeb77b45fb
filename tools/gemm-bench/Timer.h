// Times a kernel on a GPU, or models its time on the emulator.
#pragma once

#include "Report.h"
#include "Tensors.h"
#include "tilegemm/Runtime/Matmul/Call.h"

namespace tilegemm::bench {

/// Memory that lives as long as this object does.
class DeviceMemory {
public:
  explicit DeviceMemory(const Driver &driver) : driver(driver) {}
  DeviceMemory(const DeviceMemory &) = delete;
  DeviceMemory &operator=(const DeviceMemory &) = delete;
  ~DeviceMemory();

  Result<void *> allocate(int64_t bytes);

private:
  const Driver &driver;
  std::vector<void *> blocks;
};

class Timer {
public:
  /// A measured time is the median of `replays` replays of a graph.
  Timer(const Driver &driver, int replays) : driver(driver), replays(replays), memory(driver) {}

  /// Puts the tensors on the device. A GPU gets random data, in enough copies to defeat its caches.
  /// The model reads no values, so the emulator gets one copy that is never touched.
  Result<> prepare(const Tensors &tensors);

  Result<Timing> time(const Kernel &kernel) const;

private:
  using Calls = std::vector<std::unique_ptr<Call>>;

  Result<> fill(const Tensor &tensor) const;
  Result<Timing> measure(const Calls &calls, void *workspace) const;
  Result<Timing> model(const Call &call, void *workspace) const;

  const Driver &driver;
  int replays;
  DeviceMemory memory;
  std::vector<Tensors> copies;
};

} // namespace tilegemm::bench

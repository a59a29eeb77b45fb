// Host memory for tensors. Pages cost nothing until they are touched.
#pragma once

#include "UsedBytes.h"
#include "tilegemm/Runtime/Tensor.h"

#include <map>
#include <memory>

namespace tilegemm {

/// Lies between unmapped guards, so that no overrun of one tensor lands in another.
class HostMemory {
public:
  static Result<std::shared_ptr<HostMemory>> zeros(int64_t bytes);

  /// Writes do not reach the file.
  static Result<std::shared_ptr<HostMemory>> map(int descriptor, int64_t offset, int64_t bytes);

  HostMemory() = default;
  HostMemory(const HostMemory &) = delete;
  HostMemory &operator=(const HostMemory &) = delete;
  ~HostMemory();

  char *data() const { return first; }

  /// What the file held and what has been touched so far.
  UsedBytes used() const;

private:
  void *reserved = nullptr;
  size_t reservedBytes = 0;
  char *first = nullptr;
  int64_t size = 0;
  UsedBytes fromFile;
};

/// Without memory, it only describes a tensor.
struct HostTensor {
  Tensor view{};
  std::shared_ptr<HostMemory> memory;

  char *data() const { return static_cast<char *>(view.data); }

  /// Backs `view` with zeros.
  Result<> allocate();
};

using HostTensors = std::map<std::string, HostTensor>;

} // namespace tilegemm

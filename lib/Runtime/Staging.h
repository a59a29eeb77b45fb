// Lets a kernel run on tensors that live in host memory.
#pragma once

#include "tilegemm/Runtime/Binding.h"
#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

/// Device memory and shared host ranges that last for one run.
class Staging {
public:
  explicit Staging(const Driver &driver) : driver(driver) {}
  Staging(const Staging &) = delete;
  Staging &operator=(const Staging &) = delete;
  ~Staging();

  Result<void *> allocate(size_t bytes);
  Result<void *> upload(const void *data, size_t bytes);
  /// Only for the emulator.
  Result<void *> share(void *data, size_t bytes);

  /// Gives the tensors addresses that a kernel can use: the same ones for the emulator, and those
  /// of copies for a GPU. `signature` says by name which of them are written.
  Result<Binding> stage(const Signature &signature, Binding binding);

  /// Calls `enqueue` with a new stream, waits for that, and copies back what was written.
  Result<> run(const std::function<Result<>(void *stream)> &enqueue);

private:
  struct Copy {
    Tensor host;
    void *device;
  };

  Result<> stage(Tensor &tensor, bool isWritten);
  Result<> copyBack(const Copy &copy) const;

  const Driver &driver;
  std::vector<void *> shared, allocated;
  std::vector<Copy> written;
};

} // namespace tilegemm

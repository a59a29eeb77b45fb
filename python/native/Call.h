// Kernels that are bound to their tensors, and their launch.
#pragma once

#include "Arrays.h"
#include "Unlocked.h"
#include "Warnings.h"

#include <memory>
#include <stdexcept>

namespace tilegemm::python {

struct UnavailableError : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct KernelFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Raises the exception that stands for a failure.
void check(TileGemmStatus status);

template <typename Call>
void checkUnlocked(Call call) {
  HeldWarnings warnings;
  const TileGemmStatus status = callUnlocked(call);
  if (PyErr_Occurred()) // From a signal handler, as for Ctrl-C.
    throw nb::python_error();
  check(status);
  warnings.give();
}

/// Destroys the blob.
nb::bytes takeBytes(TileGemmBlob *blob);

// Devices and kernels are never closed: a stream or a captured graph may still hold their code.
struct Device {
  TileGemmDevice *handle;
};
struct LoadedKernel {
  const TileGemmKernel *handle;
};

class Call {
public:
  /// `bind` is a tilegemmBind function that lacks only its last argument. It runs without the GIL.
  /// Returns the bytes of workspace that a launch needs.
  template <typename Bind>
  size_t bind(const Device &on, Bind bind) {
    device = on.handle;
    checkUnlocked([&] {
      TileGemmCall *bound = nullptr;
      const TileGemmStatus status = bind(&bound);
      call.reset(bound);
      return status;
    });
    return tilegemmCallWorkspaceSize(call.get());
  }

  const TileGemmCall *get() const;
  /// Refuses a caller's workspace that the launch cannot use.
  void verifyWorkspace(const Array &workspace) const;
  /// `place` is that of the tensors. On the host, it waits for the emulator.
  void launch(int place, const Array &workspace, uintptr_t stream) const;

private:
  const TileGemmDevice *device = nullptr;
  std::unique_ptr<TileGemmCall, void (*)(TileGemmCall *)> call{nullptr, tilegemmCallDestroy};
};

} // namespace tilegemm::python

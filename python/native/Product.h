// One call of tilegemm.matmul, described to the C API.
#pragma once

#include "Arrays.h"
#include "Unlocked.h"
#include "Views.h"
#include "Warnings.h"

#include <array>
#include <stdexcept>
#include <vector>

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

/// A str or None as the C API takes it. The text lives as long as `value`.
const char *readText(const char *name, nb::handle value);

/// Destroys the blob.
nb::bytes takeBytes(TileGemmBlob *blob);

// Devices and kernels are never closed: a stream or a captured graph may still hold their code.
struct Device {
  TileGemmDevice *handle;
};
struct LoadedKernel {
  const TileGemmKernel *handle;
};

class Product {
public:
  /// The arguments are those of tilegemm.matmul. They are checked here, so that errors name them.
  Product(nb::handle a, nb::handle b, nb::handle aScale, nb::handle bScale, nb::handle bias,
          nb::handle groupOffsets, nb::handle mIndices, nb::handle maskedM, nb::handle kOffsets,
          nb::handle layout, nb::handle accumulate, nb::handle expectedM, nb::handle maxWorkgroups,
          nb::handle config, nb::handle workSplit, nb::handle aScaling, nb::handle bScaling,
          nb::handle checkIndices);
  /// The arguments are those of tilegemm.matmul_groups: each tensor is a list, or None.
  Product(nb::handle a, nb::handle b, nb::handle aScale, nb::handle bScale, nb::handle bias,
          nb::handle out, nb::handle layout, nb::handle accumulate, nb::handle maxWorkgroups,
          nb::handle config, nb::handle workSplit, nb::handle aScaling, nb::handle bScaling);
  Product(const Product &) = delete;
  Product &operator=(const Product &) = delete;

  int device() const { return ordinal; }

  /// Whether the kernel writes every row of the result, whatever the index tensor holds.
  bool writesEveryRow() const;

  nb::tuple outShape() const;
  void setOut(nb::handle out, bool isNew);
  /// Stands in for a dense result that has yet to be allocated.
  void setOutType(int type);

  /// For lists of groups: the entries of their table, and the copy of it on the device.
  nb::bytes tableEntries() const;
  void setTable(nb::handle table);

  void verify() const;
  nb::bytes selectConfig(nb::handle target) const;
  nb::bytes compile(nb::handle target, int emit) const;

  /// Takes `given` as the kernel, or else finds one. Returns the bytes of workspace that it needs.
  size_t prepare(const Device &on, const LoadedKernel *given);
  const char *kernelName() const;
  /// Raises what `launch` would for these arguments, and writes nothing.
  void verifyLaunch(nb::handle workspace) const;
  void launch(nb::handle workspace, uintptr_t stream) const;

private:
  const TileGemmTensor *add(const char *name, nb::handle object, Role role);
  const TileGemmTensor *addList(const char *name, nb::handle objects, Role role);
  void setOptions(nb::handle layout, nb::handle accumulate, nb::handle maxWorkgroups,
                  nb::handle config, nb::handle workSplit);
  void setScalings(nb::handle aScaling, nb::handle bScaling);
  void verifyDevice(const char *name, const Array &array) const;
  const TileGemmKernel *preparedKernel() const;
  Array readWorkspace(nb::handle workspace) const;

  std::array<Array, 6> arrays;
  size_t arrayCount = 0;
  std::vector<std::vector<TileGemmTensor>> lists;
  std::vector<nb::object> listOwners;
  int ordinal = kHost;
  Array result;
  std::optional<Batch> batch; ///< Of `a`, if its rows were joined.
  nb::object configText, workSplitText, aScalingText, bScalingText;
  TileGemmMatmul matmul{.structSize = sizeof(TileGemmMatmul)};
  const TileGemmDevice *preparedDevice = nullptr;
  const TileGemmKernel *kernel = nullptr;
  size_t workspaceBytes = 0;
};

} // namespace tilegemm::python

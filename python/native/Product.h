// One call of tilegemm.matmul, from its arguments to its launch.
#pragma once

#include "Arguments.h"
#include "Call.h"
#include "Views.h"

namespace tilegemm::python {

class Product {
public:
  /// See `Arguments`.
  Product(const nb::dict &given, bool hasLists);

  int device() const { return arguments.device; }

  /// Whether the kernel writes every row of the result, whatever the index tensor holds.
  bool writesEveryRow() const;

  /// In elements, also for E2M1.
  nb::tuple outShape() const;
  /// The shape of `out_scale`, and the name of its dtype.
  nb::tuple describeOutScale() const;
  /// `scale` is None unless the result is quantised.
  void setResults(nb::handle out, nb::handle scale, bool areNew);
  /// Stands in for dense results that have yet to be allocated. `dtype` is that of `out`, by name.
  void assumeResults(const char *dtype);

  /// For lists of groups: the entries of their table, and the copy of it on the device.
  nb::bytes tableEntries() const;
  void setTable(nb::handle table);

  void verify() const;
  nb::bytes selectConfig(nb::handle target) const;
  nb::bytes selectConfigOn(const Device &on) const;
  /// Both give the number of kernels.
  int64_t warmUp(const Device &on, int64_t maxRows) const;
  int64_t precompile(nb::handle target, int64_t maxRows) const;
  nb::bytes compile(nb::handle target, int emit) const;
  /// Here and in `bind`, the kernel is `given`, or else is found. This needs no addresses.
  size_t workspaceSize(const Device &on, const LoadedKernel *given) const;

  /// Checks the tensors against the kernel, for the calls below. Returns the bytes of workspace.
  size_t bind(const Device &on, const LoadedKernel *given);
  /// Whether the kernel only adds to `out`.
  bool onlyAdds() const;
  /// Raises what `launch` would for these arguments, and writes nothing.
  void verifyLaunch(nb::handle workspace) const;
  void launch(nb::handle workspace, uintptr_t stream) const;

private:
  TileGemmTensor describeResult(const char *name, int type) const;
  nb::tuple shapeOf(const TileGemmTensor &result) const;
  const TileGemmTensor *addResult(const char *name, nb::handle object, Role role, bool isNew);
  Array readWorkspace(nb::handle workspace) const;

  Arguments arguments;
  TileGemmMatmul &matmul = arguments.matmul;
  std::optional<Batch> batch; ///< Of `a`, if its rows were joined.
  Call call;
};

} // namespace tilegemm::python

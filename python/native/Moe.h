// One call of tilegemm.fused_moe, from its arguments to its launches.
#pragma once

#include "Arguments.h"
#include "Call.h"

#include <optional>

namespace tilegemm::python {

class Moe {
public:
  /// `given` has the arguments by name. A workspace among them caps the one that the call needs.
  explicit Moe(const nb::dict &given);
  Moe(const Moe &) = delete;
  Moe &operator=(const Moe &) = delete;

  int device() const { return arrays.front().device; }

  /// That of `x` in elements, also for E2M1.
  nb::tuple outShape() const;
  /// For a call that was given no `out`: one that the package has just allocated.
  void setOut(nb::handle out);
  /// Stands in for a dense result of this TileGemmType that has yet to be allocated.
  void assumeOut(int type);

  void verify() const;
  void precompile(nb::handle target) const;
  /// Both give the number of kernels.
  int64_t precompileUpTo(nb::handle target, int64_t maxTokens) const;
  int64_t warmUp(const Device &on, int64_t maxTokens) const;
  /// This needs no addresses.
  size_t workspaceSize(const Device &on) const;
  /// Finds the kernels and checks the tensors against them. Returns the bytes of workspace.
  size_t bind(const Device &on);
  /// `allocated` is the package's own workspace, or None to use the caller's.
  void launch(nb::handle allocated, uintptr_t stream) const;

private:
  struct Keyword;
  static const Keyword *findKeyword(nb::handle key);

  Array read(const char *name, nb::handle object, Role role, bool isNew = false) const;
  const TileGemmTensor *keep(Array array);

  nb::dict given; ///< Keeps the texts alive.
  TileGemmMoe moe{.structSize = sizeof(TileGemmMoe)};
  std::vector<Array> arrays; ///< `x` is the first.
  std::optional<Array> workspace;
  std::array<float, 3> numbers{};
  size_t numberCount = 0;
  Call call;
};

} // namespace tilegemm::python

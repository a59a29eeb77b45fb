// Version 0.1's closed view of a manifest, for programs that were written against it. It covers
// the products that version could compute. TileGEMM itself uses Abi/Manifest.h and Signature.h.
#pragma once

#include "tilegemm/Ops/Matmul/Manifest.h"

namespace tilegemm {

struct Target;

/// The values that a kernel can ask for. Strides are in bytes.
///
/// The row stride of a or b steps along the axis that is not contiguous, whatever the layout. A
/// scale's row stride steps along M or N and its K stride along K, one block at a time. A shuffled
/// tensor's row stride is that of its padded, unshuffled shape. A group stride is 0 where all
/// groups share the tensor.
enum class Argument : uint8_t {
  // Pointers
  A,
  B,
  Out,
  AScale,
  BScale,
  Bias,
  Groups,
  Counters,
  Partials,
  // 64-bit
  AGroupStride,
  BGroupStride,
  OutGroupStride,
  AScaleGroupStride,
  BScaleGroupStride,
  BiasGroupStride,
  // 32-bit
  M,
  K,
  GroupCount,
  Workgroups,
  ARowStride,
  BRowStride,
  OutRowStride,
  AScaleRowStride,
  AScaleKStride,
  BScaleRowStride,
  BScaleKStride,
  // Tensor maps
  AMap,
  BMap,
  OutMap,
};

template <>
struct Names<Argument> {
  static constexpr std::array all{"a",
                                  "b",
                                  "out",
                                  "a_scale",
                                  "b_scale",
                                  "bias",
                                  "groups",
                                  "counters",
                                  "partials",
                                  "a_group_stride",
                                  "b_group_stride",
                                  "out_group_stride",
                                  "a_scale_group_stride",
                                  "b_scale_group_stride",
                                  "bias_group_stride",
                                  "m",
                                  "k",
                                  "group_count",
                                  "workgroups",
                                  "a_row_stride",
                                  "b_row_stride",
                                  "out_row_stride",
                                  "a_scale_row_stride",
                                  "a_scale_k_stride",
                                  "b_scale_row_stride",
                                  "b_scale_k_stride",
                                  "a_map",
                                  "b_map",
                                  "out_map"};
};

constexpr bool isPointer(Argument argument) { return argument <= Argument::Partials; }
constexpr bool isTensorMap(Argument argument) { return argument >= Argument::AMap; }
constexpr int sizeOf(Argument argument) {
  if (isTensorMap(argument))
    return 128;
  return argument <= Argument::BiasGroupStride ? 8 : 4;
}

struct ArgumentSlot {
  Argument argument = Argument::A;
  int offset = 0; ///< In the kernel's argument block.
  Box box;        ///< For a tensor map.

  bool operator==(const ArgumentSlot &) const = default;
};

struct Manifest {
  std::string compilerVersion;
  std::string target;
  std::string kernel; ///< The symbol to launch.
  Problem problem;
  KernelConfig config;
  std::vector<ArgumentSlot> arguments;
  int argumentBytes = 0;
  int threads = 0;     ///< In one workgroup, all along x.
  int sharedBytes = 0; ///< Part of an ELF code object; passed at launch for PTX.
  /// A ragged group's first tile starts at its first row rounded down to a multiple of this.
  int rowAlignment = 1;

  bool operator==(const Manifest &) const = default;
};

/// The arguments that the generated kernel takes, in order.
std::vector<Argument> kernelArguments(const Problem &problem, const KernelConfig &config);

std::string toJson(const Manifest &manifest);
Result<Manifest> parseManifest(std::string_view json);

} // namespace tilegemm

// The one description of a kernel's interface: its sizes, its tensors and its arguments. Shape
// checks, the kernel's parameters and a launch's argument block are all derived from it.
#pragma once

#include "tilegemm/Abi/Format.h"

#include <optional>
#include <vector>

namespace tilegemm {

/// What a kernel can be told about a tensor or about its launch. Strides are in bytes.
enum class Field : uint8_t {
  Address,
  GroupStride, ///< 64-bit. It is 0 where all groups share the tensor.
  RowStride,
  KStride, ///< Along the columns of a tensor whose rows need not be contiguous, as a scale's.
  Map,     ///< A TMA tensor map, which the launcher encodes.
  Size,
  Workgroups, ///< The size of the grid.
  Counters,   ///< The part of the workspace that is cleared before each launch,
  Partials,   ///< and the rest of it.
};

/// The bytes that an argument takes, which are also its alignment.
int sizeOf(Field field);

/// A number on which the tensors' shapes must agree.
struct Size {
  std::string name;             ///< As an argument: `group_count`.
  std::string symbol;           ///< In messages: `G`.
  std::optional<int64_t> value; ///< If it is compiled into the kernel.

  bool operator==(const Size &) const = default;
};

/// An extent of `ceil(size / block) + extra`. With no size it is just `extra`.
struct Axis {
  std::string size;
  int block = 1; ///< kWholeAxis gives one entry, whatever the size.
  int64_t extra = 0;
  /// The argument that steps along the axis. With none, the axis is contiguous.
  std::optional<Field> stride;
  /// Whether one entry may serve the whole axis. Such an axis may be left out if it comes first.
  bool mayBroadcast = false;

  int64_t extent(int64_t sizeValue) const;

  bool operator==(const Axis &) const = default;
};

/// With `Add`, the kernel only adds to the tensor, so a caller who wants the plain result must zero
/// it first.
enum class Access : uint8_t { Read, Write, Add };

template <>
struct Names<Access> {
  static constexpr std::array all{"read", "write", "add"};
};

struct TensorSpec {
  std::string name;
  Access access = Access::Read;
  ElementType type = ElementType::F32;
  std::vector<Axis> axes; ///< As they are stored, outermost first.
  Storage storage = Storage::Rows;
  /// In bytes, of the address, the strides and a contiguous row. 0 is the size of an element.
  int alignment = 0;

  bool operator==(const TensorSpec &) const = default;
};

/// What one copy moves through a tensor map, which sees its tensor as groups of rows of bytes. In
/// shared memory, the box's rows are swizzled over their whole length.
struct Box {
  int rows = 0;
  int bytes = 0;

  bool operator==(const Box &) const = default;
};

struct KernelArgument {
  std::string subject; ///< The tensor or the size. Empty for the fields of the launch itself.
  Field field = Field::Address;
  int offset = 0; ///< In the kernel's argument block.
  Box box;        ///< For a tensor map.

  /// The subject and a suffix for the field: `a`, `a_scale_row_stride`, `m`.
  std::string name() const;
  /// The inverse of `name`. A bare name could be a tensor's or a size's, so the caller says which.
  static KernelArgument named(std::string_view name, bool isAddress);

  bool operator==(const KernelArgument &) const = default;
};

/// Gives each argument its offset, in order, and returns the size of the block.
int layOutArguments(std::span<KernelArgument> arguments);

struct Signature {
  std::vector<Size> sizes;
  std::vector<TensorSpec> tensors;
  std::vector<KernelArgument> arguments;
  /// The grid is the product of these extents, unless the kernel's op plans its own launch.
  std::vector<Axis> grid;
  /// Likewise for workgroups that have another job, if there are any. They come before the others.
  std::vector<Axis> leadingGrid;

  /// Null if there is none of that name.
  const Size *size(std::string_view name) const;
  const TensorSpec *tensor(std::string_view name) const;

  bool operator==(const Signature &) const = default;
};

/// Every address and stride of the tensors, and every open size. The 64-bit ones come first, which
/// leaves no padding.
std::vector<KernelArgument> allArguments(const Signature &signature);

/// Refuses a name that could be taken for another kind of argument.
Result<> verifyName(std::string_view what, std::string_view name);

/// Refuses a signature whose parts do not fit together, as one that was written by hand may not.
Result<> verifySignature(const Signature &signature);

} // namespace tilegemm

// Indices that survive reshapes.
//
// An index is a number in a mixed radix. A reshape only regroups its digits, and a transpose only
// reorders them. Where a reshape parts a digit, that digit gets two children, which every index
// that holds it then sees:
//
//   x : 16x256, at (m, k)      x reshaped to 16x2x128, at (m, k.major, k.minor)
//
// So a scale that is read at (m, k.major) is seen to cover blocks of 128.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include <deque>

namespace tilegemm::fusion {

/// One axis of a tensor or a memref, for its extent.
struct AxisOf {
  mlir::Value tensor;
  int64_t axis = 0;

  int64_t extent() const { return mlir::cast<mlir::ShapedType>(tensor.getType()).getDimSize(axis); }
};

/// Whether the ops that made both axes show them to be equally long.
bool haveSameExtent(AxisOf first, AxisOf second);
/// The same for an axis and a value of type index.
bool hasExtent(AxisOf axis, mlir::OpFoldResult extent);
/// Reads no result of an elementwise op or a view, so that those may be erased.
mlir::OpFoldResult buildExtent(mlir::ImplicitLocOpBuilder &builder, AxisOf axis);

struct Digit {
  int64_t size = 0; ///< Never 1. It may be dynamic.
  AxisOf source;    ///< Gives a dynamic size. Without one, that follows from the parent.
  Digit *parent = nullptr, *major = nullptr, *minor = nullptr;
  /// Whether the children may count further than `size`, as blocks of 128 do along 200 elements.
  bool isRagged = false;
};

/// The most significant comes first.
using Digits = llvm::SmallVector<Digit *, 4>;

/// `offset + stride * digits`
struct Index {
  Digits digits;
  int64_t offset = 0, stride = 1;

  /// Whether it takes every value along that axis.
  bool covers(AxisOf axis) const;
  bool operator==(const Index &other) const;
};

using Indices = llvm::SmallVector<Index, 4>;

/// With each digit replaced by its children, down to those that have none.
Digits flatten(llvm::ArrayRef<Digit *> digits);
Digits flatten(const Indices &indices);
Digits join(llvm::ArrayRef<Digits> lists);

/// Puts parents back for the children that are neighbours wherever they appear.
void coarsen(llvm::ArrayRef<Digits *> lists);

/// How many values the digits take together. It may be dynamic.
int64_t extentOf(Digits digits);
mlir::OpFoldResult buildExtent(mlir::ImplicitLocOpBuilder &builder, Digits digits);

struct Cut {
  Digits major, minor;
};

/// Owns digits.
class DigitPool {
public:
  /// An index that covers the axis.
  Index along(AxisOf axis);
  Digit *make(int64_t size) { return &digits.emplace_back(Digit{size}); }

  /// The quotient and the remainder of a division, if both are whole digits.
  std::optional<Cut> cut(Digits number, int64_t divisor);
  std::optional<Cut> cut(Digits number, AxisOf divisor);

private:
  void split(Digit *digit, Digit minor, bool isRagged);

  std::deque<Digit> digits;
};

} // namespace tilegemm::fusion

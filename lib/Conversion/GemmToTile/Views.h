// The views of one work item, from the kernel's signature and its arguments.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Ops/Matmul/Manifest.h"

namespace tilegemm::tile {

using View = mlir::TypedValue<ViewType>;

class KernelArguments {
public:
  KernelArguments(mlir::gpu::GPUFuncOp kernel, std::vector<KernelArgument> declared)
      : declared(std::move(declared)), values(kernel.getArguments()) {}

  /// Null if the kernel does not take it.
  mlir::Value operator()(llvm::StringRef subject, Field field) const;
  mlir::Value operator()(Field field) const { return (*this)("", field); }

  /// The same arguments, with those of the tensor or size `from` under the name `to`.
  KernelArguments renamed(llvm::StringRef from, llvm::StringRef to) const;
  /// The same arguments, and one more size.
  KernelArguments with(llvm::StringRef size, mlir::Value value) const;

private:
  std::vector<KernelArgument> declared;
  llvm::SmallVector<mlir::Value> values;
};

class Views {
public:
  Views(Builder &builder, const KernelArguments &arguments, const Problem &problem,
        const KernelConfig &config, LocateOp place);

  /// The rows of an operand that the tile needs, or of its scale. The latter may be null.
  View operand(Side side);
  View scale(Side side);
  /// One of the group's values, for the whole tile. It is 0 if there is no K, as other scales are.
  View globalScale(llvm::StringRef name, int entry);
  /// A value for each column of the product. It is zeros where `wanted` is false, if that is given.
  View bias(mlir::Value wanted);
  /// The tile's part of a tensor that has the result's shape, or its scales.
  View result(llvm::StringRef name);
  /// A value for each of the result's rows or columns, or one for all.
  View broadcast(const EpilogueInput &input);

  /// The columns of the result that exist in this tile.
  Int resultColumns();

  /// Loads a whole tile of an operand or of factors. `step` may be null.
  mlir::Value load(View view, Role role, int rows, mlir::Value step);

private:
  struct Span {
    mlir::Value first, count;
  };

  const TensorSpec &spec(llvm::StringRef name) const { return *signature.tensor(name); }
  ViewType typeOf(llvm::StringRef name, Storage storage, int rowBlock = 1, int columnBlock = 1);
  mlir::Value groupOffset(llvm::StringRef name);
  Builder::Values stridesOf(llvm::StringRef name);
  View make(llvm::StringRef name, ViewType type, Span rows, Span columns, mlir::ValueRange strides,
            mlir::Value skip = {}, int firstByte = 0);
  /// The tile's rows of a or of b, wherever `order` has them. `wanted` is as for `bias`.
  View alongSide(llvm::StringRef name, ViewType type, Side side, RowOrder order,
                 mlir::ValueRange strides, mlir::Value wanted = {});

  Builder &builder;
  const KernelArguments &arguments;
  const Problem &problem;
  const KernelConfig &config;
  Signature signature;
  LocateOp place;
  mlir::Value k;
};

} // namespace tilegemm::tile

// Builds the calls of tilegemm-c/Runner.h, beside memrefs that upstream's passes lower later.
#pragma once

#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace tilegemm {

inline bool isPacked(mlir::Type type) {
  return mlir::isa<mlir::Float4E2M1FNType>(mlir::getElementTypeOrSelf(type));
}

class RunnerCalls : public mlir::ImplicitLocOpBuilder {
public:
  explicit RunnerCalls(mlir::ModuleOp module);

  /// Builds in front of `op`.
  void moveTo(mlir::Operation *op);

  /// `result` may be null.
  mlir::Value call(llvm::StringRef function, mlir::ValueRange arguments, mlir::Type result = {});

  mlir::Value word(int64_t value);
  mlir::Value word(mlir::Value index);
  /// The address of a constant with these bytes and a zero behind them.
  mlir::Value text(llvm::StringRef bytes);
  /// The address of a pointer that starts as null. There is one for each `owner`.
  mlir::Value slot(mlir::Attribute owner);

  mlir::Value descriptorOf(mlir::Value buffer);
  mlir::Value bufferFrom(mlir::Value descriptor, mlir::MemRefType type);
  /// A dense buffer at that address.
  mlir::Value bufferAt(mlir::Value address, mlir::MemRefType type, mlir::ValueRange extents);
  /// The bytes of a dense buffer.
  mlir::Value bytesOf(mlir::Type element, mlir::ValueRange extents);

  struct Buffer {
    llvm::StringRef name;
    mlir::Value memref;
    bool isOnDevice = false;
  };
  /// The address of an array of TileGemmRunnerBuffer.
  mlir::Value describe(llvm::ArrayRef<Buffer> buffers);

  mlir::Type pointer;

private:
  mlir::Value addressOfNew(llvm::StringRef name, mlir::Type type, mlir::Attribute value,
                           mlir::LLVM::GlobalOp &global);
  /// In the function's entry block, so that a loop does not grow the stack.
  mlir::Value onStack(mlir::Value value);
  int64_t bitsOf(mlir::Type element);

  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  mlir::LLVMTypeConverter types;
  llvm::DenseMap<mlir::Attribute, mlir::LLVM::GlobalOp> texts, slots;
};

} // namespace tilegemm

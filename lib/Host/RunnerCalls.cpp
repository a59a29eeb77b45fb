#include "RunnerCalls.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

using namespace mlir;

namespace tilegemm {

RunnerCalls::RunnerCalls(ModuleOp module)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      pointer(LLVM::LLVMPointerType::get(module.getContext())), module(module), symbols(module),
      types(module.getContext()) {}

void RunnerCalls::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Value RunnerCalls::call(StringRef function, ValueRange arguments, Type result) {
  const auto type = LLVM::LLVMFunctionType::get(result ? result : getType<LLVM::LLVMVoidType>(),
                                                llvm::to_vector(arguments.getTypes()));
  if (OpBuilder detached(getContext()); !symbols.lookup(function))
    symbols.insert(LLVM::LLVMFuncOp::create(detached, module.getLoc(), function, type),
                   module.getBody()->begin());
  return LLVM::CallOp::create(*this, type, function, arguments).getResult();
}

Value RunnerCalls::word(int64_t value) {
  return LLVM::ConstantOp::create(*this, getI64Type(), value);
}

Value RunnerCalls::word(Value index) {
  return createOrFold<arith::IndexCastOp>(getI64Type(), index);
}

Value RunnerCalls::addressOfNew(StringRef name, Type type, Attribute value,
                                LLVM::GlobalOp &global) {
  if (OpBuilder detached(getContext()); !global) {
    global = LLVM::GlobalOp::create(detached, module.getLoc(), type, isa<StringAttr>(value),
                                    LLVM::Linkage::Private,
                                    concat(name.str(), texts.size() + slots.size()), value);
    symbols.insert(global, module.getBody()->begin());
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value RunnerCalls::text(StringRef bytes) {
  const StringAttr value = getStringAttr(bytes.str() + '\0');
  return addressOfNew("tilegemm_bytes", LLVM::LLVMArrayType::get(getI8Type(), value.size()), value,
                      texts[value]);
}

Value RunnerCalls::slot(Attribute owner) {
  return addressOfNew("tilegemm_slot", getI64Type(), getI64IntegerAttr(0), slots[owner]);
}

Value RunnerCalls::descriptorOf(Value buffer) {
  return UnrealizedConversionCastOp::create(*this, types.convertType(buffer.getType()), buffer)
      .getResult(0);
}

Value RunnerCalls::bufferFrom(Value descriptor, MemRefType type) {
  return UnrealizedConversionCastOp::create(*this, type, descriptor).getResult(0);
}

Value RunnerCalls::bufferAt(Value address, MemRefType type, ValueRange extents) {
  MemRefDescriptor descriptor = MemRefDescriptor::poison(*this, getLoc(), types.convertType(type));
  if (const Type own = descriptor.getElementPtrType(); own != pointer)
    address = LLVM::AddrSpaceCastOp::create(*this, own, address);
  descriptor.setAllocatedPtr(*this, getLoc(), address);
  descriptor.setAlignedPtr(*this, getLoc(), address);
  descriptor.setConstantOffset(*this, getLoc(), 0);
  Value stride = word(1);
  for (size_t axis = extents.size(); axis-- > 0;) {
    descriptor.setSize(*this, getLoc(), axis, extents[axis]);
    descriptor.setStride(*this, getLoc(), axis, stride);
    stride = LLVM::MulOp::create(*this, stride, extents[axis]);
  }
  return bufferFrom(descriptor, type);
}

Value RunnerCalls::bytesOf(Type element, ValueRange extents) {
  Value bits = word(bitsOf(element));
  for (const Value extent : extents)
    bits = LLVM::MulOp::create(*this, bits, extent);
  return LLVM::UDivOp::create(*this, LLVM::AddOp::create(*this, bits, word(7)), word(8));
}

int64_t RunnerCalls::bitsOf(Type element) {
  if (isPacked(element))
    return element.getIntOrFloatBitWidth();
  const DataLayout layout(module);
  const Type lowered = types.convertType(element);
  return static_cast<int64_t>(
      8 * llvm::alignTo(layout.getTypeSize(lowered), layout.getTypeABIAlignment(lowered)));
}

Value RunnerCalls::onStack(Value value) {
  Value address;
  {
    const InsertionGuard guard(*this);
    setInsertionPointToStart(&getBlock()->getParent()->getParentOfType<func::FuncOp>().front());
    address = LLVM::AllocaOp::create(*this, pointer, value.getType(), word(1));
  }
  LLVM::StoreOp::create(*this, value, address);
  return address;
}

Value RunnerCalls::describe(ArrayRef<Buffer> buffers) {
  const Type i64 = getI64Type();
  const auto entry =
      LLVM::LLVMStructType::getLiteral(getContext(), {pointer, pointer, i64, i64, i64});
  Value all = LLVM::PoisonOp::create(*this, LLVM::LLVMArrayType::get(entry, buffers.size()));
  for (const auto [index, buffer] : llvm::enumerate(buffers)) {
    const auto type = cast<MemRefType>(buffer.memref.getType());
    const std::array fields{text(buffer.name), onStack(descriptorOf(buffer.memref)),
                            word(type.getRank()), word(bitsOf(type.getElementType())),
                            word(buffer.isOnDevice ? 1 : 0)};
    for (const auto [place, field] : llvm::enumerate(fields))
      all = LLVM::InsertValueOp::create(
          *this, all, field, ArrayRef{static_cast<int64_t>(index), static_cast<int64_t>(place)});
  }
  return onStack(all);
}

} // namespace tilegemm

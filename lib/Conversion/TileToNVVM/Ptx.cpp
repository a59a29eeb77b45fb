// Inline assembly.
#include "Lowering.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {

Lowering::Values Lowering::ptx(StringRef text, ValueRange operands, TypeRange results,
                               ValueRange overwritten) {
  auto registerClass = [](Type type) {
    if (!type.isIntOrFloat() || type.isInteger(64))
      return "l";
    if (type.isF32())
      return "f";
    return type.isInteger(1) ? "b" : (type.isInteger(16) ? "h" : "r");
  };
  std::string constraints;
  for (const Type type : results)
    constraints += concat("=", registerClass(type), ",");
  for (const Type type : operands.getTypes())
    constraints += concat(registerClass(type), ",");
  for (size_t index = 0; index < overwritten.size(); ++index)
    constraints += concat(index, ",");
  Values inputs(operands);
  inputs.append(overwritten.begin(), overwritten.end());
  Type result = results.empty() ? nullptr : results.front();
  if (results.size() > 1)
    result = LLVM::LLVMStructType::getLiteral(getContext(), llvm::to_vector(results));
  auto op = LLVM::InlineAsmOp::create(*this, result, inputs, text, constraints + "~{memory}", true,
                                      false, LLVM::TailCallKind::None, nullptr, nullptr);
  if (results.size() <= 1)
    return op->getResults();
  Values fields;
  for (int64_t index = 0; index < std::ssize(results); ++index)
    fields.push_back(LLVM::ExtractValueOp::create(*this, op.getRes(), index));
  return fields;
}

void Lowering::ptxOnce(StringRef instruction, ValueRange operands) {
  ptx(concat("{ .reg .pred one; elect.sync _|one, -1; @one ", instruction.str(), " }"), operands);
}

std::string Lowering::listOf(size_t first, size_t count) {
  std::string list;
  for (size_t index = 0; index < count; ++index)
    list += concat(index == 0 ? "{$" : ", $", first + index);
  return list + "}";
}

Lowering::Values Lowering::toWords(Value value) {
  const int bytes = byteSize(value.getType());
  if (bytes <= 4)
    return {(*this)(reinterpret(value, getIntegerType(8 * bytes))).toWidth(bytes < 4 ? 16 : 32)};
  const Value vector = reinterpret(value, VectorType::get(bytes / 4, getI32Type()));
  Values words;
  for (int index = 0; index < bytes / 4; ++index)
    words.push_back(slice(vector, index, 1));
  return words;
}

} // namespace tilegemm::tile::nvvm

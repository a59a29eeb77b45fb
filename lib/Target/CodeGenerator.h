// From LLVM IR to a code object.
#pragma once

#include "tilegemm/Chips/Target.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace tilegemm {

enum class CodeFormat : uint8_t { Object, Assembly, Llvm };

/// Optimises the module in place, unless the format is `Llvm`.
Result<std::string> generateCode(llvm::Module &module, const Target &target, CodeFormat format);

/// Makes the source fields that an object's instructions do not use name a constant, and not s0.
Result<> zeroUnusedSources(std::span<char> object, const Target &target);

/// Links one relocatable object into a shared one.
Result<std::string> linkCodeObject(std::string_view object);

} // namespace tilegemm

// The source lines that a code object's DWARF gives its instructions.
#pragma once

#include "Code/Program.h"

namespace tilegemm::emu {

/// Sets `Instruction::source`. Tables that are damaged give nothing, as a chip would not read them.
void addSourceLines(std::string_view file, Program &program);

} // namespace tilegemm::emu

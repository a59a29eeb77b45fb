#include "Code/SourceLines.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

namespace tilegemm::emu {

void addSourceLines(std::string_view file, Program &program) {
  using llvm::DILineInfoSpecifier;
  auto object = llvm::object::ObjectFile::createELFObjectFile({file, "kernel"});
  if (!object)
    return llvm::consumeError(object.takeError());
  auto dwarf =
      llvm::DWARFContext::create(**object, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                 nullptr, "", llvm::consumeError, llvm::consumeError);
  DILineInfoSpecifier wanted(DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath);
  // Line 0 marks code that the compiler merged from several lines.
  for (Instruction &instruction : program.instructions)
    if (auto line = dwarf->getLineInfoForAddress({instruction.address}, wanted); line && line->Line)
      instruction.source = join(line->FileName, ":", line->Line);
}

} // namespace tilegemm::emu

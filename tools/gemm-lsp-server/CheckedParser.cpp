// MLIR's language server has no hook in front of its parser, so the link redirects that call here.
#include "tilegemm/Pipelines/Nesting.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

decltype(parseAsmSourceFile) parseUnchecked __asm__("__real_" TILEGEMM_PARSER_SYMBOL);
decltype(parseAsmSourceFile) parseChecked __asm__("__wrap_" TILEGEMM_PARSER_SYMBOL);

LogicalResult parseChecked(const llvm::SourceMgr &sources, Block *block, const ParserConfig &config,
                           AsmParserState *state, AsmParserCodeCompleteContext *completion) {
  const llvm::MemoryBuffer &text = *sources.getMemoryBuffer(sources.getMainFileID());
  if (const tilegemm::Result<> verdict = tilegemm::verifyTextNesting(text); !verdict)
    return emitError(FileLineColLoc::get(config.getContext(), text.getBufferIdentifier(), 1, 1),
                     verdict.error().message);
  return parseUnchecked(sources, block, config, state, completion);
}

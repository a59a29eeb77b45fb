#include "Syntax.h"

#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tilegemm::gemm {

ParseResult parseNamedTensors(OpAsmParser &parser,
                              SmallVectorImpl<OpAsmParser::UnresolvedOperand> &tensors,
                              SmallVectorImpl<Type> &types, ArrayAttr &names) {
  if (failed(parser.parseOptionalKeyword("with")))
    return success();
  SmallVector<Attribute> parsed;
  auto parseOne = [&]() -> ParseResult {
    std::string name;
    if (parser.parseKeywordOrString(&name) || parser.parseEqual() ||
        parser.parseOperand(tensors.emplace_back()) || parser.parseColonType(types.emplace_back()))
      return failure();
    parsed.push_back(parser.getBuilder().getStringAttr(name));
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOne))
    return failure();
  names = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

void printNamedTensors(OpAsmPrinter &printer, Operation *, OperandRange tensors, TypeRange,
                       ArrayAttr names) {
  if (tensors.empty())
    return;
  printer << " with(";
  llvm::interleaveComma(llvm::enumerate(tensors), printer, [&](auto tensor) {
    printer.printKeywordOrString(cast<StringAttr>(names[tensor.index()]));
    printer << " = " << tensor.value() << " : " << tensor.value().getType();
  });
  printer << ")";
}

ParseResult parseEpilogue(OpAsmParser &parser, SmallVectorImpl<std::unique_ptr<Region>> &regions) {
  if (failed(parser.parseOptionalKeyword("epilogue")))
    return success();
  return parser.parseRegion(*regions.emplace_back(std::make_unique<Region>()));
}

void printEpilogue(OpAsmPrinter &printer, Operation *, MutableArrayRef<Region> regions) {
  for (Region &region : regions) {
    printer << " epilogue ";
    printer.printRegion(region);
  }
}

LogicalResult parseEpilogueText(MLIRContext *context, StringRef text, Region &region) {
  // MLIR parses only whole ops, so the block goes into one. On one line, to keep the text's own.
  const std::string wrapped = concat(R"("builtin.module"() ({)", text.str(), "\n}) : () -> ()");
  Block holder;
  if (failed(parseSourceString(wrapped, &holder, ParserConfig(context, /*verifyAfterParse=*/false),
                               "epilogue")))
    return failure();
  if (!llvm::hasSingleElement(holder) || holder.front().getNumRegions() != 1 ||
      !holder.front().getRegion(0).hasOneBlock())
    return emitError(holder.front().getLoc(), "the epilogue's text is not one block; allowed: "
                                              "`^bb0(%x: f32): ... gemm.yield %y : f32`");
  region.takeBody(holder.front().getRegion(0));
  return success();
}

} // namespace tilegemm::gemm

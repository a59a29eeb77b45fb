// The generated definitions of the ops.
#include "tilegemm/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace {

using OptionalOperand = std::optional<OpAsmParser::UnresolvedOperand>;

/// `groups(%indices, %count : i32)`, `groups(%count)` or nothing.
ParseResult parseGroups(OpAsmParser &parser, OptionalOperand &indices, OptionalOperand &count,
                        TypeAttr &indexType) {
  if (failed(parser.parseOptionalKeyword("groups")))
    return success();
  if (parser.parseLParen() || parser.parseOperand(count.emplace()))
    return failure();
  if (succeeded(parser.parseOptionalComma())) {
    indices = count;
    Type type;
    if (parser.parseOperand(*count) || parser.parseColonType(type))
      return failure();
    indexType = TypeAttr::get(type);
  }
  return parser.parseRParen();
}

void printGroups(OpAsmPrinter &printer, Operation *, Value indices, Value count,
                 TypeAttr indexType) {
  if (indices)
    printer << " groups(" << indices << ", " << count << " : " << indexType << ")";
  else if (count)
    printer << " groups(" << count << ")";
}

} // namespace

#define GET_OP_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileOps.cpp.inc"

void tilegemm::tile::TileDialect::registerOperations() {
  addOperations<
#define GET_OP_LIST
#include "tilegemm/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}

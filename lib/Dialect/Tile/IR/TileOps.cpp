// The generated definitions of the ops.
#include "tilegemm/Dialect/Tile/IR/Tile.h"

#define GET_OP_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileOps.cpp.inc"

void tilegemm::tile::TileDialect::registerOperations() {
  addOperations<
#define GET_OP_LIST
#include "tilegemm/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}

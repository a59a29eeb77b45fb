#include "Transposer.h"

using namespace mlir;

namespace tilegemm::tile {

Transposer::Transposer(const Thread &thread, int &sharedBytes)
    : thread(thread), start(static_cast<int>(llvm::alignTo(sharedBytes, kChunkBytes))) {
  sharedBytes = start + thread.tiling.tileRows() * thread.tiling.tileColumns();
}

/// Lanes put the same piece of lines that are a run apart, so those are swizzled onto other banks.
Int Transposer::placeOf(Int column, Int piece) const {
  const QuantizeTiling &tiling = thread.tiling;
  return column * tiling.tileRows() + (piece ^ column / tiling.run % tiling.down) * tiling.rows;
}

void Transposer::put(int index, int column, const Words &piece) const {
  const Int place = placeOf(thread.column(index), thread.id / thread.tiling.across);
  SharedWriteOp::create(thread.builder, joinWords(thread.builder, piece), place,
                        start + column * thread.tiling.tileRows());
}

void Transposer::store(StringRef name, const Origin &origin) const {
  Builder &builder = thread.builder;
  const QuantizeTiling &tiling = thread.tiling;
  const Int stride = builder(thread.arguments(name, Field::RowStride));
  Int corner = origin.column.wide() * stride.wide() + origin.row.wide();
  if (const Value groupStride = thread.arguments(name, Field::GroupStride))
    corner = corner + origin.group.wide() * builder(groupStride);
  const Value buffer = BufferOp::create(builder, thread.arguments(name, Field::Address), corner,
                                        builder.i32(kOutside));
  const Int piece = thread.id % tiling.down, row = piece * tiling.rows;
  const Int columns =
      (row < origin.endRow - origin.row).select(thread.size("columns") - origin.column, 0);
  thread.share();
  for (int first = 0; first < tiling.tileColumns(); first += tiling.across) {
    const Int column = thread.id / tiling.down + first;
    const Value bytes = SharedReadOp::create(builder, typeOfBytes(builder, tiling.rows),
                                             placeOf(column, piece), start);
    BufferStoreOp::create(builder, bytes, buffer,
                          (column < columns).select(column * stride + row, kOutside), false);
  }
}

} // namespace tilegemm::tile

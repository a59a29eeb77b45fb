#include "GroupSums.h"

#include "../WaveKernel.h"
#include "Prologue.h"
#include "Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kSumBytes = 4;

Int stripsOf(const Thread &thread) {
  return thread.size("columns").ceilDiv(thread.tiling.tileColumns());
}

/// For each of the thread's columns, the sum of the rows that it holds in all tiles from `origin`.
Builder::Values sumOwnRows(const Thread &thread, const QuantizeProblem &problem, Origin origin) {
  Builder &builder = thread.builder;
  const QuantizeTiling &tiling = thread.tiling;
  Words sums(static_cast<size_t>(tiling.runs) * tiling.run, builder.i32(0));
  loop(builder, origin.row, origin.endRow, tiling.tileRows(), sums, [&](Int row) {
    origin.row = row;
    for (const auto &[run, words] : loadThroughPrologue(thread, problem, origin, /*writes=*/false))
      for (int column = 0; column < tiling.run; ++column) {
        const int index = run.index * tiling.run + column;
        const Value before = floatIn(builder, sums, index, ElementType::F32);
        const Value sum =
            arith::AddFOp::create(builder, before, floatIn(builder, words, column, problem.type));
        sums[index] = roundTo(builder, sum, ElementType::F32).front();
      }
  });
  Builder::Values values;
  for (int index = 0; index < std::ssize(sums); ++index)
    values.push_back(floatIn(builder, sums, index, ElementType::F32));
  return values;
}

} // namespace

Int summingWorkgroups(const Thread &thread) {
  return thread.size("group_count") * stripsOf(thread);
}

int sumGroup(const Thread &thread, const QuantizeProblem &problem, Int workgroup) {
  Builder &builder = thread.builder;
  const QuantizeTiling &tiling = thread.tiling;
  const int width = tiling.tileColumns();
  const Int strips = stripsOf(thread), group = workgroup / strips;
  const Int firstColumn = (workgroup - group * strips) * width, columns = thread.size("columns");
  const auto [first, end] = rowsOfGroup(thread, *problem.groupIndexType, group);
  const Builder::Values own =
      sumOwnRows(thread, problem, {builder.i32(0), first, firstColumn, end});
  for (int index = 0; index < std::ssize(own); ++index) {
    const Int place = thread.id / tiling.across * width + thread.column(index / tiling.run);
    SharedWriteOp::create(builder, own[index], place * kSumBytes, index % tiling.run * kSumBytes);
  }
  thread.share();

  const Type type = toMlirType(builder.getContext(), *problem.sumType);
  const Int start = (group.wide() * columns.wide() + firstColumn.wide()) * byteSize(type);
  const Int bytes = (columns - firstColumn).atMost(width) * byteSize(type);
  const Value out =
      BufferOp::create(builder, thread.arguments("group_sums", Field::Address), start, bytes);
  for (int base = 0; base < width; base += tiling.threads()) {
    const Int column = thread.id + base, place = column % width * kSumBytes;
    Value sum = builder.zero(builder.getF32Type());
    for (int row = 0; row < tiling.down; ++row) {
      const Value part =
          SharedReadOp::create(builder, builder.getF32Type(), place, row * width * kSumBytes);
      sum = arith::AddFOp::create(builder, sum, part);
    }
    if (!type.isF32())
      sum = arith::TruncFOp::create(builder, type, sum);
    BufferStoreOp::create(builder, sum, out, column * byteSize(type), false);
  }
  return tiling.down * width * kSumBytes;
}

} // namespace tilegemm::tile

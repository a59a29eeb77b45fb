#include "Combine.h"

#include "tilegemm/Ops/Matmul/LaunchPlan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// Clones the body, asking for each sum just before it is first needed.
void cloneBody(Builder &builder, CombineOp combine, function_ref<Value(int)> sumOf) {
  IRMapping mapping;
  for (Operation &op : *combine.getBody()) {
    op.walk([&](Operation *inner) {
      for (const Value operand : inner->getOperands())
        if (auto argument = dyn_cast<BlockArgument>(operand);
            argument && argument.getOwner() == combine.getBody() && !mapping.contains(argument))
          mapping.map(argument, sumOf(static_cast<int>(argument.getArgNumber())));
    });
    builder.clone(op, mapping);
  }
}

class Workspace {
public:
  Workspace(CombineOp combine, ForEachWorkOp work, const Sharing &sharing, Value rank, Value rows,
            const Kernel &kernel)
      : builder(combine), combine(combine), work(work), sharing(sharing), rank(builder(rank)),
        rows(builder(rows)), kernel(kernel),
        type(cast<FragType>(combine.getPartials().front().getType())) {}

  void lower() {
    if (!kernel.config.isPersistent())
      return share();
    builder.when(
        builder(sharing.parts).equals(1),
        [&] {
          cloneBody(builder, combine, [&](int index) { return combine.getPartials()[index]; });
        },
        [&] { share(); });
  }

private:
  void share() {
    const Value own = slotView(builder(sharing.part), rows);
    for (auto [index, partial] : llvm::enumerate(combine.getPartials()))
      StoreOp::create(builder, StoreMode::Overwrite, partial, own, rowOf(index), columnOf(index));
    const Value scratch = sharedScratchOf(combine);
    builder.when(scratch ? arriveTogether(scratch) : arriveAlone(),
                 [&] { cloneBody(builder, combine, [&](int index) { return sum(index); }); });
  }

  Int firstCounter() { return inGrid(builder(sharing.counter)) * kernel.config.waves(); }

  /// Each wave has a counter, so different workgroups may finish different waves' shares.
  Value arriveAlone() {
    const Int counter = firstCounter() + builder.integer<WaveIdOp>();
    return ArriveOp::create(builder, work.getCounters(), counter, sharing.parts);
  }

  /// All waves count on one counter. The last of them tells the others in its workgroup.
  Value arriveTogether(Value scratch) {
    constexpr int kWordBytes = 4;
    const int waves = kernel.config.waves();
    auto synchronize = [&] {
      WaitCountOp::create(builder, nullptr, nullptr, builder.getI32IntegerAttr(0));
      BarrierOp::create(builder, BarrierScope::Multipliers);
    };
    const Int counter = firstCounter(), expected = builder(sharing.parts) * waves;
    const Int isLast = builder.integer<ArriveOp>(work.getCounters(), counter, expected).toWidth(32);
    // A workgroup's waves share their cache, so the last one's acquire serves all once it has
    // ended.
    WaitCountOp::create(builder, builder.getI32IntegerAttr(0), nullptr, nullptr);
    SharedWriteOp::create(builder, isLast,
                          builder(scratch) + builder.integer<WaveIdOp>() * kWordBytes, 0);
    synchronize();
    const Int address = builder(scratch) + builder.integer<LaneIdOp>() % waves * kWordBytes;
    const Int flag = builder.integer<SharedReadOp>(builder.getI32Type(), address, 0);
    synchronize();
    return builder.integer<FirstLaneOp>(flag > 0) < kernel.target.waveSize;
  }

  Int inGrid(Int index) { return index * kernel.config.clusterSize() + rank; }
  int partsAlongN() const { return kernel.config.tileN / type.getColumns(); }
  int rowOf(size_t index) const { return static_cast<int>(index) / partsAlongN() * type.getRows(); }
  int columnOf(size_t index) const {
    return static_cast<int>(index) % partsAlongN() * type.getColumns();
  }

  Value slotView(Int part, Int validRows) {
    const KernelConfig &config = kernel.config;
    const Int slot =
        part.equals(0).select(builder(sharing.firstSlot), builder(sharing.otherSlots) + part);
    const int64_t rowBytes = int64_t{config.tileN} * byteSize(type.getElementType());
    const Value offset = inGrid(slot).wide() * (config.tileM * rowBytes);
    const Value zero = builder.i32(0), columns = builder.i32(config.tileN);
    const Value stride = builder.i32(rowBytes);
    return ViewOp::create(builder,
                          ViewType::get(builder.getContext(), type.getElementType(), Storage::Rows,
                                        1, 1, kChunkBytes),
                          work.getPartials(), offset, zero, zero, validRows, columns, stride,
                          nullptr);
  }

  /// Adds `count` parts from `first` on. Those past the last read as zeros.
  Value addParts(Value total, Int first, int count, int index) {
    Builder::Values loaded;
    for (int offset = 0; offset < count; ++offset) {
      const Int part = first + offset;
      const Value view = slotView(part, (part < builder(sharing.parts)).select(rows, 0));
      loaded.push_back(LoadOp::create(builder, type, view, rowOf(index), columnOf(index), nullptr));
    }
    for (const Value part : loaded)
      total = AddOp::create(builder, total, part);
    return total;
  }

  Value sum(int index) {
    const int registers = type.getRows() * type.getColumns() / kernel.threads();
    const int most = kernel.config.isPersistent() ? 4 : kernel.config.splitCount;
    const int batch = std::clamp(kRegistersForPartials / registers, 1, most);
    const Value zero = ZeroOp::create(builder, type);
    const Value first = builder.i32(0), step = builder.i32(batch);
    auto loop = scf::ForOp::create(builder, first, sharing.parts, step, zero);
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(
        builder, addParts(loop.getRegionIterArg(0), builder(loop.getInductionVar()), batch, index));
    return loop.getResult(0);
  }

  Builder builder;
  CombineOp combine;
  ForEachWorkOp work;
  const Sharing &sharing;
  Int rank;
  Int rows;
  const Kernel &kernel;
  FragType type;
};

} // namespace

Value sharedScratchOf(CombineOp combine) {
  Value scratch;
  combine.walk([&](ReduceBlocksOp reduce) { scratch = scratch ? scratch : reduce.getScratch(); });
  return scratch;
}

void inlineCombine(CombineOp combine) {
  Builder builder(combine);
  cloneBody(builder, combine, [&](int index) { return combine.getPartials()[index]; });
  combine.erase();
}

void lowerCombineInCluster(CombineOp combine, Value part, const Kernel &kernel) {
  Builder builder(combine);
  const int parts = kernel.config.clusterK;
  const Int owner = builder.integer<WaveIdOp>() % parts, own = builder(part);
  builder.when(
      owner.equals(own),
      [&] {
        cloneBody(builder, combine, [&](int index) -> Value {
          return CollectOp::create(builder, combine.getPartials()[index]);
        });
      },
      [&] {
        for (const Value partial : combine.getPartials())
          SendOp::create(builder, partial, owner, (own > owner).select(own - 1, own));
      });
  combine.erase();
}

void lowerCombine(CombineOp combine, ForEachWorkOp work, const Sharing &sharing,
                  Value rankInCluster, Value rows, const Kernel &kernel) {
  Workspace(combine, work, sharing, rankInCluster, rows, kernel).lower();
  combine.erase();
}

} // namespace tilegemm::tile

#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Expansion.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_CUTPRODUCTSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct Part {
  int m = 0;
  int n = 0;
};

/// How many parts each fragment becomes.
struct Cuts {
  int parts; ///< Along each axis, as a rule.
  /// If not 0, the gates are so many columns, and the up values as many behind them. They become
  /// the two parts along N, which leaves each gate in the same lane as its up value.
  int gateColumns;

  int alongM(FragType type) const { return type.getSide() == Side::A ? parts : 1; }
  int alongN(FragType type) const {
    if (type.getRole() != Role::Acc && type.getSide() == Side::A)
      return 1;
    const int columns = type.getRole() == Role::Acc ? type.getColumns() : type.getRows();
    return gateColumns != 0 ? std::max(columns / gateColumns, 1) : parts;
  }
};

/// Parts are made on demand, so that everything that one store needs stands right before it.
class Cutter : public Expansion {
public:
  explicit Cutter(Cuts cuts) : cuts(cuts) {}

  Values piecesOf(Value fragment) override {
    Values values;
    for (const Part part : partsOf(cast<FragType>(fragment.getType())))
      values.push_back(partOf(fragment, part));
    return values;
  }

private:
  SmallVector<Part> partsOf(FragType type) const {
    SmallVector<Part> all;
    for (int m = 0; m < cuts.alongM(type); ++m)
      for (int n = 0; n < cuts.alongN(type); ++n)
        all.push_back({m, n});
    return all;
  }

  int indexOf(FragType type, Part part) const {
    if (type.getRole() == Role::Acc)
      return part.m * cuts.alongN(type) + part.n;
    return type.getSide() == Side::A ? part.m : part.n;
  }

  FragType cut(FragType type) const {
    if (type.getRole() == Role::Acc)
      return type.withShape(type.getRows() / cuts.alongM(type),
                            type.getColumns() / cuts.alongN(type));
    return type.withShape(type.getRows() / (cuts.alongM(type) * cuts.alongN(type)),
                          type.getColumns());
  }

  template <typename Op>
  void moveToPart(Op op, FragType type, Part part) const {
    Builder builder(op);
    const int row = (type.getSide() == Side::A ? part.m : part.n) * type.getRows();
    const int column = type.getRole() == Role::Acc ? part.n * type.getColumns() : 0;
    op.setRowAttr(builder.getI32IntegerAttr(op.getRow() + row));
    op.setColumnAttr(builder.getI32IntegerAttr(op.getColumn() + column));
  }

  Operation *clonePart(Operation *op, Part part) {
    IRMapping mapping;
    for (const Value operand : op->getOperands())
      if (isa<FragType>(operand.getType()))
        mapping.map(operand, partOf(operand, part));
    // A load behind a store would have to wait for that store, so loads keep their place.
    const bool movable = op->getBlock() == user->getBlock() && !isa<LoadOp>(op);
    Operation *clone = OpBuilder(movable ? user : op).clone(*op, mapping);
    for (Value result : clone->getResults())
      result.setType(cut(cast<FragType>(result.getType())));
    if (auto partLoad = dyn_cast<LoadOp>(clone))
      moveToPart(partLoad, partLoad.getType(), part);
    if (auto store = dyn_cast<StoreOp>(clone))
      moveToPart(store, store.getValue().getType(), part);
    if (auto reduce = dyn_cast<ReduceBlocksOp>(clone)) {
      Builder builder(reduce);
      reduce.getColumnsMutable().assign(builder(reduce.getColumns()) -
                                        part.n * reduce.getType().getColumns());
    }
    return clone;
  }

  Value partOf(Value fragment, Part part) {
    const auto type = cast<FragType>(fragment.getType());
    if (type.getRowBlock() == kWholeAxis && type.getColumnBlock() == kWholeAxis)
      part = {};
    const int index = indexOf(type, part);
    if (const Values given = Expansion::piecesOf(fragment); !given.empty())
      return given[index];
    if (const Value known = made.lookup({fragment, index}))
      return known;
    Operation *definition = fragment.getDefiningOp();
    const int number = static_cast<int>(cast<OpResult>(fragment).getResultNumber());
    if (auto pair = dyn_cast<PairColumnsOp>(definition); pair && pair.getRun() == cuts.gateColumns)
      return partOf(pair.getInput(), {part.m, number});
    // What stays in an outer block needs its own operands there.
    const llvm::SaveAndRestore place(user, definition->getBlock() == user->getBlock() ? user
                                                                                      : definition);
    Operation *clone = clonePart(definition, part);
    for (auto [whole, result] : llvm::zip_equal(definition->getResults(), clone->getResults()))
      made[{whole, index}] = result;
    return clone->getResult(number);
  }

  void willUse(Operation *op) override { user = op; }

  LogicalResult expand(Operation *op) override {
    if (isa<ReadOp>(op))
      return op->emitOpError("cannot be cut; run tile-cut-products before tile-stage-operands");
    if (auto store = dyn_cast<StoreOp>(op))
      for (const Part part : partsOf(store.getValue().getType()))
        clonePart(op, part);
    if (auto combine = dyn_cast<CombineOp>(op)) {
      const Values partials = flatten(combine.getPartials());
      Builder builder(op);
      Block &body =
          CombineOp::create(builder, combine.getWork(), partials).getRegion().emplaceBlock();
      for (const Value partial : partials)
        body.addArgument(partial.getType(), op->getLoc());
      body.getOperations().splice(body.end(), combine.getBody()->getOperations());
      assign(combine.getBody()->getArguments(), body.getArguments(), combine.getPartials());
    }
    return success();
  }

  Cuts cuts;
  Operation *user = nullptr;
  DenseMap<std::pair<Value, int>, Value> made;
};

LogicalResult cutProducts(const Kernel &kernel) {
  Cuts cuts{scheduleOf(kernel.config.schedule).parts, 0};
  for (PairColumnsOp pair : kernel.all<PairColumnsOp>())
    if (pair.getRun() == kernel.config.tileN / 2 &&
        pair.getInput().getType().getColumns() == kernel.config.tileN)
      cuts.gateColumns = pair.getRun();
  const bool isWhole = llvm::any_of(kernel.all<MmaOp>(), [&](MmaOp mma) {
    return mma.getType().getRows() == kernel.config.tileM;
  });
  if ((cuts.parts == 1 && cuts.gateColumns == 0) || !isWhole)
    return success();
  for (Operation *op : kernel.all<Operation *>()) {
    for (const Type type : op->getResultTypes()) {
      auto frag = dyn_cast<FragType>(type);
      if (!frag)
        continue;
      auto reduce = dyn_cast<ReduceBlocksOp>(op);
      const bool isAcc = frag.getRole() == Role::Acc;
      const int rowUnit =
          kernel.target.atom.rows * cuts.alongM(frag) * (isAcc ? 1 : cuts.alongN(frag));
      const int columnUnit =
          (reduce ? reduce.getBlock() : kernel.target.atom.rows) * cuts.alongN(frag);
      if (frag.getRows() % rowUnit != 0 || frag.getColumns() % columnUnit != 0)
        return op->emitOpError() << "makes " << frag << "; allowed with the "
                                 << nameOf(kernel.config.schedule) << " schedule: multiples of "
                                 << rowUnit << "x" << columnUnit;
    }
  }
  return Cutter(cuts).run(kernel);
}

struct CutProducts : impl::CutProductsPassBase<CutProducts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Amd, cutProducts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile

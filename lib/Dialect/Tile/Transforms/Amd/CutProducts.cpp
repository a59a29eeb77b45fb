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

/// Parts are made on demand, so that everything that one store needs stands right before it.
class Cutter : public Expansion {
public:
  explicit Cutter(int parts) : parts(parts) {}

  Values piecesOf(Value fragment) override {
    Values values;
    for (const Part part : partsOf(cast<FragType>(fragment.getType())))
      values.push_back(partOf(fragment, part));
    return values;
  }

private:
  SmallVector<Part> partsOf(FragType type) const {
    SmallVector<Part> all;
    for (int first = 0; first < parts; ++first) {
      if (type.getRole() != Role::Acc) {
        all.push_back({first, first});
        continue;
      }
      for (int second = 0; second < parts; ++second)
        all.push_back({first, second});
    }
    return all;
  }

  int indexOf(FragType type, Part part) const {
    if (type.getRole() == Role::Acc)
      return part.m * parts + part.n;
    return type.getSide() == Side::A ? part.m : part.n;
  }

  FragType cut(FragType type) const {
    return type.withShape(type.getRows() / parts,
                          type.getColumns() / (type.getRole() == Role::Acc ? parts : 1));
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
    // What stays in an outer block needs its own operands there.
    const llvm::SaveAndRestore place(user, definition->getBlock() == user->getBlock() ? user
                                                                                      : definition);
    const Value result = clonePart(definition, part)->getResult(0);
    made[{fragment, index}] = result;
    return result;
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

  int parts;
  Operation *user = nullptr;
  DenseMap<std::pair<Value, int>, Value> made;
};

LogicalResult cutProducts(const Kernel &kernel) {
  const int parts = scheduleOf(kernel.config.schedule).parts;
  const bool isWhole = llvm::any_of(kernel.all<MmaOp>(), [&](MmaOp mma) {
    return mma.getType().getRows() == kernel.config.tileM;
  });
  if (parts == 1 || !isWhole)
    return success();
  const int unit = parts * kernel.target.atom.rows;
  for (Operation *op : kernel.all<Operation *>())
    for (const Type type : op->getResultTypes())
      if (auto frag = dyn_cast<FragType>(type);
          frag && (frag.getRows() % unit != 0 || frag.getColumns() % unit != 0))
        return op->emitOpError() << "makes " << frag << "; allowed with the "
                                 << nameOf(kernel.config.schedule)
                                 << " schedule: extents that are multiples of " << unit;
  return Cutter(parts).run(kernel);
}

struct CutProducts : impl::CutProductsPassBase<CutProducts> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), cutProducts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile

#include "Graph.h"

#include "Digits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <set>

using namespace mlir;

namespace tilegemm::fusion {
namespace {

/// These bound the time that a huge function takes. What lies beyond them stays unfused.
constexpr size_t kMostValuesInChain = 256;
constexpr size_t kMostInlinedOps = 256;
constexpr int kMostNestedCalls = 8;

bool isArithmetic(Operation *op) {
  const StringRef dialect = op->getName().getDialectNamespace();
  return (dialect == "arith" || dialect == "math") && op->getNumResults() == 1;
}

/// Whether each loop gives one element of the result its place, and every element gets a value.
bool writesEachElementOnce(linalg::LinalgOp op) {
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(init);
  for (const auto [index, extent] : llvm::zip(map.getResults(), op.getShape(init)))
    if (!isa<AffineDimExpr>(index) && (index != 0 || extent != 1))
      return false;
  return op.getNumReductionLoops() == 0 && map.dropZeroResults().isPermutation();
}

/// The results of the elementwise ops that read `tensor` in its own block.
SmallVector<Value> successorsOf(Value tensor) {
  SmallVector<Value> results;
  for (OpOperand &use : tensor.getUses())
    if (Operation *user = use.getOwner();
        user->getBlock() == tensor.getParentBlock() && readsElements(use) && isElementwise(user))
      results.push_back(user->getResult(0));
  return results;
}

bool feedsReduction(Value tensor) {
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t index = 0; index < std::min(reached.size(), kMostValuesInChain); ++index) {
    for (OpOperand &use : reached[index].getUses()) {
      if (auto user = dyn_cast<linalg::LinalgOp>(use.getOwner());
          user && user.getNumReductionLoops() != 0)
        return true;
      if (isElementwise(use.getOwner()) && readsElements(use))
        reached.insert(use.getOwner()->getResult(0));
    }
  }
  return false;
}

/// Lets the uses that need only the shape do without the tensor.
void detachShape(Value tensor) {
  const auto type = cast<RankedTensorType>(tensor.getType());
  while (!tensor.use_empty()) {
    OpOperand &use = *tensor.use_begin();
    ImplicitLocOpBuilder builder(use.getOwner()->getLoc(), use.getOwner());
    if (auto dim = dyn_cast<tensor::DimOp>(use.getOwner())) {
      const OpFoldResult extent = buildExtent(builder, AxisOf{tensor, *dim.getConstantIndex()});
      dim.replaceAllUsesWith(
          isa<Value>(extent)
              ? cast<Value>(extent)
              : arith::ConstantIndexOp::create(builder, *getConstantIntValue(extent)).getResult());
      dim.erase();
      continue;
    }
    SmallVector<Value> extents;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        extents.push_back(cast<Value>(buildExtent(builder, AxisOf{tensor, axis})));
    use.set(tensor::EmptyOp::create(builder, type, extents));
  }
}

bool holdsNarrow(func::FuncOp function) {
  return function
      .walk([](Operation *op) {
        return llvm::any_of(op->getOperandTypes(), isNarrow) ? WalkResult::interrupt()
                                                             : WalkResult::advance();
      })
      .wasInterrupted();
}

bool isSmallAndPure(func::FuncOp function) {
  return function.isPrivate() && !function.getNoInline() && function.getBody().hasOneBlock() &&
         llvm::any_of(function.getResultTypes(), llvm::IsaPred<TensorType>) &&
         function.front().getOperations().size() <= kMostInlinedOps &&
         llvm::all_of(function.front(), [](Operation &op) {
           return isa<func::CallOp>(op) || isMemoryEffectFree(&op);
         });
}

void inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  for (Operation &op : callee.front().without_terminator())
    builder.clone(op, mapping);
  for (auto [result, returned] :
       llvm::zip_equal(call.getResults(), callee.front().getTerminator()->getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

} // namespace

bool isNarrow(Type type) {
  const Type element = getElementTypeOrSelf(type);
  return isa<FloatType>(element) && element.getIntOrFloatBitWidth() <= 8 &&
         !isa<Float8E8M0FNUType>(element);
}

bool isElementwise(Operation *op) {
  auto isRanked = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() : !isa<ShapedType>(type);
  };
  if (!op || op->getNumResults() != 1 || !isa<RankedTensorType>(op->getResultTypes().front()) ||
      !isRanked(op->getResultTypes().front()) || !llvm::all_of(op->getOperandTypes(), isRanked))
    return false;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return mapsElements(structured);
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::CastOp,
             tensor::SplatOp>(op) ||
         (isArithmetic(op) && op->hasTrait<OpTrait::Elementwise>());
}

bool mapsElements(linalg::LinalgOp op) {
  return op.getNumDpsInits() == 1 && writesEachElementOnce(op) &&
         llvm::all_of(op.getBlock()->without_terminator(),
                      [](Operation &scalar) { return isArithmetic(&scalar); });
}

bool onlyMoves(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return llvm::all_of(structured.getBlock()->without_terminator(),
                        llvm::IsaPred<arith::ExtFOp, arith::ConstantOp>);
  return !isArithmetic(op) || isa<arith::ExtFOp>(op);
}

bool readsElements(OpOperand &use) {
  if (auto dim = dyn_cast<tensor::DimOp>(use.getOwner())) {
    const int64_t axis = dim.getConstantIndex().value_or(-1);
    return axis < 0 || axis >= dim.getSource().getType().getRank();
  }
  auto structured = dyn_cast<linalg::LinalgOp>(use.getOwner());
  return !structured || !structured.isDpsInit(&use) || !isElementwise(structured) ||
         structured.payloadUsesValueFromOperand(&use);
}

bool stemsFromNarrow(Value tensor, function_ref<bool(Operation *)> passes) {
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t index = 0; index < std::min(reached.size(), kMostValuesInChain); ++index) {
    if (isNarrow(reached[index].getType()))
      return true;
    if (Operation *op = reached[index].getDefiningOp(); op && passes(op))
      for (OpOperand &operand : op->getOpOperands())
        if (isa<ShapedType>(operand.get().getType()) && readsElements(operand))
          reached.insert(operand.get());
  }
  return false;
}

SetVector<Value> chainOf(Value product) {
  auto comesFirst = [](Value left, Value right) {
    return left.getDefiningOp()->isBeforeInBlock(right.getDefiningOp());
  };
  // Taken in the block's order, a chain that is cut short still holds all that leads to its values.
  std::set<Value, decltype(comesFirst)> open({product}, comesFirst);
  SetVector<Value> chain;
  while (!open.empty() && chain.size() < kMostValuesInChain) {
    const Value next = open.extract(open.begin()).value();
    chain.insert(next);
    // The next product needs its operand in the narrow format.
    if (!isNarrow(next.getType()) || !feedsReduction(next))
      for (const Value successor : successorsOf(next))
        open.insert(successor);
  }
  return chain;
}

bool closesChain(Value root, const SetVector<Value> &chain) {
  SetVector<Value> inside;
  inside.insert(root);
  for (size_t index = 0; index < inside.size(); ++index)
    for (OpOperand &operand : inside[index].getDefiningOp()->getOpOperands())
      if (chain.contains(operand.get()) && readsElements(operand))
        inside.insert(operand.get());
  return llvm::all_of(llvm::drop_begin(inside), [&](Value value) {
    return llvm::all_of(value.getUses(), [&](OpOperand &use) {
      Operation *user = use.getOwner();
      return !readsElements(use) ||
             (user->getNumResults() == 1 && inside.contains(user->getResult(0)));
    });
  });
}

void eraseUnread(Operation *first, function_ref<void(Operation *)> willErase) {
  SetVector<Operation *> open;
  open.insert(first);
  while (!open.empty()) {
    Operation *op = open.pop_back_val();
    if (!wouldOpBeTriviallyDead(op))
      continue;
    if (!op->use_empty()) {
      const bool computes = isElementwise(op) || isa<linalg::LinalgOp>(op);
      if (!computes || llvm::any_of(op->getUses(), readsElements))
        continue;
      for (Operation *user : op->getUsers())
        if (isa<tensor::DimOp>(user))
          open.remove(user);
      llvm::for_each(op->getResults(), detachShape);
    }
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    for (const Value value : used)
      if (Operation *producer = value.getDefiningOp())
        open.insert(producer);
    op->walk([&](Operation *inner) {
      open.remove(inner);
      willErase(inner);
    });
    op->erase();
  }
}

void inlineSmallFunctions(Operation *root) {
  // Other threads may be at work on the functions beside `root`.
  if (!root->hasTrait<OpTrait::SymbolTable>())
    return;
  SymbolTableCollection symbols;
  SetVector<Operation *> inlined;
  root->walk([&](func::FuncOp caller) {
    bool isNarrowCaller = holdsNarrow(caller), changed = true;
    for (int depth = 0; changed && depth < kMostNestedCalls; ++depth) {
      changed = false;
      caller.walk([&](func::CallOp call) {
        auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
        if (!callee || callee == caller || call.getNoInline() || !isSmallAndPure(callee) ||
            !(isNarrowCaller || holdsNarrow(callee)))
          return;
        inlineCall(call, callee);
        inlined.insert(callee);
        isNarrowCaller = changed = true;
      });
    }
  });
  auto eraseIfUnused = [](Operation *callee) {
    if (!SymbolTable::symbolKnownUseEmpty(callee, callee->getParentOp()))
      return false;
    callee->erase();
    return true;
  };
  while (inlined.remove_if(eraseIfUnused))
    ;
}

} // namespace tilegemm::fusion

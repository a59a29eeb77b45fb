// Finds the products, and for each the largest part of the graph that one gemm.matmul can compute.
//
//   Graph     the values behind the product at which a fused op could end (on memrefs: Buffers)
//   Trace     one element of such a root, as arithmetic on the sum and on loads
//   Plan      which loads are operands, scales, the bias and the region's inputs
//   Rewrite   the op, on views of those tensors
#include "Rewrite.h"
#include "tilegemm/Conversion/Passes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTLINALGTOGEMMPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace fusion;

bool readsNarrow(linalg::LinalgOp op) {
  auto isNoReduction = [](Operation *producer) {
    auto structured = dyn_cast<linalg::LinalgOp>(producer);
    return structured ? structured.getNumReductionLoops() == 0
                      : !isa<gemm::MatmulOp, gemm::FusedMoeOp>(producer);
  };
  return llvm::any_of(op.getDpsInputs(),
                      [&](Value input) { return stemsFromNarrow(input, isNoReduction); }) ||
         llvm::any_of(*op.getBlock(), [](Operation &scalar) {
           return llvm::any_of(scalar.getResultTypes(), isNarrow);
         });
}

bool multiplies(linalg::LinalgOp op) {
  return llvm::any_of(*op.getBlock(), [](Operation &scalar) {
    return isa<arith::MulFOp>(scalar) || scalar.getName().getStringRef() == "math.fma";
  });
}

/// A kernel would saturate an overflow to E5M2, which must give infinity.
bool canBeStored(Value root) {
  const Type type = getElementTypeOrSelf(root);
  return isWideFloat(type) || isa<Float8E4M3FNType>(type);
}

class Converter {
public:
  Converter(linalg::LinalgOp op, Products &waiting, TargetCheck &check)
      : op(op), location(op.getLoc()), waiting(waiting), check(check), isProduct(multiplies(op)) {}

  void run() {
    Result<> verdict = verifyPlace();
    if (verdict)
      verdict = op.hasPureBufferSemantics() ? convertOnBuffers() : convertOnTensors();
    if (!verdict && isProduct)
      emitRemark(location) << "this product stays in linalg: " << verdict.error().message;
  }

private:
  Result<> verifyPlace() {
    if (op->getParentOfType<gpu::GPUModuleOp>() || op->getParentOfType<gpu::LaunchOp>())
      return fail("it is inside a kernel; allowed: host code, which can launch one");
    if (!isSum(op) || !llvm::all_of(*op.getBlock(),
                                    [](Operation &scalar) { return isMemoryEffectFree(&scalar); }))
      return fail("it does more than add a term to its one result");
    if (!op.hasPureBufferSemantics() && !op.hasPureTensorSemantics())
      return fail("it mixes tensors with memrefs; allowed: one or the other");
    for (const Type type : op->getOperandTypes()) {
      if (auto buffer = dyn_cast<MemRefType>(type); buffer && !buffer.isStrided())
        return fail("an operand has a layout that is not strided");
      if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && tensor.getEncoding())
        return fail("an operand has an encoding; allowed: none");
      if (auto shaped = dyn_cast<ShapedType>(type);
          shaped && llvm::is_contained(shaped.getShape(), 0))
        return fail("an operand has no elements");
    }
    return {};
  }

  /// Tries both operands as a. The first refusal is that of the natural choice.
  Result<Value> attempt(Value root, Operation *place, Freedom freedom) {
    std::optional<Error> refusal;
    for (const bool swaps : {false, true}) {
      freedom.swapsOperands = swaps;
      Trace trace;
      const Result<> traced = traceProduct(scope, root, !freedom.transposesResult, trace);
      isProduct |= multipliesNarrow(trace);
      TILEGEMM_TRY(traced);
      const Result<Value> built = planProduct(trace, freedom).and_then([&](const Plan &plan) {
        return buildMatmul(trace, plan, root, place, location, check);
      });
      if (built)
        return built;
      refusal = refusal.value_or(built.error());
    }
    return tl::unexpected(*refusal);
  }

  Result<> convertOnBuffers() {
    Operation *fill = findZeroFill(op);
    const SmallVector<linalg::LinalgOp> longest = runOf(op);
    scope.startsAtZero = fill != nullptr;
    for (scope.run = longest;; scope.run = scope.run.drop_back()) {
      linalg::LinalgOp last = scope.run.back();
      const Value root = last.getDpsInits().front();
      if (last != op && !(canBeStored(root) && closesRun(scope.run)))
        continue;
      const Result<Value> built = attempt(root, last, {});
      if (built)
        eraseRun(scope.run, fill);
      if (built || last == op)
        return built.map([](Value) {});
    }
  }

  /// The farthest root wins, but not at the price of a copy.
  Result<> convertOnTensors() {
    const SetVector<Value> &chain = scope.chain = chainOf(op->getResult(0));
    const SmallVector<Value> roots = llvm::filter_to_vector(llvm::reverse(chain), [&](Value root) {
      return root == chain.front() || (canBeStored(root) && closesChain(root, chain));
    });
    Result<Value> built;
    std::string whyCopied;
    for (const Freedom freedom : {Freedom(), Freedom{.copiesOperands = true},
                                  Freedom{.copiesOperands = true, .transposesResult = true}}) {
      for (Value root : roots) {
        if (!(built = attempt(root, root.getDefiningOp(), freedom)))
          continue;
        if (freedom.copiesOperands)
          emitRemark(location) << "this product needs a transposed copy, which is made in linalg: "
                               << whyCopied;
        root.replaceAllUsesWith(*built);
        eraseUnread(root.getDefiningOp(), [&](Operation *erased) { waiting.remove(erased); });
        return {};
      }
      whyCopied = built.error().message;
    }
    return tl::unexpected(built.error());
  }

  linalg::LinalgOp op;
  Location location;
  Products &waiting;
  TargetCheck &check;
  Scope scope{op, waiting};
  /// A plain sum is a product only if its terms are.
  bool isProduct;
};

struct ConvertLinalgToGemm : impl::ConvertLinalgToGemmPassBase<ConvertLinalgToGemm> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gemm::GemmDialect, arith::ArithDialect, linalg::LinalgDialect,
                    memref::MemRefDialect, tensor::TensorDialect>();
  }

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target.getValue());
    if (!chip) {
      emitError(getOperation()->getLoc(), chip.error().message);
      return signalPassFailure();
    }
    inlineSmallFunctions(getOperation());
    SmallVector<Operation *> products;
    getOperation()->walk([&](linalg::LinalgOp op) {
      if (op.getNumReductionLoops() != 0 && readsNarrow(op))
        products.push_back(op);
    });
    Products waiting(products.rbegin(), products.rend());
    TargetCheck check(**chip);
    while (!waiting.empty())
      Converter(cast<linalg::LinalgOp>(waiting.pop_back_val()), waiting, check).run();
  }
};

} // namespace
} // namespace tilegemm

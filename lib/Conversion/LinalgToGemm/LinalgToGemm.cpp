#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"

#include <thread>

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTLINALGTOGEMMPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

constexpr int64_t kOperandAlignmentBits = 128;

/// The inputs whose product a body adds to its result.
struct Factors {
  SmallVector<OpOperand *, 2> data, scales;
};

bool isNarrow(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 8 && !isa<Float8E8M0FNUType>(type);
}

bool collectFactors(linalg::LinalgOp op, Value value, Factors &factors) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (argument.getOwner() != op.getBlock() || argument.getArgNumber() >= op.getNumDpsInputs())
      return false;
    (isNarrow(value.getType()) ? factors.data : factors.scales)
        .push_back(op.getMatchingOpOperand(argument));
    return true;
  }
  Operation *step = value.getDefiningOp();
  // arith.scaling_extf rounds any other scale to E8M0 first.
  const bool scales =
      isa<arith::ScalingExtFOp>(step) && isa<Float8E8M0FNUType>(step->getOperand(1).getType());
  const bool multiplies = scales || isa<arith::MulFOp>(step);
  if (multiplies ? isNarrow(value.getType()) : !isa<arith::ExtFOp>(step))
    return false;
  return llvm::all_of(step->getOperands(),
                      [&](Value factor) { return collectFactors(op, factor, factors); });
}

std::optional<Factors> matchBody(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0 ||
      !llvm::all_of(op.getBlock()->without_terminator(),
                    [](Operation &step) { return isMemoryEffectFree(&step); }))
    return std::nullopt;
  auto sum = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  const Value previous = op.getRegionOutputArgs().front();
  if (!sum || (sum.getLhs() != previous && sum.getRhs() != previous))
    return std::nullopt;
  Factors factors;
  if (!collectFactors(op, sum.getLhs() == previous ? sum.getRhs() : sum.getLhs(), factors) ||
      factors.data.size() != 2)
    return std::nullopt;
  return factors;
}

/// Loop `loop`, or its blocks of `size`.
std::optional<int> blockOf(AffineExpr index, AffineExpr loop) {
  if (index == loop)
    return 1;
  auto quotient = dyn_cast<AffineBinaryOpExpr>(index);
  if (!quotient || index.getKind() != AffineExprKind::FloorDiv || quotient.getLHS() != loop)
    return std::nullopt;
  auto size = dyn_cast<AffineConstantExpr>(quotient.getRHS());
  if (!size || size.getValue() < 1 || size.getValue() > kMaxExtent)
    return std::nullopt;
  return static_cast<int>(size.getValue());
}

bool isAligned(MemRefType type) {
  SmallVector<int64_t> steps;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(steps, offset)))
    return false;
  steps.back() = offset;
  return llvm::all_of(steps, [&](int64_t step) {
    return ShapedType::isDynamic(step) ||
           step % (kOperandAlignmentBits / type.getElementTypeBitWidth()) == 0;
  });
}

/// The verifier's complaint, if any. Other threads' diagnostics pass by.
Result<> verifyQuietly(Operation *op) {
  std::string complaint;
  const ScopedDiagnosticHandler handler(
      op->getContext(), [&, thread = std::this_thread::get_id()](Diagnostic &diagnostic) {
        if (std::this_thread::get_id() != thread)
          return failure();
        if (complaint.empty())
          complaint = diagnostic.str();
        return success();
      });
  if (failed(verify(op, /*verifyRecursively=*/false)))
    return fail(complaint);
  return {};
}

/// A linalg.fill of `out` with zeros, if no other op touches memory between it and `op`.
Operation *findZeroFill(Operation *op, Value out) {
  Operation *before = op->getPrevNode();
  while (before && isMemoryEffectFree(before))
    before = before->getPrevNode();
  const bool fillsOut =
      before && before->getName().getStringRef() == "linalg.fill" && before->getOperand(1) == out;
  return fillsOut && matchPattern(before->getOperand(0), m_AnyZeroFloat()) ? before : nullptr;
}

/// One operand with its scale.
struct Half {
  AffineExpr rows;
  Value data;
  bool isTransposed = false;
  Value scale;
  gemm::ScaleAttr block;
};

/// Builds the gemm.matmul and its views in a block of their own, so that a refusal leaves nothing.
class Converter {
public:
  explicit Converter(linalg::LinalgOp op) : op(op), builder(op.getLoc(), op.getContext()) {
    builder.setInsertionPointToEnd(&built);
  }

  Result<> convert(const Factors &factors) {
    if (!op.hasPureBufferSemantics())
      return fail("it works on tensors; allowed: memrefs, as after one-shot-bufferize");
    OpOperand *out = op.getDpsInitOperand(0);
    const AffineMap outMap = op.getMatchingIndexingMap(out);
    if (op.getNumParallelLoops() != 2 || outMap.getNumResults() != 2 ||
        !outMap.isProjectedPermutation() || op.getNumReductionLoops() > 2)
      return fail("it has ", op.getNumParallelLoops(), " parallel and ", op.getNumReductionLoops(),
                  " reduction loops; allowed: M and N, which index the result, and K");
    a.rows = outMap.getResult(0);
    b.rows = outMap.getResult(1);
    for (OpOperand *data : factors.data)
      TILEGEMM_TRY(addData(data));
    if (a.isTransposed && !b.isTransposed)
      return fail("only a is transposed; allowed: the layouts nt, nn and tn");
    // A scale that varies along M or N has only one place, so it chooses first.
    for (const bool isBound : {true, false})
      for (OpOperand *scale : factors.scales)
        if ((uses(scale, a.rows) || uses(scale, b.rows)) == isBound)
          TILEGEMM_TRY(addScale(scale));
    return replace(out->get());
  }

private:
  bool uses(OpOperand *operand, AffineExpr loop) {
    return op.getMatchingIndexingMap(operand).isFunctionOfDim(
        cast<AffineDimExpr>(loop).getPosition());
  }

  Result<> addData(OpOperand *operand) {
    const AffineMap map = op.getMatchingIndexingMap(operand);
    Half &half = uses(operand, a.rows) ? a : b;
    SmallVector<AffineExpr, 2> alongK(map.getResults());
    llvm::erase(alongK, half.rows);
    if (half.data || !map.isProjectedPermutation() ||
        uses(operand, a.rows) == uses(operand, b.rows) ||
        alongK.size() != op.getNumReductionLoops() || (!k.empty() && k != alongK))
      return fail("its operands are not indexed by M and K, and by N and K");
    k = alongK;
    half.data = operand->get();
    half.isTransposed = map.getResult(0) != half.rows;
    if (k.size() == 2) {
      auto type = cast<MemRefType>(half.data.getType());
      const SmallVector<ReassociationIndices> axes{{0}, {1, 2}};
      if (half.isTransposed || type.isDynamicDim(2) || type.getDimSize(2) < 1 ||
          !type.areTrailingDimsContiguous(2))
        return fail(
            "an operand has two axes along K; allowed: the last two, contiguous and static");
      kPerStep = type.getDimSize(2);
      half.data = memref::CollapseShapeOp::create(builder, half.data, axes);
    }
    if (!isAligned(cast<MemRefType>(half.data.getType())))
      return fail("an operand's offset or strides are not multiples of 16 bytes");
    return {};
  }

  Result<> addScale(OpOperand *operand) {
    const bool isForB = uses(operand, b.rows) || (!uses(operand, a.rows) && a.scale);
    Half &half = isForB ? b : a;
    auto type = dyn_cast<MemRefType>(operand->get().getType());
    if (!type || type.getRank() > 2 || !type.isStrided())
      return fail("a scale is not a strided memref of rank 0, 1 or 2");
    if (half.scale)
      return fail(isForB ? "b" : "a", " has two scales; allowed: one");

    int64_t rowBlock = kWholeAxis, kBlock = kWholeAxis;
    bool rowsComeFirst = !half.isTransposed;
    for (auto [axis, index] : llvm::enumerate(op.getMatchingIndexingMap(operand).getResults())) {
      if (const std::optional<int> block = blockOf(index, half.rows); block && !rowBlock) {
        rowBlock = *block;
        rowsComeFirst = axis == 0;
      } else if (const std::optional<int> steps = blockOf(index, k.front()); steps && !kBlock) {
        kBlock = std::min(*steps * kPerStep, kMaxExtent);
        rowsComeFirst = axis == 1;
      } else if (index != 0) {
        return fail("a scale has an index that is not 0, nor its rows or K, whole or by floordiv");
      }
    }
    half.block = gemm::ScaleAttr::get(op.getContext(), rowBlock, kBlock, /*word_aligned=*/false);
    half.scale = inOrder(operand->get(), /*swapsAxes=*/rowsComeFirst == half.isTransposed);
    return {};
  }

  /// The scale with no axes or with its operand's two.
  Value inOrder(Value scale, bool swapsAxes) {
    auto type = cast<MemRefType>(scale.getType());
    if (type.getRank() == 1) {
      SmallVector<int64_t, 2> shape{type.getDimSize(0), 1};
      if (swapsAxes)
        std::swap(shape[0], shape[1]);
      return memref::ExpandShapeOp::create(builder, shape, scale,
                                           SmallVector<ReassociationIndices>{{0, 1}});
    }
    if (type.getRank() == 0 || !swapsAxes)
      return scale;
    const AffineMap swap = AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, op.getContext());
    return memref::TransposeOp::create(builder, scale, AffineMapAttr::get(swap));
  }

  Result<> replace(Value out) {
    Operation *fill = findZeroFill(op, out);
    const Layout layout = a.isTransposed ? Layout::TN : (b.isTransposed ? Layout::NN : Layout::NT);
    auto matmul = gemm::MatmulOp::create(builder, a.data, b.data, out, nullptr, nullptr, a.block,
                                         a.scale, b.block, b.scale, nullptr, layout,
                                         /*accumulate=*/!fill, nullptr, nullptr, nullptr, nullptr);
    TILEGEMM_TRY(verifyQuietly(matmul));
    op->getBlock()->getOperations().splice(op->getIterator(), built.getOperations());
    op->erase();
    if (fill)
      fill->erase();
    return {};
  }

  linalg::LinalgOp op;
  Block built;
  ImplicitLocOpBuilder builder;
  Half a, b;
  /// One loop, or the blocks of K and then the `kPerStep` elements in each.
  SmallVector<AffineExpr, 2> k;
  int64_t kPerStep = 1;
};

struct ConvertLinalgToGemm : impl::ConvertLinalgToGemmPassBase<ConvertLinalgToGemm> {
  void runOnOperation() override {
    SmallVector<std::pair<linalg::LinalgOp, Factors>> products;
    getOperation()->walk([&](linalg::LinalgOp op) {
      // A product inside someone's kernel cannot become a launch of its own.
      if (op->getParentOfType<gpu::GPUModuleOp>() || op->getParentOfType<gpu::LaunchOp>())
        return;
      if (std::optional<Factors> factors = matchBody(op))
        products.emplace_back(op, *factors);
    });
    for (auto &[op, factors] : products)
      if (const Result<> converted = Converter(op).convert(factors); !converted)
        emitRemark(op.getLoc()) << "this product stays in linalg: " << converted.error().message;
  }
};

} // namespace
} // namespace tilegemm

#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Abi/Shapes.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Ops/Moe/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::gemm {

#define GEN_PASS_DEF_EXPANDMOEPASS
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h.inc"

namespace {

class Expansion {
public:
  explicit Expansion(FusedMoeOp op)
      : op(op), builder(op.getLoc(), op), problem(withTemporaries(op.getProblem())),
        specs(tensorsOf(problem)) {
    const MemRefType ids = bufferTypeOf(op.getTensor("topk_ids"));
    if (ids.getLayout().isIdentity())
      problem.idAlignment =
          std::gcd(problem.topK * static_cast<int>(ids.getElementTypeBitWidth()) / 8, kChunkBytes);
  }

  void run(const Target &target) {
    const Value map = op.getTensor("expert_map");
    const MoeSizes sizes{extent("x"), extent("gate_up"), extent(map ? "expert_map" : "gate_up")};
    const bool isStatic = std::min({sizes.tokens, sizes.experts, sizes.allExperts}) >= 0;
    const MoePath path = isStatic ? choosePath(problem, sizes, target, isBatchInvariantByDefault())
                                  : MoePath::Sorted;
    for (const MoeStep &step : stepsOf(problem, path)) {
      llvm::StringMap<Value> tensors;
      for (const auto &[inKernel, inLayer] : step.tensors)
        tensors[inKernel] = isTemporary(inLayer) ? temporary(inLayer) : op.getTensor(inLayer);
      std::visit([&](const auto &kernel) { createOp(builder, kernel, tensors); }, step.kernel);
    }
    for (const auto &[name, buffer] : temporaries)
      memref::DeallocOp::create(builder, buffer);
    op.erase();
  }

private:
  int64_t extent(StringRef name) { return op.getTensor(name).getType().getDimSize(0); }

  /// A temporary's first axis follows the experts, the tokens or the routes. The others are static.
  Value temporary(const std::string &name) {
    Value &buffer = temporaries[name];
    if (buffer)
      return buffer;
    const TensorSpec &spec = *std::ranges::find(specs, name, &TensorSpec::name);
    const Axis &first = spec.axes.front();
    auto index = [&](int64_t value) -> Value {
      return arith::ConstantIndexOp::create(builder, value);
    };
    Value rows = builder.createOrFold<memref::DimOp>(
        op.getTensor(first.size == "experts" ? "gate_up" : "x"), 0);
    if (first.size == "routes")
      rows = builder.createOrFold<arith::MulIOp>(rows, index(problem.topK));
    if (first.extra != 0)
      rows = builder.createOrFold<arith::AddIOp>(rows, index(first.extra));
    SmallVector<OpFoldResult> shape{getAsOpFoldResult(rows)};
    for (const Shapes shapes(sizesOf(problem)); const Axis &axis : llvm::drop_begin(spec.axes))
      shape.push_back(builder.getIndexAttr(shapes.extent(axis)));
    auto alloc =
        memref::AllocOp::create(builder, shape, tile::toMlirType(op.getContext(), spec.type));
    alloc.setAlignment(kChunkBytes);
    return buffer = alloc;
  }

  FusedMoeOp op;
  ImplicitLocOpBuilder builder;
  MoeProblem problem;
  std::vector<TensorSpec> specs;
  std::map<std::string, Value> temporaries;
};

struct ExpandMoe : impl::ExpandMoePassBase<ExpandMoe> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, memref::MemRefDialect>();
  }

  void runOnOperation() override {
    const Result<const Target *> chip = findTarget(target);
    auto expand = [&](FusedMoeOp op) -> WalkResult {
      if (!chip)
        return op.emitError(chip.error().message);
      if (op.getNumResults() != 0)
        return op.emitOpError("works on tensors; allowed here: memrefs, as after gemm-bufferize");
      Expansion(op).run(**chip);
      return success();
    };
    if (getOperation().walk(expand).wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::gemm

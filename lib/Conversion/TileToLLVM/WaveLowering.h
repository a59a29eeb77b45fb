// What both back ends need to rewrite one wave-level op in place.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "mlir/IR/PatternMatch.h"

namespace tilegemm::tile {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

/// Builds an op's replacement just before it. A back end derives from this, and adds a `lower` for
/// each op, which gives the values that replace the results.
///
/// It keeps nothing from one op to the next, and learns about the kernel from the attributes of the
/// function around the op. That may be a `gpu.func`, or the `llvm.func` that upstream made of it.
class WaveLowering : public Builder {
public:
  WaveLowering(mlir::Operation *op, const Target &target, Listener *listener = nullptr);

  Values lower(ZerosOp op);

  /// Why no chip could run `op` in this function, or nothing.
  std::string refusalOf(mlir::Operation *op) const;

protected:
  mlir::Type pointerType(unsigned addressSpace);
  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);
  /// A cast between one of the dialect's types and its lowered form. These cancel in pairs.
  mlir::Value castTo(mlir::Type type, mlir::Value value);
  /// The module's global of that name. If there is none, `declare` builds it before the function.
  mlir::LLVM::GlobalOp global(llvm::StringRef name,
                              llvm::function_ref<mlir::LLVM::GlobalOp()> declare);
  mlir::Block &entryBlock() const { return function->getRegion(0).front(); }

  /// Whether the workgroup is known to have only the dimension x.
  bool isFlat() const;
  /// The thread's number in a workgroup of any shape, from the `gpu` dialect's ids.
  Int flattenThreadId();

  /// The constant `c`, if `lane` is `tile.lane_id` xor `c` in every lane.
  std::optional<int> butterflyMask(mlir::Value lane) const;
  /// `tile.lane_swap`, by one shuffle between each lane and its partner.
  Values swapByShuffle(LaneSwapOp op, Int lane, llvm::function_ref<mlir::Value(Int)> fromPartner);

  mlir::Operation *const function;
  const Target &target;
  /// Its `function` is null once upstream has converted that.
  const Kernel kernel;
  const std::optional<BlockSize> blockSize;
};

mlir::Value callIntrinsic(Builder &builder, llvm::StringRef name, mlir::Type result,
                          mlir::ValueRange operands = {});

/// The elements of a vector, in row-major order.
Builder::Values elementsOf(Builder &builder, mlir::Value vector);

/// Gives what replaces the op's results, or builds nothing and declines.
using OpRewrite =
    std::function<std::optional<Builder::Values>(mlir::Operation *, mlir::PatternRewriter &)>;
void addRewrite(mlir::RewritePatternSet &patterns, llvm::StringRef opName, OpRewrite rewrite,
                mlir::PatternBenefit benefit);

/// Adds a pattern for each of `Ops` that calls `Lowering::lower`, unless the op is refused.
template <typename Lowering, typename... Ops>
void addLowerings(mlir::RewritePatternSet &patterns, const Target &target,
                  mlir::PatternBenefit benefit = 1) {
  auto add = [&]<typename Op>() {
    auto rewrite = [&target](mlir::Operation *op,
                             mlir::PatternRewriter &rewriter) -> std::optional<Builder::Values> {
      Lowering lowering(op, target, rewriter.getListener());
      if (!lowering.refusalOf(op).empty())
        return std::nullopt;
      return lowering.lower(llvm::cast<Op>(op));
    };
    addRewrite(patterns, Op::getOperationName(), rewrite, benefit);
  };
  (add.template operator()<Ops>(), ...);
}

} // namespace tilegemm::tile

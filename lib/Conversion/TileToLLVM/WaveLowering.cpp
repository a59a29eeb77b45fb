#include "WaveLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kMaxSearchDepth = 8;

/// Outside a function, the op stands in for one that has no attributes.
Operation *functionAround(Operation *op) {
  if (isa<FunctionOpInterface>(op))
    return op;
  Operation *function = op->getParentOfType<FunctionOpInterface>();
  return function ? function : op;
}

/// An i32's value in one lane, if the lane's number alone decides it.
std::optional<uint32_t> valueInLane(Value value, uint32_t lane, int depth = 0) {
  using Known = std::optional<uint32_t>;
  Operation *op = value.getDefiningOp();
  if (!op || depth > kMaxSearchDepth)
    return std::nullopt;
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getZExtValue();
  auto operand = [&](int index) { return valueInLane(op->getOperand(index), lane, depth + 1); };
  auto binary = [&](auto apply) -> Known {
    const Known left = operand(0), right = left ? operand(1) : Known();
    return right ? Known(apply(*left, *right)) : Known();
  };
  return TypeSwitch<Operation *, Known>(op)
      .Case([&](LaneIdOp) { return lane; })
      .Case<PinOp, AnchorOp>([&](auto) { return operand(0); })
      .Case([&](arith::AddIOp) { return binary(std::plus()); })
      .Case([&](arith::SubIOp) { return binary(std::minus()); })
      .Case([&](arith::AndIOp) { return binary(std::bit_and()); })
      .Case([&](arith::OrIOp) { return binary(std::bit_or()); })
      .Case([&](arith::XOrIOp) { return binary(std::bit_xor()); })
      .Default(std::nullopt);
}

class CallbackPattern : public RewritePattern {
public:
  CallbackPattern(StringRef opName, PatternBenefit benefit, MLIRContext *context, OpRewrite rewrite)
      : RewritePattern(opName, benefit, context), rewrite(std::move(rewrite)) {
    // An op on vectors becomes the same op on scalars, and one on f16 the same op on f32.
    setHasBoundedRewriteRecursion();
  }

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    const std::optional<Builder::Values> results = rewrite(op, rewriter);
    if (results)
      rewriter.replaceOp(op, *results);
    return success(results.has_value());
  }

private:
  OpRewrite rewrite;
};

} // namespace

void addRewrite(RewritePatternSet &patterns, StringRef opName, OpRewrite rewrite,
                PatternBenefit benefit) {
  patterns.add<CallbackPattern>(opName, benefit, patterns.getContext(), std::move(rewrite));
}

Value callIntrinsic(Builder &builder, StringRef name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr(name), operands)
      .getResult(0);
}

Builder::Values elementsOf(Builder &builder, Value vector) {
  const auto type = cast<VectorType>(vector.getType());
  const SmallVector<int64_t> strides = computeStrides(type.getShape());
  Builder::Values elements;
  for (int64_t index = 0; index < type.getNumElements(); ++index)
    elements.push_back(vector::ExtractOp::create(builder, vector, delinearize(index, strides)));
  return elements;
}

WaveLowering::WaveLowering(Operation *op, const Target &target, Listener *listener)
    : Builder(op), function(functionAround(op)), target(target),
      kernel{dyn_cast<gpu::GPUFuncOp>(function), target, configOf(function, target)},
      blockSize(blockSizeOf(function, target)) {
  setListener(listener);
}

std::string WaveLowering::refusalOf(Operation *op) const {
  for (const Type type : op->getResultTypes())
    if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
      return "makes a scalable vector; allowed: fixed sizes";
  if (!isa_and_nonnull<TileDialect>(op->getDialect()))
    return "";
  if (!isa<FunctionOpInterface>(function))
    return "is outside a function; allowed: inside one";
  if (auto swap = dyn_cast<LaneSwapOp>(op); swap && swap.getDistance() >= target.waveSize)
    return concat("has distance ", swap.getDistance(), "; allowed on ", target.name, ": up to ",
                  target.waveSize / 2);
  return "";
}

Type WaveLowering::pointerType(unsigned addressSpace) {
  return getType<LLVM::LLVMPointerType>(addressSpace);
}

Value WaveLowering::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer, bytes);
}

Value WaveLowering::castTo(Type type, Value value) {
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

LLVM::GlobalOp WaveLowering::global(StringRef name, function_ref<LLVM::GlobalOp()> declare) {
  if (auto found =
          SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(function, getStringAttr(name)))
    return found;
  const InsertionGuard guard(*this);
  setInsertionPoint(function);
  return declare();
}

WaveLowering::Values WaveLowering::lower(ZerosOp) {
  const StringRef name = "tilegemm_zeros";
  const LLVM::GlobalOp zeros = global(name, [&] {
    return LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), kChunkBytes),
                                  /*isConstant=*/true, LLVM::Linkage::Internal, name,
                                  getStringAttr(std::string(kChunkBytes, '\0')), kChunkBytes,
                                  kGlobalSpace);
  });
  return {LLVM::AddressOfOp::create(*this, zeros)};
}

bool WaveLowering::isFlat() const { return blockSize && threadsIn(*blockSize) == (*blockSize)[0]; }

Int WaveLowering::flattenThreadId() {
  auto word = [&](Value index) { return integer<arith::IndexCastUIOp>(getI32Type(), index); };
  Int id = word(gpu::ThreadIdOp::create(*this, gpu::Dimension::z));
  for (const gpu::Dimension axis : {gpu::Dimension::y, gpu::Dimension::x}) {
    const Int size = blockSize ? i32((*blockSize)[llvm::to_underlying(axis)])
                               : word(gpu::BlockDimOp::create(*this, axis));
    const Int before = id * size;
    id = before + word(gpu::ThreadIdOp::create(*this, axis));
  }
  return id;
}

std::optional<int> WaveLowering::butterflyMask(Value lane) const {
  const auto lanes = static_cast<uint32_t>(target.waveSize);
  const std::optional<uint32_t> mask = valueInLane(lane, 0);
  if (!mask)
    return std::nullopt;
  for (uint32_t own = 1; own < lanes; ++own)
    if ((valueInLane(lane, own).value() ^ own ^ *mask) % lanes != 0)
      return std::nullopt;
  return *mask % lanes;
}

WaveLowering::Values WaveLowering::swapByShuffle(LaneSwapOp op, Int lane,
                                                 function_ref<Value(Int)> fromPartner) {
  const Int first = (*this)(op.getFirst()), second = (*this)(op.getSecond());
  const Int isLower = (lane & op.getDistance()).equals(0);
  const Int received = (*this)(fromPartner(isLower.select(second, first)));
  return {isLower.select(first, received), isLower.select(received, second)};
}

} // namespace tilegemm::tile

// Ids, cross-lane ops and the matrix instruction.
#include "Lowering.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kDppRowShiftRight = 0x110;
constexpr int kDppSameLane = 0xE4;
constexpr int kDppRowLanes = 16;

int formatCode(Type format) {
  if (isa<Float4E2M1FNType>(format))
    return 4;
  return isa<Float8E5M2Type>(format) ? 1 : 0;
}

} // namespace

Int Lowering::threadId() {
  return integer<ROCDL::ThreadIdXOp>(getI32Type(),
                                     getAttr<LLVM::ConstantRangeAttr>(32, 0, kernel.threads()));
}

Int Lowering::waveId() {
  return integer<ROCDL::ReadfirstlaneOp>(getI32Type(), threadId() / target.waveSize) %
         kernel.config.waves();
}

Lowering::Values Lowering::lower(LaneIdOp op) { return {threadId() % target.waveSize}; }

Lowering::Values Lowering::lower(WaveIdOp op) { return {waveId()}; }

Lowering::Values Lowering::lower(WorkgroupIdOp op) {
  return {ROCDL::BlockIdXOp::create(*this, getI32Type(),
                                    getAttr<LLVM::ConstantRangeAttr>(32, 0, INT32_MAX))};
}

Lowering::Values Lowering::lower(LaneSwapOp op) {
  const auto pair = LLVM::LLVMStructType::getLiteral(getContext(), {getI32Type(), getI32Type()});
  const Value swapped =
      ROCDL::Permlane16SwapOp::create(*this, pair, op.getFirst(), op.getSecond(), false, false);
  const Value first = LLVM::ExtractValueOp::create(*this, swapped, ArrayRef<int64_t>{0});
  return {first, LLVM::ExtractValueOp::create(*this, swapped, ArrayRef<int64_t>{1})};
}

Lowering::Values Lowering::lower(PrefixSumOp op) {
  Int inRow = (*this)(op.getValue());
  for (int shift = 1; shift < kDppRowLanes; shift *= 2)
    inRow = inRow + integer<ROCDL::DPPUpdateOp>(getI32Type(), i32(0), inRow,
                                                kDppRowShiftRight + shift, 0xF, 0xF, true);
  Int sum = inRow;
  const Int lane = threadId() % target.waveSize;
  for (int last = kDppRowLanes - 1; last + 1 < target.waveSize; last += kDppRowLanes) {
    const Int rowTotal = integer<ROCDL::ReadlaneOp>(getI32Type(), inRow, i32(last));
    sum = sum + (lane > last).select(rowTotal, 0);
  }
  return {sum};
}

Lowering::Values Lowering::lower(FirstLaneOp op) {
  const Type mask = getIntegerType(target.waveSize);
  const Value lanes = ROCDL::BallotOp::create(*this, mask, op.getCondition());
  return {integer<LLVM::CountTrailingZerosOp>(mask, lanes, /*is_zero_poison=*/false).toWidth(32)};
}

Lowering::Values Lowering::lower(ReadLaneOp op) {
  return {ROCDL::ReadlaneOp::create(*this, getI32Type(), op.getValue(), op.getLane())};
}

/// Empty inline assembly whose result shares its operand's register.
Value Lowering::tie(Value value, StringRef registerClass, bool fixed) {
  return LLVM::InlineAsmOp::create(*this, value.getType(), value, "",
                                   ("=" + registerClass + ",0").str(), fixed, false,
                                   LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Lowering::Values Lowering::lower(PinOp op) {
  if (target.bankRegisters == 0)
    return {tie(op.getValue(), "v", false)};
  // Fragments fill the registers that inline assembly can name, and a long-lived value that needs
  // one of those is spilled. A move from each lane to itself hides a value just as well.
  return {ROCDL::DPPUpdateOp::create(*this, getI32Type(), op.getValue(), op.getValue(),
                                     kDppSameLane, 0xF, 0xF, false)};
}

Lowering::Values Lowering::lower(AnchorOp op) {
  if (!isa<VectorType>(op.getType()))
    return {tie(op.getValue(), "s", true)};
  return {target.hasAccumulatorFile() ? tie(op.getValue(), "a", true) : op.getValue()};
}

// The instructions give a lane consecutive rows of their first operand, so b goes first.
Lowering::Values Lowering::lower(ScaledMmaOp op) {
  if (!isMfma())
    return {lowerWmma(op)};
  // Two constant zeros select the unscaled instruction, so real scales must never look like them.
  auto scale = [&](size_t index) -> Value {
    if (op.getScales().empty())
      return i32(0);
    const Value word = op.getScales()[index];
    return matchPattern(word, m_Zero()) ? tie(word, "v", false) : word;
  };
  const Values operands{op.getB(),
                        op.getA(),
                        op.getAcc(),
                        i32(formatCode(op.getBFormat())),
                        i32(formatCode(op.getAFormat())),
                        i32(op.getBByte()),
                        scale(1),
                        i32(op.getAByte()),
                        scale(0)};
  return {ROCDL::mfma_scale_f32_16x16x128_f8f6f4::create(*this, op.getType(), operands)};
}

Value Lowering::lowerWmma(ScaledMmaOp op) {
  const int first = formatCode(op.getBFormat()), second = formatCode(op.getAFormat());
  if (op.getScales().empty()) {
    auto emit = [&]<typename Op>() -> Value {
      return Op::create(*this, op.getType(), op.getB(), op.getA(), 0, op.getAcc(), false, false);
    };
    if (first == 0)
      return second == 0 ? emit.operator()<ROCDL::wmma_f32_16x16x128_fp8_fp8>()
                         : emit.operator()<ROCDL::wmma_f32_16x16x128_fp8_bf8>();
    return second == 0 ? emit.operator()<ROCDL::wmma_f32_16x16x128_bf8_fp8>()
                       : emit.operator()<ROCDL::wmma_f32_16x16x128_bf8_bf8>();
  }
  const Value firstScale = op.getScales()[1], secondScale = op.getScales()[0];
  if (op.getType().getNumElements() > kernel.atomRegisters())
    return ROCDL::wmma_scale_f32_32x16x128_f4::create(*this, op.getType(), op.getB(), op.getA(), 0,
                                                      op.getAcc(), 0, 0, firstScale, op.getAByte(),
                                                      0, secondScale, false, false);
  return ROCDL::wmma_scale_f32_16x16x128_f8f6f4::create(
      *this, op.getType(), first, op.getB(), second, op.getA(), 0, op.getAcc(), op.getBByte(), 0,
      firstScale, op.getAByte(), 0, secondScale, false, false);
}

} // namespace tilegemm::tile

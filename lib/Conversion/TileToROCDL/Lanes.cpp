// Ids and cross-lane ops.
#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

// DPP lets a vector instruction read its operand from another lane of the same row of 16.
constexpr int kDppRowLanes = 16;
constexpr int kDppSameLane = 0xE4;
constexpr int kDppRowShiftRight = 0x110;
constexpr int kDppRowRotateRight = 0x120;
constexpr int kDppRowMirror = 0x140;
constexpr int kDppHalfRowMirror = 0x141;
constexpr int kDppRowXor = 0x160;

/// Code object version 5 and later put these behind the kernel's arguments.
constexpr int kHiddenGridSize = 0;
constexpr int kHiddenBlockSize = 12;

/// Each lane of a quad takes the value of its own number xor `mask`.
int dppQuadButterfly(int mask) { return kDppSameLane ^ mask * 0x55; }

} // namespace

Int Lowering::threadId() {
  if (!isFlat())
    return flattenThreadId();
  return integer<ROCDL::ThreadIdXOp>(getI32Type(),
                                     getAttr<LLVM::ConstantRangeAttr>(32, 0, blockSize->front()));
}

/// `mbcnt` counts the set bits below the lane's own, and needs to know nothing of the workgroup.
Int Lowering::laneId() {
  if (isFlat())
    return threadId() % target.waveSize;
  const Value all = i32(-1);
  const Value low = callIntrinsic(*this, "llvm.amdgcn.mbcnt.lo", getI32Type(), {all, i32(0)});
  return (*this)(target.waveSize == 32
                     ? low
                     : callIntrinsic(*this, "llvm.amdgcn.mbcnt.hi", getI32Type(), {all, low}));
}

/// The remainder tells LLVM the number's range, which is lost in `readfirstlane`.
Int Lowering::waveId() {
  const Int wave = integer<ROCDL::ReadfirstlaneOp>(getI32Type(), threadId() / target.waveSize);
  return blockSize ? wave % llvm::divideCeil(threadsIn(*blockSize), target.waveSize) : wave;
}

Lowering::Values Lowering::lower(LaneIdOp op) { return {laneId()}; }

Lowering::Values Lowering::lower(WaveIdOp op) { return {waveId()}; }

Lowering::Values Lowering::lower(WorkgroupIdOp op) {
  return {ROCDL::BlockIdXOp::create(*this, getI32Type(),
                                    getAttr<LLVM::ConstantRangeAttr>(32, 0, INT32_MAX))};
}

/// As an index. Upstream would call the device library for it.
Value Lowering::hiddenArgument(int offset, Type type) {
  const Value arguments =
      callIntrinsic(*this, "llvm.amdgcn.implicitarg.ptr", pointerType(kConstantSpace));
  const Value value = LLVM::LoadOp::create(*this, type, advance(arguments, i32(offset)));
  return arith::IndexCastUIOp::create(*this, getIndexType(), value);
}

Lowering::Values Lowering::lower(gpu::BlockDimOp op) {
  const auto axis = static_cast<int>(op.getDimension());
  if (blockSize)
    return {arith::ConstantIndexOp::create(*this, (*blockSize)[axis])};
  return {hiddenArgument(kHiddenBlockSize + 2 * axis, getI16Type())};
}

Lowering::Values Lowering::lower(gpu::GridDimOp op) {
  return {hiddenArgument(kHiddenGridSize + 4 * static_cast<int>(op.getDimension()), getI32Type())};
}

/// For a control under which every lane has a source. LLVM can then fold it into the value's user.
Value Lowering::dpp(Value value, int control) {
  const Value unused = LLVM::PoisonOp::create(*this, getI32Type());
  return ROCDL::DPPUpdateOp::create(*this, getI32Type(), unused, value, control, 0xF, 0xF, true);
}

/// `tile.lane_swap` at a distance of 16 or 32.
Lowering::Values Lowering::swapRows(Value first, Value second, int distance) {
  const auto pair = LLVM::LLVMStructType::getLiteral(getContext(), {getI32Type(), getI32Type()});
  const Value swapped =
      distance == kDppRowLanes
          ? ROCDL::Permlane16SwapOp::create(*this, pair, first, second, false, false).getResult()
          : ROCDL::Permlane32SwapOp::create(*this, pair, first, second, false, false).getResult();
  const Value newFirst = LLVM::ExtractValueOp::create(*this, swapped, ArrayRef<int64_t>{0});
  return {newFirst, LLVM::ExtractValueOp::create(*this, swapped, ArrayRef<int64_t>{1})};
}

/// gfx950's DPP has no xor. But a rotation by 8 is xor 8, the two mirrors are xor 7 and xor 15, and
/// a permutation of each quad gives the two low bits.
Value Lowering::butterflyInRow(Value value, int mask) {
  if (mask == 0)
    return value;
  if (!isMfma())
    return dpp(value, kDppRowXor + mask);
  if (mask < 4)
    return dpp(value, dppQuadButterfly(mask));
  if (mask < 8)
    return butterflyInRow(dpp(value, kDppHalfRowMirror), mask ^ 7);
  if (mask < 12)
    return butterflyInRow(dpp(value, kDppRowRotateRight + 8), mask ^ 8);
  return butterflyInRow(dpp(value, kDppRowMirror), mask ^ 15);
}

/// The value of the lane whose number is this one's xor `mask`.
Value Lowering::butterfly(Value value, int mask) {
  if (!isMfma() && mask >= kDppRowLanes) {
    // Each lane of a row has four bits that name its source in the other row.
    const int flip = mask % kDppRowLanes * 0x1111;
    const int64_t flips = flip | int64_t{flip} << 16;
    return ROCDL::PermlaneX16Op::create(*this, getI32Type(), value, value, i32(0x76543210 ^ flips),
                                        i32(0xFEDCBA98 ^ flips), false, false);
  }
  value = butterflyInRow(value, mask % kDppRowLanes);
  for (int distance = kDppRowLanes; distance < target.waveSize; distance *= 2) {
    if ((mask & distance) == 0)
      continue;
    const Values both = swapRows(value, value, distance);
    value = (laneId() & distance).equals(0).select((*this)(both[1]), (*this)(both[0]));
  }
  return value;
}

Lowering::Values Lowering::lower(ShuffleOp op) {
  if (const std::optional<int> mask = butterflyMask(op.getLane()))
    return {butterfly(op.getValue(), *mask)};
  const Value byte = (*this)(op.getLane()) << 2;
  return {ROCDL::DsBpermuteOp::create(*this, getI32Type(), byte, op.getValue())};
}

Lowering::Values Lowering::lower(LaneSwapOp op) {
  if (op.getDistance() >= kDppRowLanes)
    return swapRows(op.getFirst(), op.getSecond(), op.getDistance());
  return swapByShuffle(op, laneId(), [&](Int sent) { return butterfly(sent, op.getDistance()); });
}

Lowering::Values Lowering::lower(PrefixSumOp op) {
  Int inRow = (*this)(op.getValue());
  for (int shift = 1; shift < kDppRowLanes; shift *= 2)
    inRow = inRow + integer<ROCDL::DPPUpdateOp>(getI32Type(), i32(0), inRow,
                                                kDppRowShiftRight + shift, 0xF, 0xF, true);
  Int sum = inRow;
  const Int lane = laneId();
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

} // namespace tilegemm::tile::rocdl

#include "tilegemm/Ops/Matmul/Problem.h"

#include "tilegemm/Ops/Matmul/Names.h"
#include "tilegemm/Ops/Matmul/Signature.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tilegemm {
namespace {

using enum ElementType;

Result<> verifyScale(const std::string &name, const Scale &scale, const Problem &problem) {
  if (scale.wordAligned && !allowsWordAlignment(problem, scale))
    return fail(name, " is word-aligned; allowed only for strided e8m0 blocks of 32 along a fixed "
                      "K that 128 divides");
  if (scale.order == ScaleOrder::Strided)
    return {};
  if (scale.type != E8M0 || scale.rowBlock != 1 || scale.kBlock != 32)
    return fail(name, " is ", nameOf(scale.type), " in blocks of ", scale.rowBlock, "x",
                scale.kBlock, "; the order ", nameOf(scale.order), " needs e8m0 in blocks of 1x32");
  if (hasLaunchK(problem.kind))
    return fail(name, " has the order ", nameOf(scale.order), "; allowed with ",
                nameOf(problem.kind), ": strided");
  return {};
}

Result<> verifyContiguousAxis(std::string_view name, std::string_view axis, int64_t elements,
                              ElementType type) {
  int64_t perVector = kChunkBytes * 8 / bitWidth(type);
  if (elements % perVector)
    return fail(name, " has ", axis, " = ", elements,
                " on its contiguous axis; allowed: a multiple of ", perVector, " (16 bytes)");
  int64_t bytes = elements / perVector * kChunkBytes;
  if (bytes > kMaxRowStrideBytes)
    return fail(name, " has rows of ", bytes, " bytes; allowed: at most ", kMaxRowStrideBytes);
  return {};
}

Result<> verifyOperand(const std::string &name, const Operand &operand, const Problem &problem) {
  TILEGEMM_TRY(name == "a" ? verifyType(name, operand.type, kProductATypes)
                           : verifyType(name, operand.type, kOperandTypes));
  if (bitWidth(operand.type) == 16 && operand.scale)
    return fail("a_scale is given, and a has type ", nameOf(operand.type),
                "; allowed: only with a quantised a");
  if (bitWidth(operand.type) == 16 && problem.layout == Layout::TN)
    return fail("a is ", nameOf(operand.type), " in layout tn; allowed for 16 bits: nt, nn");
  if (const std::optional<Scale> &scale = operand.scale)
    TILEGEMM_TRY(verifyScaling(name, operand.type, scale->type, scale->rowBlock, scale->kBlock));
  if (operand.blockFormat() && operand.scale->type == E8M0 && problem.a.type == F16)
    return fail("a has type f16; allowed beside e8m0 scales in blocks of ", operand.scale->kBlock,
                ", which are too short to promote and beyond its range: bf16");
  if (operand.type == E2M1 && problem.layout != Layout::NT)
    return fail(name, " is e2m1 in layout ", nameOf(problem.layout), "; allowed for e2m1: nt");
  if (operand.scale)
    return verifyScale(name + "_scale", *operand.scale, problem);
  return {};
}

Result<> verifyWeightOrder(const Problem &problem) {
  if (problem.a.order != WeightOrder::Plain)
    return fail("a has the order ", nameOf(problem.a.order), "; allowed: plain");
  if (problem.b.order == WeightOrder::Plain)
    return {};
  if (problem.layout != Layout::NT)
    return fail("b is tiled16 in layout ", nameOf(problem.layout), "; allowed for tiled16: nt");
  if (hasLaunchK(problem.kind))
    return fail("b has the order tiled16; allowed with ", nameOf(problem.kind), ": plain");
  if (problem.n % 16)
    return fail("b is tiled16 with N = ", problem.n, "; allowed: a multiple of 16");
  return {};
}

Result<> verifyOutput(const Problem &problem) {
  const bool isQuantised = problem.epilogue.outBlock != 0;
  // A region can apply a scale that is known beforehand, so FP8 then needs no out_scale.
  const bool isScaledByRegion =
      !problem.epilogue.region.empty() && (problem.outType == E4M3 || problem.outType == E5M2);
  if (!isScaledByRegion)
    TILEGEMM_TRY(verifyType(isQuantised ? "out, beside out_scale," : "out", problem.outType,
                            isQuantised ? kOperandTypes : kFloatTypes));
  const int64_t columns = problem.outColumns(), rowBytes = columns * bitWidth(problem.outType) / 8;
  if (rowBytes > kMaxRowStrideBytes)
    return fail("out has rows of ", rowBytes, " bytes; allowed: at most ", kMaxRowStrideBytes);
  if (problem.outType == E2M1 && columns % 2 != 0)
    return fail("out has ", columns, " columns; allowed for e2m1: an even number");
  const int elementBytes = std::max(bitWidth(problem.outType) / 8, 1);
  const int natural = naturalOutAlignment(columns, problem.outType);
  if (problem.outAlignment < elementBytes || problem.outAlignment > natural ||
      !std::has_single_bit(static_cast<unsigned>(problem.outAlignment)))
    return fail("out has an alignment of ", problem.outAlignment,
                " bytes; allowed: a power of two from ", elementBytes, " to ", natural);
  if (problem.biasType)
    return verifyType("bias", *problem.biasType, std::array{F32, BF16, F16});
  return {};
}

} // namespace

std::optional<BlockFormat> Operand::blockFormat() const {
  const Scaling *row = scale ? findBlockFormat(scale->type, scale->kBlock) : nullptr;
  return row ? row->format : std::nullopt;
}

int naturalOutAlignment(int64_t n, ElementType outType) {
  return static_cast<int>(
      std::gcd(n % (8 * int64_t{kChunkBytes}) * bitWidth(outType) / 8, kChunkBytes));
}

bool allowsWordAlignment(const Problem &problem, const Scale &scale) {
  return fillsWords(scale.type, scale.kBlock) && scale.order == ScaleOrder::Strided &&
         !hasLaunchK(problem.kind) && problem.k % 128 == 0;
}

int kOffsetAlignment(const Problem &problem) {
  int alignment = 32;
  for (const Operand *operand : {&problem.a, &problem.b})
    if (operand->scale)
      alignment = std::max(alignment, operand->scale->kBlock);
  return alignment;
}

Result<> verifyProblem(const Problem &problem) {
  if (problem.n < 1 || problem.n > kMaxExtent)
    return fail("N is ", problem.n, "; allowed: 1 to ", kMaxExtent);
  if (problem.k < 0 || problem.k > kMaxExtent)
    return fail("K is ", problem.k, "; allowed: 0 to ", kMaxExtent);
  if (hasLaunchK(problem.kind) && problem.k != 0)
    return fail("K is ", problem.k, "; allowed with ", nameOf(problem.kind),
                ", whose K is a launch argument: 0");
  if (problem.kind == GroupKind::Table && problem.indexType != I64)
    return fail("group_table is ", nameOf(problem.indexType), "; allowed: i64");
  TILEGEMM_TRY(verifyOperand("a", problem.a, problem));
  TILEGEMM_TRY(verifyOperand("b", problem.b, problem));
  if (problem.layout != Layout::TN)
    TILEGEMM_TRY(verifyContiguousAxis("a", "K", problem.k, problem.a.type));
  if (problem.layout == Layout::NT)
    TILEGEMM_TRY(verifyContiguousAxis("b", "K", problem.k, problem.b.type));
  else
    TILEGEMM_TRY(verifyContiguousAxis("b", "N", problem.n, problem.b.type));
  TILEGEMM_TRY(verifyWeightOrder(problem));
  TILEGEMM_TRY(verifyNamedTensors(problem));
  TILEGEMM_TRY(verifyFusion(problem));
  TILEGEMM_TRY(verifyOutput(problem));
  if (!hasIndexTensor(problem.kind))
    return verifyType(concat("the index of a ", nameOf(problem.kind), " problem"),
                      problem.indexType, std::array{I32});
  return verifyType(nameOf(problem.kind), problem.indexType, kIndexTypes);
}

} // namespace tilegemm

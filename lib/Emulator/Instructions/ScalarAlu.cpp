#include "Instructions/Arithmetic.h"
#include "Instructions/Decoder.h"
#include "Machine/Wave.h"

namespace tilegemm::emu {
namespace {

/// What an operation does beyond `result = f(sources)`.
enum Effects : u8 {
  None = 0,
  /// The function sets `scc`.
  SetsScc = 1,
  SccIfNonZero = 2,
  ReadsScc = 4,
  /// The old result is the last source.
  ReadsResult = 8,
  /// There is no result operand; the function's value goes to SCC.
  Tests = 16,
  /// EXEC is the last source and takes the value; the result is the old EXEC.
  SavesExec = 32,
};

using Sources = std::array<u64, 3>;

struct Row {
  std::string_view names;
  unsigned effects;
  u64 (*function)(const Sources &, bool &scc);
};

u64 addUnsigned(u64 sum, bool &scc) {
  scc = sum >> 32;
  return sum;
}

u64 addSigned(i64 sum, bool &scc) {
  scc = sum != static_cast<i32>(sum);
  return sum;
}

u64 select(bool first, u64 a, u64 b, bool &scc) {
  scc = first;
  return first ? a : b;
}

// The sources are a, b and c as u32; x and y as u64; i and j as signed; and f and g as floats.
#define OP(...)                                                                                    \
  [](const Sources &sources, bool &scc) -> u64 {                                                   \
    [[maybe_unused]] u64 x = sources[0], y = sources[1];                                           \
    [[maybe_unused]] u32 a = x, b = y, c = sources[2];                                             \
    [[maybe_unused]] i64 i = signExtend(a, 32), j = signExtend(b, 32);                             \
    [[maybe_unused]] float f = asFloat(a), g = asFloat(b);                                         \
    return __VA_ARGS__;                                                                            \
  }

constexpr Row kRows[] = {
    {"s_mov_b32 s_mov_b64", None, OP(x)},
    {"s_movk_i32 s_sext_i32_i16", None, OP(signExtend(a, 16))},
    {"s_sext_i32_i8", None, OP(signExtend(a, 8))},
    {"s_cselect_b32 s_cselect_b64", ReadsScc, OP(scc ? x : y)},
    {"s_cmov_b32 s_cmov_b64", ReadsScc | ReadsResult, OP(scc ? x : y)},
    {"s_cmovk_i32", ReadsScc | ReadsResult, OP(scc ? signExtend(a, 16) : y)},

    {"s_add_u32 s_add_co_u32", SetsScc, OP(addUnsigned(u64{a} + b, scc))},
    {"s_sub_u32 s_sub_co_u32", SetsScc, OP(addUnsigned(u64{a} - b, scc))},
    {"s_addc_u32 s_add_co_ci_u32", SetsScc | ReadsScc, OP(addUnsigned(u64{a} + b + scc, scc))},
    {"s_subb_u32 s_sub_co_ci_u32", SetsScc | ReadsScc, OP(addUnsigned(u64{a} - b - scc, scc))},
    {"s_add_i32 s_add_co_i32", SetsScc, OP(addSigned(i + j, scc))},
    {"s_sub_i32 s_sub_co_i32", SetsScc, OP(addSigned(i - j, scc))},
    {"s_addk_i32 s_addk_co_i32", SetsScc | ReadsResult, OP(addSigned(signExtend(a, 16) + j, scc))},
    {"s_lshl1_add_u32", SetsScc, OP(addUnsigned((u64{a} << 1) + b, scc))},
    {"s_lshl2_add_u32", SetsScc, OP(addUnsigned((u64{a} << 2) + b, scc))},
    {"s_lshl3_add_u32", SetsScc, OP(addUnsigned((u64{a} << 3) + b, scc))},
    {"s_lshl4_add_u32", SetsScc, OP(addUnsigned((u64{a} << 4) + b, scc))},
    {"s_add_nc_u64", None, OP(x + y)},
    {"s_sub_nc_u64", None, OP(x - y)},
    {"s_mul_i32 s_mul_u64", None, OP(y * x)},
    {"s_mulk_i32", ReadsResult, OP(signExtend(a, 16) * j)},
    {"s_mul_hi_u32", None, OP(u64{a} * b >> 32)},
    {"s_mul_hi_i32", None, OP((i * j) >> 32)},
    {"s_min_i32", SetsScc, OP(select(i < j, a, b, scc))},
    {"s_min_u32", SetsScc, OP(select(a < b, a, b, scc))},
    {"s_max_i32", SetsScc, OP(select(i >= j, a, b, scc))},
    {"s_max_u32", SetsScc, OP(select(a >= b, a, b, scc))},
    {"s_abs_i32", SccIfNonZero, OP(std::abs(i))},
    {"s_absdiff_i32", SccIfNonZero, OP(std::abs(signExtend(a - b, 32)))},

    {"s_not_b32 s_not_b64", SccIfNonZero, OP(~x)},
    {"s_and_b32 s_and_b64", SccIfNonZero, OP(x & y)},
    {"s_or_b32 s_or_b64", SccIfNonZero, OP(x | y)},
    {"s_xor_b32 s_xor_b64", SccIfNonZero, OP(x ^ y)},
    {"s_nand_b32 s_nand_b64", SccIfNonZero, OP(~(x & y))},
    {"s_nor_b32 s_nor_b64", SccIfNonZero, OP(~(x | y))},
    {"s_xnor_b32 s_xnor_b64", SccIfNonZero, OP(~(x ^ y))},
    {"s_andn2_b32 s_andn2_b64 s_and_not1_b32 s_and_not1_b64", SccIfNonZero, OP(x & ~y)},
    {"s_orn2_b32 s_orn2_b64 s_or_not1_b32 s_or_not1_b64", SccIfNonZero, OP(x | ~y)},
    {"s_and_saveexec_b32 s_and_saveexec_b64", SavesExec, OP(x & y)},
    {"s_or_saveexec_b32 s_or_saveexec_b64", SavesExec, OP(x | y)},
    {"s_xor_saveexec_b32 s_xor_saveexec_b64", SavesExec, OP(x ^ y)},
    {"s_andn1_saveexec_b64 s_and_not0_saveexec_b32", SavesExec, OP(~x & y)},
    {"s_andn2_saveexec_b64 s_and_not1_saveexec_b32", SavesExec, OP(x & ~y)},
    {"s_orn1_saveexec_b64 s_or_not0_saveexec_b32", SavesExec, OP(~x | y)},
    {"s_orn2_saveexec_b64 s_or_not1_saveexec_b32", SavesExec, OP(x | ~y)},

    {"s_lshl_b32", SccIfNonZero, OP(a << b % 32)},
    {"s_lshr_b32", SccIfNonZero, OP(a >> b % 32)},
    {"s_ashr_i32", SccIfNonZero, OP(i >> b % 32)},
    {"s_lshl_b64", SccIfNonZero, OP(x << b % 64)},
    {"s_lshr_b64", SccIfNonZero, OP(x >> b % 64)},
    {"s_ashr_i64", SccIfNonZero, OP(static_cast<i64>(x) >> b % 64)},
    {"s_bfm_b32", None, OP(lowBits(a % 32) << b % 32)},
    {"s_bfm_b64", None, OP(lowBits(a % 64) << b % 64)},
    {"s_bfe_u32", SccIfNonZero, OP(bitField(a, b % 32, bitField(b, 16, 7)))},
    {"s_bfe_u64", SccIfNonZero, OP(bitField(x, b % 64, bitField(b, 16, 7)))},
    {"s_bfe_i32", SccIfNonZero, OP(signExtend(i >> b % 32, std::min(b >> 16 & 127, 32U)))},
    {"s_bfe_i64", SccIfNonZero,
     OP(signExtend(static_cast<i64>(x) >> b % 64, std::min(b >> 16 & 127, 64U)))},
    {"s_brev_b32", None, OP(reverseBits(a, 32))},
    {"s_brev_b64", None, OP(reverseBits(x, 64))},
    {"s_bcnt0_i32_b32", SccIfNonZero, OP(std::popcount(~a))},
    {"s_bcnt0_i32_b64", SccIfNonZero, OP(std::popcount(~x))},
    {"s_bcnt1_i32_b32", SccIfNonZero, OP(std::popcount(a))},
    {"s_bcnt1_i32_b64", SccIfNonZero, OP(std::popcount(x))},
    {"s_ff0_i32_b32", None, OP(trailingZeros(~a))},
    {"s_ff0_i32_b64", None, OP(trailingZeros(~x))},
    {"s_ff1_i32_b32 s_ctz_i32_b32", None, OP(trailingZeros(a))},
    {"s_ff1_i32_b64 s_ctz_i32_b64", None, OP(trailingZeros(x))},
    {"s_flbit_i32_b32 s_clz_i32_u32", None, OP(leadingZeros(a))},
    {"s_flbit_i32_b64 s_clz_i32_u64", None, OP(leadingZeros(x))},
    {"s_flbit_i32 s_cls_i32", None, OP(leadingSignBits(a))},
    {"s_flbit_i32_i64 s_cls_i32_i64", None, OP(leadingZeros(x ^ -(x >> 63)))},
    {"s_bitset0_b32", ReadsResult, OP(b & ~(1U << a % 32))},
    {"s_bitset1_b32", ReadsResult, OP(b | 1U << a % 32)},
    {"s_bitset0_b64", ReadsResult, OP(y & ~(u64{1} << a % 64))},
    {"s_bitset1_b64", ReadsResult, OP(y | u64{1} << a % 64)},
    {"s_bitcmp0_b32", Tests, OP(!bitField(a, b % 32, 1))},
    {"s_bitcmp1_b32", Tests, OP(bitField(a, b % 32, 1))},
    {"s_bitcmp0_b64", Tests, OP(!bitField(x, b % 64, 1))},
    {"s_bitcmp1_b64", Tests, OP(bitField(x, b % 64, 1))},
    {"s_pack_ll_b32_b16", None, OP(packHalves(a, b))},
    {"s_pack_lh_b32_b16", None, OP(packHalves(a, b >> 16))},
    {"s_pack_hl_b32_b16", None, OP(packHalves(a >> 16, b))},
    {"s_pack_hh_b32_b16", None, OP(packHalves(a >> 16, b >> 16))},

    // The condition is taken out of the name and becomes the third source.
    {"s_cmp_i32", Tests, OP(compare(i, j, c))},
    {"s_cmp_u32", Tests, OP(compare(a, b, c))},
    {"s_cmp_u64", Tests, OP(compare(x, y, c))},
    {"s_cmp_f32", Tests, OP(compare(f, g, c))},
    {"s_cmp_f16", Tests, OP(compare(fromHalf(a), fromHalf(b), c))},
    {"s_cmpk_i32", Tests, OP(compare(i, signExtend(b, 16), c))},
    {"s_cmpk_u32", Tests, OP(compare(a, b & 0xFFFF, c))},

    // The other float instructions have the rows of the VALU.
    {"s_cvt_hi_f32_f16", None, OP(asBits(fromHalf(a >> 16)))},
};

#undef OP

struct ScalarOperation {
  const Row *row;
  Operand result;
  std::array<Operand, 3> sources;
  Operand exec;

  struct Outcome {
    u64 value;
    bool scc;
  };

  Outcome evaluate(const Sources &values, bool scc) const {
    u64 value = row->function(values, scc);
    if (row->effects & Tests)
      return {0, value != 0};
    value &= lowBits(32 * (result.isPresent() ? result.count : 1));
    return {value, row->effects & (SccIfNonZero | SavesExec) ? value != 0 : scc};
  }

  void operator()(Wave &wave) const {
    Operand sccRegister = Operand::scalar(kScc);
    Tracked a = wave.readScalar(sources[0]), b = wave.readScalar(sources[1]);
    Tracked c = wave.readScalar(sources[2]);
    Tracked scc = row->effects & ReadsScc ? wave.readScalar(sccRegister) : Tracked();
    Outcome outcome = evaluate({a.value, b.value, c.value}, scc.value);
    Outcome undefined{0, false};
    if (a.undefined | b.undefined | c.undefined | scc.undefined) {
      for (unsigned trial = 0; trial < kTrials; ++trial) {
        Outcome other = evaluate({trialValue(a, trial), trialValue(b, trial), trialValue(c, trial)},
                                 trialValue(scc, trial));
        undefined.value |= other.value ^ outcome.value;
        undefined.scc |= other.scc != outcome.scc;
      }
    }
    Tracked value{outcome.value, undefined.value};
    wave.writeScalar(result, exec.isPresent() ? b : value);
    wave.writeScalar(exec, value);
    if (row->effects & (SetsScc | SccIfNonZero | Tests | SavesExec))
      wave.writeScalar(sccRegister, {outcome.scc, undefined.scc});
  }
};

} // namespace

bool decodeScalarAlu(Decoder &decoder) {
  static const MnemonicTable<Row> kTable(kRows);
  std::string name = decoder.syntax.mnemonic;
  std::vector<Operand> operands = decoder.syntax.operands;
  if (name.starts_with("s_cmp")) {
    size_t start = name.find('_', 2) + 1, end = name.rfind('_') + 1;
    operands.push_back(Operand::integer(parseCondition(name.substr(start, end - start - 1))));
    name.erase(start, end - start);
  }
  const Row *row = kTable.find(name);
  if (!row)
    return false;

  decoder.instruction.kind = Class::Salu;
  ScalarOperation operation{row};
  if (!(row->effects & Tests)) {
    operation.result = decoder.write(decoder.syntax.operand(0));
    operands.erase(operands.begin());
  }
  if (row->effects & ReadsResult)
    operands.push_back(operation.result);
  if (row->effects & SavesExec)
    operands.push_back(operation.exec = decoder.write(decoder.laneMask(kExec)));
  unsigned width = name.ends_with("64") ? 64 : name.ends_with("_f16") ? 16 : 32;
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand &source = operation.sources.at(i) = decoder.read(operands[i]);
    if (source.negate || source.absolute)
      throw Unsupported("a modifier on a source");
    if (source.kind == Operand::Kind::Float)
      source = Operand::integer(constantBits(source, width));
  }
  decoder.instruction.execute = operation;
  return true;
}

} // namespace tilegemm::emu

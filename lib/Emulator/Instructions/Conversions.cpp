// Conversions between FP8 or FP4 and f32, f16 or bf16. Each becomes one part for each element.
#include "Instructions/Decoder.h"
#include "Instructions/VectorAlu.h"
#include "Matrix/Kernels.h"

namespace tilegemm::emu {
namespace {

/// A scale is E8M0: only a power of two, with a bias of 127, and NaN at 255.
double scaleFromExponent(u32 exponent) {
  return exponent == 255 ? std::numeric_limits<double>::quiet_NaN()
                         : std::bit_cast<double>((u64{exponent} + 1023 - 127) << 52);
}
double scaleFromFloat(float scale) { return scaleFromExponent(bitField(asBits(scale), 23, 8)); }

/// With FP16_OVFL set, infinity gives the largest value too, except in the pk8 forms, where it
/// gives NaN (CDNA4 ISA 7.3, CDNA5 ISA 7.6.2).
template <Format To, bool IsPk8>
constexpr LaneOperation kNarrow = op("", [](float value, float scale, Overflow overflow) {
  using Limits = std::numeric_limits<double>;
  double scaled = value / scaleFromFloat(scale);
  if (bitsOf(To) == 8 && std::isinf(scaled) && overflow == Overflow::Clamped)
    scaled = std::copysign(IsPk8 ? Limits::quiet_NaN() : Limits::max(), scaled);
  return encodeElement<To>(scaled, overflow);
});

template <Format From, typename To>
constexpr LaneOperation kWiden = op("", [](u32 bits, float scale) {
  return static_cast<To>(valueTable(From)[bits] * scaleFromFloat(scale));
});

/// `bytes` says which of the four scales each half of the wave takes.
template <Format From, typename To>
constexpr LaneOperation kWidenPk8 = op("", [](u32 bits, u32 scales, u32 bytes, LaneId lane) {
  unsigned byte = bitField(bytes, static_cast<u32>(lane) / 16 * 2, 2);
  return static_cast<To>(valueTable(From)[bits] * scaleFromExponent(bitField(scales, 8 * byte, 8)));
});

struct SmallType {
  std::string_view name;
  Format format;
  /// Without and with pk8. The second index is that of kWideTypes.
  std::array<LaneOperation, 2> narrow;
  std::array<std::array<LaneOperation, 3>, 2> widen;
};

template <Format Of>
constexpr SmallType smallType(std::string_view name) {
  return {name,
          Of,
          {kNarrow<Of, false>, kNarrow<Of, true>},
          {{{kWiden<Of, float>, kWiden<Of, F16>, kWiden<Of, Bf16>},
            {kWidenPk8<Of, float>, kWidenPk8<Of, F16>, kWidenPk8<Of, Bf16>}}}};
}

constexpr SmallType kSmallTypes[] = {smallType<Format::E4M3>("fp8"), smallType<Format::E5M2>("bf8"),
                                     smallType<Format::E2M1>("fp4")};

struct WideType {
  std::string_view name;
  unsigned bits;
  LaneSource::Widening widening;
};

constexpr WideType kWideTypes[] = {{"f32", 32, LaneSource::Widening::None},
                                   {"f16", 16, LaneSource::Widening::FromHalf},
                                   {"bf16", 16, LaneSource::Widening::FromBf16}};

/// What `v_cvt_[scale_|scalef32_][pk_|pk8_]<to>_<from>` says.
struct Conversion {
  bool isScaled;
  unsigned count;
  bool narrows;
  const SmallType *small;
  const WideType *wide;

  unsigned smallBits() const { return bitsOf(small->format); }
};

std::optional<Conversion> parseConversion(std::string_view name) {
  if (!consumePrefix(name, "v_cvt_"))
    return std::nullopt;
  bool isScaled = consumePrefix(name, "scalef32_") || consumePrefix(name, "scale_");
  unsigned count = consumePrefix(name, "pk8_") ? 8 : consumePrefix(name, "pk_") ? 2 : 1;
  for (const SmallType &small : kSmallTypes)
    for (const WideType &wide : kWideTypes)
      if (bool narrows = name == join(small.name, "_", wide.name);
          narrows || name == join(wide.name, "_", small.name))
        return Conversion{isScaled, count, narrows, &small, &wide};
  return std::nullopt;
}

Field fieldAt(unsigned bit, unsigned width) {
  return {static_cast<u8>(bit % 32), static_cast<u8>(width)};
}

/// The element that starts at `bit` of an operand's registers.
LaneSource elementOf(Syntax &syntax, unsigned position, unsigned bit, unsigned width) {
  Operand operand = syntax.operand(position).word(bit / 32);
  if (operand.kind == Operand::Kind::Float && width < 32)
    throw Unsupported("a float constant as a packed source");
  operand.slot = static_cast<Slot>(position - 1);
  return {.operand = operand, .field = fieldAt(bit, width), .takesDpp = position == 1};
}

/// The scale is the last operand. The unscaled forms are those with a scale of 1.
LanePart startPart(Syntax &syntax, const Conversion &conversion, const LaneOperation &operation,
                   unsigned resultBit, unsigned resultWidth) {
  LanePart part{.operation = &operation,
                .result = syntax.operand(0).word(resultBit / 32),
                .field = fieldAt(resultBit, resultWidth),
                .rest = LanePart::Rest::Keep};
  if (conversion.isScaled)
    part.sources[1] = elementOf(syntax, syntax.operands.size() - 1, 0, 32);
  else
    part.sources[1].operand = Operand::integer(asBits(1));
  return part;
}

bool selectsHighResult(const Syntax &syntax, const std::vector<unsigned> &opSel) {
  return syntax.operand(0).highHalf || (!opSel.empty() && opSel.back());
}

std::vector<LanePart> decodeNarrowing(Syntax &syntax, const Conversion &conversion) {
  std::vector<unsigned> opSel = syntax.list("op_sel");
  unsigned bits = conversion.smallBits(), wideBits = conversion.wide->bits;
  // A pair of FP4 values goes to the byte that op_sel[3:2] names.
  unsigned first = 16 * selectsHighResult(syntax, opSel) + 8 * (opSel.size() == 4 && opSel[2]);
  bool hasTwoOperands = conversion.count == 2 && wideBits == 32;
  std::vector<LanePart> parts;
  for (unsigned i = 0; i < conversion.count; ++i) {
    LanePart &part = parts.emplace_back(startPart(syntax, conversion,
                                                  conversion.small->narrow[conversion.count == 8],
                                                  first + i * bits, bits));
    part.sources[0] = hasTwoOperands ? elementOf(syntax, 1 + i, 0, 32)
                                     : elementOf(syntax, 1, i * wideBits, wideBits);
    part.sources[0].widening = conversion.wide->widening;
  }
  return parts;
}

/// Where the first element lies in the source. Each encoding has its own way to say so.
unsigned firstSourceBit(Syntax &syntax, const Conversion &conversion,
                        const std::vector<unsigned> &opSel) {
  unsigned unit = conversion.count * conversion.smallBits();
  unsigned choice = opSel.empty() ? 0 : opSel[0] + 2 * (opSel.size() == 3 && unit == 8 && opSel[1]);
  if (syntax.operand(1).highHalf)
    return 16;
  return unit * choice + 8 * syntax.number("byte_sel") + sdwaField(syntax, "src0_sel", {}).offset;
}

/// In the pk8 forms both halves of the wave take their scales from one half, and `scale_sel` picks
/// that half and the bytes (CDNA5 ISA, tables 36 and 37).
void selectSharedScales(Syntax &syntax, const Conversion &conversion, VectorOperation &operation) {
  u64 select = syntax.number("scale_sel");
  unsigned second = bitField(select, 1, 1), third = bitField(select, 2, 1);
  std::array<unsigned, 2> bytes{2 * second + third, 2 * second + third};
  if (conversion.smallBits() == 4)
    bytes = third ? std::array{second, second + 2} : std::array{2 * second, 2 * second + 1};
  else if (select == 8)
    bytes = {0, 1};
  else if (select > 8)
    throw Unsupported("this 'scale_sel'");
  Dpp &dpp = operation.dpp.emplace(Dpp{.writableLanes = ~u64{0}, .readsInactive = true});
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    dpp.sourceLanes[lane] = lane % 16 + select % 2 * 16;
  for (LanePart &part : operation.parts) {
    std::swap(part.sources[0].takesDpp, part.sources[1].takesDpp);
    part.sources[2].operand = Operand::integer(bytes[0] | bytes[1] << 2);
  }
}

std::vector<LanePart> decodeWidening(Syntax &syntax, const Conversion &conversion) {
  std::vector<unsigned> opSel = syntax.list("op_sel");
  unsigned bits = conversion.smallBits(), wideBits = conversion.wide->bits;
  unsigned firstSource = firstSourceBit(syntax, conversion, opSel);
  unsigned first = 16 * (conversion.count * wideBits == 16 && selectsHighResult(syntax, opSel));
  const LaneOperation &operation =
      conversion.small->widen[conversion.count == 8][conversion.wide - kWideTypes];
  std::vector<LanePart> parts;
  for (unsigned i = 0; i < conversion.count; ++i) {
    parts.push_back(startPart(syntax, conversion, operation, first + i * wideBits, wideBits));
    parts.back().sources[0] = elementOf(syntax, 1, firstSource + i * bits, bits);
  }
  return parts;
}

} // namespace

std::optional<VectorOperation> decodeConversion(Syntax &syntax) {
  std::optional<Conversion> conversion = parseConversion(syntax.mnemonic);
  if (!conversion)
    return std::nullopt;
  VectorOperation operation{conversion->narrows ? decodeNarrowing(syntax, *conversion)
                                                : decodeWidening(syntax, *conversion)};
  if (!conversion->narrows && conversion->count == 8)
    selectSharedScales(syntax, *conversion, operation);
  for (LanePart &part : operation.parts)
    for (unsigned i = 0; i < part.operation->sourceCount; ++i)
      part.sources[i].type = part.operation->sources[i];
  return operation;
}

} // namespace tilegemm::emu

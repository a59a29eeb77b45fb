// Decodes VALU instructions of every encoding into VectorOperation's one form.
#include "Instructions/Decoder.h"
#include "Instructions/VectorAlu.h"

namespace tilegemm::emu {
namespace {

const LaneOperation *findOperation(std::string_view name) {
  using Table = MnemonicTable<LaneOperation>;
  static const auto kTables = [] {
    std::vector<std::pair<std::string_view, Table>> tables{{"", integerOperations()},
                                                           {"", floatOperations()}};
    for (const TypedOperations &typed : realOperations())
      tables.emplace_back(typed.suffix, typed.operations);
    return tables;
  }();
  for (const auto &[suffix, table] : kTables)
    if (std::string_view stem = name; consumeSuffix(stem, suffix) && table.find(stem))
      return table.find(stem);
  return nullptr;
}

/// An inline constant is an f32 even for a bf16 source, so op_sel must pick its upper half (CDNA5
/// ISA 7.7.2). LLVM 22 picks the lower, and the chip would compute with 0.
void checkBf16Constant(const LaneSource &source) {
  bool isBf16 =
      source.type.narrow == Format::BF16 || source.widening == LaneSource::Widening::FromBf16;
  if (isBf16 && source.operand.kind == Operand::Kind::Float && source.field.offset == 0)
    throw Unsupported("the lower half of an inline constant as bf16, which the chip reads as 0; "
                      "LLVM 22 miscompiles bf16 arithmetic with constants, so compute in f32");
}

Operand encodeConstant(Operand operand, LaneType type) {
  if (operand.isRegister())
    return operand;
  bool isLiteral32 = operand.kind == Operand::Kind::Integer && operand.value > 64 &&
                     operand.value >> 32 == 0 && type.width == 64;
  if (operand.kind == Operand::Kind::Float)
    operand.value =
        constantBits(operand, type.narrow == Format::F16 ? 16 : std::max<u8>(type.width, 32));
  else if (isLiteral32 && type.isFloat)
    operand.value <<= 32;
  operand.kind = Operand::Kind::Integer;
  return operand;
}

/// Adds the operands that the text leaves out, and finds the row.
const LaneOperation *completeOperands(const Decoder &decoder, Syntax &syntax, LanePart &part) {
  std::string name = syntax.mnemonic;
  std::vector<Operand> &operands = syntax.operands;
  if (name.starts_with("v_cmpx_")) {
    name.erase(5, 1);
    part.exec = decoder.laneMask(kExec);
    if (!decoder.chip.isCdna4())
      operands.insert(operands.begin(), Operand());
  }
  if (name.starts_with("v_cmp_") && !name.starts_with("v_cmp_class")) {
    size_t start = std::strlen("v_cmp_"), end = name.rfind('_') + 1;
    operands.push_back(Operand::integer(parseCondition(name.substr(start, end - start - 1))));
    name.erase(start, end - start);
  }
  const LaneOperation *operation = findOperation(name);
  if (!operation)
    return nullptr;
  if (syntax.flag("clamp")) {
    part.clamp = operation->result.isFloat;
    operation = part.clamp ? operation : findOperation(name + "_clamp");
    if (!operation)
      throw Unsupported("'clamp'");
  }
  if (operation->trait == LaneTrait::Accumulates)
    operands.push_back(syntax.operand(0));
  if (operation->trait == LaneTrait::TruthTable)
    operands.push_back(Operand::integer(syntax.number("bitop3")));
  if (operation->trait == LaneTrait::Signs)
    operands.push_back(Operand::integer(syntax.bits("neg_lo")));
  if (name == "v_cndmask_b32" && operands.size() == 3)
    operands.push_back(decoder.laneMask(kVcc));
  return operation;
}

Slot sourceSlot(const LaneOperation &operation, unsigned position) {
  if (operation.trait == LaneTrait::Accumulates && position + 1 == operation.sourceCount)
    return Slot::Result;
  return position < 3 ? static_cast<Slot>(position) : Slot::Fixed;
}

/// The operands as they stand, without the modifiers that pick parts of them.
std::optional<LanePart> decodeOperands(const Decoder &decoder, Syntax &syntax) {
  LanePart part{};
  part.operation = completeOperands(decoder, syntax, part);
  if (!part.operation)
    return std::nullopt;
  const LaneOperation &operation = *part.operation;
  size_t next = 0;
  if (operation.result.width)
    part.result = syntax.operand(next++);
  if (operation.carries)
    part.mask = syntax.operand(next++);
  for (unsigned i = 0; i < operation.sourceCount; ++i) {
    LaneSource &source = part.sources[i];
    source.type = operation.sources[i];
    if (source.type.width)
      source.operand = syntax.operand(next++);
    source.operand.slot = sourceSlot(operation, i);
    source.takesDpp = i == 0;
  }
  if (operation.result.isFloat)
    part.multiplier =
        static_cast<float>(syntax.number("mul", 1)) / static_cast<float>(syntax.number("div", 1));
  return part;
}

void selectMixedSources(Syntax &syntax, LanePart &part) {
  unsigned high = syntax.bits("op_sel"), narrow = syntax.bits("op_sel_hi");
  bool bf16 = syntax.mnemonic.ends_with("bf16");
  for (unsigned i = 0; i < 3; ++i) {
    LaneSource &source = part.sources[i];
    if (!bitField(narrow, i, 1) || (source.operand.kind == Operand::Kind::Float && !bf16))
      continue;
    source.field = Field::half(bitField(high, i, 1));
    source.widening = bf16 ? LaneSource::Widening::FromBf16 : LaneSource::Widening::FromHalf;
  }
  if (part.operation->result.width == 16) {
    part.field = Field::half(syntax.mnemonic.starts_with("v_fma_mixhi"));
    part.rest = LanePart::Rest::Keep;
  }
}

/// Halves by op_sel or by name, and SDWA's bytes and words.
void selectFields(const Decoder &decoder, Syntax &syntax, LanePart &part) {
  const LaneOperation &operation = *part.operation;
  std::vector<unsigned> highs = syntax.list("op_sel");
  for (unsigned i = 0; i < operation.sourceCount; ++i) {
    LaneSource &source = part.sources[i];
    bool high = i + 1 < highs.size() && highs[i];
    if (high && source.type.width != 16)
      throw Unsupported("'op_sel'");
    if (high || source.operand.highHalf)
      source.field = Field::half(true);
    source.field = sdwaField(syntax, join("src", i, "_sel"), source.field);
    if (source.operand.signExtended)
      source.widening = LaneSource::Widening::Sign;
  }

  if (operation.result.width == 16) {
    // CDNA4 clears the upper half in the encodings that have no op_sel.
    bool hasOpSel = (operation.sourceCount >= 3 || syntax.mnemonic == "v_add_i16" ||
                     syntax.mnemonic == "v_sub_i16") &&
                    syntax.mnemonic.find("legacy") == std::string::npos;
    part.field = Field::half(part.result.highHalf || (!highs.empty() && highs.back()));
    part.rest = hasOpSel || !decoder.chip.isCdna4() ? LanePart::Rest::Keep : LanePart::Rest::Zero;
  }
  part.field = sdwaField(syntax, "dst_sel", part.field);
  part.rest = static_cast<LanePart::Rest>(syntax.choice(
      "dst_unused", {"UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"}, static_cast<u8>(part.rest)));
}

std::vector<LanePart> decodePlain(const Decoder &decoder, Syntax &syntax) {
  std::optional<LanePart> part = decodeOperands(decoder, syntax);
  if (!part)
    return {};
  if (syntax.mnemonic.starts_with("v_fma_mix"))
    selectMixedSources(syntax, *part);
  else
    selectFields(decoder, syntax, *part);
  return {*part};
}

std::vector<LanePart> decodePacked(const Decoder &decoder, Syntax &syntax) {
  bool isMove = syntax.mnemonic == "v_pk_mov_b32";
  syntax.mnemonic.erase(1, std::strlen("_pk"));
  std::optional<LanePart> whole = decodeOperands(decoder, syntax);
  if (!whole)
    return {};
  std::array<unsigned, 2> selects{syntax.bits("op_sel"), syntax.bits("op_sel_hi", 7)};
  std::array<unsigned, 2> negations{syntax.bits("neg_lo"), syntax.bits("neg_hi")};
  std::vector<LanePart> parts{*whole, *whole};
  if (isMove) {
    parts[1].sources[0].operand = syntax.operand(2);
    parts[1].sources[0].operand.slot = Slot::Source1;
    selects[1] = selects[0] >> 1;
  }
  for (unsigned half = 0; half < 2; ++half) {
    LanePart &part = parts[half];
    bool narrow = part.operation->result.width == 16;
    for (unsigned i = 0; i < part.operation->sourceCount; ++i) {
      LaneSource &source = part.sources[i];
      bool high = bitField(selects[half], i, 1);
      source.operand.negate = bitField(negations[half], i, 1);
      // CDNA5 reads one word of a scalar pair, for both halves.
      if (narrow)
        source.field = Field::half(high);
      else
        source.operand =
            source.operand.word(high && (source.operand.isVector() || decoder.chip.isCdna4()));
    }
    if (narrow) {
      part.field = Field::half(half);
      part.rest = LanePart::Rest::Keep;
    } else {
      part.result = part.result.word(half);
    }
  }
  return parts;
}

std::vector<LanePart> decodeDual(Decoder &decoder) {
  std::string_view text = decoder.instruction.text;
  size_t split = text.find("::");
  std::vector<LanePart> parts;
  for (std::string_view half : {text.substr(0, split), text.substr(split + 2)}) {
    Syntax syntax(half);
    syntax.mnemonic.erase(1, std::strlen("_dual"));
    std::vector<LanePart> decoded = decodePlain(decoder, syntax);
    if (decoded.empty())
      throw Unsupported(syntax.mnemonic);
    syntax.requireModifiersConsumed();
    parts.push_back(decoded.front());
  }
  decoder.syntax.ignoreModifiers();
  return parts;
}

std::vector<LanePart> decodeSwap(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  syntax.mnemonic.replace(2, std::strlen("swap"), "mov");
  std::vector<LanePart> parts = decodePlain(decoder, syntax);
  std::swap(syntax.operands[0], syntax.operands[1]);
  parts.push_back(decodePlain(decoder, syntax).at(0));
  parts[1].sources[0].operand.slot = Slot::Result;
  parts[1].result.slot = Slot::Source0;
  return parts;
}

/// CDNA5's scalar float instructions compute what the VALU's do: s_add_f32 is v_add_f32, and
/// v_s_exp_f32 is v_exp_f32.
std::vector<LanePart> decodeScalarFloat(const Decoder &decoder, Syntax &syntax) {
  syntax.mnemonic.replace(0, syntax.mnemonic.find("s_") + 2, "v_");
  return decodePlain(decoder, syntax);
}

VectorOperation decodeParts(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  if (std::optional<VectorOperation> conversion = decodeConversion(syntax))
    return *conversion;
  auto is = [&](std::string_view prefix) { return syntax.mnemonic.starts_with(prefix); };
  return {is("v_dual_")            ? decodeDual(decoder)
          : is("v_pk_")            ? decodePacked(decoder, syntax)
          : is("v_swap_")          ? decodeSwap(decoder)
          : is("v_s_") || is("s_") ? decodeScalarFloat(decoder, syntax)
                                   : decodePlain(decoder, syntax)};
}

void recordUses(Decoder &decoder, LanePart &part) {
  for (LaneSource &source : std::span(part.sources).first(part.operation->sourceCount)) {
    checkBf16Constant(source);
    Slot slot = std::exchange(source.operand.slot, Slot::Fixed);
    source.operand = decoder.read(encodeConstant(source.operand, source.type), slot,
                                  source.type.width == 1 ? Role::Mask : Role::Plain);
  }
  Slot slot = std::exchange(part.result.slot, Slot::Fixed);
  part.result = decoder.write(part.result, slot == Slot::Fixed ? Slot::Result : slot);
  decoder.write(part.mask);
  decoder.write(part.exec);
  decoder.instruction.timing.transcendental |=
      part.operation->trait == LaneTrait::Transcendental && part.result.isVector();
}

} // namespace

Field sdwaField(Syntax &syntax, std::string_view name, Field absent) {
  unsigned choice = syntax.choice(
      name, {"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"}, /*absent=*/7);
  if (choice < 4)
    return {static_cast<u8>(8 * choice), 8};
  return choice < 6 ? Field::half(choice == 5) : choice == 6 ? Field() : absent;
}

bool decodeVectorAlu(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  std::string name = syntax.mnemonic;
  bool isScalarFloat =
      name.starts_with("s_") && (name.find("_f32") != std::string::npos || name.ends_with("_f16"));
  if (!name.starts_with("v_") && !isScalarFloat)
    return false;
  VectorOperation operation = decodeParts(decoder);
  if (operation.parts.empty())
    return false;
  decoder.instruction.kind = isScalarFloat ? Class::Salu : Class::Valu;
  for (LanePart &part : operation.parts)
    recordUses(decoder, part);
  if (!operation.dpp)
    operation.dpp = decodeDpp(syntax, decoder.chip.lanes);
  decoder.instruction.timing.packedFloat = name.starts_with("v_pk_") && name.ends_with("_f32");
  decoder.instruction.timing.crossLane = operation.dpp.has_value();
  decoder.instruction.execute = std::move(operation);
  return true;
}

} // namespace tilegemm::emu

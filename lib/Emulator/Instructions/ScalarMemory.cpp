#include "Instructions/Decoder.h"
#include "Instructions/LaneData.h"

namespace tilegemm::emu {

bool decodeScalarMemory(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  std::string_view name = syntax.mnemonic;
  std::optional<DataShape> shape =
      consumePrefix(name, "s_load_") ? DataShape::parse(name) : std::nullopt;
  if (!shape)
    return false;
  decoder.instruction.kind = Class::Smem;
  decoder.instruction.queue = Queue::Scalar;
  Operand result = decoder.write(syntax.operand(0));
  Operand base = decoder.read(syntax.operand(1)), offset = decoder.read(syntax.operand(2));
  i64 immediate = syntax.number("offset");
  unsigned scale = syntax.flag("scale_offset") && offset.isRegister() ? shape->bytes : 1;
  std::string scope = syntax.word("scope").value_or("");
  bool coherent = syntax.flag("glc") || scope == "SCOPE_DEV" || scope == "SCOPE_SYS";
  syntax.word("th");
  syntax.word("nv");

  decoder.instruction.execute = [=, shape = *shape](Wave &wave) {
    u64 address = wave.requireScalar(base, "an address") +
                  wave.requireScalar(offset, "an address") * scale + immediate;
    u64 alignment = std::min<u64>(shape.bytes, 4);
    if (address % alignment)
      wave.dispute("disputed access: a scalar load drops the low bits of ", Hex{address});
    std::array<u32, 16> words{};
    GlobalAccess(wave, coherent, shape.bytes)
        .load(address - address % alignment, words.data(), shape.bytes);
    if (shape.isSigned)
      words[0] = signExtend(words[0], 8 * shape.bytes);
    for (unsigned word = 0; word < result.count; ++word)
      wave.writeScalar(result.word(word), {words[word]});
  };
  return true;
}

} // namespace tilegemm::emu

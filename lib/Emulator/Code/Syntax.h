// An instruction as LLVM's printer spells it. LLVM exports no way to find an MCInst's operand by
// name, and the positions differ between encodings; the printed form names them all alike.
#pragma once

#include "Code/Instruction.h"

#include <optional>

namespace tilegemm::emu {

/// Thrown while decoding what the emulator cannot run. It becomes a fault if a wave gets there.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Syntax {
public:
  explicit Syntax(std::string_view text);

  /// Without the suffix of the encoding, such as _e32 or _sdwa.
  std::string mnemonic;
  std::vector<Operand> operands;

  const Operand &operand(size_t position) const;

  // Each of these consumes the modifier that it finds.
  std::optional<std::string> word(std::string_view name);
  bool flag(std::string_view name) { return word(name).has_value(); }
  i64 number(std::string_view name, i64 absent = 0);
  /// The entries of `name:[a,b,c]`, or none.
  std::vector<unsigned> list(std::string_view name);
  /// A list of zeros and ones, with the first entry in bit 0.
  unsigned bits(std::string_view name, unsigned absent = 0);
  /// The position in `values` of the modifier's value.
  unsigned choice(std::string_view name, std::initializer_list<std::string_view> values,
                  unsigned absent = 0);

  void ignoreModifiers() { modifiers.clear(); }
  /// A modifier that no decoder asked for would change the meaning unseen.
  void requireModifiersConsumed() const;

private:
  std::vector<std::pair<std::string, std::string>> modifiers;
};

/// Removes `prefix` from `text` if it is there.
bool consumePrefix(std::string_view &text, std::string_view prefix);
bool consumeSuffix(std::string_view &text, std::string_view suffix);
/// The words of a list that is separated by spaces.
std::vector<std::string_view> splitWords(std::string_view text);

} // namespace tilegemm::emu

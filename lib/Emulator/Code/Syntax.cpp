#include "Code/Syntax.h"

#include <algorithm>
#include <charconv>

namespace tilegemm::emu {
namespace {

std::optional<i64> consumeInteger(std::string_view &text) {
  std::string_view rest = text;
  bool negative = consumePrefix(rest, "-");
  int base = consumePrefix(rest, "0x") ? 16 : 10;
  u64 value = 0;
  auto [end, error] = std::from_chars(rest.begin(), rest.end(), value, base);
  if (error != std::errc())
    return std::nullopt;
  text = {end, rest.end()};
  return static_cast<i64>(negative ? -value : value);
}

bool unwrap(std::string_view &text, std::string_view open, std::string_view close) {
  return text.ends_with(close) && consumePrefix(text, open) && consumeSuffix(text, close);
}

std::optional<Operand> parseNumber(std::string_view text) {
  if (!unwrap(text, "lit64(", ")"))
    unwrap(text, "lit(", ")");
  std::string_view rest = text;
  std::optional<i64> integer = consumeInteger(rest);
  if (!integer)
    return std::nullopt;
  if (rest.empty())
    return Operand::integer(*integer);
  double real = 0;
  std::from_chars(text.begin(), text.end(), real);
  return Operand{.kind = Operand::Kind::Float, .value = std::bit_cast<u64>(real)};
}

std::optional<Operand> parseNamedOperand(std::string_view text) {
  static const std::pair<std::string_view, Operand> kNamed[] = {
      {"vcc", Operand::scalar(kVcc, 2)},
      {"vcc_lo", Operand::scalar(kVcc)},
      {"vcc_hi", Operand::scalar(kVcc + 1)},
      {"exec", Operand::scalar(kExec, 2)},
      {"exec_lo", Operand::scalar(kExec)},
      {"exec_hi", Operand::scalar(kExec + 1)},
      {"m0", Operand::scalar(kM0)},
      {"src_scc", Operand::scalar(kScc)},
      {"null", Operand()},
      {"off", Operand()}};
  for (const auto &[name, operand] : kNamed)
    if (name == text)
      return operand;
  return std::nullopt;
}

std::optional<Operand> parseRegister(std::string_view text) {
  Operand operand{.kind = Operand::Kind::Vector};
  if (consumePrefix(text, "v")) {
    operand.index = kFirstVector;
  } else if (consumePrefix(text, "a")) {
    operand.index = kFirstAccumulator;
    operand.accumulator = true;
  } else if (consumePrefix(text, "ttmp")) {
    operand = Operand::scalar(kTtmp);
  } else if (consumePrefix(text, "s")) {
    operand = Operand::scalar(0);
  } else {
    return std::nullopt;
  }
  operand.highHalf = consumeSuffix(text, ".h");
  consumeSuffix(text, ".l");
  unwrap(text, "[", "]");
  std::optional<i64> first = consumeInteger(text);
  std::optional<i64> last = consumePrefix(text, ":") ? consumeInteger(text) : first;
  if (!first || !last || !text.empty())
    return std::nullopt;
  operand.index += *first;
  operand.count = *last - *first + 1;
  return operand;
}

std::optional<Operand> parseOperand(std::string_view text) {
  if (auto number = parseNumber(text))
    return number;
  bool negate = consumePrefix(text, "-") || unwrap(text, "neg(", ")");
  bool absolute = unwrap(text, "|", "|");
  bool signExtended = unwrap(text, "sext(", ")");
  for (auto parse : {parseNamedOperand, parseRegister, parseNumber}) {
    if (std::optional<Operand> operand = parse(text)) {
      operand->negate = negate;
      operand->absolute = absolute;
      operand->signExtended = signExtended;
      return operand;
    }
  }
  return std::nullopt;
}

/// Splits at the spaces and commas that are outside brackets, and drops comments.
std::vector<std::string_view> tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    char letter = i < text.size() ? text[i] : ' ';
    depth += (letter == '(' || letter == '[') - (letter == ')' || letter == ']');
    if (depth != 0 || (letter != ' ' && letter != ','))
      continue;
    if (i > start && !text.substr(start).starts_with("/*"))
      tokens.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return tokens;
}

} // namespace

bool consumePrefix(std::string_view &text, std::string_view prefix) {
  bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

bool consumeSuffix(std::string_view &text, std::string_view suffix) {
  bool found = text.ends_with(suffix);
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

std::vector<std::string_view> splitWords(std::string_view text) { return tokenize(text); }

Syntax::Syntax(std::string_view text) {
  std::vector<std::string_view> tokens = tokenize(text);
  if (tokens.empty())
    return;
  for (std::string_view suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    consumeSuffix(tokens[0], suffix);
  mnemonic = tokens[0];
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (std::optional<Operand> parsed = parseOperand(tokens[i])) {
      operands.push_back(*parsed);
      continue;
    }
    size_t colon = tokens[i].find(':');
    modifiers.emplace_back(tokens[i].substr(0, colon),
                           colon == std::string_view::npos ? "" : tokens[i].substr(colon + 1));
  }
}

const Operand &Syntax::operand(size_t position) const {
  if (position < operands.size())
    return operands[position];
  requireModifiersConsumed();
  throw Unsupported("this form of it");
}

std::optional<std::string> Syntax::word(std::string_view name) {
  auto found = std::ranges::find_if(modifiers, [&](const auto &it) { return it.first == name; });
  if (found == modifiers.end())
    return std::nullopt;
  std::string value = std::move(found->second);
  modifiers.erase(found);
  return value;
}

i64 Syntax::number(std::string_view name, i64 absent) {
  std::optional<std::string> value = word(name);
  if (!value)
    return absent;
  std::string_view digits = *value;
  if (std::optional<i64> parsed = consumeInteger(digits))
    return *parsed;
  throw Unsupported(join("'", name, ":", *value, "'"));
}

std::vector<unsigned> Syntax::list(std::string_view name) {
  std::string value = word(name).value_or("");
  std::string_view rest = value;
  std::vector<unsigned> entries;
  while (consumePrefix(rest, "[") || consumePrefix(rest, ","))
    entries.push_back(consumeInteger(rest).value_or(0));
  return entries;
}

unsigned Syntax::bits(std::string_view name, unsigned absent) {
  std::vector<unsigned> entries = list(name);
  unsigned packed = 0;
  for (size_t i = 0; i < entries.size(); ++i)
    packed |= entries[i] << i;
  return entries.empty() ? absent : packed;
}

unsigned Syntax::choice(std::string_view name, std::initializer_list<std::string_view> values,
                        unsigned absent) {
  std::optional<std::string> value = word(name);
  if (!value)
    return absent;
  const auto *found = std::ranges::find(values, *value);
  if (found == values.end())
    throw Unsupported(join("'", name, ":", *value, "'"));
  return found - values.begin();
}

void Syntax::requireModifiersConsumed() const {
  if (!modifiers.empty())
    throw Unsupported(join("'", modifiers.front().first, "'"));
}

} // namespace tilegemm::emu

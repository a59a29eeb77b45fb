#include "Cells.h"

#include "Text.h"

#include <cmath>

namespace tilegemm::bench {
namespace {

struct Blocks {
  std::string_view name;
  int aRows, bRows, k;
};
constexpr std::array<Blocks, 5> kBlocks{{{"per_tensor", kWholeAxis, kWholeAxis, kWholeAxis},
                                         {"per_token_per_channel", 1, 1, kWholeAxis},
                                         {"1x128_128x128", 1, 128, 128},
                                         {"1x128", 1, 1, 128},
                                         {"1x32", 1, 1, 32}}};

/// A scale type, then the name of its blocks.
Result<> addScales(const std::string &scaling, Operand &a, Operand &b) {
  if (scaling == "none")
    return {};
  size_t split = scaling.find('_');
  auto type = parseName<ElementType>(scaling.substr(0, split), "the type in scaling");
  TILEGEMM_TRY(type);
  Result<Blocks> blocks = lookUp(kBlocks, scaling.substr(split + 1), "the block in scaling");
  for (const BlockFormat &format : blockFormatsWith(*type))
    if (scaling.substr(split + 1) == concat("1x", format.block))
      blocks = Blocks{"", 1, 1, format.block};
  TILEGEMM_TRY(blocks);
  if (bitWidth(a.type) <= 8)
    a.scale = Scale{.type = *type, .rowBlock = blocks->aRows, .kBlock = blocks->k};
  b.scale = Scale{.type = *type, .rowBlock = blocks->bRows, .kBlock = blocks->k};
  return {};
}

} // namespace

Result<> Cells::verifyOneValueEach(std::span<const char *const> columns) const {
  for (const char *column : columns)
    for (size_t place : table.placesOf(column)) {
      if (place >= row.cells.size())
        break;
      if (!row.cells[place].empty() && row.cells[place] != table.cell(row, column))
        return fail(column, " is both '", table.cell(row, column), "' and '", row.cells[place],
                    "'; allowed: one column of that name");
    }
  return {};
}

std::string Cells::word(std::string_view column, const char *otherwise) const {
  std::string text = toLower(table.cell(row, column));
  return text.empty() ? otherwise : text;
}

Result<> Cells::readSize(std::string_view column, int64_t most, int64_t &size) const {
  auto number = numbers.read(row, {column, /*isWhole=*/true});
  TILEGEMM_TRY(number);
  double value = number->value_or(0);
  if (value < 1 || value > static_cast<double>(most) || value != std::floor(value))
    return fail(column, " is '", table.cell(row, column), "'; allowed: a whole number from 1 to ",
                most);
  size = static_cast<int64_t>(value);
  return {};
}

Result<std::optional<double>> Cells::readPeerTime(double flops) const {
  for (std::string_view column : {"peer_us", "peer_tflops"}) {
    if (table.cell(row, column).empty())
      continue;
    auto number = numbers.read(row, {column, /*isWhole=*/false});
    TILEGEMM_TRY(number);
    double value = number->value_or(0);
    if (value <= 0)
      return fail(column, " is '", table.cell(row, column),
                  "'; allowed: a number above 0, or nothing");
    return column == "peer_us" ? value : flops / value / 1e6;
  }
  return std::nullopt;
}

Result<Heading> Cells::readHeading(const std::string &defaultName, double flops) const {
  const Result<std::optional<double>> microseconds = readPeerTime(flops);
  TILEGEMM_TRY(microseconds);
  const std::string name = table.cell(row, "name");
  return Heading{.name = name.empty() ? defaultName : name,
                 .target = word("target", ""),
                 .peer = table.cell(row, "peer"),
                 .peerMicroseconds = *microseconds,
                 .flops = flops};
}

Result<> Cells::readOperands(const char *defaultScaling, Operand &a, Operand &b) const {
  for (auto [column, operand] : {std::pair{"a_type", &a}, {"b_type", &b}}) {
    std::string name = word(column, "e4m3");
    auto type = parseName<ElementType>(name, column);
    const bool isA = operand == &a;
    if (!type || (*type > ElementType::E2M1 && !(isA && bitWidth(*type) == 16)))
      return fail(column, " is '", name, "'; allowed: e4m3, e5m2, e2m1", isA ? ", bf16, f16" : "");
    operand->type = *type;
  }
  return addScales(word("scaling", defaultScaling), a, b);
}

Result<ElementType> Cells::floatType(std::string_view column) const {
  using enum ElementType;
  std::string name = word(column, "bf16");
  for (ElementType type : {BF16, F16, F32})
    if (nameOf(type) == name)
      return type;
  return fail(column, " is '", name, "'; allowed: bf16, f16, f32");
}

Result<> Cells::readBiasType(std::optional<ElementType> &type) const {
  if (word("bias_type", "none") == "none")
    return {};
  return floatType("bias_type").map([&](ElementType found) { type = found; });
}

} // namespace tilegemm::bench

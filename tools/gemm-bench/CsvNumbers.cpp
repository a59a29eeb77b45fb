#include "CsvNumbers.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iomanip>

namespace tilegemm::bench {
namespace {

/// These divide thousands beside either decimal mark.
constexpr std::array kOtherDividers{" ", "\u00A0", "\u202F", "'", "\u2019"};

bool isDigits(std::string_view text, size_t fewest, size_t most) {
  return text.size() >= fewest && text.size() <= most &&
         text.find_first_not_of("0123456789") == text.npos;
}

bool startsThousands(std::string_view text) { return isDigits(text, 1, 3) && text[0] != '0'; }

/// Such as 4,096 or 1,048,576, or 10,48,576 as in India.
bool isDividedRightly(std::string_view whole, char divider) {
  size_t first = whole.find(divider), last = whole.rfind(divider);
  for (size_t at = first, next; at != last; at = next) {
    next = whole.find(divider, at + 1);
    if (!isDigits(whole.substr(at + 1, next - at - 1), 2, 3))
      return false;
  }
  return startsThousands(whole.substr(0, first)) && isDigits(whole.substr(last + 1), 3, 3);
}

std::optional<double> readWithMark(std::string text, char mark) {
  char divider = mark == '.' ? ',' : '.';
  for (const char *other : kOtherDividers)
    text = replaceAll(text, other, {&divider, 1});
  text.erase(0, text.starts_with('+'));
  size_t fraction = std::min(text.find(mark), text.size()), last = text.rfind(divider);
  if (last != text.npos &&
      (last > fraction || !isDividedRightly(text.substr(0, fraction), divider)))
    return std::nullopt;
  std::erase(text, divider);
  std::ranges::replace(text, mark, '.');
  double value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

} // namespace

CsvNumbers::CsvNumbers(const CsvTable &table, std::span<const NumberColumn> columns)
    : table(table) {
  for (const CsvRow &row : table.rows)
    for (const NumberColumn &column : columns) {
      auto [withPoint, withComma] = readingsOf(table.cell(row, column.name), column.isWhole);
      if (withPoint.has_value() != withComma.has_value())
        marksSeen.insert(withPoint ? '.' : ',');
    }
}

CsvNumbers::Readings CsvNumbers::readingsOf(const std::string &cell, bool isWhole) const {
  Readings readings{readWithMark(cell, '.'), readWithMark(cell, ',')};
  if (!isWhole || !readings.withPoint || !readings.withComma)
    return readings;
  if (*readings.withComma != std::floor(*readings.withComma))
    readings.withComma.reset();
  // Among commas, a size of 1.125 is more likely a mistake than 1125.
  if (*readings.withPoint != std::floor(*readings.withPoint) && table.separator != ',')
    readings.withPoint.reset();
  return readings;
}

std::optional<char> CsvNumbers::decimalMarkFor(const std::string &cell, bool isWhole) const {
  if (!marksSeen.empty())
    return marksSeen.size() == 1 ? std::optional(*marksSeen.begin()) : std::nullopt;
  if (table.separator == ',')
    return '.';
  // Semicolons usually go with a decimal comma, and tabs with a point. That is trusted only where
  // it gives the likely reading: thousands in a size, and a fraction in any other number.
  char usual = table.separator == ';' ? ',' : '.';
  bool givesFraction = cell.find(usual) != cell.npos;
  return givesFraction != isWhole ? std::optional(usual) : std::nullopt;
}

/// 4,096 without quotes is two cells. Where the row then still fits the header, the zero shows it.
Result<> CsvNumbers::verifyUndivided(const CsvRow &row, std::string_view column) const {
  std::string cell = table.cell(row, column);
  if (table.separator != ',' || !isDigits(cell, 3, 3) || cell[0] != '0')
    return {};
  size_t place = table.placesOf(column)[0];
  if (place > 0 && startsThousands(row.cells[place - 1]))
    return fail(column, " is '", cell, "', which may be the end of ", row.cells[place - 1], ",",
                cell, "; allowed: that number in quotes, or ", column, " without its leading zero");
  return {};
}

Result<std::optional<double>> CsvNumbers::read(const CsvRow &row,
                                               const NumberColumn &column) const {
  TILEGEMM_TRY(verifyUndivided(row, column.name));
  std::string cell = table.cell(row, column.name);
  auto [withPoint, withComma] = readingsOf(cell, column.isWhole);
  if (!withPoint || !withComma || withPoint == withComma)
    return withPoint ? withPoint : withComma;
  if (std::optional<char> mark = decimalMarkFor(cell, column.isWhole))
    return mark == '.' ? withPoint : withComma;
  auto [small, large] = std::minmax(*withPoint, *withComma);
  return fail(column.name, " is '", cell, "', which can be read two ways; allowed: ", large,
              " for thousands, or ", std::fixed, std::setprecision(4), small, " for a fraction");
}

} // namespace tilegemm::bench

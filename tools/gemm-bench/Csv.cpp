#include "Csv.h"

#include "Text.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tilegemm::bench {
namespace {

constexpr std::string_view kSeparators = ",;\t";

/// Cells pasted from a web page, or from another file's start, bring the last three along.
constexpr std::array<std::string_view, 5> kBlanks{" ", "\t", "\u00A0", "\u200B", "\uFEFF"};

std::string_view trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (std::string_view blank : kBlanks) {
      text.remove_prefix(text.starts_with(blank) ? blank.size() : 0);
      text.remove_suffix(text.ends_with(blank) ? blank.size() : 0);
    }
  }
  return text;
}

std::string keyOf(std::string_view column) {
  std::string key = toLower(replaceAll(replaceAll(column, "µ", "u"), "\u00A0", ""));
  std::erase_if(key,
                [](char c) { return std::string_view(" \n_-/()[]").find(c) != std::string::npos; });
  return key;
}

struct Split {
  std::vector<CsvRow> rows;
  int unclosedLine = 0; ///< Of a row with a quoted cell that runs to the end.
};

Split splitRows(std::string text, char separator) {
  text += '\n';
  Split split;
  int line = 1;
  CsvRow row{line};
  std::string cell;
  bool quoted = false, hasQuote = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '\r' && text[at + 1] == '\n')
      continue;
    bool endsLine = c == '\n' || c == '\r';
    line += endsLine;
    if (c == '"' && quoted && text[at + 1] == '"') {
      cell += text[++at];
    } else if (c == '"' && (quoted || (!std::exchange(hasQuote, true) && trim(cell).empty()))) {
      quoted = !quoted;
    } else if (quoted || (c != separator && !endsLine)) {
      cell += c;
    } else {
      row.cells.emplace_back(trim(cell));
      cell.clear();
      hasQuote = false;
      if (!endsLine)
        continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty))
        split.rows.push_back(std::move(row));
      row = {line};
    }
  }
  split.unclosedLine = quoted ? row.line : 0;
  return split;
}

/// A row may have a name that starts with #, but then it has sizes too.
bool isComment(const CsvRow &row) {
  return row.cells[0].starts_with('#') && std::ranges::none_of(row.cells, [](const auto &cell) {
           return !cell.empty() && std::isdigit(static_cast<unsigned char>(cell[0]));
         });
}

} // namespace

std::span<const size_t> CsvTable::placesOf(std::string_view column) const {
  auto places = placesByKey.find(keyOf(column));
  return places == placesByKey.end() ? std::span<const size_t>() : places->second;
}

std::string CsvTable::cell(const CsvRow &row, std::string_view column) const {
  std::span<const size_t> places = placesOf(column);
  return !places.empty() && places[0] < row.cells.size() ? row.cells[places[0]] : "";
}

void CsvTable::nameColumns(const CsvRow &header) {
  placesByKey.clear();
  for (size_t place = 0; place < header.cells.size(); ++place)
    placesByKey[keyOf(header.cells[place])].push_back(place);
}

Result<> CsvTable::addRows(const CsvRow &header, std::span<const CsvRow> below) {
  for (const CsvRow &row : below) {
    if (isComment(row) || row.cells == header.cells)
      continue;
    for (size_t place = header.cells.size(); place < row.cells.size(); ++place)
      if (!row.cells[place].empty())
        return fail("line ", row.line, ": the cell '", row.cells[place],
                    "' is surplus; allowed: ", header.cells.size(),
                    " cells, as in the header. A cell that holds '", separator, "' needs quotes");
    rows.push_back(row);
  }
  return {};
}

bool CsvTable::hasHeader(std::string_view text, std::span<const char *const> required) {
  CsvTable table;
  for (char separator : kSeparators)
    for (const CsvRow &row : splitRows(std::string(text), separator).rows) {
      table.nameColumns(row);
      if (std::ranges::none_of(required, [&](auto name) { return table.placesOf(name).empty(); }))
        return true;
    }
  return false;
}

Result<CsvTable> CsvTable::parse(std::string_view text, std::span<const char *const> required,
                                 std::string_view rule) {
  CsvTable table;
  auto isAbsent = [&](const char *column) { return table.placesOf(column).empty(); };
  Error nearest{"the file is empty; its first row must name the columns"};
  auto fewestAbsent = std::ssize(required) + 1;
  for (char separator : kSeparators) {
    table.separator = separator;
    auto [rows, unclosedLine] = splitRows(std::string(text), separator);
    for (auto header = rows.begin(); header != rows.end(); ++header) {
      table.nameColumns(*header);
      auto absent = std::ranges::count_if(required, isAbsent);
      if (absent == 0 && unclosedLine)
        return fail("line ", unclosedLine, ": a quoted cell is never closed");
      if (absent == 0)
        return table.addRows(*header, {header + 1, rows.end()}).map([&] { return table; });
      if (absent < fewestAbsent)
        nearest.message =
            concat(header == rows.begin() ? "the first row" : concat("line ", header->line),
                   " names no column '", *std::ranges::find_if(required, isAbsent), "'; ", rule);
      fewestAbsent = std::min(fewestAbsent, absent);
    }
  }
  return tl::unexpected(nearest);
}

} // namespace tilegemm::bench

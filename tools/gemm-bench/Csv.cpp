#include "Csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tilegemm::bench {
namespace {

std::string toUtf8(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF"))
    return std::string(text.substr(3));
  bool bigEndian = text.starts_with("\xFE\xFF");
  if (!bigEndian && !text.starts_with("\xFF\xFE"))
    return std::string(text);
  auto unitAt = [&](size_t at) {
    return static_cast<uint8_t>(text[at + !bigEndian]) << 8 |
           static_cast<uint8_t>(text[at + bigEndian]);
  };
  std::string utf8;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    int code = unitAt(at);
    if (code >> 10 == 0x36 && at + 3 < text.size())
      code = 0x10000 + ((code & 0x3FF) << 10) + (unitAt(at += 2) & 0x3FF);
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    utf8 += static_cast<char>(trailing ? 0xFF80 >> trailing | code >> 6 * trailing : code);
    while (trailing--)
      utf8 += static_cast<char>(0x80 | (code >> 6 * trailing & 0x3F));
  }
  return utf8;
}

std::string trim(const std::string &text) {
  size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// A header has no separator inside a name, so the first one in the file is the file's. That also
/// holds for the `sep=;` line that some programs put first.
char findSeparator(std::string_view text) {
  size_t at = text.find_first_of(",;\t");
  return at == std::string_view::npos ? ',' : text[at];
}

Result<std::vector<CsvRow>> splitRows(std::string text, char separator) {
  text += '\n';
  std::vector<CsvRow> rows;
  int line = 1;
  CsvRow row{line};
  std::string cell;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '\r' && text[at + 1] == '\n')
      continue;
    bool endsLine = c == '\n' || c == '\r';
    line += endsLine;
    if (c == '"' && quoted && text[at + 1] == '"') {
      cell += text[++at];
    } else if (c == '"' && (quoted || trim(cell).empty())) {
      quoted = !quoted;
    } else if (quoted || (c != separator && !endsLine)) {
      cell += c;
    } else {
      row.cells.push_back(trim(cell));
      cell.clear();
      if (!endsLine)
        continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty))
        rows.push_back(row);
      row = {line};
    }
  }
  if (quoted)
    return fail("line ", row.line, ": a quoted cell is never closed");
  return rows;
}

/// Whether each `separator` is followed by exactly three digits.
bool groupsThousands(const std::string &text, char separator) {
  for (size_t at = text.find(separator); at != std::string::npos; at = text.find(separator, at + 1))
    if (std::min(text.find_first_not_of("0123456789", at + 1), text.size()) != at + 4)
      return false;
  return true;
}

} // namespace

std::string toLower(std::string text) {
  for (char &c : text)
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool CsvTable::has(std::string_view column) const {
  return std::ranges::find(columns, column) != columns.end();
}

std::string CsvTable::cell(const CsvRow &row, std::string_view column) const {
  size_t index = std::ranges::find(columns, column) - columns.begin();
  return index < std::min(columns.size(), row.cells.size()) ? row.cells[index] : "";
}

Result<double> CsvTable::number(const CsvRow &row, std::string_view column) const {
  std::string text = cell(row, column);
  if (char thousands = decimalComma ? '.' : ','; groupsThousands(text, thousands))
    std::erase(text, thousands);
  std::ranges::replace(text, ',', '.');
  double value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return fail(column, " is '", cell(row, column), "'; allowed: a number");
  return value;
}

Result<CsvTable> parseCsv(std::string_view bytes) {
  std::string text = toUtf8(bytes);
  char separator = findSeparator(text);
  auto rows = splitRows(text, separator);
  TILEGEMM_TRY(rows);
  auto header = rows->begin();
  if (header != rows->end() && header->cells[0] == "sep=")
    ++header;
  if (header == rows->end())
    return fail("the file is empty; its first row must name the columns");

  CsvTable table{.rows = {header + 1, rows->end()}};
  for (const std::string &name : header->cells)
    table.columns.push_back(toLower(name));
  // Locales with a decimal comma divide by semicolons, but so do some people who have none.
  auto hasPointFraction = [](const std::string &cell) {
    return cell.find_first_not_of("0123456789.") == std::string::npos &&
           !groupsThousands(cell, '.');
  };
  table.decimalComma = separator == ';' && std::ranges::none_of(table.rows, [&](const CsvRow &row) {
                         return std::ranges::any_of(row.cells, hasPointFraction);
                       });
  return table;
}

} // namespace tilegemm::bench

// Tables as spreadsheets save them.
#pragma once

#include "tilegemm/Support/Result.h"

#include <vector>

namespace tilegemm::bench {

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells;
};

struct CsvTable {
  std::vector<std::string> columns; ///< In lower case.
  std::vector<CsvRow> rows;
  bool decimalComma = false;

  bool has(std::string_view column) const;
  /// Empty if the table or the row lacks the column.
  std::string cell(const CsvRow &row, std::string_view column) const;
  /// Takes thousands separators, exponents and, in a file divided by semicolons, decimal commas.
  Result<double> number(const CsvRow &row, std::string_view column) const;
};

/// Takes UTF-8 or UTF-16 with a byte order mark, any line ending, quoted cells, and commas,
/// semicolons or tabs between cells. Blank rows and the spaces around a cell are dropped.
Result<CsvTable> parseCsv(std::string_view text);

std::string toLower(std::string text);

} // namespace tilegemm::bench

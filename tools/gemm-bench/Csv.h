// Tables as spreadsheets save them.
#pragma once

#include "tilegemm/Support/Result.h"

#include <map>
#include <span>
#include <vector>

namespace tilegemm::bench {

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells;
};

class CsvTable {
public:
  /// Takes UTF-8 with any line ending, quoted cells, and commas, semicolons or tabs between cells.
  /// The header is the first row that names all of `required`; what is above it is dropped. So are
  /// blank rows, comments, repeats of the header and the spaces around a cell. `rule` ends the
  /// message if there is no header.
  static Result<CsvTable> parse(std::string_view text, std::span<const char *const> required,
                                std::string_view rule);

  static bool hasHeader(std::string_view text, std::span<const char *const> required);

  /// `Peer Us`, `peer-us` and `Peer (µs)` all name the column `peer_us`.
  std::span<const size_t> placesOf(std::string_view column) const;

  /// Empty if the table or the row lacks the column.
  std::string cell(const CsvRow &row, std::string_view column) const;

  std::vector<CsvRow> rows;
  char separator = ',';

private:
  void nameColumns(const CsvRow &header);
  Result<> addRows(const CsvRow &header, std::span<const CsvRow> below);

  std::map<std::string, std::vector<size_t>> placesByKey;
};

} // namespace tilegemm::bench

// Numbers in a table, whose decimal mark may be a point or a comma. The other of the two may then
// divide thousands, so 1.234 alone can be read two ways.
#pragma once

#include "Csv.h"

#include <optional>
#include <set>

namespace tilegemm::bench {

struct NumberColumn {
  std::string_view name;
  bool isWhole;
};

class CsvNumbers {
public:
  /// Learns the decimal mark from those cells of `columns` that can be read only one way.
  CsvNumbers(const CsvTable &table, std::span<const NumberColumn> columns);

  /// Empty if the cell is no number, and an error if it could be either of two.
  Result<std::optional<double>> read(const CsvRow &row, const NumberColumn &column) const;

private:
  struct Readings {
    std::optional<double> withPoint, withComma;
  };

  Readings readingsOf(const std::string &cell, bool isWhole) const;
  std::optional<char> decimalMarkFor(const std::string &cell, bool isWhole) const;
  Result<> verifyUndivided(const CsvRow &row, std::string_view column) const;

  const CsvTable &table;
  std::set<char> marksSeen;
};

} // namespace tilegemm::bench

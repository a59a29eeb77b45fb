// Reads the cells that files of products and files of layers both have.
#pragma once

#include "CsvNumbers.h"
#include "Workload.h"

namespace tilegemm::bench {

template <typename Entry, size_t Size>
Result<Entry> lookUp(const std::array<Entry, Size> &entries, std::string_view name,
                     std::string_view what) {
  std::string allowed;
  for (const Entry &entry : entries) {
    if (entry.name == name)
      return entry;
    allowed += concat(allowed.empty() ? "" : ", ", entry.name);
  }
  return fail(what, " is '", name, "'; allowed: ", allowed);
}

class Cells {
public:
  Cells(const CsvTable &table, const CsvNumbers &numbers, const CsvRow &row)
      : table(table), numbers(numbers), row(row) {}

  /// A column that is named twice may not say two things.
  Result<> verifyOneValueEach(std::span<const char *const> columns) const;

  /// In lower case.
  std::string word(std::string_view column, const char *otherwise) const;
  Result<> readSize(std::string_view column, int64_t most, int64_t &size) const;
  Result<Heading> readHeading(const std::string &defaultName, double flops) const;
  /// From `a_type`, `b_type` and `scaling`.
  Result<> readOperands(const char *defaultScaling, Operand &a, Operand &b) const;
  /// BF16 if the cell is empty.
  Result<ElementType> floatType(std::string_view column) const;
  Result<> readBiasType(std::optional<ElementType> &type) const;

private:
  Result<std::optional<double>> readPeerTime(double flops) const;

  const CsvTable &table;
  const CsvNumbers &numbers;
  const CsvRow &row;
};

/// `read` makes a row of its cells.
template <typename Work>
Result<std::vector<RowOf<Work>>> readRows(const CsvTable &table,
                                          std::span<const NumberColumn> numberColumns,
                                          Result<RowOf<Work>> (*read)(const Cells &)) {
  const CsvNumbers numbers(table, numberColumns);
  std::vector<RowOf<Work>> rows;
  for (const CsvRow &cells : table.rows) {
    Result<RowOf<Work>> row = read(Cells(table, numbers, cells));
    if (!row)
      return fail("line ", cells.line, ": ", row.error().message);
    rows.push_back(std::move(*row));
  }
  return rows;
}

} // namespace tilegemm::bench

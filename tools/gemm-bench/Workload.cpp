#include "Workload.h"

#include "CsvNumbers.h"
#include "Text.h"
#include "tilegemm/Ops/Matmul/Names.h"

#include <algorithm>
#include <cmath>

namespace tilegemm::bench {
namespace {

constexpr std::array kColumns{"name",     "kind",       "groups",     "m",       "n",
                              "k",        "a_type",     "b_type",     "scaling", "layout",
                              "out_type", "bias_type",  "accumulate", "target",  "peer",
                              "peer_us",  "peer_tflops"};
constexpr std::array kRequiredColumns{"m", "n", "k"};
constexpr std::array<NumberColumn, 6> kNumberColumns{{{"m", true},
                                                      {"n", true},
                                                      {"k", true},
                                                      {"groups", true},
                                                      {"peer_us", false},
                                                      {"peer_tflops", false}}};

/// The host keeps a label for each row, and copies of them.
constexpr int64_t kMostLabelledRows = int64_t{1} << 26;

struct KindName {
  std::string_view name;
  GroupKind kind;
};
constexpr std::array<KindName, 5> kKinds{{{"dense", GroupKind::Dense},
                                          {"grouped_offsets", GroupKind::Offsets},
                                          {"grouped_contiguous", GroupKind::Indices},
                                          {"grouped_masked", GroupKind::Masked},
                                          {"grouped_k", GroupKind::KOffsets}}};

struct Blocks {
  std::string_view name;
  int aRows, bRows, k;
};
constexpr std::array<Blocks, 5> kBlocks{{{"per_tensor", kWholeAxis, kWholeAxis, kWholeAxis},
                                         {"per_token_per_channel", 1, 1, kWholeAxis},
                                         {"1x128_128x128", 1, 128, 128},
                                         {"1x128", 1, 1, 128},
                                         {"1x32", 1, 1, 32}}};

struct Answer {
  std::string_view name;
  bool isYes;
};
constexpr std::array<Answer, 6> kAnswers{
    {{"yes", true}, {"true", true}, {"1", true}, {"no", false}, {"false", false}, {"0", false}}};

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

/// A scale type, then the name of its blocks.
Result<> addScales(const std::string &scaling, Workload &workload) {
  if (scaling == "none")
    return {};
  size_t split = scaling.find('_');
  auto type = parseName<ElementType>(scaling.substr(0, split), "the type in scaling");
  TILEGEMM_TRY(type);
  auto blocks = lookUp(kBlocks, scaling.substr(split + 1), "the block in scaling");
  TILEGEMM_TRY(blocks);
  workload.a.scale = Scale{.type = *type, .rowBlock = blocks->aRows, .kBlock = blocks->k};
  workload.b.scale = Scale{.type = *type, .rowBlock = blocks->bRows, .kBlock = blocks->k};
  return {};
}

class RowReader {
public:
  RowReader(const CsvTable &table, const CsvNumbers &numbers, const CsvRow &row)
      : table(table), numbers(numbers), row(row) {}

  Result<Row> read() const {
    Workload workload;
    TILEGEMM_TRY(readSize("m", kMaxExtent, workload.m));
    TILEGEMM_TRY(readSize("n", kMaxExtent, workload.n));
    TILEGEMM_TRY(readSize("k", kMaxExtent, workload.k));
    if (!word("groups", "").empty())
      TILEGEMM_TRY(readSize("groups", kMaxGroups, workload.groups));
    auto microseconds = readPeerTime(workload);
    TILEGEMM_TRY(microseconds);
    std::string name = table.cell(row, "name");
    return Row{.name = name.empty() ? concat(workload.m, "x", workload.n, "x", workload.k) : name,
               .target = word("target", ""),
               .peer = table.cell(row, "peer"),
               .peerMicroseconds = *microseconds,
               .workload = withFormats(workload)};
  }

private:
  std::string word(std::string_view column, const char *otherwise) const {
    std::string text = toLower(table.cell(row, column));
    return text.empty() ? otherwise : text;
  }

  Result<> readSize(std::string_view column, int64_t most, int64_t &size) const {
    auto number = numbers.read(row, {column, /*isWhole=*/true});
    TILEGEMM_TRY(number);
    double value = number->value_or(0);
    if (value < 1 || value > static_cast<double>(most) || value != std::floor(value))
      return fail(column, " is '", table.cell(row, column), "'; allowed: a whole number from 1 to ",
                  most);
    size = static_cast<int64_t>(value);
    return {};
  }

  Result<std::optional<double>> readPeerTime(const Workload &workload) const {
    for (std::string_view column : {"peer_us", "peer_tflops"}) {
      if (table.cell(row, column).empty())
        continue;
      auto number = numbers.read(row, {column, /*isWhole=*/false});
      TILEGEMM_TRY(number);
      double value = number->value_or(0);
      if (value <= 0)
        return fail(column, " is '", table.cell(row, column),
                    "'; allowed: a number above 0, or nothing");
      return column == "peer_us" ? value : workload.flops() / value / 1e6;
    }
    return std::nullopt;
  }

  Result<Workload> withFormats(Workload workload) const {
    auto kind = lookUp(kKinds, word("kind", "dense"), "kind");
    TILEGEMM_TRY(kind);
    workload.kind = kind->kind;
    if (workload.kind == GroupKind::Dense && workload.groups != 1)
      return fail("groups is ", workload.groups, "; allowed for a dense row: 1");
    if (int64_t rows = workload.m + workload.groups * (kLabelBlockRows - 1);
        workload.kind == GroupKind::Indices && rows > kMostLabelledRows)
      return fail("m with each group's padding is up to ", rows, " rows; allowed for ", kind->name,
                  ": at most ", kMostLabelledRows);
    for (auto [column, operand] : {std::pair{"a_type", &workload.a}, {"b_type", &workload.b}}) {
      std::string name = word(column, "e4m3");
      auto type = parseName<ElementType>(name, column);
      if (!type || *type > ElementType::E2M1)
        return fail(column, " is '", name, "'; allowed: e4m3, e5m2, e2m1");
      operand->type = *type;
    }
    TILEGEMM_TRY(addScales(word("scaling", "f32_per_tensor"), workload));
    auto layout = parseName<Layout>(word("layout", "nt"), "layout");
    TILEGEMM_TRY(layout);
    workload.layout = *layout;
    TILEGEMM_TRY(readEpilogue(workload));
    return workload;
  }

  Result<ElementType> floatType(std::string_view column) const {
    using enum ElementType;
    std::string name = word(column, "bf16");
    for (ElementType type : {BF16, F16, F32})
      if (nameOf(type) == name)
        return type;
    return fail(column, " is '", name, "'; allowed: bf16, f16, f32");
  }

  Result<> readEpilogue(Workload &workload) const {
    auto outType = floatType("out_type");
    TILEGEMM_TRY(outType);
    workload.outType = *outType;
    if (word("bias_type", "none") != "none") {
      auto biasType = floatType("bias_type");
      TILEGEMM_TRY(biasType);
      workload.biasType = *biasType;
    }
    auto accumulate = lookUp(kAnswers, word("accumulate", "no"), "accumulate");
    TILEGEMM_TRY(accumulate);
    workload.accumulate = accumulate->isYes;
    return {};
  }

  const CsvTable &table;
  const CsvNumbers &numbers;
  const CsvRow &row;
};

/// A column that is named twice may not say two things.
Result<> verifyOneValueEach(const CsvTable &table, const CsvRow &row) {
  for (const char *column : kColumns)
    for (size_t place : table.placesOf(column)) {
      if (place >= row.cells.size())
        break;
      if (!row.cells[place].empty() && row.cells[place] != table.cell(row, column))
        return fail(column, " is both '", table.cell(row, column), "' and '", row.cells[place],
                    "'; allowed: one column of that name");
    }
  return {};
}

} // namespace

Result<std::vector<Row>> parseWorkloads(std::string_view csv) {
  auto table = CsvTable::parse(csv, kRequiredColumns, "m, n and k are required");
  TILEGEMM_TRY(table);
  CsvNumbers numbers(*table, kNumberColumns);
  std::vector<Row> rows;
  for (const CsvRow &cells : table->rows) {
    auto row = verifyOneValueEach(*table, cells).and_then([&] {
      return RowReader(*table, numbers, cells).read();
    });
    if (!row)
      return fail("line ", cells.line, ": ", row.error().message);
    rows.push_back(std::move(*row));
  }
  return rows;
}

double rooflineMicroseconds(const Workload &workload, const Target &target) {
  const MmaAtom &atom = target.atom;
  int aBits = bitWidth(workload.a.type), bBits = bitWidth(workload.b.type);
  double flopsPerNs = 2.0 * atom.rows * atom.rows * atom.k * target.simdsPerUnit *
                      target.computeUnits * target.clockGHz /
                      (aBits + bBits == 8 ? atom.cycles4Bit : atom.cycles8Bit);
  auto m = static_cast<double>(workload.m), n = static_cast<double>(workload.n);
  auto k = static_cast<double>(workload.k), groups = static_cast<double>(workload.groups);
  bool alongK = workload.kind == GroupKind::KOffsets;
  double weights = alongK ? 1 : std::min(groups, m), outputs = alongK ? groups : 1;
  int outBits = bitWidth(workload.outType) * (workload.accumulate ? 2 : 1);
  double bytes = (k * (m * aBits + weights * n * bBits) + outputs * m * n * outBits) / 8;
  return std::max(workload.flops() / flopsPerNs, bytes / target.memoryBytesPerNs) / 1000;
}

} // namespace tilegemm::bench

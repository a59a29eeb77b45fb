#include "Workload.h"

#include "Cells.h"
#include "Routing.h"
#include "tilegemm/Ops/Matmul/Names.h"

#include <algorithm>

namespace tilegemm::bench {
namespace {

constexpr std::array kColumns{"name",     "kind",        "groups",     "m",       "n",
                              "k",        "a_type",      "b_type",     "scaling", "layout",
                              "out_type", "bias_type",   "accumulate", "target",  "peer",
                              "peer_us",  "peer_tflops", "routing"};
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

struct Answer {
  std::string_view name;
  bool isYes;
};
constexpr std::array<Answer, 6> kAnswers{
    {{"yes", true}, {"true", true}, {"1", true}, {"no", false}, {"false", false}, {"0", false}}};

Result<> readEpilogue(const Cells &cells, Workload &workload) {
  auto outType = cells.floatType("out_type");
  TILEGEMM_TRY(outType);
  workload.outType = *outType;
  TILEGEMM_TRY(cells.readBiasType(workload.biasType));
  auto accumulate = lookUp(kAnswers, cells.word("accumulate", "no"), "accumulate");
  TILEGEMM_TRY(accumulate);
  workload.accumulate = accumulate->isYes;
  return {};
}

Result<Workload> withFormats(const Cells &cells, Workload workload, const Heading &heading) {
  auto kind = lookUp(kKinds, cells.word("kind", "dense"), "kind");
  TILEGEMM_TRY(kind);
  workload.kind = kind->kind;
  if (workload.kind == GroupKind::Dense && workload.groups != 1)
    return fail("groups is ", workload.groups, "; allowed for a dense row: 1");
  if (int64_t rows = workload.m + workload.groups * (kLabelBlockRows - 1);
      workload.kind == GroupKind::Indices && rows > kMostLabelledRows)
    return fail("m with each group's padding is up to ", rows, " rows; allowed for ", kind->name,
                ": at most ", kMostLabelledRows);
  TILEGEMM_TRY(cells.readOperands("f32_per_tensor", workload.a, workload.b));
  auto layout = parseName<Layout>(cells.word("layout", "nt"), "layout");
  TILEGEMM_TRY(layout);
  workload.layout = *layout;
  TILEGEMM_TRY(readEpilogue(cells, workload));
  // Peers publish their times for equal groups.
  auto routing = lookUp(
      kRoutings, cells.word("routing", heading.peerMicroseconds ? "equal" : "skewed"), "routing");
  TILEGEMM_TRY(routing);
  workload.routing = routing->routing;
  return workload;
}

Result<Row> readRow(const Cells &cells) {
  TILEGEMM_TRY(cells.verifyOneValueEach(kColumns));
  Workload workload;
  TILEGEMM_TRY(cells.readSize("m", kMaxExtent, workload.m));
  TILEGEMM_TRY(cells.readSize("n", kMaxExtent, workload.n));
  TILEGEMM_TRY(cells.readSize("k", kMaxExtent, workload.k));
  if (!cells.word("groups", "").empty())
    TILEGEMM_TRY(cells.readSize("groups", kMaxGroups, workload.groups));
  const Result<Heading> heading =
      cells.readHeading(concat(workload.m, "x", workload.n, "x", workload.k), workload.flops());
  TILEGEMM_TRY(heading);
  return Row{*heading, withFormats(cells, workload, *heading)};
}

} // namespace

Result<std::vector<Row>> parseWorkloads(std::string_view csv) {
  auto table = CsvTable::parse(csv, kProductColumns, "m, n and k are required");
  TILEGEMM_TRY(table);
  return readRows(*table, kNumberColumns, readRow);
}

double peakFlopsPerNs(const Target &target, ElementType a, ElementType b) {
  const MmaAtom &atom = target.atom;
  return 2.0 * atom.rows * atom.rows * atom.k * target.simdsPerUnit * target.computeUnits *
         target.clockGHz /
         (bitWidth(a) + bitWidth(b) == 8 ? atom.cycles4Bit
                                         : atom.cycles8Bit * std::max(bitWidth(a) / 8, 1));
}

double rooflineMicroseconds(const Workload &workload, const Target &target) {
  int aBits = bitWidth(workload.a.type), bBits = bitWidth(workload.b.type);
  double flopsPerNs = peakFlopsPerNs(target, workload.a.type, workload.b.type);
  auto m = static_cast<double>(workload.m), n = static_cast<double>(workload.n);
  auto k = static_cast<double>(workload.k), groups = static_cast<double>(workload.groups);
  bool alongK = workload.kind == GroupKind::KOffsets;
  const auto used = std::ranges::count_if(drawSizes(workload.m, workload.groups, workload.routing),
                                          [](int64_t rows) { return rows > 0; });
  double weights = alongK ? 1 : static_cast<double>(used), outputs = alongK ? groups : 1;
  int outBits = bitWidth(workload.outType) * (workload.accumulate ? 2 : 1);
  double bytes = (k * (m * aBits + weights * n * bBits) + outputs * m * n * outBits) / 8;
  return std::max(workload.flops() / flopsPerNs, bytes / target.memoryBytesPerNs) / 1000;
}

} // namespace tilegemm::bench

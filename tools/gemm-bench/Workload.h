// One row of a workloads file.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <string>
#include <vector>

namespace tilegemm::bench {

/// How rows are dealt out to groups: evenly, by chance, or by chance with a popularity that is
/// log-normal with a sigma of 0.8.
enum class Routing : uint8_t { Equal, Uniform, Skewed };

struct RoutingName {
  std::string_view name;
  Routing routing;
};
inline constexpr std::array<RoutingName, 3> kRoutings{
    {{"equal", Routing::Equal}, {"uniform", Routing::Uniform}, {"skewed", Routing::Skewed}}};

struct Workload {
  GroupKind kind = GroupKind::Dense;
  int64_t groups = 1;
  int64_t m = 0; ///< The valid rows of all groups; for `KOffsets`, of each.
  int64_t n = 0;
  int64_t k = 0; ///< For `KOffsets`, of all groups.
  Operand a, b;
  Layout layout = Layout::NT;
  ElementType outType = ElementType::BF16;
  std::optional<ElementType> biasType;
  bool accumulate = false;
  Routing routing = Routing::Equal;

  double flops() const {
    return 2.0 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  }
};

/// What a report needs of any row.
struct Heading {
  std::string name;
  std::string target; ///< Empty for any.
  std::string peer;
  std::optional<double> peerMicroseconds;
  double flops = 0;
};

template <typename Work>
struct RowOf : Heading {
  /// A kind, type or scaling that this version lacks leaves the other rows to run.
  Result<Work> workload;
};
using Row = RowOf<Workload>;

/// Those that the header must name.
inline constexpr std::array kProductColumns{"m", "n", "k"};

/// Takes UTF-8. Refuses a file that is malformed, or whose sizes are not whole numbers in range.
Result<std::vector<Row>> parseWorkloads(std::string_view csv);

double peakFlopsPerNs(const Target &target, ElementType a, ElementType b);

/// The least time that the chip's published peaks allow, if each operand that is used is read once.
double rooflineMicroseconds(const Workload &workload, const Target &target);

} // namespace tilegemm::bench

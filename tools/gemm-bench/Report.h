// The results, as a table, as JSON and as a plot.
#pragma once

#include "Workload.h"

#include <span>

namespace tilegemm::bench {

struct Timing {
  double microseconds = 0;
  bool measured = false;
  std::string config;
  std::string model; ///< For a modelled time, the model's account of it as a JSON object.
  /// For a layer: each of its launches alone, under the name of its step.
  std::vector<Timing> launches;
  std::string step;
  int64_t workspaceBytes = 0;
};

struct Outcome {
  Heading row;
  Result<Timing> timing; ///< Or why the row was skipped.
  double rooflineMicroseconds = 0;
  /// After a search: the time of the cost model's choice, and of every config that passed its
  /// check.
  std::optional<double> untunedMicroseconds;
  std::vector<std::pair<std::string, double>> candidates;
};

/// The table is printed a row at a time, since a row can take seconds.
class Table {
public:
  explicit Table(std::span<const Heading> rows);

  std::string header() const;
  std::string line(const Outcome &outcome) const;
  static std::string footer(std::span<const Outcome> outcomes);

private:
  int nameWidth = 4, peerWidth = 4;
};

std::string toJson(std::span<const Outcome> outcomes, const Target &target);

/// Bars for each row: our speed and the peer's, as shares of the roofline.
std::string toSvg(std::span<const Outcome> outcomes, const Target &target);

} // namespace tilegemm::bench

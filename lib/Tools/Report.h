// What the emulator counted in one launch, set against what the problem needs.
#pragma once

#include "tilegemm/Runtime/Kernel.h"
#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {

struct Report {
  std::string json;
  std::string table;
};

/// `counts` is the emulator's report, or empty if there was nothing to launch. `call` is a
/// matmul whose tensors are in host memory, or null for another kernel.
Result<Report> makeReport(std::string_view counts, const Kernel &kernel, const Description *call);

/// The reports of a layer's launches, each with its step's name, as one.
Report joinReports(std::span<const std::pair<std::string_view, Report>> steps);

/// The warnings in the emulator's report.
std::vector<std::string> warningsIn(std::string_view counts);

} // namespace tilegemm

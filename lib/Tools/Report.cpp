#include "Report.h"

#include "Products.h"

#include <nlohmann/json.hpp>

#include <iomanip>
#include <set>

namespace tilegemm {
namespace {

using Json = nlohmann::json;

/// The least that any kernel must do for a call.
struct Minimum {
  int64_t bytesRead = 0, bytesWritten = 0, flops = 0;
};

/// A scale that covers all rows is left out: it is a few bytes, and groups may share it.
int64_t operandBytes(const Operand &operand, int64_t rows, int64_t k) {
  int64_t bytes = rows * k * bitWidth(operand.type) / 8;
  if (const auto &scale = operand.scale; scale && scale->rowBlock != kWholeAxis && k > 0)
    bytes += ceilDiv(rows, scale->rowBlock) * bitWidth(scale->type) / 8 *
             (scale->kBlock == kWholeAxis ? 1 : ceilDiv(k, scale->kBlock));
  return bytes;
}

/// A row that `a_rows` names many times need be read only once.
int64_t distinctRowsOfA(const Description &call, const std::vector<Product> &products) {
  const Tensor &a = call.binding["a"].view;
  std::set<std::pair<int64_t, int64_t>> rows;
  for (const Product &product : products)
    for (int64_t row = product.firstRow; row < product.firstRow + product.rows; ++row)
      if (const int64_t source = sourceRow(call, product.group, row);
          source >= 0 && source < a.shape[a.rank - 2])
        rows.emplace(a.rank == 3 ? product.group : 0, source);
  return std::ssize(rows);
}

Minimum minimumFor(const Description &call) {
  const Problem &problem = call.problem;
  Minimum minimum;
  std::set<int64_t> groupsRead;
  const std::vector<Product> products = productsOf(call);
  const std::vector<TensorSpec> tensors = tensorsOf(problem);
  const bool sharesRows = problem.gathers() && !hasLaunchK(problem.kind);
  if (sharesRows)
    minimum.bytesRead = operandBytes(problem.a, distinctRowsOfA(call, products), problem.k);
  for (const Product &product : products) {
    minimum.flops += 2 * product.rows * problem.n * product.k;
    for (const TensorSpec &tensor : tensors)
      if (tensor.access != Access::Read)
        minimum.bytesWritten += product.rows * rowBytes(call.binding[tensor.name].view);
    if (!sharesRows)
      minimum.bytesRead += operandBytes(problem.a, product.rows, product.k);
    if (!groupsRead.insert(product.group).second)
      continue;
    minimum.bytesRead += operandBytes(problem.b, problem.n, product.k);
    if (problem.biasType && (groupsRead.size() == 1 || call.binding["bias"].groupStride))
      minimum.bytesRead += problem.n * bitWidth(*problem.biasType) / 8;
  }
  if (problem.accumulate)
    minimum.bytesRead += minimum.bytesWritten;
  return minimum;
}

void addMatmul(Json &report, const MatmulKernel &kernel, const Description &call) {
  const Minimum minimum = minimumFor(call);
  report["config"] = configName(kernel.config);
  report["problem"] = Json::parse(toJson(kernel.problem));
  report["sizes"] = {{"m", call.sizes.m}, {"k", call.sizes.k}, {"groups", call.sizes.groups}};
  report["global"]["minimum_bytes_read"] = minimum.bytesRead;
  report["global"]["minimum_bytes_written"] = minimum.bytesWritten;
  report["matrix"]["minimum_flops"] = minimum.flops;
}

class Table {
public:
  explicit Table(const Json &report) : report(report) {}

  std::string render() {
    line("kernel", report.value("kernel", ""));
    line("counted on", "the ", report.value("target", ""), " emulator");
    if (!report.value("launched", false)) {
      line("workgroups", "none: the result has no rows");
      return text.str();
    }
    line("workgroups", count("/grid/0"), " of ", count("/block/0"), " threads, ",
         count("/matrix/active_workgroups"), " with work");
    line("registers", count("/registers/vgprs"), " VGPRs, ", count("/registers/agprs"), " AGPRs, ",
         count("/registers/sgprs"), " SGPRs; ", count("/scratch_bytes"), " bytes of scratch");
    line("LDS", count("/lds_bytes"), " bytes; bank conflicts take ", count("/lds/conflict_cycles"),
         " of ", count("/lds/cycles"), " cycles");
    line("occupancy", count("/occupancy/waves_per_simd"), " waves per SIMD, ",
         count("/occupancy/workgroups_per_cu"), " workgroups per CU (limited by ",
         report.value(Json::json_pointer("/occupancy/limited_by"), ""), ")");
    line("instructions", count("/instructions/total"));
    Json classes = report.value(Json::json_pointer("/instructions/by_class"), Json::object());
    for (const auto &item : classes.items())
      line("  " + item.key(), item.value().get<int64_t>());
    against("bytes read", "/global/bytes_read", "/global/minimum_bytes_read");
    against("bytes written", "/global/bytes_written", "/global/minimum_bytes_written");
    against("matrix flops", "/matrix/flops", "/matrix/minimum_flops");
    return text.str();
  }

private:
  int64_t count(const char *path) const {
    return report.value(Json::json_pointer(path), int64_t{0});
  }

  template <typename... Parts>
  void line(const std::string &label, const Parts &...parts) {
    text << std::left << std::setw(15) << label << concat(parts...) << "\n";
  }

  void against(const char *label, const char *counted, const char *least) {
    if (count(least) == 0)
      return line(label, count(counted));
    line(label, count(counted), " (", std::fixed, std::setprecision(2),
         static_cast<double>(count(counted)) / static_cast<double>(count(least)),
         " times the minimum of ", count(least), ")");
  }

  const Json &report;
  std::ostringstream text;
};

} // namespace

Result<Report> makeReport(std::string_view counts, const Kernel &kernel, const Description *call) {
  const KernelManifest &manifest = kernel.manifest();
  Json report = counts.empty()
                    ? Json{{"version", 1}, {"kernel", manifest.kernel}, {"target", manifest.target}}
                    : Json::parse(counts, nullptr, /*allow_exceptions=*/false);
  if (!report.is_object())
    return fail("the emulator's report is not a JSON object");
  report["source"] = "counted";
  report["launched"] = !counts.empty();
  if (call)
    addMatmul(report, *kernel.matmul(), *call);
  return Report{report.dump(1) + "\n", Table(report).render()};
}

Report joinReports(std::span<const std::pair<std::string_view, Report>> steps) {
  Json whole{{"version", 1}, {"source", "counted"}, {"launches", Json::array()}};
  std::string table;
  for (const auto &[name, report] : steps) {
    whole["launches"].emplace_back(Json::parse(report.json))["step"] = name;
    table += concat(table.empty() ? "" : "\n", "== ", name, " ==\n", report.table);
  }
  return {whole.dump(1) + "\n", table};
}

std::vector<std::string> warningsIn(std::string_view counts) {
  // The report lists every instruction. Parsing all of that would slow down each run.
  size_t start = counts.rfind("\"warnings\"");
  start = start == std::string_view::npos ? start : counts.find('[', start);
  if (start == std::string_view::npos)
    return {};
  Json list;
  std::istringstream(std::string(counts.substr(start))) >> list;
  return list.get<std::vector<std::string>>();
}

} // namespace tilegemm

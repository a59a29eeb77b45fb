#include "Benchmark.h"

#include "OutputFile.h"
#include "Progress.h"
#include "Text.h"
#include "Tuner.h"
#include "TuningFile.h"
#include "tilegemm/Chips/Machine.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <algorithm>
#include <atomic>
#include <iostream>

namespace tilegemm::bench {
namespace {

class Benchmark {
public:
  explicit Benchmark(const Options &options) : options(options) {}

  Result<> run() {
    TILEGEMM_TRY(open());
    auto rows = readRows();
    TILEGEMM_TRY(rows);
    Table table(*rows);
    TILEGEMM_TRY(print(describeSource() + "\n" + table.header()));

    std::vector<Outcome> outcomes;
    for (const Row &row : *rows) {
      Outcome &outcome = outcomes.emplace_back(Outcome{.row = row});
      outcome.timing = row.workload.and_then([&](const Workload &) { return timeRow(outcome); });
      if (!outcome.timing && outcome.timing.error().kind == Error::Kind::KernelFault)
        return tl::unexpected(Error{concat(row.name, ": ", outcome.timing.error().message),
                                    Error::Kind::KernelFault});
      // Saving after each row keeps the work of a search that is interrupted.
      if (options.tune && outcome.timing)
        TILEGEMM_TRY(addToTuningFile(options.tuningFile, tuned));
      TILEGEMM_TRY(print(table.line(outcome)));
    }
    TILEGEMM_TRY(print(Table::footer(outcomes)));
    if (options.tune && std::filesystem::is_regular_file(options.tuningFile))
      TILEGEMM_TRY(
          print("To use these configs, set TILEGEMM_TUNING_FILE=" + options.tuningFile + "\n"));
    return writeResults(outcomes);
  }

private:
  Result<> print(std::string_view text) const {
    return printBeside({options.json, options.plot, options.tuningFile}, text);
  }

  /// The JSON appears only once the plot has, and the plot only if the JSON can.
  Result<> writeResults(std::span<const Outcome> outcomes) const {
    OutputFile json(options.json);
    if (!options.json.empty())
      TILEGEMM_TRY(json.append(toJson(outcomes, target())));
    if (!options.plot.empty())
      TILEGEMM_TRY(writeOutput(options.plot, toSvg(outcomes, target())));
    return options.json.empty() ? Result<>() : json.commit();
  }

  const Target &target() const { return *chip; }
  const DeviceInfo &device() const { return (*driver)->info(); }

  /// Fails before the long part, if it is going to.
  Result<> open() {
    for (const std::string &path : {options.json, options.plot})
      if (!path.empty())
        TILEGEMM_TRY(OutputFile::verifyWritable(path));
    if (options.tune)
      TILEGEMM_TRY(verifyTuningFile(options.tuningFile));
    else
      TILEGEMM_TRY(tuningTable());
    driver = openDriver(options.device, options.target);
    // A chip that is neither here nor modelled gives skipped rows, unless a device was asked for.
    if (!driver && (options.device != TileGemmDeviceAuto || options.target.empty()))
      return tl::unexpected(driver.error());
    chip = driver ? device().target : *findTarget(options.target);
    return {};
  }

  Result<std::string> decode(const std::string &bytes) const {
    if (!options.encoding.empty())
      return toUtf8(bytes, options.encoding);
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) // A byte order mark.
      return toUtf8(bytes, "UTF-16");
    std::string text = withValidUtf8(bytes);
    if (text != bytes || text.find('\0') != std::string::npos)
      std::cerr << "gemm-bench: warning: " << options.workloads
                << " is not UTF-8 text; name its encoding, as in --encoding=cp1252\n";
    return text;
  }

  Result<std::vector<Row>> readRows() const {
    auto bytes = readFile(options.workloads);
    TILEGEMM_TRY(bytes);
    auto rows = decode(*bytes).and_then(parseWorkloads);
    if (!rows)
      return fail(options.workloads, ": ", printable(rows.error().message));
    std::erase_if(*rows, [&](const Row &row) {
      auto isInName = [&](const std::string &part) {
        return row.name.find(part) != std::string::npos;
      };
      return (!row.target.empty() && row.target != target().name) ||
             (!options.only.empty() && std::ranges::none_of(options.only, isInName));
    });
    if (rows->empty())
      std::cerr << "gemm-bench: warning: " << options.workloads << " has no row for "
                << target().name << (options.only.empty() ? "\n" : " that --only matches\n");
    return rows;
  }

  std::string describeSource() const {
    if (!driver)
      return concat("Nothing here can run or model ", target().name, ".");
    if (!device().emulator)
      return concat("Measured on ", device().description, ".");
    return concat("Modelled for ", target().name, " from its machine code; nothing runs on a GPU.",
                  machineOf(target()).calibrated ? "" : " This chip's model is uncalibrated.");
  }

  Result<Timing> timeRow(Outcome &outcome) {
    TILEGEMM_TRY(driver);
    const Workload &workload = *outcome.row.workload;
    outcome.rooflineMicroseconds = rooflineMicroseconds(workload, target());
    Tensors tensors(workload, target(), options.prepared);
    Matmul matmul = tensors.matmul();
    matmul.config = options.config.c_str();
    matmul.workSplit = options.workSplit.c_str();
    TILEGEMM_TRY(describe(matmul));
    Timer timer(**driver, options.replays);
    TILEGEMM_TRY(timer.prepare(tensors));
    if (options.tune)
      return tune(matmul, timer, outcome);
    return obtainKernel(matmul, *driver).and_then([&](const ObtainedKernel &found) {
      return timer.time(*found.kernel);
    });
  }

  Result<Timing> tune(const Matmul &matmul, const Timer &timer, Outcome &outcome) {
    Description call = *describe(matmul);
    auto ranked = configRequest(matmul).and_then([&](const ConfigRequest &request) {
      return rankConfigs(call.problem, target(), call.sizes, request);
    });
    TILEGEMM_TRY(ranked);
    std::vector<KernelConfig> candidates = shortlist(*ranked, options.candidates);

    std::atomic<double> fractionDone = 0;
    Progress progress(
        concat("tuning ", printable(outcome.row.name), " over ", candidates.size(), " configs"),
        [&] { return fractionDone.load(); });
    Result<Timing> best = fail("no candidate could be compiled and gave the right result");
    KernelConfig fastest;
    for (const KernelConfig &config : candidates) {
      Result<Timing> timing =
          loadKernel(*driver, {call.problem, &target(), config}).and_then([&](const auto &kernel) {
            return checkKernel(*kernel, *outcome.row.workload, options.prepared).and_then([&] {
              return timer.time(*kernel);
            });
          });
      fractionDone = fractionDone + 1 / static_cast<double>(candidates.size());
      if (!timing) {
        std::cerr << "gemm-bench: warning: " << outcome.row.name << ": " << configName(config)
                  << " was rejected: " << timing.error().message << "\n";
        continue;
      }
      outcome.candidates.emplace_back(timing->config, timing->microseconds);
      if (config == candidates.front())
        outcome.untunedMicroseconds = timing->microseconds;
      if (best && best->microseconds <= timing->microseconds)
        continue;
      best = timing;
      fastest = config;
    }
    if (best)
      tuned.push_back({std::string(target().name), call.problem, call.sizes, fastest,
                       best->microseconds, best->measured});
    return best;
  }

  const Options &options;
  Result<std::shared_ptr<const Driver>> driver;
  const Target *chip = nullptr;
  std::vector<TunedConfig> tuned; ///< By this run.
};

} // namespace

Result<> runBenchmark(const Options &options) { return Benchmark(options).run(); }

} // namespace tilegemm::bench

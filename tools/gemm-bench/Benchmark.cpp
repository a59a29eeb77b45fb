#include "Benchmark.h"

#include "Layer/Projections.h"
#include "LayerTuner.h"
#include "OutputFile.h"
#include "Progress.h"
#include "Text.h"
#include "Tuner.h"
#include "TuningFile.h"
#include "tilegemm/Chips/Machine.h"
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
    const Result<std::string> text = readFile(options.workloads).and_then([&](const auto &bytes) {
      return decode(bytes).map_error([&](const Error &error) { return inFile(error); });
    });
    TILEGEMM_TRY(text);
    const bool areLayers = listsLayers(*text);
    if (const std::string &flag = areLayers ? options.productOnlyFlag : options.layerOnlyFlag;
        !flag.empty())
      return fail(flag, " applies to ", areLayers ? "products" : "layers", ", but ",
                  options.workloads, " lists ", areLayers ? "layers" : "products");
    return areLayers ? timeRows(parseLayers(*text)) : timeRows(parseWorkloads(*text));
  }

private:
  Error inFile(const Error &error) const {
    return {concat(options.workloads, ": ", printable(error.message))};
  }

  template <typename Work>
  Result<> timeRows(Result<std::vector<RowOf<Work>>> rows) {
    if (!rows)
      return tl::unexpected(inFile(rows.error()));
    select(*rows);
    Table table(std::vector<Heading>(rows->begin(), rows->end()));
    TILEGEMM_TRY(print(describeSource() + "\n" + table.header()));

    std::vector<Outcome> outcomes;
    for (const RowOf<Work> &row : *rows) {
      Outcome &outcome = outcomes.emplace_back(Outcome{.row = row});
      outcome.timing =
          row.workload.and_then([&](const Work &work) { return timeRow(work, outcome); });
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

  template <typename Work>
  void select(std::vector<RowOf<Work>> &rows) const {
    std::erase_if(rows, [&](const Heading &row) {
      auto isInName = [&](const std::string &part) {
        return row.name.find(part) != std::string::npos;
      };
      return (!row.target.empty() && row.target != target().name) ||
             (!options.only.empty() && std::ranges::none_of(options.only, isInName));
    });
    if (rows.empty())
      std::cerr << "gemm-bench: warning: " << options.workloads << " has no row for "
                << target().name << (options.only.empty() ? "\n" : " that --only matches\n");
  }

  std::string describeSource() const {
    if (!driver)
      return concat("Nothing here can run or model ", target().name, ".");
    if (!device().emulator)
      return concat("Measured on ", device().description, ".");
    return concat("Modelled for ", target().name, " from its machine code; nothing runs on a GPU.",
                  machineOf(target()).calibrated ? "" : " This chip's model is uncalibrated.");
  }

  Result<Timing> timeRow(Workload workload, Outcome &outcome) {
    TILEGEMM_TRY(driver);
    workload.routing = options.routing.value_or(workload.routing);
    outcome.rooflineMicroseconds = rooflineMicroseconds(workload, target());
    Tensors tensors(workload, target(), options.prepared);
    Matmul matmul = tensors.matmul();
    matmul.config = options.config.c_str();
    matmul.workSplit = options.workSplit.c_str();
    matmul.maxWorkgroups = options.maxWorkgroups;
    matmul.batchInvariant = options.batchInvariant;
    TILEGEMM_TRY(describe(matmul));
    Timer timer(**driver, options.replays, options.maxWorkgroups);
    TILEGEMM_TRY(timer.prepare(tensors));
    if (options.tune)
      return tune(workload, matmul, timer, outcome);
    return obtainKernel(matmul, *driver).and_then([&](const ObtainedKernel &found) {
      return timer.time(*found.kernel);
    });
  }

  Result<Timing> tune(const Workload &workload, const Matmul &matmul, const Timer &timer,
                      Outcome &outcome) {
    const Description call = *describe(matmul);
    const Result<Demand> demand = demandOf(matmul, call, target(), device().computeUnits);
    const Result<Choice> usual = selectKernel(matmul, target(), device().computeUnits);
    TILEGEMM_TRY(demand);
    TILEGEMM_TRY(usual);
    Result<Timing> best =
        search(*demand, call.sizes, countOf(call.problem.kind, call.sizes),
               configName(usual->config), outcome, [&](const KernelConfig &config) {
                 return loadKernel(*driver, {call.problem, &target(), config})
                     .and_then([&](const auto &kernel) {
                       return checkKernel(*kernel, workload, options.prepared).and_then([&] {
                         return timer.time(*kernel);
                       });
                     });
               });
    if (best && outcome.candidates.front().first == configName(usual->config))
      outcome.untunedMicroseconds = outcome.candidates.front().second;
    return best;
  }

  Result<Timing> timeRow(const Layer &layer, Outcome &outcome) {
    TILEGEMM_TRY(driver);
    HostLayer tensors = describeLayer(layer, target(), options.prepared);
    tensors.settings.batchInvariant = options.batchInvariant;
    LayerConfigs configs = options.layerConfigs;
    const Result<MoeDescription> described = describe(withConfigs(tensors, configs));
    TILEGEMM_TRY(described);
    Device opened(*driver);
    MoeKernels kernels(opened);
    LayerTimer timer(**driver, kernels, options.replays);
    TILEGEMM_TRY(timer.prepare(layer, tensors, options.routing.value_or(layer.routing)));
    outcome.rooflineMicroseconds = rooflineMicroseconds(layer, timer.usedExperts(), target());
    Result<Timing> untuned = timer.time(configs);
    if (!untuned || !options.tune || untuned->config == kDecodePathName)
      return untuned;

    outcome.untunedMicroseconds = untuned->microseconds;
    for (const MoeStep &step : stepsOf(described->problem, MoePath::Sorted)) {
      if (!std::holds_alternative<Problem>(step.kernel))
        continue;
      const Result<Demand> demand = demandOf(*described, step, target(), device().computeUnits);
      TILEGEMM_TRY(demand);
      const auto usual = std::ranges::find(untuned->launches, step.name, &Timing::step);
      std::string &tried = configs[std::ranges::find(kProjections, step.name, &Projection::name) -
                                   kProjections.begin()];
      const Result<Timing> best = search(
          *demand, demand->sizesAt(layer.tokens), layer.tokens, usual->config, outcome,
          [&](const KernelConfig &config) {
            tried = configName(config);
            return checkConfigs(kernels, target(), layer, options.prepared, configs, config.tileM)
                .and_then([&] { return timer.time(configs, step.name); });
          });
      TILEGEMM_TRY(best);
      tried = best->config;
    }
    return timer.time(configs);
  }

  /// Tries the usual config and the most promising others for one product, and keeps the fastest
  /// for the tuning file.
  Result<Timing> search(const Demand &demand, const Sizes &sizes, int64_t count,
                        const std::string &usual, Outcome &outcome,
                        const std::function<Result<Timing>(const KernelConfig &)> &checkAndTime) {
    Result<std::vector<KernelConfig>> ranked = demand.rank(count);
    TILEGEMM_TRY(ranked);
    if (const auto first = std::ranges::find(*ranked, usual, configName); first != ranked->end())
      std::rotate(ranked->begin(), first, first + 1);
    if (count > demand.mostWithWorkspace && !ranked->front().needsWorkspace())
      std::erase_if(*ranked, [](const KernelConfig &config) { return config.needsWorkspace(); });
    const std::vector<KernelConfig> candidates = shortlist(*ranked, options.candidates);
    std::atomic<double> fractionDone = 0;
    Progress progress(
        concat("tuning ", printable(outcome.row.name), " over ", candidates.size(), " configs"),
        [&] { return fractionDone.load(); });
    Result<Timing> best = fail("no candidate could be compiled and gave the right result");
    KernelConfig fastest;
    for (const KernelConfig &config : candidates) {
      Result<Timing> timing = checkAndTime(config);
      fractionDone = fractionDone + 1 / static_cast<double>(candidates.size());
      if (!timing) {
        std::cerr << "gemm-bench: warning: " << outcome.row.name << ": " << configName(config)
                  << " was rejected: " << timing.error().message << "\n";
        continue;
      }
      outcome.candidates.emplace_back(
          concat(timing->step, timing->step.empty() ? "" : ":", timing->config),
          timing->microseconds);
      if (best && best->microseconds <= timing->microseconds)
        continue;
      best = timing;
      fastest = config;
    }
    if (best)
      tuned.push_back({std::string(target().name), demand.problem, sizes, fastest,
                       best->microseconds, best->measured, demand.share});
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

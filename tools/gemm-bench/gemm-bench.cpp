#include "Benchmark.h"
#include "Cells.h"
#include "Text.h"
#include "ToolMain.h"
#include "tilegemm/Chips/Target.h"

#include <cstdlib>

using namespace tilegemm;

int main(int argc, char **argv) {
  CLI::App app("Times each row of a workloads file: with events on a GPU, else with the timing "
               "model.\nExit status: 0 success, 1 bad input, 2 bad usage, 3 a fault in a kernel.",
               "gemm-bench");
  setUp(app);
  bench::Options options;
  std::string device = "auto", routing;
  const std::vector<std::string> devices{"auto", "gpu", "emulator"}; // By TileGemmDeviceKind.
  app.add_option("workloads", options.workloads,
                 "A CSV file of products (m, n, k) or of layers (tokens, hidden, ...)")
      ->required();
  app.add_option("--encoding", options.encoding,
                 "Of the CSV file, such as cp1252 (default: UTF-8, or UTF-16 if marked so)");
  app.add_option("--target", options.target, "The chip (default: the GPU present, else gfx950)");
  app.add_option("--device", device, "auto measures on a matching GPU, else models")
      ->check(CLI::IsMember(devices));
  app.add_option("--json", options.json, "Write the results as JSON")->type_name("FILE");
  app.add_option("--plot", options.plot, "Draw the results as SVG")->type_name("FILE");
  app.add_option("--only", options.only, "Only rows whose name holds this text (repeatable)")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  app.add_option("--replays", options.replays, "Timed runs of each row on a GPU")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  CLI::Option *asStored = app.add_flag_callback(
      "--as-stored", [&] { options.prepared = bench::Prepared::Nothing; },
      "Do not shuffle weights and their scales");
  app.add_flag_callback(
         "--prepared-a-scales", [&] { options.prepared = bench::Prepared::WeightsAndAScales; },
         "Also give a's scales in the fastest order, as a quantiser can write them")
      ->excludes(asStored);
  app.add_option("--config", options.config, "A config name, whole or in part");
  app.add_option("--work-split", options.workSplit, "auto, tiles, walk, split-k or stream-k");
  app.add_option("--max-workgroups", options.maxWorkgroups, "As gemm-run's, for products")
      ->check(CLI::Range(1, 1 << 30));
  app.add_flag_callback(
      "--batch-invariant", [&] { options.batchInvariant = TileGemmSwitchOn; }, "As gemm-run's");
  app.add_option("--gate-up-config", options.layerConfigs[0], "As --config, for a layer's product");
  app.add_option("--down-config", options.layerConfigs[1], "Likewise");
  app.add_option("--routing", routing,
                 "How rows are dealt out to groups: equal (not for layers), uniform or skewed");
  CLI::Option *tune =
      app.add_flag("--tune", options.tune, "Check and time many configs, and save the fastest");
  app.add_option("--tuning-file", options.tuningFile,
                 "Add to this file (default: $TILEGEMM_TUNING_FILE, else tuning.json)")
      ->type_name("FILE")
      ->needs(tune);
  app.add_option("--candidates", options.candidates, "Configs to try for each row; 0 is all")
      ->check(CLI::Range(0, 1000000))
      ->capture_default_str()
      ->needs(tune);

  auto finish = [&] {
    auto refuseIfBad = [](const auto &result) {
      if (!result)
        throw CLI::ValidationError(result.error().message);
    };
    if (!options.encoding.empty())
      refuseIfBad(bench::toUtf8("", options.encoding));
    if (!options.target.empty())
      refuseIfBad(findTarget(options.target));
    refuseIfBad(parseConfigRequest(options.config, options.workSplit));
    for (const std::string &config : options.layerConfigs)
      refuseIfBad(parseConfigRequest(config, ""));
    if (app.count("--routing")) {
      const auto named = bench::lookUp(bench::kRoutings, routing, "--routing");
      refuseIfBad(named);
      options.routing = named->routing;
    }
    if (options.routing == bench::Routing::Equal)
      options.productOnlyFlag = "--routing=equal";
    for (const char *flag : {"--prepared-a-scales", "--max-workgroups", "--work-split", "--config"})
      if (app.count(flag))
        options.productOnlyFlag = flag;
    for (const char *flag : {"--down-config", "--gate-up-config"})
      if (app.count(flag))
        options.layerOnlyFlag = flag;
    options.device =
        static_cast<TileGemmDeviceKind>(std::ranges::find(devices, device) - devices.begin());
    if (options.tune && options.tuningFile.empty()) {
      const char *inUse = std::getenv("TILEGEMM_TUNING_FILE");
      options.tuningFile = inUse && *inUse ? inUse : "tuning.json";
    }
    // A search starts from the untuned configs, and its file need not exist yet.
    if (options.tune)
      unsetenv("TILEGEMM_TUNING_FILE");
    const char *tuningInUse = std::getenv("TILEGEMM_TUNING_FILE");
    for (const std::string &output : {options.json, options.plot, options.tuningFile})
      for (const char *input : {options.workloads.c_str(), tuningInUse})
        if (input && !output.empty() && Destination(output).overwrites(input))
          throw CLI::ValidationError(concat(output, " is named as two different files"));
    std::vector<Destination> files;
    for (const std::string &path :
         {options.workloads, options.json, options.plot, options.tuningFile}) {
      if (path.empty())
        continue;
      for (const Destination &earlier : files)
        if (earlier.clashesWith(Destination(path)))
          throw CLI::ValidationError(concat(path, " is named as two different files"));
      files.emplace_back(path);
    }
  };
  return runTool(app, argc, argv, finish, [&] { return bench::runBenchmark(options); });
}

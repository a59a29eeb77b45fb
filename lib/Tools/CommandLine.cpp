// The flags and exit statuses of gemm-run and gemm-compile.
#include "Checkpoint.h"
#include "CheckpointOperands.h"
#include "Options.h"
#include "ToolMain.h"
#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Moe/Problem.h"
#include "tilegemm/Runtime/Matmul/Scaling.h"
#include "tilegemm/Tools/Main.h"

#include <CLI/CLI.hpp>

namespace tilegemm {
namespace {

constexpr const char *kKernelGroup = "Kernel";
constexpr const char *kProblemGroup = "Problem file";
constexpr const char *kEpilogueGroup = "Epilogue";
constexpr const char *kLayerGroup = "Expert layer";
constexpr const char *kCheckpointGroup = "Checkpoints";

/// Beside its own flags and those of checkpoints.
constexpr std::array kFlagsThatLayersShare{
    "--out-type",   "--preshuffle", "--activation",    "--alpha",
    "--beta",       "--limit",      "--gate-up-order", "--batch-invariant",
    "--fill-cache", "--warm-up",    "--compute-units"};

/// By `TileGemmEmit` and `TileGemmDeviceKind`.
constexpr std::array kEmitNames{"object", "asm", "mlir", "llvm", "gemm", "tile"};
constexpr std::array kDeviceNames{"auto", "gpu", "emulator"};

template <typename Range>
CLI::Validator oneOf(const Range &names, const char *extra = nullptr) {
  std::vector<std::string> allowed(std::begin(names), std::end(names));
  if (extra)
    allowed.insert(allowed.begin(), extra);
  return CLI::IsMember(allowed);
}

std::vector<std::string> namesOf(std::span<const ElementType> types) {
  std::vector<std::string> names;
  for (const ElementType type : types)
    names.emplace_back(nameOf(type));
  return names;
}

template <typename Enum, size_t Size>
Enum enumOf(const std::array<const char *, Size> &names, const std::string &name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// Accepts what `parse` accepts, and otherwise gives its message.
template <typename Parse>
CLI::Validator parsedBy(Parse parse) {
  auto errorOf = [parse](const std::string &text) {
    auto parsed = parse(text);
    return parsed ? std::string() : parsed.error().message;
  };
  return CLI::Validator(errorOf, "");
}

CLI::Validator isConfig() {
  return parsedBy([](const std::string &text) { return parseConfigRequest(text, ""); });
}

CLI::Validator isScaling() {
  return parsedBy([](const std::string &text) { return findScaling(text, "the value"); });
}

CLI::Validator from(int64_t least, int64_t most) { return CLI::Range(least, most).description(""); }

Result<> verifyTensorFlag(const std::string &text) {
  size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
    return fail("the value is '", text, "'; allowed: NAME=[FILE:]PATTERN");
  return {};
}

void addKernelFlags(CLI::App &app, ProblemOptions &options, std::string &target) {
  std::string targets;
  for (const Target &known : allTargets())
    targets += concat(targets.empty() ? "" : ", ", known.name);
  app.option_defaults()->group(kKernelGroup);
  app.add_option("--target", target, targets + " (default: the GPU present, else gfx950)")
      ->check(parsedBy(findTarget));
  app.add_option("--layout", options.layout, "nn stores b as [K,N], and tn also a as [K,M]")
      ->check(oneOf(Names<Layout>::all));
  app.add_option("--work-split", options.workSplit, "How workgroups share the work")
      ->check(oneOf(Names<WorkSplit>::all, "auto"));
  app.add_option("--config", options.config,
                 "A config or kernel name, whole or in part, such as t128x128_splitk4")
      ->check(isConfig());
  app.add_flag("--batch-invariant", options.isBatchInvariant,
               "Make each row's bits independent of the other rows");
  app.add_flag("--fast-accum", options.fastAccum,
               "On sm_90a, sum all of K inside the matrix unit, with fewer bits");
}

void addProblemFlags(CLI::App &app, ProblemOptions &options) {
  app.option_defaults()->group(kProblemGroup);
  app.add_option("--out-type", options.outType, "The result's type if there is no tensor out")
      ->check(oneOf(namesOf(kFloatTypes)));
  app.add_flag("--accumulate", options.accumulate, "Add the product to what out holds");
  app.add_option("--max-workgroups", options.maxWorkgroups,
                 "Use stream-K, or walk if that is asked for, on at most this many workgroups")
      ->check(from(1, kMaxExtent));
  app.add_option("--expected-m", options.expectedM,
                 "With masked_m, the likely rows in a group (a tuning hint)")
      ->check(from(1, kMaxExtent));
  for (std::string name : {"a", "b"})
    app.add_option("--" + name + "-scaling", name == "a" ? options.aScaling : options.bScaling,
                   "What each value of " + name + "_scale covers, such as row, 128x128 or mx")
        ->check(isScaling());
  app.add_option("--b-order", options.orders["b"], "The order that b is stored in")
      ->check(oneOf(std::array{"plain", "tiled16"}));
  for (std::string name : {"a", "b"})
    app.add_option("--" + name + "-scale-order", options.orders[name + "_scale"],
                   "The order that " + name + "_scale is stored in")
        ->check(oneOf(std::array{"plain", "n32k8", "n32k4"}));
  app.add_flag("--preshuffle", options.preshuffle,
               "Shuffle weights and MX scales into the target's orders before the launch");
  app.add_flag("--a-scale-by-columns", options.scalesByColumns,
               "Give the kernel a_scale with its last two strides swapped");
  for (std::string name : {"a", "b", "out"})
    app.add_option("--" + name + "-row-stride", options.rowStrides[name],
                   "Give the kernel " + name + " with rows this many bytes apart")
        ->check(from(1, std::numeric_limits<int64_t>::max()));
}

void addEpilogueFlags(CLI::App &app, ProblemOptions &options) {
  app.option_defaults()->group(kEpilogueGroup);
  app.add_option("--activation", options.activation, "Such as silu. A gated one halves N")
      ->check(parsedBy(findActivation));
  app.add_option("--alpha", options.alpha, "The slope of the activation's sigmoid");
  app.add_option("--beta", options.beta, "What the activation adds to the up value");
  app.add_option("--limit", options.limit, "Caps the gate, and clamps the up value on both sides");
  app.add_option("--gate-up-order", options.gateUpOrder, "Which rows of b are gates")
      ->check(oneOf(Names<GateUpOrder>::all));
  app.add_option("--epilogue", options.epilogueFile,
                 "A region in MLIR, whose inputs are the problem's further tensors")
      ->type_name("FILE");
  CLI::Option *scaling = app.add_option("--out-scaling", options.outScaling,
                                        "1x128 or mx: quantise, and write out_scale")
                             ->check(parsedBy(findOutScaling))
                             ->excludes("--out-type");
  app.add_option("--out-format", options.outFormat, "The quantised result's type (default: e4m3)")
      ->check(oneOf(namesOf(kOperandTypes)))
      ->needs(scaling);
}

void addLayerFlags(CLI::App &app, LayerOptions &options) {
  app.option_defaults()->group(kLayerGroup);
  app.add_option("--a-type", options.aType, "What activations are quantised to (usually e4m3)")
      ->check(oneOf(namesOf(kLayerATypes)));
  app.add_option("--max-workspace", options.maxWorkspaceBytes,
                 "Take the tokens in several runs, so that this much is enough, such as 64MiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(from(1, std::numeric_limits<int64_t>::max()))
      ->type_name("BYTES");
  for (const auto &[flag, value] : {std::pair{"--x-scaling", &options.xScaling},
                                    {"--gate-up-scaling", &options.gateUpScaling},
                                    {"--down-scaling", &options.downScaling}})
    app.add_option(flag, *value, "As --b-scaling, for that tensor's scale")->check(isScaling());
  for (const auto &[flag, value] : {std::pair{"--gate-up-config", &options.gateUpConfig},
                                    {"--down-config", &options.downConfig}})
    app.add_option(flag, *value, "As --config, for that product")->check(isConfig());
}

void addCheckpointFlags(CLI::App &app, ProblemOptions &options) {
  app.option_defaults()->group(kCheckpointGroup);
  app.add_option("--checkpoint", options.checkpoint,
                 "A safetensors file, an index of shards, or a folder of either")
      ->type_name("PATH");
  app.add_option("--weights", options.weights,
                 "Take weights, scales and biases from here; * stands for the expert's number")
      ->type_name("[FILE:]PREFIX");
  app.add_option("--tensor", options.tensors, "Take one tensor from a checkpoint (repeatable)")
      ->type_name("NAME=[FILE:]PATTERN")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->check(parsedBy(verifyTensorFlag));
  app.add_option("--experts", options.experts, "Only these experts, or one as a dense problem")
      ->type_name("FIRST:END|INDEX")
      ->check(parsedBy(parseExpertRange));
}

/// The first flag given that is in one of these groups. `--target` is for every kernel.
std::string firstFlagOf(const CLI::App &app, std::initializer_list<std::string_view> groups,
                        std::span<const char *const> excepted = {}) {
  for (const CLI::Option *flag : app.parse_order())
    if (std::ranges::count(groups, flag->get_group()) != 0 && flag->get_name() != "--target" &&
        std::ranges::count(excepted, flag->get_name()) == 0)
      return flag->get_name();
  return "";
}

void finishProblemFlags(const CLI::App &app, ProblemOptions &options) {
  if ((!options.checkpoint.empty() || !options.experts.empty()) && options.weights.empty() &&
      options.tensors.empty())
    throw CLI::ValidationError("--checkpoint and --experts need --weights or --tensor");
  options.productOnlyFlag =
      firstFlagOf(app, {kKernelGroup, kProblemGroup, kEpilogueGroup}, kFlagsThatLayersShare);
  options.layerOnlyFlag = firstFlagOf(app, {kLayerGroup});
}

/// A path, and what the command line calls it.
struct NamedFile {
  std::string what, path;
};

/// A checkpoint that cannot be opened is refused later, with the reason.
std::vector<NamedFile> inputsOf(const ProblemOptions &options) {
  const char *tuning = std::getenv("TILEGEMM_TUNING_FILE");
  std::vector<NamedFile> inputs{{"the problem", options.file},
                                {"--epilogue", options.epilogueFile},
                                {"TILEGEMM_TUNING_FILE", tuning ? tuning : ""}};
  std::set<std::string> checkpoints{options.checkpoint};
  std::vector<std::string> sources{options.weights};
  for (const std::string &flag : options.tensors)
    sources.push_back(flag.substr(flag.find('=') + 1));
  for (const std::string &text : sources)
    if (const Result<CheckpointSource> source = parseSource(options, text))
      checkpoints.insert(source->path);
  checkpoints.erase("");
  for (const std::string &path : checkpoints)
    if (const Result<Checkpoint> checkpoint = Checkpoint::open(path))
      for (const std::filesystem::path &file : checkpoint->files())
        inputs.push_back({"the checkpoint", file});
  return inputs;
}

void verifyKeeps(const std::vector<NamedFile> &inputs, const NamedFile &output) {
  if (output.path.empty())
    return;
  const Destination destination(output.path);
  // A tool may work in place: its result then replaces its first input, whole.
  const bool mayReplace = output.what == "-o" && !destination.isStream;
  for (const auto &[what, path] : std::span(inputs).subspan(mayReplace ? 1 : 0))
    if (destination.overwrites(path))
      throw CLI::ValidationError(concat(what, " and ", output.what, " name the same file, ", path));
}

void verifyOutputs(const RunOptions &options) {
  std::vector<NamedFile> inputs = inputsOf(options.problem);
  inputs.push_back({"--kernel", options.kernel});
  verifyKeeps(inputs, {"-o", options.output});
  verifyKeeps(inputs, {"--report", options.report});
  if (!options.report.empty() && !options.output.empty() &&
      Destination(options.report).clashesWith(Destination(options.output)))
    throw CLI::ValidationError("-o and --report name the same file");
}

} // namespace

int gemmRunMain(int argc, char **argv) {
  CLI::App app(
      "Compiles or finds the kernels for a problem file, runs them, and writes its "
      "results.\nExit status: 0 success, 1 bad input, 2 bad usage, 3 a fault in the kernel.",
      "gemm-run");
  setUp(app);
  RunOptions options;
  std::string device = "auto";
  uint64_t seed = 0;
  app.add_option("problem", options.problem.file, "A safetensors file")->required();
  app.add_option("-o,--output", options.output, "The result, a safetensors file")
      ->type_name("FILE");
  app.add_flag("--check", options.check, "Compare the result with a host reference");
  app.add_option("--report", options.report, "Write the emulator's counts as JSON")
      ->type_name("FILE");
  app.add_option("--kernel", options.kernel,
                 "Launch this object from gemm-compile, whatever it computes")
      ->type_name("FILE");
  app.add_option("--device", device, "auto takes a matching GPU, else the emulator")
      ->check(oneOf(kDeviceNames));
  app.add_option("--gpu", options.gpu, "Run on the GPU with this number")
      ->check(from(0, kMaxExtent));
  app.add_option("--seed", seed, "The emulator's order of waves and workgroups")
      ->check(from(0, std::numeric_limits<int64_t>::max()));
  app.add_flag("-q,--quiet", options.quiet, "Print only warnings from the kernel, and errors");
  addKernelFlags(app, options.problem, options.target);
  addProblemFlags(app, options.problem);
  addEpilogueFlags(app, options.problem);
  addLayerFlags(app, options.problem.layer);
  addCheckpointFlags(app, options.problem);

  auto finish = [&] {
    finishProblemFlags(app, options.problem);
    options.device = enumOf<TileGemmDeviceKind>(kDeviceNames, device);
    if (app.count("--seed"))
      options.seed = seed;
    if (options.output.empty() && !options.check && options.report.empty())
      throw CLI::ValidationError("one of -o, --check and --report is required");
    verifyOutputs(options);
    options.matmulOnlyFlag = firstFlagOf(
        app, {kKernelGroup, kProblemGroup, kEpilogueGroup, kLayerGroup, kCheckpointGroup});
    if (app.count("--gpu") && options.device == TileGemmDeviceEmulator)
      throw CLI::ValidationError("--gpu excludes --device=emulator");
    if (app.count("--gpu"))
      options.device = TileGemmDeviceGpu;
    if (options.device == TileGemmDeviceGpu && (options.seed || !options.report.empty()))
      throw CLI::ValidationError("--report and --seed need the emulator, not a GPU");
  };
  return runTool(app, argc, argv, finish, [&] { return runProblem(options); });
}

int gemmCompileMain(int argc, char **argv) {
  CLI::App app("Compiles a kernel, or those of an expert layer, ahead of time, with no GPU.\n"
               "Exit status: 0 success, 1 bad input, 2 bad usage.",
               "gemm-compile");
  setUp(app);
  CompileOptions options;
  std::string emit = "object";
  app.add_option("input", options.problem.file, "MLIR (- for standard input) or a problem file")
      ->required();
  app.add_option("-o,--output", options.output, "The output (default for text: standard output)")
      ->type_name("FILE");
  app.add_option("--emit", emit, "What to write (default: object)")->check(oneOf(kEmitNames));
  addKernelFlags(app, options.problem, options.target);
  app.add_flag("--fill-cache", options.fillCache, "Also put the kernel in the kernel cache")
      ->group(kProblemGroup);
  CLI::Option *warmUp =
      app.add_option("--warm-up", options.warmUpRows,
                     "Put the kernels for up to so many rows or tokens in the kernel cache")
          ->check(from(1, kMaxExtent))
          ->type_name("ROWS")
          ->group(kProblemGroup);
  app.add_option(
         "--compute-units", options.computeUnits,
         "Warm up for a device with so many (default: the GPU present, else the whole chip)")
      ->check(from(1, kMaxExtent))
      ->needs(warmUp)
      ->group(kProblemGroup);
  addProblemFlags(app, options.problem);
  addEpilogueFlags(app, options.problem);
  addLayerFlags(app, options.problem.layer);
  addCheckpointFlags(app, options.problem);

  auto finish = [&] {
    finishProblemFlags(app, options.problem);
    options.emit = enumOf<TileGemmEmit>(kEmitNames, emit);
    if (options.output.empty() && options.emit != TileGemmEmitObject)
      options.output = "-";
    if (options.output.empty() && !options.fillCache && options.warmUpRows == 0)
      throw CLI::ValidationError("-o is required for an object");
    verifyKeeps(inputsOf(options.problem), {"-o", options.output});
    options.problemOnlyFlag =
        firstFlagOf(app, {kProblemGroup, kEpilogueGroup, kLayerGroup, kCheckpointGroup});
  };
  return runTool(app, argc, argv, finish, [&] { return compileInput(options); });
}

} // namespace tilegemm

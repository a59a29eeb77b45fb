// gemm-compile, after its command line.
#include "Layer/KernelFile.h"
#include "Layer/LayerFile.h"
#include "OutputFile.h"
#include "ProblemFile.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Image.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <iostream>

namespace tilegemm {
namespace {

int unitsToWarmUpFor(const CompileOptions &options, const Target &target) {
  if (options.computeUnits != 0)
    return options.computeUnits;
  const auto gpu = openDriver(TileGemmDeviceGpu, std::string(target.name));
  return gpu ? (*gpu)->info().computeUnits : target.computeUnits;
}

Result<> warmUp(const CompileOptions &options, const Target &target) {
  const int units = unitsToWarmUpFor(options, target);
  auto precompileFile = [&](const auto &file, auto describeCall) {
    return file.and_then([&](const auto &opened) { return opened.describe(target); })
        .and_then([&](const auto &host) {
          return precompile(std::invoke(describeCall, host), options.warmUpRows, target, units);
        });
  };
  const bool isLayer = holdsLayer(options.problem);
  const Result<int64_t> count =
      isLayer ? precompileFile(LayerFile::open(options.problem), &HostLayer::moe)
              : precompileFile(ProblemFile::open(options.problem), &HostProblem::matmul);
  TILEGEMM_TRY(count);
  std::cerr << concat("gemm-compile: ", KernelCache::defaultFolder().string(), " has the ", *count,
                      " kernel(s) for 1 to ", options.warmUpRows, isLayer ? " tokens" : " rows",
                      " on ", target.name, " with ", units, " compute units\n");
  return {};
}

Result<std::string> compileProblemFile(const CompileOptions &options, const Target &target) {
  if (options.warmUpRows != 0) {
    TILEGEMM_TRY(warmUp(options, target));
    if (options.output.empty() && !options.fillCache)
      return "";
  }
  if (holdsLayer(options.problem))
    return compileLayer(options, target);
  auto file = ProblemFile::open(options.problem);
  TILEGEMM_TRY(file);
  auto problem = file->describe(target);
  TILEGEMM_TRY(problem);
  TILEGEMM_TRY(problem->describe().map(&Description::giveWarnings));
  if (options.fillCache) {
    auto obtained = obtainKernel(problem->matmul(), target);
    TILEGEMM_TRY(obtained);
    if (obtained->storeError)
      return tl::unexpected<Error>(*obtained->storeError);
    if (options.emit == TileGemmEmitObject)
      return obtained->image;
  }
  return compileKernel(problem->matmul(), target, options.emit);
}

Result<std::string> compileMlir(const CompileOptions &options, const Target &target) {
  const ProblemOptions &input = options.problem;
  if (!options.problemOnlyFlag.empty())
    return fail(options.problemOnlyFlag, " applies to a problem file, but ", input.file,
                " is MLIR, which states its own problem");
  if (input.fastAccum)
    return fail("--fast-accum applies to a problem file; allowed for MLIR: --config=fastaccum");
  auto source = readFile(input.file == "-" ? "/dev/stdin" : input.file);
  TILEGEMM_TRY(source);
  // The passes read this as the runtime does.
  if (input.isBatchInvariant)
    setenv("TILEGEMM_BATCH_INVARIANT", "1", /*replace=*/1);
  auto compile = [&](TileGemmEmit emit) {
    return compileSource(*source, input.file, target, input.config, input.workSplit, emit);
  };
  if (input.layout.empty())
    return compile(options.emit);

  // The IR has its own layout, which the flag can only confirm.
  auto image = compile(TileGemmEmitObject);
  TILEGEMM_TRY(image);
  auto manifest = readManifest(*image);
  TILEGEMM_TRY(manifest);
  const Result<MatmulKernel> matmul = readMatmul(*manifest);
  if (!matmul)
    return fail("--layout applies to a matmul, but ", matmul.error().message);
  if (std::string_view layout = nameOf(matmul->problem.layout); layout != input.layout)
    return fail("--layout is ", input.layout, ", but the kernel in ", input.file, " has ", layout);
  return options.emit == TileGemmEmitObject ? image : compile(options.emit);
}

} // namespace

Result<> compileInput(const CompileOptions &options) {
  auto target = options.target.empty() ? defaultTarget() : findTarget(options.target);
  TILEGEMM_TRY(target);
  if (!options.output.empty())
    TILEGEMM_TRY(OutputFile::verifyWritable(options.output));
  auto output = looksLikeSafetensors(options.problem.file) ? compileProblemFile(options, **target)
                                                           : compileMlir(options, **target);
  TILEGEMM_TRY(output);
  return options.output.empty() ? Result<>() : writeOutput(options.output, *output);
}

} // namespace tilegemm

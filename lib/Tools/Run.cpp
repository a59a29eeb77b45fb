// gemm-run, after its command line.
#include "OutputFile.h"
#include "ProblemFile.h"
#include "Products.h"
#include "Progress.h"
#include "Reference.h"
#include "Report.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Image.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <cstring>
#include <iostream>

namespace tilegemm {
namespace {

class Run {
public:
  explicit Run(const RunOptions &options) : options(options) {}

  Result<> execute() {
    for (const std::string &path : {options.output, options.report})
      if (!path.empty())
        TILEGEMM_TRY(OutputFile::verifyWritable(path));
    auto file = ProblemFile::open(options.problem);
    TILEGEMM_TRY(file);
    TILEGEMM_TRY(readGivenKernel());
    TILEGEMM_TRY(openDevice());
    const Target &target = *driver->info().target;
    // Whatever the headers can show to be wrong is refused before any data is read.
    TILEGEMM_TRY(file->describe(target));
    auto problem = file->load(target);
    TILEGEMM_TRY(problem);
    Matmul matmul = problem->matmul();
    auto call = describe(matmul);
    TILEGEMM_TRY(call);
    TILEGEMM_TRY(verifyIndexValues(call->problem, call->sizes, call->binding["groups"].view));

    TILEGEMM_TRY(loadKernel(matmul));
    auto bound = MatmulCall::bind(*kernel, matmul);
    TILEGEMM_TRY(bound);
    TILEGEMM_TRY(launch(**bound, *call));
    const HostTensor &out = problem->tensors.at("out");
    if (options.check)
      TILEGEMM_TRY(check(*file, *call, out));
    return writeResults(*call, out);
  }

private:
  template <typename... Parts>
  void say(const Parts &...parts) const {
    if (!options.quiet)
      std::cerr << concat("gemm-run: ", parts..., "\n");
  }

  Result<> readGivenKernel() {
    targetName = options.target;
    if (options.kernel.empty())
      return {};
    auto bytes = readFile(options.kernel);
    TILEGEMM_TRY(bytes);
    auto manifest = readManifest(*bytes);
    if (!manifest)
      return fail(options.kernel, ": ", manifest.error().message);
    if (targetName.empty())
      targetName = manifest->target;
    image = std::move(*bytes);
    origin = "from " + options.kernel;
    return {};
  }

  Result<> openDevice() {
    bool needsEmulator = !options.report.empty() || options.seed;
    auto opened = openDriver(needsEmulator ? TileGemmDeviceEmulator : options.device, targetName,
                             options.gpu);
    TILEGEMM_TRY(opened);
    driver = *opened;
    emulator = driver->info().emulator;
    if (options.seed && emulator->setOption("seed", std::to_string(*options.seed).c_str()) != 0)
      return fail(emulator->lastError());
    return {};
  }

  Result<> loadKernel(const Matmul &matmul) {
    if (options.kernel.empty()) {
      auto obtained = obtainKernel(matmul, driver);
      TILEGEMM_TRY(obtained);
      if (obtained->storeError)
        say("warning: the kernel is not cached: ", obtained->storeError->message);
      kernel = std::move(obtained->kernel);
      origin = obtained->wasCached ? "from the cache" : "compiled now";
      return {};
    }
    auto loaded = Kernel::load(driver, std::move(image));
    TILEGEMM_TRY(loaded);
    kernel = std::move(*loaded);
    return {};
  }

  Result<> launch(const Call &bound, const Description &call) {
    const LaunchPlan &plan = bound.plan();
    const KernelManifest &manifest = kernel->manifest();
    if (plan.workgroups == 0) {
      say("out has no rows, so there is nothing to run on ", driver->info().description);
      return {};
    }
    if (manifest.signature.tensor("out")->access == Access::Add && !call.problem.accumulate)
      zeroRowsOfGroups(call);
    say("running ", manifest.kernel, " (", origin, ") with ", plan.workgroups, " workgroups on ",
        driver->info().description);

    std::optional<Progress> progress;
    if (emulator && !options.quiet)
      progress.emplace("gemm-run: emulating", [this] {
        uint64_t finished = 0, total = 0;
        emulator->progress(&finished, &total);
        return total ? static_cast<double>(finished) / static_cast<double>(total) : -1;
      });
    TILEGEMM_TRY(bound.runOnHostTensors());
    progress.reset();
    if (emulator)
      counts = emulator->lastReport();
    for (const std::string &warning : warningsIn(counts))
      std::cerr << "gemm-run: warning: " << warning << "\n";
    return {};
  }

  /// A kernel that only adds leaves this to its caller.
  static void zeroRowsOfGroups(const Description &call) {
    for (const Product &product : productsOf(call))
      for (int64_t row = 0; row < product.rows; ++row)
        std::memset(rowOf(call.binding["out"], product.group, product.firstRow + row), 0,
                    call.problem.n * bitWidth(call.problem.outType) / 8);
  }

  Result<> check(const ProblemFile &file, const Description &call, const HostTensor &out) const {
    auto initialOut = file.loadInitialOut(out.view);
    TILEGEMM_TRY(initialOut);
    std::atomic<double> fractionDone = 0;
    std::optional<Progress> progress;
    if (!options.quiet)
      progress.emplace("gemm-run: checking", [&] { return fractionDone.load(); });
    auto checked = checkResult(call, out, *initialOut,
                               emulator ? kEmulatorTolerance : kGpuTolerance, fractionDone);
    progress.reset();
    if (!checked)
      return tl::unexpected<Error>(
          {"the check failed: " + checked.error().message, Error::Kind::KernelFault});
    say("the check passed: out ", formatShape(shapeOf(out.view)), " matches the host reference");
    return {};
  }

  /// The report appears only once the result has, and the result only if the report can.
  Result<> writeResults(const Description &call, const HostTensor &out) const {
    OutputFile reportFile(options.report);
    if (!options.report.empty()) {
      auto report = makeReport(counts, *kernel, call);
      TILEGEMM_TRY(report);
      TILEGEMM_TRY(reportFile.append(report->json));
      if (!options.quiet)
        TILEGEMM_TRY(printBeside({options.output, options.report}, report->table));
    }
    if (!options.output.empty())
      TILEGEMM_TRY(writeSafetensors(options.output, "out", out));
    return options.report.empty() ? Result<>() : reportFile.commit();
  }

  const RunOptions &options;
  std::string targetName, image, origin, counts;
  std::shared_ptr<const Driver> driver;
  const EmulatorControls *emulator = nullptr;
  std::unique_ptr<Kernel> kernel;
};

} // namespace

Result<> runProblem(const RunOptions &options) { return Run(options).execute(); }

} // namespace tilegemm

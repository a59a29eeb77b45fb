// gemm-run for an expert layer.
#include "KernelFile.h"
#include "LayerFile.h"
#include "Progress.h"
#include "Reference.h"
#include "Report.h"
#include "Session.h"

#include <algorithm>
#include <iomanip>

namespace tilegemm {
namespace {

class LayerRun {
public:
  explicit LayerRun(Session &session) : session(session), options(session.options) {}

  Result<> run() {
    TILEGEMM_TRY(readGivenKernels());
    const Result<LayerFile> file = LayerFile::open(options.problem);
    TILEGEMM_TRY(file);
    TILEGEMM_TRY(session.openDevice(given.target));
    const Target &target = *session.driver->info().target;
    // Whatever the headers can show to be wrong is refused before any data is read.
    TILEGEMM_TRY(file->describe(target));
    const Result<HostLayer> layer = file->load(target);
    TILEGEMM_TRY(layer);
    TILEGEMM_TRY(loadGivenKernels());

    Moe moe = layer->moe();
    moe.kernels = kernels.data();
    moe.kernelCount = std::ssize(kernels);
    Device device(session.driver);
    MoeKernels cache(device);
    const Result<std::unique_ptr<Sequence>> call = cache.bind(moe);
    TILEGEMM_TRY(call);
    announce(**call, *describe(moe));
    TILEGEMM_TRY(options.report.empty() ? session.runOnHost(**call) : runAndCount(**call));
    if (options.check)
      TILEGEMM_TRY(check(moe));
    return session.writeResults({{"out", layer->tensors.at("out")}},
                                [&] { return joinReports(reports); });
  }

private:
  Result<> readGivenKernels() {
    if (options.kernel.empty())
      return {};
    return readKernelFile(options.kernel).map([&](KernelFile file) { given = std::move(file); });
  }

  Result<> loadGivenKernels() {
    for (std::string &image : given.images) {
      Result<std::unique_ptr<Kernel>> kernel = Kernel::load(session.driver, std::move(image));
      TILEGEMM_TRY(kernel);
      kernels.push_back(reinterpret_cast<const TileGemmKernel *>(kernel->get()));
      loaded.push_back(std::move(*kernel));
    }
    return {};
  }

  void announce(const Sequence &call, const MoeDescription &layer) const {
    const DeviceInfo &device = session.driver->info();
    if (call.plan().workgroups == 0)
      return session.say("the layer has no tokens, so there is nothing to run on ",
                         device.description);
    session.say("running an expert layer (T = ", layer.sizes.tokens, ", H = ", layer.problem.hidden,
                ", I = ", layer.problem.intermediate, ", E = ", layer.sizes.experts,
                ", k = ", layer.problem.topK, ") as ", call.steps().size(), " launches",
                options.kernel.empty() ? "" : " from " + options.kernel, " with ",
                call.plan().workspaceBytes, " bytes of workspace on ", device.description);
    // A capped workspace repeats the same steps for each run of tokens.
    std::vector<const Kernel *> named;
    for (const Step &step : call.steps()) {
      if (std::ranges::count(named, step.kernel) != 0)
        continue;
      named.push_back(step.kernel);
      session.say("  ", step.name, ": ", step.kernel->manifest().kernel, " with ",
                  step.plan(device.computeUnits).value_or(LaunchPlan()).workgroups, " workgroups");
    }
  }

  /// The emulator reports only on its latest launch, so each is waited for.
  Result<> runAndCount(const Sequence &call) {
    if (call.plan().workgroups == 0)
      return {};
    const Driver &driver = *session.driver;
    for (const BoundTensor &tensor : call.binding().tensors)
      if (spanBytes(tensor.view) != 0)
        TILEGEMM_TRY(driver.shareHostMemory(tensor.data(), spanBytes(tensor.view)));
    const Result<void *> workspace = driver.allocate(call.plan().workspaceBytes);
    TILEGEMM_TRY(workspace);
    for (const Step &step : call.steps()) {
      TILEGEMM_TRY(call.launchStep(step, *workspace, nullptr));
      TILEGEMM_TRY(driver.synchronize(nullptr));
      session.collectCounts();
      Result<Report> report = makeReport(session.counts, *step.kernel, nullptr);
      TILEGEMM_TRY(report);
      reports.emplace_back(step.name, std::move(*report));
    }
    return driver.release(*workspace);
  }

  Result<> check(const Moe &moe) const {
    LayerErrors errors;
    TILEGEMM_TRY(session.check([&](std::atomic<double> &fractionDone) {
      return checkLayer(moe, fractionDone).map([&](LayerErrors found) { errors = found; });
    }));
    session.say("the check passed: out ", formatShape(shapeOf(*moe.out)),
                " matches the host reference; the mean token is ", std::fixed, std::setprecision(2),
                100 * errors.found, "% from the unrounded result, and under the usual recipe ",
                100 * errors.usual, "%");
    return {};
  }

  Session &session;
  const RunOptions &options;
  KernelFile given;
  std::vector<std::unique_ptr<Kernel>> loaded;
  std::vector<const TileGemmKernel *> kernels;
  std::vector<std::pair<std::string_view, Report>> reports;
};

} // namespace

Result<> runLayer(Session &session) { return LayerRun(session).run(); }

} // namespace tilegemm

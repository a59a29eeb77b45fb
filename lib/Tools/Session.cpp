#include "Session.h"

#include "OutputFile.h"
#include "Progress.h"
#include "Safetensors.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Image.h"

namespace tilegemm {

Result<> Session::start() {
  for (const std::string &path : {options.output, options.report})
    if (!path.empty())
      TILEGEMM_TRY(OutputFile::verifyWritable(path));
  if (options.kernel.empty() || looksLikeSafetensors(options.kernel))
    return {};
  auto bytes = readFile(options.kernel);
  TILEGEMM_TRY(bytes);
  auto manifest = readManifest(*bytes);
  if (!manifest)
    return fail(options.kernel, ": ", manifest.error().message);
  givenManifest = std::move(*manifest);
  givenImage = std::move(*bytes);
  return {};
}

Result<> Session::openDevice(const std::string &givenTarget) {
  const bool needsEmulator = !options.report.empty() || options.seed;
  auto opened = openDriver(needsEmulator ? TileGemmDeviceEmulator : options.device,
                           options.target.empty() ? givenTarget : options.target, options.gpu);
  TILEGEMM_TRY(opened);
  driver = *opened;
  const EmulatorControls *emulator = driver->info().emulator;
  if (options.seed && emulator->setOption("seed", std::to_string(*options.seed).c_str()) != 0)
    return fail(emulator->lastError());
  return {};
}

Result<> Session::loadGivenKernel() {
  auto loaded = Kernel::load(driver, std::move(givenImage));
  TILEGEMM_TRY(loaded);
  kernel = std::move(*loaded);
  return {};
}

Result<> Session::run(const Call &call, const std::string &origin) {
  const DeviceInfo &device = driver->info();
  if (call.plan().workgroups == 0) {
    say("the result has no rows, so there is nothing to run on ", device.description);
    return {};
  }
  say("running ", kernel->manifest().kernel, " (", origin, ") with ", call.plan().workgroups,
      " workgroups on ", device.description);
  return runOnHost(call);
}

Result<> Session::runOnHost(const Call &call) {
  const DeviceInfo &device = driver->info();
  std::optional<Progress> progress;
  if (device.emulator && !options.quiet)
    progress.emplace("gemm-run: emulating", [&] {
      uint64_t finished = 0, total = 0;
      device.emulator->progress(&finished, &total);
      return total ? static_cast<double>(finished) / static_cast<double>(total) : -1;
    });
  TILEGEMM_TRY(call.runOnHostTensors());
  progress.reset();
  collectCounts();
  return {};
}

void Session::collectCounts() {
  if (const EmulatorControls *emulator = driver->info().emulator)
    counts = emulator->lastReport();
  for (const std::string &warning : warningsIn(counts))
    std::cerr << "gemm-run: warning: " << warning << "\n";
}

Result<> Session::check(const std::function<Result<>(std::atomic<double> &)> &compare) const {
  std::atomic<double> fractionDone = 0;
  std::optional<Progress> progress;
  if (!options.quiet)
    progress.emplace("gemm-run: checking", [&] { return fractionDone.load(); });
  return compare(fractionDone).map_error([](const Error &error) {
    return Error{"the check failed: " + error.message, Error::Kind::KernelFault};
  });
}

/// The report appears only once the result has, and the result only if the report can.
Result<> Session::writeResults(const HostTensors &results,
                               const std::function<Result<Report>()> &report) const {
  OutputFile reportFile(options.report);
  if (!options.report.empty()) {
    const Result<Report> made = report();
    TILEGEMM_TRY(made);
    TILEGEMM_TRY(reportFile.append(made->json));
    if (!options.quiet)
      TILEGEMM_TRY(printBeside({options.output, options.report}, made->table));
  }
  if (!options.output.empty())
    TILEGEMM_TRY(writeSafetensors(options.output, results));
  return options.report.empty() ? Result<>() : reportFile.commit();
}

HostTensors resultsOf(const Kernel &kernel, HostTensors tensors) {
  std::erase_if(tensors, [&](const auto &entry) {
    const TensorSpec *spec = kernel.signature().tensor(entry.first);
    return !spec || spec->access == Access::Read;
  });
  return tensors;
}

} // namespace tilegemm

// Devices and failures.
#include "Runner.h"

#include "../SharedLibrary.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

namespace tilegemm::runner {
namespace {

constexpr const char *kDeviceVariable = "TILEGEMM_RUNNER_DEVICE";
constexpr int kFailed = 1, kKernelFaulted = 3;

struct Failures {
  bool areKept = false, isPending = false;
  Error last;
};

thread_local Failures failures;

Result<TileGemmDeviceKind> wantedDevice() {
  const std::string name = environment(kDeviceVariable);
  if (name.empty() || name == "auto")
    return TileGemmDeviceAuto;
  if (name == "gpu" || name == "emulator")
    return name == "gpu" ? TileGemmDeviceGpu : TileGemmDeviceEmulator;
  return fail(kDeviceVariable, " is '", name, "'; allowed: auto, gpu, emulator");
}

void report(std::string_view place, Error error) {
  if (!place.empty())
    error.message = concat(place, ": ", error.message);
  if (failures.areKept) {
    failures.isPending = true;
    failures.last = std::move(error);
    return;
  }
  std::fflush(nullptr);
  std::fprintf(stderr, "tilegemm: error: %s\n", error.message.c_str());
  // The program's code may still be running on other threads, so nothing is torn down.
  std::_Exit(error.kind == Error::Kind::KernelFault ? kKernelFaulted : kFailed);
}

} // namespace

Result<std::shared_ptr<const Driver>> driverFor(std::string_view target) {
  static std::mutex mutex;
  static auto &drivers = *new std::map<std::string, std::shared_ptr<const Driver>, std::less<>>;
  const std::scoped_lock lock(mutex);
  if (const auto known = drivers.find(target); known != drivers.end())
    return known->second;
  const Result<TileGemmDeviceKind> kind = wantedDevice();
  TILEGEMM_TRY(kind);
  const Result<std::shared_ptr<const Driver>> driver = openDriver(*kind, target);
  TILEGEMM_TRY(driver);
  if (*kind == TileGemmDeviceAuto && (*driver)->info().emulator)
    std::fprintf(stderr, "tilegemm: running on %s\n", (*driver)->info().description.c_str());
  return drivers[std::string(target)] = *driver;
}

void guarded(std::string_view place, const std::function<Result<>()> &body) noexcept {
  if (failures.isPending)
    return;
  try {
    if (Result<> outcome = body(); !outcome)
      report(place, std::move(outcome.error()));
  } catch (const std::exception &exception) {
    report(place, {exception.what(), Error::Kind::Unavailable});
  }
}

Result<void *> loadOnce(void **loaded, const std::function<Result<void *>()> &load) {
  const std::atomic_ref slot(*loaded);
  if (void *known = slot.load())
    return known;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!slot.load())
    TILEGEMM_TRY(load().map([&](void *value) { slot.store(value); }));
  return slot.load();
}

View::View(const TileGemmRunnerBuffer &buffer)
    : base(static_cast<char *>(buffer.memref->aligned)), offset(buffer.memref->offset),
      bits(buffer.elementBits),
      shape(reinterpret_cast<const int64_t *>(buffer.memref + 1), buffer.rank),
      strides(shape.data() + buffer.rank, buffer.rank) {}

int64_t View::elements() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

} // namespace tilegemm::runner

using namespace tilegemm;
using namespace tilegemm::runner;

void tilegemmRunnerKeepErrors(int keeps) { failures.areKept = keeps != 0; }

TileGemmStatus tilegemmRunnerTakeError(const char **message) {
  const bool hasFailed = std::exchange(failures.isPending, false);
  if (message)
    *message = hasFailed ? failures.last.message.c_str() : "";
  if (!hasFailed)
    return TileGemmStatusOk;
  if (failures.last.kind == Error::Kind::KernelFault)
    return TileGemmStatusKernelFault;
  return failures.last.kind == Error::Kind::BadInput ? TileGemmStatusBadInput
                                                     : TileGemmStatusUnavailable;
}

void tilegemmRunnerSynchronize(const char *target, void *stream) {
  guarded("", [&] {
    return driverFor(target).and_then(
        [&](const auto &driver) { return driver->synchronize(stream); });
  });
}

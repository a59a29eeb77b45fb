// The calls of tilegemm-c/Emulator.h.
#include "Hip/Device.h"

namespace tilegemm::emu {
namespace {

class StepReporter : public Observer {
public:
  /// Thrown to end a workgroup early.
  struct Enough {};

  u64 maxSteps = 0;
  void (*onStep)(void *, const TilegemmEmuStep *) = nullptr;
  void *user = nullptr;

  void finishStep(Wave &wave) override {
    ranges.clear();
    for (const Range &range : globalRanges)
      ranges.push_back({range.start, range.size});
    TilegemmEmuStep step{};
    step.wave = wave.id;
    step.pc = wave.current->address;
    step.text = wave.current->text.c_str();
    step.ldsCycles = std::exchange(ldsCycles, 0);
    step.multicast = std::popcount(std::exchange(multicastMask, 0));
    step.rangeCount = ranges.size();
    step.ranges = ranges.data();
    globalRanges.clear();
    onStep(user, &step);
    if (wave.executed + 1 == maxSteps)
      throw Enough();
  }

private:
  std::vector<TilegemmEmuRange> ranges;
};

struct Trace {
  explicit Trace(LaunchRequest request) : launch(std::move(request), device().memory.ranges()) {}

  Launch launch;
  StepReporter reporter;
  Cluster cluster{launch, &reporter};
};

int runTraced(const TilegemmEmuLaunch *self, uint64_t workgroup, uint64_t maxSteps,
              void (*onStep)(void *, const TilegemmEmuStep *), void *user) {
  return static_cast<int>(guard([&] {
    auto &trace = *static_cast<Trace *>(self->state);
    if (workgroup >= self->workgroups)
      refuse(Status::InvalidValue, "workgroup ", workgroup, " was asked for, and the grid has ",
             self->workgroups);
    trace.reporter = {};
    trace.reporter.maxSteps = maxSteps;
    trace.reporter.onStep = onStep;
    trace.reporter.user = user;
    trace.cluster.start(unflatten(workgroup, trace.launch.request.grid));
    try {
      // A long workgroup can read so many single words that it seems to poll.
      constexpr int kMostTurns = 64;
      Cluster::Outcome outcome = trace.cluster.run();
      for (int turn = 1; turn < kMostTurns && outcome == Cluster::Outcome::Polling; ++turn)
        outcome = trace.cluster.run();
      if (outcome != Cluster::Outcome::Finished)
        fault("a workgroup that is traced alone waits for another", trace.cluster.describeWaves());
    } catch (const StepReporter::Enough &) {
      return;
    }
  }));
}

} // namespace

void traceLaunch(const Tracer &tracer, LaunchRequest request) {
  request.options.checks = false;
  Trace trace(std::move(request));
  const LaunchRequest &asked = trace.launch.request;
  TilegemmEmuLaunch view{};
  view.workgroups = volume(asked.grid);
  view.waves = asked.waves();
  view.vectorRegisters = asked.kernel->vgprs + asked.kernel->agprs;
  view.ldsBytes = asked.ldsBytes();
  view.clusterSize = volume(asked.cluster);
  view.run = runTraced;
  view.state = &trace;
  tracer.function(tracer.user, &view);
}

} // namespace tilegemm::emu

using namespace tilegemm::emu;

TILEGEMM_EXPORT int tilegemmEmuSetOption(const char *name, const char *value) {
  return guard([&] { setOption(&deref(name), &deref(value)); }) != Status::Success;
}

TILEGEMM_EXPORT const char *tilegemmEmuLastError() {
  thread_local std::string text;
  text = lastErrorText();
  return text.c_str();
}

TILEGEMM_EXPORT const char *tilegemmEmuLastReport() {
  thread_local std::string text;
  guard([] { text = device().scheduler.lastReport(); });
  return text.c_str();
}

TILEGEMM_EXPORT void tilegemmEmuProgress(uint64_t *finished, uint64_t *total) {
  guard([&] { std::tie(deref(finished), deref(total)) = device().scheduler.progress(); });
}

TILEGEMM_EXPORT void tilegemmEmuSetTracer(void (*tracer)(void *, const TilegemmEmuLaunch *),
                                          void *user) {
  guard([&] {
    std::lock_guard lock(device().mutex);
    device().tracer = {tracer, user};
  });
}

TILEGEMM_EXPORT void tilegemmEmuSetInterruptCheck(int (*check)(void *), void *user) {
  interruptCheck() = {check, user};
}

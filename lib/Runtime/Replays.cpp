#include "Replays.h"

namespace tilegemm {
namespace {

struct Owned {
  explicit Owned(std::function<void(void *)> destroy) : destroy(std::move(destroy)) {}
  Owned(const Owned &) = delete;
  Owned &operator=(const Owned &) = delete;
  ~Owned() {
    if (handle)
      destroy(handle);
  }

  std::function<void(void *)> destroy;
  void *handle = nullptr;
};

} // namespace

Result<std::vector<double>> timeGraph(const Driver &driver, const GraphCalls &calls,
                                      const std::function<Result<>(void *stream)> &enqueue,
                                      int replays) {
  Owned stream([&](void *handle) { (void)driver.destroyStream(handle); });
  Owned graph(calls.destroyGraph), executable(calls.destroyExecutable);
  Owned start(calls.destroyEvent), stop(calls.destroyEvent);
  TILEGEMM_TRY(driver.createStream().map([&](void *created) { stream.handle = created; }));
  TILEGEMM_TRY(calls.beginCapture(stream.handle));
  Result<> enqueued = enqueue(stream.handle);
  Result<> captured = calls.endCapture(stream.handle, &graph.handle);
  TILEGEMM_TRY(enqueued);
  TILEGEMM_TRY(captured);
  TILEGEMM_TRY(calls.instantiate(&executable.handle, graph.handle));
  TILEGEMM_TRY(calls.createEvent(&start.handle));
  TILEGEMM_TRY(calls.createEvent(&stop.handle));

  std::vector<double> microseconds;
  for (int replay = 0; replay < replays; ++replay) {
    TILEGEMM_TRY(calls.record(start.handle, stream.handle));
    TILEGEMM_TRY(calls.launch(executable.handle, stream.handle));
    TILEGEMM_TRY(calls.record(stop.handle, stream.handle));
    TILEGEMM_TRY(driver.synchronize(stream.handle));
    float milliseconds = 0;
    TILEGEMM_TRY(calls.elapsed(&milliseconds, start.handle, stop.handle));
    microseconds.push_back(1000.0 * milliseconds);
  }
  return microseconds;
}

} // namespace tilegemm

#include "Unlocked.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace tilegemm::python {
namespace {

std::atomic<int> callsUnderWay = 0;
std::atomic<bool> isExiting = false;

/// Before 3.14, Python ends a thread that asks too late for the GIL by unwinding its stack. That
/// aborts in nanobind's frames, so the thread stops here instead, as it does in later versions.
struct StopIfUnwound {
  StopIfUnwound() = default;
  StopIfUnwound(const StopIfUnwound &) = delete;
  StopIfUnwound &operator=(const StopIfUnwound &) = delete;
  ~StopIfUnwound() {
    if (hasReturned)
      return;
    for (;;)
      pause();
  }

  bool hasReturned = false;
};

} // namespace

void waitForCallsAtExit() {
  // By then no other thread can take the GIL, so no call can begin.
  Py_AtExit([] {
    isExiting = true;
    while (callsUnderWay > 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  // A child has none of the other threads.
  pthread_atfork(nullptr, nullptr, [] { callsUnderWay = 0; });
}

int shouldInterrupt(void * /*user*/) {
  // Signal handlers run on the main thread alone, and it is the one that can always take the GIL.
  if (gettid() != getpid())
    return isExiting;
  const nanobind::gil_scoped_acquire gil;
  return PyErr_Occurred() || PyErr_CheckSignals() != 0;
}

PyThreadState *releaseGil() {
  ++callsUnderWay;
  return PyEval_SaveThread();
}

void retakeGil(PyThreadState *thread) {
  --callsUnderWay;
  StopIfUnwound guard;
  PyEval_RestoreThread(thread);
  guard.hasReturned = true;
}

} // namespace tilegemm::python

// Releases the GIL in a way that is safe for a daemon thread when the interpreter exits.
#pragma once

#include "tilegemm-c/Runtime.h"

#include <nanobind/nanobind.h>

namespace tilegemm::python {

/// Makes the process's exit wait for the calls under way, which use the libraries' static objects.
void waitForCallsAtExit();

PyThreadState *releaseGil();

/// Never returns if the interpreter has begun to finalise in another thread.
void retakeGil(PyThreadState *thread);

/// For tilegemmSetInterruptCheck, on a thread that has released the GIL. It runs Python's signal
/// handlers, and leaves an exception that they raise set. It also ends kernels at exit.
int shouldInterrupt(void *user);

/// Makes a call of the C API while other Python threads run.
template <typename Call>
TileGemmStatus callUnlocked(Call call) {
  PyThreadState *thread = releaseGil();
  const TileGemmStatus status = call();
  retakeGil(thread);
  return status;
}

} // namespace tilegemm::python

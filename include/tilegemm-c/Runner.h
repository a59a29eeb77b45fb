// What a program from gemm-host-pipeline calls, and what its own caller may need. It is in
// libtilegemm_runner.so, which links neither LLVM nor a GPU runtime. Any thread may call it.
//
// Kernels run on a GPU that matches their target, or else on the emulator, with a note on standard
// error. TILEGEMM_RUNNER_DEVICE=gpu or emulator takes that one, and no note is printed.
#pragma once

#include "tilegemm-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

//===--- For the program's caller ----------------------------------------------------------===//

/// By default a failure prints its cause and ends the process, with status 3 for a fault in a
/// kernel and 1 otherwise. With `keeps`, this thread's first failure is kept instead. The program
/// then skips its launches and copies, and returns as usual with results that mean nothing.
void tilegemmRunnerKeepErrors(int keeps);

/// Gives this thread's kept failure, and lets its launches run again. `message`, which may be null,
/// gets text that is valid until the thread's next failure.
TileGemmStatus tilegemmRunnerTakeError(const char **message);

/// Waits for the stream. A fault in one of its kernels is a failure.
void tilegemmRunnerSynchronize(const char *target, void *stream);

/// Device memory for work on `stream`. With memory=device, a program's results come from here.
void *tilegemmRunnerAllocate(const char *target, int64_t bytes, void *stream);

/// Does not wait. Later allocations for `stream` may get the memory again.
void tilegemmRunnerFree(void *memory, void *stream);

/// MLIR's descriptor of a memref. `rank` extents follow it, and then as many strides.
typedef struct TileGemmMemRef {
  void *allocated;
  void *aligned;
  int64_t offset; ///< In elements, as the strides are.
} TileGemmMemRef;

typedef struct TileGemmRunnerBuffer {
  const char *name;
  const TileGemmMemRef *memref;
  int64_t rank;
  int64_t elementBits; ///< 4 or a multiple of 8.
  int64_t isOnDevice;
} TileGemmRunnerBuffer;

/// Copies between buffers of one shape. If either is on the device, it first waits for the stream.
void tilegemmRunnerCopy(const char *target, const TileGemmRunnerBuffer *from,
                        const TileGemmRunnerBuffer *to, void *stream);

//===--- For the generated code ------------------------------------------------------------===//

// `loaded` points at a null that the program keeps for each kernel or constant, so that it is
// loaded once. `place` is the op's file and line, for messages.

/// Runs the kernel on host memory, and waits for it. `workspace` is null if it needs none.
void tilegemmRunnerRun(void **loaded, const void *image, int64_t imageBytes, const char *place,
                       const TileGemmRunnerBuffer *buffers, int64_t count,
                       const TileGemmRunnerBuffer *workspace);

/// Queues the kernel on device memory.
void tilegemmRunnerLaunch(void **loaded, const void *image, int64_t imageBytes, const char *place,
                          const TileGemmRunnerBuffer *buffers, int64_t count,
                          const TileGemmRunnerBuffer *workspace, void *stream);

int64_t tilegemmRunnerWorkspaceSize(void **loaded, const void *image, int64_t imageBytes,
                                    const char *place, const TileGemmRunnerBuffer *buffers,
                                    int64_t count);

/// Queues the zeroing of a dense buffer on the device.
void tilegemmRunnerClear(const char *target, const TileGemmRunnerBuffer *buffer, void *stream);

/// The device's copy of a global.
void *tilegemmRunnerUpload(const char *target, void **loaded, const void *data, int64_t bytes);

#ifdef __cplusplus
}
#endif

// What libtilegemm_hipemu.so offers beside HIP's own calls. Any thread may call these.
//
// Device memory is host memory: the host may read and write what hipMalloc returns, whose pages
// are mapped on first touch, and hipHostRegister makes any host range (a mapped file, an array)
// visible to kernels in place. Registrations may overlap and repeat; each hipHostUnregister
// undoes one.
//
// Work on a stream runs in the background. A fault ends the launch, drops the work queued behind
// it, and is returned once, by the next call that synchronises with that stream, as
// hipErrorIllegalAddress (700) or hipErrorLaunchFailure (719). The device is then usable again.
//
// A process that is forked while a kernel or another thread's call is running cannot use the
// emulator: every HIP call there returns hipErrorIllegalState (401).
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Sets an option for later launches. Returns 0, or 1 with the reason in tilegemmEmuLastError.
/// Each option starts from the environment variable TILEGEMM_EMU_<NAME>.
///
///   target    gfx950 (default) or gfx1250. A module keeps the chip it was loaded for.
///   seed      An integer (default 0) that orders waves, workgroups and streams.
///   threads   Host threads that run workgroups; 0 (default) is one per core. With 1, the seed
///             alone fixes the order.
///   checks    on (default) or off. Unknown instructions, wild accesses and deadlocks are faults
///             either way.
///   disputed  What to do about an access whose outcome the hardware's sources disagree on:
///             error, warning, or auto (default), which is error for a code object with a
///             .tilegemm.manifest section and warning for any other.
///   simd      auto (default), avx512bf16, avx512, avx2 or portable.
///   limit     A wave that runs more instructions than this (default 100000000) is taken to be in
///             an endless loop.
///   log       on (default) or off: whether faults and warnings also go to standard error.
int tilegemmEmuSetOption(const char *name, const char *value);

/// The full text of the latest fault or refused call in this process, or "". The text stays valid
/// until this thread calls the function again.
const char *tilegemmEmuLastError(void);

/// A JSON report on the kernel launch that ended last, or "" if there was none. The text stays
/// valid until this thread calls the function again. Counts are of wave-level instructions.
///
///   {"version": 1, "kernel": name, "target": chip, "seed": n, "checks": bool,
///    "seconds": host time, "grid": [x,y,z], "block": [x,y,z], "cluster": [x,y,z],
///    "registers": {"vgprs", "agprs", "sgprs"}, "lds_bytes", "scratch_bytes",
///    "occupancy": {"waves_per_simd", "workgroups_per_cu", "limited_by"},
///    "instructions": {"total", "by_class": {class: n}, "by_mnemonic": {mnemonic: n}},
///    "lds": {"instructions", "cycles", "conflict_cycles"},
///    "global": {"bytes_read", "bytes_written"},
///    "matrix": {"flops", "per_workgroup": {"min", "max", "mean"}, "active_workgroups"},
///    "by_address": [{"address", "text", "class", "count", "conflict_cycles"}],
///    "warnings": [text]}
///
/// A class is one of matrix, valu, salu, smem, lds, vmem, tensor, branch, wait, barrier and other.
/// by_address lists each instruction that ran, in address order. per_workgroup counts matrix
/// instructions over the active workgroups, which are those that ran at least one.
const char *tilegemmEmuLastReport(void);

/// Workgroups finished, and workgroups in all, over the launches that are running. Both are 0
/// when none is.
void tilegemmEmuProgress(uint64_t *finished, uint64_t *total);

/// Lets this thread cancel the kernels that it waits for. While it synchronises with a stream, an
/// event or the device, it calls `check` every 50 ms. A result other than 0 ends the work on the
/// awaited streams as a fault would, with a text that starts with "cancelled". Null removes it.
void tilegemmEmuSetInterruptCheck(int (*check)(void *user), void *user);

typedef struct TilegemmEmuRange {
  uint64_t address;
  uint64_t bytes;
} TilegemmEmuRange;

/// One instruction that a wave has run. Each wave's steps come in program order.
typedef struct TilegemmEmuStep {
  uint32_t wave;      ///< Inside the workgroup.
  uint32_t pc;        ///< The instruction's address in the code object.
  const char *text;   ///< Its disassembly, which lives as long as the module.
  uint32_t ldsCycles; ///< For ds_*: phases and bank conflicts.
  uint32_t multicast; ///< The workgroups in a multicast's mask; 0 without one.
  uint32_t rangeCount;
  const TilegemmEmuRange *ranges; ///< The global bytes that it really touched.
} TilegemmEmuStep;

typedef struct TilegemmEmuLaunch {
  uint64_t workgroups; ///< In the grid, which is flattened with x fastest.
  uint32_t waves;
  uint32_t vectorRegisters; ///< VGPRs and AGPRs.
  uint32_t ldsBytes;        ///< Static and dynamic.
  uint32_t clusterSize;
  /// Runs one workgroup alone on this thread, without checks, cluster barriers or matrix
  /// arithmetic. Its stores and atomics happen. It stops once a wave has run `maxSteps`
  /// instructions, unless that is 0. Returns 0, or the status of a fault.
  int (*run)(const struct TilegemmEmuLaunch *self, uint64_t workgroup, uint64_t maxSteps,
             void (*onStep)(void *user, const TilegemmEmuStep *), void *user);
  void *state;
} TilegemmEmuLaunch;

/// While a tracer is set, a launch waits for its stream and calls the tracer instead of running the
/// grid. Null restores normal runs.
void tilegemmEmuSetTracer(void (*tracer)(void *user, const TilegemmEmuLaunch *), void *user);

#ifdef __cplusplus
}
#endif

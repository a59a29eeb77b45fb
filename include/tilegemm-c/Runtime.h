// Checks, caches, loads and launches kernels. It is in libtilegemm_runtime.so, which links neither
// LLVM nor a GPU runtime. Any thread may call any function, on the same handles at once.
// In a process that was forked during another thread's call, they return TileGemmStatusUnavailable.
//
//   tilegemmDeviceOpen(TileGemmDeviceGpu, NULL, 0, &device);
//   tilegemmBindMatmul(device, NULL, &matmul, &call);
//   tilegemmCallLaunch(call, workspace, tilegemmCallWorkspaceSize(call), stream);
//   tilegemmCallDestroy(call);
#pragma once

#include "tilegemm-c/Compiler.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TileGemmStatus {
  TileGemmStatusOk = 0,
  TileGemmStatusBadInput = 1,
  TileGemmStatusUnavailable = 2, ///< A device, a library or memory is missing.
  TileGemmStatusKernelFault = 3,
} TileGemmStatus;

/// Why this thread's latest failed call failed. Valid until its next failure.
const char *tilegemmLastError(void);

const char *tilegemmVersion(void);

/// Runs on the thread whose call warns, before that call returns. It must not throw. `message` is
/// valid until it returns or calls the runtime.
typedef void (*TileGemmWarningHandler)(const char *message, void *context);

/// Sends every warning in the process to `handler`, repeated ones too. Null restores the default,
/// which prints each distinct warning once to standard error. A call that is under way on another
/// thread may still use the handler from before.
void tilegemmSetWarningHandler(TileGemmWarningHandler handler, void *context);

//===--- Describing a product --------------------------------------------------------------===//

typedef enum TileGemmType {
  TileGemmTypeE4M3 = 0, ///< The OCP format, not FNUZ.
  TileGemmTypeE5M2 = 1,
  TileGemmTypeE2M1 = 2, ///< Two to a byte, low nibble first.
  TileGemmTypeE8M0 = 3,
  TileGemmTypeBF16 = 4,
  TileGemmTypeF16 = 5,
  TileGemmTypeF32 = 6,
  TileGemmTypeI32 = 7,
  TileGemmTypeI64 = 8,
} TileGemmType;

typedef enum TileGemmOrder {
  TileGemmOrderPlain = 0,   ///< As the strides say.
  TileGemmOrderTiled16 = 1, ///< For b: 16 rows by 16 bytes lie together.
  TileGemmOrderN32K8 = 2,   ///< For E8M0 scales: 32 rows by 8 blocks, as gfx950 reads them.
  TileGemmOrderN32K4 = 3,   ///< For E8M0 scales: 32 rows by 4 blocks, as gfx1250 reads them.
} TileGemmOrder;

#define TILEGEMM_MAX_RANK 4

/// A shuffled tensor has the shape and the dense strides of its padded, unshuffled form.
typedef struct TileGemmTensor {
  void *data;
  int32_t type;  ///< TileGemmType
  int32_t order; ///< TileGemmOrder
  int32_t rank;
  int64_t shape[TILEGEMM_MAX_RANK];   ///< In elements, also for E2M1.
  int64_t strides[TILEGEMM_MAX_RANK]; ///< In bytes. The last stride of E2M1 is 1, for each pair.
} TileGemmTensor;

typedef struct TileGemmNamedTensor {
  const char *name;
  const TileGemmTensor *tensor;
} TileGemmNamedTensor;

/// Shapes are those of layout NT.
typedef enum TileGemmKind {
  TileGemmKindDense = 0,        ///< a [M,K], b [N,K], out [M,N]
  TileGemmKindGroupOffsets = 1, ///< a [M,K], b [G,N,K], out [M,N], groups [G+1]
  TileGemmKindMIndices = 2,     ///< a [M,K], b [G,N,K], out [M,N], groups [M]
  TileGemmKindMaskedM = 3,      ///< a [G,M,K], b [G,N,K], out [G,M,N], groups [G]
  TileGemmKindKOffsets = 4,     ///< a [M,K], b [N,K], out [G,M,N], groups [G+1]
  /// Separately allocated groups: each tensor but `groups` is an array of `groupCount` tensors, a
  /// dense product for each group. M and K may differ; types, N, blocks and strides may not.
  /// `groups`, which only tilegemmLaunch needs, is i64 [G,8] from tilegemmFillGroupTable.
  TileGemmKindGroupTable = 5,
  TileGemmKindBatch = 6, ///< a [G,M,K], b [G,N,K], out [G,M,N], and no groups
} TileGemmKind;

typedef enum TileGemmLayout {
  TileGemmLayoutNT = 0,
  TileGemmLayoutNN = 1, ///< Swaps the last two axes of b and of its scale.
  TileGemmLayoutTN = 2, ///< Swaps those of both operands and scales.
} TileGemmLayout;

typedef enum TileGemmSwitch {
  TileGemmSwitchDefault = 0, ///< As the environment says.
  TileGemmSwitchOn = 1,
  TileGemmSwitchOff = 2,
} TileGemmSwitch;

/// out = (a * aScale) @ (b * bScale)^T + bias. Zero the struct, then set structSize and the fields
/// that you need: zero is the default of every field, including those that later versions add.
typedef struct TileGemmMatmul {
  size_t structSize; ///< sizeof(TileGemmMatmul)
  const TileGemmTensor *a;
  const TileGemmTensor *b;
  const TileGemmTensor *out;
  const TileGemmTensor *aScale; ///< Its shape gives its blocks. Null is 1.
  const TileGemmTensor *bScale;
  const TileGemmTensor *bias;   ///< [N] or [G,N], or null.
  const TileGemmTensor *groups; ///< The index tensor, which only the device reads.
  int32_t kind;                 ///< TileGemmKind
  int32_t layout;               ///< TileGemmLayout
  int32_t accumulate;           ///< If not 0, adds the result to what out holds.
  int32_t maxWorkgroups;        ///< If not 0, caps a walk or stream-K (then the default split).
  int64_t expectedM;            ///< For MaskedM, the likely rows in a group. Only a tuning hint.
  const char *config;           ///< A config or kernel name, whole or in part, or null.
  const char *workSplit; ///< auto, tiles, walk, split-k, stream-k or stream-k-atomic, or null.
  int64_t groupCount;    ///< For GroupTable.
  /// What each value of aScale covers: tensor, row, mx, or a block such as 1x128 or 64x64, whose
  /// sides may be `all`. A shape that does not fit is refused. With null the shape decides, and if
  /// it has two readings, then verifying, compiling and launching warn.
  const char *aScaling;
  const char *bScaling;
  int64_t checkIndices; ///< If not 0, tilegemmLaunch checks the values of `groups`.
  /// Further tensors: `a_rows` and `out_scale`, and under any other name an input of `epilogue`.
  const TileGemmNamedTensor *tensors;
  int64_t tensorCount;
  const char *activation; ///< Such as silu, or null. A gated one halves the columns of out.
  const float *alpha;     ///< Null for the activation's default, and so for the next two.
  const float *beta;
  const float *limit;
  /// halves (the default of a gated activation) or interleaved. Without an activation, it makes
  /// `epilogue` take a gate and an up value.
  const char *gateUpOrder;
  /// The MLIR text of a region, as `gemm.matmul` has it. With null, a kernel that is given keeps
  /// its own.
  const char *epilogue;
  /// 1x128 (F32 scales) or mx (E8M0), to quantise the result into out and `out_scale`; or null.
  const char *outScaling;
  /// A TileGemmSwitch. If on, a row's bits depend on no other row, nor on how many there are or
  /// where it stands. The default is on if TILEGEMM_BATCH_INVARIANT is 1.
  int64_t batchInvariant;
  /// If not 0, sm_90a may sum all of K inside its matrix unit, which is faster and keeps fewer
  /// bits. It changes nothing on AMD, or with scales that vary along K.
  int64_t fastAccum;
} TileGemmMatmul;

/// Sets the rank and shape of `out` to the result's, and its strides to dense ones for the type
/// that it holds. Ignores `matmul->out`.
TileGemmStatus tilegemmOutputShape(const TileGemmMatmul *matmul, TileGemmTensor *out);

/// For GroupTable, writes 8 values for each group to `table`, in host memory. They depend on the
/// tensors' addresses and sizes. The caller copies them to the device.
TileGemmStatus tilegemmFillGroupTable(const TileGemmMatmul *matmul, int64_t *table);

/// Checks the description. Reads no tensor's data.
TileGemmStatus tilegemmVerify(const TileGemmMatmul *matmul);

//===--- Compiling ahead of time -----------------------------------------------------------===//

/// Bytes that the caller owns. A zero byte follows them.
typedef struct TileGemmBlob TileGemmBlob;

const char *tilegemmBlobData(const TileGemmBlob *blob);
size_t tilegemmBlobSize(const TileGemmBlob *blob);
void tilegemmBlobDestroy(TileGemmBlob *blob);

/// The name of the config that tilegemmKernelGet tries first on the whole chip; it moves on only if
/// that kernel spills registers, or has clusters that the device cannot take. Needs no compiler and
/// no device.
TileGemmStatus tilegemmSelectConfig(const TileGemmMatmul *matmul, const char *target,
                                    TileGemmBlob **name);

/// Puts the kernels that tilegemmWarmUp would load in the cache on disk, with no device.
/// `computeUnits` are those of the device that will run them, or 0 for the whole chip. `count` may
/// be null.
TileGemmStatus tilegemmPrecompile(const TileGemmMatmul *matmul, int64_t maxRows, const char *target,
                                  int computeUnits, int64_t *count);

/// Compiles the kernel that tilegemmKernelGet would choose. Needs no device, and data pointers may
/// be null. An object is also looked up in and added to the cache on disk.
TileGemmStatus tilegemmCompile(const TileGemmMatmul *matmul, const char *target, TileGemmEmit emit,
                               TileGemmBlob **output);

/// The manifest of a compiled object, as JSON.
TileGemmStatus tilegemmReadManifest(const void *image, size_t size, TileGemmBlob **manifest);

//===--- Devices ---------------------------------------------------------------------------===//

typedef enum TileGemmDeviceKind {
  TileGemmDeviceAuto = 0, ///< A GPU that matches the target, else the emulator.
  TileGemmDeviceGpu = 1,
  TileGemmDeviceEmulator = 2,
} TileGemmDeviceKind;

typedef struct TileGemmDevice TileGemmDevice;

/// `target` may be null: a GPU then gives its own, and the emulator takes TILEGEMM_EMU_TARGET or
/// gfx950. `ordinal` is the GPU's number, or -1 for the first that matches.
TileGemmStatus tilegemmDeviceOpen(TileGemmDeviceKind kind, const char *target, int ordinal,
                                  TileGemmDevice **device);

/// Unloads the kernels that tilegemmKernelGet returned. None of them may still be running.
void tilegemmDeviceClose(TileGemmDevice *device);

const char *tilegemmDeviceTarget(const TileGemmDevice *device);
const char *tilegemmDeviceDescription(const TileGemmDevice *device);
int tilegemmDeviceIsEmulator(const TileGemmDevice *device);
int tilegemmDeviceComputeUnits(const TileGemmDevice *device);

// For callers that have no GPU runtime of their own. The copies return when they are done.
TileGemmStatus tilegemmAllocate(TileGemmDevice *device, size_t bytes, void **memory);
TileGemmStatus tilegemmFree(TileGemmDevice *device, void *memory);
TileGemmStatus tilegemmCopyToDevice(TileGemmDevice *device, void *to, const void *from,
                                    size_t bytes);
TileGemmStatus tilegemmCopyToHost(TileGemmDevice *device, void *to, const void *from, size_t bytes);

/// Waits for the stream, and reports a fault in any kernel that ran on it.
TileGemmStatus tilegemmSynchronize(TileGemmDevice *device, void *stream);

/// Lets this thread cancel an emulated kernel that it waits for, in tilegemmSynchronize or
/// tilegemmRunOnHostTensors. The wait calls `check` every 50 ms. A result other than 0 stops the
/// kernel, whose output is then partly written, and the wait returns TileGemmStatusKernelFault.
/// The check serves all emulated devices until null removes it. A GPU's kernels cannot be stopped.
void tilegemmSetInterruptCheck(const TileGemmDevice *device, int (*check)(void *user), void *user);

//===--- Kernels ---------------------------------------------------------------------------===//

typedef struct TileGemmKernel TileGemmKernel;

/// Chooses a config and finds its kernel in memory, else in the cache on disk, else compiles it.
/// The device owns the kernel.
TileGemmStatus tilegemmKernelGet(TileGemmDevice *device, const TileGemmMatmul *matmul,
                                 const TileGemmKernel **kernel);

/// As tilegemmSelectConfig, for this device's compute units.
TileGemmStatus tilegemmDeviceSelectConfig(const TileGemmDevice *device,
                                          const TileGemmMatmul *matmul, TileGemmBlob **name);

/// Loads every kernel that `matmul` could need with up to `maxRows` rows, and compiles the missing
/// ones on all cores. No such call then compiles or loads anything. The rows are M; or expectedM if
/// that is set; or K under KOffsets. Addresses may be null. `count` gets the number of kernels, and
/// may be null.
TileGemmStatus tilegemmWarmUp(TileGemmDevice *device, const TileGemmMatmul *matmul, int64_t maxRows,
                              int64_t *count);

/// Loads a compiled object, which is copied. The caller destroys the kernel.
TileGemmStatus tilegemmKernelLoad(TileGemmDevice *device, const void *image, size_t size,
                                  TileGemmKernel **kernel);
void tilegemmKernelDestroy(TileGemmKernel *kernel);

/// These stay valid as long as the kernel does.
const char *tilegemmKernelName(const TileGemmKernel *kernel);
const char *tilegemmKernelManifest(const TileGemmKernel *kernel);
const void *tilegemmKernelImage(const TileGemmKernel *kernel, size_t *size);

/// Whether the kernel only adds to the tensor of that name, which its caller must then zero first.
int tilegemmKernelAddsTo(const TileGemmKernel *kernel, const char *name);

//===--- Calls -----------------------------------------------------------------------------===//

/// A kernel together with tensors that have been checked against it. It copies their descriptions
/// but not their data, and may be launched any number of times. The kernel must outlive it.
typedef struct TileGemmCall TileGemmCall;

/// Binds tensors by name to the signature in any kernel's manifest. It checks their types, shapes,
/// alignments, strides and addresses, and reads no data. The caller destroys the call.
TileGemmStatus tilegemmBind(const TileGemmKernel *kernel, const TileGemmNamedTensor *tensors,
                            int64_t count, TileGemmCall **call);

/// Binds a matmul to `kernel`, or if that is null to the one that tilegemmKernelGet gives.
TileGemmStatus tilegemmBindMatmul(TileGemmDevice *device, const TileGemmKernel *kernel,
                                  const TileGemmMatmul *matmul, TileGemmCall **call);

/// Describes a dense tensor for `name`, which the kernel writes, and leaves its `data` as it is.
/// The list needs all tensors that the kernel reads, whose addresses may be null.
TileGemmStatus tilegemmResultShape(const TileGemmKernel *kernel, const TileGemmNamedTensor *tensors,
                                   int64_t count, const char *name, TileGemmTensor *result);

/// Likewise for a matmul's `out`, in the type that `result` holds, or its `out_scale`. `kernel` may
/// be null.
TileGemmStatus tilegemmMatmulResultShape(const TileGemmKernel *kernel, const TileGemmMatmul *matmul,
                                         const char *name, TileGemmTensor *result);

const TileGemmKernel *tilegemmCallKernel(const TileGemmCall *call);

/// The bytes of workspace that a launch needs; often 0.
size_t tilegemmCallWorkspaceSize(const TileGemmCall *call);

/// Refuses the values that tilegemmCallRunOnHostTensors would, and runs nothing.
TileGemmStatus tilegemmCallVerifyHostValues(const TileGemmCall *call);

/// As tilegemmLaunch and tilegemmRunOnHostTensors below, without checking the tensors again.
TileGemmStatus tilegemmCallLaunch(const TileGemmCall *call, void *workspace, size_t workspaceBytes,
                                  void *stream);
TileGemmStatus tilegemmCallRunOnHostTensors(const TileGemmCall *call);

/// A launch that has been queued does not need its call. Null is allowed.
void tilegemmCallDestroy(TileGemmCall *call);

//===--- Quantising ------------------------------------------------------------------------===//

/// Rounds `x` to FP8 or FP4, as `gemm.quantize` does. It has the outputs whose blocks run along the
/// rows, those whose blocks run down the columns, or both. All tensors have the rank of `x`, and
/// contiguous rows that are less than 2 GiB apart.
typedef struct TileGemmQuantize {
  size_t structSize;       ///< sizeof(TileGemmQuantize)
  const TileGemmTensor *x; ///< [M,K] or [G,M,K], in BF16, F16 or F32.
  /// The shape of `x`, in E4M3, E5M2 or E2M1; and one entry for each block, in F32 or E8M0.
  const TileGemmTensor *out, *outScale;
  /// Likewise, in the same types if both are given. They are not E2M1. See `transposes`.
  const TileGemmTensor *columnOut, *columnScale;
  const char *scaling; ///< tensor, row, 1x128, 128x128, mx or the name of a block format.
  /// nearest (F32), or floor, up, ceil or even (E8M0). With null, it is nearest or up.
  const char *scaleRounding;
  const char *tiling; ///< As that of `gemm.quantize`, or null to have one chosen.
  /// With a block format's E4M3 scales: F32 [1], or [G] for a stack. It multiplies them.
  const TileGemmTensor *globalScale;
  /// With a transposed columnOut and [M,K], the [G+1] bounds of groups of rows. Each then starts at
  /// a multiple of 128 in columnOut, and the I32 kOffsets [G+1] receives those places.
  const TileGemmTensor *groupOffsets, *kOffsets;
  /// Nonzero to write globalScale, from the amax of `x`, unless that is empty. Otherwise it is
  /// read.
  int32_t findsGlobalScale;
  /// Nonzero if columnOut is [K,P] and ends in zeros; columnScale then covers P rows. P is M
  /// rounded up to 16, or with groups M + 127 * G rounded down to 128, and at least that.
  /// outScale may then have any strides.
  int32_t transposes;
  /// These come before the quantising, as in `gemm.quantize`: a gather by I32 [M], an activation
  /// with its default parameters, and a product with F32 [M]. Each may be null.
  const TileGemmTensor *xRows;
  const char *activation;
  const TileGemmTensor *rowWeights;
  /// Given the gradient of their result, that of the activation's input is quantised in its place.
  /// That of rowWeights is the sum of each row of the F32 weightGradient [M,ceil(K/128)].
  const TileGemmTensor *gradient, *weightGradient;
  /// With groupOffsets, a dense [G,K] for the sum of each group's rows; or null.
  const TileGemmTensor *groupSums;
} TileGemmQuantize;

/// Finds the kernels as tilegemmKernelGet does, and binds the tensors. The call is one launch, or
/// two for a large matrix under `tensor`, which needs a workspace, and for both outputs of `row`.
TileGemmStatus tilegemmBindQuantize(TileGemmDevice *device, const TileGemmQuantize *quantize,
                                    TileGemmCall **call);

/// Puts those kernels in the cache on disk, with no device. An address may be null, and then counts
/// as aligned.
TileGemmStatus tilegemmPrecompileQuantize(const TileGemmQuantize *quantize, const char *target);

//===--- The expert layer ------------------------------------------------------------------===//

/// A Mixture-of-Experts layer. With e = topkIds[t, j]:
///
///   out[t] = sum over j of topkWeights[t, j] * (down[e] @ activation(gateUp[e] @ x[t]))
///
/// A route whose id is outside [0, E) is skipped. Zero is the default of every field.
typedef struct TileGemmMoe {
  size_t structSize;            ///< sizeof(TileGemmMoe)
  const TileGemmTensor *x;      ///< [T,H], in BF16 or F16, or quantised already.
  const TileGemmTensor *xScale; ///< For a quantised x: one scale, or some for each token.
  /// [E,2I,H], or [E,I,H] with no gate. Scales and biases are optional, and as a matmul's.
  const TileGemmTensor *gateUp, *gateUpScale, *gateUpBias;
  const TileGemmTensor *down, *downScale, *downBias; ///< [E,H,I]
  const TileGemmTensor *topkIds;                     ///< [T,k], in I32 or I64.
  const TileGemmTensor *topkWeights;                 ///< [T,k], in F32, BF16 or F16.
  const TileGemmTensor *expertMap; ///< For each id, this device's expert or -1; or null.
  const TileGemmTensor *out;       ///< [T,H], in BF16, F16 or F32. It may be x.
  const char *activation;          ///< As a matmul's, and so the next four. Null is silu.
  const float *alpha, *beta, *limit;
  const char *gateUpOrder;
  /// What activations are quantised to: e4m3, e5m2 or e2m1; or bf16, for not at all. Null is the
  /// type of a quantised x; or bf16 beside weights in a block format; or else e4m3.
  const char *aType;
  const char *xScaling, *gateUpScaling, *downScaling; ///< As a matmul's bScaling.
  const char *gateUpConfig, *downConfig;              ///< As a matmul's config.
  /// If not 0, the call needs no larger workspace. It then takes a long x in several runs.
  int64_t maxWorkspaceBytes;
  /// A TileGemmSwitch. If on, a token's bits depend on no other token, nor on how many there are.
  /// The default is on if TILEGEMM_BATCH_INVARIANT is 1.
  int64_t batchInvariant;
  /// Kernels that were compiled ahead of time, in any order. If there are any, no others are used.
  const TileGemmKernel *const *kernels;
  int64_t kernelCount;
  /// F32 factors of the weights: [E], or one value. The first may be [E,2], for gate and for up.
  const TileGemmTensor *gateUpGlobalScale, *downGlobalScale;
} TileGemmMoe;

/// Finds the kernels as tilegemmKernelGet does, and binds the tensors. Each run of tokens is at
/// most five launches, and two if it has very few.
TileGemmStatus tilegemmBindMoe(TileGemmDevice *device, const TileGemmMoe *moe, TileGemmCall **call);

/// Binds the stage `route` or `combine` alone, for a layer of the caller's own. The tensors, and
/// what the kernel before `combine` may write, are as for `gemm.moe_stage`.
TileGemmStatus tilegemmBindMoeStage(TileGemmDevice *device, const char *stage,
                                    const TileGemmNamedTensor *tensors, int64_t count,
                                    TileGemmCall **call);

/// Checks the description. Reads no tensor's data, so addresses may be null.
TileGemmStatus tilegemmVerifyMoe(const TileGemmMoe *moe);

/// What tilegemmCallWorkspaceSize would give. It finds the kernels, and addresses may be null.
TileGemmStatus tilegemmMoeWorkspaceSize(TileGemmDevice *device, const TileGemmMoe *moe,
                                        size_t *bytes);

/// Puts the kernels in the cache on disk, with no device. Addresses may be null.
TileGemmStatus tilegemmPrecompileMoe(const TileGemmMoe *moe, const char *target);

/// As tilegemmWarmUp and tilegemmPrecompile, for layers of up to `maxTokens` tokens.
TileGemmStatus tilegemmWarmUpMoe(TileGemmDevice *device, const TileGemmMoe *moe, int64_t maxTokens,
                                 int64_t *count);
TileGemmStatus tilegemmPrecompileMoeUpTo(const TileGemmMoe *moe, int64_t maxTokens,
                                         const char *target, int computeUnits, int64_t *count);

//===--- A matmul's call in one step -------------------------------------------------------===//

/// The bytes of workspace that this launch needs; often 0.
TileGemmStatus tilegemmWorkspaceSize(const TileGemmKernel *kernel, const TileGemmMatmul *matmul,
                                     size_t *bytes);

/// Refuses the tensors that tilegemmLaunch would, or with `areOnHost` those that
/// tilegemmRunOnHostTensors would. For a caller who writes to `out` before the launch.
TileGemmStatus tilegemmVerifyTensors(const TileGemmKernel *kernel, const TileGemmMatmul *matmul,
                                     int areOnHost);

/// Checks the tensors against the kernel's manifest and queues the kernel on `stream`, which is the
/// GPU runtime's own handle or null. It does not synchronise or allocate, so a graph can capture
/// it. The workspace is device memory at a multiple of 16 bytes. It may hold anything, but launches
/// that can overlap in time must not share one.
///
/// With `checkIndices`, it first waits for the stream, and refuses bad index values. That cannot be
/// done under stream capture, where the launch is refused. TILEGEMM_CHECK_INDICES=1 asks for the
/// check in every launch; a captured one then gets a warning and no check.
TileGemmStatus tilegemmLaunch(const TileGemmKernel *kernel, const TileGemmMatmul *matmul,
                              void *workspace, size_t workspaceBytes, void *stream);

/// Runs the kernel on tensors in host memory, and waits for it. The emulator works on them in
/// place and a GPU on copies. It always refuses bad index values.
TileGemmStatus tilegemmRunOnHostTensors(const TileGemmKernel *kernel, const TileGemmMatmul *matmul);

#ifdef __cplusplus
}
#endif

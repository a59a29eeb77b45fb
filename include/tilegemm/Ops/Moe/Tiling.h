// How each of a layer's stages deals its work to workgroups and lanes.
#pragma once

#include "tilegemm/Ops/Moe/Stage.h"
#include "tilegemm/Ops/Quantize/Kernel.h"

namespace tilegemm {

/// The route stage's first workgroups each sort the routes of one expert. The others are those of
/// this kernel, unless `x` is quantised already.
std::optional<QuantizeKernel> routeQuantizer(const MoeProblem &problem);

/// What each route's result is rounded to. It has the range of f32, so a result that its weight
/// will shrink cannot overflow.
constexpr ElementType kRouteResultType = ElementType::BF16;

/// A workgroup sums some columns of one token. Each thread has `runs` runs of 16 bytes.
struct CombineTiling {
  static constexpr int kRun = 8;

  int threads = 0, runs = 1;

  int columns() const { return threads * runs * kRun; }
};

CombineTiling combineTiling(const MoeProblem &problem);

/// A workgroup of a decode stage multiplies a few rows of weights by a vector: for one slot under
/// `decode_gate_up`, and for all slots of a token under `decode_down`.
struct DecodeProduct {
  std::string_view weights, input; ///< The tensors' names.
  int64_t k = 0;
  int64_t columns = 0; ///< Of the result.
  int slots = 1;       ///< Of one workgroup.
  int run = 0;         ///< The weights in a chunk of 16 bytes.
};

DecodeProduct decodeProduct(MoeStage stage, const MoeProblem &problem);

/// On the vector units, a wave has one slot and one part of K. In each step, its lanes read a chunk
/// of 16 bytes from each of their rows. With 4 lanes along K, 2 down, 2 rows for each and 2 parts,
/// these lanes of part 0 read the chunks:
///
///              step 0         step 1
///     row 0    0123 ....      0123 ....
///     row 1    4567 ....      4567 ....
///     row 2    0123 ....      0123 ....
///     row 3    4567 ....      4567 ....
struct DecodeTiling {
  int kLanes = 0, rowLanes = 0;
  int rows = 0; ///< Of one lane. With a gate, the second half are the up rows of the first.
  int parts = 1;
  int slots = 1; ///< That the waves have at one time.
  int steps = 1;
  int stepsInFlight = 1;
  int rowsPerColumn = 1; ///< Rows of weights for each column of the result.

  int waves() const { return slots * parts; }
  int tileRows() const { return rowLanes * rows; }
  int columns() const { return tileRows() / rowsPerColumn; }
};

DecodeTiling decodeTiling(const StageKernel &kernel, const Target &target);

/// On the matrix unit, the slots' blocks of 128 elements stand one after another, and 8 of them are
/// a *span*. One product takes a *tile*, which is a span of each of 8 rows, as its 64 rows. Its 8
/// columns are that span of the vector. All of a workgroup's tiles are in shared memory at once.
struct MatrixDecodeTiling {
  static constexpr int kSide = 8, kThreads = 256;

  int blocks = 0; ///< Of one slot.
  int slots = 1;
  int rows = kSide; ///< With a gate, the second half are the up rows of the first.
  int rowsPerColumn = 1;

  int spans() const { return (slots * blocks + kSide - 1) / kSide; }
  int tiles() const { return rows / kSide * spans(); }
  int columns() const { return rows / rowsPerColumn; }
};

/// If so, the stage gives the bits of the sorted path. `problem` is its own or the whole layer's.
bool decodesOnMatrixUnit(MoeStage stage, const MoeProblem &problem, const Target &target);

/// Empty if the stage runs on the vector units.
std::optional<MatrixDecodeTiling> matrixDecodeTiling(const StageKernel &kernel,
                                                     const Target &target);

/// Of the result, in one workgroup of a decode stage.
int decodeColumns(const StageKernel &kernel, const Target &target);

/// In one workgroup of any stage.
int threadsOf(const StageKernel &kernel, const Target &target);

} // namespace tilegemm

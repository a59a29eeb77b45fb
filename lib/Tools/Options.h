// What the command lines of gemm-run and gemm-compile say. An empty string means "not given".
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

#include <map>
#include <vector>

namespace tilegemm {

/// What only an expert layer takes.
struct LayerOptions {
  std::string aType;
  std::string xScaling, gateUpScaling, downScaling;
  std::string gateUpConfig, downConfig;
  int64_t maxWorkspaceBytes = 0;
};

/// Everything that shapes the problem or the choice of its kernel.
struct ProblemOptions {
  std::string file;
  std::string layout;
  std::string config;
  std::string workSplit;
  std::string outType;
  std::string aScaling, bScaling;
  bool accumulate = false;
  int maxWorkgroups = 0;
  int64_t expectedM = 0;

  std::string activation, gateUpOrder;
  std::optional<float> alpha, beta, limit;
  std::string epilogueFile;
  std::string outScaling, outFormat;

  /// By tensor name: the order that the file's bytes are already in.
  std::map<std::string, std::string> orders;
  bool preshuffle = false;
  bool scalesByColumns = false;
  /// By tensor name, in bytes. 0 leaves the tensor dense.
  std::map<std::string, int64_t> rowStrides;

  std::string checkpoint;
  std::string weights;
  std::string experts;
  std::vector<std::string> tensors; ///< Each is NAME=[FILE:]PATTERN.

  bool isBatchInvariant = false;
  bool fastAccum = false;
  LayerOptions layer;
  /// The first flag given that only a single product can take, and the first that only a layer can.
  std::string productOnlyFlag, layerOnlyFlag;
};

/// An option as the C API takes it.
inline const char *orNull(const std::string &text) { return text.empty() ? nullptr : text.c_str(); }
inline const float *orNull(const std::optional<float> &value) { return value ? &*value : nullptr; }

struct RunOptions {
  ProblemOptions problem;
  std::string target;
  std::string output;
  std::string kernel;
  std::string report;
  TileGemmDeviceKind device = TileGemmDeviceAuto;
  int gpu = -1;
  std::optional<uint64_t> seed;
  bool check = false;
  bool quiet = false;
  /// The first flag given that only a matmul can take.
  std::string matmulOnlyFlag;
};

struct CompileOptions {
  ProblemOptions problem;
  std::string target;
  std::string output;
  TileGemmEmit emit = TileGemmEmitObject;
  bool fillCache = false;
  int64_t warmUpRows = 0; ///< If not 0, fills the cache for up to so many rows or tokens.
  int computeUnits = 0;   ///< Of the device that it is filled for, if that is not the whole chip.
  /// The first flag given that only a problem file can take.
  std::string problemOnlyFlag;
};

Result<> runProblem(const RunOptions &options);
Result<> compileInput(const CompileOptions &options);

} // namespace tilegemm

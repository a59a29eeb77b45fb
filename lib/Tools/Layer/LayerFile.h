// A problem file that holds an expert layer, with the checkpoints and flags that complete it.
#pragma once

#include "Options.h"
#include "Safetensors.h"
#include "tilegemm/Chips/Target.h"
#include "tilegemm/Runtime/Moe/Description.h"

namespace tilegemm {

struct HostLayer {
  /// Points into this object, and into the options that it was made from.
  Moe moe() const;

  HostTensors tensors;
  Moe settings{}; ///< Everything but the tensors.
};

/// Whether the problem has `topk_ids`. One that cannot be read has not.
bool holdsLayer(const ProblemOptions &options);

class LayerFile {
public:
  /// Reads headers only. The options must outlive the result.
  static Result<LayerFile> open(const ProblemOptions &options);

  /// The tensors as `load` would give them, but with no data.
  Result<HostLayer> describe(const Target &target) const { return build(target, false); }
  Result<HostLayer> load(const Target &target) const { return build(target, true); }

private:
  LayerFile(const ProblemOptions &options, SafetensorsFile file)
      : options(&options), file(std::move(file)) {}

  Result<HostLayer> build(const Target &target, bool withData) const;
  Result<HostTensor> tensor(const std::string &name, bool withData) const;
  Result<> addResult(HostTensors &tensors, bool withData) const;

  const ProblemOptions *options;
  SafetensorsFile file;
};

} // namespace tilegemm

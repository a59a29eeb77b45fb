// The CUDA driver's library, and the context in which each call to it is made.
#pragma once

#include "CudaApi.h"
#include "tilegemm/Support/Result.h"

#include <optional>

namespace tilegemm {

struct CudaLibrary : cuda::Api {
  /// Loads and starts the driver, once.
  static const Result<CudaLibrary> &get();

  Result<> check(cuda::Status status, const char *call) const;
};

#define TILEGEMM_CUDA_CALL(name, ...) api.check(api.name(__VA_ARGS__), #name)

/// Makes a context current for this thread, and puts the caller's back afterwards.
class CurrentContext {
public:
  CurrentContext(const CudaLibrary &api, void *context);
  CurrentContext(const CurrentContext &) = delete;
  CurrentContext &operator=(const CurrentContext &) = delete;
  ~CurrentContext();

private:
  const CudaLibrary &api;
  bool pushed;
};

/// One device's contexts. Modules and memory belong to its primary context, which the CUDA runtime
/// and PyTorch also use. A green context is that same context on some of the SMs, with a null
/// stream of its own. Any other context shares neither modules nor order with it.
struct CudaContexts {
  CurrentContext enterPrimary() const { return {api, primary}; }

  /// The context in which `stream` means what it means to the caller.
  CurrentContext enterFor(void *stream) const;

  /// Refuses a null stream that stands for a context in which our kernels cannot run.
  Result<> verifyStream(void *stream) const;

  /// The SMs that the stream's context has, if that is not the primary one.
  std::optional<int> partitionOf(void *stream) const;

  const CudaLibrary &api;
  int device;
  void *primary; ///< Never released, since memory and kernels may outlive their driver object.

private:
  /// The caller's context, if `stream` stands for it and it is a further one on this device.
  void *impliedContext(void *stream) const;
  bool isCurrentContextGreen() const;
};

} // namespace tilegemm

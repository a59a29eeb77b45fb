#include "CudaContext.h"

#include "DriverErrors.h"
#include "SharedLibrary.h"

namespace tilegemm {
namespace {

Result<CudaLibrary> loadLibrary() {
  auto library = SharedLibrary::open("TILEGEMM_CUDA_LIBRARY", {"libcuda.so.1"});
  if (!library)
    return unavailable("CUDA cannot be loaded: ", library.error().message);
  CudaLibrary api;
#define TILEGEMM_CUDA_BIND(name, ...) TILEGEMM_TRY(library->require(#name, api.name));
  TILEGEMM_CUDA_FUNCTIONS(TILEGEMM_CUDA_BIND)
#undef TILEGEMM_CUDA_BIND
  library->find("cuStreamGetGreenCtx", api.cuStreamGetGreenCtx);
  library->find("cuCtxGetDevResource", api.cuCtxGetDevResource);
  if (auto started = TILEGEMM_CUDA_CALL(cuInit, 0); !started)
    return unavailable("CUDA finds no NVIDIA GPU: ", started.error().message);
  return api;
}

/// These handles name a stream of whichever context is current. Any other stream has its own.
bool isImplicit(void *stream) {
  return reinterpret_cast<uintptr_t>(stream) <= cuda::kLastImplicitStream;
}

void *currentContext(const CudaLibrary &api) {
  void *context = nullptr;
  return api.cuCtxGetCurrent(&context) == cuda::kSuccess ? context : nullptr;
}

} // namespace

const Result<CudaLibrary> &CudaLibrary::get() {
  static const Result<CudaLibrary> library = loadLibrary();
  return library;
}

Result<> CudaLibrary::check(cuda::Status status, const char *call) const {
  if (status == cuda::kSuccess)
    return {};
  const char *detail = nullptr;
  if (cuGetErrorString(status, &detail) != cuda::kSuccess)
    detail = "unknown error";
  return tl::unexpected(driverError(status, call, detail));
}

CurrentContext::CurrentContext(const CudaLibrary &api, void *context)
    : api(api),
      pushed(currentContext(api) != context && api.cuCtxPushCurrent_v2(context) == cuda::kSuccess) {
}

CurrentContext::~CurrentContext() {
  if (void *context = nullptr; pushed)
    api.cuCtxPopCurrent_v2(&context);
}

void *CudaContexts::impliedContext(void *stream) const {
  void *current = isImplicit(stream) ? currentContext(api) : nullptr;
  if (!current || current == primary)
    return nullptr;
  int currentDevice = 0;
  bool isOurs = api.cuCtxGetDevice(&currentDevice) == cuda::kSuccess && currentDevice == device;
  return isOurs ? current : nullptr;
}

bool CudaContexts::isCurrentContextGreen() const {
  void *green = nullptr;
  return api.cuStreamGetGreenCtx && api.cuStreamGetGreenCtx(nullptr, &green) == cuda::kSuccess &&
         green;
}

CurrentContext CudaContexts::enterFor(void *stream) const {
  void *implied = impliedContext(stream);
  return {api, implied && isCurrentContextGreen() ? implied : primary};
}

Result<> CudaContexts::verifyStream(void *stream) const {
  if (impliedContext(stream) && !isCurrentContextGreen())
    return fail("the stream is the default one of a context from cuCtxCreate, in which the kernel "
                "is not loaded; allowed: the device's primary context, or a green context");
  return {};
}

std::optional<int> CudaContexts::partitionOf(void *stream) const {
  // Some drivers do not tell a green stream's context. A grid for the whole chip is then only
  // slower, as no workgroup waits for one outside its cluster.
  void *context = impliedContext(stream);
  if (!isImplicit(stream) && api.cuStreamGetCtx(stream, &context) != cuda::kSuccess)
    return std::nullopt;
  if (!context || context == primary || !api.cuCtxGetDevResource)
    return std::nullopt;
  cuda::Resource resource{};
  if (api.cuCtxGetDevResource(context, &resource, cuda::kSmResource) != cuda::kSuccess ||
      resource.smCount == 0)
    return std::nullopt;
  return static_cast<int>(resource.smCount);
}

} // namespace tilegemm

// tilegemm-c/Runtime.h over the C++ classes. No exception leaves this file.
#include "tilegemm-c/Runtime.h"

#include "Fork.h"
#include "GroupTable.h"
#include "tilegemm/Runtime/CompilerLibrary.h"
#include "tilegemm/Runtime/Device.h"
#include "tilegemm/Runtime/Image.h"
#include "tilegemm/Runtime/Warnings.h"
#include "tilegemm/Support/Version.h"

#include <algorithm>
#include <cstring>

using namespace tilegemm;

struct TileGemmBlob {
  std::string bytes;
};

struct TileGemmDevice : Device {
  explicit TileGemmDevice(std::shared_ptr<const Driver> driver)
      : Device(std::move(driver)), targetName(this->driver()->info().target->name) {}

  std::string targetName;
};

namespace {

// The size of TileGemmMatmul in the first release. Fields that a caller's header lacks are zero.
constexpr size_t kFirstMatmulSize = offsetof(TileGemmMatmul, workSplit) + sizeof(const char *);
constexpr size_t kMaxMatmulSize = 4096;

thread_local std::string lastError;

const Kernel &unwrap(const TileGemmKernel *kernel) {
  return *reinterpret_cast<const Kernel *>(kernel);
}

TileGemmStatus report(const Error &error) {
  lastError = error.message;
  switch (error.kind) {
  case Error::Kind::Unavailable:
    return TileGemmStatusUnavailable;
  case Error::Kind::KernelFault:
    return TileGemmStatusKernelFault;
  case Error::Kind::BadInput:
    break;
  }
  return TileGemmStatusBadInput;
}

struct Required {
  const char *name;
  const void *pointer;
};

template <typename Body>
TileGemmStatus guarded(std::initializer_list<Required> required, Body body) noexcept {
  const RunningCall running;
  try {
    if (wasForkedDuringCall())
      return report({"TileGEMM cannot be used in this process, which was forked during another "
                     "thread's call; fork before or after, or spawn the process",
                     Error::Kind::Unavailable});
    for (const Required &argument : required)
      if (!argument.pointer)
        return report({concat("the argument ", argument.name, " is null")});
    Result<> result = body();
    return result ? TileGemmStatusOk : report(result.error());
  } catch (const std::exception &exception) {
    return report({exception.what(), Error::Kind::Unavailable});
  }
}

/// The caller's struct in this version's size.
Result<Matmul> currentVersion(const TileGemmMatmul *given) {
  if (!given)
    return fail("the argument matmul is null");
  size_t size = given->structSize;
  if (size < kFirstMatmulSize || size > kMaxMatmulSize)
    return fail("structSize is ", size, "; allowed: sizeof(TileGemmMatmul), here ", sizeof(Matmul));
  const char *bytes = reinterpret_cast<const char *>(given);
  size_t known = std::min(size, sizeof(Matmul));
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; }))
    return fail("matmul sets a field that version ", projectVersion(), " does not know");
  Matmul matmul{};
  std::memcpy(&matmul, given, known);
  return matmul;
}

template <typename Body>
TileGemmStatus withMatmul(const TileGemmMatmul *given, std::initializer_list<Required> required,
                          Body body) noexcept {
  return guarded(required, [&]() -> Result<> {
    auto matmul = currentVersion(given);
    TILEGEMM_TRY(matmul);
    return body(*matmul);
  });
}

template <typename Value, typename Slot>
Result<> deliver(const Result<Value> &value, Slot *slot) {
  TILEGEMM_TRY(value);
  *slot = *value;
  return {};
}

Result<> deliverBlob(Result<std::string> bytes, TileGemmBlob **blob) {
  TILEGEMM_TRY(bytes);
  *blob = new TileGemmBlob{std::move(*bytes)};
  return {};
}

Result<CacheKey> selectKernelFor(const Matmul &matmul, const char *targetName) {
  auto target = findTarget(targetName);
  TILEGEMM_TRY(target);
  return selectKernel(matmul, **target);
}

std::string_view viewOf(const void *data, size_t size) {
  return {static_cast<const char *>(data), size};
}

} // namespace

const char *tilegemmLastError(void) { return lastError.c_str(); }

const char *tilegemmVersion(void) { return projectVersion(); }

void tilegemmSetWarningHandler(TileGemmWarningHandler handler, void *context) {
  setWarningHandler(handler, context);
}

TileGemmStatus tilegemmOutputShape(const TileGemmMatmul *given, TileGemmTensor *out) {
  return withMatmul(given, {{"out", out}}, [&](const Matmul &matmul) -> Result<> {
    TILEGEMM_TRY(verifyTensor("out", Tensor{.type = out->type}));
    void *data = out->data;
    TILEGEMM_TRY(deliver(outputTensor(matmul, typeOf(*out)), out));
    out->data = data;
    return {};
  });
}

TileGemmStatus tilegemmFillGroupTable(const TileGemmMatmul *given, int64_t *table) {
  return withMatmul(given, {{"table", table}}, [&](const Matmul &matmul) {
    return groupTable(matmul).map([&](const auto &entries) { std::ranges::copy(entries, table); });
  });
}

TileGemmStatus tilegemmVerify(const TileGemmMatmul *given) {
  return withMatmul(given, {}, [&](const Matmul &matmul) -> Result<> {
    TILEGEMM_TRY(describeCall(matmul).map(warnOfAmbiguousScales));
    TILEGEMM_TRY(configRequest(matmul));
    return {};
  });
}

const char *tilegemmBlobData(const TileGemmBlob *blob) { return blob->bytes.c_str(); }

size_t tilegemmBlobSize(const TileGemmBlob *blob) { return blob->bytes.size(); }

void tilegemmBlobDestroy(TileGemmBlob *blob) { delete blob; }

TileGemmStatus tilegemmSelectConfig(const TileGemmMatmul *given, const char *target,
                                    TileGemmBlob **name) {
  return withMatmul(given, {{"target", target}, {"name", name}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto key = selectKernelFor(matmul, target);
                      TILEGEMM_TRY(key);
                      return deliverBlob(configName(key->config), name);
                    });
}

TileGemmStatus tilegemmCompile(const TileGemmMatmul *given, const char *target, TileGemmEmit emit,
                               TileGemmBlob **output) {
  return withMatmul(given, {{"target", target}, {"output", output}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto chip = findTarget(target);
                      TILEGEMM_TRY(chip);
                      TILEGEMM_TRY(describeCall(matmul).map(warnOfAmbiguousScales));
                      if (emit != TileGemmEmitObject)
                        return deliverBlob(compileKernel(matmul, **chip, emit), output);
                      auto obtained = obtainKernel(matmul, **chip);
                      TILEGEMM_TRY(obtained);
                      return deliverBlob(std::move(obtained->image), output);
                    });
}

TileGemmStatus tilegemmReadManifest(const void *image, size_t size, TileGemmBlob **manifest) {
  return guarded({{"image", image}, {"manifest", manifest}}, [&]() -> Result<> {
    auto parsed = readManifest(viewOf(image, size));
    TILEGEMM_TRY(parsed);
    return deliverBlob(toJson(*parsed), manifest);
  });
}

TileGemmStatus tilegemmDeviceOpen(TileGemmDeviceKind kind, const char *target, int ordinal,
                                  TileGemmDevice **device) {
  return guarded({{"device", device}}, [&]() -> Result<> {
    if (static_cast<unsigned>(kind) > TileGemmDeviceEmulator)
      return fail("the device kind is ", static_cast<int>(kind), "; allowed: a TileGemmDeviceKind");
    auto driver = openDriver(kind, target ? target : "", ordinal);
    TILEGEMM_TRY(driver);
    *device = new TileGemmDevice(std::move(*driver));
    return {};
  });
}

void tilegemmDeviceClose(TileGemmDevice *device) {
  const RunningCall running;
  if (!wasForkedDuringCall())
    delete device;
}

const char *tilegemmDeviceTarget(const TileGemmDevice *device) {
  return device->targetName.c_str();
}

const char *tilegemmDeviceDescription(const TileGemmDevice *device) {
  return device->driver()->info().description.c_str();
}

int tilegemmDeviceIsEmulator(const TileGemmDevice *device) {
  return device->driver()->info().emulator != nullptr;
}

int tilegemmDeviceComputeUnits(const TileGemmDevice *device) {
  return device->driver()->info().computeUnits;
}

TileGemmStatus tilegemmAllocate(TileGemmDevice *device, size_t bytes, void **memory) {
  return guarded({{"device", device}, {"memory", memory}},
                 [&] { return deliver(device->driver()->allocate(bytes), memory); });
}

TileGemmStatus tilegemmFree(TileGemmDevice *device, void *memory) {
  return guarded({{"device", device}}, [&] { return device->driver()->release(memory); });
}

TileGemmStatus tilegemmCopyToDevice(TileGemmDevice *device, void *to, const void *from,
                                    size_t bytes) {
  return guarded({{"device", device}},
                 [&] { return device->driver()->copyToDevice(to, from, bytes); });
}

TileGemmStatus tilegemmCopyToHost(TileGemmDevice *device, void *to, const void *from,
                                  size_t bytes) {
  return guarded({{"device", device}},
                 [&] { return device->driver()->copyToHost(to, from, bytes); });
}

TileGemmStatus tilegemmSynchronize(TileGemmDevice *device, void *stream) {
  return guarded({{"device", device}}, [&] { return device->driver()->synchronize(stream); });
}

void tilegemmSetInterruptCheck(const TileGemmDevice *device, int (*check)(void *), void *user) {
  const EmulatorControls *emulator = device->driver()->info().emulator;
  if (emulator && emulator->setInterruptCheck)
    emulator->setInterruptCheck(check, user);
}

TileGemmStatus tilegemmKernelGet(TileGemmDevice *device, const TileGemmMatmul *given,
                                 const TileGemmKernel **kernel) {
  return withMatmul(given, {{"device", device}, {"kernel", kernel}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto found = device->kernelFor(matmul);
                      TILEGEMM_TRY(found);
                      *kernel = reinterpret_cast<const TileGemmKernel *>(*found);
                      return {};
                    });
}

TileGemmStatus tilegemmKernelLoad(TileGemmDevice *device, const void *image, size_t size,
                                  TileGemmKernel **kernel) {
  return guarded({{"device", device}, {"image", image}, {"kernel", kernel}}, [&]() -> Result<> {
    auto loaded = Kernel::load(device->driver(), std::string(viewOf(image, size)));
    TILEGEMM_TRY(loaded);
    *kernel = reinterpret_cast<TileGemmKernel *>(loaded->release());
    return {};
  });
}

void tilegemmKernelDestroy(TileGemmKernel *kernel) { delete reinterpret_cast<Kernel *>(kernel); }

const char *tilegemmKernelName(const TileGemmKernel *kernel) {
  return unwrap(kernel).manifest().kernel.c_str();
}

const char *tilegemmKernelManifest(const TileGemmKernel *kernel) {
  return unwrap(kernel).manifestJson().c_str();
}

const void *tilegemmKernelImage(const TileGemmKernel *kernel, size_t *size) {
  if (size)
    *size = unwrap(kernel).image().size();
  return unwrap(kernel).image().data();
}

TileGemmStatus tilegemmWorkspaceSize(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                                     size_t *bytes) {
  return withMatmul(given, {{"kernel", kernel}, {"bytes", bytes}},
                    [&](const Matmul &matmul) -> Result<> {
                      auto plan = unwrap(kernel).plan(matmul);
                      TILEGEMM_TRY(plan);
                      *bytes = plan->workspaceBytes;
                      return {};
                    });
}

TileGemmStatus tilegemmVerifyTensors(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                                     int areOnHost) {
  return withMatmul(given, {{"kernel", kernel}}, [&](const Matmul &matmul) {
    return unwrap(kernel).verifyTensors(matmul, areOnHost != 0).map([](const LaunchPlan &) {});
  });
}

TileGemmStatus tilegemmLaunch(const TileGemmKernel *kernel, const TileGemmMatmul *given,
                              void *workspace, size_t workspaceBytes, void *stream) {
  return withMatmul(given, {{"kernel", kernel}}, [&](const Matmul &matmul) {
    return unwrap(kernel).launch(matmul, workspace, workspaceBytes, stream);
  });
}

TileGemmStatus tilegemmRunOnHostTensors(const TileGemmKernel *kernel, const TileGemmMatmul *given) {
  return withMatmul(given, {{"kernel", kernel}},
                    [&](const Matmul &matmul) { return runOnHostTensors(unwrap(kernel), matmul); });
}

// The calls of tilegemm-c/Runtime.h for errors, devices and kernels.
#include "Guard.h"
#include "tilegemm/Runtime/Image.h"
#include "tilegemm/Runtime/Warnings.h"
#include "tilegemm/Support/Version.h"

using namespace tilegemm;

namespace {

thread_local std::string lastError;

std::string_view viewOf(const void *data, size_t size) {
  return {static_cast<const char *>(data), size};
}

} // namespace

TileGemmStatus tilegemm::report(const Error &error) {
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

const char *tilegemmLastError(void) { return lastError.c_str(); }

const char *tilegemmVersion(void) { return projectVersion(); }

void tilegemmSetWarningHandler(TileGemmWarningHandler handler, void *context) {
  setWarningHandler(handler, context);
}

const char *tilegemmBlobData(const TileGemmBlob *blob) { return blob->bytes.c_str(); }

size_t tilegemmBlobSize(const TileGemmBlob *blob) { return blob->bytes.size(); }

void tilegemmBlobDestroy(TileGemmBlob *blob) { delete blob; }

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

int tilegemmKernelAddsTo(const TileGemmKernel *kernel, const char *name) {
  const TensorSpec *tensor = name ? unwrap(kernel).signature().tensor(name) : nullptr;
  return tensor && tensor->access == Access::Add;
}

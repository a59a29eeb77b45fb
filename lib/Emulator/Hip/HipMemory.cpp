// HIP's calls about memory.
#include "Hip/Device.h"

#include <algorithm>

using namespace tilegemm::emu;

namespace {

enum CopyKind : u8 { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };

/// hipPointerAttribute_t
struct PointerAttributes {
  static constexpr int kHost = 1, kDevice = 2;

  int type;
  int device;
  const void *devicePointer;
  const void *hostPointer;
  int isManaged;
  unsigned allocationFlags;
};

Status allocate(void **pointer, size_t size, bool onHost) {
  return guard([&] {
    deref(pointer) = nullptr;
    if (size)
      *pointer = device().memory.allocate(size, onHost, currentOptions().chip->memoryBytes);
  });
}

void copy(void *target, const void *source, size_t size, int kind, void *stream) {
  if (kind < HostToHost || kind > Inferred)
    refuse(Status::InvalidValue, "the kind of copy is ", kind, ", and it must be from 0 to 4");
  if (size == 0)
    return;
  const Memory &memory = device().memory;
  memory.check(target, size, kind == HostToDevice || kind == DeviceToDevice, "destination");
  memory.check(source, size, kind == DeviceToHost || kind == DeviceToDevice, "source");
  device().submit(stream, {[=] { std::memmove(target, source, size); }});
}

template <typename T>
void fill(void *target, T value, size_t count, void *stream) {
  if (count == 0)
    return;
  device().memory.check(target, std::min(count, SIZE_MAX / sizeof(T)) * sizeof(T), true,
                        "destination");
  device().submit(stream, {[=] { std::fill_n(static_cast<T *>(target), count, value); }});
}

template <typename T>
Status fillAndWait(void *target, T value, size_t count) {
  return guard([&] {
    fill(target, value, count, nullptr);
    device().synchronize(nullptr);
  });
}

} // namespace

TILEGEMM_EXPORT Status hipMalloc(void **pointer, size_t size) {
  return allocate(pointer, size, false);
}

TILEGEMM_EXPORT Status hipMallocManaged(void **pointer, size_t size, unsigned) {
  return allocate(pointer, size, false);
}

TILEGEMM_EXPORT Status hipHostMalloc(void **pointer, size_t size, unsigned) {
  return allocate(pointer, size, true);
}

TILEGEMM_EXPORT Status hipFree(void *pointer) {
  return guard([&] {
    if (!pointer)
      return;
    device().scheduler.drain();
    device().memory.release(pointer);
  });
}

TILEGEMM_EXPORT Status hipMallocAsync(void **pointer, size_t size, void *) {
  return hipMalloc(pointer, size);
}

TILEGEMM_EXPORT Status hipFreeAsync(void *pointer, void *stream) {
  return guard([&] {
    if (device().isCapturing(stream))
      refuse(Status::StreamCaptureUnsupported, "the emulator cannot capture the freeing of memory");
    device().scheduler.drain();
    if (pointer)
      device().memory.release(pointer);
  });
}

TILEGEMM_EXPORT Status hipHostAlloc(void **pointer, size_t size, unsigned flags) {
  return hipHostMalloc(pointer, size, flags);
}

TILEGEMM_EXPORT Status hipHostFree(void *pointer) { return hipFree(pointer); }

TILEGEMM_EXPORT Status hipHostRegister(void *pointer, size_t size, unsigned flags) {
  constexpr unsigned kReadOnly = 8;
  return guard(
      [&] { device().memory.registerRange({addressOf(pointer), size, !(flags & kReadOnly)}); });
}

TILEGEMM_EXPORT Status hipHostUnregister(void *pointer) {
  return guard([&] {
    device().scheduler.drain();
    device().memory.unregisterRange(pointer);
  });
}

TILEGEMM_EXPORT Status hipHostGetDevicePointer(void **onDevice, void *onHost, unsigned) {
  return guard([&] {
    device().memory.check(onHost, 1, true, "host pointer");
    deref(onDevice) = onHost;
  });
}

TILEGEMM_EXPORT Status hipPointerGetAttributes(void *attributes, const void *pointer) {
  return guard([&] {
    PointerAttributes &result = deref(static_cast<PointerAttributes *>(attributes)) = {};
    if (std::optional<Memory::Block> block = device().memory.find(pointer, 1))
      result = {block->onHost ? PointerAttributes::kHost : PointerAttributes::kDevice, 0, pointer,
                block->onHost ? pointer : nullptr};
  });
}

TILEGEMM_EXPORT Status hipPointerGetAttribute(void *result, int attribute, void *pointer) {
  return guard([&] {
    std::optional<Memory::Block> block = device().memory.find(pointer, 1);
    if (!block)
      refuse(Status::InvalidValue, Hex{addressOf(pointer)}, " is in no allocation");
    auto give = [&](auto value) { deref(static_cast<decltype(value) *>(result)) = value; };
    if (attribute == 2 /*MEMORY_TYPE*/)
      give(int{block->onHost ? PointerAttributes::kHost : PointerAttributes::kDevice});
    else if (attribute == 3 /*DEVICE_POINTER*/ ||
             (attribute == 4 /*HOST_POINTER*/ && block->onHost))
      give(pointer);
    else if (attribute == 9 /*DEVICE_ORDINAL*/)
      give(0);
    else if (attribute == 11 /*RANGE_START_ADDR*/)
      give(block->range.start);
    else if (attribute == 12 /*RANGE_SIZE*/)
      give(block->range.size);
    else
      refuse(attribute == 4 ? Status::InvalidValue : Status::NotSupported,
             "the emulator has no attribute ", attribute, " for ", Hex{addressOf(pointer)});
  });
}

TILEGEMM_EXPORT Status hipMemGetAddressRange(void **start, size_t *size, void *pointer) {
  return guard([&] {
    std::optional<Memory::Block> block = device().memory.find(pointer, 1);
    if (!block)
      refuse(Status::NotFound, Hex{addressOf(pointer)}, " is in no allocation");
    if (start)
      *start = hostPointer(block->range.start);
    if (size)
      *size = block->range.size;
  });
}

TILEGEMM_EXPORT Status hipMemGetInfo(size_t *free, size_t *total) {
  return guard([&] {
    u64 capacity = deref(total) = currentOptions().chip->memoryBytes;
    deref(free) = capacity - std::min(capacity, device().memory.allocatedBytes());
  });
}

TILEGEMM_EXPORT Status hipMemcpyWithStream(void *target, const void *source, size_t size, int kind,
                                           void *stream) {
  return guard([&] {
    copy(target, source, size, kind, stream);
    device().synchronize(stream);
  });
}

TILEGEMM_EXPORT Status hipMemcpyAsync(void *target, const void *source, size_t size, int kind,
                                      void *stream) {
  return guard([&] {
    copy(target, source, size, kind, stream);
    // As in HIP, a copy with pageable memory is over when the call returns.
    const Memory &memory = device().memory;
    if (size && !(memory.find(target, size) && memory.find(source, size)) &&
        !device().isCapturing(stream))
      device().synchronize(stream);
  });
}

TILEGEMM_EXPORT Status hipMemcpy(void *target, const void *source, size_t size, int kind) {
  return hipMemcpyWithStream(target, source, size, kind, nullptr);
}

TILEGEMM_EXPORT Status hipMemcpyHtoD(void *target, const void *source, size_t size) {
  return hipMemcpy(target, source, size, HostToDevice);
}

TILEGEMM_EXPORT Status hipMemcpyDtoH(void *target, void *source, size_t size) {
  return hipMemcpy(target, source, size, DeviceToHost);
}

TILEGEMM_EXPORT Status hipMemcpyDtoD(void *target, void *source, size_t size) {
  return hipMemcpy(target, source, size, DeviceToDevice);
}

TILEGEMM_EXPORT Status hipMemcpyHtoDAsync(void *target, const void *source, size_t size,
                                          void *stream) {
  return hipMemcpyAsync(target, source, size, HostToDevice, stream);
}

TILEGEMM_EXPORT Status hipMemcpyDtoHAsync(void *target, void *source, size_t size, void *stream) {
  return hipMemcpyAsync(target, source, size, DeviceToHost, stream);
}

TILEGEMM_EXPORT Status hipMemcpyDtoDAsync(void *target, void *source, size_t size, void *stream) {
  return hipMemcpyAsync(target, source, size, DeviceToDevice, stream);
}

TILEGEMM_EXPORT Status hipMemset(void *target, int value, size_t size) {
  return fillAndWait<u8>(target, value, size);
}

TILEGEMM_EXPORT Status hipMemsetD8(void *target, unsigned char value, size_t count) {
  return fillAndWait(target, value, count);
}

TILEGEMM_EXPORT Status hipMemsetD16(void *target, unsigned short value, size_t count) {
  return fillAndWait(target, value, count);
}

TILEGEMM_EXPORT Status hipMemsetD32(void *target, int value, size_t count) {
  return fillAndWait(target, value, count);
}

TILEGEMM_EXPORT Status hipMemsetAsync(void *target, int value, size_t size, void *stream) {
  return guard([&] { fill<u8>(target, value, size, stream); });
}

TILEGEMM_EXPORT Status hipMemsetD8Async(void *target, unsigned char value, size_t count,
                                        void *stream) {
  return guard([&] { fill(target, value, count, stream); });
}

TILEGEMM_EXPORT Status hipMemsetD16Async(void *target, unsigned short value, size_t count,
                                         void *stream) {
  return guard([&] { fill(target, value, count, stream); });
}

TILEGEMM_EXPORT Status hipMemsetD32Async(void *target, int value, size_t count, void *stream) {
  return guard([&] { fill(target, value, count, stream); });
}

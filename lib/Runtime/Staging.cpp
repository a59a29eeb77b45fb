#include "Staging.h"

#include <cstring>

namespace tilegemm {
namespace {

/// Copies the elements of `view` from `from`, which has the same strides, and not the gaps.
void copyElements(const Tensor &view, int axis, const char *from, char *to) {
  const int64_t unit = unitBytes(view);
  if (axis == view.rank)
    std::memcpy(to, from, unit);
  else if (axis == view.rank - 1 && view.strides[axis] == unit)
    std::memcpy(to, from, rowBytes(view));
  else
    for (int64_t step = 0; step < stepCount(view, axis); ++step)
      copyElements(view, axis + 1, from + step * view.strides[axis],
                   to + step * view.strides[axis]);
}

} // namespace

Staging::~Staging() {
  for (void *memory : shared)
    (void)driver.unshareHostMemory(memory);
  for (void *memory : allocated)
    (void)driver.release(memory);
}

Result<void *> Staging::allocate(size_t bytes) {
  if (bytes == 0)
    return nullptr;
  auto memory = driver.allocate(bytes);
  if (memory)
    allocated.push_back(*memory);
  return memory;
}

Result<void *> Staging::upload(const void *data, size_t bytes) {
  // The copy is aligned as the original is, so it meets the same manifest.
  const size_t offset = reinterpret_cast<uintptr_t>(data) % kChunkBytes;
  const Result<void *> memory = allocate(offset + bytes);
  TILEGEMM_TRY(memory);
  void *copy = static_cast<char *>(*memory) + offset;
  TILEGEMM_TRY(driver.copyToDevice(copy, data, bytes));
  return copy;
}

Result<void *> Staging::share(void *data, size_t bytes) {
  TILEGEMM_TRY(driver.shareHostMemory(data, bytes));
  return shared.emplace_back(data);
}

Result<> Staging::stage(Tensor &tensor, bool isWritten) {
  const size_t bytes = spanBytes(tensor);
  if (bytes == 0)
    return {};
  if (driver.info().emulator)
    return share(tensor.data, bytes).map([](void *) {});
  const Result<void *> copy = upload(tensor.data, bytes);
  TILEGEMM_TRY(copy);
  if (isWritten)
    written.push_back({tensor, *copy});
  tensor.data = *copy;
  return {};
}

Result<Binding> Staging::stage(const Signature &signature, Binding binding) {
  for (BoundTensor &tensor : binding.tensors)
    TILEGEMM_TRY(stage(tensor.view, signature.tensor(tensor.name)->access != Access::Read));
  return binding;
}

/// One result may lie in the gaps of another, as scales do that follow each row of their data.
Result<> Staging::copyBack(const Copy &copy) const {
  const int64_t bytes = spanBytes(copy.host);
  if (bytes == spanBytes(denseTensor(typeOf(copy.host), shapeOf(copy.host))))
    return driver.copyToHost(copy.host.data, copy.device, bytes);
  std::vector<char> whole(bytes);
  TILEGEMM_TRY(driver.copyToHost(whole.data(), copy.device, bytes));
  copyElements(copy.host, 0, whole.data(), static_cast<char *>(copy.host.data));
  return {};
}

Result<> Staging::run(const std::function<Result<>(void *stream)> &enqueue) {
  // On a shared stream, another thread could collect this kernel's fault.
  const Result<void *> stream = driver.createStream();
  TILEGEMM_TRY(stream);
  const Result<> launched = enqueue(*stream);
  // The stream must be idle before the staging goes, even if the launch was refused half-way.
  const Result<> finished = driver.synchronize(*stream);
  (void)driver.destroyStream(*stream);
  TILEGEMM_TRY(launched);
  TILEGEMM_TRY(finished);
  for (const Copy &copy : written)
    TILEGEMM_TRY(copyBack(copy));
  return {};
}

} // namespace tilegemm

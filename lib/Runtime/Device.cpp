#include "tilegemm/Runtime/Device.h"

namespace tilegemm {

Compiled<ObtainedKernel> obtainKernel(const CacheKey &key, const Compile &compile,
                                      const std::shared_ptr<const Driver> &driver) {
  auto obtained = findOrCompile(key, compile);
  if (!obtained)
    return tl::unexpected(obtained.error());
  auto kernel = Kernel::load(driver, std::move(obtained->image));
  TILEGEMM_TRY(kernel);
  return ObtainedKernel{std::move(*kernel), obtained->wasCached, obtained->storeError};
}

Compiled<const Kernel *> Device::load(const CacheKey &key, const Compile &compile) {
  const std::string name = key.line();
  std::unique_lock tableLock(mutex);
  Slot &slot = slots[name];
  tableLock.unlock();

  const std::scoped_lock slotLock(slot.mutex);
  if (slot.spill)
    return tl::unexpected(*slot.spill);
  if (!slot.kernel) {
    auto obtained = obtainKernel(key, compile, driver());
    if (spills(obtained))
      slot.spill = obtained.error();
    if (!obtained)
      return tl::unexpected(obtained.error());
    slot.kernel = std::move(obtained->kernel);
  }
  return slot.kernel.get();
}

} // namespace tilegemm

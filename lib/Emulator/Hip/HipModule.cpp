// HIP's calls that load code objects and launch their kernels.
#include "Code/Container.h"
#include "Hip/Device.h"

#include <fstream>

using namespace tilegemm::emu;

namespace {

/// hipLaunchAttribute
struct LaunchAttribute {
  static constexpr int kCooperative = 2, kClusterDimension = 4;

  int id;
  alignas(8) unsigned value[16];
};

/// HIP_LAUNCH_CONFIG
struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  unsigned sharedMemBytes;
  void *stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

void *load(std::span<const u8> file) {
  return device().modules.add(std::make_shared<const CodeObject>(*currentOptions().chip, file));
}

std::vector<u8> argumentsFromExtra(void **extra) {
  constexpr u64 kPointer = 1, kSize = 2, kEnd = 3, kMostBytes = 1 << 20;
  const u8 *buffer = nullptr;
  const size_t *size = nullptr;
  for (; *extra && addressOf(*extra) != kEnd; extra += 2) {
    if (addressOf(extra[0]) == kPointer)
      buffer = static_cast<const u8 *>(extra[1]);
    else if (addressOf(extra[0]) == kSize)
      size = static_cast<const size_t *>(extra[1]);
    else
      refuse(Status::InvalidValue, "`extra` has the unknown key ", Hex{addressOf(extra[0])});
  }
  if (!size || (!buffer && *size) || *size > kMostBytes)
    refuse(Status::InvalidValue, "`extra` must give a buffer and its size, of at most 1 MiB");
  return {buffer, buffer + *size};
}

std::vector<u8> argumentsFromPointers(const Kernel &kernel, void **pointers) {
  std::vector<u8> bytes(kernel.kernargBytes);
  size_t next = 0;
  for (const KernelArgument &argument : kernel.arguments) {
    if (argument.isHidden())
      continue;
    if (!pointers || !pointers[next])
      refuse(Status::InvalidValue, "argument ", next, " of ", kernel.name, " is missing");
    std::memcpy(bytes.data() + argument.offset, pointers[next++], argument.size);
  }
  return bytes;
}

void refuseCooperativeLaunch() {
  refuse(Status::NotSupported, "the emulator has no cooperative launches");
}

LaunchRequest describeLaunch(void *function, const LaunchConfig &config) {
  std::shared_ptr<const Kernel> kernel = device().functions.get(function);
  LaunchRequest request{.object = {kernel, kernel->object},
                        .kernel = kernel.get(),
                        .grid = config.grid,
                        .block = config.block,
                        .cluster = kernel->requiredCluster.value_or(Dim3{1, 1, 1}),
                        .dynamicLdsBytes = config.sharedMemBytes,
                        .options = currentOptions()};
  for (unsigned i = 0; i < config.attributeCount; ++i) {
    const LaunchAttribute &attribute = (&deref(config.attributes))[i];
    if (attribute.id == LaunchAttribute::kClusterDimension)
      request.cluster = {attribute.value[0], attribute.value[1], attribute.value[2]};
    if (attribute.id == LaunchAttribute::kCooperative && attribute.value[0])
      refuseCooperativeLaunch();
  }
  return request;
}

void launch(void *function, const LaunchConfig &config, void **parameters, void **extra) {
  LaunchRequest request = describeLaunch(function, config);
  request.validate();
  if (parameters && extra)
    refuse(Status::InvalidValue, "a launch takes kernelParams or extra, not both");
  request.arguments =
      extra ? argumentsFromExtra(extra) : argumentsFromPointers(*request.kernel, parameters);

  std::unique_lock lock(device().mutex);
  Tracer tracer = device().tracer;
  lock.unlock();
  if (!tracer.function)
    return device().submit(config.stream, {std::move(request)});
  device().synchronize(config.stream);
  traceLaunch(tracer, std::move(request));
}

} // namespace

TILEGEMM_EXPORT Status hipModuleLoadData(void **module, const void *image) {
  return guard([&] {
    const u8 *start = &deref(static_cast<const u8 *>(image));
    void *&handle = deref(module);
    std::optional<std::vector<u8>> entry = unbundle(*currentOptions().chip, start, std::nullopt);
    handle = entry ? load(*entry) : load({start, CodeObject::measure(start)});
  });
}

TILEGEMM_EXPORT Status hipModuleLoadDataEx(void **module, const void *image, unsigned, void *,
                                           void **) {
  return hipModuleLoadData(module, image);
}

TILEGEMM_EXPORT Status hipModuleLoad(void **module, const char *path) {
  return guard([&] {
    std::ifstream file(&deref(path), std::ios::binary);
    if (!file)
      refuse(Status::FileNotFound, "cannot open ", path);
    void *&handle = deref(module);
    std::vector<u8> bytes(std::istreambuf_iterator<char>(file), {});
    handle = load(unbundle(*currentOptions().chip, bytes.data(), bytes.size()).value_or(bytes));
  });
}

TILEGEMM_EXPORT Status hipModuleUnload(void *module) {
  return guard([&] {
    const CodeObject *object = device().modules.get(module).get();
    device().functions.removeIf([&](const Kernel &kernel) { return kernel.object == object; });
    device().modules.remove(module);
  });
}

TILEGEMM_EXPORT Status hipModuleGetFunction(void **function, void *module, const char *name) {
  return guard([&] {
    std::shared_ptr<const CodeObject> object = device().modules.get(module);
    std::string present;
    for (const Kernel &kernel : object->kernels) {
      if (kernel.name == &deref(name)) {
        deref(function) = device().functions.add({object, &kernel});
        return;
      }
      present += join(present.empty() ? "" : ", ", kernel.name);
    }
    refuse(Status::NotFound, "the code object has no kernel ", name, "; it has ", present);
  });
}

TILEGEMM_EXPORT Status hipFuncGetAttribute(int *value, int attribute, void *function) {
  return guard([&] {
    std::shared_ptr<const Kernel> kernel = device().functions.get(function);
    if (attribute < 0 || attribute > 9)
      refuse(Status::InvalidValue, "there is no function attribute ", attribute);
    std::map<int, u32> values = {
        {0 /*MAX_THREADS_PER_BLOCK*/, kernel->maxThreads},
        {1 /*SHARED_SIZE_BYTES*/, kernel->ldsBytes},
        {3 /*LOCAL_SIZE_BYTES*/, kernel->scratchBytes},
        {4 /*NUM_REGS*/, kernel->vgprs + kernel->agprs},
        {8 /*MAX_DYNAMIC_SHARED_SIZE_BYTES*/, kernel->object->chip.ldsBytes - kernel->ldsBytes}};
    deref(value) = static_cast<int>(values[attribute]);
  });
}

TILEGEMM_EXPORT Status hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *count,
                                                                          void *function,
                                                                          int threads,
                                                                          size_t ldsBytes) {
  return guard([&] {
    if (threads <= 0 || ldsBytes >> 32)
      refuse(Status::InvalidValue, "no workgroup has ", threads, " threads and ", ldsBytes,
             " bytes of LDS");
    LaunchConfig config{{1, 1, 1}, {static_cast<u32>(threads), 1, 1}, static_cast<u32>(ldsBytes)};
    deref(count) = static_cast<int>(describeLaunch(function, config).occupancy().workgroupsPerUnit);
  });
}

TILEGEMM_EXPORT Status hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY,
                                             unsigned gridZ, unsigned blockX, unsigned blockY,
                                             unsigned blockZ, unsigned ldsBytes, void *stream,
                                             void **parameters, void **extra) {
  return guard([&] {
    launch(function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, ldsBytes, stream},
           parameters, extra);
  });
}

/// Triton's driver does not start without it.
TILEGEMM_EXPORT Status hipModuleLaunchCooperativeKernel(void *, unsigned, unsigned, unsigned,
                                                        unsigned, unsigned, unsigned, unsigned,
                                                        void *, void **) {
  return guard(refuseCooperativeLaunch);
}

TILEGEMM_EXPORT Status hipDrvLaunchKernelEx(const void *config, void *function, void **parameters,
                                            void **extra) {
  return guard([&] {
    launch(function, deref(static_cast<const LaunchConfig *>(config)), parameters, extra);
  });
}

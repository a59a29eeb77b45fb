#include "tilegemm/Runtime/Kernel.h"

#include "Errata.h"
#include "SharedLibrary.h"
#include "tilegemm/Runtime/Image.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

namespace tilegemm {
namespace {

constexpr int kMapBytes = 128;
constexpr int kMaxMaps = kMaxArgumentBytes / kMapBytes;

bool takes(const Signature &signature, const std::string &tensor, Field field) {
  return std::ranges::any_of(signature.arguments, [&](const KernelArgument &argument) {
    return argument.subject == tensor && (argument.field == field || argument.field == Field::Map);
  });
}

/// A kernel that is not told a stride can only take it to be dense.
void requireDenseWhereUntold(Signature &signature) {
  for (TensorSpec &tensor : signature.tensors)
    for (Axis &axis : tensor.axes)
      if (axis.stride && !axis.mayBroadcast && !takes(signature, tensor.name, *axis.stride))
        axis.stride.reset();
}

Result<> verifyArgumentCount(const KernelManifest &manifest) {
  int64_t bytes = 0;
  for (const KernelArgument &argument : manifest.signature.arguments)
    bytes += sizeOf(argument.field);
  if (bytes > manifest.argumentBytes)
    return fail("the manifest lists arguments of ", bytes, " bytes; allowed: at most the ",
                manifest.argumentBytes, " of its block");
  return {};
}

/// A map sees its tensor as planes of rows of bytes.
TensorMap mapOf(const KernelArgument &argument, const BoundTensor &tensor) {
  const Tensor &view = tensor.view;
  const int64_t bytes = rowBytes(view);
  return {argument.offset,
          view.data,
          {bytes, view.rank > 1 ? view.shape[view.rank - 2] : 1, view.rank > 2 ? view.shape[0] : 1},
          {tensor.rowStride != 0 ? tensor.rowStride : bytes, tensor.groupStride},
          argument.box.rows,
          argument.box.bytes};
}

} // namespace

Identity::Identity() {
  static std::atomic<int64_t> next = 0;
  number = next++;
}

Result<std::unique_ptr<Kernel>> Kernel::load(std::shared_ptr<const Driver> driver,
                                             std::string image) {
  auto manifest = readManifest(image);
  TILEGEMM_TRY(manifest);
  if (std::string_view target = driver->info().target->name; manifest->target != target)
    return fail("the target is ", target, "; the kernel was compiled for: ", manifest->target);
  TILEGEMM_TRY(verifyArgumentCount(*manifest));
  auto kernel = std::make_unique<Kernel>();
  kernel->loadedOn = std::move(driver);
  kernel->imageBytes = std::move(image);
  kernel->manifestText = toJson(*manifest);
  if (auto matmul = readMatmul(*manifest))
    kernel->ofMatmul = std::move(*matmul);
  else
    requireDenseWhereUntold(manifest->signature);
  kernel->parsedManifest = std::move(*manifest);
  kernel->indexArguments();
  auto module = kernel->driver().load(kernel->imageBytes, kernel->parsedManifest);
  TILEGEMM_TRY(module);
  kernel->module = std::move(*module);
  warnOfErrata(kernel->imageBytes, kernel->parsedManifest, *kernel->driver().info().target);
  auto fits = kernel->module->fitsCluster(nullptr);
  TILEGEMM_TRY(fits);
  kernel->hasRoomForCluster = *fits;
  return kernel;
}

void Kernel::indexArguments() {
  const std::vector<TensorSpec> &tensors = signature().tensors;
  for (const KernelArgument &argument : signature().arguments) {
    const TensorSpec *tensor = signature().tensor(argument.subject);
    tensorOfArgument.push_back(tensor ? static_cast<int>(tensor - tensors.data()) : kAbsent);
  }
  for (size_t index = 0; index < tensors.size(); ++index)
    for (const Axis &axis : tensors[index].axes)
      if (axis.stride && axis.mayBroadcast &&
          !takes(signature(), tensors[index].name, *axis.stride))
        sharedAxes.push_back({index, *axis.stride});
}

Result<int> Kernel::unitsFor(void *stream) const {
  auto units = driver().unitsFor(stream);
  TILEGEMM_TRY(units);
  bool isWholeDevice = *units == driver().info().computeUnits;
  auto fits = isWholeDevice && fitsDevice() ? Result<bool>(true) : module->fitsCluster(stream);
  TILEGEMM_TRY(fits);
  if (!*fits)
    return unavailable("the kernel has clusters of ", manifest().clusterSize,
                       " workgroups, which do not fit on the ", *units,
                       " compute units that the stream has of ", driver().info().description,
                       "; allowed: a config with smaller clusters, such as c1x1x1");
  return units;
}

Result<> Kernel::verifySharedAxes(const Binding &binding) const {
  for (const auto &[index, field] : sharedAxes)
    if (const BoundTensor &tensor = binding.tensors[index];
        tensor.stride(field) != 0 && stepsAlong(signature().tensors[index], tensor.view, field))
      return fail(KernelArgument{tensor.name, field}.name(), " is ", tensor.stride(field),
                  "; allowed: 0, as this kernel shares that tensor among all ",
                  field == Field::GroupStride ? "groups" : "entries of the axis");
  return {};
}

int64_t Kernel::valueOf(size_t index, const Binding &binding, const LaunchValues &values) const {
  const KernelArgument &argument = signature().arguments[index];
  switch (argument.field) {
  case Field::Size:
    return std::max<int64_t>(binding.shapes.size(argument.subject), 0);
  case Field::Workgroups:
    return values.workgroups;
  case Field::Counters:
    return reinterpret_cast<intptr_t>(values.counters);
  case Field::Partials:
    return reinterpret_cast<intptr_t>(values.partials);
  default:
    break;
  }
  // A hand-written kernel may take the arguments of a tensor that its problem lacks.
  if (tensorOfArgument[index] == kAbsent)
    return 0;
  const BoundTensor &tensor = binding.tensors[tensorOfArgument[index]];
  return argument.field == Field::Address ? addressOf(tensor.view) : tensor.stride(argument.field);
}

Result<> Kernel::enqueue(const Binding &binding, const LaunchPlan &plan, void *workspace,
                         void *stream) const {
  LaunchValues values{.workgroups = plan.workgroups};
  if (plan.workspaceBytes != 0) {
    values.counters = workspace;
    values.partials = static_cast<char *>(workspace) + plan.partialsOffset;
    TILEGEMM_TRY(driver().clear(workspace, plan.counterBytes, stream));
  }
  static_assert(std::endian::native == std::endian::little);
  alignas(kMapBytes) char block[kMaxArgumentBytes];
  std::memset(block, 0, manifest().argumentBytes);
  TensorMap maps[kMaxMaps];
  size_t mapCount = 0;
  for (size_t index = 0; index < tensorOfArgument.size(); ++index) {
    const KernelArgument &argument = signature().arguments[index];
    if (argument.field != Field::Map) {
      const int64_t value = valueOf(index, binding, values);
      std::memcpy(block + argument.offset, &value, sizeOf(argument.field));
    } else if (const int tensor = tensorOfArgument[index];
               tensor != kAbsent && !isEmpty(binding.tensors[tensor].view)) {
      // A map cannot be empty, and a kernel copies nothing through that of an empty tensor.
      TensorMap &map = maps[mapCount++] = mapOf(argument, binding.tensors[tensor]);
      map.holdsF32 = typeOf(binding.tensors[tensor].view) == ElementType::F32 && matmul() &&
                     matmul()->problem.accumulate;
    }
  }
  return module->launch({.arguments = std::span(block, manifest().argumentBytes),
                         .maps = std::span(maps, mapCount),
                         .workgroups = values.workgroups,
                         .followsClear = values.counters != nullptr,
                         .stream = stream});
}

} // namespace tilegemm

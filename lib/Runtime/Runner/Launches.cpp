// Loads a program's kernels, and binds its memrefs to them.
#include "../Placement.h"
#include "Runner.h"
#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Image.h"

#include <algorithm>
#include <unordered_map>

using namespace tilegemm;
using namespace tilegemm::runner;

namespace {

using Buffers = std::span<const TileGemmRunnerBuffer>;

/// A program that is compiled again and again, as by a JIT, still has each kernel loaded once.
Result<void *> loadKernel(std::string_view image) {
  static auto &kernels = *new std::unordered_map<std::string_view, std::unique_ptr<Kernel>>;
  if (const auto known = kernels.find(image); known != kernels.end())
    return known->second.get();
  const auto driver = readManifest(image).and_then(
      [](const KernelManifest &manifest) { return driverFor(manifest.target); });
  TILEGEMM_TRY(driver);
  Result<std::unique_ptr<Kernel>> kernel = Kernel::load(*driver, std::string(image));
  TILEGEMM_TRY(kernel);
  const std::string_view copy = (*kernel)->image();
  return (kernels[copy] = std::move(*kernel)).get();
}

Result<Tensor> plainTensor(const TensorSpec &spec, const View &view) {
  if (view.shape.size() > TILEGEMM_MAX_RANK || view.bits != bitWidth(spec.type))
    return fail(spec.name, " has rank ", view.shape.size(), " and elements of ", view.bits,
                " bits; allowed: a rank of at most ", spec.axes.size(), ", and ",
                nameOf(spec.type));
  Tensor tensor{.data = view.base + view.offset * view.bits / 8,
                .type = static_cast<int32_t>(spec.type),
                .rank = static_cast<int32_t>(view.shape.size())};
  bool startsOnBytes = view.offset * view.bits % 8 == 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const bool countsPairs = view.bits < 8 && axis == tensor.rank - 1;
    tensor.shape[axis] = view.shape[axis];
    tensor.strides[axis] = countsPairs ? view.strides[axis] : view.strides[axis] * view.bits / 8;
    startsOnBytes &=
        countsPairs || view.shape[axis] <= 1 || view.strides[axis] * view.bits % 8 == 0;
  }
  if (!startsOnBytes)
    return fail(spec.name,
                " has a row that starts inside a byte; allowed: an even offset and strides");
  return tensor;
}

/// A shuffled memref has the shape of the plain tensor, and the runtime takes that with its
/// padding.
Result<Tensor> shuffledTensor(TensorSpec spec, const Signature &signature, const Tensor &plain) {
  Shapes shapes(signature.sizes);
  TILEGEMM_TRY(shapes.match(spec, shapeOf(plain)));
  spec.axes.erase(spec.axes.begin(), spec.axes.end() - plain.rank);
  for (int axis = 0; axis < plain.rank; ++axis)
    spec.axes[axis] = {.extra = plain.shape[axis], .stride = spec.axes[axis].stride};
  return denseTensorFor(spec, shapes).map([&](Tensor padded) {
    padded.data = plain.data;
    return padded;
  });
}

/// Null if there is nothing to compute.
Result<std::unique_ptr<Call>> bind(void **loaded, std::string_view image, Buffers buffers) {
  const Result<void *> found = loadOnce(loaded, [&] { return loadKernel(image); });
  TILEGEMM_TRY(found);
  const Kernel &kernel = *static_cast<const Kernel *>(*found);
  std::vector<BoundTensor> tensors;
  for (const TileGemmRunnerBuffer &buffer : buffers) {
    const TensorSpec *spec = kernel.signature().tensor(buffer.name);
    Result<Tensor> tensor = spec ? plainTensor(*spec, View(buffer)) : Tensor();
    if (tensor && spec && isShuffled(spec->storage))
      tensor = shuffledTensor(*spec, kernel.signature(), *tensor);
    TILEGEMM_TRY(tensor);
    tensors.push_back({buffer.name, *tensor});
  }
  // linalg allows a batch of no products, where the runtime wants at least one group.
  if (kernel.matmul() && kernel.matmul()->problem.kind == GroupKind::Batch &&
      std::ranges::any_of(tensors, [](const BoundTensor &tensor) {
        return tensor.name == "out" && tensor.view.shape[0] == 0;
      }))
    return nullptr;
  return bindByName(kernel, std::move(tensors));
}

std::span<char> bytesOf(const TileGemmRunnerBuffer *workspace) {
  return workspace ? std::span(View(*workspace).base, View(*workspace).elements())
                   : std::span<char>();
}

void withCall(void **loaded, const void *image, int64_t imageBytes, const char *place,
              Buffers buffers, const std::function<Result<>(const Call &)> &use) {
  guarded(place, [&] {
    return bind(loaded, std::string_view(static_cast<const char *>(image), imageBytes), buffers)
        .and_then(
            [&](const std::unique_ptr<Call> &call) { return call ? use(*call) : Result<>(); });
  });
}

} // namespace

void tilegemmRunnerRun(void **loaded, const void *image, int64_t imageBytes, const char *place,
                       const TileGemmRunnerBuffer *buffers, int64_t count,
                       const TileGemmRunnerBuffer *workspace) {
  withCall(loaded, image, imageBytes, place, Buffers(buffers, count),
           [&](const Call &call) { return call.runOnHostTensors(bytesOf(workspace)); });
}

void tilegemmRunnerLaunch(void **loaded, const void *image, int64_t imageBytes, const char *place,
                          const TileGemmRunnerBuffer *buffers, int64_t count,
                          const TileGemmRunnerBuffer *workspace, void *stream) {
  withCall(loaded, image, imageBytes, place, Buffers(buffers, count), [&](const Call &call) {
    return call.launch(bytesOf(workspace).data(), bytesOf(workspace).size(), stream);
  });
}

int64_t tilegemmRunnerWorkspaceSize(void **loaded, const void *image, int64_t imageBytes,
                                    const char *place, const TileGemmRunnerBuffer *buffers,
                                    int64_t count) {
  int64_t bytes = 0;
  withCall(loaded, image, imageBytes, place, Buffers(buffers, count), [&](const Call &call) {
    bytes = call.plan().workspaceBytes;
    return Result<>();
  });
  return bytes;
}

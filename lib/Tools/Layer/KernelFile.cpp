#include "KernelFile.h"

#include "LayerFile.h"
#include "tilegemm/Runtime/Image.h"

namespace tilegemm {
namespace {

std::string joinTexts(const std::vector<StepOutput> &outputs, TileGemmEmit emit) {
  std::string text;
  for (const StepOutput &kernel : outputs) {
    // MLIR's tools split a file at this line.
    if (!text.empty() && emit != TileGemmEmitLlvm)
      text += "// -----\n";
    text += concat(emit == TileGemmEmitLlvm ? ";" : "//", " step ", kernel.step, "\n",
                   kernel.output, "\n");
  }
  return text;
}

Result<> fillCache(const Moe &moe, const Target &target) {
  const Result<std::vector<StepOutput>> objects = compileKernels(moe, target, TileGemmEmitObject);
  TILEGEMM_TRY(objects);
  for (const StepOutput &object : *objects)
    if (object.storeError)
      return tl::unexpected(*object.storeError);
  return {};
}

} // namespace

Result<std::string> compileLayer(const CompileOptions &options, const Target &target) {
  const Result<HostLayer> layer = LayerFile::open(options.problem).and_then([&](const auto &file) {
    return file.describe(target);
  });
  TILEGEMM_TRY(layer);
  if (options.fillCache)
    TILEGEMM_TRY(fillCache(layer->moe(), target));
  Result<std::vector<StepOutput>> outputs = compileKernels(layer->moe(), target, options.emit);
  TILEGEMM_TRY(outputs);
  if (options.emit != TileGemmEmitObject)
    return joinTexts(*outputs, options.emit);
  std::map<std::string, std::string> objects;
  for (StepOutput &kernel : *outputs)
    objects.emplace(kernel.step, std::move(kernel.output));
  return safetensorsOfBytes(objects);
}

Result<KernelFile> readKernelFile(const std::string &path) {
  const Result<SafetensorsFile> file = openSafetensors(path);
  TILEGEMM_TRY(file);
  KernelFile kernels;
  for (const auto &[name, stored] : file->tensors) {
    if (stored.dtype != "U8" || stored.shape.size() != 1 || stored.bytes() == 0)
      return fail(path, ": ", name, " is ", stored.dtype, " ", formatShape(stored.shape),
                  "; allowed in a file of kernels: the bytes of an object, as U8 with one axis");
    HostTensor bytes;
    TILEGEMM_TRY(stored.loadInto(bytes));
    const Result<KernelManifest> manifest =
        readManifest(kernels.images.emplace_back(bytes.data(), stored.bytes()));
    if (!manifest)
      return fail(path, ": ", name, ": ", manifest.error().message);
    kernels.target = manifest->target;
  }
  if (kernels.images.empty())
    return fail(path, " holds no kernel");
  return kernels;
}

} // namespace tilegemm

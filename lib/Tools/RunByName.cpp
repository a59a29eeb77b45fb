// gemm-run for a kernel that is no matmul.
#include "Safetensors.h"
#include "Session.h"
#include "StoredShapes.h"

namespace tilegemm {
namespace {

Result<> verifyFlags(const RunOptions &options) {
  const std::string &flag = options.check ? "--check" : options.matmulOnlyFlag;
  if (flag.empty())
    return {};
  return fail(flag, " applies to a matmul, but the kernel in ", options.kernel, " is none");
}

/// A tensor that the signature lacks is refused when it is bound.
Result<HostTensors> describeTensors(SafetensorsFile &file, const Signature &signature) {
  HostTensors tensors;
  for (auto &[name, stored] : file.tensors) {
    const TensorSpec *spec = signature.tensor(name);
    mergeTiles(name, stored);
    Result<Tensor> view = viewOf(name, stored, spec && spec->type == ElementType::E2M1);
    TILEGEMM_TRY(view);
    TILEGEMM_TRY(applyStatedOrder(file, name, *view));
    tensors.emplace(name, HostTensor{*view});
  }
  return tensors;
}

std::vector<BoundTensor> byName(const HostTensors &tensors) {
  std::vector<BoundTensor> list;
  for (const auto &[name, tensor] : tensors)
    list.push_back({name, tensor.view});
  return list;
}

/// Tensors that the file lacks start as zeros.
Result<> load(const SafetensorsFile &file, HostTensors &tensors) {
  for (auto &[name, tensor] : tensors) {
    const auto stored = file.tensors.find(name);
    TILEGEMM_TRY(stored == file.tensors.end() ? tensor.allocate()
                                              : stored->second.loadInto(tensor));
  }
  return {};
}

} // namespace

Result<> runByName(Session &session) {
  const RunOptions &options = session.options;
  TILEGEMM_TRY(verifyFlags(options));
  Result<SafetensorsFile> file = openSafetensors(options.problem.file);
  TILEGEMM_TRY(file);
  TILEGEMM_TRY(session.openDevice(session.givenManifest->target));
  TILEGEMM_TRY(session.loadGivenKernel());
  const Kernel &kernel = *session.kernel;

  Result<HostTensors> tensors = describeTensors(*file, kernel.signature());
  TILEGEMM_TRY(tensors);
  const auto absent = describeResults(kernel.signature(), byName(*tensors));
  TILEGEMM_TRY(absent);
  for (const BoundTensor &result : *absent)
    tensors->emplace(result.name, HostTensor{result.view});
  TILEGEMM_TRY(load(*file, *tensors));

  const auto call = bindByName(kernel, byName(*tensors));
  TILEGEMM_TRY(call);
  TILEGEMM_TRY(session.run(**call, "from " + options.kernel));
  return session.writeResults(resultsOf(kernel, *tensors),
                              [&] { return makeReport(session.counts, kernel, nullptr); });
}

} // namespace tilegemm

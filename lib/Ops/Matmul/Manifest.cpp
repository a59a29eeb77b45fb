#include "tilegemm/Ops/Matmul/Manifest.h"

#include "ProblemJson.h"
#include "tilegemm/Chips/Machine.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"

namespace tilegemm {
namespace {

constexpr int kMaxRowAlignment = 1 << 20;

Result<KernelConfig> parseWholeConfig(const std::string &name) {
  auto request = parseConfigRequest(name);
  TILEGEMM_TRY(request);
  if (auto config = request->complete())
    return *config;
  return fail("manifest.config is '", name, "'; allowed: a config name with every field");
}

/// A walk takes as many workgroups as fit on a compute unit together. Other loops take one.
int workgroupsPerUnit(const MatmulKernel &kernel, const KernelManifest &manifest) {
  const auto &[problem, config, rowAlignment] = kernel;
  const Result<const Target *> target = findTarget(manifest.target);
  if (!config.walksTiles() || !target || !verifyConfigShape(config, **target))
    return config.loopsOverWork() ? 1 : 0;
  if (config.hasRoles())
    return workgroupsOnUnit(config, **target, manifest.sharedBytes);
  return residentPerUnit(**target, config.waves(),
                         estimateRegisters(problem, config, **target).total(),
                         manifest.sharedBytes);
}

/// What follows from the problem and the config.
void derive(const MatmulKernel &kernel, KernelManifest &manifest) {
  const KernelConfig &config = kernel.config;
  manifest.signature.sizes = sizesOf(kernel.problem);
  manifest.signature.tensors = tensorsOf(kernel.problem, config.split);
  manifest.clusterSize = config.clusterSize() * config.clusterK;
  if (manifest.workgroupsPerUnit == 0)
    manifest.workgroupsPerUnit = workgroupsPerUnit(kernel, manifest);
}

} // namespace

int rowAlignment(const Problem &problem) {
  if (problem.kind != GroupKind::Offsets)
    return 1;
  if (problem.a.scale && problem.a.scale->order != ScaleOrder::Strided)
    return 32;
  return problem.layout == Layout::TN ? 16 : 1;
}

void writeMatmul(const MatmulKernel &kernel, KernelManifest &manifest) {
  manifest.version = kernel.problem.isPlain() ? kManifestVersion : kNewestManifestVersion;
  manifest.op = kMatmulOp;
  manifest.opFields = dump({{"problem", writeProblem(kernel.problem)},
                            {"config", configName(kernel.config)},
                            {"row_alignment", kernel.rowAlignment}});
  derive(kernel, manifest);
}

Result<MatmulKernel> readMatmul(KernelManifest &manifest) {
  if (manifest.op != kMatmulOp)
    return fail("the kernel ", manifest.kernel, " is no matmul");
  std::string config;
  Result<MatmulKernel> kernel =
      readJson(manifest.opFields, "manifest", [&](JsonFields fields, const Json &) {
        config = fields.text("config");
        return MatmulKernel{.problem = readProblem(fields.child("problem")),
                            .rowAlignment = fields.integer("row_alignment", 1, kMaxRowAlignment)};
      });
  TILEGEMM_TRY(kernel);
  const Result<KernelConfig> whole = parseWholeConfig(config);
  TILEGEMM_TRY(whole);
  kernel->config = *whole;
  TILEGEMM_TRY(verifyProblem(kernel->problem));
  TILEGEMM_TRY(verifyArguments(manifest.signature.arguments, kernel->problem));
  derive(*kernel, manifest);
  return kernel;
}

} // namespace tilegemm

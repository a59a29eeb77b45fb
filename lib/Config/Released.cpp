// Version 0.1's calls, in terms of signatures.
#include "tilegemm/Config/LaunchPlan.h"
#include "tilegemm/Config/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Hopper/CostModel.h"

namespace tilegemm {

std::vector<Argument> kernelArguments(const Problem &problem, const KernelConfig &config) {
  std::vector<Argument> arguments;
  for (const KernelArgument &argument : signatureOf(problem, config).arguments)
    if (const Result<Argument> known = parseName<Argument>(argument.name(), ""))
      arguments.push_back(*known);
  return arguments;
}

Box boxOf(Argument argument, const KernelConfig &config) {
  if (!isTensorMap(argument))
    return {};
  if (argument == Argument::OutMap)
    return resultBox(config);
  return operandBox(argument == Argument::AMap ? Side::A : Side::B, config);
}

std::string toJson(const Manifest &manifest) {
  KernelManifest open{.compilerVersion = manifest.compilerVersion,
                      .target = manifest.target,
                      .kernel = manifest.kernel,
                      .argumentBytes = manifest.argumentBytes,
                      .threads = manifest.threads,
                      .sharedBytes = manifest.sharedBytes};
  for (const auto &[argument, offset, box] : manifest.arguments) {
    const KernelArgument named = KernelArgument::named(nameOf(argument), isPointer(argument));
    open.signature.arguments.push_back({named.subject, named.field, offset, box});
  }
  writeMatmul({manifest.problem, manifest.config, manifest.rowAlignment}, open);
  return toJson(open);
}

Result<Manifest> parseManifest(std::string_view json) {
  Result<KernelManifest> open = parseKernelManifest(json);
  TILEGEMM_TRY(open);
  const Result<MatmulKernel> matmul = readMatmul(*open);
  TILEGEMM_TRY(matmul);
  Manifest manifest{.compilerVersion = open->compilerVersion,
                    .target = open->target,
                    .kernel = open->kernel,
                    .problem = matmul->problem,
                    .config = matmul->config,
                    .argumentBytes = open->argumentBytes,
                    .threads = open->threads,
                    .sharedBytes = open->sharedBytes,
                    .rowAlignment = matmul->rowAlignment};
  for (const KernelArgument &argument : open->signature.arguments) {
    const Result<Argument> known = parseName<Argument>(argument.name(), "an argument");
    TILEGEMM_TRY(known);
    manifest.arguments.push_back({*known, argument.offset, argument.box});
  }
  return manifest;
}

Result<LaunchPlan> planLaunch(const Manifest &manifest, const Sizes &sizes, int computeUnits) {
  return planLaunch({manifest.problem, manifest.config, manifest.rowAlignment}, manifest.threads,
                    sizes, computeUnits);
}

double roleCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                  const Sizes &sizes) {
  return roleCycles(problem, target, sizes, std::span(&config, 1), hopperRates()).front();
}

} // namespace tilegemm

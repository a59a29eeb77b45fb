// gemm-run, after its command line.
#include "Layer/LayerFile.h"
#include "ProblemFile.h"
#include "Products.h"
#include "Reference.h"
#include "Session.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <cstring>

namespace tilegemm {
namespace {

/// Returns where it came from.
Result<std::string> loadKernel(Session &session, const Matmul &matmul) {
  if (session.givenManifest)
    return session.loadGivenKernel().map([&] { return "from " + session.options.kernel; });
  auto obtained = obtainKernel(matmul, session.driver);
  TILEGEMM_TRY(obtained);
  if (obtained->storeError)
    session.say("warning: the kernel is not cached: ", obtained->storeError->message);
  session.kernel = std::move(obtained->kernel);
  return obtained->wasCached ? "from the cache" : "compiled now";
}

/// A kernel that only adds leaves this to its caller.
void zeroRowsOfGroups(const Description &call) {
  const BoundTensor &out = call.binding["out"];
  for (const Product &product : productsOf(call))
    for (int64_t row = 0; row < product.rows; ++row)
      std::memset(rowOf(out, product.group, product.firstRow + row), 0, rowBytes(out.view));
}

Result<> check(const Session &session, const ProblemFile &file, const Description &call,
               const HostTensors &results) {
  auto initial = file.loadInitial(results);
  TILEGEMM_TRY(initial);
  const double tolerance = session.driver->info().emulator ? kEmulatorTolerance : kGpuTolerance;
  TILEGEMM_TRY(session.check([&](std::atomic<double> &fractionDone) {
    return checkResult(call, results, *initial, tolerance, fractionDone);
  }));
  session.say("the check passed: out ", formatShape(shapeOf(results.at("out").view)),
              " matches the host reference");
  return {};
}

/// Whatever the headers can show to be wrong is refused before any data is read.
Result<HostProblem> loadProblem(const Session &session, const ProblemFile &file) {
  const Target &target = *session.driver->info().target;
  const Result<HostProblem> headers = file.describe(target);
  TILEGEMM_TRY(headers);
  if (session.options.check)
    TILEGEMM_TRY(verifyCheckable(headers->describe()->problem));
  return file.load(target);
}

Result<> runMatmul(Session &session) {
  std::optional<Problem> compiled;
  if (session.givenManifest)
    compiled = readMatmul(*session.givenManifest)->problem;
  const Result<ProblemFile> file = ProblemFile::open(session.options.problem, compiled);
  TILEGEMM_TRY(file);
  TILEGEMM_TRY(session.openDevice(session.givenManifest ? session.givenManifest->target : ""));
  const Result<HostProblem> problem = loadProblem(session, *file);
  TILEGEMM_TRY(problem);
  const Result<Description> described = problem->describe();
  TILEGEMM_TRY(described);
  TILEGEMM_TRY(
      verifyIndexValues(described->problem, described->sizes, described->binding["groups"].view));

  const Result<std::string> origin = loadKernel(session, problem->matmul());
  TILEGEMM_TRY(origin);
  const auto call = MatmulCall::bind(*session.kernel, problem->matmul());
  TILEGEMM_TRY(call);
  if (session.kernel->signature().tensor("out")->access == Access::Add &&
      !described->problem.accumulate)
    zeroRowsOfGroups(*described);
  TILEGEMM_TRY(session.run(**call, *origin));
  const HostTensors results = resultsOf(*session.kernel, problem->tensors);
  if (session.options.check)
    TILEGEMM_TRY(check(session, *file, *described, results));
  return session.writeResults(
      results, [&] { return makeReport(session.counts, *session.kernel, &*described); });
}

} // namespace

Result<> runProblem(const RunOptions &options) {
  Session session(options);
  TILEGEMM_TRY(session.start());
  if (session.givenManifest && session.givenManifest->op != kMatmulOp)
    return runByName(session);
  const bool isLayer = holdsLayer(options.problem), isOneKernel = session.givenManifest.has_value();
  if (!options.kernel.empty() && isLayer == isOneKernel) {
    TILEGEMM_TRY(openSafetensors(options.problem.file));
    return fail(options.problem.file, isLayer ? " is an expert layer" : " is a single product",
                ", but ", options.kernel,
                isLayer ? " is a single kernel"
                        : " is a safetensors file, as a layer's kernels are",
                "; allowed: what gemm-compile writes for the problem");
  }
  return isLayer ? runLayer(session) : runMatmul(session);
}

} // namespace tilegemm

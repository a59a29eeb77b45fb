#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"

#include "tilegemm/Ops/Matmul/Backend.h"
#include "tilegemm/Ops/Matmul/Tuning/Invariance.h"
#include "tilegemm/Ops/Matmul/Tuning/Menu.h"
#include "tilegemm/Ops/Matmul/Tuning/Selection.h"
#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

namespace tilegemm::gemm {
namespace {

Result<TuningTable> parseFile(const std::string &path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return fail(file.getError().message());
  return TuningTable::parse((*file)->getBuffer());
}

/// Read once, as the runtime reads it, so that a process keeps making the same kernel.
const Result<TuningTable> &tunedConfigs() {
  static const std::string path = llvm::sys::Process::GetEnv("TILEGEMM_TUNING_FILE").value_or("");
  static const Result<TuningTable> table =
      path.empty() ? TuningTable() : parseFile(path).map_error([](const Error &error) {
        return Error{concat("cannot use the tuning file ", path, ": ", error.message)};
      });
  return table;
}

/// The config that the runtime takes at these sizes, so that a compiled graph has the kernels, and
/// the bits, of the same calls from Python or C.
Result<KernelConfig> configOnMenu(const Problem &problem, const Target &target, Sizes sizes,
                                  const ConfigRequest &request) {
  Result<std::vector<KernelConfig>> candidates = candidateConfigs(problem, target, request);
  TILEGEMM_TRY(candidates);
  if (isBatchInvariantByDefault())
    TILEGEMM_TRY(keepBatchInvariant(*candidates));
  if (problem.kind == GroupKind::Masked && sizes.expectedM)
    sizes.m = bucketOf(sizes.m);
  else
    sizes.expectedM.reset();
  int64_t &varied = problem.kind == GroupKind::KOffsets ? sizes.k
                    : sizes.expectedM                   ? *sizes.expectedM
                                                        : sizes.m;
  const int64_t count = std::clamp<int64_t>(varied, 1, kMaxExtent);
  auto costs = [&](int64_t other, std::span<const KernelConfig> configs) {
    varied = other;
    return backendOf(target).costs(problem, target, sizes, configs);
  };
  const Menu menu(count, *candidates, costs, [](int64_t) { return std::nullopt; });
  return menu.items()[menu.placeOf(count)].config;
}

constexpr size_t kRunnersUp = 2;

bool hasDynamicRows(MatmulOp op) {
  const mlir::ShapedType out = op.getOut().getType();
  const int axis = op.getLayout() == Layout::TN ? -1 : -2;
  return mlir::ShapedType::isDynamic(op.getTensor("a_rows")
                                         ? out.getShape().end()[-2]
                                         : op.getA().getType().getShape().end()[axis]);
}

std::string describeSizes(MatmulOp op, const Problem &problem, const Sizes &sizes) {
  const bool isMasked = problem.kind == GroupKind::Masked;
  const char *note = "";
  if (op.getExpectedM() && (hasDynamicRows(op) || isMasked))
    note = " (from the expected M)";
  else if (hasDynamicRows(op))
    note = " (a guess, since M is dynamic; set expected-m)";
  return concat("M = ", isMasked ? sizes.expectedM.value_or(sizes.m) : sizes.m, note,
                ", N = ", problem.n, ", K = ", sizes.k,
                problem.kind == GroupKind::Dense ? "" : concat(", G = ", sizes.groups));
}

} // namespace

void assumeRows(MatmulOp op, int64_t expectedM) {
  if (expectedM > 0 && !op.getExpectedM() &&
      (hasDynamicRows(op) || op.getKind() == GroupKind::Masked))
    op.setExpectedMAttr(
        mlir::Builder(op).getI32IntegerAttr(static_cast<int>(std::min(expectedM, kMaxExtent))));
}

std::string choiceKey(MatmulOp op) {
  const Sizes sizes = op.getTypicalSizes();
  return concat(sizes.m, " ", sizes.k, " ", sizes.groups, " ", sizes.expectedM.value_or(0), " ",
                toJson(op.getProblem()));
}

void explainConfig(MatmulOp op, const Target &target, const ConfigRequest &request,
                   llvm::ArrayRef<KernelConfig> ranked) {
  const Problem problem = op.getProblem();
  const Sizes sizes = op.getTypicalSizes();
  std::vector shown{op.getConfigAttr().getValue()};
  const bool isTuned = request == ConfigRequest() && tunedConfigs() &&
                       tunedConfigs()->find(problem, target, sizes) == shown.front();
  const std::vector<double> all = backendOf(target).costs(problem, target, sizes, ranked);
  const auto faster = llvm::count_if(all, [&](double cost) { return cost < all.front(); });
  std::string why =
      concat("the runtime's menu has it for this size, and the cost model ranks it ", faster + 1,
             " of ", ranked.size(), request == ConfigRequest() ? "" : " that meet the options");
  if (isTuned)
    why = "the tuning file names it";
  else if (ranked.front() != shown.front())
    why = concat(configName(ranked.front()), " ranks higher, but spills registers");

  for (const auto *next = llvm::find(ranked, shown.front());
       next != ranked.end() && shown.size() <= kRunnersUp; ++next)
    if (!llvm::is_contained(shown, *next))
      shown.push_back(*next);
  const std::vector<double> costs = backendOf(target).costs(problem, target, sizes, shown);
  for (size_t index = 1; index < shown.size(); ++index)
    why += concat(index == 1 ? ". Next, with modelled times: " : ", ", configName(shown[index]),
                  " (", std::lround(100 * costs[index] / costs.front()), "%)");
  mlir::emitRemark(op.getLoc()) << "chose " << configName(shown.front()) << " on "
                                << llvm::StringRef(target.name) << " for "
                                << describeSizes(op, problem, sizes) << ": " << why;
}

Result<std::vector<KernelConfig>> rankConfigsFor(MatmulOp op, const Target &target,
                                                 const ConfigRequest &request) {
  const Problem problem = op.getProblem();
  const Sizes sizes = op.getTypicalSizes();
  Result<std::vector<KernelConfig>> ranked = rankConfigs(problem, target, sizes, request);
  TILEGEMM_TRY(ranked);
  if (ranked->size() > 1) {
    const Result<KernelConfig> served = configOnMenu(problem, target, sizes, request);
    TILEGEMM_TRY(served);
    const auto place = std::ranges::find(*ranked, *served);
    std::rotate(ranked->begin(), place, place + 1);
  }
  if (request == ConfigRequest()) {
    TILEGEMM_TRY(tunedConfigs());
    if (const std::optional<KernelConfig> tuned = tunedConfigs()->find(problem, target, sizes))
      ranked->insert(ranked->begin(), *tuned);
  }
  if (isBatchInvariantByDefault())
    TILEGEMM_TRY(keepBatchInvariant(*ranked));
  return ranked;
}

} // namespace tilegemm::gemm

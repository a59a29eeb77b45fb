// The rules for what is fused into a product: its epilogue, and a gather of its rows.
#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Names.h"
#include "tilegemm/Ops/Matmul/Signature.h"

namespace tilegemm {
namespace {

/// Each takes up to three arguments, and the argument block is small.
constexpr size_t kMaxInputs = 64;

Result<> verifyActivation(const Epilogue &epilogue, const Activation &activation) {
  TILEGEMM_TRY(
      makeActivation(activation.name, activation.alpha, activation.beta, activation.limit));
  const bool isGated = (*findActivation(activation.name))->isGated;
  if (isGated && !epilogue.gateUp)
    return fail("the activation ", activation.name, " has a gate, but no gate_up_order is given");
  if (!isGated && epilogue.gateUp)
    return fail("gate_up_order is ", nameOf(*epilogue.gateUp), "; allowed with ", activation.name,
                ", which has no gate: none");
  return {};
}

/// The up rows are copied as the gate rows are, so they must start where a copy can.
Result<> verifyHalves(const Problem &problem) {
  const int64_t half = problem.outColumns();
  auto require = [&](bool applies, int multiple, std::string_view why) -> Result<> {
    if (!applies || half % multiple == 0)
      return {};
    return fail("b has ", half, " gate rows; allowed in halves ", why, ": a multiple of ",
                multiple);
  };
  const Storage storage = operandStorage(problem, Side::B);
  TILEGEMM_TRY(require(storage == Storage::Columns, kChunkBytes, "along its contiguous axis"));
  TILEGEMM_TRY(require(storage == Storage::Tiled16, 16, "in the order tiled16"));
  TILEGEMM_TRY(require(problem.b.scale && isShuffled(scaleStorage(*problem.b.scale)), kPairedRows,
                       "with a shuffled b_scale"));
  if (const int64_t bytes = problem.n * problem.k * bitWidth(problem.b.type) / 8;
      bytes > kMaxScatteredBytes)
    return fail("b has ", bytes,
                " bytes for one group; allowed with gate and up in halves: at most ",
                kMaxScatteredBytes);
  return {};
}

Result<> verifyPairing(const Problem &problem, GateUpOrder order) {
  if (!problem.epilogue.activation && problem.epilogue.region.empty())
    return fail("gate_up_order is ", nameOf(order),
                "; allowed without an activation or a region: none");
  if (problem.n % 2 != 0)
    return fail("N is ", problem.n, "; allowed with gate and up rows: an even number");
  return order == GateUpOrder::Halves ? verifyHalves(problem) : Result<>();
}

Result<> verifyInput(const EpilogueInput &input, const Problem &problem) {
  if (problem.epilogue.region.empty())
    return fail("a matmul takes no tensor named ", input.name,
                ", unless it has a region of its own to pass it to");
  if (problem.kind == GroupKind::Table)
    return fail(input.name,
                " is given; allowed with group_table, whose rows have no place for it: none");
  TILEGEMM_TRY(verifyType(input.name, input.type, kFloatTypes));
  const bool perElement = input.variesByRow && input.variesByColumn;
  const int least = perElement ? bitWidth(input.type) / 8 : 0;
  const int most = perElement ? naturalOutAlignment(problem.outColumns(), input.type) : 0;
  if (input.alignment < least || input.alignment > most)
    return fail(input.name, " has an alignment of ", input.alignment, " bytes; allowed: ", least,
                " to ", most);
  return {};
}

Result<> verifyInputs(const Problem &problem) {
  const std::vector<EpilogueInput> &inputs = problem.epilogue.inputs;
  if (inputs.empty())
    return {};
  if (inputs.size() > kMaxInputs)
    return fail("the epilogue has ", inputs.size(), " inputs; allowed: at most ", kMaxInputs);
  const Signature own{.sizes = sizesOf(problem)};
  for (const EpilogueInput &input : inputs) {
    if (isMatmulTensor(input.name) || own.size(input.name))
      return fail("an input of the epilogue is named ", input.name,
                  "; allowed: a name that none of a matmul's own tensors and sizes has");
    TILEGEMM_TRY(verifyInput(input, problem));
  }
  return verifySignature({.sizes = own.sizes, .tensors = tensorsOf(problem)});
}

Result<> verifyQuantisation(const Problem &problem) {
  const int block = problem.epilogue.outBlock;
  if (problem.namedTensors.contains("out_scale") != (block != 0))
    return fail(block != 0 ? "the tensor out_scale is missing"
                           : "out_scale is given, but out_block is not; allowed: both or neither");
  if (block != 0 && block != 32 && block != 128)
    return fail("out_scale covers blocks of ", block, " columns; allowed: 32 or 128");
  if ((block != 0 || problem.hasNarrowResult()) && problem.accumulate)
    return fail("accumulate is on; allowed with a quantised result: off");
  return {};
}

Result<> verifyGather(const Problem &problem) {
  if (problem.layout == Layout::TN)
    return fail("the layout is tn; allowed with a_rows, which gathers contiguous rows: nt, nn");
  if (problem.a.scale && isShuffled(scaleStorage(*problem.a.scale)))
    return fail("a_scale has the order ", nameOf(problem.a.scale->order),
                "; allowed with a_rows, which takes rows one by one: plain");
  return {};
}

} // namespace

Result<> verifyFusion(const Problem &problem) {
  const Epilogue &epilogue = problem.epilogue;
  if (epilogue.activation)
    TILEGEMM_TRY(verifyActivation(epilogue, *epilogue.activation));
  if (epilogue.gateUp)
    TILEGEMM_TRY(verifyPairing(problem, *epilogue.gateUp));
  else if (problem.namedTensors.contains(kGateUpGlobalScale))
    return fail(kGateUpGlobalScale, " is given; allowed: only with gate and up rows");
  TILEGEMM_TRY(verifyInputs(problem));
  TILEGEMM_TRY(verifyQuantisation(problem));
  return problem.gathers() ? verifyGather(problem) : Result<>();
}

} // namespace tilegemm

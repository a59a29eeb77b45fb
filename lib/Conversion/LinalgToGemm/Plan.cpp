// Finds the operands, the loops, the scales and the bias.
#include "Plan.h"

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Support/Math.h"

using namespace mlir;

namespace tilegemm::fusion {
namespace {

using enum Node::Kind;

/// A shared factor counts once for each use, so repeated squaring could give very many.
constexpr size_t kMostFactors = 64;

/// Roundings to 16 bits between a narrow element and the product are dropped, as the kernel applies
/// scales in f32. All other roundings stay.
void collectFactors(const Node *node, const Node *owner, bool isTerm, NodePool &nodes,
                    SmallVectorImpl<Factor> &factors) {
  const SmallVector<const Node *> data = isTerm ? node->narrowLoads() : SmallVector<const Node *>();
  owner = data.size() == 1 ? data.front() : owner;
  const bool carriesData = !data.empty() && !isNarrow(node->type);
  auto collect = [&](const Node *part) { collectFactors(part, owner, isTerm, nodes, factors); };
  // arith.scaling_extf rounds any other scale to E8M0 first.
  const bool scales =
      node->is<arith::ScalingExtFOp>() && isa<Float8E8M0FNUType>(node->operands[1]->type);
  if (factors.size() >= kMostFactors) {
    factors.push_back({node, false, owner});
  } else if (node->is<arith::ExtFOp>() || (carriesData && node->is<arith::TruncFOp>()) ||
             ((carriesData || node->type.isF32()) && (node->is<arith::MulFOp>() || scales))) {
    llvm::for_each(node->operands, collect);
  } else if (carriesData && node->is<arith::DivFOp>() && node->operands[1]->narrowLoads().empty()) {
    collect(node->operands[0]);
    factors.push_back({node->operands[1], /*divides=*/true, owner});
  } else if (carriesData && node->is<arith::NegFOp>()) {
    collect(node->operands[0]);
    factors.push_back({nodes.constant(FloatAttr::get(node->type, -1.0)), false, owner});
  } else if (!node->isConstant(1)) {
    factors.push_back({node, false, owner});
  }
}

bool isData(const Factor &factor) {
  return factor.node->kind == Load && isNarrow(factor.node->type);
}

Digits filtered(const Digits &digits, function_ref<bool(Digit *)> keeps) {
  return llvm::filter_to_vector<4>(digits, keeps);
}

bool variesAlongAll(const Node *node, const Digits &digits) {
  return llvm::all_of(flatten(digits), [&](Digit *digit) { return variesAlong(node, {digit}); });
}

class Planner {
public:
  Planner(Trace &trace, Freedom freedom)
      : trace(trace), nodes(trace.nodes), freedom(freedom), loops(plan.loops), f32(trace.sum->type),
        given(trace.sum) {}

  Result<Plan> run() {
    collectFactors(trace.term, nullptr, /*isTerm=*/true, nodes, factors);
    TILEGEMM_TRY(findOperands());
    TILEGEMM_TRY(findLoops());
    TILEGEMM_TRY(chooseLayout());
    takeLaterFactors();
    TILEGEMM_TRY(placeFactors());
    if (factors.empty())
      takeBias();
    TILEGEMM_TRY(planRegion(trace, given, factors, plan));
    return plan;
  }

private:
  Result<> findOperands() {
    const SmallVector<Factor> data = llvm::filter_to_vector(factors, isData);
    llvm::erase_if(factors, isData);
    for (const Factor &factor : factors)
      if (!factor.node->narrowLoads().empty())
        return fail("it applies ", factor.node->name->getStringRef().str(),
                    isNarrow(factor.node->type) ? " in the narrow format" : "",
                    " to an operand; allowed: widening and scales");
    if (data.size() != 2)
      return fail("it has ", data.size(), " factor(s) in FP8 or FP4; allowed: 2");
    // The operand that gives the result its last axis is b.
    const Digits result = flatten(trace.indices);
    const bool firstIsB = !result.empty() && !variesAlong(data[1].node, {result.back()});
    plan.a.node = data[firstIsB != freedom.swapsOperands].node;
    plan.b.node = data[firstIsB == freedom.swapsOperands].node;
    return {};
  }

  Result<> findLoops() {
    auto inA = [&](Digit *digit) { return variesAlong(plan.a.node, {digit}); };
    auto inB = [&](Digit *digit) { return variesAlong(plan.b.node, {digit}); };
    const Digits result = flatten(trace.indices), k = flatten(trace.k);
    loops.groups = filtered(result, [&](Digit *digit) { return inA(digit) && inB(digit); });
    loops.m = filtered(result, [&](Digit *digit) { return inA(digit) && !inB(digit); });
    loops.n = filtered(result, [&](Digit *digit) { return !inA(digit) && inB(digit); });
    loops.k =
        filtered(plan.a.node->digits(), [&](Digit *digit) { return llvm::is_contained(k, digit); });
    const Digits ordered = join({loops.groups, loops.m, loops.n});
    if (ordered.size() != result.size() || !std::ranges::is_permutation(loops.k, k) ||
        !llvm::all_of(k, inB) || extentOf(loops.k) != extentOf(trace.k))
      return fail("its operands are not indexed by M and K, and by N and K");
    if (loops.m.empty() && loops.n.empty() && !loops.groups.empty())
      return fail("it is a batch of dot products; allowed: an M or an N above 1");
    if (ordered != result && !freedom.transposesResult)
      return fail("its result has another order of axes; allowed: the batch, M, then N");
    loops.rowsOfB = loops.n;
    if (!trace.pair)
      return {};
    if (inA(trace.pair) || llvm::count(plan.b.node->digits(), trace.pair) != 1)
      return fail("its result is cut in two along another axis than N");
    const Digits rows = filtered(plan.b.node->digits(), [&](Digit *digit) { return !inA(digit); });
    const bool inHalves = rows.front() == trace.pair;
    plan.gateUp = inHalves ? GateUpOrder::Halves : GateUpOrder::Interleaved;
    loops.rowsOfB.insert(inHalves ? loops.rowsOfB.begin() : loops.rowsOfB.end(), trace.pair);
    return {};
  }

  Result<> chooseLayout() {
    auto isStored = [](const Part &part) { return part.node->digits() == join(part.axes); };
    for (const Layout layout : {Layout::NT, Layout::NN, Layout::TN}) {
      plan.layout = layout;
      plan.a.axes =
          layout == Layout::TN ? loops.stacked(loops.k, loops.m) : loops.stacked(loops.m, loops.k);
      plan.b.axes = layout == Layout::NT ? loops.stacked(loops.rowsOfB, loops.k)
                                         : loops.stacked(loops.k, loops.rowsOfB);
      if (freedom.copiesOperands || (isStored(plan.a) && isStored(plan.b)))
        return {};
    }
    return fail("its operands are stored in another order; allowed: the layouts nt, nn and tn");
  }

  /// The one node that uses `given`, if it works in f32 and its other operand is free of the sum.
  std::pair<const Node *, const Node *> nextStep() const {
    const SmallVector<const Node *> users =
        llvm::filter_to_vector(trace.result->all(), [&](const Node *node) {
          return llvm::is_contained(node->operands, given);
        });
    if (users.size() != 1 || users.front()->operands.size() != 2)
      return {};
    const Node *other = users.front()->operands[users.front()->operands[0] == given];
    return other->holds(Sum) ? std::pair<const Node *, const Node *>()
                             : std::pair(users.front(), other);
  }

  void takeLaterFactors() {
    for (auto [step, other] = nextStep(); step && step->is<arith::MulFOp>();
         std::tie(step, other) = nextStep()) {
      collectFactors(other, nullptr, /*isTerm=*/false, nodes, factors);
      given = step;
    }
  }

  void takeBias() {
    const auto [step, other] = nextStep();
    const Node *bias = step && step->is<arith::AddFOp>() ? other->unwidened() : nullptr;
    if (!bias || bias->kind != Load || !isWideFloat(bias->type) || variesAlong(bias, loops.m) ||
        !variesAlongAll(bias, loops.rowsOfB))
      return;
    plan.bias = {bias, {loops.rowsOfB}};
    if (variesAlong(bias, loops.groups))
      plan.bias.axes.insert(plan.bias.axes.begin(), loops.groups);
    given = step;
  }

  /// Those that find no place stay in `factors`, for the region. The less choice a factor has, the
  /// sooner it chooses.
  Result<> placeFactors() {
    SmallVector<Factor> alongK;
    llvm::erase_if(factors, [&](const Factor &factor) {
      return variesAlong(factor.node, loops.k) && (alongK.push_back(factor), true);
    });
    for (const Factor &factor : alongK) {
      const bool ofA = variesAlong(factor.node, loops.m),
                 ofB = variesAlong(factor.node, loops.rowsOfB);
      if (ofA && ofB)
        return fail("a scale varies along M, N and K; allowed: along K and one of the others");
      multiplyInto(ofB || (!ofA && factor.owner == plan.b.node) ? plan.bScale : plan.aScale,
                   factor);
    }
    for (const bool isBound : {true, false})
      llvm::erase_if(factors, [&](const Factor &factor) { return takesPlace(factor, isBound); });
    TILEGEMM_TRY(findBlocks(plan.aScale, "a", loops.m, plan.layout == Layout::TN));
    return findBlocks(plan.bScale, "b", loops.rowsOfB, plan.layout != Layout::NT);
  }

  static bool isScaleType(Type type) { return isWideFloat(type) || isa<Float8E8M0FNUType>(type); }

  void multiplyInto(ScalePart &scale, const Factor &factor) {
    if (!scale.node && !factor.divides && isScaleType(factor.node->type)) {
      scale.node = factor.node;
      return;
    }
    const std::array operands{scale.node ? nodes.convert(scale.node, f32)
                                         : nodes.constant(FloatAttr::get(f32, 1.0)),
                              nodes.convert(factor.node, f32)};
    scale.node = factor.divides ? nodes.apply<arith::DivFOp>(f32, operands)
                                : nodes.apply<arith::MulFOp>(f32, operands);
  }

  bool takesPlace(const Factor &factor, bool isBound) {
    const Node *node = factor.node;
    const bool ofA = variesAlong(node, loops.m), ofB = variesAlong(node, loops.rowsOfB);
    if (factor.divides || node->kind == Apply || !isScaleType(node->type) || (ofA && ofB) ||
        isBound != (ofA || ofB))
      return false;
    const bool prefersB = isBound ? ofB : factor.owner == plan.b.node;
    for (Part *place :
         {prefersB ? &plan.bScale : &plan.aScale, prefersB ? &plan.aScale : &plan.bScale}) {
      if (!place->node)
        return (place->node = node) != nullptr;
      if (isBound)
        return false;
    }
    if (plan.globalScale.node || !node->type.isF32())
      return false;
    plan.globalScale = {node, variesAlong(node, loops.groups) ? Axes{loops.groups} : Axes()};
    return true;
  }

  /// How many neighbours along `digits` are sure to have the same value.
  static int64_t runOf(const Node *node, const Digits &digits) {
    int64_t run = 1;
    for (const Digits flat = flatten(digits); Digit *digit : llvm::reverse(flat)) {
      if (variesAlong(node, {digit}) || ShapedType::isDynamic(digit->size))
        break;
      run = saturatingProduct(run, digit->size);
    }
    return run;
  }

  /// The digits that count blocks of that size, if the node is constant in each.
  std::optional<Digits> blocksOf(const Node *node, const Digits &digits, int block) {
    const std::optional<Cut> cut =
        runOf(node, digits) % block == 0 ? trace.digits.cut(digits, block) : std::nullopt;
    return cut ? std::optional(cut->major) : std::nullopt;
  }

  Result<> findBlocks(ScalePart &scale, StringRef name, const Digits &rows, bool isSwapped) {
    if (!scale.node)
      return {};
    auto choose = [&](const Digits &digits, auto sizes, int &block) {
      if (!variesAlong(scale.node, digits))
        return std::optional(Digits());
      // The largest block that fits needs no copy of the scale. The last is now the whole axis.
      std::ranges::sort(sizes, std::greater());
      for (const int size : ArrayRef<int>(sizes).drop_back())
        if (const std::optional<Digits> blocks = blocksOf(scale.node, digits, block = size))
          return blocks;
      return std::optional<Digits>();
    };
    const std::optional<Digits> alongRows = choose(rows, kRowBlocks, scale.rowBlock);
    const std::optional<Digits> alongK = choose(loops.k, kKBlocks, scale.kBlock);
    if (!alongK)
      return fail(name.str(), "_scale covers blocks of ", runOf(scale.node, loops.k),
                  " along K; allowed: a multiple of 32, or all of K");
    const bool isStacked = variesAlong(scale.node, loops.groups);
    if (isStacked || scale.rowBlock != kWholeAxis || scale.kBlock != kWholeAxis)
      scale.axes = isSwapped ? Axes{*alongK, *alongRows} : Axes{*alongRows, *alongK};
    if (isStacked)
      scale.axes.insert(scale.axes.begin(), loops.groups);
    return {};
  }

  Trace &trace;
  NodePool &nodes;
  Freedom freedom;
  Plan plan;
  Loops &loops;
  Type f32;
  /// The last node whose value the op computes without a region.
  const Node *given;
  SmallVector<Factor> factors;
};

} // namespace

Axes Loops::stacked(Digits outer, Digits inner) const {
  return groups.empty() ? Axes{outer, inner} : Axes{groups, outer, inner};
}

bool variesAlong(const Node *node, const Digits &digits) {
  const Digits used = node->digits();
  return llvm::any_of(flatten(digits),
                      [&](Digit *digit) { return llvm::is_contained(used, digit); });
}

bool multipliesNarrow(const Trace &trace) {
  return trace.term && trace.term->narrowLoads().size() > 1;
}

Result<Plan> planProduct(Trace &trace, Freedom freedom) { return Planner(trace, freedom).run(); }

} // namespace tilegemm::fusion

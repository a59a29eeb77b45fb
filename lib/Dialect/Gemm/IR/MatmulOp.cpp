// Reads a gemm.matmul as a Problem, and checks that its shapes agree.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include <numeric>

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int64_t kTypicalM = 4096;
constexpr int64_t kTypicalK = 4096;
constexpr int64_t kDynamic = ShapedType::kDynamic;

/// A matrix's extents, whatever its layout.
struct Extents {
  int64_t groups;
  int64_t rows;
  int64_t columns;
};

Extents extentsOf(MemRefType type, bool transposed = false) {
  const ArrayRef<int64_t> shape = type.getShape().take_back(2);
  return {.groups = type.getRank() == 3 ? type.getDimSize(0) : kDynamic,
          .rows = shape[transposed ? 1 : 0],
          .columns = shape[transposed ? 0 : 1]};
}

Extents extentsOfA(MatmulOp op) {
  return extentsOf(op.getA().getType(), op.getLayout() == Layout::TN);
}

Extents extentsOfB(MatmulOp op) {
  return extentsOf(op.getB().getType(), op.getLayout() != Layout::NT);
}

GroupKind kindOf(MatmulOp op) { return op.getKind().value_or(GroupKind::Dense); }

std::optional<Storage> shuffleOf(MemRefType type) {
  auto shuffled = dyn_cast<ShuffledAttr>(type.getLayout());
  return shuffled ? std::optional(shuffled.getOrder()) : std::nullopt;
}

ElementType elementOf(TypedValue<MemRefType> value) {
  return tile::toElementType(value.getType().getElementType()).value_or(ElementType::I64);
}

Operand operandOf(TypedValue<MemRefType> data, TypedValue<MemRefType> scale, ScaleAttr block) {
  Operand operand{.type = elementOf(data),
                  .order = shuffleOf(data.getType()) ? WeightOrder::Tiled16 : WeightOrder::Plain};
  if (!scale)
    return operand;
  operand.scale = Scale{.type = elementOf(scale),
                        .rowBlock = block.getRows(),
                        .kBlock = block.getK(),
                        .wordAligned = block.getWordAligned()};
  if (const std::optional<Storage> order = shuffleOf(scale.getType()))
    operand.scale->order = *order == Storage::N32K8 ? ScaleOrder::N32K8 : ScaleOrder::N32K4;
  return operand;
}

int alignmentOf(MemRefType out, int64_t n, ElementType type) {
  const int64_t elementBytes = std::max(bitWidth(type) / 8, 1);
  int64_t alignment = naturalOutAlignment(n, type);
  SmallVector<int64_t> steps;
  int64_t offset = 0;
  if (out.getLayout().isIdentity() || failed(out.getStridesAndOffset(steps, offset)))
    return static_cast<int>(alignment);
  steps.back() = offset;
  for (int64_t step : steps)
    alignment = std::gcd(alignment, (step == kDynamic ? 1 : step % kChunkBytes) * elementBytes);
  return static_cast<int>(alignment);
}

class ShapeChecker {
public:
  explicit ShapeChecker(MatmulOp op) : op(op) {}

  LogicalResult check() {
    const GroupKind kind = kindOf(op);
    if (!op.getGroups() != (kind == GroupKind::Dense))
      return op.emitOpError() << "of kind " << nameOf(kind)
                              << (op.getGroups() ? " cannot have" : " needs") << " groups";
    if (!op.getAScale() != !op.getABlock() || !op.getBScale() != !op.getBBlock())
      return op.emitOpError("needs a #gemm.scale for each scale, and for nothing else");
    const bool table = kind == GroupKind::Table;
    const bool stacked = kind == GroupKind::Masked || table, alongK = kind == GroupKind::KOffsets;
    checkType("a", op.getA(), {stacked ? 3 : 2}, {});
    checkType("b", op.getB(), {kind == GroupKind::Dense || alongK ? 2 : 3}, {Storage::Tiled16});
    checkType("out", op.getOut(), {stacked || alongK ? 3 : 2}, {});
    checkType("groups", op.getGroups(), {table ? 2 : 1}, {});
    checkType("bias", op.getBias(), {1, 2}, {});
    checkScaleType("a_scale", op.getAScale());
    checkScaleType("b_scale", op.getBScale());
    if (ok)
      checkExtents();
    return success(ok);
  }

private:
  template <typename... Parts>
  void require(bool holds, const Parts &...parts) {
    if (ok && !holds)
      (op.emitOpError() << ... << parts);
    ok = ok && holds;
  }

  void checkType(StringRef name, TypedValue<MemRefType> value, ArrayRef<int> ranks,
                 ArrayRef<Storage> shuffles, bool contiguous = true) {
    if (!value)
      return;
    MemRefType type = value.getType();
    require(llvm::is_contained(ranks, type.getRank()), "has ", name, " of rank ", type.getRank(),
            "; allowed: ", ranks);
    require(tile::toElementType(type.getElementType()).has_value(), "has ", name, " of ",
            type.getElementType(),
            "; allowed: f8E4M3FN, f8E5M2 or f4E2M1FN operands, f32, bf16, f16 or f8E8M0FNU scales, "
            "f32, bf16 or f16 results and bias, and i32 or i64 indices");
    const std::optional<Storage> shuffle = shuffleOf(type);
    const bool strided = type.isStrided() && (!contiguous || type.isLastDimUnitStride());
    require(shuffle ? llvm::is_contained(shuffles, *shuffle) : strided, "has ", name,
            " with layout ", type.getLayout(), "; allowed: strides",
            contiguous ? " that end in 1" : "", shuffles.empty() ? "" : ", or its own shuffle");
  }

  void checkScaleType(StringRef name, TypedValue<MemRefType> scale) {
    checkType(name, scale, {0, 2, 3}, {Storage::N32K8, Storage::N32K4}, /*contiguous=*/false);
  }

  void checkExtent(const std::string &what, int64_t found, int64_t allowed) {
    require(found == kDynamic || allowed == kDynamic || found == allowed, "has ", found, " as ",
            what, "; allowed: ", allowed);
  }

  void checkGroups(const std::string &name, int64_t found) {
    checkExtent("G in " + name, found, groups);
    if (groups == kDynamic)
      groups = found;
  }

  void checkScale(const std::string &name, TypedValue<MemRefType> scale, ScaleAttr block,
                  Extents operand, bool transposed) {
    if (!scale)
      return;
    if (scale.getType().getRank() == 0) {
      require(block.getRows() == kWholeAxis && block.getK() == kWholeAxis, "has ", name,
              " of rank 0 with ", block, "; allowed: #gemm.scale<>");
      return;
    }
    auto blocks = [](int64_t extent, int size) -> int64_t {
      if (size <= kWholeAxis)
        return 1;
      return extent == kDynamic ? kDynamic : llvm::divideCeilSigned(extent, size);
    };
    const Extents found = extentsOf(scale.getType(), transposed);
    checkExtent("the row blocks of " + name, found.rows, blocks(operand.rows, block.getRows()));
    checkExtent("the K blocks of " + name, found.columns, blocks(operand.columns, block.getK()));
    if (found.groups != 1)
      checkGroups(name, found.groups);
  }

  void checkExtents() {
    const GroupKind kind = kindOf(op);
    const Extents a = extentsOfA(op), b = extentsOfB(op), out = extentsOf(op.getOut().getType());
    require(b.rows != kDynamic, "has a dynamic N in b; allowed: a static one");
    require(b.columns != kDynamic || hasLaunchK(kind),
            "has a dynamic K in b; allowed with this kind of groups: a static one");
    checkExtent("K in a", a.columns, b.columns);
    checkExtent("M in out", out.rows, a.rows);
    checkExtent("N in out", out.columns, b.rows);
    groups = kind == GroupKind::Dense ? 1 : b.groups;
    checkGroups("a", a.groups);
    checkGroups("out", out.groups);
    if (op.getGroups()) {
      const int64_t entries = op.getGroups().getType().getDimSize(0);
      if (kind == GroupKind::Indices)
        checkExtent("M in groups", entries, a.rows);
      else if (entries != kDynamic)
        checkGroups("groups",
                    entries - (kind == GroupKind::Offsets || kind == GroupKind::KOffsets ? 1 : 0));
      if (kind == GroupKind::Table)
        checkExtent("the fields in groups", op.getGroups().getType().getDimSize(1), kTableFields);
    }
    if (op.getBias()) {
      const ArrayRef<int64_t> shape = op.getBias().getType().getShape();
      checkExtent("N in bias", shape.back(), b.rows);
      if (shape.size() == 2)
        checkGroups("bias", shape.front());
    }
    checkScale("a_scale", op.getAScale(), op.getABlockAttr(), a, op.getLayout() == Layout::TN);
    checkScale("b_scale", op.getBScale(), op.getBBlockAttr(), b, op.getLayout() != Layout::NT);
  }

  MatmulOp op;
  int64_t groups = kDynamic;
  bool ok = true;
};

} // namespace

LogicalResult MatmulOp::verify() {
  if (failed(ShapeChecker(*this).check()))
    return failure();
  if (const Result<> verdict = verifyProblem(getProblem()); !verdict)
    return emitOpError(verdict.error().message);
  return success();
}

Problem MatmulOp::getProblem() {
  const Extents b = extentsOfB(*this);
  Problem problem{.kind = kindOf(*this),
                  .layout = getLayout(),
                  .n = b.rows,
                  .k = hasLaunchK(kindOf(*this)) ? 0 : b.columns,
                  .a = operandOf(getA(), getAScale(), getABlockAttr()),
                  .b = operandOf(getB(), getBScale(), getBBlockAttr()),
                  .outType = elementOf(getOut()),
                  .accumulate = getAccumulate()};
  problem.outAlignment =
      getOutAlignment().value_or(alignmentOf(getOut().getType(), problem.n, problem.outType));
  if (getBias())
    problem.biasType = elementOf(getBias());
  if (getGroups())
    problem.indexType = elementOf(getGroups());
  return problem;
}

Sizes MatmulOp::getTypicalSizes() {
  auto known = [](int64_t extent, int64_t otherwise) {
    return extent == kDynamic ? otherwise : extent;
  };
  const Extents a = extentsOfA(*this), b = extentsOfB(*this);
  const int64_t groups = known(b.groups, known(extentsOf(getOut().getType()).groups, 1));
  const int64_t likelyRows = getExpectedM().value_or(kTypicalM);
  const bool ragged = kindOf(*this) == GroupKind::Offsets || kindOf(*this) == GroupKind::Indices;
  return {.m = known(a.rows, likelyRows * (ragged ? groups : 1)),
          .k = known(b.columns, kTypicalK * groups),
          .groups = groups,
          .expectedM = getExpectedM()};
}

} // namespace tilegemm::gemm

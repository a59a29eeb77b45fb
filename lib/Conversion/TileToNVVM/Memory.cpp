// Loads, stores, copies and the matrix instruction.
#include "Lowering.h"

#include "tilegemm/Config/WarpGroups.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile::nvvm {
namespace {

constexpr int kInstructionK = 32;
/// A matrix descriptor's upper half: a swizzle of 128 bytes, and 1024 bytes between runs of 8 rows.
constexpr int64_t kDescriptorLayout = int64_t{0x40000040} << 32;
constexpr int kDescriptorAddressMask = 0x3FFFF;

/// `{$first, ...}`
std::string listOf(size_t first, size_t count) {
  std::string list;
  for (size_t index = 0; index < count; ++index)
    list += concat(index == 0 ? "{$" : ", $", first + index);
  return list + "}";
}

std::string accessSuffix(int bytes) {
  return bytes <= 4 ? concat(".b", 8 * bytes) : concat(".v", bytes / 4, ".b32");
}

std::string formatName(Type type) { return isa<Float8E5M2Type>(type) ? ".e5m2" : ".e4m3"; }

} // namespace

Lowering::Values Lowering::ptx(StringRef text, ValueRange operands, TypeRange results,
                               ValueRange overwritten) {
  auto registerClass = [](Type type) {
    if (!type.isIntOrFloat() || type.isInteger(64))
      return "l";
    if (type.isF32())
      return "f";
    return type.isInteger(1) ? "b" : (type.isInteger(16) ? "h" : "r");
  };
  std::string constraints;
  for (const Type type : results)
    constraints += concat("=", registerClass(type), ",");
  for (const Type type : operands.getTypes())
    constraints += concat(registerClass(type), ",");
  for (size_t index = 0; index < overwritten.size(); ++index)
    constraints += concat(index, ",");
  Values inputs(operands);
  inputs.append(overwritten.begin(), overwritten.end());
  Type result = results.empty() ? nullptr : results.front();
  if (results.size() > 1)
    result = LLVM::LLVMStructType::getLiteral(getContext(), llvm::to_vector(results));
  auto op = LLVM::InlineAsmOp::create(*this, result, inputs, text, constraints + "~{memory}", true,
                                      false, LLVM::TailCallKind::None, nullptr, nullptr);
  if (results.size() <= 1)
    return op->getResults();
  Values fields;
  for (int64_t index = 0; index < std::ssize(results); ++index)
    fields.push_back(LLVM::ExtractValueOp::create(*this, op.getRes(), index));
  return fields;
}

void Lowering::ptxOnce(StringRef instruction, ValueRange operands) {
  ptx(concat("{ .reg .pred one; elect.sync _|one, -1; @one ", instruction.str(), " }"), operands);
}

Int Lowering::shared(Value address) { return (*this)(values.sharedAddress) + (*this)(address); }

Value Lowering::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer, bytes);
}

Lowering::Values Lowering::toWords(Value value) {
  const int bytes = byteSize(value.getType());
  if (bytes <= 4)
    return {(*this)(reinterpret(value, getIntegerType(8 * bytes))).toWidth(bytes < 4 ? 16 : 32)};
  const Value vector = reinterpret(value, VectorType::get(bytes / 4, getI32Type()));
  Values words;
  for (int index = 0; index < bytes / 4; ++index)
    words.push_back(slice(vector, index, 1));
  return words;
}

/// Right only for an offset inside the bound. Without its mask and its constant part, which the
/// instruction can hold, neighbouring accesses share one pair of registers.
Value Lowering::addressIn(BufferOp buffer, Value offset) {
  APInt constant;
  if (auto mask = offset.getDefiningOp<arith::SelectOp>();
      mask && matchPattern(mask.getFalseValue(), m_ConstantInt(&constant)) && constant.isNegative())
    offset = mask.getTrueValue();
  int64_t immediate = 0;
  if (auto sum = offset.getDefiningOp<arith::AddIOp>();
      sum && matchPattern(sum.getRhs(), m_ConstantInt(&constant)) && constant.isNonNegative()) {
    offset = sum.getLhs();
    immediate = constant.getSExtValue();
  }
  const Value start = advance(buffer.getBase(), buffer.getOffset());
  return advance(advance(start, arith::ExtSIOp::create(*this, getI64Type(), offset)),
                 i64(immediate));
}

Lowering::Values Lowering::lower(BufferLoadOp op) {
  auto buffer = op.getBuffer().getDefiningOp<BufferOp>();
  const Int offset = (*this)(op.getOffset());
  const Value pointer = addressIn(buffer, offset);
  const int bytes = byteSize(op.getType());
  const SmallVector<Type> types(std::max(bytes / 4, 1), bytes < 4 ? getI16Type() : getI32Type());
  const size_t count = types.size();
  std::string text;
  for (size_t index = 0; index < count; ++index)
    text += concat("mov.b", bytes < 4 ? 16 : 32, " $", index, ", 0; ");
  text += concat("@$", count + 1, " ld.global", accessSuffix(bytes), " ", listOf(0, count), ", [$",
                 count, "];");
  const Value inside = offset.isBelow((*this)(buffer.getBound()));
  const Values words = ptx(text, {pointer, inside}, types);
  if (count == 1)
    return {reinterpret((*this)(words.front()).toWidth(8 * bytes), op.getType())};
  const auto type = VectorType::get(std::ssize(words), getI32Type());
  return {reinterpret(vector::FromElementsOp::create(*this, type, words), op.getType())};
}

Lowering::Values Lowering::lower(BufferStoreOp op) {
  auto buffer = op.getBuffer().getDefiningOp<BufferOp>();
  const Int offset = (*this)(op.getOffset());
  Values operands{offset.isBelow((*this)(buffer.getBound())), addressIn(buffer, offset)};
  operands.append(toWords(op.getValue()));
  const char *add = operands.size() == 3 ? "@$0 red.global.add.f32 [$1], $2;"
                                         : "@$0 red.global.add.v2.f32 [$1], {$2, $3};";
  ptx(op.getAtomicAdd() ? add
                        : concat("@$0 st.global", accessSuffix(byteSize(op.getValue().getType())),
                                 " [$1], ", listOf(2, operands.size() - 2), ";"),
      operands);
  return {};
}

Lowering::Values Lowering::lower(GatherLdsOp op) {
  // With the lane's part first, a K loop keeps that sum, and adds less in each step. Beside the
  // state of a group scan there are no registers for it.
  const bool scans = op->getParentOfType<gpu::GPUFuncOp>()
                         .walk([](IndexLoadOp) { return WalkResult::interrupt(); })
                         .wasInterrupted();
  const Value own = (*this)(op.getLaneOffset()).wide();
  const Value from = scans ? advance(advance(op.getBase(), op.getOffset()), own)
                           : advance(advance(op.getBase(), own), op.getOffset());
  ptx(concat("cp.async", op.getSize() == kChunkBytes ? ".cg" : ".ca", ".shared.global [$0], [$1], ",
             op.getSize(), ", $2;"),
      Values{shared(op.getAddress()), from, (*this)(op.getValid()).select(op.getSize(), 0)});
  return {};
}

Lowering::Values Lowering::lower(SharedReadOp op) {
  const Value pointer = advance(advance(values.shared, op.getAddress()), i32(op.getOffset()));
  return {LLVM::LoadOp::create(*this, op.getType(), pointer, byteSize(op.getType()))};
}

Lowering::Values Lowering::lower(SharedWriteOp op) {
  const Value pointer = advance(advance(values.shared, op.getAddress()), i32(op.getOffset()));
  LLVM::StoreOp::create(*this, op.getValue(), pointer, byteSize(op.getValue().getType()));
  return {};
}

Lowering::Values Lowering::lower(IndexLoadOp op) {
  // Not an invariant load, which could move above the wait for the kernel that writes the tensor.
  const Int offset = (*this)(op.getIndex()).wide() * byteSize(op.getIndexType());
  return {LLVM::LoadOp::create(*this, op.getType(), advance(op.getBase(), offset))};
}

Lowering::Values Lowering::lower(MatrixWriteOp op) {
  Values operands{shared(op.getAddress())};
  operands.append(toWords(op.getValue()));
  ptx("stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};", operands);
  return {};
}

Lowering::Values Lowering::lower(BoxLoadOp op) {
  const int everyone = (1 << config.clusterSize()) - 1;
  ptxOnce(concat("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes",
                 op.getMulticast() ? ".multicast::cluster" : "", " [$0], [$1, {$2, $3, $4}], [$5]",
                 op.getMulticast() ? concat(", ", everyone) : "", ";"),
          Values{shared(op.getAddress()), op.getMapMutable().get(), op.getByte(), op.getRow(),
                 op.getPlane(), fullBarrier(op.getPipe())});
  return {};
}

Lowering::Values Lowering::lower(BoxStoreOp op) {
  ptx("fence.proxy.async.shared::cta;", {});
  syncWave();
  when(op.getValid(), [&] {
    ptxOnce("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [$0, {$1, $2, $3}], [$4];",
            Values{op.getMapMutable().get(), op.getByte(), op.getRow(), op.getPlane(),
                   shared(op.getAddress())});
  });
  ptx("cp.async.bulk.commit_group;", {});
  return {};
}

Lowering::Values Lowering::lower(GroupMmaOp op) {
  const auto count = static_cast<size_t>(op.getType().getNumElements());
  const Int base = (*this)(values.sharedAddress) & kDescriptorAddressMask;
  Values descriptors;
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  for (int k = 0; k < op.getK(); k += kInstructionK) {
    const size_t first = count + descriptors.size();
    for (const Value address : {op.getTall(), op.getWide()})
      descriptors.push_back(((base + (*this)(address)) / kChunkBytes + k / kChunkBytes).wide() |
                            kDescriptorLayout);
    text += concat("wgmma.mma_async.sync.aligned.m64n", 2 * count, "k32.f32",
                   formatName(op.getTallFormat()), formatName(op.getWideFormat()), " ",
                   listOf(0, count), ", $", first, ", $", first + 1, k == 0 ? ", 0" : ", 1",
                   ", 1, 1;\n\t");
  }
  text += "wgmma.commit_group.sync.aligned;";
  const SmallVector<Type> types(count, getF32Type());
  // Given fresh registers, ptxas starts this product before the last is promoted, and spills.
  Values &results = values.products[op->getBlock()];
  results = ptx(text, descriptors, types, results.size() == count ? results : Values());
  if (const OverlappedStep *step = overlappedStep(op)) {
    Operation *next = op->getNextNode();
    while (isa<SharedReadOp>(next))
      next = next->getNextNode();
    setInsertionPoint(next);
    workPipeDuring(op, *step);
  }
  // The results pass through the wait, or LLVM could move a use of them above it.
  results = ptx("wgmma.wait_group.sync.aligned 0;", {}, types, results);
  return {vector::FromElementsOp::create(*this, op.getType(), results)};
}

} // namespace tilegemm::tile::nvvm

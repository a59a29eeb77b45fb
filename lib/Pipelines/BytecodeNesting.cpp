// Bytecode shows its depth only once it has been read, so it is read on trial, on a large stack.
#include "tilegemm/Pipelines/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "llvm/Support/thread.h"

using namespace mlir;

namespace tilegemm {
namespace {

// A level of nesting takes at least a byte of input. Only the stack that is used takes memory.
constexpr size_t kStackForEachByte = 1024;
constexpr size_t kLeastStack = size_t{8} << 20;
constexpr size_t kMostStack = size_t{1} << 30;

/// Each function says whether its subject has at most `room` levels.
class Gauge {
public:
  bool fits(Block &block, int room) {
    auto argumentFits = [&](BlockArgument argument) {
      return fits(argument.getType(), room) && fits(Attribute(argument.getLoc()), room);
    };
    return llvm::all_of(block.getArguments(), argumentFits) &&
           llvm::all_of(block, [&](Operation &op) { return fits(op, room); });
  }

private:
  bool fits(Operation &op, int room) {
    auto regionFits = [&](Region &region) {
      return llvm::all_of(region, [&](Block &block) { return fits(block, room - 1); });
    };
    return fits(Attribute(op.getLoc()), room) && fits(Attribute(op.getAttrDictionary()), room) &&
           llvm::all_of(op.getResultTypes(), [&](Type type) { return fits(type, room); }) &&
           llvm::all_of(op.getRegions(), regionFits);
  }

  /// For attributes and types, which are shared: one that fits is not measured again.
  template <typename Element>
  bool fits(Element element, int room) {
    if (room >= leastRoom.lookup_or(element.getAsOpaquePointer(), kMaxNesting + 1))
      return true;
    bool allFit = room > 0;
    auto visit = [&](auto part) { allFit = allFit && fits(part, room - 1); };
    element.walkImmediateSubElements(visit, visit);
    leastRoom[element.getAsOpaquePointer()] = room;
    return allFit;
  }

  DenseMap<const void *, int> leastRoom;
};

/// Bytecode that cannot be read is left to the real reader to report.
bool bytecodeFits(llvm::MemoryBufferRef bytecode, const DialectRegistry &registry) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  const ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
  auto block = std::make_unique<Block>();
  if (failed(readBytecodeFile(bytecode, block.get(), {&context, /*verifyAfterParse=*/false})) ||
      Gauge().fits(*block, kMaxNesting))
    return true;
  // It is leaked, since MLIR frees nested regions in a time that grows with their depth squared.
  std::ignore = block.release();
  return false;
}

} // namespace

Result<> verifyNesting(llvm::MemoryBufferRef input, const DialectRegistry &registry) {
  if (!isBytecode(input))
    return verifyTextNesting(input);
  const std::optional<unsigned> stack =
      std::min(kLeastStack + kStackForEachByte * input.getBufferSize(), kMostStack);
  bool fits = true;
  llvm::thread(stack, [&] { fits = bytecodeFits(input, registry); }).join();
  if (fits)
    return {};
  return fail("the MLIR of ", input.getBufferIdentifier().str(), " is nested more than ",
              kMaxNesting, " deep; allowed: at most ", kMaxNesting);
}

} // namespace tilegemm

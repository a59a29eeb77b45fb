// The one kernel that every gemm.quantize becomes.
#include "../WaveKernel.h"
#include "GroupSums.h"
#include "Maxima.h"
#include "Prologue.h"
#include "Transposer.h"
#include "TwoLevels.h"
#include "Walk.h"
#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/Transforms/Passes.h"
#include "tilegemm/Dialect/Tile/Utils/Quantize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTQUANTIZETOTILEPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

using namespace tile;
using tile::Builder;

/// Writes one output, once its maxima are known.
class Writer {
public:
  Writer(const Thread &thread, const QuantizeProblem &problem, QuantizeOutput output,
         const Maxima &maxima, Int writesScales)
      : thread(thread), builder(thread.builder), problem(problem), output(output), maxima(maxima),
        writesScales(writesScales),
        format(cast<FloatType>(toMlirType(builder.getContext(), problem.format))) {}

  /// The first run of each block also writes its scales, so the first tile must not be in a loop.
  void write(const Origin &origin, Run run, const Words &elements) {
    thread.store(output.data, origin, run, quantize(elements, blocksOf(origin, run)));
  }

  void writeTransposed(const Origin &origin, const HeldRuns &held, const Transposer &transposer) {
    for (int index = 0; index < thread.tiling.runs; ++index) {
      const ArrayRef<BlockQuantizer> blocks = blocksOf(origin, {0, index});
      for (int column = 0; column < thread.tiling.run; ++column) {
        Builder::Values values;
        for (const auto &[run, elements] : held)
          if (run.index == index)
            values.push_back(floatIn(builder, elements, column, problem.type));
        transposer.put(index, column, inOneBlock(values, blocks[column % blocks.size()]));
      }
    }
  }

private:
  ArrayRef<BlockQuantizer> blocksOf(const Origin &origin, Run run) {
    std::vector<BlockQuantizer> &blocks = quantizers[maxima.slotOf(run)];
    if (blocks.empty()) {
      for (const Value amax : maxima.of(run))
        blocks.emplace_back(builder, amax, format, problem.rounding, bitWidth(problem.type) == 16);
      thread.storeIf(writesScales, output.scale, origin, run, scalesOf(blocks));
    }
    return blocks;
  }

  Words scalesOf(ArrayRef<BlockQuantizer> blocks) {
    Words words;
    for (auto [index, block] : llvm::enumerate(blocks)) {
      const Int bits = builder(builder.reinterpret(block.scale(), builder.getI32Type()));
      if (problem.scaleType() == ElementType::F32)
        words.push_back(bits);
      else if (const int byte = static_cast<int>(index % 4); byte == 0)
        words.push_back(bits >> 23);
      else
        words.back() = words.back() | bits >> 23 << 8 * byte;
    }
    return words;
  }

  Words inOneBlock(Builder::Values values, const BlockQuantizer &block) {
    for (Value &value : values)
      value = block.divideIfFinite(value);
    Words words = pack(builder, values, format);
    for (Int &word : words)
      word = builder(block.isFinite()).select(word, 0);
    return words;
  }

  Words quantize(const Words &elements, ArrayRef<BlockQuantizer> blocks) {
    Builder::Values values;
    for (int index = 0; index < thread.tiling.run; ++index)
      values.push_back(floatIn(builder, elements, index, problem.type));
    if (blocks.size() == 1)
      return inOneBlock(values, blocks.front());
    for (auto [value, block] : llvm::zip_equal(values, blocks))
      value = block.divide(value);
    return pack(builder, values, format);
  }

  const Thread &thread;
  Builder &builder;
  const QuantizeProblem &problem;
  QuantizeOutput output;
  const Maxima &maxima;
  Int writesScales;
  FloatType format;
  /// By slot. Each is made at its first use, which keeps few of them in registers at a time.
  std::map<int, std::vector<BlockQuantizer>> quantizers;
};

/// A workgroup loads a tile into registers, finds its blocks' maxima and writes it. One that has
/// several tiles reads all but the first twice: backwards for the maxima, and then forwards, so
/// that it starts with what the cache still holds.
class KernelBuilder {
public:
  KernelBuilder(Builder &builder, const QuantizeKernel &kernel, const KernelArguments &arguments,
                int waveSize, Int workgroup)
      : builder(builder), problem(kernel.problem), thread(builder, kernel, arguments, waveSize),
        walk(thread, problem, workgroup) {
    const ElementType compared = takesParts() ? ElementType::F32 : problem.type;
    maxima.emplace_back(thread, problem.firstBlock(), compared);
    // Blocks that are as high as they are wide serve both outputs.
    if (problem.byRows && problem.byColumns && problem.scaling->rowBlock != problem.scaling->kBlock)
      maxima.emplace_back(thread, problem.outputs().back().block, compared);
  }

  /// Returns the bytes of shared memory that the kernel needs.
  int build() {
    if (!walk.hasOneTile() && problem.amax != AmaxTensor::Read)
      measureLaterTiles();
    const Origin origin = walk.originOf(builder.i32(0));
    const HeldRuns held = loadThroughPrologue(thread, problem, origin, /*writes=*/true);
    if (takesParts())
      readParts(maxima.front());
    else
      measure(held);
    int sharedBytes = 0;
    for (Maxima &blocks : maxima)
      blocks.reduce(sharedBytes);
    if (problem.amax == AmaxTensor::Written)
      writePart();
    else if (problem.hasGlobalScale())
      writeUnderGlobalScale(thread, problem, origin, held, maxima.front(),
                            globalScale(origin, sharedBytes));
    else
      writeTiles(origin, held, sharedBytes);
    return sharedBytes;
  }

private:
  bool takesParts() const { return problem.amax == AmaxTensor::Read && !problem.hasGlobalScale(); }

  /// It is given, or else every workgroup works it out from the parts and the first one writes it.
  Value globalScale(const Origin &origin, int &sharedBytes) {
    const Value own = BufferOp::create(builder, thread.arguments("global_scale", Field::Address),
                                       walk.group().wide() * 4, builder.i32(4));
    if (problem.amax == AmaxTensor::None)
      return BufferLoadOp::create(builder, builder.getF32Type(), own, builder.i32(0));
    Maxima whole(thread, {kWholeAxis, kWholeAxis}, ElementType::F32);
    readParts(whole);
    whole.reduce(sharedBytes);
    const Value scale = globalScaleFor(builder, problem, whole.of({}).front());
    const Int isFirst = (origin.row | origin.column | thread.id).equals(0);
    BufferStoreOp::create(builder, scale, own, isFirst.select(0, kOutside), false);
    return scale;
  }

  void measure(const HeldRuns &held) {
    for (Maxima &blocks : maxima)
      for (const auto &[run, elements] : held)
        blocks.add(run, elements);
  }

  /// A kernel that walks has only one kind of block.
  void measureLaterTiles() {
    const Int steps = walk.steps();
    loop(builder, builder.i32(1), steps, 1, maxima.front().words,
         [&](Int step) { measure(thread.load(walk.originOf(steps - step))); });
  }

  Value partsOfGroup() {
    const Int bytes = thread.size("parts") * 4;
    const Int offset = walk.group().wide();
    return BufferOp::create(builder, thread.arguments("amax", Field::Address),
                            offset * bytes.wide(), bytes);
  }

  void readParts(Maxima &whole) {
    const Value parts = partsOfGroup();
    loop(builder, builder.i32(0), thread.size("parts"), thread.tiling.threads(), whole.words,
         [&](Int first) {
           const Value offset = (first + thread.id) * 4;
           whole.add({}, {builder.integer<BufferLoadOp>(builder.getI32Type(), parts, offset)});
         });
  }

  void writePart() {
    const Value amax = maxima.front().of({}).front(), parts = partsOfGroup();
    const Int offset = walk.part() * 4;
    BufferStoreOp::create(builder, amax, parts,
                          maxima.front().isFirstThread().select(offset, kOutside), false);
  }

  void writeTiles(const Origin &first, const HeldRuns &held, int &sharedBytes) {
    const Int isFirstPart = walk.part().equals(0);
    std::vector<Writer> writers;
    for (const QuantizeOutput &output : problem.outputs()) {
      const Maxima &blocks = writers.empty() ? maxima.front() : maxima.back();
      writers.emplace_back(thread, problem, output, blocks, blocks.isFirstThread() & isFirstPart);
    }
    std::optional<Transposer> transposer;
    if (problem.transposes) {
      writers.back().writeTransposed(walk.paddedOrigin(), held,
                                     transposer.emplace(thread, sharedBytes));
      writers.pop_back();
    }
    auto write = [&](const Origin &origin, const HeldRuns &runs) {
      for (const auto &[run, elements] : runs)
        for (Writer &writer : writers)
          writer.write(origin, run, elements);
    };
    write(first, held);
    if (transposer)
      transposer->store(problem.outputs().back().data, walk.paddedOrigin());
    if (!walk.hasOneTile())
      loop(builder, builder.i32(1), walk.steps(), 1, {}, [&](Int step) {
        const Origin origin = walk.originOf(step);
        write(origin, thread.load(origin));
      });
  }

  Builder &builder;
  const QuantizeProblem &problem;
  Thread thread;
  Walk walk;
  std::vector<Maxima> maxima;
};

LogicalResult convert(gemm::QuantizeOp op, StringRef targetName) {
  if (op.getKernel())
    return success();
  const Result<const Target *> target = findTarget(targetName);
  if (!target)
    return op.emitError(target.error().message);
  const QuantizeKernel kernel = op.describe();
  auto build = [&](Builder &builder, const KernelArguments &arguments) {
    // ptxas would take a few registers too many for one workgroup to load while another computes.
    if (kernel.problem.prologue.activation && (*target)->vendor == Vendor::Nvidia)
      builder.getBlock()->getParentOp()->setAttr("nvvm.minctasm", builder.getI32IntegerAttr(2));
    return buildQuantize(builder, kernel, arguments, (*target)->waveSize,
                         builder.integer<WorkgroupIdOp>());
  };
  return createKernel(op,
                      {kernelName(kernel),
                       {.op = std::string(kQuantizeOp),
                        .opFields = toJson(kernel),
                        .signature = signatureOf(kernel)},
                       kernel.tiling.threads(),
                       build},
                      **target);
}

struct ConvertQuantizeToTile : impl::ConvertQuantizeToTilePassBase<ConvertQuantizeToTile> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation()
            .walk([&](gemm::QuantizeOp op) { return WalkResult(convert(op, target)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace

int tile::buildQuantize(Builder &builder, const QuantizeKernel &kernel,
                        const KernelArguments &arguments, int waveSize, Int workgroup) {
  auto quantise = [&](Int tile) {
    return KernelBuilder(builder, kernel, arguments, waveSize, tile).build();
  };
  if (!kernel.problem.sumType)
    return quantise(workgroup);
  const Thread thread(builder, kernel, arguments, waveSize);
  const Int tile = workgroup - summingWorkgroups(thread);
  int sumBytes = 0, tileBytes = 0;
  builder.when(
      tile < 0, [&] { sumBytes = sumGroup(thread, kernel.problem, workgroup); },
      [&] { tileBytes = quantise(tile); });
  return std::max(sumBytes, tileBytes);
}

} // namespace tilegemm

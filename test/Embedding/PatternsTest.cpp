// A compiler of someone else's lowers tile ops in its own conversion, together with upstream's.
#include "tilegemm/Conversion/Patterns.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"
#include "tilegemm/Dialect/Tile/Transforms/Passes.h"
#include "tilegemm/Pipelines/Pipelines.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace tilegemm;

namespace {

std::string kernelWith(std::string_view ops) {
  return concat(R"(module attributes {gpu.container_module} { gpu.module @mine {
    gpu.func @k(%weights: !llvm.ptr<1>, %out: memref<64xi32>, %x: vector<4xf32>) kernel
        attributes {known_block_size = array<i32: 64, 1, 1>, tile.shared_bytes = 256} {
      %thread = gpu.thread_id x
      %start = arith.constant 0 : i64
      %four = arith.constant 4 : i32
      %buffer = tile.buffer %weights[%start] bound %four
      %group, %before = tile.group_scan %four in %four {
      ^bb0(%i: i32):
        %weight = tile.buffer_load %buffer[%i] : i32
        tile.yield %weight
      }
      %lane = tile.lane_id
      %place = tile.swizzle %group by %lane bits [0, 1, 2]
      %word = tile.pack %x : vector<4xf32> as f8E4M3FN -> i32
      tile.shared_write %word, %place + 0 : i32
      tile.barrier <workgroup>
      %again = tile.shared_read %before + 0 : i32
      %partner = arith.xori %lane, %four : i32
      %theirs = tile.shuffle %again[%partner]
      memref.store %theirs, %out[%thread] : memref<64xi32>
      )",
                ops, "\ngpu.return } } }");
}

LogicalResult convert(gpu::GPUModuleOp module, const Target &chip) {
  LLVMTypeConverter converter(module.getContext());
  RewritePatternSet patterns(module.getContext());
  tile::populateExpandIndexingPatterns(patterns, chip);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  if (chip.vendor == Vendor::Amd) {
    populateTileToROCDLConversionPatterns(converter, patterns, chip);
    populateGpuToROCDLConversionPatterns(converter, patterns, gpu::amd::Runtime::Unknown,
                                         amdgpu::Chipset::parse(chip.name).value());
  } else {
    populateTileToNVVMConversionPatterns(converter, patterns, chip);
    populateGpuToNVVMConversionPatterns(converter, patterns);
  }
  LLVMConversionTarget target(*module.getContext());
  target.addLegalDialect("rocdl", "nvvm");
  target.addLegalOp<gpu::GPUModuleOp>();
  return applyFullConversion(module, target, std::move(patterns));
}

/// The assembly, or the first diagnostic.
std::string compile(std::string_view ops, const std::string &target) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  for (const StringRef name : {"cf", "nvvm", "rocdl", "scf", "ub", "vector"})
    context.getOrLoadDialect(name);
  std::string result;
  const ScopedDiagnosticHandler handler(&context, [&](Diagnostic &d) { result += d.str(); });
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(kernelWith(ops), &context);
  if (!module)
    return result;
  gpu::GPUModuleOp kernels = *module->getOps<gpu::GPUModuleOp>().begin();
  if (failed(convert(kernels, *findTarget(target).value())))
    return result;
  SmallVector<UnrealizedConversionCastOp> casts;
  kernels.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  kernels->setAttr(tile::kTargetAttr, StringAttr::get(&context, target));
  PassManager passes(&context);
  buildSerializePipeline(passes, {.format = "asm"});
  if (succeeded(passes.run(*module)))
    module->walk([&](gpu::BinaryOp binary) {
      result = cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject().str();
    });
  return result;
}

void expectAll(const std::string &text, std::initializer_list<StringRef> parts) {
  for (const StringRef part : parts)
    EXPECT_TRUE(StringRef(text).contains(part)) << part.str() << " is not in\n" << text;
}

TEST(Patterns, LowerInsideAnOrdinaryFunction) {
  expectAll(compile("", "gfx950"), {"buffer_load_dword", "v_cvt_pk_fp8_f32", "row_half_mirror",
                                    ".group_segment_fixed_size: 256"});
  expectAll(compile("", "gfx1250"), {"buffer_load_b32", "v_cvt_pk_fp8_f32", "row_xmask:4"});
  expectAll(compile("", "sm_90a"),
            {"ld.global.b32", "cvt.rn.satfinite.e4m3x2.f32", "shfl.sync.bfly", "k_shared[256]"});
}

TEST(Patterns, KeepWmmaScalesInVectorRegistersAndPadTheHazard) {
  const std::string code = compile(R"(
      %a = vector.broadcast %lane : i32 to vector<8xi32>
      %c = arith.constant dense<0.0> : vector<8xf32>
      %d = tile.scaled_mma f4E2M1FN %a, f4E2M1FN %a, %c : vector<8xi32>, vector<8xi32>, vector<8xf32>
      %e = vector.extract %d[0] : f32 from vector<8xf32>
      tile.buffer_store %e, %buffer[%lane] : f32)",
                                   "gfx1250");
  expectAll(code, {"0x7f7f7f7f", "quad_perm:[0,1,2,3]"});
  EXPECT_GE(StringRef(code).split("v_wmma_scale").second.count("v_nop"), 8U);
}

TEST(Patterns, LeaveAnOpThatTheChipLacks) {
  expectAll(compile("tile.priority 1", "sm_90a"), {"failed to legalize operation 'tile.priority'"});
}

} // namespace

namespace {

/// As it was written against version 0.1, whose adaptor has one `out`.
struct PassOnOut : OpConversionPattern<gemm::MatmulOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult matchAndRewrite(gemm::MatmulOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    const Value out = adaptor.getOut();
    EXPECT_EQ(out, op->getBlock()->getArgument(1));
    EXPECT_EQ(adaptor.getBias(), op->getBlock()->getArgument(2));
    EXPECT_EQ(gemm::MatmulOp::Adaptor(op).getOut(), out);
    rewriter.eraseOp(op);
    return success();
  }
};

TEST(Patterns, TheAdaptorOfAMatmulGivesItsOut) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(R"(
    func.func @f(%a: memref<8x32xf8E4M3FN>, %out: memref<8x8xf32>, %bias: memref<8xf32>) {
      gemm.matmul %a, %a into %out bias(%bias : memref<8xf32>)
          : memref<8x32xf8E4M3FN>, memref<8x32xf8E4M3FN>, memref<8x8xf32>
      return
    })",
                                                             &context);
  ASSERT_TRUE(module);
  RewritePatternSet patterns(&context);
  patterns.add<PassOnOut>(&context);
  ConversionTarget target(context);
  target.addIllegalOp<gemm::MatmulOp>();
  EXPECT_TRUE(succeeded(applyPartialConversion(*module, target, std::move(patterns))));
}

} // namespace

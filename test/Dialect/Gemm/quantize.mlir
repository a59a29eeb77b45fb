// RUN: gemm-opt %s | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --mlir-print-op-generic | gemm-opt | FileCheck %s
// RUN: gemm-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @both_axes
// CHECK: gemm.quantize "mx" %arg0 : memref<?x7168xbf16>
// CHECK-SAME: by_rows(%arg1, %arg2 : memref<?x7168xf8E4M3FN>, memref<?x224xf8E8M0FNU>)
// CHECK-SAME: by_columns(%arg3, %arg4 : memref<?x7168xf8E4M3FN>, memref<?x7168xf8E8M0FNU>)
// CHECK-SAME: {rounding = #gemm.rounding<floor>}
func.func @both_axes(%x: memref<?x7168xbf16>,
                     %out: memref<?x7168xf8E4M3FN>, %scale: memref<?x224xf8E8M0FNU>,
                     %down: memref<?x7168xf8E4M3FN>, %down_scale: memref<?x7168xf8E8M0FNU>) {
  gemm.quantize "mx" %x : memref<?x7168xbf16>
      by_rows(%out, %scale : memref<?x7168xf8E4M3FN>, memref<?x224xf8E8M0FNU>)
      by_columns(%down, %down_scale : memref<?x7168xf8E4M3FN>, memref<?x7168xf8E8M0FNU>)
      {rounding = #gemm.rounding<floor>}
  return
}

// CHECK-LABEL: @in_parts
// CHECK: gemm.quantize "tensor" %arg0 : memref<8x?x?xf16> amax(%arg3 : memref<8x64xf32>)
// CHECK: gemm.quantize "tensor" %arg0 : memref<8x?x?xf16> by_rows({{.*}}) amax(%arg3 : memref<8x64xf32>)
func.func @in_parts(%x: memref<8x?x?xf16>, %out: memref<8x?x?xf4E2M1FN>, %scale: memref<8x1x1xf32>,
                    %parts: memref<8x64xf32>) {
  gemm.quantize "tensor" %x : memref<8x?x?xf16> amax(%parts : memref<8x64xf32>)
  gemm.quantize "tensor" %x : memref<8x?x?xf16>
      by_rows(%out, %scale : memref<8x?x?xf4E2M1FN>, memref<8x1x1xf32>)
      amax(%parts : memref<8x64xf32>)
  return
}

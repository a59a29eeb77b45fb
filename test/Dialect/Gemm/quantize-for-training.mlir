// RUN: gemm-opt %s --split-input-file --verify-diagnostics | gemm-opt --split-input-file | FileCheck %s

// CHECK-LABEL: func @padded
// CHECK: by_columns({{.*}}) transposed groups(%{{.*}}, %{{.*}} : memref<9xi64>, memref<9xi32>)
func.func @padded(%x: memref<?x512xbf16>, %out: memref<512x?xf8E4M3FN>, %scale: memref<?x512xf32>,
                  %offsets: memref<9xi64>, %k_offsets: memref<9xi32>) {
  gemm.quantize "1x128" %x : memref<?x512xbf16>
      by_columns(%out, %scale : memref<512x?xf8E4M3FN>, memref<?x512xf32>) transposed
      groups(%offsets, %k_offsets : memref<9xi64>, memref<9xi32>)
  return
}

// CHECK-LABEL: func @nvfp4
// CHECK: global_scale(%{{.*}} : memref<1xf32>)
func.func @nvfp4(%x: memref<?x64xf16>, %out: memref<?x64xf4E2M1FN>, %scale: memref<?x4xf8E4M3FN>,
                 %global: memref<1xf32>) {
  gemm.quantize "nvfp4" %x : memref<?x64xf16>
      by_rows(%out, %scale : memref<?x64xf4E2M1FN>, memref<?x4xf8E4M3FN>)
      global_scale(%global : memref<1xf32>)
  return
}

// -----

func.func @no_global_scale(%x: memref<?x64xf16>, %out: memref<?x64xf4E2M1FN>,
                           %scale: memref<?x4xf8E4M3FN>) {
  // expected-error @+1 {{needs a global_scale under the scaling nvfp4}}
  gemm.quantize "nvfp4" %x : memref<?x64xf16>
      by_rows(%out, %scale : memref<?x64xf4E2M1FN>, memref<?x4xf8E4M3FN>)
  return
}

// -----

func.func @too_short(%x: memref<40x32xbf16>, %out: memref<32x32xf8E4M3FN>,
                     %scale: memref<1x32xf32>) {
  // expected-error @+1 {{column_out has rows of 32 elements; allowed when it is transposed: a multiple of 16 from 48}}
  gemm.quantize "1x128" %x : memref<40x32xbf16>
      by_columns(%out, %scale : memref<32x32xf8E4M3FN>, memref<1x32xf32>) transposed
  return
}

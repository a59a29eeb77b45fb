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

// -----

// CHECK-LABEL: func @gathered
// CHECK: x_rows(%{{.*}}) row_weights(%{{.*}}) by_rows({{.*}}) group_sums(%{{.*}} : memref<8x512xbf16>)
func.func @gathered(%x: memref<?x512xbf16>, %rows: memref<?xi32>, %weights: memref<?xf32>,
                    %out: memref<?x512xf8E4M3FN>, %scale: memref<?x4xf32, strided<[1, ?]>>,
                    %columns: memref<512x?xf8E4M3FN>, %column_scale: memref<?x512xf32>,
                    %offsets: memref<9xi32>, %k_offsets: memref<9xi32>, %sums: memref<8x512xbf16>) {
  gemm.quantize "1x128" %x : memref<?x512xbf16>
      x_rows(%rows : memref<?xi32>) row_weights(%weights : memref<?xf32>)
      by_rows(%out, %scale : memref<?x512xf8E4M3FN>, memref<?x4xf32, strided<[1, ?]>>)
      by_columns(%columns, %column_scale : memref<512x?xf8E4M3FN>, memref<?x512xf32>) transposed
      groups(%offsets, %k_offsets : memref<9xi32>, memref<9xi32>)
      group_sums(%sums : memref<8x512xbf16>)
  return
}

// CHECK-LABEL: func @differentiated
// CHECK: gradient(%{{.*}}) by_rows({{.*}}) weight_gradient(%{{.*}}) {activation = #gemm.activation<"silu">} ->
func.func @differentiated(%x: tensor<?x256xbf16>, %weights: tensor<?xf32>, %dh: tensor<?x128xbf16>,
                          %out: tensor<?x256xf8E5M2>, %scale: tensor<?x2xf32>,
                          %parts: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %results:3 = gemm.quantize "1x128" %x : tensor<?x256xbf16>
      row_weights(%weights : tensor<?xf32>) gradient(%dh : tensor<?x128xbf16>)
      by_rows(%out, %scale : tensor<?x256xf8E5M2>, tensor<?x2xf32>)
      weight_gradient(%parts : tensor<?x2xf32>) {activation = #gemm.activation<"silu">}
      -> tensor<?x256xf8E5M2>, tensor<?x2xf32>, tensor<?x2xf32>
  return %results#2 : tensor<?x2xf32>
}

// -----

func.func @not_halved(%x: memref<?x256xbf16>, %out: memref<?x256xf8E4M3FN>, %scale: memref<?x2xf32>) {
  // expected-error @+1 {{x has 256 columns; allowed with a gated activation: twice the outputs' 256}}
  gemm.quantize "1x128" %x : memref<?x256xbf16>
      by_rows(%out, %scale : memref<?x256xf8E4M3FN>, memref<?x2xf32>)
      {activation = #gemm.activation<"silu">}
  return
}

// -----

func.func @no_activation(%x: memref<?x128xbf16>, %out: memref<?x128xf8E4M3FN>, %scale: memref<?x1xf32>) {
  // expected-error @+1 {{gradient is given; allowed: with an activation}}
  gemm.quantize "1x128" %x : memref<?x128xbf16> gradient(%x : memref<?x128xbf16>)
      by_rows(%out, %scale : memref<?x128xf8E4M3FN>, memref<?x1xf32>)
  return
}

// -----

func.func @whole_rows(%x: memref<?x128xbf16>, %rows: memref<?xi32>, %out: memref<?x128xf8E4M3FN>,
                      %scale: memref<?x1xf32>) {
  // expected-error @+1 {{x_rows, an activation or row_weights is given under the scaling row; allowed: for one matrix, under 1x128 or mx}}
  gemm.quantize "row" %x : memref<?x128xbf16> x_rows(%rows : memref<?xi32>)
      by_rows(%out, %scale : memref<?x128xf8E4M3FN>, memref<?x1xf32>)
  return
}

// -----

func.func @no_groups(%x: memref<?x128xbf16>, %out: memref<?x128xf8E4M3FN>, %scale: memref<?x1xf32>,
                     %sums: memref<1x128xf32>) {
  // expected-error @+1 {{group_sums is given; allowed: with group_offsets}}
  gemm.quantize "1x128" %x : memref<?x128xbf16>
      by_rows(%out, %scale : memref<?x128xf8E4M3FN>, memref<?x1xf32>)
      group_sums(%sums : memref<1x128xf32>)
  return
}

// RUN: gemm-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-gemm | FileCheck %s

// CHECK-LABEL: @layouts
// CHECK-SAME:  (%[[A:.*]]: memref<?x256xf8E4M3FN>, %[[B:.*]]: memref<256x256xf8E5M2>, %[[OUT:.*]]: memref<?x256xf32>, %[[SQUARE:.*]]: memref
// CHECK-NEXT:    arith.constant
// CHECK-NEXT:    gemm.matmul %[[A]], %[[B]] into %[[OUT]] {layout = #gemm.layout<nn>} :
// CHECK-NEXT:    gemm.matmul %[[A]], %[[B]] into %[[OUT]] {accumulate} :
// CHECK-NEXT:    gemm.matmul %[[B]], %[[B]] into %[[SQUARE]] {accumulate, layout = #gemm.layout<tn>} :
// CHECK-NEXT:    gemm.matmul %[[A]], %[[B]] into %[[OUT]] {accumulate} :
// CHECK-NEXT:    return
#mk = affine_map<(m, n, k) -> (m, k)>
#km = affine_map<(m, n, k) -> (k, m)>
#nk = affine_map<(m, n, k) -> (n, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#mn = affine_map<(m, n, k) -> (m, n)>
!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E5M2>
!out = memref<?x256xf32>
func.func @layouts(%a: !a, %b: !b, %out: !out, %square: memref<256x256xbf16>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%out : !out)
  linalg.matmul ins(%a, %b : !a, !b) outs(%out : !out)
  linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%out : !out)
  linalg.matmul indexing_maps = [#km, #kn, #mn] ins(%b, %b : !b, !b) outs(%square : memref<256x256xbf16>)
  linalg.contract indexing_maps = [#nk, #mk, #mn] ins(%b, %a : !b, !a) outs(%out : !out)
  return
}

// -----

// A fill stays unless it is of zeros and nothing can read it first.
// CHECK-LABEL: @fills
// CHECK:         linalg.fill
// CHECK-NEXT:    gemm.matmul {{.*}}accumulate
// CHECK-NEXT:    linalg.fill
// CHECK-NEXT:    memref.copy
// CHECK-NEXT:    gemm.matmul {{.*}}accumulate
!a = memref<64x64xf8E4M3FN>
!out = memref<64x64xf32>
func.func @fills(%a: !a, %out: !out, %other: !out) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  linalg.fill ins(%one : f32) outs(%out : !out)
  linalg.matmul ins(%a, %a : !a, !a) outs(%out : !out)
  linalg.fill ins(%zero : f32) outs(%out : !out)
  memref.copy %out, %other : !out to !out
  linalg.matmul ins(%a, %a : !a, !a) outs(%out : !out)
  return
}

// -----

// CHECK-LABEL: @block_scales
// CHECK-SAME:  %[[SA:[^:]*]]: memref<?x2xf32>, %[[SB:[^:]*]]: memref<3x2xbf16>
// CHECK-NEXT:    %[[SWAPPED:.*]] = memref.transpose %[[SB]]
// CHECK-NEXT:    gemm.matmul {{.*}} a_scale <rows = 1, k = 128> (%[[SA]] : {{.*}} b_scale <rows = 128, k = 128> (%[[SWAPPED]] : memref<2x3xbf16, {{.*}}layout<nn>
func.func @block_scales(%a: memref<?x256xf8E4M3FN>, %b: memref<256x384xf8E4M3FN>,
                        %sa: memref<?x2xf32>, %sb: memref<3x2xbf16>, %out: memref<?x384xf32>) {
  linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, k floordiv 128)>,
                       affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %sa, %sb : memref<?x256xf8E4M3FN>, memref<256x384xf8E4M3FN>, memref<?x2xf32>, memref<3x2xbf16>)
      outs(%out : memref<?x384xf32>) {
  ^bb0(%x: f8E4M3FN, %w: f8E4M3FN, %s: f32, %t: bf16, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %w : f8E4M3FN to f32
    %2 = arith.extf %t : bf16 to f32
    %3 = arith.mulf %0, %s : f32
    %4 = arith.mulf %1, %2 : f32
    %5 = arith.mulf %3, %4 : f32
    %6 = arith.addf %5, %sum : f32
    linalg.yield %6 : f32
  }
  return
}

// -----

// CHECK-LABEL: @token_and_tensor_scales
// CHECK-NOT:     linalg
// CHECK:         %[[ROWS:.*]] = memref.expand_shape {{.*}} into memref<?x1xf32>
// CHECK-NEXT:    gemm.matmul {{.*}} a_scale <rows = 1> (%[[ROWS]] : {{.*}} b_scale <> ({{.*}} : memref<f32>)
func.func @token_and_tensor_scales(%a: memref<?x64xf8E5M2>, %b: memref<8x64xf8E5M2>, %whole: memref<f32>,
                                   %rows: memref<?xf32>, %out: memref<?x8xf32>) {
  linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> ()>, affine_map<(m, n, k) -> (m)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %whole, %rows : memref<?x64xf8E5M2>, memref<8x64xf8E5M2>, memref<f32>, memref<?xf32>)
      outs(%out : memref<?x8xf32>) {
  ^bb0(%x: f8E5M2, %w: f8E5M2, %s: f32, %t: f32, %sum: f32):
    %0 = arith.extf %x : f8E5M2 to f32
    %1 = arith.extf %w : f8E5M2 to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.mulf %s, %t : f32
    %4 = arith.mulf %2, %3 : f32
    %5 = arith.addf %sum, %4 : f32
    linalg.yield %5 : f32
  }
  return
}

// -----

// CHECK-LABEL: @mx
// CHECK-NEXT:    %[[A:.*]] = memref.collapse_shape {{.*}} into memref<?x256xf4E2M1FN>
// CHECK-NEXT:    %[[B:.*]] = memref.collapse_shape {{.*}} into memref<64x256xf8E4M3FN>
// CHECK-NEXT:    gemm.matmul %[[A]], %[[B]] {{.*}} a_scale <rows = 1, k = 32> {{.*}} b_scale <rows = 1, k = 32>
func.func @mx(%a: memref<?x8x32xf4E2M1FN>, %b: memref<64x8x32xf8E4M3FN>, %sa: memref<?x8xf8E8M0FNU>,
              %sb: memref<64x8xf8E8M0FNU>, %out: memref<?x64xf32>) {
  linalg.generic {
      indexing_maps = [affine_map<(m, n, block, k) -> (m, block, k)>,
                       affine_map<(m, n, block, k) -> (n, block, k)>,
                       affine_map<(m, n, block, k) -> (m, block)>,
                       affine_map<(m, n, block, k) -> (n, block)>,
                       affine_map<(m, n, block, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : memref<?x8x32xf4E2M1FN>, memref<64x8x32xf8E4M3FN>, memref<?x8xf8E8M0FNU>, memref<64x8xf8E8M0FNU>)
      outs(%out : memref<?x64xf32>) {
  ^bb0(%x: f4E2M1FN, %w: f8E4M3FN, %s: f8E8M0FNU, %t: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %s : f4E2M1FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %w, %t : f8E4M3FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  }
  return
}

// -----

// CHECK-LABEL: @left_alone
// CHECK-NOT:     gemm.matmul
// CHECK-NOT:     memref.expand_shape
#mk = affine_map<(m, n, k) -> (m, k)>
#km = affine_map<(m, n, k) -> (k, m)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
!a = memref<64x64xf8E4M3FN>
!fnuz = memref<64x64xf8E4M3FNUZ>
!odd = memref<64x64xf8E4M3FN, strided<[72, 1]>>
!dynamic = memref<64x?xf8E4M3FN>
!out = memref<64x64xf32>
func.func @left_alone(%a: !a, %fnuz: !fnuz, %odd: !odd, %dynamic: !dynamic,
                      %out: !out, %outs: memref<64x?xf32>, %four: memref<4xf32>) {
  linalg.matmul ins(%out, %out : !out, !out) outs(%out : !out)
  // expected-remark @below {{this product stays in linalg: 'gemm.matmul' op has b of 'f8E4M3FNUZ'}}
  linalg.matmul ins(%a, %fnuz : !a, !fnuz) outs(%out : !out)
  // expected-remark @below {{a has an offset, a stride or a row that is no multiple of 16 bytes}}
  linalg.matmul ins(%odd, %a : !odd, !a) outs(%out : !out)
  // expected-remark @below {{has a dynamic N in b; allowed: a static one}}
  linalg.matmul ins(%a, %dynamic : !a, !dynamic) outs(%outs : memref<64x?xf32>)
  // expected-remark @below {{its operands are stored in another order; allowed: the layouts nt, nn and tn}}
  linalg.matmul indexing_maps = [#km, #nk, #mn] ins(%a, %a : !a, !a) outs(%out : !out)
  // expected-remark @below {{a_scale covers blocks of 16 along K}}
  linalg.generic {indexing_maps = [#mk, #nk, affine_map<(m, n, k) -> (k floordiv 16)>, #mn],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a, %four : !a, !a, memref<4xf32>) outs(%out : !out) {
  ^bb0(%x: f8E4M3FN, %w: f8E4M3FN, %s: f32, %sum: f32):
    %1 = arith.extf %x : f8E4M3FN to f32
    %2 = arith.extf %w : f8E4M3FN to f32
    %3 = arith.mulf %1, %2 : f32
    %4 = arith.mulf %3, %s : f32
    %5 = arith.addf %sum, %4 : f32
    linalg.yield %5 : f32
  }
  // expected-remark @below {{it applies arith.mulf in the narrow format to an operand; allowed: widening and scales}}
  linalg.generic {indexing_maps = [#mk, #nk, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a : !a, !a) outs(%out : !out) {
  ^bb0(%x: f8E4M3FN, %w: f8E4M3FN, %sum: f32):
    %1 = arith.mulf %x, %w : f8E4M3FN
    %2 = arith.extf %1 : f8E4M3FN to f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  }
  return
}

// -----

// CHECK-LABEL: @other_shapes
// CHECK-NOT:     linalg
// CHECK:         gemm.matmul {{.*}} groups <batch> {layout = #gemm.layout<nn>} : memref<2x64x64xf8E4M3FN>
// CHECK:         gemm.matmul {{.*}} {accumulate} : memref<1x64xf8E4M3FN>, memref<64x64xf8E4M3FN>, memref<1x64xf32>
// CHECK:         memref.store %{{.*}}, %[[SCALE:.*]][]
// CHECK-NEXT:    gemm.matmul {{.*}} (%[[SCALE]] : memref<f32>)
// CHECK-NEXT:    memref.dealloc %[[SCALE]]
// CHECK:         gemm.matmul {{.*}} : memref<64x64xf8E4M3FN, strided<[?, 1], offset: ?>>
!a = memref<64x64xf8E4M3FN>
!stack = memref<2x64x64xf8E4M3FN>
!open = memref<64x64xf8E4M3FN, strided<[?, ?], offset: ?>>
func.func @other_shapes(%a: !a, %stack: !stack, %vector: memref<64xf8E4M3FN>, %open: !open, %scale: f32,
                        %out: memref<64x64xf32>, %outs: memref<2x64x64xf32>, %column: memref<64xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.generic {indexing_maps = [affine_map<(g, m, n) -> (g, m, n)>], iterator_types = ["parallel", "parallel", "parallel"]}
      outs(%outs : memref<2x64x64xf32>) {
  ^bb0(%old: f32):
    linalg.yield %zero : f32
  }
  linalg.batch_matmul ins(%stack, %stack : !stack, !stack) outs(%outs : memref<2x64x64xf32>)
  linalg.matvec ins(%a, %vector : !a, memref<64xf8E4M3FN>) outs(%column : memref<64xf32>)
  linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a : !a, !a) outs(%out : memref<64x64xf32>) {
  ^bb0(%x: f8E4M3FN, %w: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %w : f8E4M3FN to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.mulf %2, %scale : f32
    %4 = arith.addf %sum, %3 : f32
    linalg.yield %4 : f32
  }
  linalg.matmul ins(%open, %a : !open, !a) outs(%out : memref<64x64xf32>)
  return
}

// -----

// CHECK-LABEL: @would_not_run
// CHECK-NOT:     gemm.matmul
!a = memref<64x64xf8E4M3FN>
!out = memref<64x64xf32>
!overlapping = memref<64x64xf8E4M3FN, strided<[32, 1]>>
!backwards = memref<64x64xf8E4M3FN, strided<[-64, 1], offset: 4032>>
!huge = memref<64x64xf8E4M3FN, strided<[8388608, 1]>>
!one_row = memref<64x64xf32, strided<[0, 1]>>
!shared = memref<64x64xf8E4M3FN, #gpu.address_space<workgroup>>
!private = memref<64x64xf32, 5>
func.func @would_not_run(%a: !a, %out: !out, %overlapping: !overlapping, %backwards: !backwards, %huge: !huge,
                         %one_row: !one_row, %shared: !shared, %private: !private) {
  // expected-remark @below {{a has a stride of 32; allowed: 64 to 4194304}}
  linalg.matmul ins(%overlapping, %a : !overlapping, !a) outs(%out : !out)
  // expected-remark @below {{a has a stride of -64; allowed: 64 to 4194304}}
  linalg.matmul ins(%backwards, %a : !backwards, !a) outs(%out : !out)
  // expected-remark @below {{b has a stride of 8388608; allowed: 64 to 4194304}}
  linalg.matmul ins(%a, %huge : !a, !huge) outs(%out : !out)
  // expected-remark @below {{out has a stride of 0; allowed: 64 to 1048576}}
  linalg.matmul ins(%a, %a : !a, !a) outs(%one_row : !one_row)
  // expected-remark @below {{a is in another memory space; allowed: the default or global one}}
  linalg.matmul ins(%shared, %a : !shared, !a) outs(%out : !out)
  // expected-remark @below {{out is in another memory space}}
  linalg.matmul ins(%a, %a : !a, !a) outs(%private : !private)
  %scale = memref.subview %out[0, 0] [64, 1] [1, 1] : !out to memref<64xf32, strided<[64]>>
  // expected-remark @below {{a_scale may overlap out; allowed: another buffer}}
  linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                   affine_map<(m, n, k) -> (m)>, affine_map<(m, n, k) -> (m, n)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a, %scale : !a, !a, memref<64xf32, strided<[64]>>) outs(%out : !out) {
  ^bb0(%x: f8E4M3FN, %w: f8E4M3FN, %s: f32, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %w : f8E4M3FN to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.mulf %2, %s : f32
    %4 = arith.addf %sum, %3 : f32
    linalg.yield %4 : f32
  }
  return
}

// -----

// CHECK-LABEL: @runs
// CHECK-NEXT:    arith.constant
// CHECK-NEXT:    gemm.matmul %arg0, %arg0 into %arg2 bias(%arg1 : memref<64xf32>)
// CHECK-NEXT:    %[[SEEN:.*]] = memref.alloc
// CHECK-NEXT:    gemm.matmul %arg0, %arg0 into %[[SEEN]]
// CHECK-NEXT:    linalg.copy
// CHECK-NEXT:    return %[[SEEN]]
!a = memref<64x64xf8E4M3FN>
!sum = memref<64x64xf32>
func.func @runs(%a: !a, %bias: memref<64xf32>, %out: memref<64x64xbf16>) -> !sum {
  %zero = arith.constant 0.0 : f32
  %sum = memref.alloc() : !sum
  linalg.fill ins(%zero : f32) outs(%sum : !sum)
  linalg.matmul ins(%a, %a : !a, !a) outs(%sum : !sum)
  %spread = memref.alloc() : !sum
  linalg.broadcast ins(%bias : memref<64xf32>) outs(%spread : !sum) dimensions = [0]
  linalg.add ins(%sum, %spread : !sum, !sum) outs(%sum : !sum)
  linalg.copy ins(%sum : !sum) outs(%out : memref<64x64xbf16>)
  memref.dealloc %sum : !sum

  %seen = memref.alloc() : !sum
  linalg.fill ins(%zero : f32) outs(%seen : !sum)
  linalg.matmul ins(%a, %a : !a, !a) outs(%seen : !sum)
  linalg.copy ins(%seen : !sum) outs(%out : memref<64x64xbf16>)
  return %seen : !sum
}

// A config that cannot hold the epilogue is refused at the product.
// RUN: gemm-opt %s --split-input-file --gemm-outline-kernels --convert-gemm-to-tile --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!half = memref<?x128xbf16>
#config = #tile.config<tile = [64, 32, 128], waves = [2, 2]>

// A wave needs a whole atom of gates, and one of their up values.
func.func @narrow_halves(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{tile N is 32 with 2x2 waves, which parts gates from their up values; allowed with gate and up in halves: a wider tile, or fewer waves along N}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">, config = #config} : !a, !b, !half
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!half = memref<?x128xbf16>
#config = #tile.config<tile = [16, 64, 128], waves = [1, 4], schedule = roles>

// With the operands swapped, neighbouring rows of b lie in different lanes of wgmma.
func.func @interleaved_and_swapped(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{tile N is 64 with 1x4 waves, which parts gates from their up values; allowed with gate and up interleaved: a wider tile, or fewer waves along N}}
  gemm.matmul %a, %b into %out
      {activation = #gemm.activation<"silu">, gate_up_order = #gemm.gate_up_order<interleaved>, config = #config}
      : !a, !b, !half
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!fp8 = memref<?x256xf8E4M3FN>
#config = #tile.config<tile = [64, 128, 128], waves = [2, 2], schedule = interleave>

// Each part of the result holds whole blocks.
func.func @block_in_two_quarters(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{tile N is 128, which gives results in parts of 64 columns; allowed: a multiple of 128, the block of out_scale}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>)
      {out_block = 128 : i32, config = #config} : !a, !b, !fp8
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!fp8 = memref<?x256xf8E4M3FN>
#config = #tile.config<tile = [16, 128, 128], waves = [1, 4], schedule = roles,
                       split = "split-k", parts = 2, cluster_k = 2>

// Waves that share a block must all finish the tile, which a cluster along K does not promise.
func.func @block_in_a_cluster(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{cluster K is 2; allowed where a block of out_scale lies in several waves: 1}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>)
      {out_block = 128 : i32, config = #config} : !a, !b, !fp8
  return
}

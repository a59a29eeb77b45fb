// Products as hand-written IR and other compilers have them.
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#id = affine_map<(m, n) -> (m, n)>
!a = tensor<16x256xf8E4M3FN>
!w = tensor<32x256xf8E4M3FN>
!out = tensor<16x32xf32>

// Neither N nor K is a whole number of blocks.
func.func @floordiv(%a: tensor<?x208xf8E4M3FN>, %w: tensor<136x208xf8E5M2>, %sa: tensor<?x2xf32>, %sw: tensor<2x2xbf16>) -> tensor<?x136xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : tensor<?x208xf8E4M3FN>
  %zeros = tensor.splat %zero[%m] : tensor<?x136xf32>
  %y = linalg.generic {
      indexing_maps = [#mk, #nk, affine_map<(m, n, k) -> (m, k floordiv 128)>,
                       affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>, #mn],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %w, %sa, %sw : tensor<?x208xf8E4M3FN>, tensor<136x208xf8E5M2>, tensor<?x2xf32>, tensor<2x2xbf16>)
      outs(%zeros : tensor<?x136xf32>) {
  ^bb0(%x: f8E4M3FN, %v: f8E5M2, %s: f32, %t: bf16, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %v : f8E5M2 to f32
    %2 = arith.extf %t : bf16 to f32
    %3 = arith.mulf %0, %s : f32
    %4 = arith.mulf %1, %2 : f32
    %5 = math.fma %3, %4, %sum : f32
    linalg.yield %5 : f32
  } -> tensor<?x136xf32>
  return %y : tensor<?x136xf32>
}

// The sum starts at the bias, the scale is no tensor, and the product's result is written over.
func.func @bias_first(%a: tensor<16x256xf8E4M3FN>, %w: tensor<32x256xf8E4M3FN>, %bias: tensor<32xf32>, %scales: tensor<2xf32>) -> tensor<16x32xf32> {
  %c1 = arith.constant 1 : index
  %scale = tensor.extract %scales[%c1] : tensor<2xf32>
  %empty = tensor.empty() : !out
  %start = linalg.broadcast ins(%bias : tensor<32xf32>) outs(%empty : !out) dimensions = [0]
  %sum = linalg.contract indexing_maps = [#mk, #nk, #mn] ins(%a, %w : !a, !w) outs(%start : !out) -> !out
  %y = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%sum : !out) {
  ^bb0(%old: f32):
    %scaled = arith.mulf %old, %scale : f32
    linalg.yield %scaled : f32
  } -> !out
  return %y : !out
}

// Each round takes its weights from a stack, and adds to the sum of the rounds before.
func.func @loop(%a: tensor<16x256xf8E4M3FN>, %stack: tensor<3x32x256xf8E4M3FN>, %start: tensor<16x32xf32>) -> tensor<16x32xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %y = scf.for %layer = %c0 to %c3 step %c1 iter_args(%sum = %start) -> !out {
    %w = tensor.extract_slice %stack[%layer, 0, 0] [1, 32, 256] [1, 1, 1] : tensor<3x32x256xf8E4M3FN> to !w
    %next = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %w : !a, !w) outs(%sum : !out) -> !out
    scf.yield %next : !out
  }
  return %y : !out
}

func.func @mxfp4(%wide_a: tensor<16x8x32xf32>, %wide_w: tensor<32x8x32xf32>, %sa: tensor<16x8xf8E8M0FNU>, %sw: tensor<32x8xf8E8M0FNU>) -> tensor<32x16xf32> {
  %ten = arith.constant dense<10.0> : tensor<16x8x32xf32>
  %larger = arith.mulf %wide_a, %ten : tensor<16x8x32xf32>
  %a = arith.truncf %larger : tensor<16x8x32xf32> to tensor<16x8x32xf4E2M1FN>
  %w = arith.truncf %wide_w : tensor<32x8x32xf32> to tensor<32x8x32xf4E2M1FN>
  %zeros = arith.constant dense<0.0> : tensor<32x16xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(m, n, block, k) -> (m, block, k)>, affine_map<(m, n, block, k) -> (n, block, k)>,
                       affine_map<(m, n, block, k) -> (m, block)>, affine_map<(m, n, block, k) -> (n, block)>,
                       affine_map<(m, n, block, k) -> (n, m)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %w, %sa, %sw : tensor<16x8x32xf4E2M1FN>, tensor<32x8x32xf4E2M1FN>, tensor<16x8xf8E8M0FNU>, tensor<32x8xf8E8M0FNU>)
      outs(%zeros : tensor<32x16xf32>) {
  ^bb0(%x: f4E2M1FN, %v: f4E2M1FN, %s: f8E8M0FNU, %t: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %s : f4E2M1FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %v, %t : f4E2M1FN, f8E8M0FNU to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  } -> tensor<32x16xf32>
  return %y : tensor<32x16xf32>
}

// Both operands and the result are in tiles, so each needs a transposed copy.
func.func @tiled(%a: tensor<2x4x8x16xf8E4M3FN>, %w: tensor<3x4x4x16xf8E4M3FN>, %start: tensor<2x3x8x4xf32>) -> tensor<2x3x8x4xf32> {
  %y = linalg.mmt4d ins(%a, %w : tensor<2x4x8x16xf8E4M3FN>, tensor<3x4x4x16xf8E4M3FN>)
      outs(%start : tensor<2x3x8x4xf32>) -> tensor<2x3x8x4xf32>
  return %y : tensor<2x3x8x4xf32>
}

func.func @batch_of_vectors(%x: tensor<?x64xf8E4M3FN>, %w: tensor<?x64x32xf8E5M2>, %start: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %y = linalg.batch_vecmat ins(%x, %w : tensor<?x64xf8E4M3FN>, tensor<?x64x32xf8E5M2>)
      outs(%start : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}

// Two dynamic axes are joined for the product, and parted again behind it.
func.func @tokens(%x: tensor<?x?x64xf8E4M3FN>, %w: tensor<32x64xf8E4M3FN>, %residual: tensor<?x?x32xf32>) -> tensor<?x?x32xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %wide = arith.extf %x : tensor<?x?x64xf8E4M3FN> to tensor<?x?x64xf32>
  %rows = tensor.collapse_shape %wide [[0, 1], [2]] : tensor<?x?x64xf32> into tensor<?x64xf32>
  %m = tensor.dim %rows, %c0 : tensor<?x64xf32>
  %zeros = tensor.splat %zero[%m] : tensor<?x32xf32>
  %sum = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%rows, %w : tensor<?x64xf32>, tensor<32x64xf8E4M3FN>)
      outs(%zeros : tensor<?x32xf32>) -> tensor<?x32xf32>
  %batch = tensor.dim %x, %c0 : tensor<?x?x64xf8E4M3FN>
  %length = tensor.dim %x, %c1 : tensor<?x?x64xf8E4M3FN>
  %parted = tensor.expand_shape %sum [[0, 1], [2]] output_shape [%batch, %length, 32]
      : tensor<?x32xf32> into tensor<?x?x32xf32>
  %y = linalg.sub ins(%residual, %parted : tensor<?x?x32xf32>, tensor<?x?x32xf32>)
      outs(%parted : tensor<?x?x32xf32>) -> tensor<?x?x32xf32>
  return %y : tensor<?x?x32xf32>
}

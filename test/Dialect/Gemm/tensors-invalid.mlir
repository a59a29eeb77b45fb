// RUN: gemm-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<8x32xf8E4M3FN>, %out: memref<8x8xf32>) {
  // expected-error @+1 {{has a of type 'tensor<8x32xf8E4M3FN>'; allowed beside a destination that is a memref: a memref}}
  gemm.matmul %a, %a into %out : tensor<8x32xf8E4M3FN>, tensor<8x32xf8E4M3FN>, memref<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x32xf8E4M3FN>, %out: tensor<8x8xf32>) {
  // expected-error @+1 {{expected the number of tensor results (0) to be equal to the number of output tensors (1)}}
  gemm.matmul %a, %a into %out : tensor<8x32xf8E4M3FN>, tensor<8x32xf8E4M3FN>, tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x32xf8E4M3FN, #gemm.shuffled<tiled16>>, %b: tensor<8x32xf8E4M3FN>, %out: tensor<8x8xf32>) {
  // expected-error @+1 {{has a with the encoding #gemm.shuffled<tiled16>; allowed: none. Pass shuffled weights as a memref}}
  %0 = gemm.matmul %a, %b into %out : tensor<8x32xf8E4M3FN, #gemm.shuffled<tiled16>>, tensor<8x32xf8E4M3FN>, tensor<8x8xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x32xf8E4M3FN>, %out: memref<8x8xf32>) {
  // expected-error @+1 {{expected ':'}}
  gemm.matmul %a, %a into %out, %out, %out : memref<8x32xf8E4M3FN>, memref<8x32xf8E4M3FN>, memref<8x8xf32>, memref<8x8xf32>, memref<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x32xf8E4M3FN>, %out: tensor<8x8xf32>) {
  // expected-error @+1 {{has out_scale behind `with`; allowed on tensors: behind `into`}}
  %0 = gemm.matmul %a, %a into %out with(out_scale = %out : tensor<8x8xf32>) : tensor<8x32xf8E4M3FN>, tensor<8x32xf8E4M3FN>, tensor<8x8xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x32xf8E4M3FN>, %out: memref<8x8xf32>, %g: memref<2xi32>) {
  // expected-error @+1 {{of kind batch cannot have groups}}
  gemm.matmul %a, %a into %out groups <batch> (%g : memref<2xi32>) : memref<8x32xf8E4M3FN>, memref<8x32xf8E4M3FN>, memref<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x32xf8E4M3FN>, %out: memref<8x8xf32>) {
  // expected-error @+1 {{names @nowhere::@k; allowed: a kernel in a gpu.module or in a gpu.binary}}
  gemm.matmul %a, %a into %out {kernel = @nowhere::@k} : memref<8x32xf8E4M3FN>, memref<8x32xf8E4M3FN>, memref<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x32xf8E4M3FN>) {
  // expected-error @+1 {{names @f; allowed: a gpu.binary}}
  gemm.launch @f with(a = %a : memref<8x32xf8E4M3FN>)
  return
}

// -----

func.func @f(%a: memref<8x32xf8E4M3FN>) {
  // expected-error @+1 {{needs a name of its own for each tensor behind `with`}}
  %0 = gemm.workspace_size @f with(a = %a : memref<8x32xf8E4M3FN>, a = %a : memref<8x32xf8E4M3FN>)
  return
}

// -----

func.func @f(%w: memref<8xi8, strided<[2]>>) {
  // expected-error @+1 {{allowed: one without a layout}}
  gemm.launch @f workspace(%w : memref<8xi8, strided<[2]>>)
  return
}

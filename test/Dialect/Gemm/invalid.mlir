// RUN: gemm-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: memref<?x128xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{a has shape [?, 128]; allowed: [M, K] = [?, 256]}}
  gemm.matmul %a, %b into %out
      : memref<?x128xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x32xbf16>) {
  // expected-error @+1 {{out has shape [?, 32]; allowed: [M, N] = [?, 64]}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x32xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<?x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{has a dynamic N in b}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FN>, memref<?x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x?xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{has a dynamic K in b}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FN>, memref<64x?xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FNUZ>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{has a of 'f8E4M3FNUZ'}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FNUZ>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf32>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{a has type f32}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf32>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>, %x: memref<3xi32>) {
  // expected-error @+1 {{has b of rank 2; allowed: 3}}
  gemm.matmul %a, %b into %out groups <group_offsets> (%x : memref<3xi32>)
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<4x64x256xf8E4M3FN>, %out: memref<?x64xbf16>, %x: memref<3xi32>) {
  // expected-error @+1 {{groups has shape [3]; allowed: [G+1] = [5]}}
  gemm.matmul %a, %b into %out groups <group_offsets> (%x : memref<3xi32>)
      : memref<?x256xf8E4M3FN>, memref<4x64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>, %x: memref<1x3xf32>) {
  // expected-error @+1 {{b_scale has shape [1, 3]; allowed: [G or 1, N/128, K/128] = [1, 1, 2]}}
  gemm.matmul %a, %b into %out b_scale <rows = 128, k = 128> (%x : memref<1x3xf32>)
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>, %x: memref<f32>) {
  // expected-error @+1 {{a_scale has shape []; allowed: [G or 1, M, 1] = [1, ?, 1]}}
  gemm.matmul %a, %b into %out a_scale <rows = 1> (%x : memref<f32>)
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>, %x: memref<65xf32>) {
  // expected-error @+1 {{bias has shape [65]; allowed: [G or 1, N] = [1, 64]}}
  gemm.matmul %a, %b into %out bias(%x : memref<65xf32>)
      : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN, strided<[1, 256]>>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{has a with layout strided<[1, 256]>}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FN, strided<[1, 256]>>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x256xf8E4M3FN, #gemm.shuffled<tiled16>>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{has a with layout #gemm.shuffled<tiled16>}}
  gemm.matmul %a, %b into %out
      : memref<?x256xf8E4M3FN, #gemm.shuffled<tiled16>>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

func.func @f(%a: memref<?x24xf8E4M3FN>, %b: memref<64x24xf8E4M3FN>, %out: memref<?x64xbf16>) {
  // expected-error @+1 {{16 bytes}}
  gemm.matmul %a, %b into %out
      : memref<?x24xf8E4M3FN>, memref<64x24xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

// expected-error @+1 {{the memref has rank 3; allowed by #gemm.shuffled<tiled16>: 2}}
func.func private @f(memref<2x64x256xf8E4M3FN, #gemm.shuffled<tiled16>>)

// -----

// expected-error @+1 {{takes "m" as 'i64'; allowed: 'i32'}}
func.func private @f(i64 {gemm.argument = "m"})

// RUN: gemm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{scaling is '1x64'; allowed: tensor, row, 1x128, 128x128, mx}}
  gemm.quantize "1x64" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{has x of rank 1; allowed: 2 or 3}}
  gemm.quantize "1x128" %x : memref<256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xf64>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{has a tensor of 'f64'; allowed: x in bf16, f16 or f32}}
  gemm.quantize "1x128" %x : memref<4x256xf64>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xf8E4M3FN>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x2xf32>) {
  // expected-error @+1 {{x has type e4m3; allowed: bf16, f16, f32}}
  gemm.quantize "1x128" %x : memref<4x256xf8E4M3FN>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xbf16>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{out has type bf16; allowed: e4m3, e5m2, e2m1}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xbf16>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xbf16>) {
  // expected-error @+1 {{out_scale has type bf16; allowed: f32}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xbf16>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{out_scale has type f32; allowed: e8m0}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {rounding = #gemm.rounding<floor>}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16, strided<[1, 4]>>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x2xf32>) {
  // expected-error @+1 {{allowed: strides that end in 1}}
  gemm.quantize "1x128" %x : memref<4x256xbf16, strided<[1, 4]>>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<5x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{out has shape [5, 256]; allowed: [M, K] = [4, 256]}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<5x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{out_scale has shape [4, 2]; allowed: [M, K/32] = [4, 8]}}
  gemm.quantize "mx" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>,
             %down: memref<4x256xf8E4M3FN>,
             %down_scale: memref<4x2xf32>) {
  // expected-error @+1 {{column_scale has shape [4, 2]; allowed: [M/128, K] = [1, 256]}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_columns(%down, %down_scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x2xf32>,
             %down: memref<4x256xf8E5M2>,
             %down_scale: memref<1x256xf32>) {
  // expected-error @+1 {{column_out has type e5m2; allowed: e4m3}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      by_columns(%down, %down_scale : memref<4x256xf8E5M2>, memref<1x256xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>,
             %down: memref<4x256xf4E2M1FN>,
             %down_scale: memref<1x256xf32>) {
  // expected-error @+1 {{column_out has type e2m1, which is packed along the rows; allowed: e4m3, e5m2}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_columns(%down, %down_scale : memref<4x256xf4E2M1FN>, memref<1x256xf32>)
  return
}

// -----

func.func @f(%x: memref<4x33xf32>, %out: memref<4x33xf4E2M1FN>, %scale: memref<4x1xf32>) {
  // expected-error @+1 {{x has 33 columns; allowed with this format and alignment: a multiple of 2}}
  gemm.quantize "row" %x : memref<4x33xf32>
      by_rows(%out, %scale : memref<4x33xf4E2M1FN>, memref<4x1xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>) {
  // expected-error @+1 {{there is no output; allowed: an output by rows, by columns or both, or else amax alone}}
  gemm.quantize "mx" %x : memref<4x256xbf16>
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x1xf32>,
             %down: memref<4x256xf8E4M3FN>,
             %down_scale: memref<1x256xf32>) {
  // expected-error @+1 {{the scaling row is asked for by rows and by columns; allowed: one of them in a kernel}}
  gemm.quantize "row" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x1xf32>)
      by_columns(%down, %down_scale : memref<4x256xf8E4M3FN>, memref<1x256xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x2xf32>,
             %amax: memref<8xf32>) {
  // expected-error @+1 {{there is an amax under the scaling 1x128; allowed: tensor}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      amax(%amax : memref<8xf32>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %amax: memref<0xf32>) {
  // expected-error @+1 {{amax has no parts; allowed: 1 or more}}
  gemm.quantize "tensor" %x : memref<4x256xbf16>
      amax(%amax : memref<0xf32>)
  return
}

// -----

func.func @f(%x: memref<2x4x256xbf16>, %amax: memref<2x8xf32, strided<[16, 1]>>) {
  // expected-error @+1 {{allowed: a contiguous one}}
  gemm.quantize "tensor" %x : memref<2x4x256xbf16>
      amax(%amax : memref<2x8xf32, strided<[16, 1]>>)
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{alignment is 3; allowed: a power of two up to 16}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {alignment = 3 : i32}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{tiling is 'fast'; allowed: a name such as threads8x32_rows2_runs1x16}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {tiling = "fast"}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{tiling is threads2x16_rows2_runs1x8; allowed: 64 to 1024 threads}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {tiling = "threads2x16_rows2_runs1x8"}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<4x2xf32>) {
  // expected-error @+1 {{tiling is threads32x8_rows2_runs2x8; allowed: at least 128 columns in one run of the threads across}}
  gemm.quantize "1x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {tiling = "threads32x8_rows2_runs2x8"}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16>, %out: memref<4x256xf8E4M3FN>, %scale: memref<1x2xf32>) {
  // expected-error @+1 {{allowed: at most 128 rows in a thread, and at least as many in the tile}}
  gemm.quantize "128x128" %x : memref<4x256xbf16>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<1x2xf32>)
      {tiling = "threads16x16_rows4_runs1x8"}
  return
}

// -----

func.func @f(%x: memref<4x256xbf16, strided<[4194304, 1]>>,
             %out: memref<4x256xf8E4M3FN>,
             %scale: memref<4x2xf32>) {
  // expected-error @+1 {{a tensor has a row stride of 8388608 bytes; allowed with the tiling threads16x16_rows4_runs1x8: at most 4194304}}
  gemm.quantize "1x128" %x : memref<4x256xbf16, strided<[4194304, 1]>>
      by_rows(%out, %scale : memref<4x256xf8E4M3FN>, memref<4x2xf32>)
      {tiling = "threads16x16_rows4_runs1x8"}
  return
}

// RUN: gemm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<?x256xbf16>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %topk_ids: memref<?x2xi32>,
    %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{the tensor down is missing}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>)
  return
}

// -----

func.func @f(%x: memref<?x256xbf16>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x2xi32>, %topk_weights: memref<?x2xf32>,
    %bias: memref<8x256xf32>) {
  // expected-error @+1 {{a tensor is named 'bias'; allowed: x, topk_ids, gate_up, down}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>, bias = %bias : memref<8x256xf32>)
  return
}

// -----

func.func @f(%x: memref<?x256xbf16>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x?xi32>, %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{allowed: a static k as its last extent}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x?xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>)
  return
}

// -----

func.func @f(%x: memref<?x256xbf16>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x256x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x2xi32>, %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{gate_up has shape [8, 256, 256]; allowed: [E, 2I, H]}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x256x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>)
  return
}

// -----

func.func @f(%x: memref<?x256xbf16>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x2xf32>, %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{topk_ids has type f32; allowed: i32, i64}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xf32>,
      topk_weights = %topk_weights : memref<?x2xf32>)
  return
}

// -----

func.func @f(%x: memref<?x256xf8E4M3FN>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x2xi32>, %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{a_type is e5m2; allowed with a quantised x: its type, e4m3}}
  gemm.fused_moe with(
      x = %x : memref<?x256xf8E4M3FN>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>) {a_type = f8E5M2}
  return
}

// -----

func.func @f(%x: memref<?x256xbf16, strided<[512, 2]>>, %out: memref<?x256xbf16>,
    %gate_up: memref<8x512x256xf8E4M3FN>, %down: memref<8x256x256xf8E4M3FN>,
    %topk_ids: memref<?x2xi32>, %topk_weights: memref<?x2xf32>) {
  // expected-error @+1 {{allowed: strides that end in 1}}
  gemm.fused_moe with(
      x = %x : memref<?x256xbf16, strided<[512, 2]>>, out = %out : memref<?x256xbf16>,
      gate_up = %gate_up : memref<8x512x256xf8E4M3FN>,
      down = %down : memref<8x256x256xf8E4M3FN>,
      topk_ids = %topk_ids : memref<?x2xi32>,
      topk_weights = %topk_weights : memref<?x2xf32>)
  return
}

// -----

func.func @f(%topk_ids: memref<?x2xi32>, %offsets: memref<9xi32>,
    %route_tokens: memref<?xi32>, %route_places: memref<?x2xi32>,
    %x: memref<?x256xbf16>) {
  // expected-error @+1 {{only some of x, x_quantised and x_quantised_scale are given; allowed: all or none}}
  gemm.moe_stage <route> with(
      topk_ids = %topk_ids : memref<?x2xi32>, offsets = %offsets : memref<9xi32>,
      route_tokens = %route_tokens : memref<?xi32>,
      route_places = %route_places : memref<?x2xi32>, x = %x : memref<?x256xbf16>)
  return
}

// -----

func.func @f(%topk_ids: memref<?x2xi32>, %offsets: memref<9xi32>,
    %route_tokens: memref<?xi32>, %route_places: memref<?x2xi32>) {
  // expected-error @+1 {{id_alignment is 16; allowed: a power of two from 4 to 16 that divides the 8 bytes of a row}}
  gemm.moe_stage <route> with(
      topk_ids = %topk_ids : memref<?x2xi32>, offsets = %offsets : memref<9xi32>,
      route_tokens = %route_tokens : memref<?xi32>,
      route_places = %route_places : memref<?x2xi32>) {id_alignment = 16 : i32}
  return
}

// -----

func.func @f(%offsets: memref<9xi32>) {
  // expected-error @+1 {{a tensor is named 'offsets'; allowed: topk_weights, out, route_places, route_results}}
  gemm.moe_stage <combine> with(
      offsets = %offsets : memref<9xi32>)
  return
}

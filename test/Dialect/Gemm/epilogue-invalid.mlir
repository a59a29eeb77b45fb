// RUN: gemm-opt %s --split-input-file --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
!half = memref<?x128xbf16>

// A region is one block that ends with gemm.yield, of an f32.
func.func @empty(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{region #0 ('epilogue') failed to verify constraint: region with 1 blocks}}
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {}
  return
}

func.func @another_terminator(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{must end its epilogue with gemm.yield}}
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    llvm.unreachable
  }
  return
}

func.func @yields_bf16(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %y = arith.truncf %x : f32 to bf16
    // expected-error @+1 {{operand #0 must be 32-bit float, but got 'bf16'}}
    gemm.yield %y : bf16
  }
  return
}

func.func @yield_alone(%x: f32) {
  // expected-error @+1 {{expects parent op 'gemm.matmul'}}
  gemm.yield %x : f32
}

// A product has one region at the most.
func.func @two_regions(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{has 2 epilogues; allowed: one}}
  "gemm.matmul"(%a, %b, %out) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0>}> ({
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }, {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }) : (!a, !b, !out) -> ()
  return
}

// The region takes an f32 for the value, or the gate and the up value, and for each input.
func.func @input_not_taken(%a: !a, %b: !b, %out: !out, %gain: memref<f32>) {
  // expected-error @+1 {{has an epilogue that takes ('f32'); allowed: ('f32', 'f32'), for the value and 1 input(s)}}
  gemm.matmul %a, %b into %out with(gain = %gain : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }
  return
}

func.func @input_taken_as_bf16(%a: !a, %b: !b, %out: !out, %gain: memref<bf16>) {
  // expected-error @+1 {{has an epilogue that takes ('f32', 'bf16'); allowed: ('f32', 'f32'), for the value and 1 input(s)}}
  gemm.matmul %a, %b into %out with(gain = %gain : memref<bf16>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %input: bf16):
    gemm.yield %x : f32
  }
  return
}

func.func @up_not_taken(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{has an epilogue that takes ('f32'); allowed: ('f32', 'f32'), for the gate, the up value and 0 input(s)}}
  gemm.matmul %a, %b into %out {gate_up_order = #gemm.gate_up_order<halves>} : !a, !b, !half epilogue {
  ^bb0(%x: f32):
    gemm.yield %x : f32
  }
  return
}

func.func @up_taken_behind_an_activation(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{has an epilogue that takes ('f32', 'f32'); allowed: ('f32'), for the value and 0 input(s)}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">} : !a, !b, !half epilogue {
  ^bb0(%gate: f32, %up: f32):
    %y = arith.mulf %gate, %up : f32
    gemm.yield %y : f32
  }
  return
}

// An op that cannot be lowered is the one that gets the error.
func.func @another_dialect(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{is no scalar arithmetic; allowed: the ops of arith and math}}
    %lane = gpu.lane_id
    gemm.yield %x : f32
  }
  return
}

func.func @nested_region(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{is no scalar arithmetic; allowed: the ops of arith and math}}
    %y = scf.execute_region -> f32 {
      scf.yield %x : f32
    }
    gemm.yield %x : f32
  }
  return
}

func.func @vector(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{has a value of type 'vector<4xf32>'; allowed: scalars of f64, f32, f16, bf16, f8E4M3FN, f8E5M2, f4E2M1FN, f8E8M0FNU, index or integers of up to 128 bits}}
    %ones = arith.constant dense<1.0> : vector<4xf32>
    gemm.yield %x : f32
  }
  return
}

func.func @unknown_float(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{has a value of type 'f8E4M3FNUZ'; allowed: scalars of f64, f32, f16, bf16, f8E4M3FN, f8E5M2, f4E2M1FN, f8E8M0FNU, index or integers of up to 128 bits}}
    %y = arith.truncf %x : f32 to f8E4M3FNUZ
    gemm.yield %x : f32
  }
  return
}

func.func @approximation_of_f64(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %wide = arith.extf %x : f32 to f64
    // expected-error @+1 {{works on f64; allowed: f32 or a narrower float}}
    %y = math.exp %wide : f64
    gemm.yield %x : f32
  }
  return
}

func.func @f64_to_fp8(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %wide = arith.extf %x : f32 to f64
    // expected-error @+1 {{rounds f64 to 'f8E4M3FN'; allowed: from f32, f16 or bf16}}
    %y = arith.truncf %wide : f64 to f8E4M3FN
    gemm.yield %x : f32
  }
  return
}

func.func @arithmetic_on_e8m0(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    %power = arith.truncf %x : f32 to f8E8M0FNU
    // expected-error @+1 {{computes an f8E8M0FNU, which has no sign and no zero; allowed: arith.constant, arith.bitcast, arith.select and arith.truncf}}
    %y = arith.addf %power, %power : f8E8M0FNU
    gemm.yield %x : f32
  }
  return
}

func.func @wide_integer(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{works on 'i128'; allowed: integers of up to 64 bits}}
    %y = arith.fptosi %x : f32 to i128
    gemm.yield %x : f32
  }
  return
}

func.func @directed_rounding(%a: !a, %b: !b, %out: !out) {
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{rounds upward; allowed: to_nearest_even}}
    %y = arith.truncf %x upward : f32 to bf16
    gemm.yield %x : f32
  }
  return
}

// A gate needs something that takes it, an up row, and an out of half the width.
func.func @nothing_takes_the_gate(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{gate_up_order is halves; allowed without an activation or a region: none}}
  gemm.matmul %a, %b into %out {gate_up_order = #gemm.gate_up_order<halves>} : !a, !b, !half
  return
}

func.func @activation_without_a_gate(%a: !a, %b: !b, %out: !half) {
  // expected-error @+1 {{gate_up_order is halves; allowed with relu2, which has no gate: none}}
  gemm.matmul %a, %b into %out
      {activation = #gemm.activation<"relu2">, gate_up_order = #gemm.gate_up_order<halves>} : !a, !b, !half
  return
}

func.func @odd_n(%a: !a, %b: memref<257x256xf8E4M3FN>, %out: !half) {
  // expected-error @+1 {{N is 257; allowed with gate and up rows: an even number}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">}
      : !a, memref<257x256xf8E4M3FN>, !half
  return
}

func.func @out_as_wide_as_b(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{out has shape [?, 256]; allowed: [M, N/2] = [?, 128]}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">} : !a, !b, !out
  return
}

// In halves, the up rows must start where a copy can.
func.func @halves_of_columns(%a: !a, %b: memref<256x48xf8E4M3FN>, %out: memref<?x24xf32>) {
  // expected-error @+1 {{b has 24 gate rows; allowed in halves along its contiguous axis: a multiple of 16}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">, layout = #gemm.layout<nn>}
      : !a, memref<256x48xf8E4M3FN>, memref<?x24xf32>
  return
}

!tiled = memref<48x256xf8E4M3FN, #gemm.shuffled<tiled16>>
func.func @halves_of_tiles(%a: !a, %b: !tiled, %out: memref<?x24xf32>) {
  // expected-error @+1 {{b has 24 gate rows; allowed in halves in the order tiled16: a multiple of 16}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">} : !a, !tiled, memref<?x24xf32>
  return
}

!shuffled = memref<96x8xf8E8M0FNU, #gemm.shuffled<n32k8>>
func.func @halves_of_shuffled_scales(%a: !a, %b: memref<96x256xf8E4M3FN>, %out: memref<?x48xf32>,
                                     %scale: !shuffled) {
  // expected-error @+1 {{b has 48 gate rows; allowed in halves with a shuffled b_scale: a multiple of 32}}
  gemm.matmul %a, %b into %out b_scale <rows = 1, k = 32> (%scale : !shuffled)
      {activation = #gemm.activation<"silu">} : !a, memref<96x256xf8E4M3FN>, memref<?x48xf32>
  return
}

// A tile then reaches across b, with offsets of 31 bits.
func.func @halves_far_apart(%a: memref<?x32768xf8E4M3FN>, %b: memref<65536x32768xf8E4M3FN>,
                            %out: memref<?x32768xbf16>) {
  // expected-error @+1 {{b has 2147483648 bytes for one group; allowed with gate and up in halves: at most 2146435072}}
  gemm.matmul %a, %b into %out {activation = #gemm.activation<"silu">}
      : memref<?x32768xf8E4M3FN>, memref<65536x32768xf8E4M3FN>, memref<?x32768xbf16>
  return
}

// -----

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>

// A value from outside must come as an input.
func.func @captures(%a: !a, %b: !b, %out: !out, %gain: f32) {
  // expected-note @+1 {{required by region isolation constraints}}
  gemm.matmul %a, %b into %out : !a, !b, !out epilogue {
  ^bb0(%x: f32):
    // expected-error @+1 {{using value defined outside the region}}
    %y = arith.mulf %x, %gain : f32
    gemm.yield %y : f32
  }
  return
}

// -----

// An activation is one of the library, with the parameters that it has.
// expected-error @+1 {{activation is 'relu'; allowed: silu, gelu, gelu_tanh, swiglu_oai, relu2}}
#activation = #gemm.activation<"relu">

// -----

// expected-error @+1 {{alpha is 2; allowed with silu: none}}
#activation = #gemm.activation<"silu", alpha = 2.0>

// -----

// expected-error @+1 {{beta is 2; allowed with gelu: none}}
#activation = #gemm.activation<"gelu", beta = 2.0>

// -----

// expected-error @+1 {{limit is 1; allowed with relu2: none}}
#activation = #gemm.activation<"relu2", limit = 1.0>

// -----

// expected-error @+1 {{limit is 0; allowed: a number above 0, or infinity for none}}
#activation = #gemm.activation<"silu", limit = 0.0>

// -----

// expected-error @+1 {{alpha is nan; allowed: a finite number}}
#activation = #gemm.activation<"swiglu_oai", alpha = 0x7FC00000 : f32>

// -----

// expected-error @+1 {{beta is inf; allowed: a finite number}}
#activation = #gemm.activation<"swiglu_oai", beta = 0x7F800000 : f32>

// -----

// Gates lie in halves, or interleaved with their up rows.
// expected-error @+2 {{the keyword is 'thirds'; allowed: halves, interleaved}}
// expected-error @+1 {{failed to parse}}
#order = #gemm.gate_up_order<thirds>

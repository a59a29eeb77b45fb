// What may not follow `with`.
// RUN: gemm-opt %s --split-input-file --verify-diagnostics

!a = memref<?x256xf8E4M3FN>
!b = memref<256x256xf8E4M3FN>
!out = memref<?x256xf32>
!fp8 = memref<?x256xf8E4M3FN>

// Each tensor has one name.
func.func @same_name_twice(%a: !a, %b: !b, %out: !out, %a_rows: memref<?xi32>) {
  // expected-error @+1 {{has two tensors named a_rows; allowed: one}}
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<?xi32>, a_rows = %a_rows : memref<?xi32>)
      : !a, !b, !out
  return
}

func.func @name_without_a_tensor(%a: !a, %b: !b, %out: !out) {
  // expected-error @+1 {{needs a name of its own for each tensor behind `with`}}
  gemm.matmul %a, %b into %out {names = ["a_rows"]} : !a, !b, !out
  return
}

// Only a region takes tensors of other names.
func.func @misspelt(%a: !a, %b: !b, %out: !out, %a_row: memref<?xi32>) {
  // expected-error @+1 {{a matmul takes no tensor named a_row, unless it has a region of its own to pass it to}}
  gemm.matmul %a, %b into %out with(a_row = %a_row : memref<?xi32>) : !a, !b, !out
  return
}

// An input may not be named as an operand, a size or another argument of the kernel.
func.func @named_as_an_operand(%a: !a, %b: !b, %out: !out, %other: memref<f32>) {
  // expected-error @+1 {{named a}}
  gemm.matmul %a, %b into %out with(a = %other : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @named_as_an_absent_operand(%a: !a, %b: !b, %out: !out, %bias: memref<f32>) {
  // expected-error @+1 {{named bias}}
  gemm.matmul %a, %b into %out with(bias = %bias : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @named_as_a_size(%a: !a, %b: !b, %out: !out, %m: memref<f32>) {
  // expected-error @+1 {{an input of the epilogue is named m; allowed: a name that none of a matmul's own tensors and sizes has}}
  gemm.matmul %a, %b into %out with(m = %m : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @named_as_the_workspace(%a: !a, %b: !b, %out: !out, %counters: memref<f32>) {
  // expected-error @+1 {{a tensor is named 'counters'; allowed: an identifier of up to 64 characters that does not end in a kind of _stride, and is none of workgroups, counters and partials}}
  gemm.matmul %a, %b into %out with(counters = %counters : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @named_as_a_stride(%a: !a, %b: !b, %out: !out, %a_row_stride: memref<f32>) {
  // expected-error @+1 {{a tensor is named 'a_row_stride'; allowed: an identifier of up to 64 characters that does not end in a kind of _stride, and is none of workgroups, counters and partials}}
  gemm.matmul %a, %b into %out with(a_row_stride = %a_row_stride : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @no_identifier(%a: !a, %b: !b, %out: !out, %my_input: memref<f32>) {
  // expected-error @+1 {{a tensor is named 'my input'; allowed: an identifier of up to 64 characters that does not end in a kind of _stride, and is none of workgroups, counters and partials}}
  gemm.matmul %a, %b into %out with("my input" = %my_input : memref<f32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

// An input is f32, bf16 or f16, broadcasts against out, and has contiguous rows.
func.func @input_of_integers(%a: !a, %b: !b, %out: !out, %residual: memref<?x256xi32>) {
  // expected-error @+1 {{residual has type i32; allowed: bf16, f16, f32}}
  gemm.matmul %a, %b into %out with(residual = %residual : memref<?x256xi32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @input_of_doubles(%a: !a, %b: !b, %out: !out, %residual: memref<?x256xf64>) {
  // expected-error @+1 {{has residual of 'f64'; allowed: f8E4M3FN, f8E5M2 or f4E2M1FN operands, f32, bf16, f16 or f8E8M0FNU scales, f32, bf16 or f16 results and bias, and i32 or i64 indices}}
  gemm.matmul %a, %b into %out with(residual = %residual : memref<?x256xf64>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @input_as_wide_as_b(%a: !a, %b: !b, %out: memref<?x128xf32>, %residual: memref<?x256xf32>) {
  // expected-error @+1 {{residual has shape [?, 256]; allowed: [G or 1, M, N/2] = [1, ?, 128]}}
  gemm.matmul %a, %b into %out with(residual = %residual : memref<?x256xf32>)
      {activation = #gemm.activation<"silu">} : !a, !b, memref<?x128xf32> epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @input_with_groups(%a: !a, %b: !b, %out: !out, %residual: memref<2x?x256xf32>) {
  // expected-error @+1 {{residual has shape [2, ?, 256]; allowed: [G or 1, M, N] = [1, ?, 256]}}
  gemm.matmul %a, %b into %out with(residual = %residual : memref<2x?x256xf32>) : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

func.func @transposed_input(%a: !a, %b: !b, %out: !out, %residual: memref<?x256xf32, strided<[1, ?]>>) {
  // expected-error @+1 {{has residual with layout strided<[1, ?]>; allowed: strides that end in 1, or a shuffle that is meant for that tensor}}
  gemm.matmul %a, %b into %out with(residual = %residual : memref<?x256xf32, strided<[1, ?]>>)
      : !a, !b, !out epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

// a_rows has an integer for each row of out.
func.func @rows_of_floats(%a: !a, %b: !b, %out: !out, %a_rows: memref<?xf32>) {
  // expected-error @+1 {{a_rows has type f32; allowed: i32, i64}}
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<?xf32>) : !a, !b, !out
  return
}

func.func @too_few_rows(%a: !a, %b: !b, %out: memref<8x256xf32>, %a_rows: memref<7xi32>) {
  // expected-error @+1 {{out has shape [8, 256]; allowed: [M, N] = [7, 256]}}
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<7xi32>) : !a, !b, memref<8x256xf32>
  return
}

// A gather takes whole rows, which must lie each in one piece.
func.func @gather_of_columns(%a: memref<256x?xf8E4M3FN>, %b: !b, %out: !out, %a_rows: memref<?xi32>) {
  // expected-error @+1 {{the layout is tn; allowed with a_rows, which gathers contiguous rows: nt, nn}}
  gemm.matmul %a, %b into %out with(a_rows = %a_rows : memref<?xi32>) {layout = #gemm.layout<tn>}
      : memref<256x?xf8E4M3FN>, !b, !out
  return
}

!shuffled = memref<?x8xf8E8M0FNU, #gemm.shuffled<n32k8>>
func.func @gather_of_shuffled_scales(%a: !a, %b: !b, %out: !out, %scale: !shuffled, %a_rows: memref<?xi32>) {
  // expected-error @+1 {{a_scale has the order n32k8; allowed with a_rows, which takes rows one by one: plain}}
  gemm.matmul %a, %b into %out a_scale <rows = 1, k = 32> (%scale : !shuffled)
      with(a_rows = %a_rows : memref<?xi32>) : !a, !b, !out
  return
}

// out_scale, out_block and a narrow out go together.
func.func @scale_without_a_block(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{out_scale is given, but out_block is not; allowed: both or neither}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>) : !a, !b, !fp8
  return
}

func.func @block_without_a_scale(%a: !a, %b: !b, %out: !fp8) {
  // expected-error @+1 {{the tensor out_scale is missing}}
  gemm.matmul %a, %b into %out {out_block = 128 : i32} : !a, !b, !fp8
  return
}

func.func @narrow_without_a_scale(%a: !a, %b: !b, %out: !fp8) {
  // expected-error @+1 {{out has type e4m3; allowed: bf16, f16, f32}}
  gemm.matmul %a, %b into %out : !a, !b, !fp8
  return
}

func.func @wide_with_a_scale(%a: !a, %b: !b, %out: !out, %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{out, beside out_scale, has type f32; allowed: e4m3, e5m2, e2m1}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>) {out_block = 128 : i32}
      : !a, !b, !out
  return
}

// out_scale has an f32 or E8M0 value for each 32 or 128 columns.
func.func @odd_block(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x4xf32>) {
  // expected-error @+1 {{out_scale covers blocks of 64 columns; allowed: 32 or 128}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x4xf32>) {out_block = 64 : i32}
      : !a, !b, !fp8
  return
}

func.func @scale_of_bf16(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xbf16>) {
  // expected-error @+1 {{out_scale has type bf16; allowed: f32, e8m0}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xbf16>) {out_block = 128 : i32}
      : !a, !b, !fp8
  return
}

func.func @too_many_scales(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x3xf32>) {
  // expected-error @+1 {{out_scale has shape [?, 3]; allowed: [M, N/128] = [?, 2]}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x3xf32>) {out_block = 128 : i32}
      : !a, !b, !fp8
  return
}

// Two FP4 values share a byte.
func.func @half_a_byte(%a: !a, %b: memref<255x256xf8E4M3FN>, %out: memref<?x255xf4E2M1FN>,
                       %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{out has 255 columns; allowed for e2m1: an even number}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>) {out_block = 128 : i32}
      : !a, memref<255x256xf8E4M3FN>, memref<?x255xf4E2M1FN>
  return
}

// What out holds has scales of its own, so nothing can be added to it.
func.func @quantised_and_accumulated(%a: !a, %b: !b, %out: !fp8, %out_scale: memref<?x2xf32>) {
  // expected-error @+1 {{accumulate is on; allowed with a quantised result: off}}
  gemm.matmul %a, %b into %out with(out_scale = %out_scale : memref<?x2xf32>)
      {accumulate, out_block = 128 : i32} : !a, !b, !fp8
  return
}

// A row of a group table has offsets only for the tensors of a plain product.
func.func @table_with_rows(%a: memref<2x?x256xf8E4M3FN>, %b: memref<2x256x256xf8E4M3FN>,
                           %out: memref<2x?x256xf32>, %table: memref<2x8xi64>, %a_rows: memref<?xi32>) {
  // expected-error @+1 {{a_rows is given; allowed with group_table, whose rows have no place for it: none}}
  gemm.matmul %a, %b into %out groups <group_table> (%table : memref<2x8xi64>)
      with(a_rows = %a_rows : memref<?xi32>)
      : memref<2x?x256xf8E4M3FN>, memref<2x256x256xf8E4M3FN>, memref<2x?x256xf32>
  return
}

func.func @table_with_a_scale(%a: memref<2x?x256xf8E4M3FN>, %b: memref<2x256x256xf8E4M3FN>,
                              %out: memref<2x?x256xf8E4M3FN>, %table: memref<2x8xi64>,
                              %out_scale: memref<2x?x2xf32>) {
  // expected-error @+1 {{out_scale is given; allowed with group_table, whose rows have no place for it: none}}
  gemm.matmul %a, %b into %out groups <group_table> (%table : memref<2x8xi64>)
      with(out_scale = %out_scale : memref<2x?x2xf32>) {out_block = 128 : i32}
      : memref<2x?x256xf8E4M3FN>, memref<2x256x256xf8E4M3FN>, memref<2x?x256xf8E4M3FN>
  return
}

func.func @table_with_an_input(%a: memref<2x?x256xf8E4M3FN>, %b: memref<2x256x256xf8E4M3FN>,
                               %out: memref<2x?x256xf32>, %table: memref<2x8xi64>, %gain: memref<f32>) {
  // expected-error @+1 {{gain is given; allowed with group_table, whose rows have no place for it: none}}
  gemm.matmul %a, %b into %out groups <group_table> (%table : memref<2x8xi64>)
      with(gain = %gain : memref<f32>)
      : memref<2x?x256xf8E4M3FN>, memref<2x256x256xf8E4M3FN>, memref<2x?x256xf32> epilogue {
  ^bb0(%x: f32, %term: f32):
    %y = arith.addf %x, %term : f32
    gemm.yield %y : f32
  }
  return
}

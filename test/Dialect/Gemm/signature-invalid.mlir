// RUN: gemm-opt %s --split-input-file --verify-diagnostics --tile-attach-target=target=gfx950 \
// RUN:   --gemm-attach-manifest

// expected-error @+1 {{the access is 'modify'; allowed: read, write, add}}
#signature = #gemm.signature<modify x : f32[n], grid [n]>

// -----

// expected-error @+1 {{the type of x is 'f64'; allowed: e4m3, e5m2, e2m1, e8m0, bf16, f16, f32, i32, i64}}
#signature = #gemm.signature<read x : f64[n], grid [n]>

// -----

// expected-error @+1 {{expected ',' and then another tensor or the grid}}
#signature = #gemm.signature<read x : f32[n]>

// -----

// expected-error @+1 {{the number is 0; allowed: 1 or more}}
#signature = #gemm.signature<read x : f32[n], grid [n / 0]>

// -----

// expected-error @+1 {{x has blocks of 1 and -4 further entries; allowed: 0 to 1073741824 of each}}
#signature = #gemm.signature<read x : f32[-4], grid []>

// -----

// expected-error @+1 {{x has 4 axes; allowed: at most 3}}
#signature = #gemm.signature<read x : f32[n, n, n, n], grid [n]>

// -----

// expected-error @+1 {{x has an alignment of 2; allowed: a power of two from its element's size to 16}}
#signature = #gemm.signature<read x : f32[n] align 2, grid [n]>

// -----

// expected-error @+1 {{the signature names x twice; allowed: once}}
#signature = #gemm.signature<read x : f32[n], write x : f32[n], grid [n]>

// -----

// expected-error @+1 {{a tensor is named 'x_map'; allowed: a name that is not that of x's tensor map}}
#signature = #gemm.signature<read x : f32[n], read x_map : f32[n], grid [n]>

// -----

// expected-error @+1 {{a tensor is named 'x_row_stride'; allowed: an identifier}}
#signature = #gemm.signature<read x_row_stride : f32[n], grid [n]>

// -----

// expected-error @+1 {{the grid has the size row; allowed: one that a tensor has}}
#signature = #gemm.signature<read x : f32[rows], grid [row]>

// -----

// expected-error @+1 {{sums divides the size n; allowed: one that an earlier axis holds undivided}}
#signature = #gemm.signature<write sums : f32[n / 32], read x : f32[n], grid [n]>

// -----

// expected-error @+1 {{per_unit is 5000; allowed: 1 to 1024}}
#signature = #gemm.signature<read x : f32[n], grid [n] per_unit 5000>

// -----

gpu.module @kernels {
  // expected-error @+1 {{has gemm.signature = "x"; allowed: a #gemm.signature}}
  gpu.func @f() kernel attributes {
      tile.waves = 1 : i32, gemm.signature = "x"} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{has a gemm.signature; allowed: on a gpu.func kernel}}
  gpu.func @f() attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{has no gemm.argument on argument 0; allowed: the name of what a launcher must pass there}}
  gpu.func @f(%x: !llvm.ptr<1>) kernel attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{the kernel takes y; allowed: the address, a stride or the map of a tensor in its signature, one of its sizes as an i32, or workgroups}}
  gpu.func @f(%y: !llvm.ptr<1> {gemm.argument = "y"}) kernel attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{takes "n" as 'i64'; allowed: 'i32'}}
  gpu.func @f(%n: i64 {gemm.argument = "n"}) kernel attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{the kernel takes x_row_stride, but x has rank 1; allowed: a rank from 2}}
  gpu.func @f(%s: i32 {gemm.argument = "x_row_stride"}) kernel attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{the kernel takes counters, which only a gemm.matmul provides; allowed: addresses, strides, sizes and workgroups}}
  gpu.func @f(%c: !llvm.ptr<1> {gemm.argument = "counters"}) kernel attributes {
      tile.waves = 1 : i32, gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{has no target; allowed: a kernel with tile.waves or an op of tile, after tile-attach-target}}
  gpu.func @f() kernel attributes {
      gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{does not say how many threads it has; allowed: tile.waves, or a known_block_size of [N, 1, 1]}}
  gpu.func @f() kernel attributes {
      gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    %lane = tile.lane_id
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{has threads along y or z; allowed: tile.waves, or a known_block_size of [N, 1, 1]}}
  gpu.func @f() kernel attributes {
      known_block_size = array<i32: 32, 2, 1>,
      gemm.signature = #gemm.signature<read x : f32[n], grid [n]>} {
    %lane = tile.lane_id
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @f() kernel attributes {tile.waves = 1 : i32, gemm.signature = #gemm.signature<grid []>} {
    gpu.return
  }
  // expected-error @+1 {{shares its gpu.module with another problem or kernel; allowed: one of each}}
  gpu.func @g() kernel attributes {tile.waves = 1 : i32, gemm.signature = #gemm.signature<grid []>} {
    gpu.return
  }
}

// RUN: gemm-opt %s --convert-tile-to-rocdl --convert-tile-to-nvvm --split-input-file --verify-diagnostics

gpu.module @kernels attributes {tile.target = "gfx950"} {
  // expected-error @+1 {{has tile.waves = 17; allowed on gfx950: 1 to 16}}
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 17} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{has tile.waves = 3; allowed on sm_90a: 4 to 32}}
  gpu.func @kernel(%i: i32) kernel attributes {tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>, tile.waves = 3} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx1250"} {
  // expected-error @+1 {{has a known_block_size of 128 threads; allowed with tile.waves = 2 on gfx1250: 64}}
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 2, known_block_size = array<i32: 64, 2, 1>} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  // expected-error @+1 {{has a known_block_size of [64, 32, 1]; allowed: 1 to 1024 threads}}
  gpu.func @kernel(%i: i32) kernel attributes {known_block_size = array<i32: 64, 32, 1>} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{the kernel needs 300000 bytes of LDS; sm_90a allows 232448}}
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1, tile.shared_bytes = 300000} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{has tile.shared_bytes = 65536; allowed: 49152, or more with tile.waves if the launch passes the size}}
  gpu.func @kernel(%i: i32) kernel attributes {tile.shared_bytes = 65536} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  // expected-error @+1 {{has a tensor map as argument 1; allowed: before any memref, and without tile-ops-only}}
  gpu.func @kernel(%m: memref<4xf32>, %map: !tile.tensor_map) kernel attributes {tile.waves = 1} {
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{has distance 32; allowed on gfx1250: up to 16}}
    %a, %b = tile.lane_swap %i, %i distance 32
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{has no instruction on gfx950}}
    %x = tile.transpose %i
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel {
    // expected-error @+1 {{is for half of an unknown number of waves; allowed: in a kernel with tile.waves}}
    tile.barrier <early_half>
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{is in a kernel that has no config; allowed: beside a tile.config, which gives its slots}}
    %pipe = tile.pipe at 0 fillers 1
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{uses shared memory, but the kernel's tile.shared_bytes is 0}}
    %x = tile.shared_read %i + 0 : i32
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>} {
    // expected-error @+1 {{cannot be in a kernel that has a config; allowed: tile, arith, math, scf, cf, vector and LLVM's casts}}
    %x = gpu.thread_id x
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{failed to legalize operation 'gpu.printf'}}
    gpu.printf "here"
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%a: memref<4xf32, strided<[2]>>, %b: memref<4xf32>) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{would call the host's library; allowed: workgroup and private memory, and loads and stores}}
    memref.copy %a, %b : memref<4xf32, strided<[2]>> to memref<4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%x: f64) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{works on f64; allowed: f32 or a narrower float}}
    %y = math.tanh %x : f64
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%x: f64) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{rounds f64 to 'f8E4M3FN'; allowed: from f32, f16 or bf16}}
    %y = arith.truncf %x : f64 to f8E4M3FN
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%x: f32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{rounds upward; allowed: to_nearest_even}}
    %y = arith.truncf %x upward : f32 to f16
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%x: f32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{works on 'i128'; allowed: integers of up to 64 bits}}
    %y = arith.fptosi %x : f32 to i128
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{computes an f8E8M0FNU, which has no sign and no zero; allowed: arith.constant, arith.bitcast, arith.select and arith.truncf}}
    %y = arith.sitofp %i : i32 to f8E8M0FNU
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%x: vector<2xf128>) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{has a value of type 'vector<2xf128>'; allowed: scalars and fixed vectors of f64, f32, f16, bf16, f8E4M3FN, f8E5M2, f4E2M1FN, f8E8M0FNU, index or integers of up to 128 bits}}
    %y = arith.addf %x, %x : vector<2xf128>
    gpu.return
  }
}

// -----

gpu.module @kernels attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: index) kernel attributes {tile.waves = 1} {
    // expected-error @+1 {{works on index; allowed: an integer of a stated width}}
    %y = math.ipowi %i, %i : index
    gpu.return
  }
}

// RUN: split-file %s %t
// RUN: env TILEGEMM_TUNING_FILE=%t/tuning.json gemm-opt %t/input.mlir --gemm-select-config | FileCheck %s --check-prefix=TUNED
// RUN: env TILEGEMM_TUNING_FILE=%t/tuning.json gemm-opt %t/input.mlir --gemm-pipeline | FileCheck %s --check-prefix=TUNED
// RUN: env TILEGEMM_TUNING_FILE=%t/tuning.json gemm-compile %t/input.mlir --target=gfx950 --emit=gemm | FileCheck %s --check-prefix=TUNED
// TUNED: tile = [48, 32, 128], waves = [1, 2], buffers = 3

// A request for any part of a config, or another target, goes to the cost model.
// RUN: env TILEGEMM_TUNING_FILE=%t/tuning.json gemm-opt %t/input.mlir --gemm-select-config=config=b2 | FileCheck %s --check-prefix=MODEL
// RUN: env TILEGEMM_TUNING_FILE=%t/tuning.json gemm-opt %t/input.mlir --gemm-select-config=target=gfx1250 | FileCheck %s --check-prefix=MODEL
// MODEL-NOT: tile = [48, 32

// RUN: env TILEGEMM_TUNING_FILE=%t/none.json not gemm-opt %t/input.mlir --gemm-pipeline 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: cannot use the tuning file {{.*}}none.json: No such file or directory

//--- input.mlir
!a = memref<16x256xf8E4M3FN>
func.func @f(%a: !a, %out: memref<16x16xbf16>) {
  gemm.matmul %a, %a into %out : !a, !a, memref<16x16xbf16>
  return
}

//--- tuning.json
{"version": 1, "entries": [{"target": "gfx950", "m": 16, "k": 256, "groups": 1, "us": 1, "source": "modelled",
  "problem": {"n": 16, "k": 256, "a": {"type": "e4m3"}, "b": {"type": "e4m3"}},
  "config": "t48x32x128_w1x2_b3_simple_tiles_c1x1"}]}

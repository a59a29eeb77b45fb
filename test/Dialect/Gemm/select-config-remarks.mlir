// RUN: gemm-opt %s --gemm-select-config=remarks -o /dev/null 2>&1 | FileCheck %s --check-prefixes=CHECK,GUESSED
// RUN: gemm-opt %s --gemm-select-config="remarks expected-m=16" -o /dev/null 2>&1 | FileCheck %s --check-prefixes=CHECK,TOLD
// RUN: gemm-opt %s --gemm-configure-pipeline="target=sm_90a remarks work-split=split-k" -o /dev/null 2>&1 | FileCheck %s --check-prefix=ASKED
// RUN: gemm-opt %s --gemm-select-config --verify-diagnostics -o /dev/null
// RUN: not gemm-opt %s --gemm-select-config=expected-m=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE

// GUESSED: remark: chose t256x256{{.*}} on gfx950 for M = 4096 (a guess, since M is dynamic; set expected-m), N = 4096, K = 7168:
// TOLD: remark: chose t{{16|32}}x{{.*}} on gfx950 for M = 16 (from the expected M), N = 4096, K = 7168:
// CHECK-SAME: the runtime's menu has it for this size, and the cost model ranks it {{[0-9]+}} of {{[0-9]+}}.
// CHECK-SAME: Next, with modelled times: t{{.*}} ({{[0-9]+}}%), t{{.*}} ({{[0-9]+}}%)
// CHECK: remark: chose {{.*}} for M = 64, N = 4096, K = 7168: the runtime
// ASKED: remark: chose {{.*}}splitk{{.*}} on sm_90a {{.*}} that meet the options
// NEGATIVE: expected-m is -1; allowed: 1 or more, or 0 for none
!b = memref<4096x7168xf8E4M3FN>
func.func @f(%a: memref<?x7168xf8E4M3FN>, %few: memref<64x7168xf8E4M3FN>, %b: !b, %out: memref<?x4096xbf16>) {
  gemm.matmul %a, %b into %out : memref<?x7168xf8E4M3FN>, !b, memref<?x4096xbf16>
  gemm.matmul %few, %b into %out : memref<64x7168xf8E4M3FN>, !b, memref<?x4096xbf16>
  return
}

// RUN: gemm-opt %s --gemm-check-resources --verify-diagnostics | FileCheck %s

#spills = #gpu.kernel_table<[#gpu.kernel_metadata<"kernel", () -> (),
    metadata = {private_segment_fixed_size = 48 : i64, vgpr_spill_count = 12 : i64}>]>

// RUN: sed 's/{other}/{tilegemm}/' %s | not gemm-opt --gemm-check-resources 2>&1 | FileCheck %s --check-prefix=OURS
// OURS: error: the kernel kernel spills 12 registers to 48 bytes of scratch; allowed: none

// Someone else's binary may spill.
// CHECK: gpu.binary @binary
gpu.binary @binary [#gpu.object<#rocdl.target, properties = {other}, kernels = #spills, bin = "">]

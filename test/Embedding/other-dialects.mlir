// Everything from @before on comes out as it went in, though much of it could be folded or lowered.
// RUN: gemm-opt %s | sed -n '/@before/,/@end_of_host_code/p' > %t.before
// RUN: gemm-opt %s --gemm-pipeline=target=gfx950 > %t.gfx950
// RUN: gemm-opt %s --gemm-pipeline=target=gfx1250 > %t.gfx1250
// RUN: gemm-opt %s --gemm-pipeline=target=sm_90a > %t.sm_90a
// RUN: FileCheck %s < %t.gfx950
// RUN: sed -n '/@before/,/@end_of_host_code/p' %t.gfx950 | diff %t.before -
// RUN: sed -n '/@before/,/@end_of_host_code/p' %t.gfx1250 | diff %t.before -
// RUN: sed -n '/@before/,/@end_of_host_code/p' %t.sm_90a | diff %t.before -

module attributes {gpu.container_module} {
  // CHECK-LABEL: func.func @mixed
  // CHECK-NEXT:    arith.constant 2
  // CHECK-NEXT:    arith.addi
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      gemm.matmul {{.*}}kernel = @[[OURS:tilegemm_kernels_[0-9]+]]::
  // CHECK:       gpu.binary @[[OURS]]
  func.func @mixed(%a: memref<16x128xf8E4M3FN>, %out: memref<16x16xf32>, %n: index) {
    %two = arith.constant 2 : index
    %unused = arith.addi %two, %two : index
    scf.for %i = %two to %n step %two {
      gemm.matmul %a, %a into %out
          : memref<16x128xf8E4M3FN>, memref<16x128xf8E4M3FN>, memref<16x16xf32>
    }
    return
  }

  func.func @before(%x: memref<4x4xf32>, %n: index) {
    linalg.matmul ins(%x, %x : memref<4x4xf32>, memref<4x4xf32>) outs(%x : memref<4x4xf32>)
    gpu.launch_func @tilegemm_kernels::@scale blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%x : memref<4x4xf32>, %n : index)
    return
  }

  // It even has the name that our kernels would take.
  gpu.module @tilegemm_kernels [#rocdl.target<chip = "gfx942">] {
    gpu.func @scale(%x: memref<4x4xf32>, %n: index) kernel {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %id = gpu.thread_id x
      scf.for %i = %zero to %n step %one {
        %same = arith.addi %id, %zero : index
        %again = arith.addi %id, %zero : index
        %row = vector.load %x[%same, %again] : memref<4x4xf32>, vector<4xf32>
        gpu.barrier
        vector.store %row, %x[%i, %zero] : memref<4x4xf32>, vector<4xf32>
      }
      gpu.return
    }
  }

  gpu.module @lowered [#nvvm.target<chip = "sm_90a">] {
    llvm.func @empty() attributes {gpu.kernel, nvvm.kernel} {
      llvm.return
    }
  }

  gpu.binary @prebuilt [#gpu.object<#rocdl.target, "not a code object">]

  func.func private @end_of_host_code()
}

// Under k_offsets, TMA adds each wave's f32 results to memory, 32 columns at a time.
// RUN: gemm-compile %s --target=sm_90a --config=t128x128_w8x1_tiles -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx
// CHECK-COUNT-4: cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group

func.func @gradient(%a: memref<256x?xf8E4M3FN>, %b: memref<256x?xf8E4M3FN>, %offsets: memref<?xi32>,
                    %out: memref<?x256x256xf32>) {
  gemm.matmul %a, %b into %out groups <k_offsets> (%offsets : memref<?xi32>) {accumulate}
      : memref<256x?xf8E4M3FN>, memref<256x?xf8E4M3FN>, memref<?x256x256xf32>
  return
}

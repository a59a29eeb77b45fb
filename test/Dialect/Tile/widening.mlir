// RUN: gemm-opt %s --split-input-file --verify-diagnostics | gemm-opt --split-input-file | FileCheck %s

// CHECK-LABEL: func @widen
// CHECK: tile.pick_bytes %{{.*}}, %{{.*}} by %{{.*}}
// CHECK: tile.widen %{{.*}} from f4E2M1FN to bf16 power %{{.*}} : vector<4xi32>
// CHECK: tile.widen %{{.*}}, %{{.*}} from f8E5M2 to f16 : vector<4xi32>
// CHECK: tile.scaled_mma bf16 %{{.*}}, bf16 %{{.*}}
// CHECK: tile.register_mma_start bf16 %{{.*}}, bf16 %{{.*}} acc(%{{.*}} : vector<4xf32>) restart
// CHECK: tile.clear_tail %{{.*}} slot %{{.*}} from %{{.*}}
// CHECK: tile.proxy_fence
func.func @widen(%word: i32, %power: f32, %sums: vector<4xf32>) {
  %codes = tile.pick_bytes %word, %word by %word
  %b = tile.widen %codes from f4E2M1FN to bf16 power %power : vector<4xi32>
  %halves = tile.widen %word, %word from f8E5M2 to f16 : vector<4xi32>
  %d = tile.scaled_mma bf16 %b, bf16 %b, %sums : vector<4xi32>, vector<4xi32>, vector<4xf32>
  %first = tile.register_mma_start bf16 %b, bf16 %word acc(%sums : vector<4xf32>) restart
      : vector<4xi32> -> vector<4xf32>
  %second = tile.register_mma_start bf16 %b, bf16 %word acc(%first : vector<4xf32>)
      : vector<4xi32> -> vector<4xf32>
  %done = tile.group_mma_wait %second : vector<4xf32>
  %ring = tile.ring : !tile.ring<2 x <a, 64x128xbf16>, rows>
  tile.clear_tail %ring slot %word from %word : !tile.ring<2 x <a, 64x128xbf16>, rows>
  tile.proxy_fence
  return
}

// -----

func.func @too_few_words(%word: i32) {
  // expected-error @+1 {{has 1 words; allowed: 2}}
  %x = tile.widen %word from f8E4M3FN to bf16 : vector<4xi32>
  return
}

// -----

func.func @no_wider(%word: i32) {
  // expected-error @+1 {{makes 4 elements of 'f8E4M3FN' from 'f8E5M2'; allowed: up to 8, of a wider type}}
  %x = tile.widen %word from f8E5M2 to f8E4M3FN : i32
  return
}

// -----

func.func @power_beyond_range(%word: i32, %power: f32) {
  // expected-error @+1 {{has a power for 'f16'; allowed: for bf16}}
  %x = tile.widen %word from f4E2M1FN to f16 power %power : i32
  return
}

// -----

func.func @mixed_types(%x: vector<4xi32>, %sums: vector<4xf32>) {
  // expected-error @+1 {{multiplies 'bf16' by 'f16' with 0 scales; allowed with 16 bits: one type, and no scales}}
  %d = tile.scaled_mma bf16 %x, f16 %x, %sums : vector<4xi32>, vector<4xi32>, vector<4xf32>
  return
}

// -----

func.func @mixed_types_from_registers(%x: vector<4xi32>, %address: i32) {
  // expected-error @+1 {{multiplies 'f8E4M3FN' by 'f16'; allowed: one type, or two of 8 bits}}
  %d = tile.register_mma_start f8E4M3FN %x, f16 %address : vector<4xi32> -> vector<4xf32>
  return
}

// -----

func.func @no_wait(%x: vector<4xi32>, %address: i32) -> vector<4xf32> {
  // expected-error @+1 {{has a result that is not ready}}
  %d = tile.register_mma_start f16 %x, f16 %address : vector<4xi32> -> vector<4xf32>
  return %d : vector<4xf32>
}

// -----

func.func @tail_of_columns(%k: i32) {
  %ring = tile.ring : !tile.ring<2 x <b, 64x128xf8E5M2>, columns>
  // expected-error @+1 {{allowed: the result of tile.ring, for an operand's rows}}
  tile.clear_tail %ring slot %k from %k : !tile.ring<2 x <b, 64x128xf8E5M2>, columns>
  return
}

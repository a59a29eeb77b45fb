// RUN: gemm-opt %s --tile-stage-operands | FileCheck %s --check-prefix=RING
// RUN: gemm-opt %s --tile-stage-operands --tile-pipeline --tile-insert-waits --tile-lower-work > %t
// RUN: FileCheck %s --check-prefix=WALK < %t
// RUN: gemm-opt %t --tile-allocate-shared --tile-distribute | FileCheck %s --check-prefix=WAVE
// RUN: sed s/gfx950/gfx1250/ %t | not gemm-opt --tile-allocate-shared --tile-distribute 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TDM

// TDM: fills a ring with whole_row; allowed on gfx1250: a ring of slots

!a = !tile.frag<a, 64x128xf8E4M3FN>
!b = !tile.frag<b, 64x128xf8E4M3FN>
!scale = !tile.frag<per_row, 64x128xf8E8M0FNU, column_block = 32>
!acc = !tile.frag<acc, 64x64xf32>
!in = !tile.view<f8E4M3FN, rows>
!strided = !tile.view<f8E8M0FNU, strided, column_block = 32>
!words = !tile.view<f8E8M0FNU, words, column_block = 32>
!out = !tile.view<bf16, rows>

// The operands' rings run on into the next tile. Its scales start behind the loop, and are awaited
// behind the store.
// RING-LABEL: @odd_rows
// RING:       tile.ring : {{.*}} strided, tail = true, whole_row = 30>
// WALK-LABEL: @odd_rows
// WALK:       scf.while
// WALK-COUNT-2: scf.for
// WALK:       tile.wait_count shared 0
// WALK-NEXT:  tile.barrier <workgroup>
// WALK-NEXT:  tile.copy {{.*}} ahead 0 {{.*}} whole_row = 30>
// WALK:       tile.store <overwrite>
// WALK-NEXT:  tile.wait_count copies 0

// Chunks of 16 bytes if the strides allow, and otherwise single bytes. The last chunk is mended. The
// loop then fetches only operands, and reads no scale behind a row's last.
// WAVE-LABEL: @odd_rows
// WAVE:       tile.buffer_load {{.*}} : i8
// WAVE:       tile.shared_write {{.*}} : vector<4xi32>
// WAVE:       tile.buffer_load {{.*}} : i8
// WAVE:       tile.shared_write {{.*}} : i8
// WAVE:       scf.while
// WAVE:       scf.for
// WAVE-NOT:   size 1{{$}}
// WAVE:       arith.minsi %{{.*}}, %c29_i32
// WAVE:       tile.shared_read {{.*}} : i8
// WAVE-NOT:   size 1{{$}}
// WAVE:       gpu.return
gpu.module @odd_rows attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 960 : i32
    tile.for_each_work <dense> m %i n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%i) : !in
      %scales = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i, %i) : !strided
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        %x = tile.load %a[0, 0] step %step : !in -> !a
        %y = tile.load %b[0, 0] step %step : !in -> !b
        %s = tile.load %scales[0, 0] step %step : !strided -> !scale
        %next = tile.mma %x, %y, %acc a_scale(%s : !scale) : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%i) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// Rows of whole chunks need neither a skew nor mending.
// RING-LABEL: @whole_chunks
// RING:       tile.ring : {{.*}} words, whole_row = 32>
// WAVE-LABEL: @whole_chunks
// WAVE-NOT:   llvm.ptrtoint
// WAVE-NOT:   tile.shared_write {{.*}} : i8
// WAVE:       gpu.return
gpu.module @whole_chunks attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 1024 : i32
    tile.for_each_work <dense> m %i n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%i) : !in
      %scales = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !words
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        %x = tile.load %a[0, 0] step %step : !in -> !a
        %y = tile.load %b[0, 0] step %step : !in -> !b
        %s = tile.load %scales[0, 0] step %step : !words -> !scale
        %next = tile.mma %x, %y, %acc a_scale(%s : !scale) : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%i) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// Six steps are too few. Spans of four steps also start behind the loop, and the last step, whose
// span would be empty, has only the operands' copies.
// RING-LABEL: @few_steps
// RING-NOT:   whole_row
// WALK-LABEL: @few_steps
// WALK:       scf.while
// WALK-COUNT-2: scf.for
// WALK-NOT:   tile.copy {{.*}} words
// WALK:       tile.wait_count shared 0
// WALK-NEXT:  tile.barrier <workgroup>
// WALK-NEXT:  tile.copy {{.*}} ahead 0 {{.*}} words
// WALK:       tile.store <overwrite>
// WALK-NEXT:  tile.wait_count copies 0
gpu.module @few_steps attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 768 : i32
    tile.for_each_work <dense> m %i n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%i) : !in
      %scales = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !words
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        %x = tile.load %a[0, 0] step %step : !in -> !a
        %y = tile.load %b[0, 0] step %step : !in -> !b
        %s = tile.load %scales[0, 0] step %step : !words -> !scale
        %next = tile.mma %x, %y, %acc a_scale(%s : !scale) : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%i) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// With 30 KiB of scales, fewer workgroups would fit on a compute unit.
// RING-LABEL: @no_room
// RING-NOT:   whole_row
gpu.module @no_room attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%base: !llvm.ptr<1>, %offset: i64, %i: i32, %grid: i32) kernel attributes {
      tile.config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = walk>} {
    %one = arith.constant 1 : i32
    %length = arith.constant 15360 : i32
    tile.for_each_work <dense> m %i n 4096 k %length workgroups %grid {
    ^bb0(%work: !tile.work):
      %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
      %a = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !in
      %b = tile.view %base[%offset] origin(%column, %k_origin) extent(%columns, %length) strides(%i) : !in
      %scales = tile.view %base[%offset] origin(%row, %k_origin) extent(%rows, %length) strides(%i) : !words
      %zero = tile.zero : !acc
      %sum = scf.for %step = %begin to %end step %one iter_args(%acc = %zero) -> (!acc) : i32 {
        %x = tile.load %a[0, 0] step %step : !in -> !a
        %y = tile.load %b[0, 0] step %step : !in -> !b
        %s = tile.load %scales[0, 0] step %step : !words -> !scale
        %next = tile.mma %x, %y, %acc a_scale(%s : !scale) : !a, !b, !acc
        scf.yield %next : !acc
      }
      %out = tile.view %base[%offset] origin(%row, %column) extent(%rows, %columns) strides(%i) : !out
      tile.store <overwrite> %sum, %out[0, 0] : !acc, !out
    }
    gpu.return
  }
}

// A kernel that is no GEMM, written by hand at the wave level of `tile`, for every target:
//
//   out[r, c] = x[r, c] * weight[c] / sqrt(mean(x[r, :]^2) + 1e-6)
//
//   gemm-compile examples/rms_norm.mlir --target=gfx950 -o rms_norm.hsaco
//   gemm-run TENSORS --kernel=rms_norm.hsaco -o RESULT
//
// A workgroup takes 4 rows, with 32 threads for each. Those lie in one wave whether a wave has 32
// lanes or 64, so they can add up their sums with shuffles.
gpu.module @kernels {
  gpu.func @rms_norm(
      %x: !llvm.ptr<1> {gemm.argument = "x"},
      %weight: !llvm.ptr<1> {gemm.argument = "weight"},
      %out: !llvm.ptr<1> {gemm.argument = "out"},
      %rows: i32 {gemm.argument = "rows"},
      %columns: i32 {gemm.argument = "columns"},
      %x_stride: i32 {gemm.argument = "x_row_stride"},
      %out_stride: i32 {gemm.argument = "out_row_stride"}) kernel attributes {
      known_block_size = array<i32: 128, 1, 1>,
      gemm.signature = #gemm.signature<
          read x : bf16[rows, columns] align 16,
          read weight : bf16[columns] align 16,
          write out : bf16[rows, columns] align 16,
          grid [rows / 4]>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c4 = arith.constant 4 : i32
    %c5 = arith.constant 5 : i32
    %c16 = arith.constant 16 : i32
    %c32 = arith.constant 32 : i32
    %c512 = arith.constant 512 : i32
    %start = arith.constant 0 : i64
    %zero = arith.constant 0.0 : f32
    %epsilon = arith.constant 1.0e-6 : f32

    // The buffers hold this workgroup's rows. A row past the last loads zeros and stores nothing.
    %workgroup = tile.workgroup_id
    %first_row = arith.muli %workgroup, %c4 : i32
    %rows_left = arith.subi %rows, %first_row : i32
    %own_rows = arith.minsi %rows_left, %c4 : i32
    %first_row_wide = arith.extui %first_row : i32 to i64
    %x_stride_wide = arith.extui %x_stride : i32 to i64
    %x_start = arith.muli %first_row_wide, %x_stride_wide : i64
    %x_bytes = arith.muli %own_rows, %x_stride : i32
    %x_rows = tile.buffer %x[%x_start] bound %x_bytes
    %out_stride_wide = arith.extui %out_stride : i32 to i64
    %out_start = arith.muli %first_row_wide, %out_stride_wide : i64
    %out_bytes = arith.muli %own_rows, %out_stride : i32
    %out_rows = tile.buffer %out[%out_start] bound %out_bytes
    %row_bytes = arith.muli %columns, %c2 : i32
    %weights = tile.buffer %weight[%start] bound %row_bytes

    // A thread takes 16 bytes out of each 512 of its row.
    %index = gpu.thread_id x
    %thread = arith.index_castui %index : index to i32
    %row = arith.divui %thread, %c32 : i32
    %in_row = arith.remui %thread, %c32 : i32
    %first_byte = arith.muli %in_row, %c16 : i32
    %x_row = arith.muli %row, %x_stride : i32
    %out_row = arith.muli %row, %out_stride : i32

    %own = scf.for %byte = %first_byte to %row_bytes step %c512 iter_args(%sum = %zero) -> f32 : i32 {
      %from = arith.addi %x_row, %byte : i32
      %loaded = tile.buffer_load %x_rows[%from] : vector<8xbf16>
      %values = arith.extf %loaded : vector<8xbf16> to vector<8xf32>
      %squares = arith.mulf %values, %values : vector<8xf32>
      %next = vector.reduction <add>, %squares, %sum : vector<8xf32> into f32
      scf.yield %next : f32
    }

    // A butterfly: each lane adds the sum of the lane 1, 2, 4, 8 and 16 away.
    %lane = tile.lane_id
    %total = scf.for %bit = %c0 to %c5 step %c1 iter_args(%sum = %own) -> f32 : i32 {
      %distance = arith.shli %c1, %bit : i32
      %partner = arith.xori %lane, %distance : i32
      %word = arith.bitcast %sum : f32 to i32
      %their_word = tile.shuffle %word[%partner]
      %theirs = arith.bitcast %their_word : i32 to f32
      %next = arith.addf %sum, %theirs : f32
      scf.yield %next : f32
    }

    %count = arith.uitofp %columns : i32 to f32
    %mean = arith.divf %total, %count : f32
    %padded = arith.addf %mean, %epsilon : f32
    %factor = math.rsqrt %padded : f32
    %factors = vector.broadcast %factor : f32 to vector<8xf32>

    scf.for %byte = %first_byte to %row_bytes step %c512 : i32 {
      %from = arith.addi %x_row, %byte : i32
      %to = arith.addi %out_row, %byte : i32
      %loaded = tile.buffer_load %x_rows[%from] : vector<8xbf16>
      %loaded_weights = tile.buffer_load %weights[%byte] : vector<8xbf16>
      %values = arith.extf %loaded : vector<8xbf16> to vector<8xf32>
      %gains = arith.extf %loaded_weights : vector<8xbf16> to vector<8xf32>
      %normalised = arith.mulf %values, %factors : vector<8xf32>
      %results = arith.mulf %normalised, %gains : vector<8xf32>
      %rounded = arith.truncf %results : vector<8xf32> to vector<8xbf16>
      tile.buffer_store %rounded, %out_rows[%to] : vector<8xbf16>
    }
    gpu.return
  }
}

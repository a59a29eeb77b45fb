"""Small kernels in Triton, each of which makes AMD's compiler emit one group of instructions."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import cdna4, cdna5
from triton.language.extra import libdevice


@triton.jit
def cast(x, out, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@triton.jit
def functions(x, out, COUNT: tl.constexpr):
    """A count of 1 gives values that the whole wave shares."""
    at = tl.arange(0, COUNT) if COUNT > 1 else 0
    a = tl.load(x + at)
    results = (
        tl.exp(a),
        tl.log(a),
        tl.sqrt(a),
        tl.rsqrt(a),
        tl.sigmoid(a),
        tl.sin(a),
        tl.cos(a),
        libdevice.tanh(a),
        libdevice.erf(a),
    )
    for row in tl.static_range(len(results)):
        tl.store(out + row * COUNT + at, results[row])


@triton.jit
def exact_arithmetic(x, y, out, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT) if COUNT > 1 else 0
    a, b = tl.load(x + at), tl.load(y + at)
    wide, other = a.to(tl.float32), b.to(tl.float32)
    results = (
        a + b,
        a * b,
        a * 4,
        tl.maximum(a, b),
        tl.minimum(a, b, propagate_nan=tl.PropagateNan.ALL),
        tl.clamp(wide, -3.0, 6.0),
        tl.div_rn(wide, other),
        tl.fma(wide, other, wide),
        tl.floor(wide),
        libdevice.rint(wide),
        libdevice.ldexp(wide, libdevice.ilogb(other) % 4),
        tl.where(libdevice.isinf(wide), b, a),
        tl.clamp(wide, -100.0, 100.0).to(tl.int8),
    )
    for row in tl.static_range(len(results)):
        tl.store(out + row * COUNT + at, results[row].to(out.dtype.element_ty))


@triton.jit
def clamps(x, y, z, out, COUNT: tl.constexpr):
    """Both orders of a minimum and a maximum that pass NaN on."""
    at = tl.arange(0, COUNT)
    a, b, c = tl.load(x + at), tl.load(y + at), tl.load(z + at)
    ALL: tl.constexpr = tl.PropagateNan.ALL
    tl.store(out + at, tl.maximum(tl.minimum(a, b, ALL), c, ALL))
    tl.store(out + COUNT + at, tl.minimum(tl.maximum(a, b, ALL), c, ALL))


@triton.jit
def across_lanes(x, order, out, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT)
    a = tl.load(x + at)
    tl.store(out + at, tl.cumsum(a))
    tl.store(out + COUNT + at, tl.gather(a, tl.load(order + at), 0))
    tl.store(out + 2 * COUNT + at, a - tl.max(a))
    tl.store(out + 3 * COUNT + at, tl.sort(a))


@triton.jit
def interleave_bytes(x, y, out, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT)
    a, b = tl.load(x + at), tl.load(y + at)
    tl.store(out + tl.arange(0, 2 * COUNT), tl.interleave(a + b, tl.maximum(a, b)))


@triton.jit
def product(a, b, out, SIZE: tl.constexpr):
    """Each program multiplies 128 of K, and adds that to `out` with atomics. `b` is [K, N]."""
    rows, k = tl.arange(0, SIZE), tl.program_id(0) * 128 + tl.arange(0, 128)
    depth = tl.num_programs(0) * 128
    part = tl.dot(tl.load(a + rows[:, None] * depth + k), tl.load(b + k[:, None] * SIZE + rows))
    tl.atomic_add(out + rows[:, None] * SIZE + rows, part, sem="relaxed")


@gluon.jit
def rows_of(ROWS: gl.constexpr, WIDTH: gl.constexpr):
    """Offsets into a [ROWS, WIDTH] tensor, of which each lane holds a row."""
    layout: gl.constexpr = gl.BlockedLayout([1, WIDTH], [ROWS, 1], [1, 1], [1, 0])
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * WIDTH + gl.arange(0, WIDTH, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def narrow(x, scales, out, LANES: gl.constexpr, FORMAT: gl.constexpr):
    values, scale = gl.load(x + rows_of(LANES, 32)), gl.load(scales + rows_of(LANES, 1))
    codes = cdna4.scaled_downcast(values, scale, FORMAT)
    at = rows_of(LANES, codes.shape[1])
    gl.store(out + at, gl.convert_layout(codes, at.type.layout))


@gluon.jit
def widen(x, scales, out, LANES: gl.constexpr, IS_FP4: gl.constexpr):
    at = rows_of(LANES, 32)
    codes, scale = gl.load(x + rows_of(LANES, 16 if IS_FP4 else 32)), gl.load(scales + at // 32)
    if LANES == 64:
        values = cdna4.scaled_upcast(codes, scale, out.dtype.element_ty, 1 if IS_FP4 else None)
    else:
        values = cdna5.scaled_upcast(codes, scale, out.dtype.element_ty, 1 if IS_FP4 else None)
    gl.store(out + at, gl.convert_layout(values, at.type.layout))


@triton.jit
def product_by_rows(a, b, out, SIZE: tl.constexpr):
    """In tiles of 16 by 16, over 128 of K."""
    rows, k = tl.arange(0, 16), tl.arange(0, 128)
    for tile in range(SIZE * SIZE // 256):
        down, across = tile // (SIZE // 16) * 16 + rows, tile % (SIZE // 16) * 16 + rows
        part = tl.dot(tl.load(a + down[:, None] * 128 + k), tl.load(b + across * 128 + k[:, None]))
        tl.store(out + down[:, None] * SIZE + across, part)


@gluon.jit
def load_in(tensor, ROWS: gl.constexpr, COLUMNS: gl.constexpr, steps, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))[:, None]
    columns = gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]
    return gl.load(tensor + rows * steps[0] + columns * steps[1])


@gluon.jit
def nvfp4_product(a, a_scale, b, b_scale, out, ROWS: gl.constexpr):
    """32 by 32 over 128 of K, by instructions of ROWS rows. Both operands are stored by rows."""
    sums: gl.constexpr = gl.amd.AMDWMMALayout(3, False, [], [], [ROWS, 16, 128])
    packed: gl.constexpr = gl.amd.AMDWMMALayout(3, False, [], [], [ROWS, 16, 64])
    of_a: gl.constexpr = gl.DotOperandLayout(0, packed, 16)
    of_b: gl.constexpr = gl.DotOperandLayout(1, packed, 16)
    result = cdna5.wmma_scaled(
        load_in(a, 32, 64, (64, 1), of_a),
        load_in(a_scale, 32, 8, (8, 1), cdna5.get_wmma_scale_layout(of_a, [32, 8], 16)),
        "e2m1",
        load_in(b, 64, 32, (1, 64), of_b),
        load_in(b_scale, 32, 8, (8, 1), cdna5.get_wmma_scale_layout(of_b, [32, 8], 16)),
        "e2m1",
        gl.zeros([32, 32], gl.float32, sums),
    )
    rows = gl.arange(0, 32, gl.SliceLayout(1, sums))[:, None]
    gl.store(out + rows * 32 + gl.arange(0, 32, gl.SliceLayout(0, sums))[None, :], result)


@gluon.jit
def trade_halves(x, out):
    """The bit that picks one of two registers trades places with the top bit of the lane."""
    before: gl.constexpr = gl.DistributedLinearLayout(
        [[1]], [[2], [4], [8], [16], [32]], [], [], [64]
    )
    after: gl.constexpr = gl.DistributedLinearLayout(
        [[32]], [[2], [4], [8], [16], [1]], [], [], [64]
    )
    values = gl.convert_layout(gl.load(x + gl.arange(0, 64, before)) + 1, after)
    gl.store(out + gl.arange(0, 64, after), values)


def conversion_in_mlir(op, source, result):
    """Each lane converts 8 values. `op` may use `%scale`, which is 4."""
    bits = {"f32": 256, "f8E4M3FN": 64, "f8E5M2": 64, "f4E2M1FN": 32}
    read, written = (f"vector<{bits[element] // 32}xi32>" for element in (source, result))
    return f"""
    llvm.func @kernel(%x: !llvm.ptr<1>, %out: !llvm.ptr<1>, %spare: i64, %unused: i64)
        attributes {{rocdl.kernel}} {{
      %lane = rocdl.workitem.id.x : i32
      %from = llvm.getelementptr %x[%lane] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, {read}
      %to = llvm.getelementptr %out[%lane] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, {written}
      %words = llvm.load %from : !llvm.ptr<1> -> {read}
      %values = vector.bitcast %words : {read} to vector<8x{source}>
      %four = arith.constant 4.0 : f32
      %scale = vector.broadcast %four : f32 to vector<8xf32>
      %converted = {op} to vector<8x{result}>
      %stored = vector.bitcast %converted : vector<8x{result}> to {written}
      llvm.store %stored, %to : {written}, !llvm.ptr<1>
      llvm.return
    }}"""


def shared_scales_in_mlir(first_byte):
    """Each lane reads a word of FP4 and a word of E8M0 scales, which other lanes may use."""
    return f"""
    llvm.func @kernel(%x: !llvm.ptr<1>, %out: !llvm.ptr<1>, %spare: i64, %unused: i64)
        attributes {{rocdl.kernel}} {{
      %lane = rocdl.workitem.id.x : i32
      %first = llvm.getelementptr %x[%lane] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
      %second = llvm.getelementptr %first[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
      %to = llvm.getelementptr %out[%lane] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<8xf32>
      %codes = llvm.load %first : !llvm.ptr<1> -> vector<1xi32>
      %powers = llvm.load %second : !llvm.ptr<1> -> vector<1xi32>
      %values = vector.bitcast %codes : vector<1xi32> to vector<8xf4E2M1FN>
      %scales = vector.bitcast %powers : vector<1xi32> to vector<4xf8E8M0FNU>
      %wide = amdgpu.scaled_ext_packed_matrix %values scale(%scales)
          blockSize(32) firstScaleLane(0) firstScaleByte({first_byte})
          : vector<8xf4E2M1FN>, vector<4xf8E8M0FNU> -> vector<8xf32>
      llvm.store %wide, %to : vector<8xf32>, !llvm.ptr<1>
      llvm.return
    }}"""

"""AMD's compiler and the emulator agree on what each group of instructions means."""

import math

import ml_dtypes
import numpy as np
import pytest
import witness_sources as sources
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2
from witnesses import LANES, witness, witness_in_mlir

FORMATS = {"e4m3": float8_e4m3fn, "e5m2": float8_e5m2, "e2m1": float4_e2m1fn}
SPELLINGS = {"e4m3": "fp8", "e5m2": "bf8", "e2m1": "fp4"}
IN_MLIR = {"e4m3": "f8E4M3FN", "e5m2": "f8E5M2"}
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": bfloat16}
COUNT = 512

pytestmark = [
    pytest.mark.parametrize("target", LANES),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pick(target, gfx950, gfx1250):
    return gfx950 if target == "gfx950" else gfx1250


def assert_same(got, expected):
    np.testing.assert_array_equal(got.astype(np.float32), expected.astype(got.dtype).astype("f4"))


def spread(rng, small, shape):
    """Values from below the format's smallest to above its largest, many of them ties."""
    limits = ml_dtypes.finfo(FORMATS[small])
    powers = rng.integers(limits.minexp - limits.nmant - 6, limits.maxexp - 3, shape)
    return np.ldexp(rng.integers(-31, 32, shape), powers)


def saturated(values, small):
    most = float(ml_dtypes.finfo(FORMATS[small]).max)
    return values.astype(np.float64).clip(-most, most).astype(FORMATS[small])


def unpack(codes, small):
    if small == "e2m1":
        codes = np.stack([codes & 15, codes >> 4], -1).reshape(len(codes), -1)
    return codes.view(FORMATS[small])


@pytest.mark.parametrize(
    ("small", "wide"), [("e4m3", "f32"), ("e5m2", "f32"), ("e4m3", "f16"), ("e5m2", "bf16")]
)
def test_casts_to_fp8(target, small, wide, rng):
    values = spread(rng, small, COUNT).astype(WIDE[wide])
    values[0] = np.nan
    arrays = values, np.zeros(COUNT, FORMATS[small])
    got = witness(target, sources.cast, arrays, [COUNT], f"v_cvt_.*_{SPELLINGS[small]}_b?f")
    assert_same(got, saturated(values, small))


@pytest.mark.parametrize(("small", "wide"), [("e4m3", "f32"), ("e5m2", "bf16"), ("e4m3", "f16")])
def test_casts_from_fp8(target, small, wide):
    values = np.arange(COUNT).astype(np.uint8).view(FORMATS[small])
    arrays = values, np.zeros(COUNT, WIDE[wide])
    got = witness(target, sources.cast, arrays, [COUNT], f"v_cvt_.*_{SPELLINGS[small]}")
    assert_same(got, values.astype(np.float32))


@pytest.mark.parametrize(
    ("small", "wide"), [("e4m3", "f32"), ("e5m2", "f16"), ("e2m1", "f32"), ("e2m1", "bf16")]
)
def test_scaled_narrowing(target, small, wide, rng):
    powers = rng.integers(-4, 0, (LANES[target], 1))
    # Unlike Triton's casts, this op does not set the mode that makes FP8 saturate.
    most = np.inf if small == "e2m1" else float(ml_dtypes.finfo(FORMATS[small]).max)
    values = np.ldexp(spread(rng, small, (len(powers), 32)).clip(-most, most), powers).astype(
        WIDE[wide]
    )
    out = (
        np.zeros((len(powers), 16), np.uint8)
        if small == "e2m1"
        else np.zeros(values.shape, FORMATS[small])
    )
    arrays = values, (powers + 127).astype(np.uint8), out
    needs = f"v_cvt_scalef32_pk8?_{SPELLINGS[small]}_{wide}"
    got = witness(target, sources.narrow, arrays, [len(powers), small], needs)
    assert_same(unpack(got, small), saturated(np.ldexp(values.astype(np.float64), -powers), small))


@pytest.mark.parametrize("wide", ["bf16", "f16"])
@pytest.mark.parametrize("small", FORMATS)
def test_scaled_widening(target, small, wide, rng):
    powers, is_fp4 = rng.integers(-6, 1, (LANES[target], 1)), small == "e2m1"
    codes = rng.integers(0, 256, (len(powers), 16 if is_fp4 else 32), np.uint8)
    values = unpack(codes, small)
    arrays = (
        codes if is_fp4 else values,
        (powers + 127).astype(np.uint8),
        np.zeros(values.shape, WIDE[wide]),
    )
    needs = f"v_cvt_scale.*_{wide}_{SPELLINGS[small]}"
    got = witness(target, sources.widen, arrays, [len(powers), is_fp4], needs)
    assert_same(got, np.ldexp(values.astype(np.float64), powers))


@pytest.mark.parametrize("small", IN_MLIR)
def test_unscaled_conversions(target, small, rng):
    """Triton uses only the scaled ones. These read a block format's FP8 scales, and write them."""
    count, element = 8 * LANES[target], IN_MLIR[small]
    codes = np.arange(count).astype(np.uint8).view(FORMATS[small])
    source = sources.conversion_in_mlir(f"arith.extf %values : vector<8x{element}>", element, "f32")
    arrays = codes, np.zeros(count, np.float32)
    got = witness_in_mlir(target, source, arrays, f"v_cvt_pk_f32_{SPELLINGS[small]}")
    assert_same(got, codes.astype(np.float32))

    most = float(ml_dtypes.finfo(FORMATS[small]).max)
    values = spread(rng, small, count).clip(-most, most).astype(np.float32)
    source = sources.conversion_in_mlir("arith.truncf %values : vector<8xf32>", "f32", element)
    got = witness_in_mlir(target, source, (values, codes), f"v_cvt_pk_{SPELLINGS[small]}_f32")
    assert_same(got, saturated(values, small))


def test_fp4_to_f32(target, rng):
    codes = rng.permutation(256).astype(np.uint8).reshape(64, 4)[: LANES[target]]
    values, out = unpack(codes, "e2m1").astype(np.float64), np.zeros((len(codes), 8), np.float32)
    if target == "gfx950":
        op = "arith.scaling_extf %values, %scale : vector<8xf4E2M1FN>, vector<8xf32>"
        source = sources.conversion_in_mlir(op, "f4E2M1FN", "f32")
        got = witness_in_mlir(target, source, (codes, out), "v_cvt_scalef32_pk_f32_fp4")
        assert_same(got, 4 * values)
        return
    # MLIR's op says which lane and byte hold each scale, and its lowering picks `scale_sel`.
    powers, lanes = rng.integers(-20, 20, (32, 4)), np.arange(32)
    words = np.hstack([codes, (powers + 127).astype(np.uint8)])
    for first_byte in 0, 2:
        source = sources.shared_scales_in_mlir(first_byte)
        got = witness_in_mlir(target, source, (words, out), "v_cvt_scale_pk8_f32_fp4")
        own = powers[lanes % 16, first_byte + lanes // 16]
        assert_same(got, np.ldexp(values, own[:, None]))


@pytest.mark.parametrize("count", [128, 1])
def test_transcendentals(target, count, rng):
    x = rng.uniform(0.05, 6, count).astype(np.float32)
    a = x.astype(np.float64)
    expected = [
        np.exp(a),
        np.log(a),
        a**0.5,
        a**-0.5,
        1 / (1 + np.exp(-a)),
        np.sin(a),
        np.cos(a),
        np.tanh(a),
        list(map(math.erf, a)),
    ]
    unit = "v_s_" if (target, count) == ("gfx1250", 1) else "v_"
    needs = " ".join(unit + name for name in ("exp", "log", "sqrt", "rsq"))
    got = witness(
        target, sources.functions, (x, np.zeros_like(expected, np.float32)), [count], needs
    )
    np.testing.assert_allclose(got, expected, rtol=2e-6, atol=2e-7)


@pytest.mark.parametrize(
    ("wide", "count"), [("f32", 128), ("f16", 128), ("bf16", 128), ("f32", 1), ("f16", 1)]
)
def test_exact_arithmetic(target, wide, count, rng):
    x, y = rng.normal(0, 9, (2, count)).astype(WIDE[wide])
    x[1:3], y[3:4] = np.inf, np.nan
    a, b = x.astype(np.float64), y.astype(np.float64)
    power = np.fmod(np.where(np.isnan(b), 2**31 - 1, np.frexp(b)[1] - 1), 4)
    expected = [
        a + b,
        a * b,
        a * 4,
        np.fmax(a, b),
        np.minimum(a, b),
        a.clip(-3, 6),
        (a / b).astype("f4"),
        (a * b + a).astype("f4"),
        np.floor(a),
        np.rint(a),
        np.ldexp(a, power),
        np.where(np.isinf(a), b, a),
        np.trunc(a.clip(-100, 100)),
    ]
    needs = "v_div_fixup v_ldexp v_frexp [sv]_rndne v_med3 v_cmp_class"
    if (target, wide, count) == ("gfx950", "f16", 128):
        needs += " v_perm_b32 v_pk_add_f16 v_pk_minimum3_f16"
    out = np.zeros_like(expected, x.dtype)
    assert_same(
        witness(target, sources.exact_arithmetic, (x, y, out), [count], needs), np.array(expected)
    )


def test_clamps_that_keep_nan(target, rng):
    a, b, c = values = rng.normal(0, 9, (3, 128)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    expected = np.array([np.maximum(np.minimum(a, b), c), np.minimum(np.maximum(a, b), c)])
    needs = "v_minimummaximum v_maximumminimum" if target == "gfx1250" else "v_minimum3 v_maximum3"
    got = witness(target, sources.clamps, (a, b, c, np.zeros_like(expected)), [128], needs)
    assert_same(got, expected)


def test_moves_across_lanes(target, rng):
    count = LANES[target]
    x, order = rng.integers(-99, 99, count).astype(np.float32), rng.permutation(count).astype("i4")
    expected = np.array([np.cumsum(x), x[order], x - x.max(), np.sort(x)], np.float32)
    got = witness(
        target,
        sources.across_lanes,
        (x, order, np.zeros_like(expected)),
        [count],
        ".*_dpp ds_bpermute v_readlane v_permlane",
    )
    assert_same(got, expected)


def test_halves_of_a_wave_trade_registers(target):
    if target == "gfx950":
        pytest.skip("test_moves_across_lanes runs gfx950's swaps")
    x = np.arange(64, dtype=np.float32)
    got = witness(target, sources.trade_halves, (x, np.zeros_like(x)), [], "v_permlane16_swap")
    assert_same(got, x + 1)


def test_parts_of_registers(target, rng):
    """gfx950 picks bytes with SDWA. On gfx1250 the 16-bit instructions name a register's half."""
    x, y = rng.integers(0, 256, (2, COUNT), np.uint8)
    needs = pick(target, ".*_sdwa", "v_max_u16")
    got = witness(
        target, sources.interleave_bytes, (x, y, np.zeros(2 * COUNT, np.uint8)), [COUNT], needs
    )
    assert_same(got, np.stack([x + y, np.maximum(x, y)], -1).ravel())


@pytest.mark.parametrize("b_type", ["e4m3", "e5m2"])
@pytest.mark.parametrize("a_type", ["e4m3", "e5m2"])
def test_unscaled_products_with_transposing_reads_and_atomics(target, a_type, b_type, rng):
    a = rng.integers(-4, 5, (64, 384)).astype(FORMATS[a_type])
    b = rng.integers(-4, 5, (384, 64)).astype(FORMATS[b_type])
    old = rng.integers(-99, 99, (64, 64)).astype(np.float32)
    # Triton swaps the operands, which transposes the result's layout.
    wmma = f"v_wmma_f32_16x16x128_{SPELLINGS[b_type]}_{SPELLINGS[a_type]}"
    needs = pick(target, "ds_read_b64_tr_b8 v_mfma", f"ds_load_tr8_b64 {wmma}")
    got = witness(
        target,
        sources.product,
        (a, b, old),
        [64],
        f"{needs} buffer_atomic_add_f32",
        programs=3,
        waves=4,
    )
    assert_same(got, old + a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("wide", ["bf16", "f16"])
def test_products_of_16_bits(target, wide, rng):
    a, b = (rng.integers(-99, 99, shape).astype(WIDE[wide]) for shape in ((32, 128), (128, 32)))
    needs = f"v_{pick(target, 'mfma', 'wmma')}_f32_16x16x32_{wide}"
    out = np.zeros((32, 32), np.float32)
    got = witness(target, sources.product_by_rows, (a, b.T.copy(), out), [32], needs)
    assert_same(got, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("rows", [16, 32])
def test_nvfp4_products(target, rows, rng):
    if target == "gfx950":
        pytest.skip("gfx950 has no instruction for NVFP4")
    a, b = rng.integers(0, 256, (2, 32, 64), np.uint8)
    scales = (rng.integers(2, 16, (2, 32, 8)) / 4).astype(float8_e4m3fn)
    arrays = a, scales[0], b, scales[1], np.zeros((32, 32), np.float32)
    got = witness(target, sources.nvfp4_product, arrays, [rows], f"v_wmma_scale16_f32_{rows}x16")
    left, right = (
        unpack(codes, "e2m1").astype(np.float32) * scale.astype(np.float32).repeat(16, 1)
        for codes, scale in zip((a, b), scales, strict=True)
    )
    assert_same(got, left @ right.T)

"""Conversions to and from FP8 and FP4, through LLVM's intrinsics, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from snippets import LANES, TARGETS, link, load_registers, run, run_image, store_registers

SMALL = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp4": ml_dtypes.float4_e2m1fn,
}
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
IR = {"f32": "float", "f16": "half", "bf16": "bfloat"}
THREADS = 256
RNG = np.random.default_rng(0)
OLD = 0x12345678

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_pair = pytest.mark.parametrize(("small", "wide"), [(s, w) for s in SMALL for w in WIDE])


def apply(target, intrinsic, result, *arguments, clamps=False):
    """Calls it in each thread. An argument is IR, or a type and an array with a row for each."""
    lines, texts, blobs = [], [], []
    if clamps:
        lines.append(f"call void @llvm.amdgcn.s.setreg(i32 {1 | 23 << 6}, i32 1)")
    for i, argument in enumerate(arguments):
        if isinstance(argument, str):
            texts.append(argument)
            continue
        kind, values = argument
        lines += [
            f"%b{i} = getelementptr i8, ptr addrspace(1) %in, i32 {sum(map(len, blobs))}",
            f"%p{i} = getelementptr {kind}, ptr addrspace(1) %b{i}, i32 %t",
            f"%a{i} = load volatile {kind}, ptr addrspace(1) %p{i}",
        ]
        texts.append(f"{kind} %a{i}")
        blobs.append(values.tobytes())
    body = "\n".join(lines)
    source = f"""define amdgpu_kernel void @kernel(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
        %t = call i32 @llvm.amdgcn.workitem.id.x()
        {body}
        %r = call {result} @llvm.amdgcn.cvt.{intrinsic}({", ".join(texts)})
        %o = getelementptr {result}, ptr addrspace(1) %out, i32 %t
        store {result} %r, ptr addrspace(1) %o
        ret void }}"""
    image = link(["llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"], source)
    data = np.frombuffer(b"".join(blobs), np.uint8)
    return run_image(target, image, data, waves=THREADS // LANES[target])


def bits_of(small):
    return ml_dtypes.finfo(SMALL[small]).bits


def values_of(small):
    return np.arange(1 << bits_of(small), dtype=np.uint8).view(SMALL[small]).astype(np.float32)


def hard_values(small, count):
    """The format's own values, the ties between them, their neighbours, and overflows."""
    exact = np.unique(values_of(small)[np.isfinite(values_of(small))])
    beyond = exact[-1] + (exact[-1] - exact[-2]) * np.array([0.25, 0.5, 0.75, 9, np.inf])
    pool = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2])
    values = RNG.choice(pool, (THREADS, count)) * RNG.choice([1, 1, 1.001, 0.999], (THREADS, count))
    values[:12, -1] = [*beyond, *-beyond, -0.0, 0 if small == "fp4" else np.nan]
    return values


def random_scales():
    """Returns powers of two, and floats with those exponents, whose other bits must not count."""
    powers = np.exp2(RNG.integers(-3, 1, (THREADS, 1)))
    return powers, ("float", (powers * RNG.uniform(1, 1.9, powers.shape)).astype(np.float32))


def elements(words, small, count):
    raw = words.view(np.uint8)
    if small == "fp4":
        raw = np.stack([raw & 15, raw >> 4], -1).ravel()
    return raw[: THREADS * count].reshape(THREADS, count)


def assert_codes(got, values, small):
    np.testing.assert_array_equal(
        *(x.astype(np.float32) for x in (got.view(SMALL[small]), values.astype(SMALL[small])))
    )
    np.testing.assert_array_equal(got >> (bits_of(small) - 1), np.signbit(values))


def assert_pair(words, values, small, place):
    count = 32 // bits_of(small)
    got, old = (elements(w, small, count) for w in (words, np.full(THREADS, OLD, np.uint32)))
    pair = np.arange(count) // 2 == place
    assert_codes(got[:, pair].copy(), values, small)
    np.testing.assert_array_equal(got[:, ~pair], old[:, ~pair])


def assert_wide(words, values, wide):
    got = words.view(WIDE[wide])[: values.size].reshape(values.shape)
    np.testing.assert_array_equal(got.astype(np.float32), values.astype(WIDE[wide]).astype("f4"))


def random_codes(small, words=1):
    codes = np.stack([RNG.permutation(256) for _ in range(4 * words)], -1).astype(np.uint8)
    argument = ("i32" if words == 1 else "<2 x i32>", codes)
    return argument, values_of(small)[elements(codes.ravel(), small, 32 * words // bits_of(small))]


@pytest.mark.parametrize("clamps", [False, True])
@pytest.mark.parametrize("small", ["fp8", "bf8"])
@pytest.mark.parametrize("target", TARGETS)
def test_narrowing_a_pair(target, small, clamps):
    values, most = (
        hard_values(small, 2).astype(np.float32),
        np.nanmax(values_of(small)[: 0x7C + 3 * (small == "fp8")]),
    )
    sources = [("float", column) for column in values.T]
    for high in (0, 1):
        got = apply(
            target, f"pk.{small}.f32", "i32", *sources, f"i32 {OLD}", f"i1 {high}", clamps=clamps
        )
        assert_pair(got, values.clip(-most, most) if clamps else values, small, high)


@each_pair
def test_narrowing_a_scaled_pair(small, wide):
    powers, scales = random_scales()
    values = (hard_values(small, 2) * powers).astype(WIDE[wide])
    sources = (
        [("float", column) for column in values.T]
        if wide == "f32"
        else [(f"<2 x {IR[wide]}>", values)]
    )
    kind, index = ("i32", "i32") if small == "fp4" else ("<2 x i16>", "i1")
    old = (kind, np.full(THREADS, OLD, np.uint32))
    for place in range(16 // bits_of(small)):
        got = apply(
            "gfx950", f"scalef32.pk.{small}.{wide}", kind, old, *sources, scales, f"{index} {place}"
        )
        assert_pair(got, values.astype(np.float64) / powers, small, place)


@each_pair
def test_narrowing_eight(small, wide):
    powers, scales = random_scales()
    values = (hard_values(small, 8) * powers).astype(WIDE[wide])
    call = (
        f"scalef32.pk8.{small}.{wide}",
        "i32" if small == "fp4" else "<2 x i32>",
        (f"<8 x {IR[wide]}>", values),
        scales,
    )
    exact = values.astype(np.float64) / powers
    assert_codes(elements(apply("gfx1250", *call), small, 8), exact, small)
    if small != "fp4":
        most = float(ml_dtypes.finfo(SMALL[small]).max)
        clamped = np.where(np.isinf(exact), np.copysign(np.nan, exact), exact.clip(-most, most))
        assert_codes(elements(apply("gfx1250", *call, clamps=True), small, 8), clamped, small)


@pytest.mark.parametrize("small", ["fp8", "bf8"])
@pytest.mark.parametrize("target", TARGETS)
def test_widening(target, small):
    codes, values = random_codes(small)
    for byte in range(4):
        assert_wide(
            apply(target, f"f32.{small}", "float", codes, f"i32 {byte}"), values[:, byte], "f32"
        )
    for high in (0, 1):
        got = apply(target, f"pk.f32.{small}", "<2 x float>", codes, f"i1 {high}")
        assert_wide(got, values[:, 2 * high : 2 * high + 2], "f32")


@pytest.mark.parametrize("small", ["fp8", "bf8"])
def test_f16_without_a_scale(small):
    codes, values = random_codes(small)
    assert_wide(apply("gfx1250", f"f16.{small}", "half", codes, "i32 1"), values[:, 1], "f16")
    got = apply("gfx1250", f"pk.f16.{small}", "<2 x half>", ("i16", codes[1][:, :2]))
    assert_wide(got, values[:, :2], "f16")
    halves = hard_values(small, 2).astype(np.float16)
    got = apply("gfx1250", f"pk.{small}.f16", "i16", ("<2 x half>", halves))
    assert_codes(elements(got, small, 2), halves.astype(np.float32), small)


@each_pair
def test_widening_a_scaled_pair(small, wide):
    (codes, values), (powers, scales) = random_codes(small), random_scales()
    for place in range(16 // bits_of(small)):
        index = f"{'i32' if small == 'fp4' else 'i1'} {place}"
        got = apply(
            "gfx950", f"scalef32.pk.{wide}.{small}", f"<2 x {IR[wide]}>", codes, scales, index
        )
        assert_wide(got, values[:, 2 * place : 2 * place + 2] * powers, wide)


@pytest.mark.parametrize("byte", range(4))
def test_widening_one_scaled_value(byte):
    (codes, values), (powers, scales) = random_codes("fp8"), random_scales()
    expected = values[:, byte] * powers[:, 0]
    assert_wide(
        apply("gfx950", "scalef32.f32.fp8", "float", codes, scales, f"i32 {byte}"), expected, "f32"
    )
    pair = np.full((THREADS, 2), 3, np.float16)
    got = apply(
        "gfx950",
        "scalef32.f16.fp8",
        "<2 x half>",
        ("<2 x half>", pair),
        codes,
        scales,
        f"i32 {byte}",
        f"i1 {byte // 2}",
    )
    pair[:, byte // 2] = expected
    assert_wide(got, pair, "f16")


# For each scale_sel of the ISA guide's tables: the half of the wave, and each half's byte.
SCALE_PLACES = {
    8: {0: (0, [0, 0]), 3: (1, [2, 2]), 4: (0, [1, 1]), 8: (0, [0, 1])},
    4: {0: (0, [0, 1]), 3: (1, [2, 3]), 6: (0, [1, 3])},
}


@each_pair
def test_widening_eight(small, wide):
    codes, values = random_codes(small, bits_of(small) // 4)
    scales, thread = RNG.integers(120, 128, (THREADS, 4), np.uint8), np.arange(THREADS)
    scales[0] = 255
    for select, (half, bytes_) in SCALE_PLACES[bits_of(small)].items():
        got = apply(
            "gfx1250",
            f"scale.pk8.{wide}.{small}",
            f"<8 x {IR[wide]}>",
            codes,
            ("i32", scales),
            f"i32 {select}",
        )
        own = scales[thread & ~16 | half * 16, np.array(bytes_)[thread // 16 % 2]]
        assert_wide(got, values * own.view(ml_dtypes.float8_e8m0fnu).astype("f4")[:, None], wide)


@pytest.mark.parametrize("target", TARGETS)
def test_the_overflow_mode_clamps_16_bit_results_but_keeps_infinity(target):
    values = np.resize(np.array([1e5, -3.4e38, np.inf, 2], np.float32), LANES[target])
    body = f"""{load_registers(target, 10, 1)}; s_setreg_imm32_b32 hwreg(1, 23, 1), 1; s_nop 1
        v_cvt_pk_f16_f32 v12, v10, v10; v_cvt_pk_bf16_f32 v13, v10, v10
        {store_registers(target, 12, 2)}"""
    got = run(target, body, values) & 0xFFFF
    assert list(got[:4]) == [0x7BFF, 0xFBFF, 0x7C00, 0x4000]
    assert list(got[LANES[target] :][:4]) == [0x47C3, 0xFF7F, 0x7F80, 0x4000]

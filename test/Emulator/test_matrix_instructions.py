"""Matrix instructions against the ISA guides' layouts, which are written out again here."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from snippets import LANES, HipError, configure, load_registers, run, store_registers

FORMATS = {
    "FP8": ml_dtypes.float8_e4m3fn,
    "BF8": ml_dtypes.float8_e5m2,
    "FP6": ml_dtypes.float6_e2m3fn,
    "BF6": ml_dtypes.float6_e3m2fn,
    "FP4": ml_dtypes.float4_e2m1fn,
}
PAIRS = [("FP8", "FP8"), ("BF8", "FP4"), ("FP4", "FP8"), ("FP4", "FP4"), ("FP6", "BF6")]
A, B, C, SCALE_A, SCALE_B, END = 8, 24, 40, 56, 58, 60


def bits_of(name):
    return int(name[-1])


def pack(matrix, name, lanes):
    """The registers of an operand whose lane l holds row l % rows."""
    rows, depth = matrix.shape
    groups, run_length = lanes // rows, 16 if bits_of(name) == 8 else 32
    lane, element = np.indices((lanes, depth // groups))
    k = run_length * (lane // rows + groups * (element // run_length)) + element % run_length
    codes = matrix.view(np.uint8)[lane % rows, k]
    bits = np.unpackbits(codes[..., None], axis=-1, bitorder="little")[..., : bits_of(name)]
    return np.packbits(bits.reshape(lanes, -1), axis=-1, bitorder="little").view(np.uint32).T


class Case:
    def __init__(self, target, size, names, exact=True):
        self.target, self.size, self.names = target, size, names
        self.lanes, self.depth = LANES[target], 2048 // size
        rng = np.random.default_rng(size)
        shape = (size, self.depth)
        self.operands = [
            (rng.integers(-4, 5, shape) if exact else rng.normal(0, 2, shape)).astype(FORMATS[name])
            for name in names
        ]
        self.scales = rng.integers(125, 130, (2, size, self.depth // 32), dtype=np.uint8)
        self.addend = rng.integers(-9, 9, (size, size)).astype(np.float32)

    def result_places(self):
        word, lane = np.indices((self.size**2 // self.lanes, self.lanes))
        if self.target == "gfx1250":
            return 8 * (lane // 16) + word, lane % 16
        return 8 * (word // 4) + 4 * (lane // self.size) + word % 4, lane % self.size

    def instruction(self):
        spans = [
            f"v[{first}:{first + self.size * self.depth * bits_of(name) // 32 // self.lanes - 1}]"
            for first, name in zip((A, B), self.names, strict=True)
        ]
        sums = f"v[{C}:{C + self.size**2 // self.lanes - 1}]"
        text = (
            f"scale_f32_{self.size}x{self.size}x{self.depth}_f8f6f4 "
            f"{sums}, {spans[0]}, {spans[1]}, {sums}, v{SCALE_A}, v{SCALE_B}"
        )
        if self.target == "gfx1250":
            a, b = self.names
            formats = f"matrix_a_fmt:MATRIX_FMT_{a} matrix_b_fmt:MATRIX_FMT_{b}"
            return f"v_wmma_{text} {formats} matrix_b_scale:MATRIX_SCALE_ROW1"
        a, b = (list(FORMATS).index(name) for name in self.names)
        return f"v_mfma_{text} op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:{a} blgp:{b}"

    def run(self, **options):
        registers = np.zeros((END, self.lanes), np.uint32)
        for first, matrix, name in zip((A, B), self.operands, self.names, strict=True):
            words = pack(matrix, name, self.lanes)
            registers[first : first + len(words)] = words
        if self.target == "gfx1250":
            registers[SCALE_A, :16], registers[SCALE_B, 16:] = self.scales.view(np.uint32)[..., 0]
        else:
            registers[SCALE_A] = self.scales[0].T.ravel().astype(np.uint32) << 8
            registers[SCALE_B] = self.scales[1].T.ravel().astype(np.uint32) << 16
        places = self.result_places()
        count = len(places[0])
        registers[C : C + count] = self.addend[places].view(np.uint32)
        body = (
            f"{load_registers(self.target, A, END - A)}; {self.instruction()}; s_nop 15; s_nop 3"
            f"; {store_registers(self.target, C, count)}"
        )
        words = run(self.target, body, registers[A:], **options)
        result = np.empty_like(self.addend)
        result[places] = words[: self.size**2].view(np.float32).reshape(count, -1)
        return result

    def expected(self):
        factors = self.scales.view(ml_dtypes.float8_e8m0fnu).astype(np.float64).repeat(32, -1)
        a, b = np.array([operand.astype(np.float64) for operand in self.operands]) * factors
        with np.errstate(invalid="ignore"):
            return (a[:, None] * b[None]).sum(-1) + self.addend


SHAPES = [("gfx950", 16), ("gfx950", 32), ("gfx1250", 16)]


def simd_levels():
    for level in ("portable", "avx2", "avx512", "avx512bf16"):
        try:
            configure("gfx950", simd=level)
        except HipError:
            return
        yield level


@pytest.mark.parametrize(("shape", "names"), list(itertools.product(SHAPES, PAIRS)))
def test_layouts_and_scales(shape, names):
    case = Case(*shape, names)
    np.testing.assert_array_equal(case.run(), case.expected())


@pytest.mark.parametrize("names", PAIRS[:4])
def test_every_simd_level_gives_the_same_bits(names):
    case = Case("gfx950", 16, names, exact=False)
    results = [case.run(simd=level) for level in simd_levels()]
    np.testing.assert_allclose(results[0], case.expected(), atol=1e-3)
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


@pytest.mark.parametrize("name", ["FP8", "BF8"])
def test_every_code_has_its_value(name):
    case = Case("gfx950", 16, (name, "FP8"))
    case.scales[...], case.addend[...] = 127, 0
    case.operands[1][...] = 1
    for first in range(0, 256, 16):
        case.operands[0][...] = 0
        case.operands[0].view(np.uint8)[:, first // 3] = np.arange(first, first + 16)
        for level in simd_levels():
            np.testing.assert_array_equal(case.run(simd=level), case.expected(), level)


def test_extreme_scales_cancel_and_a_nan_scale_spoils_only_its_row():
    case = Case("gfx950", 16, ("FP8", "FP4"))
    case.scales[0], case.scales[1] = 254, 0
    case.scales[0, 3, 1] = 255
    result = case.run()
    np.testing.assert_array_equal(result, case.expected())
    assert np.isnan(result).sum() == 16

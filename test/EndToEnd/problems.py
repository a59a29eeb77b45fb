"""Problems with known results, and the forms in which their tensors are stored.

Elements are small integers and scales have two significant bits, so every sum is exact in f32
whatever its order. A result can therefore be compared bit for bit.
"""

import math
import mmap
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "i32": np.int32,
    "i64": np.int64,
}
KINDS = ["dense", "group_offsets", "m_indices", "masked_m", "k_offsets"]
WHOLE = 0
LABEL_BLOCK = 128
UNTOUCHED = -1536.0


@dataclass(frozen=True)
class Scale:
    type: str
    rows: int
    k: int


TENSOR = Scale("f32", WHOLE, WHOLE)
ROW = Scale("f32", 1, WHOLE)
MX = Scale("e8m0", 1, 32)
NVFP4 = Scale("e4m3", 1, 16)
SCALINGS = {
    "none": (None, None),
    "tensor": (TENSOR, TENSOR),
    "row": (ROW, ROW),
    "block": (Scale("f32", 1, 128), Scale("f32", 128, 128)),
    "mx": (MX, MX),
}


@dataclass(frozen=True)
class Spec:
    kind: str
    sizes: tuple  # The rows of each group; for k_offsets, its K.
    n: int
    k: int  # For k_offsets, M.
    scales: tuple = SCALINGS["none"]
    a: str = "e4m3"
    b: str = "e4m3"
    out: str = "f32"
    layout: str = "nt"
    bias: str | None = None
    index: str = "i32"
    spare: int = 0  # Rows after the last group or the largest mask; for k_offsets, spare K.
    accumulate: bool = False


def encode(values, type_name):
    """Rounds to the type. E2M1 becomes uint8, two to a byte with the low nibble first."""
    if type_name != "e2m1":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array(values, dtype=np.float32, order="C").astype(DTYPES[type_name])
    codes = np.nan_to_num(values, nan=6).astype(DTYPES["e2m1"]).view(np.uint8)
    return np.ascontiguousarray(codes[..., 0::2] | codes[..., 1::2] << 4)


def _row_groups(spec):
    if spec.kind == "masked_m":
        rows = np.arange(max(spec.sizes) + spec.spare)
        return np.array([np.where(rows < size, g, -1) for g, size in enumerate(spec.sizes)], int)
    multiple = LABEL_BLOCK if spec.kind == "m_indices" else 1
    runs = [[g] * size + [-1] * (-size % multiple) for g, size in enumerate(spec.sizes)]
    return np.array([g for run in runs for g in run] + [-1] * spec.spare, int)


def scale_shape(scale, shape):
    if (scale.rows, scale.k) == (WHOLE, WHOLE):
        return (1,)
    blocks = zip(shape[-2:], (scale.rows, scale.k), strict=True)
    return (*shape[:-2], *(math.ceil(size / block) if block else 1 for size, block in blocks))


def scaled(values, factors, scale):
    if scale is None:
        return values.astype(np.float64)
    if factors.ndim > 1:
        for axis, block in ((-2, scale.rows), (-1, scale.k)):
            if block:
                factors = np.take(factors, np.arange(values.shape[axis]) // block, axis)
    return values.astype(np.float64) * factors


class Problem:
    """Holds values as floats with K last, which a test may edit. Without a seed all are 1.

    What belongs to no group is NaN in a and in its scale.
    """

    def __init__(self, spec, seed=None):
        self.spec = spec
        rng = np.random.default_rng(seed)

        def draw(choices, shape):
            if seed is None:
                return np.ones(shape, np.float32)
            return rng.choice(np.array(choices, np.float32), shape)

        groups = len(spec.sizes)
        self.offsets = np.cumsum((0, *spec.sizes))
        if spec.kind == "k_offsets":
            k = sum(spec.sizes) + spec.spare
            shapes, out_shape = ((spec.k, k), (spec.n, k)), (groups, spec.k, spec.n)
        else:
            self.row_groups = _row_groups(spec)
            stack = () if spec.kind == "dense" else (groups,)
            shapes = (*self.row_groups.shape, spec.k), (*stack, spec.n, spec.k)
            out_shape = (*self.row_groups.shape, spec.n)

        self.a, self.b = (draw(range(-3, 4), shape) for shape in shapes)
        self.a_scale, self.b_scale = (
            scale and draw((0.5, 1, 2, 4 if scale.type == "e8m0" else 1.5), scale_shape(scale, s))
            for scale, s in zip(spec.scales, shapes, strict=True)
        )
        bias_shape = (spec.n,) if spec.kind == "dense" else (groups, spec.n)
        self.bias = spec.bias and draw(range(-40, 41), bias_shape)
        self.out = np.full(out_shape, UNTOUCHED, np.float32)
        if spec.accumulate:
            self.out = draw(range(-60, 61), out_shape)
        self._poison_idle_parts()

    def _poison_idle_parts(self):
        if self.spec.kind == "k_offsets":
            self.a[:, self.offsets[-1] :] = np.nan
            return
        self.a[self.row_groups < 0] = np.nan
        if self.spec.scales[0] and self.spec.scales[0].rows == 1:
            self.a_scale[self.row_groups < 0] = np.nan

    def scaled_a(self):
        return scaled(self.a, self.a_scale, self.spec.scales[0])

    def expected(self):
        return encode(self.exact(), self.spec.out)

    def exact(self, a=None):
        """The result in float64. `a`, if given, stands for the scaled first operand."""
        spec = self.spec
        a = self.scaled_a() if a is None else a
        b = scaled(self.b, self.b_scale, spec.scales[1])
        result = self.out.astype(np.float64)
        for g in range(len(spec.sizes)):
            if spec.kind == "k_offsets":
                span = slice(*self.offsets[g : g + 2])
                place, product = g, a[:, span] @ b[:, span].T
            else:
                place = self.row_groups == g
                product = a[place] @ (b if spec.kind == "dense" else b[g]).T
            if spec.bias:
                product += self.bias if self.bias.ndim == 1 else self.bias[g]
            result[place] = product + (result[place] if spec.accumulate else 0)
        return result

    def tensors(self):
        """The problem file's tensors."""
        spec = self.spec
        tensors = {"out": encode(self.out, spec.out)}
        for name, type_name, scale in zip("ab", (spec.a, spec.b), spec.scales, strict=True):
            swapped = name in {"nt": "", "nn": "b", "tn": "ab"}[spec.layout]
            for key, kind in ((name, type_name), (f"{name}_scale", scale and scale.type)):
                if kind:
                    values = getattr(self, key)
                    swaps = swapped and values.ndim > 1
                    tensors[key] = encode(values.swapaxes(-1, -2) if swaps else values, kind)
        if spec.bias:
            tensors["bias"] = encode(self.bias, spec.bias)
        if spec.kind == "m_indices":
            tensors[spec.kind] = self.row_groups.astype(DTYPES[spec.index])
        elif spec.kind != "dense":
            values = spec.sizes if spec.kind == "masked_m" else self.offsets
            tensors[spec.kind] = np.array(values, DTYPES[spec.index])
        return tensors


def assert_same(found, expected):
    assert found.dtype == expected.dtype, f"{found.dtype} is not {expected.dtype}"
    np.testing.assert_array_equal(
        found.astype(np.float32), expected.astype(np.float32), strict=True
    )


def tile_weights(b):
    """The order tiled16: tiles of 16 rows by 16 bytes, each contiguous."""
    *stack, rows, row_bytes = b.shape
    tiles = b.reshape(*stack, rows // 16, 16, row_bytes // 16, 16)
    return np.ascontiguousarray(tiles.swapaxes(-2, -3)).reshape(b.shape)


def shuffle_scale(scale, order):
    """The order n32k8 or n32k4, with NaN in the padding."""
    *stack, rows, columns = scale.shape
    width = {"n32k8": 8, "n32k4": 4}[order]
    padding = [(0, 0)] * len(stack) + [(0, -rows % 32), (0, -columns % width)]
    padded = np.pad(scale.view(np.uint8), padding, constant_values=0xFF)
    bands, runs = math.prod(padded.shape[:-1]) // 32, padded.shape[-1] // width
    if order == "n32k4":
        moved = padded.reshape(bands, 32, runs, 4).transpose(0, 2, 1, 3)
    else:
        moved = padded.reshape(bands, 2, 16, runs, 2, 4).transpose(0, 3, 5, 2, 4, 1)
    return np.ascontiguousarray(moved).reshape(padded.shape).view(scale.dtype)


def with_strides(array, strides, offset=0, gap=None):
    """A copy with these strides in bytes. Without a `gap` byte, untouched pages cost nothing."""
    steps = zip(array.shape, strides, strict=True)
    size = offset + array.itemsize + sum(max(extent - 1, 0) * stride for extent, stride in steps)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if gap is not None:
        memory.write(bytes([gap]) * size)
    spread = np.ndarray(array.shape, array.dtype, memory, offset, strides)
    spread[...] = array
    return spread


def with_row_gap(array, gap_bytes, offset=0):
    """A copy whose rows have NaN between them."""
    row = array.shape[-1] * array.itemsize + gap_bytes
    strides = (row * array.shape[-2], row, array.itemsize)[-array.ndim :]
    return with_strides(array, strides, offset, gap=0xFF)


def by_columns(array):
    """The same tensor with its last two strides swapped."""
    return np.ascontiguousarray(array.swapaxes(-1, -2)).swapaxes(-1, -2)

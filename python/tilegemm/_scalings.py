"""The formats, blocks and roundings of `quantize`."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from . import _native

Scaling: TypeAlias = Literal["tensor", "row", "1x128", "128x128", "mx"]
Format: TypeAlias = Literal["e4m3", "e5m2", "e2m1"]
ScaleRounding: TypeAlias = Literal["nearest", "floor", "up", "ceil", "even"]


class FormatFacts(NamedTuple):
    dtype: str
    largest: float
    largest_exponent: int
    largest_fraction: int  # The 23 bits that `largest` has as a float32.
    mantissa_bits: int


FORMATS = {
    "e4m3": FormatFacts("float8_e4m3fn", 448.0, 8, 0x600000, 3),
    "e5m2": FormatFacts("float8_e5m2", 57344.0, 15, 0x600000, 2),
    "e2m1": FormatFacts("uint8", 6.0, 2, 0x400000, 1),
}
# Across and along the reduced axis. 0 is the whole axis.
BLOCKS = {"tensor": (0, 0), "row": (1, 0), "1x128": (1, 128), "128x128": (128, 128), "mx": (1, 32)}
ROUNDINGS = ("nearest", "floor", "up", "ceil", "even")


class BlockFormat(NamedTuple):
    element: str
    scale: str
    block: int


BLOCK_FORMATS = {name: BlockFormat(*row) for name, row in _native.BLOCK_FORMATS.items()}
# Those whose scales are FP8, and so relative to a global scale.
TWO_LEVELS = {name: row for name, row in BLOCK_FORMATS.items() if row.scale in FORMATS}


def default_rounding(scaling: str) -> str:
    return "up" if scaling == "mx" else "nearest"


def block_of(scaling: str, axis: int) -> tuple[int, int]:
    """The rows and columns under one scale, if `axis` is the reduced one."""
    across, along = BLOCKS[scaling]
    return (across, along) if axis == -1 else (along, across)

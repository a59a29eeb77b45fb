"""tilegemm.quantize and quantize_both_axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _sharded
from ._arrays import FLOATS, ArrayT, check_array, check_choice
from ._quantize_host import quantize_blocks
from ._quantize_kernel import launch
from ._scalings import (
    BLOCKS,
    FORMATS,
    ROUNDINGS,
    Format,
    ScaleRounding,
    Scaling,
    block_of,
    default_rounding,
)
from ._torch import HAS_TORCH, surely
from ._warnings import check_gradients

if HAS_TORCH:
    from ._quantize_op import quantize_tensor


def _on_its_device(
    x: Any, scaling: str, format: str, rounding: str, axes: Sequence[int], target: str | None
) -> list[Any]:
    if isinstance(x, np.ndarray):
        if target is not None:
            return launch(x, scaling, format, rounding, axes, target)
    elif x.is_cuda or (target is not None and not x.is_meta):
        return quantize_tensor(x, scaling, format, rounding, axes, target)
    pairs = [quantize_blocks(x, block_of(scaling, axis), format, rounding) for axis in axes]
    return [part for pair in pairs for part in pair]


def _common_block(scaling: str, axes: Sequence[int]) -> list[int]:
    """The least that holds whole blocks for each axis."""
    blocks = [block_of(scaling, axis) for axis in axes]
    return [0 if 0 in extents else max(extents) for extents in zip(*blocks, strict=True)]


def _quantize(
    x: Any, scaling: str, format: str, rounding: str | None, axes: Sequence[int], target: str | None
) -> Sequence[Any]:
    """The data and then the scale, for each axis."""
    check_array("x", x, FLOATS, None)
    check_choice("scaling", scaling, tuple(BLOCKS))
    check_choice("format", format, tuple(FORMATS))
    for axis in axes:
        check_choice("axis", axis, (-1,) if format == "e2m1" else (-1, -2))
    rounding = rounding or default_rounding(scaling)
    check_choice("scale_rounding", rounding, ROUNDINGS)
    if target is not None and not isinstance(target, str):
        raise TypeError(f"target is {target!r}; allowed: a str, or None")
    if format == "e2m1" and surely(x.shape[-1] % 2 != 0):
        raise ValueError(f"x has {x.shape[-1]} columns; allowed for e2m1: an even number")
    check_gradients("tilegemm.quantize", {"x": x})

    values = x if isinstance(x, np.ndarray) else x.detach()
    options = scaling, format, rounding, axes, target
    if not _sharded.is_sharded(values):
        return _on_its_device(values, *options)
    shards: Sequence[Any] = _sharded.map_blocks(
        lambda shard: _on_its_device(shard, *options), values, _common_block(scaling, axes)
    )
    return shards


def quantize(
    x: ArrayT,
    scaling: Scaling,
    format: Format = "e4m3",
    *,
    scale_rounding: ScaleRounding | None = None,
    axis: int = -1,
    target: str | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Returns `(data, scale)` for `matmul`, with `data * scale` close to `x`.

    Elements round to nearest, ties to even, and saturate. A block that holds a NaN or an infinity
    gets a NaN scale, and a block of zeros a tiny one. A last block may be partial. Finite
    input gives finite products, and the bits are the same on every device.

    GPU tensors launch our kernel on their device's current stream. CPU tensors and NumPy arrays use
    their own library's operations, unless `target` is given.

    Args:
        x: A matrix or any stack of matrices, in bfloat16, float16 or float32.
        scaling: One scale for each matrix ("tensor"), for each "row", for each block of "1x128"
            or "128x128", or for each 32 elements of a row ("mx").
        format: "e4m3", "e5m2", or "e2m1", which gives uint8 with two elements to a byte.
        scale_rounding: With `amax` the block's largest magnitude, `max` the format's and `emax`
            its exponent, the scale is

            "nearest"  amax / max, as float32. The default, except for "mx".
            "up"       2^ceil(log2(amax / max)), which never saturates. The default for "mx".
            "floor"    2^(floor(log2(amax)) - emax), as in the OCP's MX specification.
            "ceil"     2^(ceil(log2(amax)) - emax).
            "even"     As "floor", after rounding amax to the format's precision.

            The powers of two come as float8_e8m0fnu.
        axis: The reduced axis, along which blocks run: -1, or -2 for an operand that the layout
            "nn" or "tn" swaps.
        target: The chip on whose emulator to run the kernel, or that the GPU must be.
    """
    data, scale = _quantize(x, scaling, format, scale_rounding, [axis], target)
    return data, scale


def quantize_both_axes(
    x: ArrayT,
    scaling: Scaling,
    format: Format = "e4m3",
    *,
    scale_rounding: ScaleRounding | None = None,
    target: str | None = None,
) -> tuple[tuple[ArrayT, ArrayT], tuple[ArrayT, ArrayT]]:
    """Returns what `quantize` does for axis -1, and then for axis -2. Training needs both.

    One kernel makes both from one read of `x`, except under "row". The blocks of "tensor" and
    "128x128" are the same along either axis, so there the two pairs are the same tensors.
    """
    check_choice("format", format, ("e4m3", "e5m2"))
    check_choice("scaling", scaling, tuple(BLOCKS))
    axes = [-1] if block_of(scaling, -1) == block_of(scaling, -2) else [-1, -2]
    parts = _quantize(x, scaling, format, scale_rounding, axes, target)
    return (parts[0], parts[1]), (parts[-2], parts[-1])

"""Quantises with our kernels: on a GPU's current stream, or on the emulator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices
from ._arrays import NUMPY_TYPES, TORCH_TYPES, address, byte_strides, ceil_div, copy
from ._devices import HOST
from ._native import MoeStage, Quantize
from ._scalings import FORMATS, block_of

_LONGEST_ROW_STRIDE = 2**31 - 1


def empty(x: Any, shape: Sequence[int], dtype: str) -> Any:
    if isinstance(x, np.ndarray):
        return np.empty(shape, NUMPY_TYPES[dtype])
    return x.new_empty(shape, dtype=TORCH_TYPES[dtype])


def allocate(
    x: Any, scaling: str, format: str, rounding: str, axes: Sequence[int], shape: Any = None
) -> list[Any]:
    """The data and then the scale, for each axis. `shape`, or that of `x`, may be symbolic."""
    *groups, rows, columns = x.shape if shape is None else shape
    scale_type = "float32" if rounding == "nearest" else "float8_e8m0fnu"
    stored = columns // 2 if format == "e2m1" else columns
    results = []
    for axis in axes:
        height, width = block_of(scaling, axis)
        down = ceil_div(rows, height) if height else 1
        across = ceil_div(columns, width) if width else 1
        results.append(empty(x, (*groups, rows, stored), FORMATS[format].dtype))
        results.append(empty(x, (*groups, down, across), scale_type))
    return results


def as_stack(x: Any) -> Any:
    return x if x.ndim <= 3 else x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _is_readable(x: Any) -> bool:
    """Whether each row is contiguous, and follows the one before it."""
    *_, rows, columns = x.shape
    *others, down, across = byte_strides(x)
    if columns > 1 and across != x.itemsize:
        return False
    if rows > 1 and not columns * x.itemsize <= down <= _LONGEST_ROW_STRIDE:
        return False
    if not isinstance(x, np.ndarray) and x.is_neg():
        return False
    return all(step >= 0 and step % x.itemsize == 0 for step in (address(x), down, *others))


def readable(x: Any) -> Any:
    return x if _is_readable(x) else copy(x)


def _describe(
    x: Any, scaling: str, format: str, rounding: str, axes: Sequence[int], tiling: str | None
) -> tuple[Quantize, list[Any]]:
    if sorted(axes) not in ([-1], [-2], [-2, -1]):
        raise ValueError(f"axes is {list(axes)}; allowed: -1, -2 or both")
    results = allocate(x, scaling, format, rounding, axes)
    outputs = {-1: [None, None], -2: [None, None]}
    for index, axis in enumerate(axes):
        outputs[axis] = [as_stack(result) for result in results[2 * index : 2 * index + 2]]
    tensors = [readable(as_stack(x)), *outputs[-1], *outputs[-2]]
    return Quantize(tensors, scaling, rounding, tiling), results


def run(call: Quantize | MoeStage, x: Any, target: str | None) -> None:
    ordinal = call.device
    size = call.prepare(_devices.device_for_launch(ordinal, target))
    if ordinal == HOST:
        call.launch(None, 0)
    else:
        call.launch(empty(x, (size,), "uint8") if size else None, _devices.current_stream(ordinal))


def launch(
    x: Any,
    scaling: str,
    format: str,
    rounding: str,
    axes: Sequence[int],
    target: str | None,
    tiling: str | None = None,
) -> list[Any]:
    """As `allocate`, but filled. `tiling` is for measurements, and is that of `gemm.quantize`."""
    call, results = _describe(x, scaling, format, rounding, axes, tiling)
    run(call, x, target)
    return results


def precompile(
    x: Any,
    scaling: str,
    format: str,
    rounding: str,
    axes: Sequence[int],
    target: str,
    tiling: str | None = None,
) -> None:
    """Puts the kernels of that `launch` in the cache on disk. `x` may be a meta tensor."""
    _describe(x, scaling, format, rounding, axes, tiling)[0].precompile(target)

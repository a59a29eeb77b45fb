"""Quantises to a block format whose FP8 scales are relative to a global scale."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._arrays import FLOATS, ArrayT, check_array, contiguous, convert, library
from ._native import Quantize
from ._quantize_host import divide, encode_e2m1, from_blocks, in_blocks
from ._quantize_kernel import as_stack, empty, readable, run
from ._scalings import FORMATS, TWO_LEVELS
from ._torch import HAS_TORCH, surely
from ._warnings import check_gradients

_LEAST_GLOBAL_SCALE = 2.0**-100
_SMALLEST_NORMAL = 2.0**-126


def _on_host(name: str, x: Any, global_scale: Any) -> list[Any]:
    """In the array library's own operations. The kernel gives the same bits."""
    xp, row = library(x), TWO_LEVELS[name]
    element, of_scale = FORMATS[row.element].largest, FORMATS[row.scale]
    blocks = in_blocks(convert(x, "float32"), (1, row.block))
    if global_scale is None:
        largest = xp.amax(abs(in_blocks(convert(x, "float32"), (0, 0))), (-4, -3, -2, -1))
        global_scale = divide(largest, element * of_scale.largest).clip(_LEAST_GLOBAL_SCALE, None)
    of_matrix = global_scale.reshape(*x.shape[:-2], 1, 1)
    wanted = divide(xp.amax(abs(blocks), (-3, -1)), of_matrix * element)
    limited = wanted.clip(-of_scale.largest, of_scale.largest)
    wanted = xp.where(xp.isfinite(wanted), limited, float("nan"))
    scale = contiguous(convert(wanted, of_scale.dtype))
    step = (convert(scale, "float32") * of_matrix)[..., None, :, None]
    values = xp.where(step >= _SMALLEST_NORMAL, blocks * divide(xp.ones_like(step), step), 0)
    data = encode_e2m1(from_blocks(values, *x.shape[-2:]))
    return [data, scale, global_scale.reshape(x.shape[:-2] or (1,))]


def _allocate(name: str, x: Any) -> list[Any]:
    (*stack, rows, columns), row = x.shape, TWO_LEVELS[name]
    return [
        empty(x, (*stack, rows, columns // 2), "uint8"),
        empty(x, (*stack, rows, columns // row.block), FORMATS[row.scale].dtype),
        empty(x, stack or (1,), "float32"),
    ]


def _launch(name: str, x: Any, global_scale: Any, target: str | None) -> list[Any]:
    data, scale, found = _allocate(name, x)
    if global_scale is not None or 0 in x.shape:
        found[...] = _LEAST_GLOBAL_SCALE if global_scale is None else global_scale
    tensors = [
        readable(as_stack(x)),
        as_stack(data),
        as_stack(scale),
        None,
        None,
        found.reshape(-1),
    ]
    finds = global_scale is None
    run(Quantize(tensors, name, "nearest", None, finds_global_scale=finds), x, target)
    return [data, scale, found]


def _define_op(name: str) -> Any:
    def op(
        x: torch.Tensor, global_scale: torch.Tensor | None, target: str | None
    ) -> list[torch.Tensor]:
        return _launch(name, x, global_scale, target)

    defined = torch.library.custom_op(f"tilegemm::quantize_{name}", op, mutates_args=())
    defined.register_fake(lambda x, *_: _allocate(name, x))
    return defined


if HAS_TORCH:
    import torch

    _OPS = {name: _define_op(name) for name in TWO_LEVELS}


def quantize_in_two_levels(
    name: str, x: ArrayT, global_scale: ArrayT | None, target: str | None
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Returns the data, the scale and the global scale of `x` in the format `name`."""
    block = TWO_LEVELS[name].block
    check_array("x", x, FLOATS, None)
    if surely(x.shape[-1] % block != 0):
        raise ValueError(f"x has {x.shape[-1]} columns; allowed: a multiple of {block}")
    check_gradients(f"tilegemm.quantize_{name}", {"x": x})
    given: Any = global_scale
    if given is not None:
        check_array("global_scale", given, ("float32",), tuple(range(x.ndim)))
        each = tuple(x.shape[:-2]) or (1,)
        if tuple(given.shape) not in ((), (1,), each):
            raise ValueError(
                f"global_scale has shape {list(given.shape)}; allowed: one value, or {list(each)}"
            )
        given = library(given).broadcast_to(given, each)
    if isinstance(x, np.ndarray):
        with np.errstate(all="ignore"):
            parts = _on_host(name, x, given) if target is None else _launch(name, x, given, target)
    elif target is None and not x.is_cuda:
        parts = _on_host(name, x.detach(), given)
    else:
        parts = _OPS[name](x.detach(), given, target)
    return parts[0], parts[1], parts[2]

"""tilegemm.quantize_nvfp4."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._arrays import FLOATS, ArrayT, check_array, contiguous, convert, library
from ._native import Quantize
from ._quantize_host import divide, encode_e2m1, from_blocks, in_blocks
from ._quantize_kernel import as_stack, empty, readable, run
from ._scalings import FORMATS, NVFP4_BLOCK
from ._torch import HAS_TORCH, surely
from ._warnings import check_gradients

_ELEMENT, _SCALE = FORMATS["e2m1"].largest, FORMATS["e4m3"].largest
_LEAST_GLOBAL_SCALE = 2.0**-100
_SMALLEST_NORMAL = 2.0**-126


def _on_host(x: Any, global_scale: Any) -> list[Any]:
    """In the array library's own operations. The kernel gives the same bits."""
    xp = library(x)
    blocks = in_blocks(convert(x, "float32"), (1, NVFP4_BLOCK))
    if global_scale is None:
        largest = xp.amax(abs(in_blocks(convert(x, "float32"), (0, 0))), (-4, -3, -2, -1))
        global_scale = divide(largest, _ELEMENT * _SCALE).clip(_LEAST_GLOBAL_SCALE, None)
    of_matrix = global_scale.reshape(*x.shape[:-2], 1, 1)
    wanted = divide(xp.amax(abs(blocks), (-3, -1)), of_matrix * _ELEMENT)
    wanted = xp.where(xp.isfinite(wanted), wanted.clip(-_SCALE, _SCALE), float("nan"))
    scale = contiguous(convert(wanted, "float8_e4m3fn"))
    step = (convert(scale, "float32") * of_matrix)[..., None, :, None]
    values = xp.where(step >= _SMALLEST_NORMAL, blocks * divide(xp.ones_like(step), step), 0)
    data = encode_e2m1(from_blocks(values, *x.shape[-2:]))
    return [data, scale, global_scale.reshape(x.shape[:-2] or (1,))]


def _allocate(x: Any) -> list[Any]:
    *stack, rows, columns = x.shape
    return [
        empty(x, (*stack, rows, columns // 2), "uint8"),
        empty(x, (*stack, rows, columns // NVFP4_BLOCK), "float8_e4m3fn"),
        empty(x, stack or (1,), "float32"),
    ]


def _launch(x: Any, global_scale: Any, target: str | None) -> list[Any]:
    data, scale, found = _allocate(x)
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
    run(Quantize(tensors, "nvfp4", "nearest", None, finds_global_scale=finds), x, target)
    return [data, scale, found]


if HAS_TORCH:
    import torch

    @torch.library.custom_op("tilegemm::quantize_nvfp4", mutates_args=())
    def _op(
        x: torch.Tensor, global_scale: torch.Tensor | None, target: str | None
    ) -> list[torch.Tensor]:
        return _launch(x, global_scale, target)

    _op.register_fake(lambda x, *_: _allocate(x))


def quantize_nvfp4(
    x: ArrayT, global_scale: ArrayT | None = None, *, target: str | None = None
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Returns `(data, scale, global_scale)` for `matmul`, whose product is close to `x`.

    `data` is E2M1 in uint8, and `scale` is float8_e4m3fn, with one entry for 16 elements of a row.
    A block that holds a NaN or an infinity gets a NaN scale. Kernels run where those of `quantize`
    do.

    Args:
        x: A matrix or any stack of matrices, whose columns are a multiple of 16.
        global_scale: float32, one value or one for each matrix, such as a checkpoint's
            `input_scale`. By default it is the matrix's largest magnitude over 6 * 448, which takes
            one more pass over `x`.
        target: The chip on whose emulator to run the kernel, or that the GPU must be.
    """
    check_array("x", x, FLOATS, None)
    if surely(x.shape[-1] % NVFP4_BLOCK != 0):
        raise ValueError(f"x has {x.shape[-1]} columns; allowed: a multiple of {NVFP4_BLOCK}")
    check_gradients("tilegemm.quantize_nvfp4", {"x": x})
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
            parts = _on_host(x, given) if target is None else _launch(x, given, target)
    elif target is None and not x.is_cuda:
        parts = _on_host(x.detach(), given)
    else:
        parts = _op(x.detach(), given, target)
    return parts[0], parts[1], parts[2]

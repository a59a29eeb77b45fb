"""The two quantised copies of a tensor that training multiplies, from one launch."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._arrays import ceil_div, round_up
from ._native import Quantize
from ._quantize_kernel import allocate, empty, readable, run
from ._scalings import FORMATS, block_of

_CHUNK = 16
_GROUP_ROWS = 128


class Copies(NamedTuple):
    """Each is `(data, scale)` with the reduced axis last, or empty if it was not asked for."""

    by_rows: tuple[Tensor, ...]
    transposed: tuple[Tensor, ...]
    k_offsets: Tensor | None  # Where each group of rows lies in the transposed copy.


def _rounding(scaling: str) -> str:
    return "up" if scaling == "mx" else "nearest"


def _allocate(
    x: Tensor, scaling: str, format: str, by_rows: bool, transposed: bool, offsets: Tensor | None
) -> list[Tensor]:
    results = allocate(x, scaling, format, _rounding(scaling), [-1] if by_rows else [])
    if not transposed:
        return results
    *stack, rows, columns = x.shape
    padded: Any = round_up(rows, _CHUNK)
    if offsets is not None:
        most = rows + (_GROUP_ROWS - 1) * (offsets.numel() - 1)
        padded = torch.sym_max(most // _GROUP_ROWS, 1) * _GROUP_ROWS
    height, width = block_of(scaling, -2)
    scale_shape = (*stack, ceil_div(padded, height), ceil_div(columns, width))
    results += [
        empty(x, (*stack, columns, padded), FORMATS[format].dtype),
        empty(x, scale_shape, "float8_e8m0fnu" if scaling == "mx" else "float32"),
    ]
    return results if offsets is None else [*results, empty(x, offsets.shape, "int32")]


@torch.library.custom_op("tilegemm::quantize_for_training", mutates_args=())
def _quantize(
    x: Tensor, scaling: str, format: str, by_rows: bool, transposed: bool, offsets: Tensor | None
) -> list[Tensor]:
    results = _allocate(x, scaling, format, by_rows, transposed, offsets)
    outputs: list[Tensor | None] = [*[None] * 2 * (not by_rows), *results]
    if offsets is not None:
        outputs[4:4] = [None, offsets.contiguous()]
    tensors = [readable(x), *outputs]
    run(Quantize(tensors, scaling, _rounding(scaling), None, transposes=transposed), x, None)
    return results


_quantize.register_fake(_allocate)


def quantize_copies(
    x: Tensor, scaling: str, format: str, by_rows: bool, transposed: bool, offsets: Tensor | None
) -> Copies:
    """With `offsets`, each group of rows starts a block of its own in the transposed copy."""
    if not by_rows and not transposed:
        return Copies((), (), None)
    parts = _quantize(x, scaling, format, by_rows, transposed, offsets if transposed else None)
    first, rest = tuple(parts[: 2 * by_rows]), parts[2 * by_rows :]
    if not transposed:
        return Copies(first, (), None)
    return Copies(first, (rest[0], rest[1].mT), None if offsets is None else rest[2])

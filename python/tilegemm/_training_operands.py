"""The two quantised copies of a tensor that training multiplies, from one launch."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._arrays import ceil_div, round_up
from ._native import Quantize
from ._quantize_kernel import allocate, empty, readable, run
from ._results import geometry
from ._scalings import FORMATS, block_of

_CHUNK = 16
_GROUP_ROWS = 128
_WEIGHT_GRADIENT_COLUMNS = 128


class Prologue(NamedTuple):
    """What the kernel makes of `x` before it quantises, as in `gemm.quantize`."""

    x_rows: Tensor | None = None
    activation: str | None = None
    row_weights: Tensor | None = None
    gradient: Tensor | None = None


class Copies(NamedTuple):
    """Each is `(data, scale)` with the reduced axis last, or empty if it was not asked for."""

    by_rows: tuple[Tensor, ...] = ()
    transposed: tuple[Tensor, ...] = ()
    k_offsets: Tensor | None = None  # Where each group of rows lies in the transposed copy.
    weight_gradient: Tensor | None = None  # Each row's sum is that of its weight.
    group_sums: Tensor | None = None


def rounding_of(scaling: str) -> str:
    return "up" if scaling == "mx" else "nearest"


def _allocate_transposed(
    x: Tensor, shape: tuple[Any, ...], scaling: str, format: str, offsets: Tensor | None
) -> list[Tensor]:
    *stack, rows, columns = shape
    padded: Any = round_up(rows, _CHUNK)
    if offsets is not None:
        most = rows + (_GROUP_ROWS - 1) * (offsets.numel() - 1)
        padded = torch.sym_max(most // _GROUP_ROWS, 1) * _GROUP_ROWS
    height, width = block_of(scaling, -2)
    scale_shape = (*stack, ceil_div(padded, height), ceil_div(columns, width))
    results = [
        empty(x, (*stack, columns, padded), FORMATS[format].dtype),
        empty(x, scale_shape, "float8_e8m0fnu" if scaling == "mx" else "float32"),
    ]
    return results if offsets is None else [*results, empty(x, offsets.shape, "int32")]


def _allocate(
    x: Tensor,
    scaling: str,
    format: str,
    by_rows: bool,
    transposed: bool,
    offsets: Tensor | None,
    sum_dtype: torch.dtype | None,
    *steps: Any,
) -> list[Tensor]:
    """Those of the tensors of `Copies` that are asked for, in order."""
    x_rows, activation, row_weights, gradient = steps
    *stack, rows, columns = x.shape
    rows = rows if x_rows is None else x_rows.shape[0]
    if activation is not None and gradient is None:
        columns //= geometry(activation, None, False, None).column_ratio
    shape, results = (*stack, rows, columns), []
    if by_rows:
        results = allocate(x, scaling, format, rounding_of(scaling), [-1], shape)
    if by_rows and transposed and scaling == "1x128":
        # A product fetches f32 scales faster if they are stored by columns.
        strides = 1, round_up(rows, _CHUNK // results[1].itemsize)
        results[1] = results[1].new_empty_strided(results[1].shape, strides)
    if transposed:
        results += _allocate_transposed(x, shape, scaling, format, offsets)
    if gradient is not None and row_weights is not None:
        results.append(empty(x, (rows, ceil_div(columns, _WEIGHT_GRADIENT_COLUMNS)), "float32"))
    if offsets is not None and sum_dtype is not None:
        results.append(x.new_empty(offsets.numel() - 1, columns, dtype=sum_dtype))
    return results


def _spread(results: list[Tensor], *are_present: bool) -> list[Any]:
    """With None in the place of each that is absent."""
    rest = list(results)
    return [rest.pop(0) if is_present else None for is_present in are_present]


def _outputs(
    results: list[Tensor], by_rows: bool, transposed: bool, offsets: Any, sum_dtype: Any, steps: Any
) -> list[Any]:
    weighs = steps.gradient is not None and steps.row_weights is not None
    pairs = by_rows, by_rows, transposed, transposed
    return _spread(results, *pairs, offsets is not None, weighs, sum_dtype is not None)


def aligned(x: Tensor) -> Tensor:
    """`x` with rows of whole, aligned chunks, given that its columns allow it."""
    rows: Tensor = readable(x)
    is_aligned = (rows.data_ptr() | rows.stride(0) * x.itemsize) % _CHUNK == 0
    return rows if is_aligned else x.clone(memory_format=torch.contiguous_format)


@torch.library.custom_op("tilegemm::quantize_for_training", mutates_args=())
def _quantize(
    x: Tensor,
    scaling: str,
    format: str,
    by_rows: bool,
    transposed: bool,
    offsets: Tensor | None,
    sum_dtype: torch.dtype | None,
    x_rows: Tensor | None,
    activation: str | None,
    row_weights: Tensor | None,
    gradient: Tensor | None,
) -> list[Tensor]:
    steps = Prologue(x_rows, activation, row_weights, gradient)
    results = _allocate(x, scaling, format, by_rows, transposed, offsets, sum_dtype, *steps)
    *copies, k_offsets, parts, sums = _outputs(
        results, by_rows, transposed, offsets, sum_dtype, steps
    )
    offsets, x_rows, row_weights = (
        None if entries is None else entries.contiguous()
        for entries in (offsets, x_rows, row_weights)
    )
    x = aligned(x) if any(step is not None for step in steps) else readable(x)
    gradient = None if gradient is None else aligned(gradient)
    tensors = [x, *copies, None, offsets, k_offsets, x_rows, row_weights, gradient, parts, sums]
    options: dict[str, Any] = {"transposes": transposed, "activation": activation}
    run(Quantize(tensors, scaling, rounding_of(scaling), None, **options), x, None)
    return results


_quantize.register_fake(_allocate)


def quantize_copies(
    x: Tensor,
    scaling: str,
    format: str,
    by_rows: bool,
    transposed: bool,
    offsets: Tensor | None,
    sum_dtype: torch.dtype | None = None,
    steps: Prologue = Prologue(),  # noqa: B008
) -> Copies:
    """With `offsets`, each group of rows starts a block of its own in the transposed copy.

    With `sum_dtype`, each group's rows are also summed, by the kernel that transposes.
    """
    transposed = transposed or sum_dtype is not None
    if not by_rows and not transposed:
        return Copies()
    request = by_rows, transposed, offsets if transposed else None, sum_dtype
    results = _quantize(x, scaling, format, *request, *steps)
    data, scale, columns, column_scale, *others = _outputs(results, *request, steps)
    return Copies(
        (data, scale) if by_rows else (), (columns, column_scale.mT) if transposed else (), *others
    )

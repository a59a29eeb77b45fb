"""The types and shapes of a product's results."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Named
from ._arrays import FLOATS, NUMPY_TYPES, TORCH_TYPES, check_choice, type_name
from ._native import OPERAND_TYPES, Product
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

_PAIRS = OPERAND_TYPES["e2m1"]


def out_type_name(named: Named) -> str:
    """E2M1 comes as uint8, as it does from `quantize`."""
    if named.get("out_scaling") is not None:
        format = named.get("out_format") or "e4m3"
        check_choice("out_format", format, tuple(OPERAND_TYPES))
        return "uint8" if format == "e2m1" else OPERAND_TYPES[format]
    out_dtype = named.get("out_dtype")
    name = "bfloat16" if out_dtype is None else type_name(out_dtype)
    if name not in FLOATS:
        raise TypeError(f"out_dtype is {out_dtype!r}; allowed: {', '.join(FLOATS)}")
    return name


def check_out_type(named: Named) -> None:
    for keyword in ("out_dtype", "out_format"):
        if named.get(keyword) is not None:
            dtype = named["out"].dtype
            if type_name(dtype).replace(_PAIRS, "uint8") != out_type_name(named):
                raise TypeError(
                    f"out has dtype {dtype}; allowed: {named[keyword]}, which is {keyword}"
                )


def as_stored(shape: tuple[int, ...], name: str) -> tuple[int, ...]:
    """From a shape in elements. The runtime refuses an odd number of columns in pairs."""
    return (*shape[:-1], (shape[-1] + 1) // 2) if name == "uint8" else shape


def zeros_like_result(a: Any, shape: tuple[int, ...], name: str) -> Any:
    """Zero bytes, as E8M0 has no zero."""
    if isinstance(a, np.ndarray):
        return np.zeros(shape, NUMPY_TYPES[name])
    dtype = TORCH_TYPES[name]
    if dtype.itemsize == 1:
        return torch.zeros(*shape, dtype=torch.uint8, device=a.device).view(dtype)
    return torch.zeros(*shape, dtype=dtype, device=a.device)


def _allocate(a: Any, product: Product, shape: tuple[int, ...], name: str) -> Any:
    """Rows that belong to no group are never written, so they must not start as old memory."""
    if product.writes_every_row and not isinstance(a, np.ndarray):
        return torch.empty(*shape, dtype=TORCH_TYPES[name], device=a.device)
    return zeros_like_result(a, shape, name)


def allocate_results(product: Product, named: Named) -> tuple[Any, Any]:
    """`out`, and its scale or None."""
    a, name = named["a"], out_type_name(named)
    if named.get("out_scaling") is None:
        return _allocate(a, product, product.out_shape, name), None
    data = _allocate(a, product, as_stored(product.out_shape, name), name)
    return data, _allocate(a, product, *product.describe_out_scale())


class Geometry(NamedTuple):
    column_ratio: int  # The rows of b for each column of the result.
    scale_block: int = 0
    scale_type: str = ""


@functools.cache
def geometry(activation: Any, gate_up_order: Any, has_region: bool, out_scaling: Any) -> Geometry:
    """For a tracer, whose sizes are symbolic. The runtime is asked about a stand-in."""
    rows = 1024
    operand = np.zeros((rows, 16), np.uint8)
    options = {"activation": activation, "gate_up_order": gate_up_order, "out_scaling": out_scaling}
    region = "any" if has_region else None
    product = Product({"a": operand, "b": operand, "epilogue": region, **options}, False)
    columns = product.out_shape[-1]
    if out_scaling is None:
        return Geometry(rows // columns)
    shape, scale_type = product.describe_out_scale()
    return Geometry(rows // columns, columns // shape[-1], scale_type)

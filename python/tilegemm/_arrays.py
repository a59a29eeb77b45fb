"""The few operations that NumPy and torch spell differently. Dtypes are passed by name."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native

HAS_TORCH = importlib.util.find_spec("torch") is not None
if TYPE_CHECKING or HAS_TORCH:
    import torch

Array: TypeAlias = "torch.Tensor | NDArray[Any]"
ArrayT = TypeVar("ArrayT", "torch.Tensor", NDArray[Any])

# The values of TileGemmType. What uint8 holds depends on the argument.
TYPE_CODES = {
    "uint8": -1,
    "float8_e4m3fn": 0,
    "float8_e5m2": 1,
    "float4_e2m1fn_x2": 2,
    "float8_e8m0fnu": 3,
    "bfloat16": 4,
    "float16": 5,
    "float32": 6,
    "int32": 7,
    "int64": 8,
}
NUMPY_TYPES: dict[str, Any] = {
    name: np.dtype(getattr(ml_dtypes, name, name)) for name in TYPE_CODES if "_x2" not in name
}
TORCH_TYPES: dict[str, Any] = {name: getattr(torch, name) for name in TYPE_CODES if HAS_TORCH}
_NAMES = {dtype: name for types in (NUMPY_TYPES, TORCH_TYPES) for name, dtype in types.items()}
_NAMES |= {dtype.type: name for name, dtype in NUMPY_TYPES.items()}
_NAMES |= {name: name for name in TYPE_CODES}
FLOATS = ("bfloat16", "float16", "float32")

_native.register_array_types(
    np.ndarray,
    torch.Tensor if HAS_TORCH else None,
    torch.nn.Parameter if HAS_TORCH else None,
    {dtype: TYPE_CODES[name] for dtype, name in _NAMES.items()},
)


def type_name(dtype: Any) -> str:
    """The name that both libraries share, for a dtype of either or for the name itself."""
    return _NAMES.get(dtype) or str(dtype)


def is_tensor(value: object) -> bool:
    return HAS_TORCH and isinstance(value, torch.Tensor)


def check_array(name: str, value: Any, types: Sequence[str], ranks: Sequence[int]) -> None:
    if not is_tensor(value) and not isinstance(value, np.ndarray):
        found = type(value).__name__
        raise TypeError(f"{name} is a {found}; allowed: a torch.Tensor or a numpy.ndarray")
    if type_name(value.dtype) not in types:
        raise TypeError(f"{name} has dtype {value.dtype}; allowed: {', '.join(types)}")
    if value.ndim not in ranks:
        raise ValueError(f"{name} has shape {list(value.shape)}; allowed: a rank in {list(ranks)}")


def check_choice(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}; allowed: {', '.join(map(repr, allowed))}")


def library(x: Any) -> Any:
    """For the functions that have one name in both: where, amax, stack, full_like."""
    return torch if is_tensor(x) else np


def _type_for(x: Any, name: str) -> Any:
    return TORCH_TYPES[name] if is_tensor(x) else NUMPY_TYPES[name]


def convert(x: Any, name: str) -> Any:
    return x.to(TORCH_TYPES[name]) if is_tensor(x) else x.astype(NUMPY_TYPES[name], copy=False)


def reinterpret(x: Any, name: str) -> Any:
    return x.view(_type_for(x, name))


def contiguous(x: Any) -> Any:
    return x.contiguous() if is_tensor(x) else np.ascontiguousarray(x)


def permute_last(x: Any, order: Sequence[int]) -> Any:
    """A contiguous copy with the last len(order) axes in that order."""
    first = x.ndim - len(order)
    axes = [*range(first), *(first + axis for axis in order)]
    if is_tensor(x):
        return x.permute(axes).clone(memory_format=torch.contiguous_format)
    return x.transpose(axes).copy()


def pad(x: Any, rows: int, columns: int, value: int = 0) -> Any:
    """Grows the last two axes to these extents."""
    below, right = rows - x.shape[-2], columns - x.shape[-1]
    if below == 0 and right == 0:
        return x
    if is_tensor(x):
        return torch.nn.functional.pad(x, (0, right, 0, below), value=value)
    return np.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, below), (0, right)], constant_values=value)


def ceil_div(value: int, divisor: int) -> int:
    return (value + divisor - 1) // divisor


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple

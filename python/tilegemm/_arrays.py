"""The few operations that NumPy and torch spell differently. Dtypes are passed by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import TYPE_CODES
from ._torch import ALLOWED_ARRAYS, HAS_TORCH, is_compiling, require, surely

if TYPE_CHECKING or HAS_TORCH:
    import torch

Array: TypeAlias = "torch.Tensor | NDArray[Any]"
ArrayT = TypeVar("ArrayT", "torch.Tensor", NDArray[Any])

NUMPY_TYPES: dict[str, Any] = {
    name: np.dtype(getattr(ml_dtypes, name, name)) for name in TYPE_CODES if "_x2" not in name
}
TORCH_TYPES: dict[str, Any] = {name: getattr(torch, name) for name in TYPE_CODES if HAS_TORCH}
# torch.compile cannot guard a dict that has NumPy's dtypes as keys, so each library has its own.
_TORCH_NAMES = {dtype: name for name, dtype in TORCH_TYPES.items()}
_NUMPY_NAMES = {key: name for name, dtype in NUMPY_TYPES.items() for key in (dtype, dtype.type)}
FLOATS = tuple(_native.FLOAT_TYPES.values())

_native.register_array_types(
    np.ndarray,
    torch.Tensor if HAS_TORCH else None,
    torch.nn.Parameter if HAS_TORCH else None,
    {dtype: TYPE_CODES[name] for dtype, name in (_TORCH_NAMES | _NUMPY_NAMES).items()},
    ALLOWED_ARRAYS,
)


def type_name(dtype: Any) -> str:
    """The name that both libraries share, for a dtype of either or for the name itself."""
    if isinstance(dtype, str):
        return dtype
    names = _TORCH_NAMES if HAS_TORCH and isinstance(dtype, torch.dtype) else _NUMPY_NAMES
    return names.get(dtype) or str(dtype)


def is_tensor(value: object) -> bool:
    return HAS_TORCH and isinstance(value, torch.Tensor)


def is_array(value: Any) -> bool:
    """Whether it has a shape and strides."""
    if is_tensor(value):
        return bool(value.layout == torch.strided and not value.is_nested)
    return isinstance(value, np.ndarray)


def is_plain(tensor: Any) -> bool:
    """Whether its own storage holds its data. A subclass that takes over dispatch may have none."""
    return bool(type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__)


def _reach(size: int, step: int) -> int:
    return (size - 1) * step


def check_memory(name: str, x: Any) -> None:
    """Sharded training frees a storage under its tensors, and torch's own ops crash on those."""
    if not is_tensor(x) or is_compiling() or not (is_array(x) and is_plain(x)):
        return
    if x.is_meta or x.numel() == 0 or not torch._C._has_storage(x):
        return
    span = x.numel() if x.is_contiguous() else 1 + sum(map(_reach, x.shape, x.stride()))
    needed, held = (x.storage_offset() + span) * x.itemsize, x.untyped_storage().nbytes()
    if held < needed:
        found = f"a storage of {held} bytes" if held else "a null address, as its storage is freed"
        raise ValueError(
            f"{name} has shape {list(x.shape)} but {found}; allowed: at least {needed} bytes"
        )


def check_array(name: str, value: Any, types: Sequence[str], ranks: Sequence[int] | None) -> None:
    """Without `ranks`, it is a matrix or any stack of them."""
    if not is_tensor(value) and not isinstance(value, np.ndarray):
        raise TypeError(f"{name} is a {type(value).__name__}; allowed: {ALLOWED_ARRAYS}")
    if type_name(value.dtype) not in types:
        raise TypeError(f"{name} has dtype {value.dtype}; allowed: {', '.join(types)}")
    if value.ndim < 2 if ranks is None else value.ndim not in ranks:
        allowed = "from 2" if ranks is None else f"in {list(ranks)}"
        raise ValueError(f"{name} has shape {list(value.shape)}; allowed: a rank {allowed}")
    check_memory(name, value)


def check_choice(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}; allowed: {', '.join(map(repr, allowed))}")


def library(x: Any) -> Any:
    """For the functions that have one name in both: where, amax, stack, full_like."""
    return torch if is_tensor(x) else np


def _type_for(x: Any, name: str) -> Any:
    return TORCH_TYPES[name] if is_tensor(x) else NUMPY_TYPES[name]


def scalar_like(a: Any, value: float) -> Any:
    if is_tensor(a):
        return torch.full((), value, dtype=torch.float32, device=a.device)
    return np.array(value, np.float32)


def convert(x: Any, name: str) -> Any:
    return x.to(TORCH_TYPES[name]) if is_tensor(x) else x.astype(NUMPY_TYPES[name], copy=False)


def reinterpret(x: Any, name: str) -> Any:
    return x.view(_type_for(x, name))


def contiguous(x: Any) -> Any:
    return x.contiguous() if is_tensor(x) else np.ascontiguousarray(x)


def address(x: Any) -> int:
    return int(x.data_ptr() if is_tensor(x) else x.ctypes.data)


def byte_strides(x: Any) -> Sequence[int]:
    return [step * x.itemsize for step in x.stride()] if is_tensor(x) else list(x.strides)


def as_copyable(x: Any) -> Any:
    """torch cannot copy its own FP4 type in every version. As an operand, uint8 means the same."""
    return reinterpret(x, "uint8") if type_name(x.dtype) == "float4_e2m1fn_x2" else x


def copy(x: Any) -> Any:
    """Contiguous, and aligned as a new allocation is."""
    return as_copyable(x).clone(memory_format=torch.contiguous_format) if is_tensor(x) else x.copy()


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
    if not is_tensor(x):
        widths = [(0, 0)] * (x.ndim - 2) + [(0, below), (0, right)]
        return np.pad(x, widths, constant_values=value) if below or right else x
    # torch 2.8's own pad refuses a result with no rows.
    if not surely(right == 0):
        x = torch.cat([x, x.new_full((*x.shape[:-1], right), value)], -1)
    if not surely(below == 0):
        x = torch.cat([x, x.new_full((*x.shape[:-2], below, columns), value)], -2)
    return x


def crop(x: Any, rows: int, columns: int) -> Any:
    """The inverse of `pad`."""
    require(rows <= x.shape[-2])
    require(columns <= x.shape[-1])
    is_whole = surely(rows == x.shape[-2]) and surely(columns == x.shape[-1])
    if is_compiling() and is_tensor(x) and x.device.type == "cpu" and not is_whole:
        x = torch.ops.tilegemm.materialize(x)
    return contiguous(x[..., :rows, :columns])


def ceil_div(value: int, divisor: int) -> int:
    return (value + divisor - 1) // divisor


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple

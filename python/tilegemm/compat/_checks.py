"""What the drop-in calls share. Errors use each library's own names for its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import renamed
from .._arrays import check_array
from .._dispatch import needs_dispatch
from .._kernels import verify_call
from .._matmul import matmul
from .._sharded import whole
from .._torch import surely

FP8 = ("float8_e4m3fn", "float8_e5m2")
HALVES = ("bfloat16", "float16")


def require_default(name: str, value: Any, *supported: Any) -> None:
    if isinstance(value, Tensor) or value not in supported:
        found = "a tensor" if isinstance(value, Tensor) else repr(value)
        allowed = ", ".join(repr(choice) for choice in supported)
        raise NotImplementedError(f"{name} is {found}; supported: {allowed}")


def check_tensor(name: str, value: Any, types: Sequence[str], *ranks: int) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} is a {type(value).__name__}; allowed: a torch.Tensor")
    check_array(name, value, types, ranks)


def differs(found: Sequence[int], wanted: Sequence[int]) -> bool:
    """A size that a tracer cannot compare passes here, and the op checks it when it runs."""
    if len(found) != len(wanted):
        return True
    return len([axis for axis, size in enumerate(found) if surely(size != wanted[axis])]) > 0


def check_shape(name: str, tensor: Tensor, *allowed: Sequence[int]) -> None:
    if all(differs(tensor.shape, shape) for shape in allowed):
        shapes = " or ".join(str(list(shape)) for shape in allowed)
        raise ValueError(f"{name} has shape {list(tensor.shape)}; allowed: {shapes}")


def split_pair(name: str, pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise TypeError(f"{name} is a {type(pair).__name__}; allowed: a pair (data, scales)")
    return whole(pair[0]), whole(pair[1])


def matmul_as(names: Mapping[str, str], a: Tensor, *others: Any, **options: Any) -> Tensor:
    try:
        result: Tensor = matmul(a, *others, **options)
        return result
    except (TypeError, ValueError) as error:
        raise renamed(error, names) from None


def matmul_plus(
    names: Mapping[str, str], c: Tensor, out: Tensor, *operands: Tensor, **options: Any
) -> None:
    """`out = c + matmul(...)`. A call that is refused leaves `out` as it was."""
    a, b, a_scale, b_scale = operands
    if c is not out and needs_dispatch((*operands, c, out, *options.values())):
        # A traced call is checked only when it runs.
        total = torch.empty_like(out).copy_(c)
        out.copy_(matmul_as(names, *operands, out=total, accumulate=True, **options))
        return
    described: Any = {"out": out, "accumulate": True, **options}
    if c is not out:
        try:
            verify_call(a, b, a_scale, b_scale, described)
        except (TypeError, ValueError) as error:
            raise renamed(error, names) from None
        out.copy_(c)
    matmul_as(names, *operands, **described)

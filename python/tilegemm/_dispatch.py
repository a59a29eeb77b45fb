"""Sends a call through torch's dispatcher if a tracer or a tensor subclass needs to see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from . import _sharded
from ._arguments import DEFAULTS, INPUTS, OF_GROUPS, OF_MATMUL, Named, by_name, entries
from ._arrays import TORCH_TYPES, is_plain
from ._launch import check_out_dtype, out_type_name
from ._ops import ADDED, out_shape
from ._torch import surely

_LARGEST_HINT = 2**31 - 1
_is_compiling = torch.compiler.is_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_jit_tracing = torch._C._is_tracing


def is_traced() -> bool:
    return _is_compiling() or _dispatch_modes() > 0 or _is_jit_tracing()


def needs_dispatch(tensors: Sequence[object]) -> bool:
    """The result takes the class of the first tensor, so there any subclass counts."""
    first = tensors[0]
    if isinstance(first, Tensor) and (is_traced() or type(first) not in (Tensor, Parameter)):
        return True
    return any(isinstance(x, Tensor) and not is_plain(x) for x in tensors)


def _detached(name: str, tensor: Any) -> Any:
    if tensor is not None and not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}; allowed: a torch.Tensor")
    return tensor.detach() if tensor is not None and tensor.requires_grad else tensor


def _call(op: str, named: Named, *others: Any) -> Any:
    """Takes the op of the first version if that one can say it all."""
    if any(named[name] is not DEFAULTS.get(name) for name in named if name in ADDED):
        return getattr(torch.ops.tilegemm, op + "_v2")(*named.values(), *others)
    arguments = [value for name, value in named.items() if name not in ADDED]
    return getattr(torch.ops.tilegemm, op)(*arguments, *others)


def _writable(out: Any) -> Any:
    """torch.compile cannot let an op write to a slice whose size comes from a tensor."""
    base = out._base if _is_compiling() else None
    if base is None or base.ndim != out.ndim:
        return out
    for axis, size in enumerate(out.shape):
        if not surely(size == base.shape[axis]) and not surely(size != base.shape[axis]):
            return out.clone()
    return out


def dispatch_groups(arguments: Any, target: str | None) -> None:
    named = by_name(OF_GROUPS, arguments)
    outs = [_detached("out", out) for out in entries(named["out"])]
    for name in OF_GROUPS[:6]:
        named[name] = [_sharded.whole(_detached(name, x)) for x in entries(named[name])]
    results = [_writable(out) for out in named["out"]]
    _call("matmul_groups", {**named, "out": results}, target)
    for group, out in enumerate(outs):
        if results[group] is not out:
            out.copy_(_sharded.replicated_like(out, results[group]))


def _as_schema_takes(hint: Any) -> Any:
    """The op ignores an integer that is of no use, but its schema takes nothing else."""
    if isinstance(hint, torch.SymInt):
        return hint
    return max(min(int(hint), _LARGEST_HINT), 0) if isinstance(hint, (int, np.integer)) else None


def _call_matmul(named: Named, out: Any, out_dtype: Any, workspace: Any, *options: Any) -> Any:
    if out is None:
        dtype = TORCH_TYPES[out_type_name(out_dtype)]
        # Without `out`, accumulation is refused when the op runs.
        if workspace is None or named["accumulate"]:
            return _call("matmul", named, dtype, *options)
        out = named["a"].new_zeros(out_shape(named), dtype=dtype)
    check_out_dtype(out, out_dtype)
    result = _writable(out)
    _call("matmul_out", named, result, workspace, *options)
    return out if result is out else out.copy_(result)


def dispatch(
    arguments: Any, out: Any, out_dtype: Any, workspace: Any, target: str | None, key: str | None
) -> Any:
    named = by_name(OF_MATMUL, arguments)
    for name in INPUTS:
        named[name] = _detached(name, named[name])
    named["expected_m"] = _as_schema_takes(named["expected_m"])
    options = out_dtype, _sharded.whole(workspace), target, key

    def call(named: Named, out: Any) -> Any:
        return _call_matmul(named, out, *options)

    if any(_sharded.is_sharded(x) for x in (*arguments[: len(INPUTS)], out)):
        result = _sharded.multiply(call, named, _detached("out", out))
    else:
        result = call(named, _detached("out", out))
    return result if out is None else out

"""Sends a call through torch's dispatcher if a tracer or a tensor subclass needs to see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from . import _sharded
from ._arguments import DEFAULTS, RESULTS, Named, entries, passed_by_name, tensors_read
from ._arrays import TORCH_TYPES, is_plain
from ._ops import PARAMETERS, describe_results
from ._results import check_out_type, out_type_name, zeros_like_result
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


def detached(name: str, tensor: Any) -> Any:
    if tensor is not None and not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}; allowed: a torch.Tensor")
    return tensor.detach() if tensor is not None and tensor.requires_grad else tensor


def _call(op: str, named: Named) -> Any:
    """Takes the op of the first version if that one can say it all."""
    names = passed_by_name(named)
    if op + "_v2" in PARAMETERS:
        later = [name for name in PARAMETERS[op + "_v2"] if name not in PARAMETERS[op]]
        if names or any(
            named.get(n) is not None and named[n] is not DEFAULTS.get(n) for n in later
        ):
            op += "_v2"
    given = {**named, "tensors": [named[name] for name in names], "names": ",".join(names)}
    arguments = [
        DEFAULTS.get(name) if given.get(name) is None else given[name] for name in PARAMETERS[op]
    ]
    return getattr(torch.ops.tilegemm, op)(*arguments)


def writable(out: Any) -> Any:
    """torch.compile cannot let an op write to a slice whose size comes from a tensor."""
    base = out._base if _is_compiling() else None
    if base is None or base.ndim != out.ndim:
        return out
    for axis, size in enumerate(out.shape):
        if not surely(size == base.shape[axis]) and not surely(size != base.shape[axis]):
            return out.clone()
    return out


def dispatch_groups(given: Named) -> None:
    named = dict(given)
    outs = [detached("out", out) for out in entries(named["out"])]
    for name in ("a", "b", "a_scale", "b_scale", "bias", "out"):
        named[name] = [_sharded.whole(detached(name, x)) for x in entries(named[name])]
    results = [writable(out) for out in named["out"]]
    _call("matmul_groups", {**named, "out": results})
    for group, out in enumerate(outs):
        if results[group] is not out:
            out.copy_(_sharded.replicated_like(out, results[group]))


def _as_schema_takes(hint: Any) -> Any:
    """The op ignores an integer that is of no use, but its schema takes nothing else."""
    if isinstance(hint, torch.SymInt):
        return hint
    return max(min(int(hint), _LARGEST_HINT), 0) if isinstance(hint, (int, np.integer)) else None


def _call_matmul(named: Named) -> Sequence[Any]:
    if named.get("out") is not None:
        check_out_type(named)
        outs = [named[name] for name in RESULTS if named.get(name) is not None]
    # Without `out`, accumulation is refused when the op runs.
    elif named.get("workspace") is not None and not named.get("accumulate"):
        outs = [zeros_like_result(named["a"], *each) for each in describe_results(named)]
    elif named.get("out_scaling") is not None:
        return list(_call("matmul_quantized", named))
    else:
        return [_call("matmul", {**named, "out_dtype": TORCH_TYPES[out_type_name(named)]})]
    results = [writable(out) for out in outs]
    _call("matmul_out", {**named, **{RESULTS[i]: result for i, result in enumerate(results)}})
    return [out if results[i] is out else out.copy_(results[i]) for i, out in enumerate(outs)]


def dispatch(given: Named) -> Any:
    named = dict(given)
    tensors = [*tensors_read(named), *[name for name in RESULTS if named.get(name) is not None]]
    for name in tensors:
        named[name] = detached(name, named[name])
    named["expected_m"] = _as_schema_takes(named.get("expected_m"))
    named["workspace"] = _sharded.whole(named.get("workspace"))
    if any(_sharded.is_sharded(named[name]) for name in tensors):
        results = _sharded.multiply(_call_matmul, named)
    else:
        results = _call_matmul(named)
    if given.get("out") is not None:
        results = [given[name] for name in RESULTS[: len(results)]]
    return results[0] if len(results) == 1 else tuple(results)

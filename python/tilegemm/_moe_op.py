"""torch.ops.tilegemm.fused_moe and fused_moe_out, for tracers and tensor subclasses."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _sharded
from ._arguments import Named
from ._arrays import TORCH_TYPES, type_name
from ._dispatch import detached, writable
from ._moe_launch import GLOBAL_SCALES, INPUTS, result_type, run_layer
from ._ops import PARAMETERS, define
from ._results import check_out_type

# Saved graphs hold these schemas, so they never change.
_LAYER = (
    "Tensor x, Tensor gate_up, Tensor down, Tensor topk_weights, Tensor topk_ids, "
    "Tensor? gate_up_scale, Tensor? down_scale, Tensor? gate_up_bias, Tensor? down_bias, "
    "Tensor? x_scale, Tensor? expert_map, str? activation, float? alpha, float? beta, "
    "float? limit, str? gate_up_order, str? a_type, bool? batch_invariant, str? x_scaling, "
    "str? gate_up_scaling, str? down_scaling, str? gate_up_config, str? down_config, str? target"
)


def _new_result(named: Named) -> Tensor:
    """The sizes may be symbolic. The op checks all else when it runs."""
    x: Tensor = named["x"]
    if x.ndim != 2:
        raise ValueError(f"x has rank {x.ndim}; allowed: 2, for [T, H]")
    per_entry = 2 if type_name(x.dtype) in ("uint8", "float4_e2m1fn_x2") else 1
    return x.new_empty(x.shape[0], x.shape[1] * per_entry, dtype=TORCH_TYPES[result_type(named)])


def _fused_moe_out(named: Named) -> None:
    run_layer(named)


define("fused_moe", run_layer, f"{_LAYER}, ScalarType? out_dtype", "Tensor", _new_result)
define("fused_moe_out", _fused_moe_out, f"{_LAYER}, Tensor(o!) out, Tensor(w!)? workspace")
# These also take further tensors, whose names are joined by commas.
_LAYER_V2 = f"{_LAYER}, Tensor[] tensors, str names"
define("fused_moe_v2", run_layer, f"{_LAYER_V2}, ScalarType? out_dtype", "Tensor", _new_result)
define("fused_moe_out_v2", _fused_moe_out, f"{_LAYER_V2}, Tensor(o!) out, Tensor(w!)? workspace")


def _call(op: str, named: Named) -> Any:
    if names := [name for name in GLOBAL_SCALES if named[name] is not None]:
        op = f"{op}_v2"
        named = {**named, "tensors": [named[name] for name in names], "names": ",".join(names)}
    return getattr(torch.ops.tilegemm, op)(*[named[name] for name in PARAMETERS[op]])


def dispatch_layer(given: Named) -> Any:
    """DTensors are gathered, so every rank runs the whole layer."""
    tensors = (*INPUTS, "out", "workspace")
    named = {**given, **{name: _sharded.whole(detached(name, given[name])) for name in tensors}}
    if named["out"] is None and named["workspace"] is None:
        result = _call("fused_moe", {**named, "out_dtype": TORCH_TYPES[result_type(named)]})
        return _sharded.replicated_like(given["x"], result)
    if named["out"] is None:
        named["out"] = _new_result(named)
    check_out_type(named)
    out = named["out"]
    result = writable(out)
    _call("fused_moe_out", {**named, "out": result})
    if result is not out:
        out.copy_(result)
    if given["out"] is None:
        return _sharded.replicated_like(given["x"], out)
    _sharded.store(given["out"], out)
    return given["out"]

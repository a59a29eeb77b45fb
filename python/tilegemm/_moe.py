"""tilegemm.fused_moe, and the calls that prepare for it."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from . import _devices
from ._aiter_order import refuse_aiter_order
from ._arguments import GateUpOrder, Named, scale_as_tensor
from ._arrays import Array, ArrayT, convert, is_array, type_name
from ._kernels import check_warm_up_limit
from ._moe_launch import GLOBAL_SCALES, WEIGHTS, on_readable, result_type, run_layer
from ._native import TYPE_CODES, Moe, are_ordinary
from ._torch import HAS_TORCH
from ._warnings import check_gradients

if HAS_TORCH:
    import torch

    from . import _dispatch
    from ._moe_op import dispatch_layer

_SCALES = ("gate_up_scale", "down_scale", "x_scale", *GLOBAL_SCALES)


def _prepare(named: Named) -> None:
    for name in _SCALES:
        named[name] = scale_as_tensor(named["x"], named.get(name))
    # NumPy's default type. The slots are summed in float32.
    if is_array(weights := named["topk_weights"]) and type_name(weights.dtype).endswith("float64"):
        named["topk_weights"] = convert(weights, "float32")
    for name in WEIGHTS:
        if getattr(named[name], "is_shuffled", False):
            refuse_aiter_order(name, named[name])


def fused_moe(
    x: ArrayT,
    gate_up: Array,
    down: Array,
    topk_weights: Array,
    topk_ids: Array,
    *,
    gate_up_scale: Array | float | None,
    down_scale: Array | float | None,
    gate_up_global_scale: Array | float | None = None,
    down_global_scale: Array | float | None = None,
    gate_up_bias: Array | None = None,
    down_bias: Array | None = None,
    x_scale: Array | float | None = None,
    expert_map: Array | None = None,
    activation: str = "silu",
    alpha: float | None = None,
    beta: float | None = None,
    limit: float | None = None,
    gate_up_order: GateUpOrder = "halves",
    a_type: str | None = None,
    batch_invariant: bool | None = None,
    out: Array | None = None,
    workspace: Array | None = None,
    target: str | None = None,
    out_dtype: Any = None,
    x_scaling: str | None = None,
    gate_up_scaling: str | None = None,
    down_scaling: str | None = None,
    gate_up_config: str | None = None,
    down_config: str | None = None,
) -> ArrayT:
    """A Mixture-of-Experts layer. With `e = topk_ids[t, j]`, token t gives the sum over j of

        topk_weights[t, j] * (down[e] @ act(gate_up[e] @ x[t] + gate_up_bias[e]) + down_bias[e])

    A route whose id is outside [0, E) is skipped, and a token with no other route gives zeros.
    GPU tensors launch on their device's current stream, and the host reads none of them, so a
    graph can capture the call. CPU tensors run on the emulator. It is not differentiable.

    Args:
        x: [T, H], in bfloat16 or float16; or quantised already, with `x_scale`.
        gate_up: [E, 2I, H], or [E, I, H] if the activation has no gate.
        down: [E, H, I]. Both weights are as `b` of `matmul`, and may come from `shuffle_weight`.
        topk_weights: [T, k], in float32, bfloat16 or float16. float64 is copied to float32.
        topk_ids: [T, k], in int32 or int64.
        gate_up_scale, down_scale: As `b_scale` of a grouped `matmul`. None is 1.
        gate_up_global_scale, down_global_scale: float32 factors of the weights, [E] or one value.
            The first may be [E, 2], for the gate rows and the up rows.
        gate_up_bias, down_bias: [E, 2I] and [E, H].
        expert_map: For each id that the router can give, this device's expert or -1.
        activation, alpha, beta, limit, gate_up_order: As in `matmul`.
        a_type: What activations are quantised to: "e4m3", "e5m2" or "e2m1"; or "bf16", for not at
            all. The default is the type of a quantised `x`; or "bf16" beside weights in a block
            format; or else "e4m3".
        batch_invariant: Whether a token's bits must not depend on the other tokens or on their
            number. The default is True if TILEGEMM_BATCH_INVARIANT is 1.
        out: [T, H]. It may be `x` itself, but must not overlap another argument.
        workspace: uint8. If it has fewer than `moe_workspace_size` bytes, the tokens are taken in
            several runs. By default each call allocates one. It must not overlap an argument.
        target: The chip to emulate, or that the GPU must be.
        out_dtype: bfloat16, float16 or float32. The default is that of `x`, or else bfloat16.
        x_scaling, gate_up_scaling, down_scaling: As `b_scaling` of `matmul`.
        gate_up_config, down_config: As `config` of `matmul`, for each of the two products.

    Raises:
        TypeError, ValueError: An argument, which the message names, is not allowed. Nothing has
            been written.
        UnavailableError: A device or a library is missing.
        KernelFault: The emulator found a fault in a kernel.
    """
    named = {
        "x": x, "gate_up": gate_up, "down": down, "topk_weights": topk_weights,
        "topk_ids": topk_ids, "gate_up_scale": gate_up_scale, "down_scale": down_scale,
        "gate_up_bias": gate_up_bias, "down_bias": down_bias, "x_scale": x_scale,
        "expert_map": expert_map, "activation": activation, "alpha": alpha, "beta": beta,
        "limit": limit, "gate_up_order": gate_up_order, "a_type": a_type,
        "batch_invariant": batch_invariant, "out": out, "workspace": workspace, "target": target,
        "out_dtype": out_dtype, "x_scaling": x_scaling, "gate_up_scaling": gate_up_scaling,
        "down_scaling": down_scaling, "gate_up_config": gate_up_config, "down_config": down_config,
        "gate_up_global_scale": gate_up_global_scale, "down_global_scale": down_global_scale,
    }  # fmt: skip
    _prepare(named)
    if HAS_TORCH and (_dispatch.is_traced() or not are_ordinary(named)):
        check_gradients("tilegemm.fused_moe", named)
        if _dispatch.needs_dispatch(list(named.values())):
            return cast("ArrayT", dispatch_layer(named))
    result = run_layer(named)
    if out is not None and not isinstance(out, np.ndarray):
        torch.autograd.graph.increment_version(out)
    return cast("ArrayT", result)


def _describe(named: Named) -> Moe:
    layer = Moe(named)
    if named.get("out") is None:
        layer.assume_out(TYPE_CODES[result_type(named)])
    return layer


def _arguments_of(tensors: tuple[Array, ...], options: Named) -> Named:
    names = ("x", "gate_up", "down", "topk_weights", "topk_ids")
    named = dict(zip(names, tensors, strict=True)) | options
    _prepare(named)
    return named


def moe_workspace_size(
    x: Array, gate_up: Array, down: Array, topk_weights: Array, topk_ids: Array, **options: Any
) -> int:
    """The bytes of workspace that this call of `fused_moe` uses. It loads the kernels."""

    def measure(named: Named) -> int:
        layer = _describe(named)
        if layer.device == _devices.META:
            raise ValueError("x is on the device meta; allowed: the device that will run the layer")
        return layer.workspace_size(_devices.open_device(layer.device, named.get("target")))

    return on_readable(measure, _arguments_of((x, gate_up, down, topk_weights, topk_ids), options))


def precompile_moe(
    x: Array, gate_up: Array, down: Array, topk_weights: Array, topk_ids: Array, **options: Any
) -> None:
    """Puts the kernels of this call of `fused_moe` in the cache on disk.

    It takes meta tensors and needs no GPU. Several threads can compile at once.
    """

    def compile(named: Named) -> None:
        layer = _describe(named)
        layer.precompile(_devices.target_for(layer.device, named.get("target")))

    on_readable(compile, _arguments_of((x, gate_up, down, topk_weights, topk_ids), options))


def warm_up_moe(
    x: Array,
    gate_up: Array,
    down: Array,
    topk_weights: Array,
    topk_ids: Array,
    *,
    max_tokens: int = 16384,
    **options: Any,
) -> int:
    """As `warm_up`, for this call of `fused_moe` with up to `max_tokens` tokens."""
    check_warm_up_limit("max_tokens", max_tokens)

    def load_all(named: Named) -> int:
        layer, target = _describe(named), named.get("target")
        if layer.device == _devices.META:
            return layer.precompile_up_to(_devices.target_for(layer.device, target), max_tokens)
        return layer.warm_up(_devices.open_device(layer.device, target), max_tokens)

    return on_readable(load_all, _arguments_of((x, gate_up, down, topk_weights, topk_ids), options))

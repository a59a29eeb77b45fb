"""FP8 experts and block-scaled linear layers for SGLang. Written for its version 1.0.1.

SGLang's FP8 method takes only its own runners, so the experts are set up for the runner `triton`,
which leaves the weights as they are stored, and ours then takes that runner's place.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Collection
from typing import Any

import torch
from sglang.srt.plugins.hook_registry import HookRegistry, HookType
from sglang.srt.runtime_context import get_exec, get_schedule
from torch import Tensor

from .._matmul import matmul
from .._modules import linear, warm_up_linear
from .._moe import fused_moe
from .._weights import Weight
from ..compat._checks import require_default
from ._engines import projection, warm_up_experts

__all__ = ["register"]

_logger = logging.getLogger(__name__)

_FP8 = "sglang.srt.layers.quantization.fp8"


def _is_invariant() -> bool | None:
    """None leaves it to TILEGEMM_BATCH_INVARIANT."""
    return True if get_exec().deterministic.enable_deterministic_inference else None


def _most_tokens() -> int:
    chunk = get_schedule().chunked_prefill_size or 0
    return int(chunk if chunk > 0 else get_schedule().max_prefill_tokens)


def _activation(config: Any) -> dict[str, Any]:
    """What the Triton runner computes for this MoeRunnerConfig."""
    known = ("silu", "gelu", "gelu_tanh") if config.is_gated else ("relu2",)
    require_default("activation", config.activation, *known)
    if config.activation == "silu" and config.gemm1_alpha is not None:
        require_default("gemm1_beta", config.gemm1_beta, None, 1)
        order = "interleaved" if config.gate_up_interleaved else "halves"
        numbers = {"alpha": config.gemm1_alpha, "limit": config.gemm1_clamp_limit}
        return {"activation": "swiglu_oai", "gate_up_order": order, **numbers}
    # Without an alpha, this limit applies after the activation, and ours apply before it.
    require_default("gemm1_clamp_limit", config.gemm1_clamp_limit, None)
    limit = config.swiglu_limit if config.activation == "silu" else None
    return {"activation": config.activation, "limit": limit}


def _weights(stored: Any) -> dict[str, Any]:
    """From a TritonMoeQuantInfo."""
    first = stored.w13_weight, stored.w13_scale, stored.b13, stored.block_shape
    second = stored.w2_weight, stored.w2_scale, stored.b2, stored.w2_block_shape or first[-1]
    return projection("gate_up", *first) | projection("down", *second)


def _run_experts(options: dict[str, Any], dispatched: Any, stored: Any, config: Any) -> Any:
    from sglang.srt.layers.moe.token_dispatcher.standard import StandardCombineInput

    x, routes = dispatched.hidden_states, dispatched.topk_output
    weights = routes.topk_weights
    if config.routed_scaling_factor not in (None, 1):
        weights = weights * config.routed_scaling_factor
    arguments = {**_weights(stored), **options, "out": x if config.inplace else None}
    return StandardCombineInput(
        fused_moe(x, topk_weights=weights, topk_ids=routes.topk_ids, **arguments)
    )


def _take_experts(result: None, method: Any, layer: Any) -> None:
    """Runs once the weights are loaded. What ours would compute differently stops the load."""
    from sglang.srt.layers.moe.utils import get_moe_a2a_backend

    config, runner = method.moe_runner_config, method.get_moe_runner_backend(layer)
    require_default("for TileGEMM, --moe-runner-backend", runner.value, "triton")
    require_default("for TileGEMM, --moe-a2a-backend", get_moe_a2a_backend().value, "none")
    for name in ("no_combine", "apply_router_weight_on_input"):
        require_default(name, getattr(config, name), False)
    options = _activation(config) | {"batch_invariant": _is_invariant()}
    arguments = _weights(method.get_triton_quant_info(layer)) | options
    warm_up_experts(arguments, config.params_dtype, config.top_k, _most_tokens())
    method.runner.fused_func = functools.partial(_run_experts, options)


def _run_linear(
    input: Tensor,
    weight: Tensor,
    block_size: list[int],
    weight_scale: Tensor,
    input_scale: Tensor | None = None,
    bias: Tensor | None = None,
    **options: Any,
) -> Tensor:
    if input_scale is None:
        return linear(input, Weight(weight, weight_scale, "128x128"), bias, **options)
    options |= {"a_scaling": "1x128", "b_scaling": "128x128"}
    y: Tensor = matmul(
        input.flatten(0, -2), weight, input_scale, weight_scale, bias=bias, **options
    )
    return y.view(*input.shape[:-1], weight.shape[0])


def _take_linear(load: Any, method: Any, layer: Any) -> None:
    """Wraps SGLang's work on the loaded weights, which it lays out for the chosen function."""
    from sglang.srt.layers.quantization import fp8

    is_ours = list(method.weight_block_size or ()) == [128, 128]
    if not is_ours or method.use_mxfp8 or method.use_marlin:
        _logger.warning("A linear layer stays on SGLang's kernels, as its blocks are not 128x128")
        return load(method, layer)  # type: ignore[no-any-return]
    # aiter's norms write their scales transposed, which no shape or stride shows.
    require_default("for TileGEMM's linear layers, SGLANG_USE_AITER", bool(fp8._use_aiter), False)
    method.w8a8_block_fp8_linear, method.block_fp8_as_mxfp8 = _run_linear, False
    load(method, layer)
    layer.small_m_w8a16 = False
    weight = Weight(layer.weight, layer.weight_scale_inv, "128x128")
    bias, dtype = getattr(layer, "bias", None), getattr(layer, "orig_dtype", torch.bfloat16)
    is_invariant = _is_invariant()
    warm_up_linear(weight, bias, dtype, _most_tokens(), batch_invariant=is_invariant)
    method.w8a8_block_fp8_linear = functools.partial(_run_linear, batch_invariant=is_invariant)


def register(parts: Collection[str] = ("experts", "linear")) -> None:
    """Registers the hooks, which SGLang then applies. The plugin's entry point calls this."""
    if "experts" in parts:
        place = f"{_FP8}.Fp8MoEMethod.process_weights_after_loading"
        HookRegistry.register(place, _take_experts, HookType.AFTER)
    if "linear" in parts:
        place = f"{_FP8}.Fp8LinearMethod.process_weights_after_loading"
        HookRegistry.register(place, _take_linear, HookType.AROUND)

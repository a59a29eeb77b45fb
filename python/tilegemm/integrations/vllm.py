"""FP8 experts and block-scaled linear layers for vLLM. Written for its version 0.36.0."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from vllm import envs
from vllm.config import SchedulerConfig, get_current_vllm_config_or_none
from vllm.model_executor.kernels import linear as linear_kernels
from vllm.model_executor.kernels.linear.fp8.block_base import Fp8BlockLinearKernel
from vllm.model_executor.layers.fused_moe import modular_kernel
from vllm.model_executor.layers.fused_moe.topk_weight_and_reduce import TopKWeightAndReduceNoOP
from vllm.platforms import current_platform

from .._matmul import matmul
from .._modules import linear, warm_up_linear
from .._moe import fused_moe
from .._weights import Weight
from ._engines import SCALINGS, has_chip, projection, warm_up_experts
from ._plugins import SWITCH

__all__ = ["TileGemmExperts", "TileGemmLinearKernel", "register"]

_logger = logging.getLogger("vllm.tilegemm")

# By the value of vLLM's MoEActivation: our options, and the parameters that it takes from a model.
_ACTIVATIONS: dict[str, tuple[dict[str, str], tuple[str, ...]]] = {
    "silu": ({"activation": "silu"}, ("limit",)),
    "gelu": ({"activation": "gelu"}, ()),
    "gelu_tanh": ({"activation": "gelu_tanh"}, ()),
    "swigluoai": ({"activation": "swiglu_oai", "gate_up_order": "interleaved"}, ()),
    "swigluoai_uninterleave": ({"activation": "swiglu_oai"}, ("alpha", "beta", "limit")),
    "relu2_no_mul": ({"activation": "relu2"}, ()),
}


def _is_plain_e4m3(key: Any) -> bool:
    return key is not None and key.dtype == torch.float8_e4m3fn and key.scale2 is None


def _is_invariant() -> bool | None:
    """None leaves it to TILEGEMM_BATCH_INVARIANT."""
    return True if envs.VLLM_BATCH_INVARIANT else None


def _most_tokens() -> int:
    config = get_current_vllm_config_or_none()
    most = config and config.scheduler_config.max_num_batched_tokens
    return int(most or SchedulerConfig.DEFAULT_MAX_NUM_BATCHED_TOKENS)


class TileGemmExperts(modular_kernel.FusedMoEExpertsModular):  # type: ignore[misc]
    """The backend `--moe-backend tilegemm`. It quantises each token itself, and sums its slots."""

    expects_unquantized_inputs = True

    @staticmethod
    def activation_format() -> Any:
        """Rows whose ids are all -1 may hold anything."""
        return modular_kernel.FusedMoEActivationFormat.PaddedStandard

    @staticmethod
    def _supports_current_device() -> bool:
        return has_chip()

    @staticmethod
    def _supports_no_act_and_mul() -> bool:
        return True

    @staticmethod
    def _supports_quant_scheme(weight_key: Any, activation_key: Any) -> bool:
        if not (_is_plain_e4m3(weight_key) and _is_plain_e4m3(activation_key)):
            return False
        block = weight_key.scale.group_shape
        return tuple(block) in SCALINGS or block.is_per_tensor() or block.is_per_channel()

    @staticmethod
    def _supports_activation(activation: Any) -> bool:
        return activation.value in _ACTIVATIONS

    @staticmethod
    def _supports_parallel_config(moe_parallel_config: Any) -> bool:
        return True

    @staticmethod
    def _supports_shape(hidden_dim: int) -> bool:
        return hidden_dim % 16 == 0

    @staticmethod
    def _supports_expert_bias() -> bool:
        return True

    @staticmethod
    def _supports_batch_invariance() -> bool:
        return True

    def finalize_weight_and_reduce_impl(self) -> Any:
        return TopKWeightAndReduceNoOP()

    def workspace_shapes(self, M: int, N: int, K: int, *others: Any) -> Any:
        """`fused_moe` takes its workspace from torch's allocator, where vLLM's profile sees it."""
        return (0,), (0,), (M, K)

    def _arguments(
        self, w1: Tensor, w2: Tensor, activation: Any, expert_map: Any
    ) -> dict[str, Any]:
        if self.post_gemm2_hook is not None:
            raise NotImplementedError("the model has a post_gemm2_hook; supported: none")
        options, taken = _ACTIVATIONS[activation.value]
        given = self.activation_config
        numbers = {"alpha": given.alpha, "beta": given.beta, "limit": given.clamp_limit}
        arguments: dict[str, Any] = {**options, **{name: numbers[name] for name in taken}}
        arguments |= projection("gate_up", w1, self.w1_scale, self.w1_bias, self.block_shape)
        arguments |= projection("down", w2, self.w2_scale, self.w2_bias, self.block_shape)
        return arguments | {"expert_map": expert_map, "batch_invariant": _is_invariant()}

    def process_weights_after_loading(self, layer: Any) -> None:
        """Refuses a layer that cannot run, and compiles its kernels."""
        config, expert_map = self.moe_config, getattr(layer, "expert_map", None)
        arguments = self._arguments(
            layer.w13_weight, layer.w2_weight, config.activation, expert_map
        )
        warm_up_experts(arguments, config.in_dtype, config.experts_per_token, _most_tokens())

    def apply(
        self,
        output: Tensor,
        hidden_states: Tensor,
        w1: Tensor,
        w2: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        activation: Any,
        global_num_experts: int,
        expert_map: Tensor | None,
        a1q_scale: Tensor | None,
        a2_scale: Tensor | None,
        workspace13: Tensor,
        workspace2: Tensor,
        expert_tokens_meta: Any,
        apply_router_weight_on_input: bool,
    ) -> None:
        # In that mode, vLLM has multiplied the tokens by their weights already.
        weights = torch.ones_like(topk_weights) if apply_router_weight_on_input else topk_weights
        ids = topk_ids.view(torch.int32) if topk_ids.dtype == torch.uint32 else topk_ids
        arguments = self._arguments(w1, w2, activation, expert_map)
        arguments |= {"x_scale": a1q_scale, "out": output}
        fused_moe(hidden_states, topk_weights=weights, topk_ids=ids, **arguments)


class TileGemmLinearKernel(Fp8BlockLinearKernel):  # type: ignore[misc]
    """E4M3 weights in blocks of 128x128."""

    _is_invariant: bool | None = None

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        return cls._answer(has_chip(), "the GPU is none of gfx950, gfx1250 and sm_90a")

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        key = config.weight_quant_key
        is_ours = _is_plain_e4m3(key) and tuple(key.scale.group_shape) == (128, 128)
        return cls._answer(is_ours, f"the weights are {key}; supported: E4M3 in blocks of 128x128")

    @staticmethod
    def _answer(is_able: bool, obstacle: str) -> tuple[bool, str | None]:
        if not is_able:  # vLLM then takes its next kernel without a word.
            _logger.warning("A linear layer stays on vLLM's kernels, as %s", obstacle)
        return is_able, None if is_able else obstacle

    def _weight(self, layer: Any) -> Weight:
        parameters = self._get_layer_params(layer)
        return Weight(parameters.weight, parameters.block_scale, "128x128")

    def process_weights_after_loading(self, layer: Any) -> None:
        """The weights stay as they were loaded."""
        weight, bias = self._weight(layer), getattr(layer, "bias", None)
        self._is_invariant = _is_invariant()
        dtype = self.config.out_dtype
        warm_up_linear(weight, bias, dtype, _most_tokens(), batch_invariant=self._is_invariant)

    def apply_weights(self, layer: Any, x: Any, bias: Tensor | None = None, **others: Any) -> Any:
        if not isinstance(x, Tensor):  # The op before this one has quantised it.
            return super().apply_weights(layer, x, bias, **others)
        y = linear(x, self._weight(layer), bias, batch_invariant=self._is_invariant)
        return y.to(self.config.out_dtype)

    def apply_block_scaled_mm(self, A: Tensor, B: Tensor, As: Tensor, Bs: Tensor) -> Tensor:
        options: dict[str, Any] = {
            "out_dtype": self.config.out_dtype,
            "batch_invariant": self._is_invariant,
        }
        result: Tensor = matmul(A, B, As, Bs, a_scaling="1x128", b_scaling="128x128", **options)
        return result


def register(parts: Collection[str] = ("experts", "linear")) -> None:
    """Puts ours before vLLM's own kernels. The plugin's entry point calls this."""
    # vLLM keys its compiled graphs by these, and would otherwise reuse one that has other kernels.
    envs.environment_variables[SWITCH] = lambda: os.environ.get(SWITCH)
    if "experts" in parts:
        backends = {"tilegemm": TileGemmExperts, **current_platform.get_moe_backends()}
        type(current_platform).get_moe_backends = classmethod(lambda cls: backends)
    if "linear" in parts:
        # register_linear_kernel would append, behind kernels that take every layer.
        kernels = linear_kernels._POSSIBLE_FP8_BLOCK_KERNELS.setdefault(current_platform._enum, [])
        if TileGemmLinearKernel not in kernels:
            kernels.insert(0, TileGemmLinearKernel)

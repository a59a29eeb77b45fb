"""The fused expert layers of the serving engines, on the tensors that ours takes."""

import functools
import importlib.util
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import torch

from h100.layers import Layer
from h100.problems import BLOCK, Tensors

Run = Callable[[], torch.Tensor]


def _operands(t: Tensors) -> list[torch.Tensor]:
    return [t[name] for name in ("x", "gate_up", "down", "topk_weights", "topk_ids")]


def _vllm_recipe(t: Tensors) -> Any:
    from vllm.model_executor.layers.fused_moe.config import fp8_w8a8_moe_quant_config

    return fp8_w8a8_moe_quant_config(t["gate_up_scale"], t["down_scale"], block_shape=[BLOCK] * 2)


def _vllm(layer: Layer, t: Tensors) -> Run:
    from vllm.model_executor.layers.fused_moe.fused_moe import fused_experts

    return functools.partial(fused_experts, *_operands(t), quant_config=_vllm_recipe(t))


def _deep_gemm(layer: Layer, t: Tensors) -> Run:
    """DeepGEMM has no whole layer for Hopper, so this is the one that vLLM builds around it."""
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.layers.fused_moe import config, modular_kernel
    from vllm.model_executor.layers.fused_moe.activation import MoEActivation
    from vllm.model_executor.layers.fused_moe.experts.deep_gemm_moe import DeepGemmExperts
    from vllm.model_executor.layers.fused_moe.prepare_finalize import no_dp_ep
    from vllm.v1.worker.workspace import init_workspace_manager

    init_workspace_manager(t["x"].device)
    with set_current_vllm_config(VllmConfig()):
        described = config.FusedMoEConfig(
            num_experts=layer.experts,
            experts_per_token=layer.top_k,
            hidden_dim=layer.hidden,
            intermediate_size=layer.intermediate,
            num_local_experts=layer.experts,
            num_logical_experts=layer.experts,
            activation=MoEActivation.SILU,
            device=t["x"].device,
            routing_method=config.RoutingMethodType.TopK,
            moe_parallel_config=config.FusedMoEParallelConfig.make_no_parallel(),
            in_dtype=t["x"].dtype,
        )
        kernel = modular_kernel.FusedMoEKernel(
            no_dp_ep.MoEPrepareAndFinalizeNoDPEPModular(),
            DeepGemmExperts(described, _vllm_recipe(t)),
        )
    options = MoEActivation.SILU, layer.experts, None, False
    return functools.partial(kernel.apply, *_operands(t), *options)


@functools.cache
def _start_sglang() -> None:
    """Its layer reads the server's settings and process groups, even on one GPU."""
    from sglang.srt.distributed import parallel_state
    from sglang.srt.runtime_context import SpawnRanks, publish
    from sglang.srt.server_args import ServerArgs

    publish(ServerArgs(model_path="dummy"), role="test", ranks=SpawnRanks(world_rank=0))
    meeting = f"file://{tempfile.mkdtemp()}/meet"
    parallel_state.init_distributed_environment(
        world_size=1, rank=0, local_rank=0, backend="gloo", distributed_init_method=meeting
    )
    parallel_state.initialize_model_parallel(backend="gloo")


def _sglang(layer: Layer, t: Tensors) -> Run:
    from sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe import fused_experts_impl

    _start_sglang()
    scales = {"w1_scale": t["gate_up_scale"], "w2_scale": t["down_scale"]}
    options = {"use_fp8_w8a8": True, "block_shape": [BLOCK] * 2, "filter_expert": False}
    return functools.partial(fused_experts_impl, *_operands(t), **scales, **options)


# The packages that each needs, and what prepares its layer.
_RIVALS = {
    "vLLM": (["vllm"], _vllm),
    "DeepGEMM": (["vllm", "deep_gemm"], _deep_gemm),
    "SGLang": (["sglang"], _sglang),
}


def installed_rivals() -> dict[str, Callable[[Layer, Tensors], Run]]:
    found: dict[str, Callable[[Layer, Tensors], Run]] = {}
    for name, (packages, prepare) in _RIVALS.items():
        if missing := [package for package in packages if not importlib.util.find_spec(package)]:
            print(f"{name} is not timed, for lack of {' and '.join(missing)}", file=sys.stderr)
        else:
            found[name] = prepare
    return found

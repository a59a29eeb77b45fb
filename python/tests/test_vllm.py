"""The plugin inside vLLM's own classes, on the emulator. It runs where vLLM is installed."""

import types

import pytest
import torch
from foreign import offer_entry_points
from layers import (
    EXPERTS,
    HIDDEN,
    INNER,
    MANY,
    TOP_K,
    assert_near,
    expected_of,
    make_layer,
    make_routes,
    swiglu,
)
from reference import same_bytes, values

import tilegemm

pytest.importorskip("vllm")

from vllm import config, envs, plugins
from vllm.model_executor.kernels.linear import init_fp8_linear_kernel
from vllm.model_executor.layers.fused_moe import config as moe_config
from vllm.model_executor.layers.fused_moe.activation import MoEActivation
from vllm.model_executor.layers.fused_moe.oracle import fp8 as oracle
from vllm.model_executor.layers.quantization.utils import quant_utils as keys
from vllm.v1.worker.workspace import init_workspace_manager

from tilegemm.integrations import vllm as ours

RECIPES = {
    "128x128": (keys.kFp8Static128BlockSym, keys.kFp8Dynamic128Sym),
    "tensor": (keys.kFp8StaticTensorSym, keys.kFp8DynamicTensorSym),
}


@pytest.fixture(autouse=True, scope="module")
def engine(tmp_path_factory):
    """vLLM finds the plugin by its entry point. The emulator stands in for a GPU."""
    offer_entry_points(folder := tmp_path_factory.mktemp("site"))
    scheduler = config.SchedulerConfig.default_factory(
        max_num_batched_tokens=4, max_num_seqs=4, max_model_len=4
    )
    settings = config.VllmConfig(
        device_config=config.DeviceConfig("cpu"), scheduler_config=scheduler
    )
    with pytest.MonkeyPatch.context() as patch, config.set_current_vllm_config(settings):
        patch.syspath_prepend(folder)
        patch.setenv("TILEGEMM_SERVING", "1")
        patch.setattr(ours, "has_chip", lambda: True)
        patch.setattr(plugins, "plugins_loaded", False)
        plugins.load_general_plugins()
        init_workspace_manager(torch.device("cpu"))
        yield


def load_experts(layer, scaling="128x128", activation=MoEActivation.SILU, limit=None):
    """The steps of vLLM's Fp8MoEMethod."""
    described = moe_config.FusedMoEConfig(
        num_experts=EXPERTS, experts_per_token=TOP_K, hidden_dim=HIDDEN, intermediate_size=INNER,
        num_local_experts=EXPERTS, num_logical_experts=EXPERTS, activation=activation, device="cpu",
        routing_method=moe_config.RoutingMethodType.TopK, in_dtype=torch.bfloat16,
        moe_parallel_config=moe_config.FusedMoEParallelConfig.make_no_parallel(),
        moe_backend="tilegemm", swiglu_limit=limit,
    )  # fmt: skip
    backend, experts = oracle.select_fp8_moe_backend(described, *RECIPES[scaling])
    assert experts is ours.TileGemmExperts
    scales = [layer[name] for name in ("gate_up_scale", "down_scale")]
    block = [128, 128] if scaling == "128x128" else None
    scales = scales if block else [scale.flatten() for scale in scales]
    recipe = oracle.make_fp8_moe_quant_config(backend, *scales, None, None, block_shape=block)
    kernel = oracle.make_fp8_moe_kernel(
        moe_quant_config=recipe, moe_config=described, fp8_backend=backend, experts_cls=experts
    )
    weights = {"w13_weight": layer["gate_up"], "w2_weight": layer["down"]}
    stored = types.SimpleNamespace(**weights, expert_map=layer.get("expert_map"))
    kernel.fused_experts.process_weights_after_loading(stored)

    def run(rows=slice(None)):
        x, *routes = (layer[name][rows] for name in ("x", "topk_weights", "topk_ids"))
        return kernel.apply(x, *weights.values(), *routes, activation, -1, stored.expert_map, False)

    return run


@pytest.mark.parametrize("scaling", RECIPES)
def test_experts(scaling):
    layer = make_layer(MANY, scaling)
    assert_near(load_experts(layer, scaling)(), expected_of(layer, scaling))


def test_expert_parallel_with_a_limit():
    layer = make_layer(MANY) | make_routes(MANY, 6)
    layer["expert_map"] = torch.tensor([-1, -1, 0, 1, 2, 3], dtype=torch.int32)

    def clamped(sums):
        gate, up = sums.chunk(2, -1)
        return swiglu(torch.cat([gate.clamp(max=1), up.clamp(-1, 1)], -1))

    assert_near(load_experts(layer, limit=1)(), expected_of(layer, activate=clamped))


def test_an_unknown_activation_is_refused_at_load():
    with pytest.raises(ValueError, match="SWIGLUSTEP"):
        load_experts(make_layer(1), activation=MoEActivation.SWIGLUSTEP)


def load_linear():
    layer = torch.nn.Module()
    layer.weight, layer.weight_scale_inv = tilegemm.quantize(torch.randn(128, HIDDEN), "128x128")
    kernel = init_fp8_linear_kernel(*RECIPES["128x128"][::-1], *[torch.bfloat16] * 2, (128, HIDDEN))
    assert isinstance(kernel, ours.TileGemmLinearKernel)
    kernel.process_weights_after_loading(layer)
    return kernel, layer


def test_linear_and_its_warm_up(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    (kernel, layer), x = load_linear(), torch.randn(4, HIDDEN).bfloat16()
    compiled = set(tmp_path.rglob("*"))
    expected = x.double() @ values(layer.weight, layer.weight_scale_inv, (128, 128)).T
    assert_near(kernel.apply_weights(layer, x), expected, 0.05)
    assert compiled and compiled == set(tmp_path.rglob("*"))
    a, a_scale = tilegemm.quantize(x, "1x128")
    found = kernel.apply_block_scaled_mm(a, layer.weight, a_scale, layer.weight_scale_inv)
    assert_near(found, expected, 0.05)


def test_the_batch_invariant_switch(monkeypatch):
    monkeypatch.setattr(envs, "VLLM_BATCH_INVARIANT", True)
    run = load_experts(make_layer(MANY))
    assert same_bytes(run(slice(3, 4)), run()[3:4])
    assert load_linear()[0]._is_invariant


def test_compiled_graphs_are_keyed_by_our_switch():
    assert envs.compile_factors()["TILEGEMM_SERVING"] == "1"

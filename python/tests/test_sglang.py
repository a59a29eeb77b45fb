"""The plugin inside SGLang's own layers, on the emulator. It runs where SGLang is installed."""

import pytest
import torch
from foreign import offer_entry_points
from layers import EXPERTS, HIDDEN, INNER, MANY, TOP_K, assert_near, expected_of, make_layer
from reference import same_bytes, values

import tilegemm

pytest.importorskip("sglang")

from sglang.srt import plugins, runtime_context
from sglang.srt.distributed import parallel_state
from sglang.srt.layers.linear import ReplicatedLinear
from sglang.srt.layers.moe.fused_moe_triton.layer import FusedMoE
from sglang.srt.layers.moe.token_dispatcher.standard import StandardDispatchOutput
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.layers.quantization.fp8 import Fp8Config
from sglang.srt.server_args import ServerArgs

STORED = {
    "w13_weight": "gate_up",
    "w13_weight_scale_inv": "gate_up_scale",
    "w2_weight": "down",
    "w2_weight_scale_inv": "down_scale",
}


@pytest.fixture(autouse=True, scope="module")
def engine(tmp_path_factory):
    """SGLang finds the plugin by its entry point."""
    offer_entry_points(folder := tmp_path_factory.mktemp("site"))
    arguments = ServerArgs(model_path="dummy", chunked_prefill_size=4, device="cpu")
    runtime_context.publish(arguments, role="test", ranks=runtime_context.SpawnRanks(world_rank=0))
    meeting = {"distributed_init_method": f"file://{folder}/meet", "backend": "gloo"}
    parallel_state.init_distributed_environment(world_size=1, rank=0, local_rank=0, **meeting)
    parallel_state.initialize_model_parallel(backend="gloo")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("TILEGEMM_SERVING", "1")
        patch.setattr(plugins, "_plugins_loaded", False)
        plugins.load_plugins()
        yield
    parallel_state.destroy_model_parallel()
    parallel_state.destroy_distributed_environment()


def common_options():
    recipe = Fp8Config(is_checkpoint_fp8_serialized=True, weight_block_size=[128, 128])
    return {"quant_config": recipe, "params_dtype": torch.bfloat16}


def load_experts(layer, **options):
    sizes = {"num_experts": EXPERTS, "hidden_size": HIDDEN, "intermediate_size": INNER}
    module = FusedMoE(**sizes, layer_id=0, top_k=TOP_K, **common_options(), **options)
    for theirs, name in STORED.items():
        getattr(module, theirs).data.copy_(layer[name])
    module.quant_method.process_weights_after_loading(module)

    def run(x, rows=slice(None)):
        routes = StandardTopKOutput(
            layer["topk_weights"][rows], layer["topk_ids"][rows].int(), None
        )
        dispatched = StandardDispatchOutput(x, None, routes)
        return module.quant_method.apply(module, dispatched).hidden_states

    return run


@pytest.mark.parametrize("inplace", [False, True])
def test_experts(inplace):
    layer = make_layer(MANY)
    x, expected = layer["x"], 2.5 * expected_of(layer)
    result = load_experts(layer, inplace=inplace, routed_scaling_factor=2.5)(x)
    assert_near(result, expected)
    assert (result is x) == inplace


@pytest.mark.parametrize(
    "options", [{"gemm1_clamp_limit": 7.0}, {"no_combine": True, "inplace": False}]
)
def test_what_ours_would_compute_differently_is_refused_at_load(options):
    with pytest.raises(NotImplementedError, match=f"^{next(iter(options))}"):
        load_experts(make_layer(1), **options)


def load_linear():
    module = ReplicatedLinear(HIDDEN, 128, bias=False, **common_options())
    data, scale = tilegemm.quantize(torch.randn(128, HIDDEN), "128x128")
    module.weight.data.copy_(data)
    module.weight_scale_inv.data.copy_(scale)
    module.quant_method.process_weights_after_loading(module)
    return module, values(data, scale, (128, 128))


def test_linear():
    (module, weight), x = load_linear(), torch.randn(4, HIDDEN).bfloat16()
    assert_near(module(x)[0], x.double() @ weight.T, 0.05)
    assert same_bytes(
        module.quant_method.apply(module, tilegemm.quantize(x, "1x128")), module(x)[0]
    )


def test_the_deterministic_switch():
    with runtime_context.get_exec().deterministic.override(enable_deterministic_inference=True):
        layer = make_layer(MANY)
        run, (linear, _) = load_experts(layer, inplace=False), load_linear()
    assert same_bytes(run(layer["x"][3:4], slice(3, 4)), run(layer["x"])[3:4])
    assert linear.quant_method.w8a8_block_fp8_linear.keywords["batch_invariant"]

"""tilegemm.fused_moe: what it takes, and how it behaves under tracers and graphs."""

import pytest
import torch
from layers import (
    EXPERTS,
    FEW,
    HIDDEN,
    INNER,
    MANY,
    assert_near,
    expected_of,
    make_layer,
    make_routes,
    on,
)
from reference import DEVICES, needs_gpu, same_bytes, to_numpy
from torch._dynamo.testing import CompileCounterWithBackend

import tilegemm
from tilegemm import fused_moe

each_device = pytest.mark.parametrize("device", DEVICES)
each_path = pytest.mark.parametrize("tokens", [FEW, MANY])


@each_device
@pytest.mark.parametrize("tokens", [0, FEW, MANY])
def test_the_result_is_the_same_in_place(tokens, device):
    layer = on(device, make_layer(tokens))
    result = fused_moe(**layer)
    assert result.dtype == torch.bfloat16
    assert_near(result, expected_of(layer))
    version = layer["x"]._version
    assert fused_moe(**layer, out=layer["x"]) is layer["x"]
    assert same_bytes(layer["x"], result) and layer["x"]._version > version


def test_numpy_arrays_give_the_bits_of_tensors():
    layer = make_layer(MANY)
    result = fused_moe(**{name: to_numpy(x) for name, x in layer.items()})
    assert result.dtype.name == "bfloat16"
    assert result.tobytes() == to_numpy(fused_moe(**layer)).tobytes()


@each_device
def test_every_option_reaches_the_kernels(device):
    layer = make_layer(MANY) | make_routes(MANY, 2 * EXPERTS)
    layer["x"], layer["x_scale"] = tilegemm.quantize(layer["x"], "1x128")
    layer["expert_map"] = torch.tensor([-1, 3, 0, -1, 2, -1, 1, -1])
    layer["gate_up_bias"] = torch.randn(EXPERTS, 2 * INNER)
    layer["down_bias"] = torch.randn(EXPERTS, HIDDEN)
    layer["topk_ids"], layer["topk_weights"] = layer["topk_ids"].int(), layer["topk_weights"].half()

    def activate(sums):
        gate, up = sums[:, ::2].clamp(max=1), sums[:, 1::2].clamp(-1, 1)
        return gate * torch.sigmoid(3 * gate) * (up + 2)

    options = {"activation": "swiglu_oai", "alpha": 3, "beta": 2, "limit": 1}
    options |= {"x_scaling": "1x128", "gate_up_scaling": "128x128", "down_scaling": "128x128"}
    result = fused_moe(
        **on(device, layer), **options, gate_up_order="interleaved", out_dtype=torch.float32
    )
    assert result.dtype == torch.float32
    assert_near(result, expected_of(layer, activate=activate), 0.05)


@each_path
def test_shuffled_weights(tokens):
    layer = make_layer(tokens)
    shuffled = {name: tilegemm.shuffle_weight(layer[name]) for name in ("gate_up", "down")}
    assert_near(fused_moe(**layer | shuffled), expected_of(layer))


def test_inputs_that_no_kernel_can_read_are_copied():
    layer = make_layer(MANY)
    odd = {name: layer[name].mT.contiguous().mT for name in ("x", "topk_ids", "topk_weights")}
    odd["down"] = torch.cat([layer["down"].flatten()[:1], layer["down"].flatten()])[1:]
    odd["down"] = odd["down"].view_as(layer["down"])
    assert same_bytes(fused_moe(**layer | odd), fused_moe(**layer))


@each_path
def test_rows_that_overlap_or_lie_far_apart_are_copied(tokens):
    layer = make_layer(tokens)
    odd = {name: layer[name][:1].expand_as(layer[name]) for name in ("topk_ids", "topk_weights")}
    odd["x"] = layer["x"].new_empty(tokens, 2**13 + 1, HIDDEN)[:, -1].copy_(layer["x"])
    dense = {name: tensor.contiguous() for name, tensor in odd.items()}
    assert same_bytes(fused_moe(**layer | odd), fused_moe(**layer | dense))


def test_out_may_share_its_rows_with_the_routers_weights():
    layer = make_layer(MANY)
    weights = layer["topk_weights"].bfloat16()
    expected = fused_moe(**layer | {"topk_weights": weights})
    rows = torch.zeros(MANY, HIDDEN + 8, dtype=torch.bfloat16)
    layer["topk_weights"] = rows[:, HIDDEN : HIDDEN + weights.shape[1]].copy_(weights)
    assert same_bytes(fused_moe(**layer, out=rows[:, :HIDDEN]).contiguous(), expected)


@pytest.mark.parametrize("name", ["x", "out", "topk_weights"])
def test_a_workspace_that_holds_an_argument_is_refused(name):
    layer = make_layer(MANY)
    layer["out"] = torch.zeros_like(layer["x"])
    workspace, held = torch.zeros(2**22, dtype=torch.uint8), layer[name]
    layer[name] = workspace[: held.nbytes].view(held.dtype).view(held.shape).copy_(held)
    with pytest.raises(ValueError, match=f"the workspace overlaps {name}; allowed: memory of its"):
        fused_moe(**layer, workspace=workspace)


def test_the_routers_weights_may_be_float64():
    layer = make_layer(FEW)
    wide = {"topk_weights": layer["topk_weights"].double()}
    assert same_bytes(fused_moe(**layer | wide), fused_moe(**layer))


@each_device
@each_path
def test_garbage_ids_and_nan_padding_are_skipped(tokens, device):
    layer = make_layer(tokens)
    # The last is a valid id in its low 32 bits.
    garbage = torch.tensor([-1, EXPERTS, 2**31 - 1, -(2**31), -(2**63), 2**32 + 1])
    is_hole = torch.rand(layer["topk_ids"].shape) < 0.3
    is_hole[0, 0], is_hole[0, 1], is_hole[1::4] = False, True, True
    holes = int(is_hole.sum())
    layer["topk_ids"][is_hole] = garbage.flip(0).repeat(holes)[:holes]
    layer["topk_weights"][is_hole], layer["x"][1::4] = torch.nan, torch.nan
    layer = on(device, layer)
    assert_near(fused_moe(**layer, out=torch.full_like(layer["x"], 7)), expected_of(layer))


@each_device
def test_a_token_does_not_depend_on_its_batch_on_request(device):
    layer = on(device, make_layer(MANY))
    some = {name: layer[name][3:4].clone() for name in ("x", "topk_weights", "topk_ids")}
    alone, among = (fused_moe(**each, batch_invariant=True) for each in (layer | some, layer))
    assert same_bytes(alone, among[3:4])


@each_device
def test_a_small_workspace_is_a_cap(device):
    layer = on(device, make_layer(300))
    wanted = tilegemm.moe_workspace_size(**layer)
    memory = torch.full((wanted,), 255, dtype=torch.uint8, device=device)
    workspace = memory[: wanted * 2 // 3]
    assert tilegemm.moe_workspace_size(**layer, workspace=workspace) <= len(workspace)
    assert_near(fused_moe(**layer, workspace=workspace), expected_of(layer))
    assert memory[len(workspace) :].eq(255).all()


@each_device
@pytest.mark.parametrize("tokens", [1024, 5000])
def test_the_workspace_is_little_more_than_the_tensors_between_the_products(tokens, device):
    layer = on(device, make_layer(tokens))
    routes = layer["topk_ids"].numel()
    quantised = (tokens * HIDDEN + routes * INNER) * (1 + 4 / 128)
    assert 0 < tilegemm.moe_workspace_size(**layer) <= 1.25 * (routes * HIDDEN * 2 + quantised)


MISTAKES = {
    "x": lambda layer: layer["x"].float(),
    "gate_up": lambda layer: layer["gate_up"].bfloat16(),
    "down": lambda layer: layer["down"][:, :128],
    "down_scale": lambda layer: torch.ones(EXPERTS, 3, 5),
    "down_bias": lambda layer: torch.ones(EXPERTS, 3),
    "topk_ids": lambda layer: layer["topk_ids"].to("meta"),
    "topk_weights": lambda layer: layer["topk_weights"][1:],
    "expert_map": lambda layer: [0, 1],
    "activation": lambda layer: "tanh",
    "a_type": lambda layer: "int8",
    "limit": lambda layer: torch.tensor(1.0),
    "batch_invariant": lambda layer: 1,
    "workspace": lambda layer: torch.empty(16, dtype=torch.uint8),
    "out_dtype": lambda layer: torch.float16,
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_leaves_out_as_it_was(name):
    layer = make_layer(MANY)
    out = torch.full_like(layer["x"], 7)
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        fused_moe(**layer | {name: MISTAKES[name](layer)}, out=out)
    assert out.eq(7).all()


def test_a_missing_tensor_and_an_unknown_keyword_are_named():
    layer = make_layer(MANY)
    with pytest.raises((TypeError, ValueError), match="topk_ids"):
        fused_moe(**layer | {"topk_ids": None})
    with pytest.raises(TypeError, match=r"^w1_scale is given"):
        tilegemm.moe_workspace_size(**layer, w1_scale=None)


def test_meta_tensors_are_checked_and_compiled(tmp_path, monkeypatch):
    layer = on("meta", make_layer(FEW))
    assert fused_moe(**layer).shape == (FEW, HIDDEN)
    with pytest.raises(ValueError, match="topk_weights"):
        fused_moe(**layer | {"topk_weights": layer["topk_weights"][1:]})
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    tilegemm.precompile_moe(**layer, target="sm_90a")
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) >= 2


def test_a_lost_gradient_is_reported():
    layer = make_layer(FEW)
    layer["topk_weights"].requires_grad_()
    with pytest.warns(tilegemm.GradientWarning, match="^topk_weights requires grad"):
        fused_moe(**layer)


@each_device
@pytest.mark.parametrize("in_place", [False, True])
def test_one_compiled_graph_serves_any_number_of_tokens(in_place, device):
    def run(layer):
        return fused_moe(**layer, out=layer["x"] if in_place else None) + 1

    torch.compiler.reset()
    backend = CompileCounterWithBackend("aot_eager" if device == "cpu" else "inductor")
    compiled = torch.compile(run, backend=backend, fullgraph=True, dynamic=True)
    for tokens in (MANY, 3, MANY + 1):
        layer = on(device, make_layer(tokens))
        copy = layer | {"x": layer["x"].clone()}
        assert same_bytes(compiled(copy), run(layer)) and same_bytes(copy["x"], layer["x"])
    assert backend.frame_count == 1


@each_device
@each_path
def test_torch_only_allocates(tokens, device):
    layer = on(device, make_layer(tokens))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fused_moe(**layer)
    ops = [event.name for event in profile.events() if event.name.startswith("aten::")]
    assert ops == ["aten::empty"] * (1 if device == "cpu" else 2)


@needs_gpu
@pytest.mark.parametrize("tokens", [FEW, 300])
def test_a_graph_follows_new_routing(tokens):
    layer = on("cuda", make_layer(tokens))
    fused_moe(**layer)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = fused_moe(**layer)
    ids = layer["topk_ids"]
    for routing in (torch.zeros_like(ids), ids - 1, ids * 0 - 1, (ids + 1) % EXPERTS):
        ids.copy_(routing)
        layer["x"].normal_()
        graph.replay()
        assert_near(out, expected_of(layer))


@needs_gpu
@pytest.mark.parametrize("tokens", [FEW, 1000])
def test_a_thousand_runs_give_the_same_bits(tokens):
    layer = on("cuda", make_layer(tokens, hidden=1024, inner=256, experts=16, top_k=4))
    workspace = torch.empty(tilegemm.moe_workspace_size(**layer), dtype=torch.uint8, device="cuda")
    first = fused_moe(**layer)
    assert_near(first, expected_of(layer))
    differences = torch.zeros((), dtype=torch.int64, device="cuda")
    for _ in range(1000):
        again = fused_moe(**layer, workspace=workspace.random_())
        differences += (again.view(torch.int16) != first.view(torch.int16)).sum()
    assert differences == 0


@needs_gpu
@pytest.mark.parametrize(("tokens", "most"), [(1, 3), (MANY, 5), (20000, 5)])
def test_the_launches_are_few_and_the_host_does_not_wait(tokens, most):
    layer = on("cuda", make_layer(tokens))
    fused_moe(**layer)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        torch.cuda._sleep(10**8)
        fused_moe(**layer)
        assert not torch.cuda.current_stream().query()
        torch.cuda.synchronize()
    on_gpu = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    assert 1 <= len([name for name in on_gpu if "spin_kernel" not in name]) <= most, on_gpu

"""tilegemm.nn.Linear and Experts."""

import copy

import pytest
import safetensors.torch
import torch
from layers import (
    HIDDEN,
    MANY,
    assert_near,
    expected_of,
    float_weights,
    make_layer,
    make_routes,
    on,
)
from reference import DEVICES, E8M0, elements, needs_gpu, same_bytes, scales, values

import tilegemm
from tilegemm.nn import Experts, Linear


def make_linear():
    module = Linear(torch.randn(128, HIDDEN) / 16, bias=torch.randn(128))
    return module, [torch.randn(2, MANY // 2, HIDDEN).bfloat16()]


def make_experts():
    routes = [x.view(2, MANY // 2, -1) for x in make_routes(MANY).values()]
    return Experts(**float_weights()), [torch.randn(2, MANY // 2, HIDDEN).bfloat16(), *routes]


each_module = pytest.mark.parametrize("make", [make_linear, make_experts])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("leading", [(), (0,), (2, 1, 3)])
def test_linear_from_float_weights_takes_any_leading_axes(leading, device):
    theirs = torch.nn.Linear(HIDDEN, 128, device=device, dtype=torch.bfloat16)
    x = torch.randn(*leading, HIDDEN).to(device, torch.bfloat16)
    assert_near(Linear(theirs.weight, bias=theirs.bias)(x), theirs(x).detach(), 0.06)


@pytest.mark.parametrize(
    ("dtype", "block", "scale_type", "scaling"),
    [
        (torch.float8_e4m3fn, (1, HIDDEN), torch.float32, None),
        (torch.float8_e4m3fn, (32, 32), E8M0, (32, 32)),
        (torch.float8_e5m2, (64, 64), torch.float32, (64, 64)),
        (torch.float8_e4m3fn, (16, 96), torch.float32, (16, 96)),
        (torch.uint8, (1, 32), torch.uint8, None),
    ],
)
def test_linear_keeps_stored_weights(dtype, block, scale_type, scaling):
    weight = elements(96, HIDDEN, dtype=dtype)
    scale = scales(-(-96 // block[0]), -(-HIDDEN // block[1]), dtype=scale_type)
    module, x = Linear(weight, scale, scaling=scaling), torch.randn(5, HIDDEN)
    assert module.weight.data_ptr() == weight.data_ptr() and module.in_features == HIDDEN
    assert_near(module(x), x.double() @ values(weight, scale, block).T, 0.05)


def test_activations_may_stay_in_bfloat16():
    linear, x = Linear(torch.randn(128, HIDDEN), a_type="bf16"), torch.randn(2, HIDDEN).bfloat16()
    weight = values(linear.weight, linear.weight_scale, (128, 128))
    assert_near(linear(x), x.double() @ weight.T, 0.005)
    experts, routes = Experts(**float_weights(), a_type="bf16"), make_routes(2)
    assert_near(experts(x, **routes), expected_of({"x": x, **routes, **experts.state_dict()}), 0.01)


def test_linear_takes_shuffled_weights():
    module, (x,) = make_linear()
    shuffled = Linear(tilegemm.shuffle_weight(module.weight), module.weight_scale, module.bias)
    assert_near(shuffled(x), module(x), 0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_invariant_linear_gives_a_row_the_same_bits(device):
    module = Linear(torch.randn(128, 2048), batch_invariant=True).to(device)
    x = torch.randn(300, 2048, device=device)
    assert same_bytes(module(x[77:78]), module(x)[77:78])


@pytest.mark.parametrize("device", DEVICES)
def test_experts_are_the_fused_layer(device):
    weights, routes = on(device, float_weights()), on(device, make_routes(MANY))
    module, x = Experts(**weights), torch.randn(MANY, HIDDEN).to(device, torch.bfloat16)
    stored = module.state_dict()
    result = module(x.view(2, -1, HIDDEN), *[each.view(2, -1, 2) for each in routes.values()])
    assert same_bytes(result.flatten(0, 1), tilegemm.fused_moe(x, **routes, **stored))
    assert same_bytes(Experts(**stored)(x, **routes), result.flatten(0, 1))
    assert_near(result.flatten(0, 1), expected_of({"x": x, **routes, **stored}))


def test_warming_up_leaves_nothing_to_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    linear, experts = Linear(torch.randn(48, 144)), Experts(**float_weights(2, 144, 16))
    x, routes = torch.randn(9, 144).bfloat16(), make_routes(9, 2, 1)
    linear.warm_up(9)
    experts.warm_up(9, x[:2], *(each[:2] for each in routes.values()))
    compiled = set(tmp_path.iterdir())
    for tokens in 1, 9:
        experts(x[:tokens], *(each[:tokens] for each in routes.values()))
        linear(x[:tokens])
    assert compiled and compiled == set(tmp_path.iterdir())


@each_module
def test_casts_leave_the_weights_alone(make):
    module, inputs = make()
    before, expected = copy.deepcopy(module.state_dict()), module(*inputs)
    model = torch.nn.Sequential(module).to(torch.bfloat16).half().double().type(torch.float32)
    assert all(same_bytes(x, before[name]) for name, x in module.state_dict().items())
    assert same_bytes(module(*inputs), expected)
    assert all(x.is_meta for x in model.to("meta").buffers())


@each_module
def test_a_state_dict_carries_the_layer(make):
    (first, inputs), (second, _) = make(), make()
    state = safetensors.torch.load(safetensors.torch.save(first.state_dict()))
    second.to("meta").to_empty(device="cpu").load_state_dict(state)
    assert same_bytes(second(*inputs), first(*inputs))
    with pytest.raises(
        RuntimeError, match=r"has dtype torch.float32; allowed: torch.float8_e4m3fn"
    ):
        second.load_state_dict({name: x.float() for name, x in state.items()})


@each_module
def test_one_graph_under_torch_compile(make):
    module, inputs = make()
    torch.compiler.reset()
    compiled = torch.compile(module, backend="aot_eager", fullgraph=True, dynamic=True)
    assert same_bytes(compiled(*inputs), module(*inputs))


@needs_gpu
def test_linear_is_two_launches():
    module, (x,) = make_linear()
    module.cuda()(x := x.cuda())
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        module(x)
        torch.cuda.synchronize()
    assert len([event for event in profile.events() if event.device_type.name == "CUDA"]) == 2


def stored_fp4():
    return {k: x for k, x in make_layer(1, "mx", "e2m1").items() if k.startswith(("gate", "down"))}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Linear(torch.randn(32, 100)), "100"),
        (lambda: Linear(torch.ones(32, 128, dtype=torch.int8)), "^weight has dtype torch.int8"),
        (lambda: Linear(torch.randn(32, 128), torch.ones(1)), "^weight_scale is given"),
        (lambda: Linear(elements(32, 128), torch.ones(3, 3)), "^weight_scale"),
        (lambda: Linear(elements(32, 128), torch.ones(2, 8), scaling=(16, 16)), "^weight_scale"),
        (lambda: Linear(elements(32, 128), bias=torch.ones(3)), "^bias"),
        (lambda: Linear(elements(32, 128))(torch.ones(2, 64)), "^x has 64 values"),
        (lambda: Linear(elements(32, 128), 0.5)(torch.ones(128, device="meta")), "^x is on meta"),
        (lambda: Linear(torch.randn(32, 128), scaling=(64, 64)), "^scaling is '64x64'"),
        (lambda: make_experts()[0](torch.ones(2, 3, HIDDEN), *torch.ones(2, 3, 2, 2)), "^topk_w"),
        (lambda: Experts(**float_weights(), activation="tanh"), "activation"),
        (lambda: Experts(torch.randn(4, 256, 128), torch.randn(3, 128, 128)), "down"),
        (lambda: Experts(**stored_fp4(), a_type="e2m1", target="sm_90a"), "sm_90a"),
    ],
)
def test_what_cannot_run_is_refused_by_name(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()

"""The expert layer through the C API. TILEGEMM_LAYER_DRAWS gives the property test more draws."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from dataclasses import replace

import numpy as np
import pytest
from layers import BLOCKS, Layer, LayerSpec, describe, draw_layer, draw_spec, run, workspace_size
from problems import MX, ROW, TENSOR, UNTOUCHED, Scale, assert_same
from runtime import Device, Refused, call

DRAWS = int(os.environ.get("TILEGEMM_LAYER_DRAWS", "8"))
ON = 1


def solve(device, layer, **options):
    return run(device, layer.tensors(), **layer.options(), **options)


def check_draw(device, seed):
    rng = random.Random(f"{device.target} {seed}")
    layer, tensors, options = draw_layer(rng, device.target)
    if layer.spec.tokens > 20 and rng.random() < 0.3:
        options["max_workspace_bytes"] = workspace_size(device, tensors, **options) // 2
    layer.check(run(device, tensors, **options), device.target)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_drawn_layer_is_right(device, seed):
    check_draw(device, seed)


def test_drawn_layers_are_right_on_an_h100():
    try:
        device = Device("sm_90a", "gpu")
    except Refused as refusal:
        for seed in range(2):
            _, tensors, options = draw_layer(random.Random(f"sm_90a {seed}"), "sm_90a")
            call("PrecompileMoe", byref(describe(tensors, **options)), b"sm_90a")
        pytest.skip(f"compiled, but not run: {refusal}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda seed: check_draw(device, seed), range(DRAWS)))


@pytest.mark.parametrize("tokens", [0, 1, 30])
def test_garbage_ids_and_padding_rows_give_zeros(device, tokens):
    layer = Layer(LayerSpec(tokens, holes=1), 0)
    assert not solve(device, layer).astype(np.float32).any()


def test_the_sort_takes_many_tokens_and_experts(device):
    layer = Layer(LayerSpec(1300, 16, 16, experts=3, top_k=1, holes=0.1), 0)
    layer.check(solve(device, layer), device.target)
    layer = Layer(replace(layer.spec, tokens=40, experts=1100), 0)
    layer.check(solve(device, layer), device.target)


@pytest.mark.parametrize(
    ("weights", "scale"), [("e4m3", Scale("f32", 1, 32)), ("e2m1", Scale("f32", 128, 128))]
)
def test_a_wide_decode_fits_the_registers(device, weights, scale):
    spec = LayerSpec(1, 512, experts=1, top_k=1, scales=(scale,) * 2, weights=(weights,) * 2)
    tensors = Layer(replace(spec, x="f32"), 0).tensors()
    for name, array in tensors.items():
        if not name.startswith("topk"):
            shape = np.multiply(array.shape, (1, 64, 64)[: array.ndim])
            tensors[name] = np.zeros(shape, array.dtype)
    assert workspace_size(device, tensors) == 4 * 64 * 128


def test_a_long_input_is_taken_in_runs_that_fit_the_cap(device):
    layer = Layer(LayerSpec(50), 1)
    tensors = layer.tensors()
    cap = workspace_size(device, tensors, batch_invariant=ON) // 3
    assert cap // 2 < workspace_size(device, tensors, max_workspace_bytes=cap) <= cap
    whole = solve(device, layer, batch_invariant=ON)
    tensors["out"] = tensors["x"]
    assert_same(run(device, tensors, max_workspace_bytes=cap, batch_invariant=ON), whole)
    with pytest.raises(Refused, match="the workspace cap is 100 bytes; allowed: at least"):
        run(device, tensors, max_workspace_bytes=100)


def test_runs_refuse_a_result_that_would_overwrite_later_tokens(device):
    tensors = Layer(LayerSpec(50), 1).tensors()
    both = np.concatenate([tensors["x"], tensors["out"]])
    with pytest.raises(Refused, match="out starts 512 bytes from x and overlaps it"):
        run(device, tensors | {"x": both[:50], "out": both[1:51]}, max_workspace_bytes=30000)


@pytest.mark.parametrize("name", ["topk_ids", "topk_weights", "down", "gate_up_scale"])
def test_out_may_lie_beside_another_tensor_but_not_on_it(device, name):
    layer = Layer(LayerSpec(50), 1)
    tensors = layer.tensors()
    memory = np.zeros(2**18, np.uint8)

    def at(start, like):
        placed = memory[start : start + like.nbytes].view(like.dtype).reshape(like.shape)
        placed[...] = like
        return placed

    size = tensors["out"].nbytes
    tensors["out"] = at(0, tensors["out"])
    with pytest.raises(Refused, match=f"out overlaps {name}; allowed: x itself, or memory of its"):
        run(device, tensors | {name: at(size - 16, tensors[name])})
    layer.check(run(device, tensors | {name: at(size, tensors[name])}), "gfx950")


def test_with_batch_invariance_a_token_keeps_its_bits(device):
    tensors = Layer(LayerSpec(200), 2).tensors()
    whole = run(device, tensors, batch_invariant=ON)
    for tokens in ([17], [199, 3, 17], list(range(60, 0, -1))):
        by_token = ("x", "out", "topk_ids", "topk_weights")
        some = tensors | {name: tensors[name][tokens] for name in by_token}
        some["out"][...] = UNTOUCHED
        assert_same(run(device, some, batch_invariant=ON), whole[tokens])


@pytest.mark.parametrize("seed", range(DRAWS))
def test_hoppers_decode_path_gives_the_bits_of_the_sorted_one(seed):
    rng = random.Random(f"decode {seed}")
    whole_blocks = [BLOCKS, BLOCKS, ROW, TENSOR, Scale("bf16", 1, 128), None]
    spec = draw_spec(rng, "sm_90a")
    spec = replace(
        spec,
        tokens=rng.choice([1, 1, 3]),
        hidden=spec.hidden * rng.choice([1, 5]),
        scales=(rng.choice(whole_blocks), rng.choice(whole_blocks)),
        x_scale=None if spec.x_scale == MX else spec.x_scale,
    )
    layer = Layer(spec, seed)
    options = layer.options() | {"batch_invariant": ON}
    for name, scale in zip(("x", "gate_up", "down"), (spec.x_scale, *spec.scales), strict=True):
        if scale == ROW:
            options[f"{name}_scaling"] = "row"
    try:
        device = Device("sm_90a", "gpu")
    except Refused as refusal:
        pytest.skip(f"needs an H100: {refusal}")
    decoded = run(device, layer.tensors(), **options)
    layer.check(decoded, "sm_90a")
    # A layer with a config is always sorted.
    is_sorted = options | {"down_config": "tiles"}
    assert_same(decoded, run(device, layer.tensors(), **is_sorted))
    sizes = {workspace_size(device, layer.tensors(), **each) for each in (options, is_sorted)}
    assert len(sizes) == 2 or spec.tokens > 1, "one token must take the decode path"


def test_the_workspace_is_little_more_than_the_products_need(device):
    spec = LayerSpec(1024)
    routes = spec.tokens * spec.top_k
    needed = routes * (2 * spec.hidden + spec.intermediate) + spec.tokens * spec.hidden
    assert workspace_size(device, Layer(spec, 0).tensors()) <= 1.25 * needed


def zeros(name, *shape):
    return lambda tensors: {name: np.zeros(shape, tensors[name].dtype)}


def as_type(name, dtype):
    return lambda tensors: {name: tensors[name].astype(dtype)}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (zeros("x", 5, 128), {}, r"gate_up has shape \[4, 256, 256\]; allowed: \[E, 2I, H\]"),
        (zeros("x", 1, 5, 256), {}, r"x has shape \[1, 5, 256\]; allowed: \[T, H\]"),
        (zeros("out", 4, 256), {}, r"out has shape \[4, 256\]; allowed: \[T, H\] = \[5, 256\]"),
        (zeros("down", 3, 256, 128), {}, r"down has shape \[3, 256, 128\]; allowed: \[E, H, I\]"),
        (zeros("down_scale", 4, 3, 1), {}, r"down_scale has shape \[4, 3, 1\]; allowed"),
        (zeros("topk_ids", 4, 2), {}, r"topk_ids has shape \[4, 2\]; allowed: \[T, k\]"),
        (zeros("topk_ids", 5, 65), {}, "topk_ids has k = 65; allowed: 1 to 64"),
        (zeros("topk_weights", 5, 3), {}, r"topk_weights has shape \[5, 3\]; allowed"),
        (as_type("topk_ids", np.float32), {}, "topk_ids has type f32; allowed: i32, i64"),
        (as_type("gate_up", np.float16), {}, "gate_up has type f16; allowed: e4m3, e5m2, e2m1"),
        (lambda t: {"x_scale": t["topk_weights"][:, :1]}, {}, "x_scale is given, and x has type"),
        (lambda t: {"x": t["gate_up"][0, :5]}, {"a_type": "e5m2"}, "a_type is e5m2; allowed with"),
        (dict, {"activation": "relu2"}, r"gate_up has shape .*; allowed: \[E, I, H\]"),
        (dict, {"activation": "swish"}, "activation is 'swish'; allowed: silu"),
        (dict, {"alpha": 2.0}, "alpha is 2; allowed"),
        (dict, {"a_type": "f32"}, "a_type is 'f32'; allowed: e4m3"),
        (dict, {"gate_up_order": "up_first"}, "gate_up_order is 'up_first'; allowed: halves"),
        (dict, {"down_config": "streamkatomic"}, "down"),
        (dict, {"down_config": "splitk2", "batch_invariant": ON}, "allowed with batch_invariant"),
    ],
)
def test_what_does_not_agree_is_refused_by_name(device, change, options, message):
    tensors = Layer(LayerSpec(5), 0).tensors()
    tensors |= change(tensors)
    before = tensors["out"].copy()
    with pytest.raises(Refused, match=message):
        run(device, tensors, **options)
    assert_same(tensors["out"], before)


def test_hopper_refuses_fp4_activations_by_the_layers_names():
    layer = Layer(LayerSpec(1, scales=(MX, MX), weights=("e2m1", "e2m1")), 0)
    tensors = layer.tensors()
    with pytest.raises(Refused, match="for gate_up, a has type e2m1; allowed on sm_90a"):
        call("PrecompileMoe", byref(describe(tensors, a_type="e2m1")), b"sm_90a")

"""read_experts and read_linear, on small checkpoints in the public forms."""

import json

import pytest
import torch
from layers import EXPERTS, FEW, assert_near, expected_of, float_weights, make_layer
from reference import E8M0, elements, same_bytes, scales, values
from safetensors.torch import save_file

import tilegemm
from tilegemm import read_experts, read_linear
from tilegemm.nn import Experts, Linear

GPT_OSS = {"activation": "swiglu_oai", "gate_up_order": "interleaved"}


@pytest.fixture
def save(tmp_path):
    def write(tensors, name="model.safetensors"):
        save_file({k: x.contiguous().clone() for k, x in tensors.items()}, tmp_path / name)
        return tmp_path

    return write


def apart(layer, names, suffixes, store=lambda x: x, store_scale=lambda x: x):
    """A tensor for each expert and projection."""
    stored = {}
    for part, suffix, change in ("", suffixes[0], store), ("_scale", suffixes[1], store_scale):
        for expert in range(EXPERTS):
            matrices = *layer[f"gate_up{part}"][expert].chunk(2), layer[f"down{part}"][expert]
            for name, matrix in zip(names, matrices, strict=True):
                stored[f"e.{expert}.{name}{suffix}"] = change(matrix)
    return stored


def stacked(layer, suffixes, change=lambda x: x):
    return {
        f"e.{name}_proj{suffix}": change(layer[name + part])
        for name in ("gate_up", "down")
        for part, suffix in zip(("", "_scale"), suffixes, strict=True)
    }


def in_blocks(x):
    return x.unflatten(-1, (-1, 16)) if x.dtype == torch.uint8 else x.view(torch.uint8)


def as_int8(pairs):
    return pairs.view(torch.int8)


def in_4d(scale):
    return scale[:, None, :, None]


PROJ, W = ("gate_proj", "up_proj", "down_proj"), ("w1", "w3", "w2")
FP8, MXFP4 = ("128x128", "e4m3"), ("mx", "e2m1")
FORMS = {
    "DeepSeek-V3": (FP8, lambda x: apart(x, PROJ, (".weight", ".weight_scale_inv"))),
    "DeepSeek-V4": (MXFP4, lambda x: apart(x, W, (".weight", ".scale"), as_int8)),
    "Qwen3-VL": (FP8, lambda x: stacked(x, ("", "_scale_inv"), lambda w: w.mT)),
    "gpt-oss": (MXFP4, lambda x: stacked(x, ("_blocks", "_scales"), in_blocks)),
    "compressed-tensors": (MXFP4, lambda x: apart(x, PROJ, (".weight_packed", ".weight_scale"))),
    "ModelOpt": (FP8, lambda x: apart(x, PROJ, (".weight", ".weight_scale"), store_scale=in_4d)),
    "Mistral": (("row", "e4m3"), lambda x: apart(x, W, (".weight", ".qscale_weight"))),
    "torchao": (("row", "e4m3"), lambda x: apart(x, PROJ, ("._weight_qdata", "._weight_scale"))),
}  # fmt: skip


def assert_same_tensor(found, expected):
    assert found.shape == expected.shape
    assert torch.equal(found.view(torch.uint8), expected.contiguous().view(torch.uint8))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("experts", [None, range(1, 3)])
def test_each_form_gives_the_layer_that_was_saved(form, experts, save):
    recipe, store = FORMS[form]
    layer, options = make_layer(1, *recipe), GPT_OSS if form == "gpt-oss" else {}
    found = read_experts(save(store(layer)), "e", experts=experts, **options)
    assert {name: found.pop(name) for name in options} == options and len(found) == 4
    for name, tensor in found.items():
        assert_same_tensor(tensor, layer[name][slice(1, 3) if experts else slice(None)])


def test_a_sharded_checkpoint_runs(save):
    layer = make_layer(FEW)
    stored = FORMS["DeepSeek-V3"][1](layer)
    shards = {name: f"{index % 2}.safetensors" for index, name in enumerate(stored)}
    for shard in set(shards.values()):
        folder = save({name: x for name, x in stored.items() if shards[name] == shard}, shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    inputs = {name: layer[name] for name in ("x", "topk_weights", "topk_ids")}
    result = tilegemm.fused_moe(**inputs, **read_experts(folder, "e"))
    assert_near(result, expected_of(layer))
    assert same_bytes(Experts(**read_experts(str(folder), "e."))(**inputs), result)
    arrays = read_experts(folder, "e", device=None)
    assert arrays["down"].tobytes() == layer["down"].view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize(("inner", "block"), [(192, 128), (192, 64), (96, 64), (64, 32), (32, 32)])
def test_joined_scales_keep_their_meaning(inner, block, save):
    shapes = {"w1": (inner, 256), "w3": (inner, 256), "w2": (256, inner)}
    stored, plain = {}, {}
    for name, (n, k) in shapes.items():
        data, scale = elements(n, k), scales(-(-n // block), -(-k // block))
        stored |= {f"e.0.{name}.weight": data, f"e.0.{name}.scale": scale}
        plain[name] = values(data, scale, (block, block))
    found = read_experts(save(stored), "e")
    joined = tilegemm.dequantize(found["gate_up"], found["gate_up_scale"])
    assert torch.equal(joined[0].double(), torch.cat([plain["w1"], plain["w3"]]))
    assert Experts(**found).intermediate_size == inner


def test_float_weights_have_no_scale(save):
    weights = {name: x.bfloat16() for name, x in float_weights().items()}
    names = {"gate_up": "e.input_linear.weight", "down": "e.output_linear.weight"}
    found = read_experts(save({names[name]: x for name, x in weights.items()}), "e")
    assert same_bytes(Experts(**found).down, Experts(**weights).down)


def test_the_state_of_our_modules_is_read_back(save):
    weight, scale = tilegemm.quantize(torch.randn(64, 256), "mx", "e2m1")
    shuffled = tilegemm.shuffle_weight(weight), tilegemm.shuffle_scale(scale, "gfx950")
    model = torch.nn.ModuleDict(
        {"q": Linear(*shuffled, torch.randn(64)), "e": Experts(**float_weights())}
    )
    folder = save(model.state_dict())
    for name, read in ("q", read_linear), ("e", read_experts):
        for key, tensor in read(folder, name).items():
            assert_same_tensor(tensor, model[name].state_dict()[key])


def test_a_linear_layer_in_blocks_of_32x32(save):
    weight, scale, x = elements(96, 256), scales(3, 8, dtype=E8M0), torch.randn(5, 256)
    module = Linear(**read_linear(save({"q.weight": weight, "q.scale": scale}), "q"))
    assert_near(module(x), x.double() @ values(weight, scale, (32, 32)).T, 0.05)


def test_the_name_of_the_weights_finds_their_bias_too(save):
    folder = save({"q.weight": elements(16, 32), "q.weight_scale": ONE, "q.bias": torch.ones(16)})
    assert read_linear(folder, "q.weight")["bias"].shape == (16,)


def test_a_linear_layer_does_not_lose_a_second_scale(save):
    folder = save({"q.weight": elements(16, 32), "q.weight_scale": ONE, "q.weight_scale_2": ONE})
    with pytest.raises(ValueError, match="second level of scales"):
        read_linear(folder, "q")


ONE = torch.ones(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"e.0.w1.weight_scale_2": ONE}, "w1.weight_scale_2 holds a second level of scales"),
        ({"e.0.w2.weight_zero_point": ONE}, "w2.weight_zero_point holds zero points"),
        ({"e.0.w3.weight": torch.ones(128, 128, dtype=torch.int8)}, "it holds integers"),
        ({"e.0.w2.weight": torch.ones(128, 16, dtype=torch.int32)}, "down of e is I32"),
        ({"e.0.w2.scale": None}, "w2.weight has no scale under a known name$"),
        ({"e.0.w3.weight": None}, r"no tensor named e\.\*\.w3"),
    ],
)
def test_what_would_be_misread_is_refused(change, message, save):
    stored = {f"e.0.{name}.weight": elements(128, 128) for name in W}
    stored |= {f"e.0.{name}.scale": ONE for name in W} | change
    with pytest.raises(ValueError, match=message):
        read_experts(save({name: x for name, x in stored.items() if x is not None}), "e")


def test_bad_arguments_are_named(save):
    folder = save(FORMS["gpt-oss"][1](make_layer(1, *MXFP4)))
    with pytest.raises(ValueError, match='activation="swiglu_oai" gate_up_order="interleaved"'):
        read_experts(folder, "e")
    with pytest.raises(ValueError, match="the experts are 2:9"):
        read_experts(folder, "e", experts=range(2, 9), **GPT_OSS)
    with pytest.raises(ValueError, match="the experts are '0:1000000000000'"):
        read_experts(folder, "e", experts=range(10**12), **GPT_OSS)
    with pytest.raises(TypeError, match=r"^experts is \[0\]"):
        read_experts(folder, "e", experts=[0])
    with pytest.raises(ValueError, match="no experts under f"):
        read_experts(folder, "f")
    with pytest.raises(FileNotFoundError):
        read_linear(folder / "missing", "q")
    (folder / "model.safetensors").write_text("version 1 of a Git LFS pointer")
    with pytest.raises(ValueError, match="a Git LFS pointer"):
        read_linear(folder, "q")

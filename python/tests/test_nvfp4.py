"""NVFP4 from its quantiser to its product, and 16-bit activations."""

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import tilegemm
import tilegemm.nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TARGETS = [None] if DEVICE == "cuda" else ["gfx950", "gfx1250"]


def bits(tensor):
    return tensor.cpu().view(torch.uint8)


def values_of(data, scale, global_scale):
    return tilegemm.dequantize(data, scale) * global_scale.reshape(*data.shape[:-2], 1, 1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("given", [None, 0.01])
def test_the_kernel_gives_the_hosts_bits(target, given):
    x = (torch.randn(2, 37, 592) * torch.logspace(-7, 2, 37)[:, None]).bfloat16()
    x[0, 3, :16] = 0
    if given:
        x[1, 5, 20], x[1, 30, 0] = torch.nan, torch.inf
    given = given and torch.tensor([given])
    found = tilegemm.quantize_nvfp4(x.to(DEVICE), given and given.to(DEVICE), target=target)
    for ours, hosts in zip(found, tilegemm.quantize_nvfp4(x, given), strict=True):
        assert torch.equal(bits(ours), bits(hosts.contiguous()))


def test_it_follows_the_formats_definition():
    x = np.random.default_rng(0).normal(0, 3, (5, 64)).astype(np.float32)
    data, scale, global_scale = tilegemm.quantize_nvfp4(x)
    assert global_scale == np.float32(abs(x).max() / 2688)
    blocks = x.reshape(5, 4, 16).astype(np.float64) / global_scale
    wanted = (abs(blocks).max(2) / 6).astype(ml_dtypes.float8_e4m3fn)
    assert scale.tobytes() == wanted.tobytes()
    step = wanted.astype(np.float64)[..., None]
    rounded = (blocks / step).astype(ml_dtypes.float4_e2m1fn).astype(np.float64) * step
    np.testing.assert_array_equal(tilegemm.dequantize(data, scale), rounded.reshape(x.shape))


@pytest.mark.parametrize("compiled", [False, True])
def test_bf16_by_nvfp4_experts(compiled):
    x = torch.randn(20, 128, dtype=torch.bfloat16, device=DEVICE)
    weights = tilegemm.quantize_nvfp4(torch.randn(2, 48, 128, device=DEVICE))
    offsets = torch.tensor([0, 7, 20], device=DEVICE)

    def layer(x, data, scale, global_scale):
        options = {"b_global_scale": global_scale, "out_dtype": torch.float32}
        return tilegemm.matmul(x, data, None, scale, group_offsets=offsets, **options)

    run = torch.compile(layer, backend="aot_eager", fullgraph=True) if compiled else layer
    w = values_of(*weights).double()
    expected = torch.cat([x[:7].double() @ w[0].T, x[7:].double() @ w[1].T])
    torch.testing.assert_close(run(x, *weights).double(), expected, rtol=0, atol=1e-4)


E, H, I = 4, 160, 96  # noqa: E741
PROJECTIONS = {"gate_proj": (E, I, H), "up_proj": (E, I, H), "down_proj": (E, H, I)}


def model_opt(name, data, scale, global_scale):
    parts = {"weight": data, "weight_scale": scale, "weight_scale_2": global_scale}
    return {f"{name}.{key}": x for key, x in (parts | {"input_scale": torch.tensor(9.0)}).items()}


def compressed_tensors(name, data, scale, global_scale):
    parts = {"weight_packed": data, "weight_scale": scale}
    parts |= {"weight_global_scale": 1 / global_scale[None], "input_global_scale": torch.ones(1)}
    return {f"{name}.{key}": x for key, x in parts.items()}


def quantised_experts():
    """Each matrix has a size of its own, and so a global scale of its own."""
    torch.manual_seed(0)
    return {
        name: tilegemm.quantize_nvfp4(torch.randn(shape) * (0.03 + torch.rand(E, 1, 1) / 6))
        for name, shape in PROJECTIONS.items()
    }


def save(tensors, folder):
    save_file({k: x.contiguous().clone() for k, x in tensors.items()}, folder / "m.safetensors")
    return folder


def check_layer(run, gate, up, down, tokens=40):
    x = torch.randn(tokens, H).bfloat16()
    weights, ids = torch.rand(tokens, len(gate)).topk(2)
    gates, ups = (torch.einsum("tkih,th->tki", w[ids], x.float()) for w in (gate, up))
    inner = torch.nn.functional.silu(gates) * ups
    expected = torch.einsum("tkhi,tki,tk->th", down[ids], inner, weights)
    found = run(x.to(DEVICE), weights.to(DEVICE), ids.to(DEVICE)).cpu().float()
    assert (found - expected).norm() < 2**-7 * expected.norm()


@pytest.mark.parametrize("form", [model_opt, compressed_tensors])
def test_a_checkpoints_experts_and_linear_layers(form, tmp_path):
    parts, stored = quantised_experts(), {}
    for name, tensors in parts.items():
        for expert in range(E):
            stored |= form(f"e.{expert}.{name}", *(x[expert] for x in tensors))
    values = [values_of(*tensors) for tensors in parts.values()]
    layer = tilegemm.read_experts(save(stored, tmp_path), "e", experts=range(1, E), device=DEVICE)
    assert layer["gate_up_global_scale"].shape == (E - 1, 2)

    def run(x, weights, ids):
        return tilegemm.fused_moe(x, topk_weights=weights, topk_ids=ids, **layer)

    check_layer(run, *(w[1:] for w in values))
    linear = tilegemm.nn.Linear(**tilegemm.read_linear(tmp_path, "e.2.up_proj", device=DEVICE))
    x = torch.randn(5, H).bfloat16()
    expected = (x.float() @ values[1][2].T).bfloat16()
    torch.testing.assert_close(linear(x.to(DEVICE)).cpu(), expected)


def test_llama_4s_experts_are_stacked_and_transposed(tmp_path):
    torch.manual_seed(0)
    stored, values = {}, []
    for name, shape in ("gate_up_proj", (E, 2 * I, H)), ("down_proj", (E, H, I)):
        data, scale, one = tilegemm.quantize_nvfp4(torch.randn(shape) / 9, torch.tensor([2e-4]))
        stored |= {f"e.{name}": data.mT, f"e.{name}_weight_scale": scale.mT}
        stored[f"e.{name}_weight_scale_2"] = one[0]
        values.append(values_of(data, scale, one))
    layer = tilegemm.read_experts(save(stored, tmp_path), "e", device=DEVICE)
    check_layer(tilegemm.nn.Experts(**layer), *values[0].chunk(2, 1), values[1], tokens=2)


def test_experts_quantise_trace_and_are_read_back(tmp_path):
    torch.manual_seed(0)
    floats = [torch.randn(shape, device=DEVICE) / 9 for shape in ((E, 2 * I, H), (E, H, I))]
    state = tilegemm.nn.Experts(*floats, scaling="nvfp4").state_dict(prefix="e.")
    layer = tilegemm.read_experts(save(state, tmp_path), "e", experts=range(2, E), device=DEVICE)
    gate_up, down = (values_of(*tilegemm.quantize_nvfp4(w.cpu()))[2:] for w in floats)
    run = torch.compile(tilegemm.nn.Experts(**layer), backend="aot_eager", fullgraph=True)
    check_layer(run, *gate_up.chunk(2, 1), down, tokens=2)


def test_refusals():
    with pytest.raises(ValueError, match="x has 24 columns; allowed: a multiple of 16"):
        tilegemm.quantize_nvfp4(torch.ones(2, 24))
    with pytest.raises(ValueError, match=r"global_scale has shape \[3\]; allowed: one value"):
        tilegemm.quantize_nvfp4(torch.ones(2, 4, 32), torch.ones(3))
    weights = torch.zeros(E, 2 * I, H), torch.zeros(E, H, I)
    gate_up, down = (tilegemm.quantize_nvfp4(weight) for weight in weights)
    tokens = torch.ones(1, H).bfloat16(), gate_up[0], down[0], torch.ones(1, 1), torch.tensor([[0]])
    scales = {"gate_up_scale": gate_up[1], "down_scale": down[1]}
    with pytest.raises(TypeError, match=r"down_global_scale has dtype \S*64; allowed: float32$"):
        tilegemm.fused_moe(*tokens, **scales, down_global_scale=down[2].double())

"""NVFP4 from its quantiser to its product, and 16-bit activations."""

import ml_dtypes
import numpy as np
import pytest
import torch

import tilegemm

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


def test_refusals():
    with pytest.raises(ValueError, match="x has 24 columns; allowed: a multiple of 16"):
        tilegemm.quantize_nvfp4(torch.ones(2, 24))
    with pytest.raises(ValueError, match=r"global_scale has shape \[3\]; allowed: one value"):
        tilegemm.quantize_nvfp4(torch.ones(2, 4, 32), torch.ones(3))

import pytest
import torch
from layers import MANY, assert_near, expected_of, make_layer, make_routes
from reference import (
    E4M3,
    E8M0,
    assert_equal,
    elements,
    n32k4,
    n32k8,
    permuted,
    scales,
    tiled16,
    values,
)

from tilegemm import _devices
from tilegemm.compat import aiter

M, N, K = 37, 144, 384


@pytest.fixture(params=["gfx950", "gfx1250"])
def chip(request, monkeypatch):
    """The default target is fixed at a process's first launch, which this undoes."""
    monkeypatch.setenv("TILEGEMM_EMU_TARGET", request.param)
    _devices.open_device.cache_clear()
    _devices.device_for_launch.cache_clear()
    yield request.param
    _devices.open_device.cache_clear()
    _devices.device_for_launch.cache_clear()


def test_shuffle_weight_keeps_shape_and_dtype():
    weight = elements(2, 32, 64)
    shuffled = aiter.shuffle_weight(weight, layout=(16, 16))
    assert (shuffled.shape, shuffled.dtype, shuffled.is_shuffled) == (weight.shape, E4M3, True)
    assert_equal(shuffled[1].float(), permuted(weight[1], tiled16))


def test_a_second_shuffle_is_refused_but_a_reload_is_not():
    b = ((torch.arange(16)[:, None] + 3 * torch.arange(64)) % 15 - 7).to(E4M3)
    parameter = torch.nn.Parameter(aiter.shuffle_weight(b).clone())
    with pytest.raises(ValueError, match="shuffle_weight returned before"):
        aiter.shuffle_weight(parameter)
    parameter.data.copy_(b)
    shuffled = aiter.shuffle_weight(parameter)
    out = aiter.gemm_a8w8_bpreshuffle(
        torch.eye(64).to(E4M3), shuffled, torch.ones(64), torch.ones(16)
    )
    assert_equal(out, values(b).T)
    ones = torch.ones(16, 64).to(E4M3)
    assert_equal(aiter.shuffle_weight(aiter.shuffle_weight(ones)).float(), ones)


@pytest.mark.parametrize(("k", "dtype"), [(K, torch.bfloat16), (K - 40, torch.float16)])
def test_per_token_and_channel(k, dtype):
    x, w, x_scale, w_scale = elements(M, k), elements(N, k), scales(M, 1), scales(N)
    shuffled = aiter.shuffle_weight(w, pad_k_to=128)
    out = aiter.gemm_a8w8_bpreshuffle(x, shuffled, x_scale, w_scale, dtype=dtype)
    assert out.dtype == dtype
    assert_equal(out, values(x) @ values(w).T * x_scale * w_scale)


def test_block_scales_are_column_major_whatever_their_strides_say():
    x, w, x_scale, w_scale = elements(M, K), elements(N, K), scales(M, 3), scales(2, 3)
    expected = values(x, x_scale, (1, 128)) @ values(w, w_scale, (128, 128)).T
    columns, out = x_scale.T.contiguous(), torch.empty(M, N, dtype=torch.bfloat16)
    shuffled = aiter.shuffle_weight(w)
    assert_equal(aiter.gemm_a8w8_blockscale_bpreshuffle(x, shuffled, columns.T, w_scale), expected)
    lying = columns.view(M, 3)
    assert aiter.gemm_a8w8_blockscale_bpreshuffle(x, shuffled, lying, w_scale, out=out) is out
    assert_equal(out, expected)


@pytest.mark.parametrize("bpreshuffle", [True, False])
def test_a4w4(chip, bpreshuffle):
    def as_aiter_stores(scale):
        rows, place = (256, n32k8) if chip == "gfx950" else (32, n32k4)
        padding = (0, 4 if chip == "gfx950" else 0, 0, -len(scale) % rows)
        return permuted(torch.nn.functional.pad(scale, padding, value=255), place).view(E8M0)

    a, b = elements(M, K, dtype=torch.uint8), elements(N, K, dtype=torch.uint8)
    a_scale, b_scale = scales(M, 12, dtype=torch.uint8), scales(N, 12, dtype=torch.uint8)
    fp4 = torch.float4_e2m1fn_x2
    weight = aiter.shuffle_weight(b.view(fp4)) if bpreshuffle else b
    function = aiter.gemm_a4w4
    if bpreshuffle and chip == "gfx950":
        function = torch.compile(function, backend="aot_eager", fullgraph=True)
    stored = as_aiter_stores(a_scale), as_aiter_stores(b_scale)
    out = function(a.view(fp4)[None], weight, *stored, bpreshuffle=bpreshuffle)
    assert_equal(out, (values(a, a_scale, (1, 32)) @ values(b, b_scale, (1, 32)).T)[None])


@pytest.mark.parametrize("chip", ["gfx1250"], indirect=True)
def test_wmma_kernel_names_are_configs(chip):
    name = "flydsl_mxfp8_128_bpreshuffle_compute_wmma_t32x64x128_mw1_nw2_nb3_sk2_cm1_cn2"
    assert aiter.config_from_kernel_name(name) == "t32x64x128_w1x2_b3_splitk2_c1x2"
    x, w, out = elements(M, 512), elements(N, 512), torch.empty(M, N, dtype=torch.bfloat16)
    shuffled, x_scale, w_scale = (
        aiter.shuffle_weight(w),
        scales(4, M, dtype=E8M0).T,
        scales(2, 4, dtype=E8M0),
    )
    aiter.gemm_a8w8_mxfp8_128_bpreshuffle_flydsl(
        x, shuffled, x_scale, w_scale, out, {"kernelName": name}
    )
    assert_equal(out, values(x, x_scale, (1, 128)) @ values(w, w_scale, (128, 128)).T)

    def run(name):
        config = {"kernelName": f"flydsl_bpreshuffle_wmma_{name}_sk1_cm1_cn1"}
        return aiter.gemm_a8w8_bpreshuffle_flydsl(
            x, shuffled, torch.ones(M), torch.ones(N), out, config
        )

    assert_equal(run("t32x96x256_mw2_nw2_nb4"), values(x) @ values(w).T)
    with pytest.raises(ValueError, match="LDS"):
        run("t256x256x256_mw2_nw2_nb4")
    with pytest.raises(ValueError, match="the kernel name is"):
        run("t32x96")


@pytest.mark.parametrize(
    "option",
    [{"alpha": 2.0}, {"beta": 1.0}, {"apreshuffle": True}, {"global_A_scale": torch.ones(1)}],
    ids=lambda option: next(iter(option)),
)
def test_unsupported_arguments_raise(option):
    a, scale = elements(32, 256, dtype=torch.uint8), scales(32, 8, dtype=E8M0)
    with pytest.raises(NotImplementedError, match=f"^{next(iter(option))} is"):
        aiter.gemm_a4w4(a, a, scale, scale, **option)


def test_errors_use_aiters_names():
    x, ones = elements(16, 64), torch.ones(16)
    with pytest.raises(TypeError, match=r"^WQ has dtype torch\.float8_e4m3fnuz"):
        aiter.gemm_a8w8_bpreshuffle(x, x.view(torch.float8_e4m3fnuz), ones, ones)
    with pytest.raises(ValueError, match=r"^WQ has shape .* the K of"):
        aiter.gemm_a8w8_bpreshuffle(elements(16, 128), x, ones, ones)
    with pytest.raises(NotImplementedError, match=r"^layout is \(32, 16\)"):
        aiter.shuffle_weight(x, layout=(32, 16))


def test_plain_weights():
    x, w, bias = elements(20, 256), elements(144, 256), scales(1, 144).bfloat16()
    x_scale, w_scale = scales(20, 2), scales(2, 2)
    expected = values(x, x_scale, (1, 128)) @ values(w, w_scale, (128, 128)).T
    assert_equal(aiter.gemm_a8w8_blockscale(x, w, x_scale, w_scale), expected)
    x_scale, w_scale = scales(20, 1), scales(144, 1)
    expected = (values(x) * x_scale) @ (values(w) * w_scale).T + bias
    assert_equal(aiter.gemm_a8w8(x, w, x_scale, w_scale, bias), expected)


def call_fused_moe(layer, quant_type, shuffle=aiter.shuffle_weight, **options):
    options = {"w1_scale": layer["gate_up_scale"], "w2_scale": layer["down_scale"], **options}
    weights = shuffle(layer["gate_up"]), shuffle(layer["down"])
    routes = layer["topk_weights"], layer["topk_ids"]
    return aiter.fused_moe(layer["x"], *weights, *routes, quant_type=quant_type, **options)


def test_fused_moe_with_a_mask_and_a_count_of_tokens():
    layer = make_layer(MANY) | make_routes(MANY, 6)
    options = {
        "expert_mask": torch.tensor([1, 0, 1, 1, 0, 1]),
        "num_local_tokens": torch.tensor([15]),
    }
    expected = expected_of(layer | {"expert_map": torch.tensor([0, -1, 1, 2, -1, 3])})
    expected[15:], layer["x"][15:] = 0, torch.nan
    assert_near(call_fused_moe(layer, aiter.QuantType.per_1x128, **options), expected)


def test_fused_moe_in_mxfp4():
    layer = make_layer(MANY, "mx", "e2m1")
    stored = {}
    for name, theirs in ("gate_up_scale", "w1_scale"), ("down_scale", "w2_scale"):
        rows = layer[name].view(torch.uint8).flatten(0, 1)
        stored[theirs] = permuted(torch.nn.functional.pad(rows, (0, -rows.shape[1] % 8)), n32k8)
    # FP4 activations err by about 0.22.
    assert_near(call_fused_moe(layer, 3, **stored), expected_of(layer, "mx"), 0.45)


def test_fused_moe_refusals():
    layer, blocks = make_layer(MANY), aiter.QuantType.per_128x128
    with pytest.raises(ValueError, match=r"^w1 has no attribute is_shuffled"):
        call_fused_moe(layer, blocks, shuffle=torch.clone)
    with pytest.raises(NotImplementedError, match=r"^quant_type is 'No'"):
        call_fused_moe(layer, aiter.QuantType.No)
    with pytest.raises(NotImplementedError, match=r"^doweight_stage1"):
        call_fused_moe(layer, blocks, doweight_stage1=True)
    with pytest.raises(ValueError, match=r"^w1_scale"):
        call_fused_moe(layer, aiter.QuantType.per_Token)

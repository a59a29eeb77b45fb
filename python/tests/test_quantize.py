import itertools
import math

import numpy as np
import pytest
import safetensors.torch
import torch
from reference import (
    E2M1_VALUES,
    E4M3,
    E8M0,
    assert_equal,
    elements,
    n32k4,
    n32k8,
    needs_gpu,
    permuted,
    same_bytes,
    scales,
    tiled16,
    to_numpy,
    values,
)
from torch.utils._python_dispatch import TorchDispatchMode

import tilegemm

BLOCKS = {
    "tensor": (999, 999),
    "row": (1, 999),
    "1x128": (1, 128),
    "128x128": (128, 128),
    "mx": (1, 32),
}
ROUNDINGS = ["nearest", "floor", "up", "ceil", "even"]
# The largest value, its exponent, the bits of the mantissa and the smallest step.
FORMATS = {"e4m3": (448, 8, 3, 2**-9), "e5m2": (57344, 15, 2, 2**-16), "e2m1": (6, 2, 1, 0.5)}


@pytest.mark.parametrize("scaling", BLOCKS)
@pytest.mark.parametrize(("form", "axis"), [("e4m3", -1), ("e5m2", -2), ("e2m1", -1)])
def test_each_element_is_within_half_a_step(scaling, form, axis):
    x = (torch.randn(2, 150, 170) * 10 ** torch.randn(2, 150, 1)).bfloat16()
    data, scale = tilegemm.quantize(x, scaling, form, axis=axis)
    assert data.is_contiguous() and scale.is_contiguous()
    block = BLOCKS[scaling] if axis == -1 else BLOCKS[scaling][::-1]
    assert scale.shape == (2, math.ceil(150 / block[0]), math.ceil(170 / block[1]))
    restored = values(data, scale, block)
    _, _, bits, step = FORMATS[form]
    bound = torch.maximum(
        x.double().abs() * 2**-bits, values(torch.ones_like(x), scale, block) * step
    )
    assert ((restored - x).abs() <= bound / 2 * 1.0001).all()
    assert_equal(tilegemm.dequantize(data, scale), restored)

    arrays = tilegemm.quantize(to_numpy(x), scaling, form, axis=axis)
    for array, tensor in zip(arrays, (data, scale), strict=True):
        assert (array.dtype, array.tobytes()) == (
            to_numpy(tensor).dtype,
            to_numpy(tensor).tobytes(),
        )
    assert_equal(torch.from_numpy(tilegemm.dequantize(*arrays)), restored)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("rounding", ["floor", "up", "ceil", "even"])
def test_scale_roundings_follow_their_formulas(form, rounding):
    largest, emax, bits, _ = FORMATS[form]
    edges = torch.arange(32, 65) / 32
    amax = torch.cat([edges, edges.nextafter(edges + 1), edges.nextafter(edges - 1)]) * 2.0**-20
    exact = amax.double()
    unit = 2 ** (exact.log2().floor() - bits)
    exponent = {
        "floor": exact.log2().floor() - emax,
        "up": (exact / largest).log2().ceil(),
        "ceil": exact.log2().ceil() - emax,
        "even": ((exact / unit).round() * unit).log2().floor() - emax,
    }[rounding]
    data, scale = tilegemm.quantize(
        -amax[:, None].expand(-1, 32), "mx", form, scale_rounding=rounding
    )
    assert scale.view(torch.uint8)[:, 0].tolist() == (exponent + 127).tolist()
    assert values(data).isfinite().all()


def test_e2m1_ties_go_to_even():
    ties = (E2M1_VALUES[:7] + E2M1_VALUES[1:8]) / 2
    x = torch.cat([ties, torch.tensor([6.0])])
    data, _ = tilegemm.quantize(torch.stack([x, -x]), "mx", "e2m1")
    assert values(data).tolist() == [[0, 1, 1, 2, 2, 4, 4, 6], [0, -1, -1, -2, -2, -4, -4, -6]]


@pytest.mark.parametrize("scaling", ["mx", "1x128"])
def test_a_block_of_zeros_with_denormals_flushed(scaling):
    x = torch.cat([torch.zeros(1, 32), torch.ones(1, 96)], 1)
    x = torch.cat([x, 0 * x])
    torch.set_flush_denormal(True)
    try:
        data, scale = tilegemm.quantize(x, scaling)
        assert data.float().isfinite().all() and scale.float().isfinite().all()
        out = tilegemm.matmul(data, torch.ones(16, 128).to(E4M3), scale)
    finally:
        torch.set_flush_denormal(False)
    assert_equal(out, torch.tensor([[96.0], [0]]).expand(2, 16))


@pytest.mark.parametrize("rounding", ["nearest", "up"])
@pytest.mark.filterwarnings("error")
def test_extremes(rounding):
    x = np.ones((5, 32), np.float32)
    x[0, 3], x[1, 4], x[2], x[3] = np.nan, -np.inf, 3e38, 1e-39
    restored = tilegemm.dequantize(*tilegemm.quantize(x, "mx", scale_rounding=rounding))
    assert np.isnan(restored[:2]).all()
    np.testing.assert_allclose(restored[2:], x[2:], rtol=2**-4)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_the_largest_values_stay_finite(form, rounding, dtype):
    fractions = torch.arange(256, 127, -1, dtype=torch.float64)[:, None] / 256
    x = (torch.finfo(dtype).max * fractions * torch.tensor([1, -1])).to(dtype)
    data, scale = tilegemm.quantize(x, "mx", form, scale_rounding=rounding)
    restored = tilegemm.dequantize(data, scale, dtype).double()
    assert ((restored / x - 1).abs() <= 2 ** -FORMATS[form][2]).all()
    arrays = tilegemm.quantize(to_numpy(x), "mx", form, scale_rounding=rounding)
    assert arrays[0].tobytes() == to_numpy(data).tobytes()


def test_the_product_of_bfloat16s_largest_value_is_finite():
    x = torch.zeros(1, 32, dtype=torch.bfloat16)
    x[0, 0] = torch.finfo(x.dtype).max
    data, scale = tilegemm.quantize(x, "mx")
    out = tilegemm.matmul(data, torch.ones(16, 32).to(E4M3), scale)
    assert_equal(out, torch.full((1, 16), 240 * 2.0**120))


def hard_input(dtype):
    """Every magnitude, with rows of zeros, denormals, the largest value, NaN and infinity."""
    x = torch.randn(2, 300, 416) * 2.0 ** torch.randint(-12, 12, (2, 300, 1))
    x[1] *= 2.0 ** torch.randint(-125, 110, (300, 1))
    x[0, 0], x[0, 1], x[0, 2] = -0.0, 1e-39, torch.finfo(dtype).max
    x[1, 3, 3], x[1, 4, 4] = torch.nan, torch.inf
    return x.to(dtype)


class DividesAsAGpu(TorchDispatchMode):
    """torch's CUDA kernel multiplies by the reciprocal if the divisor is a plain number."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function is torch.ops.aten.div.Tensor and isinstance(arguments[1], float | int):
            return arguments[0] * (1 / torch.tensor(arguments[1], dtype=arguments[0].dtype))
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("form", FORMATS)
def test_scales_are_correctly_rounded_however_the_device_divides(form):
    x = torch.randn(4096, 128)
    expected = torch.from_numpy(
        x.abs().amax(1, keepdim=True).numpy() / np.float32(FORMATS[form][0])
    )
    with DividesAsAGpu():
        assert not same_bytes(x.abs().amax(1, keepdim=True) / FORMATS[form][0], expected)
        assert same_bytes(tilegemm.quantize(x, "1x128", form)[1], expected)


@needs_gpu
@pytest.mark.parametrize("scaling", BLOCKS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_a_gpu_gives_the_bits_of_the_cpu(scaling, dtype):
    x = hard_input(dtype)
    for form, rounding in itertools.product(FORMATS, ROUNDINGS):
        expected = tilegemm.quantize(x, scaling, form, scale_rounding=rounding)
        found = tilegemm.quantize(x.cuda(), scaling, form, scale_rounding=rounding)
        assert all(map(same_bytes, found, expected)), (form, rounding)
        assert_equal(tilegemm.dequantize(*found), tilegemm.dequantize(*expected))


@needs_gpu
@pytest.mark.parametrize(
    ("scaling", "form"), [("1x128", "e4m3"), ("row", "e5m2"), ("mx", "e4m3"), ("mx", "e2m1")]
)
def test_code_compiled_for_a_gpu_gives_the_bits_of_the_cpu(scaling, form):
    torch.compiler.reset()
    x = hard_input(torch.float32)
    found = torch.compile(tilegemm.quantize, fullgraph=True)(x.cuda(), scaling, form)
    assert all(map(same_bytes, found, tilegemm.quantize(x, scaling, form)))


@pytest.mark.parametrize("scaling", BLOCKS)
def test_no_rows(scaling):
    assert tilegemm.dequantize(*tilegemm.quantize(torch.ones(0, 64), scaling)).shape == (0, 64)


def test_shuffles_follow_their_formulas_and_have_inverses():
    weight = elements(2, 48, 96)
    shuffled = tilegemm.shuffle_weight(weight)
    assert same_bytes(shuffled[1].reshape(48, 96), permuted(weight[1], tiled16))
    assert same_bytes(tilegemm.unshuffle_weight(shuffled), weight)
    assert tilegemm.shuffle_weight(to_numpy(weight)).tobytes() == to_numpy(shuffled).tobytes()
    scale = torch.randint(0, 255, (2, 50, 13), dtype=torch.uint8)
    padded = torch.nn.functional.pad(scale[1], (0, 3, 0, 14), value=127)
    for order, place in (("n32k8", n32k8), ("n32k4", n32k4)):
        shuffled = tilegemm.shuffle_scale(scale.view(E8M0), order)
        assert same_bytes(shuffled[1].reshape(64, 16), permuted(padded, place))
        assert same_bytes(tilegemm.unshuffle_scale(shuffled, 50, 13), scale)
        assert (
            tilegemm.shuffle_scale(scale.numpy(), order).tobytes() == to_numpy(shuffled).tobytes()
        )


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_shuffled_operands_give_the_same_product(target):
    a, b = elements(40, 320), elements(48, 320, dtype=torch.uint8)
    a_scale, b_scale = scales(40, 10, dtype=E8M0), scales(48, 10, dtype=E8M0)
    shuffled = (tilegemm.shuffle_scale(scale, target) for scale in (a_scale, b_scale))
    out = tilegemm.matmul(a, tilegemm.shuffle_weight(b), *shuffled, target=target)
    assert_equal(out, values(a, a_scale, (1, 32)) @ values(b, b_scale, (1, 32)).T)


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize(("k", "dtype"), [(1440, torch.uint8), (48, E4M3)])
def test_any_k_that_works_plain_works_shuffled(k, dtype, target):
    a, b = elements(5, k), elements(32, k, dtype=dtype)
    shuffled = tilegemm.shuffle_weight(b)
    assert same_bytes(tilegemm.unshuffle_weight(shuffled), b)
    assert_equal(tilegemm.matmul(a, shuffled, target=target), values(a) @ values(b).T)


def test_a_weight_keeps_its_order_and_cannot_be_shuffled_twice():
    b = ((torch.arange(16)[:, None] + 3 * torch.arange(64)) % 15 - 7).to(E4M3)
    saved = safetensors.torch.save({"b": tilegemm.shuffle_weight(b)})
    parameter = torch.nn.Parameter(safetensors.torch.load(saved)["b"], requires_grad=False)
    with pytest.raises(ValueError, match="already shuffled"):
        tilegemm.shuffle_weight(parameter)
    assert_equal(tilegemm.matmul(torch.eye(64).to(E4M3), parameter), values(b).T)

"""A call that drops a gradient says so, and names the call that does not."""

import pytest
import torch
from calls import CALLS, dequantize, linear, shuffle, tensors_and_axes
from reference import elements

import tilegemm

DIFFERENTIABLE = "tilegemm.nn.mxfp8_grouped_linear"


@pytest.mark.parametrize(
    "call", [call for call in CALLS if call not in (linear, shuffle, dequantize)]
)
def test_each_float_that_requires_grad_is_warned_of(call):
    for index, tensor in enumerate(tensors_and_axes(call)[0]):
        if tensor.dtype not in (torch.float32, torch.bfloat16):
            continue
        tensors = tensors_and_axes(call)[0]
        tensors[index] = tensor.requires_grad_() * 1
        with torch.no_grad():
            call(*tensors)
        with pytest.warns(tilegemm.GradientWarning, match=DIFFERENTIABLE) as caught:
            call(*tensors)
        assert caught.pop(tilegemm.GradientWarning).filename.endswith("calls.py")


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("fault", ["stale", "vanishing"])
def test_both_ways_of_losing_a_gradient(fault, is_compiled):
    b = elements(32, 32)

    def stale(x):
        return tilegemm.matmul(b, b, out=x * 2)

    def vanishing(x):
        a, a_scale = tilegemm.quantize(x, "mx")
        return tilegemm.matmul(a, b, a_scale) + x

    layer, name = (stale, "out") if fault == "stale" else (vanishing, "x")
    if is_compiled:
        torch.compiler.reset()
        layer = torch.compile(layer, backend="aot_eager", fullgraph=True)
    with pytest.warns(tilegemm.GradientWarning, match=f"^{name} requires grad.*{DIFFERENTIABLE}"):
        layer(torch.randn(32, 32, requires_grad=True)).sum().backward()


def test_the_ops_name_the_differentiable_call():
    a, scale = elements(16, 32), torch.ones(1, requires_grad=True)
    rest = *[None] * 6, "nt", False, *[None] * 4
    out = torch.ops.tilegemm.matmul(a, a, scale, *rest, torch.float32, None, None)
    with pytest.raises(RuntimeError, match=DIFFERENTIABLE):
        out.sum().backward()
    out = scale * torch.ones(16, 16)
    version = out._version
    with pytest.warns(tilegemm.GradientWarning, match=f"^out .*{DIFFERENTIABLE}"):
        torch.ops.tilegemm.matmul_out(a, a, None, *rest, out, None, None, None)
    assert out._version > version

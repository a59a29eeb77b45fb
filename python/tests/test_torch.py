import subprocess
import sys
from pathlib import Path

import pytest
import torch
from reference import assert_equal, elements, ragged_product, scales, values
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import tilegemm
from tilegemm.nn import MXFP8GroupedLinear, mxfp8_grouped_linear

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def test_one_graph_serves_every_m():
    b, b_scale = tilegemm.quantize(torch.randn(3, 32, 128), "mx")
    b = tilegemm.shuffle_weight(b)

    def layer(x, offsets):
        a, a_scale = tilegemm.quantize(x, "mx")
        return tilegemm.matmul(a, b, a_scale, b_scale, group_offsets=offsets) + 1

    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(layer, backend=backend, fullgraph=True)
    for rows in (20, 33, 70):
        x, offsets = torch.randn(rows, 128), torch.tensor([0, 5, 5, rows - 2])
        torch._dynamo.mark_dynamic(x, 0)
        assert_equal(compiled(x, offsets), layer(x, offsets))
    assert backend.frame_count == 1


def test_inductor_keeps_strides_and_mutation():
    a, b, a_scale = elements(8, 256), elements(16, 256), scales(2, 8).T
    kernel = tilegemm.compile(a, b, a_scale, out_dtype=torch.float32, work_split="split-k")
    size = tilegemm.workspace_size(a, b, a_scale, out_dtype=torch.float32, kernel=kernel)

    def layer(out, workspace):
        kernel(a, b, a_scale, out=out, workspace=workspace)
        return tilegemm.matmul(a, b, a_scale, out=out, accumulate=True)

    out = torch.full((8, 16), torch.nan)
    torch.compile(layer, fullgraph=True)(out, torch.empty(size, dtype=torch.uint8))
    assert_equal(out, 2 * values(a, a_scale, (1, 128)) @ values(b).T)


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        ((64, 16), (64, 32), {"layout": "tn"}),
        ((8, 64), (2, 64, 32), {"layout": "nn", "m_indices": [0] * 8}),
        ((2, 8, 64), (2, 2, 4, 16, 16), {"masked_m": [1, 2]}),
        ((8, 64), (32, 64), {"k_offsets": [0, 32, 32, 64]}),
    ],
)
def test_fake_results_have_the_real_shape(a, b, options):
    def call(device):
        named = {
            k: v if k == "layout" else torch.tensor(v, device=device) for k, v in options.items()
        }
        operands = (torch.empty(shape, dtype=torch.float8_e5m2, device=device) for shape in (a, b))
        out = tilegemm.matmul(*operands, out_dtype=torch.float16, **named)
        return out.shape, out.stride(), out.dtype

    with FakeTensorMode():
        fake = call("cpu")
    assert fake == call("meta")


def test_tracing_real_tensors_records_the_ops():
    def layer(a, b, out):
        tilegemm.matmul_groups([a], [b], out=[out])
        return tilegemm.matmul(a, b)

    graph = make_fx(layer)(elements(8, 64), elements(16, 64), torch.empty(8, 16))
    a, b, out = elements(8, 64), elements(16, 64), torch.empty(8, 16)
    assert_equal(graph(a, b, out), values(a) @ values(b).T)
    assert_equal(out, values(a) @ values(b).T)


OFFSETS = [2, 45, 45, 46, 110]


def gradients(function, x, weight, bias, dy):
    leaves = [tensor.clone().requires_grad_() for tensor in (x, weight, bias)]
    y = function(leaves[0], leaves[1], torch.tensor(OFFSETS), leaves[2])
    return y.detach(), *torch.autograd.grad(y, leaves, dy)


def linear_reference(x, weight, offsets, bias):
    ones = torch.ones(len(x), 1)
    return ragged_product(x, weight, offsets) + ragged_product(ones, bias[..., None], offsets)


def linear_inputs(draw):
    x, dy = draw(120, 80), draw(120, 48)
    for rows in (x, dy):
        rows[: OFFSETS[0]] = rows[OFFSETS[-1] :] = torch.nan
    return x, draw(4, 48, 80), draw(4, 48), dy


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_are_exact_when_quantising_is(compiled):
    inputs = linear_inputs(lambda *shape: elements(*shape).float() * scales(*shape))
    function = mxfp8_grouped_linear
    if compiled:
        function = torch.compile(function, backend="aot_eager", fullgraph=True)
    pairs = zip(gradients(function, *inputs), gradients(linear_reference, *inputs), strict=True)
    for found, expected in pairs:
        assert expected.isfinite().all()
        assert_equal(found, expected)


def test_gradients_of_normal_data_are_within_the_formats_noise():
    inputs = linear_inputs(torch.randn)
    found = gradients(mxfp8_grouped_linear, *inputs)
    for ours, expected in zip(found, gradients(linear_reference, *inputs), strict=True):
        assert (ours - expected).norm() < 0.05 * expected.norm()


def test_a_layer_with_no_tokens_has_zero_gradients():
    layer = MXFP8GroupedLinear(2, 32, 16, bias=True, grad_format="e5m2", dtype=torch.bfloat16)
    x = torch.ones(0, 32, dtype=torch.bfloat16, requires_grad=True)
    layer(x, torch.zeros(3, dtype=torch.int32)).sum().backward()
    assert x.grad.shape == (0, 32)
    assert not layer.weight.grad.any() and not layer.bias.grad.any()


def test_lives_beside_tritons_llvm():
    script = """
import tilegemm, torch, triton._C.libtriton
a = torch.empty(16, 128, dtype=torch.float8_e5m2)
print(tilegemm.lower(a, a, target="gfx950"))
"""
    pytest.importorskip("triton")
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0 and "v_mfma" in run.stdout, run.stderr


def test_the_moe_example_on_two_ranks():
    command = [sys.executable, ROOT / "examples/moe_ffn.py", "--ranks", "2"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("4 experts") == 2


def test_a_cached_call_costs_a_few_small_mms(idle_library):
    command = [sys.executable, ROOT / "python/benchmarks/call_overhead.py", idle_library]
    for _ in range(4):  # Other tests run beside this one and can spoil a measurement.
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode == 0:
            break
    assert run.returncode == 0, run.stdout + run.stderr

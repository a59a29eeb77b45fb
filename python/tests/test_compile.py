"""Every entry point is one graph under torch.compile, and gives the bits that it gives without."""

import calls
import pytest
import torch
from calls import CALLS, clones, tensors_and_axes
from reference import assert_equal, elements, same_bytes, values
from torch._dynamo.testing import CompileCounterWithBackend

import tilegemm
from tilegemm.compat.transformer_engine import general_grouped_gemm
from tilegemm.nn import mxfp8_grouped_linear


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    with torch._dynamo.config.patch(
        capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True
    ):
        yield


def assert_same(compiled, eager, tensors, *others):
    found, expected = compiled(*clones(tensors), *others), eager(*clones(tensors), *others)
    assert [same_bytes(x, y) for x, y in zip(found, expected, strict=True)] == [True] * len(found)


@pytest.mark.parametrize("call", CALLS)
def test_symbolic_sizes(call):
    compiled = torch.compile(call, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same(compiled, call, tensors_and_axes(call, 9)[0])


@pytest.mark.parametrize("call", CALLS)
def test_sizes_that_come_from_a_tensor(call):
    tensors, axes = tensors_and_axes(call, 40)

    def on_first_rows(*arguments):
        rows = arguments[-1].nonzero()[:, 0]
        pairs = zip(arguments[:-1], axes, strict=True)
        return call(*[x if axis is None else select(x, axis, rows) for x, axis in pairs])

    def select(x, axis, rows):
        return (
            x.view(torch.uint8).index_select(axis, rows).view(x.dtype)
            if x.itemsize == 1
            else x.index_select(axis, rows)
        )

    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(on_first_rows, backend=backend, fullgraph=True)
    for count in (5, 33):
        assert_same(compiled, on_first_rows, tensors, torch.arange(40) < count)
    assert backend.frame_count == 1


def test_inductor_with_a_partial_block_and_a_count_of_rows_that_may_be_zero():
    b, b_scale = tilegemm.quantize(torch.randn(32, 160), "128x128")

    def layer(x, count):
        rows = count.sum().item()
        torch._check(rows >= 0)
        torch._check(rows <= x.shape[0])
        a, a_scale = tilegemm.quantize(x[:rows], "1x128")
        out = torch.zeros(9, 32)
        tilegemm.matmul(a, b, a_scale, b_scale, expected_m=rows, out=out[:rows])
        return [out, tilegemm.dequantize(a, a_scale)]

    compiled = torch.compile(layer, fullgraph=True)
    for count in (7, 1, 0):
        assert_same(compiled, layer, [torch.randn(9, 160)], torch.tensor([count, 0]))


def test_groups_whose_sizes_come_from_a_tensor():
    w, w_scale = tilegemm.quantize(torch.randn(32, 64), "mx")

    def layer(x, counts):
        sizes = counts.tolist()
        for size in sizes:
            torch._check(size >= 0)
        tokens = [tilegemm.quantize(part, "mx") for part in x.split(sizes)]
        out = [torch.empty(x.shape[0], 32)]
        options = {"m_splits": sizes, "single_output": True}
        return general_grouped_gemm([(w, w_scale)] * 2, tokens, out, None, x.dtype, **options)[0]

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    for counts in ([3, 6], [0, 9]):
        assert_same(compiled, layer, [torch.randn(9, 64)], torch.tensor(counts))


def test_gradients_with_rows_that_come_from_a_tensor():
    def loss(x, weight, bias, is_kept):
        return mxfp8_grouped_linear(x[is_kept], weight, torch.tensor([0, 2, 5]), bias).sum()

    def gradients(function):
        leaves = [tensor.requires_grad_() for tensor in clones(tensors)]
        return torch.autograd.grad(function(*leaves, torch.arange(9) > 2), leaves)

    tensors = torch.randn(9, 32), torch.randn(2, 32, 32), torch.randn(2, 32)
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    assert all(map(same_bytes, gradients(compiled), gradients(loss)))


def test_the_released_schemas_stay():
    product = (
        "Tensor a, Tensor b, Tensor? a_scale, Tensor? b_scale, Tensor? bias, "
        "Tensor? group_offsets, Tensor? m_indices, Tensor? masked_m, Tensor? k_offsets, "
        "str layout, bool accumulate, SymInt? expected_m, SymInt? max_workgroups, str? config, "
        "str? work_split"
    )
    ops = torch.ops.tilegemm
    assert [str(op.default._schema) for op in (ops.matmul, ops.matmul_out, ops.matmul_groups)] == [
        f"tilegemm::matmul({product}, ScalarType out_dtype, str? target, str? kernel) -> Tensor",
        f"tilegemm::matmul_out({product}, Tensor(o!) out, Tensor(w!)? workspace, str? target, "
        "str? kernel) -> ()",
        "tilegemm::matmul_groups(Tensor[] a, Tensor[] b, Tensor[] a_scale, Tensor[] b_scale, "
        "Tensor[] bias, Tensor(o!)[] out, str layout, bool accumulate, SymInt? max_workgroups, "
        "str? config, str? work_split, str? target) -> ()",
    ]
    a, b = elements(4, calls.K), elements(calls.N, calls.K)
    out = ops.matmul(a, b, *[None] * 7, "nt", False, *[None] * 4, torch.float32, None, None)
    assert_equal(out, values(a) @ values(b).T)

"""Gathered rows, activations, regions and quantised results."""

import inspect

import pytest
import torch
from reference import (
    DEVICES,
    E4M3,
    E8M0,
    assert_equal,
    elements,
    ragged_product,
    same_bytes,
    scales,
    to_numpy,
    values,
)

import tilegemm

M, N, K = 6, 320, 128
A, B = elements(M, K), elements(N, K)
F32 = {"out_dtype": torch.float32}
RESIDUAL = """^bb0(%x: f32, %weight: f32, %residual: f32):
  %weighted = arith.mulf %x, %weight : f32
  %value = arith.addf %weighted, %residual : f32
  gemm.yield %value : f32"""
DIFFERENCE = """^bb0(%gate: f32, %up: f32, %shift: f32):
  %difference = arith.subf %gate, %up : f32
  %value = arith.addf %difference, %shift : f32
  gemm.yield %value : f32"""


def swiglu(sums):
    gate, up = sums.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def assert_close(found, expected):
    torch.testing.assert_close(found.cpu().double(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("scaling", "format"), [("1x128", None), ("mx", "e5m2"), ("mx", "e2m1")])
def test_half_an_expert_layer(device, scaling, format):
    a_scale, b, b_scale = scales(M, 1), elements(2, N, K), scales(2, 3, 1) / 32
    rows, offsets = torch.tensor([5, 0, -1, 0, 2, M, 1, 1, 3]), [0, 3, 7]
    operands = [x.to(device) for x in (A, b, a_scale, b_scale)]
    indices = {"a_rows": rows.to(device), "group_offsets": torch.tensor(offsets, device=device)}
    floats = tilegemm.matmul(*operands, **indices, activation="silu", **F32)
    gathered = torch.cat([values(A, a_scale, (1, K)), torch.zeros(1, K)])[rows]
    sums = ragged_product(gathered, values(b, b_scale, (128, 128)), offsets)
    assert_close(floats, swiglu(sums))

    options = indices | {"activation": "silu", "out_scaling": scaling, "out_format": format}
    results = tilegemm.matmul(*operands, **options)
    expected = tilegemm.quantize(floats[:7], scaling, format or "e4m3")
    given = tuple(torch.full_like(x.view(torch.uint8), 9).view(x.dtype) for x in results)
    returned = tilegemm.matmul(*operands, **options, out=given)
    for new, right, old, same in zip(results, expected, given, returned, strict=True):
        assert new.dtype == right.dtype and same is old
        assert same_bytes(new[:7], right) and same_bytes(old[:7], right)
        assert (new[7:].view(torch.uint8) == 0).all() and (old[7:].view(torch.uint8) == 9).all()


def test_parameters_and_interleaved_rows():
    options = {"alpha": 0.5, "beta": 0, "limit": 20, "gate_up_order": "interleaved"}
    found = tilegemm.matmul(A, B, activation="swiglu_oai", **options, **F32)
    sums = values(A) @ values(B).T
    gate, up = sums[:, ::2].clamp(max=20), sums[:, 1::2].clamp(-20, 20)
    assert_close(found, gate * torch.sigmoid(gate / 2) * up)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_global_scale_beside_a_batch(compiled):
    matmul = tilegemm.matmul
    if compiled:
        matmul = torch.compile(matmul, backend="aot_eager", fullgraph=True)
    a, bias = elements(2, 3, K), scales(N)
    found = matmul(a, B, global_scale=torch.tensor(-0.5), bias=bias, **F32)
    assert_equal(found, values(a) @ values(B).T / -2 + bias)


def test_numpy_arrays():
    rows = torch.tensor([3, 3, 0], dtype=torch.int32)
    options = {"activation": "relu2", "gate_up_order": "halves", "out_scaling": "mx"}
    found = tilegemm.matmul(to_numpy(A), to_numpy(B), a_rows=rows.numpy(), **options)
    expected = tilegemm.quantize((values(A)[rows] @ values(B).T).relu().square().float(), "mx")
    for array, tensor in zip(found, map(to_numpy, expected), strict=True):
        assert (array.dtype, array.tobytes()) == (tensor.dtype, tensor.tobytes())


@pytest.mark.parametrize(
    "weight", [2.0, scales(M, 1), scales(N).half(), scales(N, M).T, scales(M, 1).expand(M, N)]
)
def test_inputs_broadcast_and_go_by_name(weight):
    residual = scales(M, N).bfloat16()
    inputs = {"residual": residual, "weight": weight}
    found = tilegemm.matmul(A, B, epilogue=RESIDUAL, inputs=inputs, **F32)
    assert_equal(found, values(A) @ values(B).T * weight + residual)


def test_inputs_of_other_names_keep_their_order():
    found = tilegemm.matmul(A, B, epilogue=RESIDUAL, inputs={"limit": 2, "alpha": 3}, **F32)
    assert_equal(found, values(A) @ values(B).T * 2 + 3)


@pytest.mark.parametrize("batch", [(2, 3), (2, 1), (2, 2, 3)])
def test_a_batch_with_inputs_and_a_quantised_result(batch):
    a, residual = elements(*batch, K), scales(*batch, N)
    for weight in (scales(*batch, 1), scales(batch[-1], 1), scales(*batch[:-1], 1, 1)):
        options = {"epilogue": RESIDUAL, "inputs": {"weight": weight, "residual": residual}}
        found = tilegemm.matmul(a, B, **options, out_scaling="1x128")
        floats = (values(a) @ values(B).T * weight + residual).float()
        expected = tilegemm.quantize(floats, "1x128")
        assert list(map(same_bytes, found, expected)) == [True, True]
        given = tuple(map(torch.empty_like, found))
        tilegemm.matmul(a, B, **options, out_scaling="1x128", out=given)
        assert list(map(same_bytes, given, expected)) == [True, True]


def test_a_kernel_keeps_its_region_and_serves_one_row():
    options = {"epilogue": DIFFERENCE, "gate_up_order": "halves", **F32}
    meta = {"inputs": {"shift": scales(M, N // 2).to("meta")}}
    kernel = tilegemm.compile(A.to("meta"), B.to("meta"), **options, **meta)
    inputs = {"shift": scales(1, N // 2)}
    gate, up = (values(A[:1]) @ values(B).T).chunk(2, -1)
    assert_equal(kernel(A[:1], B, inputs=inputs, **F32), gate - up + inputs["shift"])
    assert tilegemm.workspace_size(A[:1], B, kernel=kernel, inputs=inputs, **F32) == 0
    with pytest.raises(ValueError, match=r"^shift is absent; the kernel was compiled for: f32"):
        kernel(A, B, **F32)


def test_the_other_calls_take_the_keywords():
    options = {"a_rows": torch.arange(3), "activation": "gelu", "out_scaling": "mx"}
    options |= {"out_format": "e2m1", "work_split": "split-k"}
    kernel = tilegemm.compile(A, B, **options)
    assert kernel.config == tilegemm.select_config(A, B, **options)
    assert kernel.manifest["problem"]["out_type"] == "e2m1"
    assert tilegemm.workspace_size(A, B, **options) > 0
    assert 'activation<"gelu"' in tilegemm.lower(A, B, emit="gemm", **options)
    assert options.keys() < inspect.signature(tilegemm.matmul).parameters.keys()


def test_groups_with_an_activation():
    a, b = [A, elements(40, K)], [B, elements(N, K)]
    out = [torch.empty(M, N // 2), torch.empty(40, N // 2)]
    tilegemm.matmul_groups(a, b, b_scale=[torch.tensor(1 / 32)] * 2, out=out, activation="silu")
    for group in range(2):
        assert_close(out[group], swiglu(values(a[group]) @ values(b[group]).T / 32))


PAIR = torch.empty(M, N, dtype=E4M3), torch.empty(M, N // 32, dtype=E8M0)
MX = {"out_scaling": "mx"}
OWN = {"epilogue": RESIDUAL}
REFUSALS = [
    (TypeError, "a_row is given; allowed: .* a_rows", {"a_row": torch.arange(M)}),
    (TypeError, "out_scale is given; allowed", {"out_scale": PAIR[1]}),
    (TypeError, "a_rows is a list", {"a_rows": [0, 1]}),
    (ValueError, "a_rows has type f32; allowed: i32, i64", {"a_rows": torch.zeros(M)}),
    (ValueError, "a_rows is on the device meta", {"a_rows": torch.arange(M, device="meta")}),
    (ValueError, r"a has shape \[1, 6, 128\]", {"a": A[None], "a_rows": torch.arange(M)}),
    (TypeError, "activation is <function", {"activation": swiglu}),
    (ValueError, "activation is 'swish'; allowed: silu", {"activation": "swish"}),
    (TypeError, "limit is tensor", {"activation": "silu", "limit": torch.tensor(7.0)}),
    (ValueError, "limit is 0; allowed: a number above 0", {"activation": "silu", "limit": 0}),
    (ValueError, "alpha is 1; allowed without an activation", {"alpha": 1}),
    (ValueError, "N is 319; allowed with gate and up", {"b": B[1:], "activation": "silu"}),
    (ValueError, "out_scaling is 'row'; allowed: 1x128, mx", {"out_scaling": "row"}),
    (ValueError, "out_format is 'e4m3'; allowed without out_scaling", {"out_format": "e4m3"}),
    (ValueError, "out_format is 'int8'", MX | {"out_format": "int8"}),
    (ValueError, "out has 319 columns", MX | {"b": B[1:], "out_format": "e2m1"}),
    (TypeError, "out_dtype is torch.float32; allowed with out_scaling", MX | F32),
    (TypeError, r"out is a Tensor; allowed with out_scaling: \(data", MX | {"out": PAIR[0]}),
    (TypeError, "out is a tuple", {"out": PAIR}),
    (TypeError, "out has dtype .* out_format", MX | {"out": PAIR, "out_format": "e5m2"}),
    (ValueError, "out_scale has shape", MX | {"out": (PAIR[0], PAIR[1][1:])}),
    (ValueError, "accumulate is on", MX | {"out": PAIR, "accumulate": True}),
    (TypeError, "inputs is a list", OWN | {"inputs": [1, 2]}),
    (ValueError, "inputs has the key 'a_rows'", OWN | {"inputs": {"a_rows": torch.arange(M)}}),
    (ValueError, r"weight has shape \[6\]", OWN | {"inputs": {"weight": scales(M), "other": 1}}),
    (ValueError, "a matmul takes no tensor named weight", {"inputs": {"weight": 1}}),
    (ValueError, "epilogue is empty", {"epilogue": ""}),
    (ValueError, ".*has an epilogue that takes", OWN),
]


@pytest.mark.parametrize(("error", "message", "changes"), REFUSALS, ids=[x[1] for x in REFUSALS])
def test_the_error_names_the_argument(error, message, changes):
    with pytest.raises(error, match="^" + message):
        tilegemm.matmul(**{"a": A, "b": B, **changes})


def test_inductor_with_a_quantised_result_between_two_products():
    down = elements(32, N // 2)

    def layer(a, rows, weight):
        h = tilegemm.matmul(a, B, a_rows=rows, activation="silu", limit=7, out_scaling="1x128")
        inputs = {"weight": weight, "residual": 1.0}
        return tilegemm.matmul(h[0], down, h[1], epilogue=RESIDUAL, inputs=inputs) + 1

    tensors = A, torch.tensor([4, 4, 0]), scales(3, 1)
    assert same_bytes(torch.compile(layer, fullgraph=True)(*tensors), layer(*tensors))

"""PyTorch's scaled products."""

import inspect

import pytest
import torch
from reference import (
    DEVICES,
    E8M0,
    assert_equal,
    elements,
    n32k8,
    permuted,
    ragged_product,
    scales,
    values,
)
from torch.nn import functional

from tilegemm.compat import torch as ours

M, N, K, G = 48, 144, 384, 3
BF16, F32 = torch.bfloat16, torch.float32
BLOCKS = {
    "TensorWise": (M + N, K),
    "RowWise": (1, K),
    "BlockWise1x128": (1, 128),
    "BlockWise128x128": (128, 128),
}


def recipe(name):
    """Older versions of torch have no enum."""
    return getattr(functional.ScalingType, name) if hasattr(functional, "ScalingType") else name


def operand(rows, name):
    down, across = BLOCKS[name]
    data, scale = elements(rows, K), scales(-(-rows // down), K // across)
    return data, scale, values(data, scale, (down, across))


@pytest.mark.parametrize("name", ["scaled_mm", "scaled_grouped_mm"])
def test_the_signatures_are_torchs(name):
    if not hasattr(functional, name):
        pytest.skip("this torch is too old to have it")
    found, wanted = (inspect.signature(getattr(m, name)).parameters for m in (ours, functional))
    assert list(found) == list(wanted)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("TensorWise", "TensorWise"),
        ("RowWise", "RowWise"),
        ("BlockWise1x128", "BlockWise128x128"),
        ("BlockWise128x128", "BlockWise1x128"),
    ],
)
def test_both_dense_calls_with_each_recipe(first, second, device):
    (a, a_scale, x), (b, b_scale, w), bias = (
        operand(M, first),
        operand(N, second),
        scales(N).to(BF16),
    )
    expected = x @ w.T + bias
    a, b, a_scale, b_scale, bias = (t.to(device) for t in (a, b, a_scale, b_scale, bias))
    assert_equal(ours._scaled_mm(a, b.T, a_scale, b_scale.T, bias, out_dtype=BF16), expected)

    def stored(scale, name):
        return functional.pad(scale, (0, 1)).T if name == "BlockWise128x128" else scale

    sides = stored(a_scale, first), recipe(first), [stored(b_scale, second)], [recipe(second)]
    assert_equal(ours.scaled_mm(a, b.T, *sides, bias=bias), expected)


def test_against_torchs_own_call_with_out():
    a, b, scale = elements(M, K), elements(N, K).T, torch.tensor(0.5)
    out = torch.empty(M, N)
    assert ours._scaled_mm(a, b, scale, scale, out_dtype=F32, use_fast_accum=True, out=out) is out
    assert_equal(out, torch._scaled_mm(a, b, scale, scale, out_dtype=F32))


# The padding of rows and columns, and where (r, c) lies in a padded matrix of h by w.
SWIZZLES = {
    "SWIZZLE_32_4_4": (
        (128, 4),
        lambda r, c, h, w: (
            r // 128 * 128 * w + c // 4 * 512 + r % 32 * 16 + r // 32 % 4 * 4 + c % 4
        ),
    ),
    "SWIZZLE_32_8": ((32, 8), lambda r, c, h, w: n32k8(r, c, w)),
    "SWIZZLE_128": ((1, 4), lambda r, c, h, w: c // 4 * 4 * h + r * 4 + c % 4),
}


@pytest.mark.parametrize("swizzle", [None, *SWIZZLES])
def test_mx_scales(swizzle):
    def stored(scale):
        if swizzle is None:
            return scale
        (down, across), place = SWIZZLES[swizzle]
        padding = 0, -scale.shape[1] % across, 0, -scale.shape[0] % down
        padded = functional.pad(scale.view(torch.uint8), padding, value=255)
        return permuted(padded, lambda r, c, w: place(r, c, len(padded), w)).view(E8M0).flatten()

    a, b = elements(M, 320), elements(N, 320, dtype=torch.uint8)
    a_scale, b_scale, mx = scales(M, 10, dtype=E8M0), scales(N, 10, dtype=E8M0), "BlockWise1x32"
    expected = values(a, a_scale, (1, 32)) @ values(b, b_scale, (1, 32)).T
    operands = a, b.view(torch.float4_e2m1fn_x2).T
    sides = stored(a_scale), mx, stored(b_scale), mx, swizzle, swizzle
    assert_equal(ours.scaled_mm(*operands, *sides), expected)
    if swizzle is None:
        assert_equal(ours._scaled_mm(*operands, a_scale, b_scale, out_dtype=BF16), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_groups_of_rows(device):
    a, b, ends = elements(M, K), elements(G, N, K), torch.tensor([5, 5, M], dtype=torch.int32)
    operands, offs = (a.to(device), b.to(device).mT), ends.to(device)
    a_scale, b_scale = scales(M), scales(G, N)
    x, w = values(a) * a_scale[:, None], values(b) * b_scale[..., None]
    found = ours._scaled_grouped_mm(*operands, a_scale.to(device), b_scale.to(device), offs)
    assert_equal(found, ragged_product(x, w, [0, *ends]))

    each, whole = torch.tensor([0.5, 1, 4]), recipe("TensorWise")
    found = ours.scaled_grouped_mm(*operands, *[each.to(device), whole] * 2, offs=offs)
    assert_equal(found, ragged_product(values(a), values(b) * each[:, None, None] ** 2, [0, *ends]))


def test_mx_groups_of_rows():
    a, b, ends = elements(M, K), elements(G, N, K), torch.tensor([5, 5, M])
    a_scale, b_scale = scales(M, K // 32, dtype=E8M0), scales(G, N, K // 32, dtype=E8M0)
    x, w = values(a, a_scale, (1, 32)), values(b, b_scale, (1, 32))
    found = ours._scaled_grouped_mm(a, b.mT, a_scale, b_scale.flatten(1), ends)
    assert_equal(found, ragged_product(x, w, [0, *ends]))


def test_groups_along_k_and_batches():
    a, b, a_scale, b_scale = elements(M, K), elements(N, K), scales(G, M), scales(G, N)
    outer, ks = a_scale[..., None] * b_scale[:, None], [96, 0, 288]
    parts = zip(values(a).split(ks, 1), values(b).split(ks, 1), strict=True)
    ends = torch.tensor(ks).cumsum(0)
    found = ours._scaled_grouped_mm(a, b.T, a_scale.flatten(), b_scale.flatten(), ends)
    assert_equal(found, torch.stack([x @ w.T for x, w in parts]) * outer)

    a, b = elements(G, M, K), elements(G, N, K)
    assert_equal(
        ours._scaled_grouped_mm(a, b.mT, a_scale, b_scale), values(a) @ values(b).mT * outer
    )


def test_one_graph_under_torch_compile():
    (a, a_scale, x), (b, b_scale, w) = operand(M, "RowWise"), operand(N, "RowWise")
    torch.compiler.reset()
    compiled = torch.compile(ours.scaled_mm, backend="eager", fullgraph=True, dynamic=True)
    assert_equal(compiled(a, b.T, a_scale, "RowWise", b_scale.T, "RowWise"), x @ w.T)


def test_refusals():
    a, b, one, whole = elements(M, K), elements(N, K).T, torch.ones(1), recipe("TensorWise")
    with pytest.raises(NotImplementedError, match=r"^out_dtype is 'float8_e4m3fn'"):
        ours._scaled_mm(a, b, one, one)
    with pytest.raises(ValueError, match=r"^scale_b has shape \[144, 1\]"):
        ours._scaled_mm(a, b, one, torch.ones(N, 1), out_dtype=BF16)
    with pytest.raises(ValueError, match=r"^mat_b"):
        ours.scaled_mm(a, b[16:], one, whole, one, whole)
    with pytest.raises(NotImplementedError, match=r"^scale_recipe_a is 'BlockWise1x16'"):
        ours.scaled_mm(a, b, one, recipe("BlockWise1x16"), one, whole)
    with pytest.raises(NotImplementedError, match="groups along N"):
        ours._scaled_grouped_mm(a[None], b, one, one, torch.tensor([N]))

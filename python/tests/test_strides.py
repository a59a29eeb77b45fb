"""Inputs as programs really hold them: transposed, in batches, or wherever a file put them."""

import contextlib
import random
import weakref

import numpy as np
import pytest
import safetensors.torch
import torch
from reference import (
    DEVICES,
    E4M3,
    E8M0,
    assert_equal,
    elements,
    needs_gpu,
    ragged_product,
    scales,
    to_numpy,
    values,
)

import tilegemm
from tilegemm import _strides
from tilegemm.compat import aiter, deep_gemm

M, N, K, G = 16, 32, 256, 2


@pytest.fixture
def no_copies(monkeypatch):
    monkeypatch.setattr(_strides, "copy", lambda x: pytest.fail("an input was copied"))


def misplaced(x, offset=4):
    """The same values at an address that is off by some bytes."""
    memory = torch.empty(x.nbytes + offset, dtype=torch.uint8, device=x.device)
    memory[offset:] = x.reshape(-1).view(torch.uint8)
    return memory[offset:].view(x.dtype).view(x.shape)


def stored_transposed(x):
    return x.mT.contiguous().mT


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("n", [1, 20])
def test_the_weights_that_scaled_mm_takes_need_no_copy(n, device, no_copies):
    a, b, a_scale, b_scale = elements(5, K), elements(n, K), scales(5, 1), scales(1, n)
    inputs = [x.to(device) for x in (a, b.t(), a_scale, b_scale)]
    expected = values(a) @ values(b).T * a_scale * b_scale
    assert_equal(tilegemm.matmul(*inputs, layout="nn"), expected)
    assert_equal(tilegemm.compile(*inputs, layout="nn")(*inputs, layout="nn"), expected)


@pytest.mark.parametrize("layout", ["nt", "nn", "tn"])
@pytest.mark.parametrize("stored", ["nt", "nn", "tn", "tt"])
@pytest.mark.parametrize("library", [torch.as_tensor, to_numpy], ids=["torch", "numpy"])
def test_any_storage_in_any_layout(layout, stored, library, request):
    if stored != "tt":
        request.getfixturevalue("no_copies")
    # Square scales would hide no missing transpose behind a refusal.
    a, b, a_scale, b_scale = elements(16, 512), elements(16, 512), scales(16, 16), scales(16, 16)
    a_scale, b_scale = a_scale.to(E8M0), b_scale.to(E8M0)
    expected = values(a, a_scale, (1, 32)) @ values(b, b_scale, (1, 32)).T
    a = stored_transposed(a) if stored[0] == "t" else a
    b = stored_transposed(b) if stored[1] == "n" or stored == "tn" else b
    a, a_scale = (a.mT, a_scale.mT) if layout == "tn" else (a, a_scale)
    b, b_scale = (b, b_scale) if layout == "nt" else (b.mT, b_scale.mT)
    out = tilegemm.matmul(
        *map(library, (a, b, a_scale, b_scale)), layout=layout, out_dtype="float32"
    )
    assert_equal(torch.as_tensor(out), expected)


def test_transposed_experts_and_fp4_need_no_copy(no_copies):
    a, b, offsets = elements(M, K), elements(G, N, K, dtype=torch.uint8), torch.tensor([0, 3, M])
    b_scale = scales(G, N)
    out = tilegemm.matmul(a, b.mT, None, b_scale, group_offsets=offsets, layout="nn")
    assert_equal(out, ragged_product(values(a), values(b) * b_scale[..., None], offsets))
    out = [torch.empty(M, N), torch.empty(M, N)]
    tilegemm.matmul_groups([a, a], list(b.mT), out=out, layout="nn")
    assert_equal(torch.stack(out), values(a) @ values(b).mT)


def test_a_scale_that_the_experts_share_follows_its_view(no_copies):
    a, b, b_scale = elements(M, 512), elements(G, 16, 512), scales(16, 16, dtype=E8M0)
    options = {"group_offsets": torch.tensor([0, 3, M]), "layout": "nn", "b_scaling": "mx"}
    expected = ragged_product(values(a), values(b, b_scale, (1, 32)), [0, 3, M])
    assert_equal(tilegemm.matmul(a, b.mT, None, b_scale.mT, **options), expected)


def test_a_square_scale_for_each_group_along_k_is_not_transposed():
    a, b, b_scale = elements(M, 1024), elements(16, 1024), scales(16, 16)
    offsets = torch.arange(17) * 64
    with pytest.warns(tilegemm.CallWarning, match="read as row .* could also mean 1x64"):
        out = tilegemm.matmul(a, stored_transposed(b), None, b_scale, k_offsets=offsets)
    parts = [values(x).view(16, 16, 64).transpose(0, 1) for x in (a, b)]
    assert_equal(out, parts[0] @ parts[1].mT * b_scale[:, None])


def test_an_error_says_that_a_view_was_read_as_stored():
    with pytest.raises(ValueError, match=r"^b_scale has shape .* as they are stored"):
        tilegemm.matmul(elements(M, K), elements(N, K).t(), None, scales(3, 5), layout="nn")


def test_weights_straight_from_a_file(tmp_path):
    a, b, b_scale = elements(M, K), elements(N, K), scales(N, K // 32, dtype=torch.uint8)
    layer = {"b": b, "shuffled": tilegemm.shuffle_weight(b), "first": torch.tensor(0.5)}
    layer["b_scale"] = tilegemm.shuffle_scale(b_scale, "gfx950")
    safetensors.torch.save_file(layer, tmp_path / "layer.safetensors")
    layer = safetensors.torch.load_file(tmp_path / "layer.safetensors")
    for name in ("b", "shuffled"):
        out = tilegemm.matmul(a, layer[name], layer["first"], layer["b_scale"])
        assert_equal(out, values(a) @ values(b, b_scale, (1, 32)).T / 2)


def test_every_call_takes_misplaced_operands():
    a, b, out = elements(M, K), elements(N, K), torch.zeros(M, N)
    expected, odd_a, odd_b = values(a) @ values(b).T, misplaced(a), misplaced(b)
    assert tilegemm.select_config(odd_a, odd_b) == tilegemm.select_config(a, b)
    assert tilegemm.workspace_size(odd_a, odd_b) == tilegemm.workspace_size(a, b)
    assert_equal(tilegemm.compile(odd_a, odd_b)(odd_a, odd_b), expected)
    tilegemm.matmul_groups([odd_a], [odd_b], out=[out])
    assert_equal(out, expected)
    deep_gemm.fp8_gemm_nt((odd_a, torch.ones(M, 2)), (odd_b, torch.ones(1, 2)), out, out.clone())
    assert_equal(out, 2 * expected)
    shuffled = misplaced(aiter.shuffle_weight(b))
    assert_equal(
        aiter.gemm_a8w8_bpreshuffle(odd_a, shuffled, torch.ones(M), torch.ones(N)), expected
    )
    fp4 = elements(N, K, dtype=torch.uint8)
    out = tilegemm.matmul(a, misplaced(fp4).view(torch.float4_e2m1fn_x2))
    assert_equal(out, values(a) @ values(fp4).T)


def test_a_copy_is_freed_with_the_call(monkeypatch):
    copies, copy = [], _strides.copy

    def watched(x):
        copies.append(weakref.ref(x := copy(x)))
        return x

    monkeypatch.setattr(_strides, "copy", watched)
    a = stored_transposed(elements(M, K))
    out = weakref.ref(tilegemm.matmul(a, misplaced(elements(N, K))))
    assert [reference() for reference in (*copies, out)] == [None] * 3


def test_arrays_with_random_strides():
    draw = random.Random(0)

    def scattered(tensor):
        array = to_numpy(tensor)
        order = draw.sample(range(array.ndim), array.ndim)
        steps = [draw.choice([1, 1, 1, 2, -1]) for _ in order]
        shape = [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        gap, offset = draw.choice([0, 0, 8, 16]), draw.choice([0, 0, 1, 4])
        room = [*shape[:-1], shape[-1] + gap]
        memory = np.zeros(np.prod(room) * array.itemsize + offset, np.uint8)[offset:]
        view = memory.view(array.dtype).reshape(room)[..., : shape[-1]]
        view = view[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
        view[...] = array
        return view

    a, b, offsets = elements(M, K), elements(G, N, K), torch.tensor([0, 3, M])
    b_scale, bias = scales(G, N, 2), scales(N)
    expected = ragged_product(values(a), values(b, b_scale, (1, 128)), offsets) + bias
    named = {"a": a, "b": b, "b_scale": b_scale, "bias": bias, "group_offsets": offsets}
    for _ in range(40):
        out = tilegemm.matmul(**{k: scattered(v) for k, v in named.items()}, out_dtype="float32")
        assert_equal(torch.from_numpy(out), expected)


@needs_gpu
def test_a_copy_on_the_gpu_is_told_of():
    a, b = elements(M, K), elements(N, K)
    with pytest.warns(tilegemm.CopyWarning, match="^b had to be copied"):
        assert_equal(tilegemm.matmul(a.cuda(), misplaced(b.cuda())), values(a) @ values(b).T)
    # sm_90a has only the layout nt, so it cannot read this view in place.
    with contextlib.nullcontext() if torch.version.hip else pytest.warns(tilegemm.CopyWarning):
        out = tilegemm.matmul(a.cuda(), stored_transposed(b.cuda()))
    assert_equal(out, values(a) @ values(b).T)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("scaling", ["tensor", "row", "1x128", "128x128", "mx"])
def test_batches_of_activations(scaling, device):
    b = elements(N, K)
    for shape in [(2, 130), (3, 1), (1, 1), (2, 2, 3), (0, 4), (2, 0)]:
        x = elements(*shape, K).float() * scales(*shape, 1) * scales(shape[0], *[1] * len(shape))
        a, a_scale = tilegemm.quantize(x.to(device), scaling, scale_rounding="up")
        for stated in (None, scaling):
            out = tilegemm.matmul(a, b.to(device), a_scale, a_scaling=stated)
            assert_equal(out, x.double() @ values(b).T)


def test_a_batch_with_out_and_other_forms_of_scale():
    a, b, out = elements(5, 2, K).transpose(0, 1), elements(N, K), torch.ones(2, 5, N)
    per_token, mx = scales(2, 5), scales(2, 5, K // 32, dtype=E8M0)
    assert tilegemm.matmul(a, b, per_token, out=out, accumulate=True) is out
    assert_equal(out, 1 + values(a) @ values(b).T * per_token[..., None])
    expected = values(a, mx, (1, 32)) @ values(b).T
    shuffled = tilegemm.shuffle_weight(b), tilegemm.shuffle_scale(mx, "gfx950")
    assert_equal(tilegemm.compile(a, *shuffled)(a, *shuffled), expected)
    arrays = to_numpy(a), to_numpy(b).T, to_numpy(mx)
    assert_equal(
        torch.from_numpy(tilegemm.matmul(*arrays, layout="nn", out_dtype="float32")), expected
    )


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        (r"out has shape \[10, 32\]; allowed: \[2, 5, N\]", {"out": torch.zeros(10, N)}),
        ("out has gaps", {"out": torch.zeros(2, 6, N)[:, :5]}),
        (r"a_scale has shape \[5, 2, 1\]", {"a_scale": scales(5, 2, 1)}),
        (r"a_scale has shape \[2, 5, 1\]", {"a_scale": scales(2, 5, 1), "a_scaling": "tensor"}),
        (r"a has shape \[2, 5, 256\]; allowed: \[G, M, K\]", {"b": torch.zeros(3, N, K).to(E4M3)}),
    ],
)
def test_a_batch_is_refused_in_its_own_terms(message, changes):
    with pytest.raises(ValueError, match="^" + message):
        tilegemm.matmul(**{"a": elements(2, 5, K), "b": elements(N, K), **changes})

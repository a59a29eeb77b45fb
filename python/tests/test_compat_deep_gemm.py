import contextlib
import importlib
import sys

import pytest
import torch
from reference import assert_equal, elements, scales, values
from torch.utils.flop_counter import FlopCounterMode

from tilegemm.compat import deep_gemm
from tilegemm.compat.deep_gemm._settings import settings

M, N, K, G = 50, 144, 384, 3


@pytest.fixture(autouse=True)
def restore_settings():
    before = dict(vars(settings))
    yield
    vars(settings).update(before)
    for name in [name for name in sys.modules if name.partition(".")[0] == "deep_gemm"]:
        del sys.modules[name]


def tokens(*shape):
    pair = elements(*shape), scales(*shape[:-1], shape[-1] // 128)
    return pair, values(*pair, (1, 128))


def weights(*groups):
    pair = elements(*groups, N, K), scales(*groups, 2, K // 128)
    return pair, values(*pair, (128, 128))


def transposed(pair):
    return tuple(tensor.mT.contiguous() for tensor in pair)


@pytest.mark.parametrize("layout", ["nt", "nn", "tn", "tt"])
def test_dense_adds_c(layout):
    (a, x), (b, w) = tokens(48, K), weights()
    a, b = transposed(a) if layout[0] == "t" else a, transposed(b) if layout[1] == "n" else b
    c, d = scales(48, N), torch.full((48, N), torch.nan)
    assert getattr(deep_gemm, f"fp8_gemm_{layout}")(a, b, d, c) is None
    assert_equal(d, c + x @ w.T)


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("fault", ["k", "shape"])
def test_a_refused_call_with_c_leaves_d_alone(fault, is_watched):
    a, b = tokens(M, K - 128 * (fault == "k"))[0], weights()[0]
    d = torch.ones(M + (fault == "shape"), N)
    watcher = FlopCounterMode(display=False) if is_watched else contextlib.nullcontext()
    with watcher, pytest.raises(ValueError, match=r"^[abd] "):
        deep_gemm.fp8_gemm_nt(a, b, d, torch.zeros_like(d))
    assert d.eq(1).all()


def test_a_traced_call_adds_c():
    (a, x), (b, w), c, d = tokens(M, K), weights(), scales(M, N), torch.empty(M, N)
    torch.compile(deep_gemm.fp8_gemm_nt, backend="aot_eager", fullgraph=True)(a, b, d, c)
    assert_equal(d, c + x @ w.T)


def test_the_old_dense_call_with_aligned_scales():
    (a, x), (b, w), out = tokens(M, K), weights(), torch.empty(M, N, dtype=torch.bfloat16)
    aligned = deep_gemm.get_col_major_tma_aligned_tensor(a[1])
    assert aligned.equal(a[1]) and aligned.stride() == (
        1,
        deep_gemm.get_tma_aligned_size(M, 4),
    ) == (1, 52)
    assert deep_gemm.get_mn_major_tma_aligned_tensor(aligned) is aligned
    deep_gemm.gemm_fp8_fp8_bf16_nt((a[0], aligned), b, out)
    assert_equal(out, x @ w.T)


def test_k_of_zero_gives_c():
    a, b = (elements(M, 0), scales(M, 0)), (elements(N, 0), scales(2, 0))
    c, d = scales(M, N), torch.full((M, N), torch.nan)
    deep_gemm.fp8_gemm_nt(a, b, d, c)
    assert_equal(d, c)
    deep_gemm.fp8_gemm_nt(a, b, d)
    assert not d.any()


def test_fp4_weights_and_packed_ue8m0():
    a, b = elements(M, K), elements(N, K, dtype=torch.uint8)
    a_scale, b_scale = scales(M, 4, dtype=torch.uint8), scales(N, 12, dtype=torch.uint8)
    a_scale[:, 3] = 255
    a_words, b_words = (s.view(torch.int32).mT.contiguous().mT for s in (a_scale, b_scale))
    d, recipes = torch.empty(M, N), {"recipe_a": (1, 128), "recipe_b": (1, 32)}
    deep_gemm.fp8_fp4_gemm_nt((a, a_words), (b.view(torch.int8), b_words), d, **recipes)
    assert_equal(d, values(a, a_scale, (1, 128)) @ values(b, b_scale, (1, 32)).T)


@pytest.mark.parametrize("form", ["old", "nt", "nn", "psum"])
def test_contiguous(form):
    assert deep_gemm.get_m_alignment_for_contiguous_layout() == 128
    labels = torch.tensor([0] * 130 + [-1] * 126 + [2] * 5 + [-1] * 251, dtype=torch.int32)
    (a, x), (b, w) = tokens(512, K), weights(G)
    a[1][labels < 0] = torch.nan
    d = torch.full((512, N), 7, dtype=torch.bfloat16)
    expected = torch.where(labels[:, None] < 0, 7, (x @ w.mT)[labels, torch.arange(512)])
    if form == "old":
        deep_gemm.m_grouped_gemm_fp8_fp8_bf16_nt_contiguous(a, b, d, m_indices=labels)
    elif form == "nt":
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d, labels, disable_ue8m0_cast=True)
    elif form == "nn":
        deep_gemm.m_grouped_fp8_gemm_nn_contiguous(a, transposed(b), d, labels)
    else:
        ends = torch.tensor([130, 256, 261], dtype=torch.int32)
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d, ends, use_psum_layout=True)
        expected[130:256] = expected[261:384] = 0
    assert_equal(d, expected)


@pytest.mark.parametrize(
    "function",
    [
        deep_gemm.m_grouped_gemm_fp8_fp8_bf16_nt_masked,
        torch.compile(deep_gemm.fp8_m_grouped_gemm_nt_masked, backend="aot_eager", fullgraph=True),
    ],
    ids=["old", "compiled"],
)
def test_masked(function):
    (a, x), (b, w), counts = tokens(G, M, K), weights(G), torch.tensor([M, 0, 7]).int()
    d = torch.full((G, M, N), 7, dtype=torch.bfloat16)
    function(a, b, d, counts, 16)
    assert_equal(d, torch.where((torch.arange(M) < counts[:, None])[..., None], x @ w.mT, 7))


def test_k_grouped():
    (a, x), (b, w), ks = tokens(48, K), tokens(N, K), [128, 0, 256]
    d = scales(G, 48, N)
    expected = d + torch.stack(
        [p @ q.T for p, q in zip(x.split(ks, 1), w.split(ks, 1), strict=True)]
    )
    sizes = torch.tensor(ks, dtype=torch.int32)
    deep_gemm.k_grouped_fp8_gemm_tn_contiguous(transposed(a), transposed(b), d, ks, sizes, d)
    assert_equal(d, expected)


def test_k_grouped_with_flat_operands():
    (a, x), (b, w), ks = tokens(48, K), tokens(N, K), [0, 128, 256]
    c, d = scales(G, 48, N), torch.empty(G, 48, N)
    a, b = ((torch.cat([p.flatten() for p in data.split(ks, 1)]), sf) for data, sf in (a, b))
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, ks, torch.tensor(ks), c)
    products = [p @ q.T for p, q in zip(x.split(ks, 1), w.split(ks, 1), strict=True)]
    assert_equal(d, c + torch.stack(products))


@pytest.mark.parametrize("is_packed", [False, True])
def test_k_grouped_psum_layout_skips_its_gaps(is_packed):
    deep_gemm.set_mk_alignment_for_contiguous_layout(160)
    spans, ends = [(0, 200), (320, 320), (320, 420)], torch.tensor([200, 320, 420])
    pairs, groups = [], []
    for rows in (48, N):
        data, sf = elements(480, rows), scales(3, rows)
        blocks = sf[:2], sf[:0], sf[2:]
        groups.append([values(data[i:j], blocks[g], (128, 1)) for g, (i, j) in enumerate(spans)])
        data[200:320], data[420:] = torch.nan, torch.nan
        pack = deep_gemm.get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor
        pairs.append((data, pack(sf, ends, None, 128, 160, True) if is_packed else sf))
    d = torch.zeros(G, 48, N)
    deep_gemm.k_grouped_fp8_gemm_tn_contiguous(*pairs, d, None, ends, d, use_psum_layout=True)
    assert_equal(d, torch.stack([x.T @ w for x, w in zip(*groups, strict=True)]))


def test_groups_in_any_order_at_another_alignment():
    deep_gemm.set_mk_alignment_for_contiguous_layout(32)
    labels = torch.tensor([2] * 20 + [-1] * 12 + [0] * 32 + [2] * 3 + [-1] * 29, dtype=torch.int32)
    (a, x), (b, w), d = tokens(96, K), weights(G), torch.full((96, N), 7.0)
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d, labels)
    assert_equal(d, torch.where(labels[:, None] < 0, 7, (w[labels] @ x[..., None])[..., 0]))


def test_install_answers_the_import_and_writes_padding_rows():
    deep_gemm.install()
    assert importlib.import_module("deep_gemm") is deep_gemm
    assert importlib.import_module("deep_gemm.utils.layout") is deep_gemm.utils.layout
    assert not hasattr(deep_gemm, "bf16_gemm_nt")
    (a, x), (b, w), d = tokens(M, K), weights(G), torch.full((M, N), torch.nan)
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d, torch.where(torch.arange(M) < 9, 1, -1))
    assert_equal(d, x @ w[1].T)
    sys.modules["deep_gemm"] = contextlib
    with pytest.raises(RuntimeError, match="imported already"):
        deep_gemm.install()


def test_fewer_sms():
    (a, x), (b, w), d, count = tokens(M, K), weights(), torch.empty(M, N), deep_gemm.get_num_sms()
    deep_gemm.set_num_sms(2)
    deep_gemm.fp8_gemm_nt(a, b, d)
    assert deep_gemm.get_num_sms() == 2 < count
    assert_equal(d, x @ w.T)
    with pytest.raises(ValueError, match=f"allowed: 0 to {count}"):
        deep_gemm.set_num_sms(count + 1)


def test_the_casts_and_layouts_feed_the_product():
    x, w, d = elements(M, K).float(), elements(N, K).float(), torch.empty(M, N)
    a = deep_gemm.per_token_cast_to_fp8(x, use_ue8m0=True)
    a = a[0], deep_gemm.transform_sf_into_required_layout(a[1], M, K, (1, 128, 128), is_sfa=True)
    assert a[1].stride() == (1, 52)
    deep_gemm.fp8_gemm_nt(
        a, deep_gemm.per_block_cast_to_fp8(w, True, 32), d, None, None, (1, 128), (32, 32)
    )
    assert_equal(d, x @ w.T)

    data, sf = deep_gemm.per_token_cast_to_fp4(w, True, 32)
    assert_equal(deep_gemm.cast_back_from_fp4(data, sf, 32), w)
    b = (
        deep_gemm.transpose_packed_fp4(data).T,
        deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(sf),
    )
    deep_gemm.fp8_gemm_nt(a, b, d.zero_(), recipe_a=(1, 128), recipe_b=(1, 32))
    assert_equal(d, x @ w.T)

    data, sf = deep_gemm.per_custom_dims_cast_to_fp8(x, (1,), True)
    assert_equal(data.float() * sf, x)
    assert deep_gemm.ceil_to_ue8m0(torch.tensor([0, -3, 4])).tolist() == [2**-126, 4, 4]


def test_the_recipe_settles_a_scale_whose_shape_has_two_readings():
    a, b = tokens(1, 2048), (elements(16, 2048), scales(1, 16))
    d = torch.empty(1, 16)
    deep_gemm.fp8_gemm_nt(a[0], b, d)
    assert_equal(d, a[1] @ values(*b, (128, 128)).T)


def test_refusals():
    (a, _), (b, _), d = tokens(M, K), weights(), torch.empty(M, N)
    with pytest.raises(ValueError, match=r"b\[1\] has shape \[2, 3\]; allowed: \[144, 3\]"):
        deep_gemm.fp8_gemm_nt(a, b, d, recipe=(1, 1, 128))
    with pytest.raises(TypeError, match=r"a\[0\] has dtype torch.uint8"):
        deep_gemm.fp8_gemm_nt((a[0].view(torch.uint8), a[1]), b, d)
    with pytest.raises(TypeError, match="a is a Tensor; allowed: a pair"):
        deep_gemm.fp8_gemm_nt(a[0], b, d)
    with pytest.raises(ValueError, match=r"^d has shape"):
        deep_gemm.fp8_gemm_nt(a, b, d[1:])
    with pytest.raises(NotImplementedError, match="alignment is 48"):
        deep_gemm.set_mk_alignment_for_contiguous_layout(48)

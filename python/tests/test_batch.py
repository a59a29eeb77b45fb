"""Stacks of products with no index tensor."""

import pytest
from reference import DEVICES, assert_equal, elements, scales, values

import tilegemm

G, M, N, K = 3, 40, 48, 384
CASES = [
    ("gfx950", "t16x32x128_w1x1_tiles"),
    ("gfx950", "t16x32x128_w1x1_streamk"),
    ("gfx1250", "t16x32x128_w1x1_splitk2"),
    ("gfx1250", "t16x32x128_w1x1_walk"),
]


def operands():
    return elements(G, M, K), elements(G, N, K), scales(G, M, 3), scales(G, 1, 3)


def product(a, b, a_scale, b_scale):
    return values(a, a_scale, (1, 128)) @ values(b, b_scale, (128, 128)).mT


@pytest.mark.parametrize(("target", "config"), CASES)
def test_each_work_split(target, config):
    given, bias = operands(), scales(G, N)
    found = tilegemm.matmul(*given, bias=bias, target=target, config=config)
    assert_equal(found, product(*given) + bias[:, None])


@pytest.mark.parametrize("device", DEVICES)
def test_views(device):
    """One matrix serves the whole batch as `a`, and `b` is given as torch.bmm takes it."""
    a, b, a_scale, b_scale = operands()
    expected = product(a[:1].expand(G, M, K), b, a_scale, b_scale)
    a, b, a_scale, b_scale = (x.to(device) for x in (a, b, a_scale, b_scale))
    found = tilegemm.matmul(a[:1].expand(G, M, K), b.mT, a_scale, b_scale.mT, layout="nn")
    assert_equal(found, expected)


def test_batches_of_two_lengths_are_refused():
    with pytest.raises(ValueError, match=r"a has shape \[2, 40, 384\]; allowed: \[G, M, K\] = \[3"):
        tilegemm.matmul(elements(2, M, K), elements(G, N, K))

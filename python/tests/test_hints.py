"""A hint never refuses a call, whatever its value."""

import contextlib

import numpy as np
import pytest
import torch
from reference import assert_equal, elements, values
from torch.utils.flop_counter import FlopCounterMode

import tilegemm
from tilegemm.compat import aiter, deep_gemm

HINTS = [0, -1, 3, 2**70, 2.5, float("nan"), "mnk", None, True, np.int64(3), torch.tensor(3)]


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("hint", HINTS, ids=repr)
def test_any_value_gives_the_product(hint, is_watched):
    a, b, d = elements(1, 16, 128), elements(1, 16, 128), torch.empty(1, 16, 16)
    expected, ends = values(a) @ values(b).mT, torch.tensor([16], dtype=torch.int32)
    tokens, weights = (a, torch.ones(1, 16, 1)), (b, torch.ones(1, 1, 1))
    rows, weight = [(data[0], scale[0]) for data, scale in (tokens, weights)]
    psum = {"use_psum_layout": True, "expected_m_for_psum_layout": hint}
    calls = [
        lambda: tilegemm.matmul(a, b, masked_m=ends, out=d, expected_m=hint),
        lambda: tilegemm.matmul(a[0], b[0], out=d[0], expected_m=hint),
        lambda: deep_gemm.fp8_gemm_nt(rows, weight, d[0], compiled_dims=hint),
        lambda: deep_gemm.fp8_m_grouped_gemm_nt_masked(tokens, weights, d, ends, hint),
        lambda: deep_gemm.m_grouped_fp8_gemm_nt_contiguous(rows, weights, d[0], ends, **psum),
    ]
    for call in calls:
        d.fill_(torch.nan)
        with FlopCounterMode(display=False) if is_watched else contextlib.nullcontext():
            call()
        assert_equal(d, expected)


def test_a_useful_hint_still_steers_the_config():
    a, b, counts = elements(8, 1024, 128), elements(8, 4096, 128), torch.zeros(8).int()

    def config(hint):
        return tilegemm.select_config(a, b, masked_m=counts, expected_m=hint)

    assert config(4) == config(np.int32(4)) != config(1024)


def test_aiters_unused_check():
    x, w, ones = elements(16, 64), elements(16, 64), torch.ones(16)
    out = aiter.gemm_a8w8_bpreshuffle(x, aiter.shuffle_weight(w), ones, ones, check=True)
    assert_equal(out, values(x) @ values(w).T)

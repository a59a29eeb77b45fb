"""DeepGEMM's own FP8, FP4 and layout tests, shrunk, on our drop-in and the emulator.

    TILEGEMM_DEEP_GEMM_CHECKOUT=../DeepGEMM pytest python/tests/test_deep_gemms_own_tests.py

They are read from that checkout (tested: 54e2261). Only sizes, the device and timing are changed.
"""

import importlib
import os
import sys
import types
from pathlib import Path

import pytest
import torch
from foreign import OnTheCpu

CHECKOUT = os.environ.get("TILEGEMM_DEEP_GEMM_CHECKOUT")
pytestmark = pytest.mark.skipif(not CHECKOUT, reason="needs TILEGEMM_DEEP_GEMM_CHECKOUT")


def replaced(case, values):
    return tuple(values.get(place, value) for place, value in enumerate(case))


def shrink_k_groups(case):
    ks, alignment = [170, 300, 90], case[9]
    aligned = [-(-k // alignment) * alignment for k in ks]
    return replaced(case, {0: len(ks), 1: 48, 2: 64, 5: ks, 6: aligned, 7: 0})


# For each of their tests: its file, its generator of cases, and what makes a case small.
SUITES = {
    "test_gemm": (
        "test_fp8_fp4",
        "enumerate_normal",
        lambda case: replaced(case, {2: min(case[2], 160), 3: 192, 4: 512}),
    ),
    "test_m_grouped_gemm_contiguous": (
        "test_fp8_fp4",
        "enumerate_m_grouped_contiguous",
        lambda case: replaced(case, {2: 3, 3: 100, 4: 192, 5: 512}),
    ),
    "test_m_grouped_gemm_masked": (
        "test_fp8_fp4",
        "enumerate_m_grouped_masked",
        lambda case: replaced(case, {2: 3, 3: 128, 4: 20, 5: 192, 6: 512}),
    ),
    "test_k_grouped_gemm_contiguous": (
        "test_fp8_fp4",
        "enumerate_k_grouped_contiguous",
        shrink_k_groups,
    ),
    "test_sf_layout_kernels": (
        "test_layout",
        "enumerate_sf_layout",
        lambda case: replaced(case, {0: case[0] % 128 + 32, 1: min(case[1], 896)}),
    ),
    "test_k_grouped_sf_layout_kernels": (
        "test_layout",
        "enumerate_k_grouped_sf_layout",
        lambda case: replaced(case, {0: 36, 1: case[1][:3], 2: 3}),
    ),
    "test_k_grouped_psum_sf_layout_kernels": (
        "test_layout",
        "enumerate_k_grouped_psum_sf_layout",
        lambda case: replaced(case, {0: 36, 1: case[1][:3], 2: case[2][:3], 3: case[3][:3], 4: 3}),
    ),
}


@pytest.fixture
def their_modules(monkeypatch):
    """`deep_gemm` is ours, and only `deep_gemm.testing` comes from the checkout."""
    from tilegemm.compat import deep_gemm
    from tilegemm.compat.deep_gemm._settings import settings

    before = dict(vars(settings))
    deep_gemm.install()
    monkeypatch.syspath_prepend(Path(CHECKOUT, "tests"))
    monkeypatch.syspath_prepend(Path(CHECKOUT, "deep_gemm"))
    testing = types.SimpleNamespace(**vars(importlib.import_module("testing")))
    testing.bench_kineto = lambda run, names, **options: 1 if isinstance(names, str) else (1, 1)
    sys.modules["deep_gemm.testing"] = testing
    yield
    vars(settings).update(before)
    for name in list(sys.modules):
        if name.partition(".")[0] in ("deep_gemm", "generators", "test_fp8_fp4", "test_layout"):
            del sys.modules[name]


@pytest.mark.parametrize("major", [9, 10], ids=["sm90", "sm100"])
@pytest.mark.parametrize("name", SUITES)
def test_theirs(name, major, their_modules, monkeypatch):
    if (name, major) == ("test_k_grouped_psum_sf_layout_kernels", 9):
        pytest.skip("DeepGEMM runs it only on SM100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (major, 0))
    file, generator, shrink = SUITES[name]
    module, seen = importlib.import_module(file), set()
    all_cases = getattr(module, generator)

    def small_cases(*arguments, **options):
        for case in map(shrink, all_cases(*arguments, **options)):
            if repr(case) not in seen:
                seen.add(repr(case))
                yield case

    monkeypatch.setattr(module, generator, small_cases)
    with OnTheCpu():
        getattr(module, name)()
    print(f"{len(seen)} cases")
    assert seen

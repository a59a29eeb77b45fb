"""Machine code that TileGEMM did not write gives the right product, with every check on."""

from collections import Counter

import pytest
from foreign_cases import NO_AITER, aiter_cases, case_name, run_and_check, triton_cases

from peers import aiter, aiter_moe

AITER_CASES = aiter_cases()
needs_aiter = pytest.mark.skipif(not AITER_CASES, reason=NO_AITER)


@pytest.mark.parametrize("case", triton_cases(), ids=case_name)
def test_triton(case):
    mnemonics = run_and_check(*case)["instructions"]["by_mnemonic"]
    # Triton can also widen to BF16, which would prove nothing about these layouts.
    prefix = "v_mfma_scale" if case[0].format.scaling == "e8m0_1x32" else "v_mfma"
    assert any(name.startswith(prefix) and name.endswith("f8f6f4") for name in mnemonics)


@needs_aiter
@pytest.mark.parametrize("case", AITER_CASES, ids=case_name)
def test_aiter(case):
    run_and_check(*case)


@needs_aiter
@pytest.mark.parametrize("rows", [16, 32, 64])
def test_aiter_expert_layer(rows):
    kernels = aiter_moe.find_kernels(aiter.checkout_from_environment())
    [kernel] = (k for k in kernels if (k.rows, k.columns) == (rows, aiter_moe.BLOCK))
    assert kernel.worst_error(aiter_moe.Layer(rows + 5, 1024, 256, 3, 2)) < aiter_moe.MOST_ERROR


@needs_aiter
def test_no_aiter_object_is_left_out():
    targets = Counter(kernel.target for kernel in {kernel for kernel, _ in AITER_CASES})
    assert targets["gfx950"] >= 41
    assert targets["gfx1250"] >= 6

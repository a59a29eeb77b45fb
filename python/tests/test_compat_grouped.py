"""FlyDSL's and TransformerEngine's grouped GEMMs."""

import ctypes
import json

import numpy as np
import pytest
import torch
from reference import E4M3, E5M2, assert_equal, elements, ragged_product, scales, values

from tilegemm.compat.flydsl import grouped_gemm_fp8_forward
from tilegemm.compat.transformer_engine import general_grouped_gemm

N, K, TOKENS = 96, 160, [64, 0, 32, 160]
BF16 = torch.bfloat16


@pytest.mark.parametrize(
    ("sizes", "a_type", "out_dtype"),
    [([300, 128, 70, 45], E4M3, BF16), ([1, 0, 255], E5M2, torch.float16)],
)
def test_flydsl(sizes, a_type, out_dtype):
    offsets = torch.tensor([0, *sizes]).cumsum(0)
    a, b = elements(sum(sizes) + 3, K, dtype=a_type), elements(len(sizes), N, K)
    out = grouped_gemm_fp8_forward(
        a, b, torch.tensor(0.25), torch.tensor([2.0]), offsets, out_dtype
    )
    assert out.dtype == out_dtype
    assert_equal(out, ragged_product(values(a), values(b), offsets) / 2)
    with pytest.raises(ValueError, match=r"^group_offs has shape"):
        grouped_gemm_fp8_forward(a, b, torch.ones(1), torch.ones(1), offsets[1:])


def operands(shapes, columnwise, padded=False, dtype=E4M3):
    """Separately allocated pairs, and their values. Padding holds NaN."""
    block = (32, 1) if columnwise else (1, 32)
    pairs = []
    for rows, columns in shapes:
        scale = scales(rows // block[0], columns // block[1], dtype=torch.uint8)
        if padded:
            down, across = (4, 128) if columnwise else (128, 4)
            padding = (0, -scale.shape[0] % down), (0, -scale.shape[1] % across)
            scale = torch.from_numpy(np.pad(scale.numpy(), padding, constant_values=255))
        pairs.append((elements(rows, columns, dtype=dtype), scale))
    return pairs, [values(*pair, block) for pair in pairs]


@pytest.mark.parametrize("padded", [False, True])
def test_forward_into_one_output_in_one_launch(emulator_library, padded):
    tokens = [5, 0, 1, 150]
    A, w = operands([(N, K)] * 4, False, padded)
    B, x = operands([(t, K) for t in tokens], False, padded)
    bias, out = [scales(N, dtype=BF16) for _ in tokens], [torch.empty(sum(tokens), N, dtype=BF16)]
    options = {"m_splits": tokens, "bias": bias, "use_bias": True, "single_output": True}
    result, _, _ = general_grouped_gemm(A, B, out, [None] * 4, BF16, **options)
    assert result is out
    assert_equal(out[0], torch.cat([x[g] @ w[g].T + bias[g] for g in range(4)]))

    report = ctypes.CDLL(emulator_library).tilegemmEmuLastReport
    report.restype = ctypes.c_char_p
    assert json.loads(report())["global"]["bytes_written"] >= out[0].nbytes


def test_dgrad():
    A, w = operands([(N, K)] * 4, True, padded=True)
    B, dy = operands([(t, N) for t in TOKENS], False, dtype=E5M2)
    out = [torch.empty(t, K, dtype=BF16) for t in TOKENS]
    general_grouped_gemm(A, B, out, [None] * 4, BF16, "NN", grad=True, use_split_accumulator=True)
    for g in range(4):
        assert_equal(out[g], dy[g] @ w[g])


@pytest.mark.parametrize("accumulate", [False, True])
def test_wgrad_with_an_expert_that_has_no_tokens(accumulate):
    A, x = operands([(t, K) for t in TOKENS], True)
    B, dy = operands([(t, N) for t in TOKENS], True, padded=True, dtype=E5M2)
    out = [torch.full((N, K), 7.0) for _ in TOKENS]
    general_grouped_gemm(A, B, out, None, BF16, "NT", TOKENS, grad=True, accumulate=accumulate)
    for g in range(4):
        assert_equal(out[g], dy[g].T @ x[g] + 7 * accumulate)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (NotImplementedError, "gelu", {"gelu": True}),
        (NotImplementedError, "layout", {"layout": "TT"}),
        (NotImplementedError, "D_dtype", {"D_dtype": E4M3}),
        (NotImplementedError, r"quantization_params\[0\]", {"quantization_params": [object()]}),
        (NotImplementedError, "use_bias", {"grad": True, "use_bias": True}),
        (ValueError, "use_bias", {"bias": [torch.ones(N)]}),
        (ValueError, "m_splits", {"m_splits": [31]}),
        (ValueError, "out_dtype", {"out_dtype": torch.float16}),
        (ValueError, r"A\[0\]\[1\] has shape", {"layout": "NN"}),
    ],
)
def test_refusals(error, message, options):
    (A, _), (B, _) = operands([(N, K)], False), operands([(32, K)], False)
    out = [torch.empty(32, N, dtype=BF16)]
    with pytest.raises(error, match="^" + message):
        general_grouped_gemm(
            A, B, out, **{"quantization_params": [None], "out_dtype": BF16, **options}
        )

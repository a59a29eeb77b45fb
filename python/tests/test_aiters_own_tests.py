"""aiter's own GEMM and MoE tests, shrunk, on our drop-in and the emulator. They need einops.

    TILEGEMM_AITER_CHECKOUT=../aiter pytest python/tests/test_aiters_own_tests.py

They are read from that checkout (tested: e4048607a5), with its quantisers, shuffles and references.
aiter itself cannot be imported without ROCm, so only the functions of its files are loaded.
"""

import functools
import logging
import os
import types
from pathlib import Path

import pytest
import torch
from foreign import OnTheCpu, functions_of

import tilegemm
from tilegemm.compat import aiter

CHECKOUT = os.environ.get("TILEGEMM_AITER_CHECKOUT")
pytestmark = pytest.mark.skipif(not CHECKOUT, reason="needs TILEGEMM_AITER_CHECKOUT")

DTYPES = types.SimpleNamespace(
    bf16=torch.bfloat16, fp16=torch.float16, fp32=torch.float32, fp8=torch.float8_e4m3fn,
    i8=torch.int8, fp4x2=torch.float4_e2m1fn_x2, fp8_e8m0=torch.float8_e8m0fnu,
    i4x2=torch.int4,
)  # fmt: skip
each_size = pytest.mark.parametrize("sizes", [(1, 256, 512), (48, 384, 1024), (130, 128, 256)])


def load(path, *names, **more):
    common = {"torch": torch, "F": torch.nn.functional, "dtypes": DTYPES}
    return types.SimpleNamespace(**functions_of(Path(CHECKOUT, path), names, common | more))


def check_all_close(expected, found, rtol=1e-2, atol=1e-2, **options):
    """Stricter than aiter's, which lets 5% of the elements differ."""
    torch.testing.assert_close(found, expected, rtol=rtol, atol=atol)


def untimed(**options):
    return lambda function: lambda *arguments, **keywords: (function(*arguments, **keywords), 1)


def their_test(file, *helpers, **more):
    einops = pytest.importorskip("einops")
    shuffles = load(
        "aiter/ops/shuffle.py", "shuffle_weight", "shuffle_scale", is_gfx1250=lambda: False
    )
    quantisers = load(
        "aiter/ops/quant.py", "pertoken_quant", get_dtype_max=lambda t: torch.finfo(t).max
    )

    def quantise_mxfp4(x, shuffle):
        """Theirs is a Triton kernel."""
        data, scale = tilegemm.quantize(x, "mx", "e2m1")
        return data, shuffles.shuffle_scale(scale.view(torch.uint8)) if shuffle else scale

    calls = {name: getattr(aiter, name) for name in aiter.__all__}
    calls |= {
        "pertoken_quant": quantisers.pertoken_quant,
        "get_triton_quant": lambda _: quantise_mxfp4,
    }
    harness = {
        "aiter": types.SimpleNamespace(**calls), "shuffle_weight": shuffles.shuffle_weight,
        "fp4_utils": load("aiter/utility/fp4_utils.py", "mxfp4_to_f32", "e8m0_to_f32"),
        "perftest": untimed, "run_perftest": lambda run, *a, **k: (run(*a, **k), 1),
        "benchmark": lambda: lambda function: function, "checkAllclose": check_all_close,
        "get_gfx": lambda: "gfx950", "rearrange": einops.rearrange, "TEST_NUM_ITERS": 1,
    }  # fmt: skip
    return load(f"op_tests/{file}", "test_gemm", "run_torch", *helpers, **harness, **more).test_gemm


@each_size
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a8w8(dtype, sizes):
    helpers = "run_gemm_ck", "run_gemm_ck_bpreshuffle"
    test = their_test("test_gemm_a8w8.py", *helpers, is_shape_tuned=lambda *sizes: False)
    with OnTheCpu():
        test(dtype, *sizes, quantDtype=DTYPES.fp8)


@each_size
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a8w8_blockscale(is_shuffled, sizes):
    # The test also calls two of aiter's kernels by name, with the arguments of this call.
    kernel = untimed()(aiter.gemm_a8w8_blockscale_bpreshuffle)
    more = {"run_asm": kernel, "run_triton": kernel, "block_shape": (128, 128)}
    test = their_test("test_gemm_a8w8_blockscale.py", "run_gemm", "run_gemm_bpreshuffle", **more)
    with OnTheCpu():
        test(torch.bfloat16, *sizes, ck_preshuffle=is_shuffled)


@each_size
def test_a4w4(sizes):
    their_test("test_gemm_a4w4.py", SCALE_GROUP_SIZE=32)(torch.bfloat16, *sizes)


@pytest.fixture
def their_moe_test():
    enums = {"QuantType": aiter.QuantType, "ActivationType": aiter.ActivationType}
    common = {"functools": functools, "get_gfx": lambda: "gfx950", **enums}
    names = "shuffle_weight", "shuffle_scale", "shuffle_weight_a16w4", "shuffle_scale_a16w4"
    shuffles = load("aiter/ops/shuffle.py", *names, **common)
    fp4_utils = load("aiter/utility/fp4_utils.py", "mxfp4_to_f32", "e8m0_to_f32")
    fp4_utils.e8m0_shuffle = shuffles.shuffle_scale
    names = "pertoken_quant", "per_tensor_quant", "get_torch_act"
    quant = load("aiter/ops/quant.py", *names, **common, get_dtype_max=lambda t: torch.finfo(t).max)

    def quantise_mx(x, quant_dtype, **options):
        """Theirs take their rounding from a module that needs ROCm."""
        data, scale = tilegemm.quantize(x, "mx", "e4m3" if quant_dtype == DTYPES.fp8 else "e2m1")
        return data.view(quant_dtype), scale.flatten(0, -2)

    quantisers = {
        aiter.QuantType.per_Tensor: quant.per_tensor_quant,
        aiter.QuantType.per_Token: quant.pertoken_quant,
        aiter.QuantType.per_1x32: quantise_mx,
    }
    package = types.SimpleNamespace(**vars(quant), get_torch_quant=quantisers.get)
    common |= {"aiter": package, "fp4_utils": fp4_utils}
    names = "torch_moe_stage1", "torch_moe_stage2", "get_inter_dim", "swiglu"
    names += ("_mxfp4_per_1x32_weight_expert_to_f32",)
    references = load("aiter/fused_moe.py", *names, **common, quant_remap={})

    def route(x, score, top_k, renormalize):
        logits, ids = score.float().topk(top_k)
        return logits.softmax(-1), ids.int()

    harness = vars(shuffles) | vars(references) | {
        "fused_moe": aiter.fused_moe, "fused_topk": route, "logger": logging.getLogger(),
        "per_1x32_f8_scale_f8_quant": quantise_mx, "benchmark": lambda: lambda function: function,
        "run_perftest": lambda run, *a, num_iters, num_warmup, **k: (run(*a, **k), 1),
        "AITER_MOE_NUM_EXPERT_ACTIVATED": 0, "AITER_MOE_EXPERT_BALANCE": False,
        "_runtime_swiglu_mxfp4_q_dtype_a": lambda *arguments: DTYPES.fp8,
        # Reporting a mismatch makes the test apply its own bound on the whole result.
        "checkAllclose": lambda *arguments, **options: 1,
    }  # fmt: skip
    return load("op_tests/test_moe_2stage.py", "test_fmoe", **harness).test_fmoe


@pytest.mark.parametrize("tokens", [1, 40])
@pytest.mark.parametrize(
    ("quant_type", "a", "b", "activation"),
    [
        ("per_Tensor", "fp8", "fp8", "Silu"),
        ("per_Token", "fp8", "fp8", "Silu"),
        ("per_Token", "fp8", "fp8", "Gelu"),
        ("per_128x128", "fp8", "fp8", "Silu"),
        ("per_1x32", "fp4x2", "fp4x2", "Silu"),
        ("per_1x32", "bf16", "fp4x2", "Swiglu"),
        ("per_1x32", "fp8", "fp4x2", "Swiglu"),
        ("per_1x32", "fp8", "fp8", "Silu"),
    ],
)
def test_fused_moe(quant_type, a, b, activation, tokens, their_moe_test):
    gate_mode = "interleave" if (quant_type, a) == ("per_1x32", "fp8") else "separated"
    options = aiter.ActivationType[activation], gate_mode, aiter.QuantType[quant_type]
    formats = getattr(DTYPES, a), getattr(DTYPES, b)
    their_moe_test(torch.bfloat16, tokens, 512, 256, 4, 2, *options, *formats, use_g1u1=True)

"""A small call of each entry point, as a function of its tensors alone that returns its results."""

import torch
from reference import E8M0, elements, scales

import tilegemm
from tilegemm.compat import aiter, deep_gemm, flydsl, transformer_engine
from tilegemm.nn import mxfp8_grouped_linear

N, K, G = 32, 256, 2


def matmul(a, b, a_scale, b_scale, bias, offsets):
    options = {"bias": bias, "group_offsets": offsets, "out_dtype": torch.float32}
    return [tilegemm.matmul(a, b, a_scale, b_scale, **options)]


def matmul_out(a, b, b_scale, out, workspace):
    tilegemm.matmul(a, b, 0.5, b_scale, b_scaling="row", out=out, workspace=workspace)
    return [out]


def batch(a, b, a_scale):
    return [tilegemm.matmul(a, b, a_scale, layout="nn")]


def fused(a, b, a_rows, weight):
    region = "^bb0(%x: f32, %w: f32): %y = arith.mulf %x, %w : f32 gemm.yield %y : f32"
    options = {"activation": "silu", "limit": 9.0, "epilogue": region, "inputs": {"w": weight}}
    return list(tilegemm.matmul(a, b, a_rows=a_rows, out_scaling="mx", **options))


def fused_out(a, b, out, out_scale, workspace):
    options = {"activation": "gelu", "out_scaling": "1x128", "workspace": workspace}
    tilegemm.matmul(a, b, out=(out, out_scale), **options)
    return [out, out_scale, *tilegemm.matmul(a, b, out_format="e2m1", **options)]


def matmul_groups(a, b, bias, out):
    tilegemm.matmul_groups([a], [b], bias=[bias], out=[out])
    return [out]


def quantize(x):
    recipes = [("tensor", "e4m3"), ("row", "e5m2"), ("128x128", "e4m3"), ("mx", "e2m1")]
    pairs = [tilegemm.quantize(x, *recipe) for recipe in recipes]
    pairs.append(tilegemm.quantize(x, "1x128", axis=-2))
    return [part for pair in pairs for part in pair]


def dequantize(data, by_row, by_block):
    return [tilegemm.dequantize(data, by_row), tilegemm.dequantize(data, by_block, torch.float16)]


def shuffle(scale, weight):
    shuffled = tilegemm.shuffle_scale(scale, "gfx950")
    return [
        shuffled,
        tilegemm.unshuffle_scale(shuffled, *scale.shape),
        tilegemm.shuffle_weight(weight),
    ]


def linear(x, weight, offsets, bias):
    return [mxfp8_grouped_linear(x, weight, offsets, bias)]


def deep_gemm_dense(a, a_scale, b, b_scale, d, c):
    deep_gemm.fp8_gemm_nt(
        (a, deep_gemm.get_mn_major_tma_aligned_tensor(a_scale)), (b, b_scale), d, c
    )
    return [d]


def deep_gemm_psum(a, a_scale, b, b_scale, d, ends):
    pairs = (a, a_scale), (b, b_scale)
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(*pairs, d, ends, use_psum_layout=True)
    return [d]


def deep_gemm_masked(a, a_scale, b, b_scale, d, counts):
    deep_gemm.m_grouped_fp8_gemm_nt_masked((a, a_scale), (b, b_scale), d, counts, a.shape[1] // 2)
    return [d]


def deep_gemm_k_grouped(a, a_scale, b, b_scale, d, sizes):
    deep_gemm.k_grouped_fp8_gemm_tn_contiguous((a, a_scale), (b, b_scale), d, [128, 128], sizes, d)
    return [d]


def aiter_per_channel(x, w, x_scale, w_scale):
    return [aiter.gemm_a8w8_bpreshuffle(x, aiter.shuffle_weight(w), x_scale, w_scale)]


def aiter_per_block(x, w, x_scale, w_scale, out):
    aiter.gemm_a8w8_blockscale_bpreshuffle(x, w, x_scale, w_scale, out=out)
    return [out]


def aiter_a4w4(a, b, a_scale, b_scale):
    return [aiter.gemm_a4w4(a, b, a_scale, b_scale)]


def flydsl_grouped(a, b, a_scale, b_scale, offsets):
    return [flydsl.grouped_gemm_fp8_forward(a, b, a_scale, b_scale, offsets)]


def transformer_engine_grouped(x, x_scale, w, w_scale, out):
    operands = [(w, w_scale)], [(x, x_scale)]
    options = {"m_splits": [x.shape[0]], "single_output": True}
    transformer_engine.general_grouped_gemm(*operands, [out], None, out.dtype, **options)
    return [out]


def inputs(m):
    """For each call, its tensors and the axis of each that has `m` entries, if any."""
    a, b, experts = (elements(m, K), 0), elements(N, K), elements(G, N, K)
    a_blocks, offsets, out = (scales(m, 2), 0), torch.tensor([0, 2, 5]), (scales(m, N), 0)
    a_mx, b_mx = (scales(m, 8, dtype=E8M0), 0), scales(N, 8, dtype=E8M0)
    fp4 = (elements(m, K, dtype=torch.uint8), 0), elements(N, K, dtype=torch.uint8)
    columnwise = elements(K, 16), scales(2, 16), elements(K, N), scales(2, N)
    stack, stack_blocks = (elements(G, m, K), 1), (scales(G, m, 2), 1)
    expert_blocks, counts = scales(G, 1, 2), torch.tensor([5, 2]).int()
    return {
        matmul: [a, experts, a_blocks, expert_blocks, scales(N), offsets],
        matmul_out: [a, b, scales(1, N), out, torch.zeros(2**20, dtype=torch.uint8)],
        batch: [stack, b.t(), stack_blocks],
        fused: [b, b, (torch.arange(m) % N, 0), (scales(m, 1), 0)],
        fused_out: [a, b, (elements(m, N // 2), 0), (scales(m, 1), 0), torch.zeros(2**20).byte()],
        matmul_groups: [a, b, scales(N), out],
        quantize: [(torch.randn(m, 160), 0)],
        dequantize: [a, (scales(m, 1), 0), a_mx],
        shuffle: [a_mx, b],
        linear: [(torch.randn(m, K), 0), torch.randn(G, N, K), offsets, torch.randn(G, N)],
        deep_gemm_dense: [a, a_blocks, b, scales(1, 2), out, (scales(m, N), 0)],
        deep_gemm_psum: [a, a_blocks, experts, expert_blocks, out, torch.tensor([5, 128]).int()],
        deep_gemm_masked: [
            stack,
            stack_blocks,
            experts,
            expert_blocks,
            (scales(G, m, N), 1),
            counts,
        ],
        deep_gemm_k_grouped: [*columnwise, scales(G, 16, N), torch.tensor([128, 128]).int()],
        aiter_per_channel: [a, b, (scales(m), 0), scales(N)],
        aiter_per_block: [a, b, a_blocks, scales(1, 2), (out[0].bfloat16(), 0)],
        aiter_a4w4: [*fp4, scales(64, 8, dtype=E8M0), b_mx],
        flydsl_grouped: [a, experts, scales(1), scales(1), offsets],
        transformer_engine_grouped: [a, a_mx, b, b_mx, out],
    }


CALLS = list(inputs(1))


def tensors_and_axes(call, m=8):
    pairs = [x if isinstance(x, tuple) else (x, None) for x in inputs(m)[call]]
    return [tensor for tensor, _ in pairs], [axis for _, axis in pairs]


def clones(tensors):
    return [tensor.clone() for tensor in tensors]

"""Launches Triton kernels as their authors do, for test_other_toolchains.py."""

import pytest
import torch
import triton
import triton.language as tl

import tilegemm
from tilegemm.integrations.triton import use_emulator


def product(a, b, out, size: tl.constexpr, depth: tl.constexpr):
    rows, k = tl.arange(0, size), tl.arange(0, depth)
    left = tl.load(a + rows[:, None] * depth + k[None, :])
    right = tl.load(b + k[:, None] * size + rows[None, :])
    tl.store(out + rows[:, None] * size + rows[None, :], tl.dot(left, right))


@triton.jit
def overrun(out, count: tl.constexpr):
    tl.store(out + tl.arange(0, count), 1.0)


def check_product(kernel, dtype, size, depth, mnemonic):
    a, b = torch.randint(-100, 100, (size, depth)), torch.randint(-100, 100, (depth, size))
    out = torch.zeros(size, size, dtype=torch.int32 if dtype == torch.int8 else torch.float32)
    compiled = kernel[(1,)](a.to(dtype), b.to(dtype), out, size, depth, num_warps=1)
    assert mnemonic in compiled.asm["amdgcn"], mnemonic
    assert torch.equal(out.long(), a @ b), mnemonic


torch.manual_seed(0)
use_emulator("gfx950")
kernel = triton.jit(product)
check_product(kernel, torch.float32, 16, 16, "v_mfma_f32_16x16x4_f32")
check_product(kernel, torch.float32, 32, 16, "v_mfma_f32_32x32x2_f32")
check_product(kernel, torch.int8, 16, 64, "v_mfma_i32_16x16x64_i8")
check_product(kernel, torch.int8, 32, 32, "v_mfma_i32_32x32x32_i8")
check_product(kernel, torch.float16, 16, 16, "v_mfma_f32_16x16x16_f16")
line = overrun.fn.__code__.co_firstlineno + 2
with pytest.raises(tilegemm.KernelFault, match=rf"triton_launches.py:{line}\)"):
    overrun[(1,)](torch.zeros(60), 64)

use_emulator("gfx1250")
kernel = triton.jit(product)
check_product(kernel, torch.float32, 16, 16, "v_wmma_f32_16x16x4_f32")
check_product(kernel, torch.int8, 16, 64, "v_wmma_i32_16x16x64_iu8")
print("right")

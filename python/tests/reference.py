"""Inputs whose products are exact in float32, and a reference that shares no code with ours."""

import ml_dtypes
import pytest
import torch

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
E2M1_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def elements(*shape, dtype=E4M3):
    """`shape` counts elements, also where uint8 packs two."""
    if dtype == torch.uint8:
        return torch.randint(0, 256, (*shape[:-1], shape[-1] // 2), dtype=torch.uint8)
    return torch.randint(-4, 5, shape).to(dtype)


def scales(*shape, dtype=torch.float32):
    exponents = torch.randint(-1, 2, shape)
    if dtype in (E8M0, torch.uint8):
        return (exponents + 127).to(torch.uint8).view(dtype)
    return (2.0**exponents).to(dtype)


def values(data, scale=None, block=(1, 1)):
    """In float64. `block` is what one scale covers of the last two axes."""
    if data.dtype == torch.uint8:
        data = E2M1_VALUES[torch.stack([data % 16, data // 16], -1).flatten(-2).long()]
    if scale is None:
        return data.double()
    if scale.dtype in (E8M0, torch.uint8):
        scale = 2.0 ** (scale.view(torch.uint8).double() - 127)
    spread = scale.double().repeat_interleave(block[0], -2).repeat_interleave(block[1], -1)
    return data.double() * spread[..., : data.shape[-2], : data.shape[-1]]


def ragged_product(a, b, offsets):
    out = a.new_zeros(a.shape[0], b.shape[1])
    for group, weight in enumerate(b):
        rows = slice(offsets[group], offsets[group + 1])
        out[rows] = a[rows] @ weight.T
    return out


def assert_equal(found, expected):
    """Bit for bit, after one rounding."""
    torch.testing.assert_close(
        found.cpu(), expected.float().to(found.dtype), rtol=0, atol=0, equal_nan=True
    )


def same_bytes(left, right):
    left, right = (x.cpu().contiguous() for x in (left, right))
    return left.shape == right.shape and left.view(torch.uint8).equal(right.view(torch.uint8))


def to_numpy(tensor):
    """Shares the tensor's memory."""
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(ml_dtypes, name):
        return tensor.numpy()
    carrier = {1: torch.uint8, 2: torch.int16}[tensor.element_size()]
    return tensor.view(carrier).numpy().view(getattr(ml_dtypes, name))


def permuted(x, place):
    """Moves the byte at (row, column) to the offset `place(row, column, columns)`."""
    rows, columns = x.shape
    offsets = place(torch.arange(rows)[:, None], torch.arange(columns), columns)
    moved = torch.empty(rows * columns, dtype=torch.uint8)
    moved[offsets] = x.view(torch.uint8)
    return moved.view(rows, columns).view(x.dtype)


def tiled16(n, b, width):
    return n // 16 * 16 * width + b // 16 * 256 + n % 16 * 16 + b % 16


def n32k8(r, c, width):
    tile = r // 32 * 32 * width + c // 8 * 256
    return tile + c % 4 * 64 + r % 16 * 4 + c // 4 % 2 * 2 + r // 16 % 2


def n32k4(r, c, width):
    return r // 32 * 32 * width + c // 4 * 128 + r % 32 * 4 + c % 4

"""aiter's GEMMs and its expert layer. Operands are in the OCP formats, not FNUZ."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .. import _devices, _shuffle
from .._aiter_order import record_shuffle
from .._arrays import FLOATS, ceil_div, check_choice, round_up, type_name
from ._aiter_moe import ActivationType, QuantType, fused_moe
from ._checks import FP8, HALVES, check_shape, check_tensor, matmul_as, require_default

__all__ = [
    "ActivationType",
    "QuantType",
    "config_from_kernel_name",
    "fused_moe",
    "gemm_a4w4",
    "gemm_a8w8",
    "gemm_a8w8_CK",
    "gemm_a8w8_blockscale",
    "gemm_a8w8_blockscale_bpreshuffle",
    "gemm_a8w8_bpreshuffle",
    "gemm_a8w8_bpreshuffle_flydsl",
    "gemm_a8w8_mxfp8_128_bpreshuffle_flydsl",
    "shuffle_weight",
]

_FP8_NAMES = {"a": "XQ", "b": "WQ", "a_scale": "x_scale", "b_scale": "w_scale"}
_FP4_NAMES = {"a": "A", "b": "B", "a_scale": "A_scale", "b_scale": "B_scale"}
_FP4 = ("float4_e2m1fn_x2", "uint8")
_BLOCK = 128
_WMMA_NAME = re.compile(
    r"flydsl_(?:bpreshuffle|mxfp8_128_bpreshuffle(?:_compute)?)_wmma_"
    r"t(\d+x\d+x\d+)_mw(\d+)_nw(\d+)_nb(\d+)_sk(\d+)_cm(\d+)_cn(\d+)"
)


def shuffle_weight(
    x: Tensor,
    layout: tuple[int, int] = (16, 16),
    use_int4: bool = False,
    is_guinterleave: bool = False,
    gate_up: bool = False,
    pad_k_to: int = 0,
) -> Tensor:
    """The bytes of `tilegemm.shuffle_weight`, in the shape of `x`.

    A weight that this process has already shuffled is refused, even as a copy or a Parameter.
    """
    require_default("layout", tuple(layout), (16, 16))
    require_default("use_int4", use_int4, False)
    require_default("is_guinterleave", is_guinterleave, False)
    require_default("gate_up", gate_up, False)
    check_tensor("x", x, _shuffle.WEIGHT_TYPES, 2, 3)
    if pad_k_to < 0:
        raise ValueError(f"pad_k_to is {pad_k_to}; allowed: 0 or more")
    plain = x.detach().view(torch.uint8)
    plain = torch.nn.functional.pad(plain, (0, -x.shape[-1] % (pad_k_to or 1))).contiguous()
    shuffled = _shuffle.tile_weight(plain).reshape(plain.shape)
    record_shuffle(plain, shuffled)
    result = shuffled.view(x.dtype)
    result.is_shuffled = True  # type: ignore[attr-defined]
    return result


def config_from_kernel_name(name: str) -> str:
    """The `config` of `tilegemm.matmul` that has the tile, waves and split of a WMMA kernel."""
    match = _WMMA_NAME.fullmatch(name)
    if not match:
        raise ValueError(
            f"the kernel name is {name!r}; allowed: flydsl_[mxfp8_128_]bpreshuffle_[compute_]wmma_"
            "t<M>x<N>x<K>_mw<n>_nw<n>_nb<n>_sk<n>_cm<n>_cn<n>"
        )
    tile, waves_m, waves_n, buffers, parts, cluster_m, cluster_n = match.groups()
    split = "tiles" if int(parts) == 1 else f"splitk{parts}"
    return f"t{tile}_w{waves_m}x{waves_n}_b{buffers}_{split}_c{cluster_m}x{cluster_n}"


def _as_tiles(name: str, x: Tensor, rows: int, width: int, tile: tuple[int, int]) -> Tensor:
    """Gives shuffled bytes the shape that tells their order."""
    if x.shape[0] % rows or x.shape[1] % width or not x.is_contiguous():
        raise ValueError(
            f"{name} has shape {list(x.shape)} and strides {list(x.stride())}; allowed when "
            f"shuffled: contiguous, with multiples of {rows} rows and {width} columns"
        )
    return x.view(x.shape[0] // rows, x.shape[1] // width, *tile)


def _as_weight_tiles(name: str, weight: Tensor) -> Tensor:
    return _as_tiles(name, weight, 16, 16, _shuffle.WEIGHT_TILE)


def _per_channel(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    is_shuffled: bool = True,
    **options: Any,
) -> Tensor:
    check_tensor("XQ", XQ, FP8, 2)
    check_tensor("WQ", WQ, FP8, 2)
    for name, scale, rows in (("x_scale", x_scale, XQ.shape[0]), ("w_scale", w_scale, WQ.shape[0])):
        check_tensor(name, scale, ("float32",), 1, 2)
        check_shape(name, scale, [rows], [rows, 1], [1, rows])
    if is_shuffled and WQ.shape[1] > XQ.shape[1]:
        padding = (0, WQ.shape[1] - XQ.shape[1])
        XQ = torch.nn.functional.pad(XQ.view(torch.uint8), padding).view(XQ.dtype)
    scales = x_scale.reshape(XQ.shape[0], 1), w_scale.reshape(WQ.shape[0], 1)
    weight = _as_weight_tiles("WQ", WQ) if is_shuffled else WQ
    return matmul_as(_FP8_NAMES, XQ, weight, *scales, **options)


def _per_block(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    is_shuffled: bool = True,
    **options: Any,
) -> Tensor:
    check_tensor("XQ", XQ, FP8, 2)
    check_tensor("WQ", WQ, FP8, 2)
    check_tensor("x_scale", x_scale, ("float32", "float8_e8m0fnu"), 2)
    check_tensor("w_scale", w_scale, ("float32", "float8_e8m0fnu"), 2)
    m, blocks = XQ.shape[0], ceil_div(XQ.shape[1], _BLOCK)
    check_shape("x_scale", x_scale, (m, blocks))
    check_shape("w_scale", w_scale, (ceil_div(WQ.shape[0], _BLOCK), blocks))
    options = {"a_scaling": "1x128", "b_scaling": "128x128", **options}
    if not is_shuffled:
        return matmul_as(_FP8_NAMES, XQ, WQ, x_scale, w_scale, **options)
    if x_scale.is_contiguous():
        x_scale = x_scale.view(blocks, m).mT
    elif x_scale.stride(0) != 1:
        raise ValueError(
            f"x_scale has strides {list(x_scale.stride())}; allowed: column by column in memory"
        )
    return matmul_as(_FP8_NAMES, XQ, _as_weight_tiles("WQ", WQ), x_scale, w_scale, **options)


def gemm_a8w8(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype = torch.bfloat16,
    splitK: int | None = None,
) -> Tensor:
    """Plain FP8 weights, with scales for each token and channel."""
    check_choice("dtype", type_name(dtype), HALVES)
    bias = bias.flatten() if isinstance(bias, Tensor) else bias
    return _per_channel(XQ, WQ, x_scale, w_scale, False, bias=bias, out_dtype=dtype)


gemm_a8w8_CK = gemm_a8w8


def gemm_a8w8_blockscale(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    dtype: torch.dtype = torch.bfloat16,
    isBpreshuffled: bool = False,
) -> Tensor:
    """Scales for blocks of 1x128 and 128x128. `isBpreshuffled` makes it the bpreshuffle call."""
    check_choice("dtype", type_name(dtype), HALVES)
    return _per_block(XQ, WQ, x_scale, w_scale, isBpreshuffled, out_dtype=dtype)


def gemm_a8w8_bpreshuffle(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype = torch.bfloat16,
    check: bool = False,
) -> Tensor:
    """Scales for each token and channel. If WQ was padded along K, XQ is copied and padded too."""
    check_choice("dtype", type_name(dtype), HALVES)
    return _per_channel(XQ, WQ, x_scale, w_scale, bias=bias, out_dtype=dtype)


def gemm_a8w8_blockscale_bpreshuffle(
    XQ: Tensor,
    WQ: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    dtype: torch.dtype = torch.bfloat16,
    out: Tensor | None = None,
) -> Tensor:
    """Scales for blocks of 1x128 and 128x128.

    As in aiter, `x_scale` lies column by column in memory, even if its strides say row by row.
    """
    check_choice("dtype", type_name(dtype), HALVES)
    return _per_block(XQ, WQ, x_scale, w_scale, out=out, out_dtype=dtype)


def gemm_a8w8_bpreshuffle_flydsl(
    XQ: Tensor, WQ: Tensor, x_scale: Tensor, w_scale: Tensor, Out: Tensor, config: Mapping[str, Any]
) -> Tensor:
    """`gemm_a8w8_bpreshuffle` with the config that `config["kernelName"]` describes."""
    name = config_from_kernel_name(str(config.get("kernelName")))
    return _per_channel(XQ, WQ, x_scale, w_scale, out=Out, config=name)


def gemm_a8w8_mxfp8_128_bpreshuffle_flydsl(
    XQ: Tensor, WQ: Tensor, x_scale: Tensor, w_scale: Tensor, Out: Tensor, config: Mapping[str, Any]
) -> Tensor:
    """`gemm_a8w8_blockscale_bpreshuffle` with the config that `config["kernelName"]` describes."""
    name = config_from_kernel_name(str(config.get("kernelName")))
    return _per_block(XQ, WQ, x_scale, w_scale, out=Out, config=name)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _scale_order(ordinal: int) -> str:
    """aiter's quantisers shuffle scales for the chip at hand, and nothing in the tensor tells."""
    target = _devices.target_for(ordinal, None)
    check_choice("the target", target, tuple(_shuffle.NATIVE_SCALE_ORDERS))
    return _shuffle.NATIVE_SCALE_ORDERS[target]


def _as_scale_tiles(name: str, scale: Tensor, operand: Tensor) -> Tensor:
    check_tensor(name, scale, _shuffle.SCALE_TYPES, 2)
    tile = _shuffle.SCALE_TILES[_scale_order(operand.device.index if operand.is_cuda else -1)]
    width = tile[0] * tile[1] // 32
    columns = round_up(ceil_div(operand.shape[1] * 2, 32), width)
    if scale.shape[1] != columns:
        raise ValueError(f"{name} has {scale.shape[1]} columns; allowed when shuffled: {columns}")
    return _as_tiles(name, scale, 32, width, tile)


def gemm_a4w4(
    A: Tensor,
    B: Tensor,
    A_scale: Tensor,
    B_scale: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype = torch.bfloat16,
    alpha: float | None = 1.0,
    beta: float | None = 0.0,
    bpreshuffle: bool | None = True,
    apreshuffle: bool | None = False,
    global_A_scale: Tensor | None = None,
    global_B_scale: Tensor | None = None,
) -> Tensor:
    """MXFP4, plus `bias`. Both scales are padded and shuffled as aiter does it for this chip."""
    require_default("alpha", alpha, 1.0, None)
    require_default("beta", beta, 0.0, None)
    require_default("apreshuffle", apreshuffle, False, None)
    require_default("global_A_scale", global_A_scale, None)
    require_default("global_B_scale", global_B_scale, None)
    require_default("bpreshuffle", bpreshuffle, True, False)
    check_choice("dtype", type_name(dtype), FLOATS)
    check_tensor("A", A, _FP4, 2, 3, 4)
    check_tensor("B", B, _FP4, 2)
    rows = A.view(torch.uint8).flatten(0, -2)
    scales = _as_scale_tiles("A_scale", A_scale, rows), _as_scale_tiles("B_scale", B_scale, B)
    weight = _as_weight_tiles("B", B) if bpreshuffle else B
    result = matmul_as(_FP4_NAMES, rows, weight, *scales, bias=bias, out_dtype=dtype)
    return result.view(*A.shape[:-1], B.shape[0])

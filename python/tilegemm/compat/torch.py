"""PyTorch's scaled products, with its signatures.

The first operand is [M, K] and the second [K, N], with any strides. `use_fast_accum` is the
`fast_accum` of `matmul`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arrays import FLOATS, ceil_div, type_name
from .._shuffle import SCALE_TYPES
from ._checks import FP8, check_shape, check_tensor, differs, matmul_as, require_default
from ._torch_scales import SCALINGS, dense_scale, depth_of, name_of, only, swizzle_of

__all__ = ["_scaled_grouped_mm", "_scaled_mm", "scaled_grouped_mm", "scaled_mm"]

_SCALES = {"a_scale": "scale_a", "b_scale": "scale_b", "group_offsets": "offs", "k_offsets": "offs"}
_OLD_NAMES = {"a": "input", "b": "mat2", **_SCALES}
_NEW_NAMES = {"a": "mat_a", "b": "mat_b", **_SCALES}


def _operands(names: dict[str, str], a: Tensor, b: Tensor, *ranks: int) -> tuple[Tensor, Tensor]:
    """Both as [..., rows, K]."""
    for name, operand in (names["a"], a), (names["b"], b):
        check_tensor(name, operand, (*FP8, "float4_e2m1fn_x2"), *ranks)
    return a, b.mT


def _result_type(name: str, dtype: torch.dtype) -> torch.dtype:
    require_default(name, type_name(dtype), *FLOATS)
    return dtype


def _bias_of(bias: Tensor | None) -> Tensor | None:
    return bias[0] if isinstance(bias, Tensor) and bias.shape[:-1] == (1,) else bias


def _is_swizzled_for(a: Tensor) -> bool:
    """Where no swizzle is named, MX scales are swizzled on NVIDIA's GPUs and plain on AMD's."""
    return a.is_cuda and not torch.version.hip


def _scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The scales' shapes give the recipe. State `out_dtype`, as FP8 results are refused."""
    require_default("scale_result", scale_result, None)
    a, b = _operands(_OLD_NAMES, input, mat2, 2)
    dtype = _result_type("out_dtype", out_dtype or (input if out is None else out).dtype)
    scales, scalings = [], []
    for name, scale, operand in ("scale_a", scale_a, a), ("scale_b", scale_b, b):
        check_tensor(name, scale, ("float32", "float8_e8m0fnu"), 0, 1, 2)
        if scale.dtype == torch.float8_e8m0fnu:
            swizzle = "SWIZZLE_32_4_4" if _is_swizzled_for(a) else None
            scales.append(dense_scale(name, scale, "BlockWise1x32", swizzle, operand))
            scalings.append("mx")
            continue
        rows, blocks = operand.shape[0], ceil_div(depth_of(operand), 128)
        shapes = {"row": [rows, 1], "1x128": [rows, blocks], "tensor": [1, 1]}
        shapes["128x128"] = [ceil_div(rows, 128), blocks]
        order = 1 if name == "scale_a" else -1
        check_shape(name, scale, [], [1], *(shape[::order] for shape in shapes.values()))
        scales.append(scale.reshape(1, 1) if scale.ndim < 2 else scale if order == 1 else scale.mT)
        scalings.append(
            next(n for n, shape in shapes.items() if not differs(scales[-1].shape, shape))
        )
    options: dict[str, Any] = {
        "a_scaling": scalings[0],
        "b_scaling": scalings[1],
        "out_dtype": dtype,
    }
    options["fast_accum"] = use_fast_accum
    return matmul_as(_OLD_NAMES, a, b, *scales, bias=_bias_of(bias), out=out, **options)


def scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor | list[Tensor],
    scale_recipe_a: Any,
    scale_b: Tensor | list[Tensor],
    scale_recipe_b: Any,
    swizzle_a: Any = None,
    swizzle_b: Any = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = torch.bfloat16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Tensor:
    """Recipes and swizzles are members of torch's ScalingType and SwizzleType, or their names."""
    require_default("contraction_dim", tuple([axis % 2 for axis in contraction_dim]), (), (1, 0))
    a, b = _operands(_NEW_NAMES, mat_a, mat_b, 2)
    options: dict[str, Any] = {"out_dtype": _result_type("output_dtype", output_dtype or a.dtype)}
    sides = (
        ("a", a, scale_a, scale_recipe_a, swizzle_a),
        ("b", b, scale_b, scale_recipe_b, swizzle_b),
    )
    for side, operand, scale, recipe, swizzle in sides:
        name, recipe = f"scale_{side}", name_of(f"scale_recipe_{side}", recipe, SCALINGS)
        order = swizzle_of(f"swizzle_{side}", swizzle)
        options[f"{side}_scale"] = dense_scale(name, only(name, scale), recipe, order, operand)
        options[f"{side}_scaling"] = SCALINGS[recipe]
    return matmul_as(_NEW_NAMES, a, b, bias=_bias_of(bias), fast_accum=use_fast_accum, **options)


def _groups(names: dict[str, str], a: Tensor, b: Tensor, offs: Any) -> tuple[str, Tensor, int]:
    """The keyword of the index tensor, that tensor and the number of groups."""
    if a.ndim == 3:
        if b.ndim == 2:
            raise NotImplementedError(f"{names['b']} has groups along N; supported: along M or K")
        require_default("offs", offs, None)
        return "masked_m", torch.full(a.shape[:1], a.shape[1], device=a.device), a.shape[0]
    check_tensor("offs", offs, ("int32", "int64"), 1)
    offsets = torch.nn.functional.pad(offs, (1, 0))
    if b.ndim == 3:
        check_shape("offs", offs, b.shape[:1])
        return "group_offsets", offsets, b.shape[0]
    if offs.is_cuda:  # PyTorch takes multiples of 16, and our kernel would read those wrongly.
        is_aligned = (offs % 32 == 0) | (offs == depth_of(a))
        torch._assert_async(is_aligned.all(), "offs along K must be multiples of 32")
    return "k_offsets", offsets, offs.shape[0]


def _grouped_scale(
    name: str, scale: Any, recipe: str, operand: Tensor, groups: int, kind: str
) -> Any:
    rows, has_group_axis = operand.shape[-2], operand.ndim == 3 or kind == "k_offsets"
    if recipe == "BlockWise1x32":
        check_tensor(name, scale, SCALE_TYPES, 2, 3)
        shape = (*operand.shape[:-1], ceil_div(depth_of(operand), 32))
        check_shape(name, scale, shape, (shape[0], rows * shape[-1]) if len(shape) == 3 else shape)
        return scale.reshape(shape)
    check_tensor(name, scale, ("float32",), 0, 1, 2)
    if recipe == "TensorWise":
        check_shape(name, scale, [], [1], [groups])
        return scale.reshape(-1, 1, 1) if has_group_axis else scale.reshape(-1)
    if has_group_axis:
        check_shape(name, scale, [groups, rows], [groups * rows])
        return scale.reshape(groups, rows, 1)
    check_shape(name, scale, [rows], [rows, 1])
    return scale.reshape(rows, 1)


def _grouped(
    names: dict[str, str],
    operands: Sequence[Tensor],
    scales: Sequence[Any],
    recipes: Sequence[str],
    offs: Tensor | None,
    **options: Any,
) -> Tensor:
    a, b = operands
    kind, options[kind], groups = _groups(names, a, b, offs)
    for side, operand, scale, recipe in zip("ab", operands, scales, recipes, strict=True):
        scale = _grouped_scale(f"scale_{side}", scale, recipe, operand, groups, kind)
        scaling = SCALINGS[recipe]
        if scale.ndim == 1 and scale.shape[0] > 1:  # Groups of rows, each with one scale.
            rows = torch.arange(a.shape[0], device=a.device)
            owners = torch.searchsorted(options[kind][1:], rows, right=True).clamp(max=groups - 1)
            scale, scaling = scale[owners, None], "row"
        options[f"{side}_scale"], options[f"{side}_scaling"] = scale, scaling
    return matmul_as(names, a, b, **options)


def _scaled_grouped_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    """`offs` holds the groups' ends: along M if `mat2` is [G, K, N], and else along K."""
    require_default("scale_result", scale_result, None)
    operands = _operands(_OLD_NAMES, input, mat2, 2, 3)
    is_mx = getattr(scale_a, "dtype", None) == torch.float8_e8m0fnu
    if is_mx and _is_swizzled_for(input):
        raise NotImplementedError("scale_a is MX, swizzled by groups; supported: plain MX scales")
    recipes = ["BlockWise1x32" if is_mx else "RowWise"] * 2
    dtype = _result_type("out_dtype", out_dtype or torch.bfloat16)
    return _grouped(
        _OLD_NAMES,
        operands,
        (scale_a, scale_b),
        recipes,
        offs,
        bias=bias,
        out_dtype=dtype,
        fast_accum=use_fast_accum,
    )


def scaled_grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor | list[Tensor],
    scale_recipe_a: Any,
    scale_b: Tensor | list[Tensor],
    scale_recipe_b: Any,
    swizzle_a: Any = None,
    swizzle_b: Any = None,
    bias: Tensor | None = None,
    offs: Tensor | None = None,
    output_dtype: torch.dtype | None = torch.bfloat16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Tensor:
    """As `_scaled_grouped_mm`, with TensorWise, RowWise or unswizzled BlockWise1x32 scales."""
    require_default("contraction_dim", tuple(contraction_dim), (), (-1, -2))
    recipes = []
    for side, recipe, swizzle in ("a", scale_recipe_a, swizzle_a), ("b", scale_recipe_b, swizzle_b):
        supported = ("TensorWise", "RowWise", "BlockWise1x32")
        recipes.append(name_of(f"scale_recipe_{side}", recipe, supported))
        if recipes[-1] == "BlockWise1x32":
            require_default(f"swizzle_{side}", swizzle_of(f"swizzle_{side}", swizzle), None)
    operands = _operands(_NEW_NAMES, mat_a, mat_b, 2, 3)
    scales = only("scale_a", scale_a), only("scale_b", scale_b)
    dtype = _result_type("output_dtype", output_dtype or torch.bfloat16)
    return _grouped(
        _NEW_NAMES,
        operands,
        scales,
        recipes,
        offs,
        bias=bias,
        out_dtype=dtype,
        fast_accum=use_fast_accum,
    )

"""torch.ops.tilegemm.matmul, matmul_out and matmul_groups, which are what tracers see."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._arrays import TORCH_TYPES
from ._devices import find_image
from ._launch import check_out_dtype, launch, launch_groups, out_type_name
from ._native import Product

# matmul and matmul_out start with the arguments of _native.Product.
_TENSORS = (
    "a", "b", "a_scale", "b_scale", "bias", "group_offsets", "m_indices", "masked_m", "k_offsets"
)  # fmt: skip
_PRODUCT = (
    "Tensor a, Tensor b, Tensor? a_scale, Tensor? b_scale, Tensor? bias, Tensor? group_offsets, "
    "Tensor? m_indices, Tensor? masked_m, Tensor? k_offsets, str layout, bool accumulate, "
    "SymInt? expected_m, SymInt? max_workgroups, str? config, str? work_split"
)
_COUNT = len(_TENSORS)
_ACCUMULATE = _COUNT + 1

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_jit_tracing = torch._C._is_tracing


def _run(arguments: Any, out: Any, out_dtype: Any, workspace: Any, target: Any, key: Any) -> Any:
    product, image = Product(*arguments), None if key is None else find_image(key)
    a, accumulate = arguments[0], arguments[_ACCUMULATE]
    return launch(product, a, out, out_dtype, accumulate, workspace, target, image)


def _matmul(*arguments: Any) -> Any:
    *product, out_dtype, target, key = arguments
    return _run(product, None, out_dtype, None, target, key)


def _matmul_out(*arguments: Any) -> None:
    *product, out, workspace, target, key = arguments
    _run(product, out, None, workspace, target, key)


def _matmul_groups(*arguments: Any) -> None:
    a, b, a_scale, b_scale, bias, out, layout, accumulate, *options, target = arguments
    optional = (a_scale or None, b_scale or None, bias or None)
    product = Product(a, b, *optional, out, layout, accumulate, *options)
    launch_groups(product, out, accumulate, target)


def _out_shape(arguments: Any) -> tuple[int, ...]:
    """From sizes that may be symbolic. The rest is checked when the op runs."""
    a, b = arguments[:2]
    masked_m, k_offsets, layout = arguments[_COUNT - 2 : _COUNT + 1]
    for name, operand in (("a", a), ("b", b)):
        if operand.ndim < 2:
            raise ValueError(f"{name} has shape {list(operand.shape)}; allowed: a rank from 2")
    m = a.shape[-1 if layout == "tn" else -2]
    is_shuffled = b.ndim > 3
    n = b.shape[-4] * b.shape[-2] if is_shuffled else b.shape[-2 if layout == "nt" else -1]
    if masked_m is not None:
        return a.shape[0], m, n
    return (m, n) if k_offsets is None else (k_offsets.numel() - 1, m, n)


def _fake_matmul(*arguments: Any) -> Any:
    return arguments[0].new_empty(_out_shape(arguments), dtype=arguments[-3])


_matmul_op = torch.library.custom_op(
    "tilegemm::matmul",
    _matmul,
    mutates_args=(),
    schema=f"({_PRODUCT}, ScalarType out_dtype, str? target, str? kernel) -> Tensor",
    tags=(torch.Tag.needs_exact_strides,),
)
_matmul_op.register_fake(_fake_matmul)
_matmul_out_op = torch.library.custom_op(
    "tilegemm::matmul_out",
    _matmul_out,
    mutates_args=("out", "workspace"),
    schema=f"({_PRODUCT}, Tensor(o!) out, Tensor(w!)? workspace, str? target, str? kernel) -> ()",
    tags=(torch.Tag.needs_exact_strides,),
)
_matmul_out_op.register_fake(lambda *arguments: None)
_matmul_groups_op = torch.library.custom_op(
    "tilegemm::matmul_groups",
    _matmul_groups,
    mutates_args=("out",),
    schema="(Tensor[] a, Tensor[] b, Tensor[] a_scale, Tensor[] b_scale, Tensor[] bias, "
    "Tensor(o!)[] out, str layout, bool accumulate, SymInt? max_workgroups, str? config, "
    "str? work_split, str? target) -> ()",
    tags=(torch.Tag.needs_exact_strides,),
)
_matmul_groups_op.register_fake(lambda *arguments: None)


def needs_dispatch(a: object) -> bool:
    """Whether something is watching torch's dispatcher, which a plain call saves the cost of."""
    if type(a) in _PLAIN_TYPES:
        return _is_compiling() or _dispatch_modes() > 0 or _is_jit_tracing()
    return isinstance(a, Tensor)


def _detached(tensor: Any) -> Any:
    return tensor.detach() if tensor is not None and tensor.requires_grad else tensor


def dispatch_groups(arguments: Any, target: str | None) -> None:
    inputs = [[_detached(tensor) for tensor in tensors or ()] for tensors in arguments[:5]]
    torch.ops.tilegemm.matmul_groups(*inputs, *arguments[5:], target)


def dispatch(
    arguments: Any, out: Any, out_dtype: Any, workspace: Any, target: str | None, key: str | None
) -> Any:
    tensors = []
    for name, tensor in zip(_TENSORS, arguments[:_COUNT], strict=True):
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(f"{name} is a {type(tensor).__name__}; allowed: a torch.Tensor")
        tensors.append(_detached(tensor))
    product = (*tensors, *arguments[_COUNT:])
    if out is None:
        dtype = TORCH_TYPES[out_type_name(out_dtype)]
        # Without `out`, accumulation is refused when the op runs.
        if workspace is None or arguments[_ACCUMULATE]:
            return torch.ops.tilegemm.matmul(*product, dtype, target, key)
        out = tensors[0].new_zeros(_out_shape(product), dtype=dtype)
    check_out_dtype(out, out_dtype)
    torch.ops.tilegemm.matmul_out(*product, out, workspace, target, key)
    return out

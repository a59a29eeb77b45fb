"""The ops in torch.ops.tilegemm, which are what tracers and tensor subclasses see.

Saved graphs hold the schemas of matmul, matmul_out and matmul_groups, so those never change. Each
has a twin, named with _v2, that takes the later arguments too. matmul_quantized gives a pair.
Tensors that go by name travel as a list, with their keys joined by commas, so they need no new op.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._arguments import Named, is_dense
from ._arrays import TORCH_TYPES, ceil_div
from ._eager import multiply, multiply_groups
from ._results import as_stored, geometry, out_type_name
from ._warnings import check_gradients

_PRODUCT = (
    "Tensor a, Tensor b, Tensor? a_scale, Tensor? b_scale, Tensor? bias, Tensor? group_offsets, "
    "Tensor? m_indices, Tensor? masked_m, Tensor? k_offsets, str layout, bool accumulate, "
    "SymInt? expected_m, SymInt? max_workgroups, str? config, str? work_split"
)
_GROUPS = (
    "Tensor[] a, Tensor[] b, Tensor[] a_scale, Tensor[] b_scale, Tensor[] bias, Tensor(o!)[] out, "
    "str layout, bool accumulate, SymInt? max_workgroups, str? config, str? work_split"
)
_LATER = (
    "str? a_scaling, str? b_scaling, str? activation, float? alpha, float? beta, float? limit, "
    "str? gate_up_order, str? epilogue, bool? batch_invariant, bool fast_accum"
)
_PRODUCT_V2 = f"{_PRODUCT}, {_LATER}, bool check_indices, Tensor[] tensors, str names"
_OUTPUTS = "Tensor(o!) out, Tensor(w!)? workspace"
_LAST = "str? target, str? kernel"

# For each op, the names of its parameters.
PARAMETERS: dict[str, tuple[str, ...]] = {}


def _by_name(op: str, arguments: tuple[Any, ...]) -> Named:
    named = dict(zip(PARAMETERS[op], arguments, strict=True))
    tensors, names = named.pop("tensors", ()), named.pop("names", "")
    return named | dict(zip(names.split(",") if names else (), tensors, strict=True))


def _matmul_out(named: Named) -> None:
    multiply(named)


def _matmul_groups(named: Named) -> None:
    multiply_groups(named | {name: named[name] or None for name in ("a_scale", "b_scale", "bias")})


def _product_shape(named: Named) -> tuple[int, ...]:
    a, b, layout, rows = named["a"], named["b"], named.get("layout") or "nt", named.get("a_rows")
    for name, operand in (("a", a), ("b", b)):
        if operand.ndim < 2:
            raise ValueError(f"{name} has shape {list(operand.shape)}; allowed: a rank from 2")
    m = a.shape[-1 if layout == "tn" else -2] if rows is None or rows.ndim == 0 else rows.shape[-1]
    is_shuffled = b.ndim > 3
    n = b.shape[-4] * b.shape[-2] if is_shuffled else b.shape[-2 if layout == "nt" else -1]
    if named.get("masked_m") is not None or is_dense(named):
        return *a.shape[:-2], m, n
    return (m, n) if named.get("k_offsets") is None else (named["k_offsets"].numel() - 1, m, n)


def describe_results(named: Named) -> list[tuple[tuple[int, ...], str]]:
    """Their shapes and dtypes, from sizes that may be symbolic. The op checks the rest."""
    has_region, scaling = named.get("epilogue") is not None, named.get("out_scaling")
    options = named.get("activation"), named.get("gate_up_order"), has_region, scaling
    if torch.compiler.is_dynamo_compiling():
        from ._tracing import geometry_while_compiling

        ratio, block, scale_type = geometry_while_compiling(*options)
    else:
        ratio, block, scale_type = geometry(*options)
    (*leading, n), name = _product_shape(named), out_type_name(named)
    out = as_stored((*leading, n // ratio), name), name
    return [out, ((*leading, ceil_div(n // ratio, block)), scale_type)] if block else [out]


def _fake_results(named: Named) -> Any:
    described = describe_results(named)
    results = [named["a"].new_empty(shape, dtype=TORCH_TYPES[name]) for shape, name in described]
    return results[0] if len(results) == 1 else tuple(results)


def _refuse_backward(name: str, context: Any, *gradients: Tensor) -> None:
    raise RuntimeError(
        f"tilegemm.{name} is not differentiable; to train, use tilegemm.nn.mxfp8_grouped_linear"
    )


def _watch_gradients(name: str) -> None:
    """An op that writes to `out` has no backward pass to refuse, so it warns when it is called."""
    op = getattr(torch.ops.tilegemm, name).default

    def kernel(*arguments: Any) -> None:
        if torch._C._any_requires_grad(*arguments):
            check_gradients(str(op), _by_name(name, arguments))
        with torch._C._AutoDispatchBelowAutograd():
            op(*arguments)

    torch.library.impl(op.name(), ("AutogradCPU", "AutogradCUDA"), kernel)


def define(
    name: str,
    run: Callable[[Named], Any],
    parameters: str,
    results: str = "()",
    fake_results: Callable[[Named], Any] = _fake_results,
) -> None:
    declared = [parameter.split() for parameter in parameters.split(",")]
    PARAMETERS[name] = tuple(parameter for _, parameter in declared)
    written = [parameter for kind, parameter in declared if "!" in kind]

    def kernel(*arguments: Any) -> Any:
        return run(_by_name(name, arguments))

    def fake(*arguments: Any) -> Any:
        return None if written else fake_results(_by_name(name, arguments))

    op = torch.library.custom_op(
        f"tilegemm::{name}",
        kernel,
        mutates_args=written,
        schema=f"({parameters}) -> {results}",
        tags=(torch.Tag.needs_exact_strides,),
    )
    op.register_fake(fake)
    if written:
        _watch_gradients(name)
    else:
        op.register_autograd(partial(_refuse_backward, name.removesuffix("_v2")))
    _defined.append(op)


_defined: list[Any] = []  # torch holds an op's definition only weakly.
define("matmul", multiply, f"{_PRODUCT}, ScalarType out_dtype, {_LAST}", "Tensor")
define("matmul_out", _matmul_out, f"{_PRODUCT}, {_OUTPUTS}, {_LAST}")
define("matmul_groups", _matmul_groups, f"{_GROUPS}, str? target")
define("matmul_v2", multiply, f"{_PRODUCT_V2}, ScalarType out_dtype, {_LAST}", "Tensor")
define(
    "matmul_out_v2",
    _matmul_out,
    f"{_PRODUCT_V2}, str? out_scaling, Tensor(s!)? out_scale, {_OUTPUTS}, {_LAST}",
)
define("matmul_groups_v2", _matmul_groups, f"{_GROUPS}, {_LATER}, str? target")
define(
    "matmul_quantized",
    multiply,
    f"{_PRODUCT_V2}, str out_scaling, str? out_format, {_LAST}",
    "(Tensor, Tensor)",
)


@torch.library.custom_op("tilegemm::materialize", mutates_args=())
def _materialize(x: Tensor) -> Tensor:
    """A copy that Inductor cannot fuse across.

    On the CPU, Inductor splits a loop that indexes blocks into whole blocks. If the padding has
    been cropped from that loop, the elements of the last, partial block are never written.
    """
    return x.clone(memory_format=torch.contiguous_format)


_materialize.register_fake(lambda x: x.new_empty(x.shape))
_materialize.register_autograd(lambda context, gradient: gradient)

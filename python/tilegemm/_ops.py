"""The ops in torch.ops.tilegemm, which are what tracers and tensor subclasses see.

Saved graphs hold the schemas of matmul, matmul_out and matmul_groups, so those never change.
Each has a twin, named with _v2, that also takes the arguments in ADDED.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._arguments import OF_GROUPS, OF_MATMUL, Named, by_name, is_dense, with_defaults
from ._devices import find_image
from ._eager import multiply, multiply_groups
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
ADDED = {"a_scaling": "str?", "b_scaling": "str?", "check_indices": "bool"}


def _matmul(named: Named) -> Any:
    arguments = tuple(with_defaults(OF_MATMUL, named).values())
    image = None if named["kernel"] is None else find_image(named["kernel"])
    out, out_dtype, workspace = map(named.get, ("out", "out_dtype", "workspace"))
    return multiply(arguments, out, out_dtype, workspace, named["target"], image)


def _matmul_out(named: Named) -> None:
    _matmul(named)


def _matmul_groups(named: Named) -> None:
    optional = {name: named[name] or None for name in ("a_scale", "b_scale", "bias")}
    multiply_groups(tuple(with_defaults(OF_GROUPS, named | optional).values()), named["target"])


def out_shape(named: Named) -> tuple[int, ...]:
    """From sizes that may be symbolic. The rest is checked when the op runs."""
    a, b, layout = named["a"], named["b"], named["layout"]
    for name, operand in (("a", a), ("b", b)):
        if operand.ndim < 2:
            raise ValueError(f"{name} has shape {list(operand.shape)}; allowed: a rank from 2")
    m = a.shape[-1 if layout == "tn" else -2]
    is_shuffled = b.ndim > 3
    n = b.shape[-4] * b.shape[-2] if is_shuffled else b.shape[-2 if layout == "nt" else -1]
    if named["masked_m"] is not None or is_dense(named):
        return *a.shape[:-2], m, n
    return (m, n) if named["k_offsets"] is None else (named["k_offsets"].numel() - 1, m, n)


def _refuse_backward(context: Any, gradient: Tensor) -> None:
    raise RuntimeError(
        "tilegemm.matmul is not differentiable; to train, use tilegemm.nn.mxfp8_grouped_linear"
    )


def _watch_gradients(op: Any) -> None:
    """An op that writes to `out` has no backward pass to refuse, so it warns when it is called."""
    names = [argument.name for argument in op._schema.arguments]

    def kernel(*arguments: Any) -> None:
        if torch._C._any_requires_grad(*arguments):
            check_gradients(str(op), by_name(names, arguments))
        with torch._C._AutoDispatchBelowAutograd():
            op(*arguments)

    torch.library.impl(op.name(), ("AutogradCPU", "AutogradCUDA"), kernel)


def _define(name: str, run: Callable[[Named], Any], parameters: str) -> None:
    declared = [parameter.split() for parameter in parameters.split(",")]
    names = [parameter for _, parameter in declared]
    written = [parameter for kind, parameter in declared if "!" in kind]

    def kernel(*arguments: Any) -> Any:
        return run(by_name(names, arguments))

    def fake(*arguments: Any) -> Any:
        named = by_name(names, arguments)
        return None if written else named["a"].new_empty(out_shape(named), dtype=named["out_dtype"])

    op = torch.library.custom_op(
        f"tilegemm::{name}",
        kernel,
        mutates_args=written,
        schema=f"({parameters}) -> {'()' if written else 'Tensor'}",
        tags=(torch.Tag.needs_exact_strides,),
    )
    op.register_fake(fake)
    if written:
        _watch_gradients(getattr(torch.ops.tilegemm, name).default)
    else:
        op.register_autograd(_refuse_backward)
    _defined.append(op)


def _define_all(suffix: str, product: str, groups: str) -> None:
    last = "str? target, str? kernel"
    outputs = "Tensor(o!) out, Tensor(w!)? workspace"
    _define(f"matmul{suffix}", _matmul, f"{product}, ScalarType out_dtype, {last}")
    _define(f"matmul_out{suffix}", _matmul_out, f"{product}, {outputs}, {last}")
    _define(f"matmul_groups{suffix}", _matmul_groups, f"{groups}, str? target")


def _added(names: Sequence[str]) -> str:
    return "".join(f", {ADDED[name]} {name}" for name in names if name in ADDED)


_defined: list[Any] = []  # torch holds an op's definition only weakly.
_define_all("", _PRODUCT, _GROUPS)
_define_all("_v2", _PRODUCT + _added(OF_MATMUL), _GROUPS + _added(OF_GROUPS))


@torch.library.custom_op("tilegemm::materialize", mutates_args=())
def _materialize(x: Tensor) -> Tensor:
    """A copy that Inductor cannot fuse across.

    On the CPU, Inductor splits a loop that indexes blocks into whole blocks. If the padding has
    been cropped from that loop, the elements of the last, partial block are never written.
    """
    return x.clone(memory_format=torch.contiguous_format)


_materialize.register_fake(lambda x: x.new_empty(x.shape))
_materialize.register_autograd(lambda context, gradient: gradient)

"""The keywords of `matmul`. Inside the package, a call is one dict of the arguments that it has.

In that dict a number that scales has become a tensor, an input of the epilogue has the key
`inputs.NAME`, a quantised `out` is parted into `out` and `out_scale`, and a kernel is its key.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from ._arrays import Array, scalar_like
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

Named: TypeAlias = dict[str, Any]
Layout: TypeAlias = Literal["nt", "nn", "tn"]
WorkSplit: TypeAlias = Literal["auto", "tiles", "walk", "split-k", "stream-k", "stream-k-atomic"]
GateUpOrder: TypeAlias = Literal["halves", "interleaved"]


class Keywords(TypedDict, total=False):
    """A tensor that the runtime takes by name needs nothing in this package but its line here."""

    a_scaling: str | None
    b_scaling: str | None
    bias: Array | None
    group_offsets: Array | None
    m_indices: Array | None
    masked_m: Array | None
    k_offsets: Array | None
    a_rows: Array | None
    global_scale: Array | None
    a_global_scale: Array | None
    b_global_scale: Array | None
    layout: Layout
    activation: str | None
    alpha: float | None
    beta: float | None
    limit: float | None
    gate_up_order: GateUpOrder | None
    epilogue: str | None
    inputs: Mapping[str, Any] | None
    out: Any
    out_dtype: Any
    out_format: str | None
    accumulate: bool
    check_indices: bool
    batch_invariant: bool | None
    fast_accum: bool
    expected_m: int | None
    max_workgroups: int | None
    config: str | None
    work_split: WorkSplit | None
    target: str | None


class Options(Keywords, total=False):
    """All that describe the product. With `out_scaling`, the result has another type."""

    out_scaling: str | None


OPTIONS = tuple(Options.__annotations__)
# Those that are not None.
DEFAULTS = {"layout": "nt", "accumulate": False, "check_indices": False, "fast_accum": False}
INDICES = ("group_offsets", "m_indices", "masked_m", "k_offsets")
FIXED_TENSORS = ("a", "b", "a_scale", "b_scale", "bias", *INDICES)
NAMED_TENSORS = tuple(
    name
    for name, kind in Options.__annotations__.items()
    if "Array" in str(kind) and name not in FIXED_TENSORS
)
RESULTS = ("out", "out_scale")
INPUT_PREFIX = "inputs."

_NUMBERS = (float, int, np.floating)
# isinstance is slow to say no, so the usual types are ruled out first.
_NOT_NUMBERS = (torch.Tensor, type(None)) if HAS_TORCH else (type(None),)
_TAKEN_AS_GIVEN = frozenset(OPTIONS) - {"inputs", "out_scaling", "out_format"}


def scale_as_tensor(beside: Any, scale: Any) -> Any:
    if type(scale) not in _NOT_NUMBERS and isinstance(scale, _NUMBERS):
        return scalar_like(beside, float(scale))
    return scale


def arguments_of(
    a: Any, b: Any, a_scale: Any, b_scale: Any, options: Mapping[str, Any], others: Sequence[str]
) -> Named:
    """`others` are the keywords that the function takes besides `Options`."""
    a_scale, b_scale = scale_as_tensor(a, a_scale), scale_as_tensor(a, b_scale)
    named = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale, **options}
    for name in options:
        if name not in _TAKEN_AS_GIVEN:
            _rewrite(named, name, others)
    return named


def _rewrite(named: Named, name: str, others: Sequence[str]) -> None:
    if name not in OPTIONS and name not in others:
        raise TypeError(f"{name} is given; allowed: {', '.join((*OPTIONS, *others))}")
    if named[name] is None:
        return
    if name == "inputs":
        _spread_inputs(named, named.pop(name))
    elif name == "kernel":
        _take_kernel(named, named[name])
    elif name == "out_scaling":
        _part_out(named, named.get("out"))
    elif name == "out_format" and named.get("out_scaling") is None:
        raise ValueError(f"out_format is {named[name]!r}; allowed without out_scaling: None")


def _spread_inputs(named: Named, inputs: Any) -> None:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs is a {type(inputs).__name__}; allowed: a dict of names to tensors")
    for name, value in inputs.items():
        if not isinstance(name, str) or name in (*FIXED_TENSORS, *NAMED_TENSORS, *RESULTS):
            raise ValueError(
                f"inputs has the key {name!r}; allowed: a str that names none of matmul's tensors"
            )
        if value is None:
            raise TypeError(f"{name} is None; allowed in inputs: a tensor or a number")
        is_number = isinstance(value, _NUMBERS)
        named[INPUT_PREFIX + name] = scalar_like(named["a"], float(value)) if is_number else value


def _take_kernel(named: Named, kernel: Any) -> None:
    if not hasattr(kernel, "image"):
        raise TypeError(f"kernel is a {type(kernel).__name__}; allowed: a tilegemm.Kernel")
    named["kernel"], named["target"] = kernel.key, named.get("target") or kernel.target
    # The result's shape depends on whether the region takes a gate, so the call must hold both.
    if named.get("epilogue") is None:
        for name, value in kernel._own_region.items():
            named[name] = named.get(name) or value


def _part_out(named: Named, out: Any) -> None:
    if named.get("out_dtype") is not None:
        raise TypeError(f"out_dtype is {named['out_dtype']}; allowed with out_scaling: None")
    if out is None:
        return
    if not isinstance(out, (tuple, list)) or len(out) != 2 or out[0] is None or out[1] is None:
        raise TypeError(f"out is a {type(out).__name__}; allowed with out_scaling: (data, scale)")
    named["out"], named["out_scale"] = out


def renamed(error: Exception, names: Mapping[str, str]) -> Exception:
    """The runtime's messages start with the name of the argument at fault."""
    first, space, rest = str(error).partition(" ")
    name, bracket, index = first.partition("[")
    return type(error)(names.get(name, name) + bracket + index + space + rest)


def is_dense(named: Named) -> bool:
    return all(named.get(name) is None for name in INDICES)


def passed_by_name(named: Named) -> list[str]:
    """The keys of the tensors that the runtime reads and takes by name."""
    return [
        name
        for name, value in named.items()
        if value is not None and (name in NAMED_TENSORS or name.startswith(INPUT_PREFIX))
    ]


def tensors_read(named: Named) -> list[str]:
    return [name for name in FIXED_TENSORS if named.get(name) is not None] + passed_by_name(named)


def entries(value: Any) -> Sequence[Any]:
    """The arrays in an argument: none, one, or for `matmul_groups` one for each group."""
    if isinstance(value, (list, tuple)):
        return value
    return () if value is None else (value,)

"""The arguments of `_native.Product`.

The usual call passes them as a tuple, which is quickest. Code that changes them takes them by name.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

Named: TypeAlias = dict[str, Any]

INDICES = ("group_offsets", "m_indices", "masked_m", "k_offsets")
INPUTS = ("a", "b", "a_scale", "b_scale", "bias", *INDICES)
SCALINGS = ("a_scaling", "b_scaling")
_CONFIG = ("max_workgroups", "config", "work_split")
OF_MATMUL = (*INPUTS, "layout", "accumulate", "expected_m", *_CONFIG, *SCALINGS, "check_indices")
OF_GROUPS = (*INPUTS[:5], "out", "layout", "accumulate", *_CONFIG, *SCALINGS)
# Those that are not None.
DEFAULTS = {"layout": "nt", "accumulate": False, "check_indices": False}


def by_name(names: Sequence[str], arguments: Sequence[Any]) -> Named:
    return {name: arguments[index] for index, name in enumerate(names)}


def with_defaults(names: Sequence[str], given: Named) -> Named:
    return {name: given.get(name, DEFAULTS.get(name)) for name in names}


def is_dense(named: Named) -> bool:
    return all(named[name] is None for name in INDICES)


def entries(value: Any) -> Sequence[Any]:
    """The arrays in an argument: none, one, or for `matmul_groups` one for each group."""
    if isinstance(value, (list, tuple)):
        return value
    return () if value is None else (value,)

"""Copies the inputs that no kernel can read in place.

A kernel reads an operand along its last axis, in rows aligned to 16 bytes. Calls come here after
the runtime has refused their tensors, so the usual call pays nothing for this.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from ._arguments import RESULTS, Named, entries, tensors_read
from ._arrays import address, byte_strides, check_memory, copy, is_tensor
from ._native import Product
from ._warnings import CopyWarning, warn

Result = TypeVar("Result")

_ALIGNMENT = 16
_OPERANDS = ("a", "b")
# Whether a and b have K before their rows.
_SWAPS = {"nt": (False, False), "nn": (False, True), "tn": (True, True)}


def _is_transposed(x: Any) -> bool:
    """Whether an operand is the transposed view of a matrix whose rows are contiguous."""
    if x.ndim not in (2, 3):
        return False
    down, across = byte_strides(x)[-2:]
    return down == 1 and x.shape[-2] > 1 and (across != 1 or x.shape[-1] == 1)


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [function(x) for x in value]
    return None if value is None else function(value)


def is_readable(name: str, x: Any) -> bool:
    """Whether a kernel can take `x` as the argument of `matmul` that has this name."""
    if 0 in x.shape:
        return True
    if x.ndim > 3:  # Shuffled, and so already known to be contiguous.
        return address(x) % _ALIGNMENT == 0
    is_operand, is_scale = name in _OPERANDS, name in ("a_scale", "b_scale")
    steps = [(n, step) for n, step in zip(x.shape, byte_strides(x), strict=True) if n > 1]
    if not is_scale and x.ndim > 0 and x.shape[-1] > 1 and steps.pop()[1] != x.itemsize:
        return False
    if is_operand and x.ndim > 1 and x.shape[-2] > 1 and steps[-1][1] < x.shape[-1]:
        return False
    alignment = _ALIGNMENT if is_operand else x.itemsize
    return address(x) % alignment == 0 and all(s >= 0 and s % alignment == 0 for _, s in steps)


def _readable(name: str, x: Any) -> Any:
    """`x`, or a copy of it that is contiguous along the same axis."""
    if name in _OPERANDS and _is_transposed(x):
        return x if is_readable(name, x.mT) else copy(x.mT).mT
    return x if is_readable(name, x) else copy(x)


def _along_k(name: str, layout: str, x: Any) -> Any:
    """`x`, or a copy of it that is contiguous along K, which every chip reads."""
    is_swapped = _SWAPS[layout][name == "b"]
    if x.ndim not in (2, 3) or is_swapped == _is_transposed(x):
        return x
    return copy(x.mT).mT if is_swapped else copy(x)


def _has_view(operand: Any) -> bool:
    return any(map(_is_transposed, entries(operand)))


def _with_more_copies(named: Named) -> Iterator[Named]:
    named = named | {n: _each(partial(_readable, n), named[n]) for n in tensors_read(named)}
    yield named
    # The chip may lack the layout that views come to. Without views, a layout is not changed.
    for name in _OPERANDS:
        if _has_view(named[name]) or _has_view(named["b"]):
            along_k = partial(_along_k, name, named.get("layout") or "nt")
            named = named | {name: _each(along_k, named[name])}
            yield named


def _copied(named: Named, original: Named) -> list[str]:
    def differs(name: str) -> bool:
        pairs = zip(entries(named[name]), entries(original[name]), strict=True)
        return any(new is not old for new, old in pairs)

    return [name for name in tensors_read(named) if differs(name)]


def _check_memory(named: Named) -> None:
    for name in (*tensors_read(named), *RESULTS):
        is_list = isinstance(named.get(name), (list, tuple))
        for group, x in enumerate(entries(named.get(name))):
            check_memory(f"{name}[{group}]" if is_list else name, x)


def warn_of_copies(names: list[str], first: Any) -> None:
    # The emulator takes far longer than any copy.
    if any(is_tensor(x) and x.is_cuda for x in entries(first)):
        warn(
            f"{' and '.join(names)} had to be copied for this call. A kernel reads an operand in "
            f"place if it is contiguous along K, with its address and strides multiples of "
            f"{_ALIGNMENT} bytes",
            CopyWarning,
        )


def retry_with_copies(
    action: Callable[[Named], Result], named: Named, refusal: str, has_lists: bool = False
) -> Result:
    """Runs `action`, which refused `named` and wrote nothing, with as few copies as it accepts."""
    Product(named, has_lists)  # What this refuses, such as a type or a device, no copy cures.
    _check_memory(named)
    tried = named
    for candidate in _with_more_copies(named):
        if not _copied(candidate, tried):
            continue
        try:
            result = action(tried := candidate)
        except ValueError as error:
            refusal = str(error)
        else:
            warn_of_copies(_copied(candidate, named), named["a"])
            return result
    if _has_view(tried["a"]) or _has_view(tried["b"]):
        refusal += " (a transposed view and its scale count as they are stored)"
    raise ValueError(refusal)


def run_on_readable(
    action: Callable[[Named], Result], named: Named, has_lists: bool = False
) -> Result:
    try:
        return action(named)
    except ValueError as error:
        refusal = str(error)
    return retry_with_copies(action, named, refusal, has_lists)

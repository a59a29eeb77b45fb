"""Recognises the results of `compat.aiter.shuffle_weight`, which have the shape of plain weights.

A mark on a tensor is lost by Parameter, .to() and state dicts. So this keeps a checksum of each
matrix that the process has shuffled. A process that shuffles none this way pays nothing.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from ._arrays import check_memory, is_array, is_plain
from ._torch import HAS_TORCH, is_compiling

if HAS_TORCH:
    import torch

_CHECKSUM_ROWS = 4096

# By the rows and columns of a matrix.
checksums: dict[tuple[int, ...], set[int]] = {}
# The shapes of the results, by their storages, through which a slice finds the whole.
_shapes: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
# Reading a GPU tensor waits for its stream, so each view of a storage is read only once.
_found_plain: weakref.WeakKeyDictionary[Any, set[Any]] = weakref.WeakKeyDictionary()


def _checksums(weight: torch.Tensor) -> list[int]:
    """For each matrix, a sum of its words with factors that depend on their places, modulo 2^64."""
    rows, columns = weight.shape[-2:]
    generator = torch.Generator().manual_seed(0)
    across, down = (
        torch.randint(2**62, (count,), generator=generator, device="cpu").to(weight.device)
        for count in (columns // 4, rows)
    )
    parts = torch.split(weight.view(torch.uint8).reshape(-1, columns), _CHECKSUM_ROWS)
    copies = (part.clone(memory_format=torch.contiguous_format) for part in parts)
    sums = torch.cat([(part.view(torch.int32) * across).sum(1) for part in copies])
    return (sums.view(-1, rows) * down).sum(1).tolist()


def record_shuffle(plain: torch.Tensor, shuffled: torch.Tensor) -> None:
    """Refuses a second shuffle. A matrix that shuffling leaves as it is counts as plain."""
    if is_compiling() or not is_plain(plain) or plain.is_meta or plain.numel() == 0:
        return
    known = checksums.setdefault(tuple(plain.shape[-2:]), set())
    pairs = zip(_checksums(plain), _checksums(shuffled), strict=True)
    changed = {before: after for before, after in pairs if before != after}
    if not known.isdisjoint(changed):
        raise ValueError("x holds what shuffle_weight returned before; allowed: a plain weight")
    known.update(changed.values())
    _shapes[shuffled.untyped_storage()] = shuffled.shape


def _holds_shuffled(name: str, weight: torch.Tensor) -> bool:
    storage = weight.untyped_storage()
    if storage in _shapes and storage.nbytes() == _shapes[storage].numel():
        weight = weight.new_empty(0, dtype=torch.uint8).set_(storage).view(_shapes[storage])
    elif weight.stride(-1) != 1:
        weight = weight.mT
    known = checksums.get(tuple(weight.shape[-2:]))
    if not known or weight.numel() == 0:
        return False
    check_memory(name, weight)
    return not known.isdisjoint(_checksums(weight))


def _holds_shuffled_on_gpu(name: str, weight: torch.Tensor) -> bool:
    seen = _found_plain.setdefault(weight.untyped_storage(), set())
    view = weight.storage_offset(), weight.shape
    if view in seen or torch.cuda.is_current_stream_capturing():
        return False
    if _holds_shuffled(name, weight):
        return True
    seen.add(view)
    return False


def _is_known(name: str, weight: Any) -> bool:
    if not is_array(weight) or weight.ndim not in (2, 3) or weight.itemsize != 1:
        return False
    if isinstance(weight, np.ndarray):
        return _holds_shuffled(name, torch.from_numpy(np.array(weight.view(np.uint8))))
    if not is_plain(weight) or weight.is_meta:
        return False
    return (_holds_shuffled_on_gpu if weight.is_cuda else _holds_shuffled)(name, weight)


def is_in_aiter_order(name: str, weight: Any) -> bool:
    is_marked = getattr(weight, "is_shuffled", False)
    return bool(is_marked or (not is_compiling() and checksums and _is_known(name, weight)))


def refuse_aiter_order(name: str, weight: Any) -> None:
    if is_in_aiter_order(name, weight):
        raise ValueError(
            f"{name} is in the order of aiter's shuffle_weight, which its shape does not show; "
            "allowed: plain weights, or the result of tilegemm.shuffle_weight"
        )

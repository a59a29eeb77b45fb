"""Allocates what a product lacks and launches it. Every eager call ends here."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _devices
from ._arrays import FLOATS, NUMPY_TYPES, TORCH_TYPES, type_name
from ._devices import HOST, META
from ._native import Product
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

# A graph copies these again at each replay.
_captured_tables: list[Any] = []


def out_type_name(out_dtype: Any) -> str:
    name = "bfloat16" if out_dtype is None else type_name(out_dtype)
    if name not in FLOATS:
        raise TypeError(f"out_dtype is {out_dtype!r}; allowed: {', '.join(FLOATS)}")
    return name


def check_out_dtype(out: Any, out_dtype: Any) -> None:
    if out_dtype is not None and type_name(out.dtype) != out_type_name(out_dtype):
        raise TypeError(f"out has dtype {out.dtype}; allowed: {out_dtype}, which is out_dtype")


def scalar_like(a: Any, value: float) -> Any:
    if HAS_TORCH and isinstance(a, torch.Tensor):
        return torch.full((), value, dtype=torch.float32, device=a.device)
    return np.array(value, np.float32)


def _allocate(a: Any, product: Product, out_dtype: Any) -> Any:
    """Rows that belong to no group are never written, so they must not start as old memory."""
    name = out_type_name(out_dtype)
    if isinstance(a, np.ndarray):
        return np.zeros(product.out_shape, NUMPY_TYPES[name])
    create = torch.empty if product.writes_every_row else torch.zeros
    return create(*product.out_shape, dtype=TORCH_TYPES[name], device=a.device)


def _upload(entries: bytes, device: Any) -> Any:
    """Copies from pinned memory, so that the host does not wait for the stream."""
    pinned = torch.frombuffer(bytearray(entries), dtype=torch.int64).pin_memory()
    with torch.cuda.device(device):
        if torch.cuda.is_current_stream_capturing():
            _captured_tables.append(pinned)
    return pinned.to(device, non_blocking=True)


def _zero(out: Any) -> None:
    (out if isinstance(out, np.ndarray) else out.detach())[...] = 0


def _enqueue(product: Product, ordinal: int, a: Any, workspace: Any, workspace_bytes: int) -> None:
    if ordinal == HOST:
        return product.launch(workspace, 0)
    if workspace is None and workspace_bytes:
        # torch's allocator reuses memory in stream order, so launches that overlap share none.
        workspace = torch.empty(workspace_bytes, dtype=torch.uint8, device=a.device)
    product.launch(workspace, _devices.current_stream(ordinal))


def launch(
    product: Product,
    a: Any,
    out: Any,
    accumulate: bool,
    out_dtype: Any,
    workspace: Any,
    target: str | None,
    image: bytes | None,
) -> Any:
    owns_out = out is None
    if owns_out:
        if accumulate:
            raise ValueError("out is None; allowed with accumulate=True: a tensor to add to")
        out = _allocate(a, product, out_dtype)
    product.set_out(out, owns_out)
    if not owns_out:
        check_out_dtype(out, out_dtype)
    ordinal = product.device
    if ordinal == META:
        product.verify()
        return out

    device = _devices.device_for_launch(ordinal, target)
    kernel = None if image is None else _devices.load_image(device, image)
    workspace_bytes = product.prepare(device, kernel)
    if not accumulate and "streamkatomic" in product.kernel_name:
        if not owns_out and not product.writes_every_row:
            raise ValueError(
                "out is given for groups of rows under stream-k-atomic, which only adds; "
                "allowed: accumulate=True, after zeroing out"
            )
        product.verify_launch(workspace)
        _zero(out)
    _enqueue(product, ordinal, a, workspace, workspace_bytes)
    return out


def launch_groups(product: Product, out: Any, accumulate: bool, target: str | None) -> None:
    ordinal = product.device
    if ordinal == META:
        return product.verify()
    workspace_bytes = product.prepare(_devices.device_for_launch(ordinal, target), None)
    if ordinal != HOST:
        product.set_table(_upload(product.table_entries(), out[0].device).view(len(out), -1))
    if not accumulate and "streamkatomic" in product.kernel_name:
        product.verify_launch(None)
        for result in out:
            _zero(result)
    _enqueue(product, ordinal, out[0], None, workspace_bytes)

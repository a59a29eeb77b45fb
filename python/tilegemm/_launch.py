"""Allocates what a product lacks and launches it. Every eager call ends here."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _devices
from ._arguments import Named, entries
from ._devices import HOST, META
from ._native import Device, LoadedKernel, Product
from ._results import allocate_results, check_out_type
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

# A graph copies these again at each replay.
_captured_tables: list[Any] = []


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


def given_kernel(device: Device, named: Named) -> LoadedKernel | None:
    key = named.get("kernel")
    return None if key is None else _devices.load_image(device, _devices.find_image(key))


def _zero_for_adding(product: Product, named: Named, out: Any) -> None:
    if named.get("out") is not None and not product.writes_every_row:
        raise ValueError(
            "out is given for groups of rows under stream-k-atomic, which only adds; "
            "allowed: accumulate=True, after zeroing out"
        )
    product.verify_launch(named.get("workspace"))
    for result in entries(out):
        _zero(result)


def launch(named: Named) -> Any:
    product, out = Product(named, False), named.get("out")
    if out is None:
        if named.get("accumulate"):
            raise ValueError("out is None; allowed with accumulate=True: a tensor to add to")
        out, scale = allocate_results(product, named)
        product.set_results(out, scale, True)
    else:
        product.set_results(out, scale := named.get("out_scale"), False)
        if "out_dtype" in named or "out_format" in named:
            check_out_type(named)
    ordinal = product.device
    if ordinal == META:
        product.verify()
    else:
        device = _devices.device_for_launch(ordinal, named.get("target"))
        kernel = given_kernel(device, named) if "kernel" in named else None
        workspace_bytes = product.bind(device, kernel)
        if product.only_adds and not named.get("accumulate"):
            _zero_for_adding(product, named, out)
        _enqueue(product, ordinal, named["a"], named.get("workspace"), workspace_bytes)
    return out if scale is None else (out, scale)


def launch_groups(named: Named) -> None:
    product, out = Product(named, True), named["out"]
    ordinal = product.device
    if ordinal == META:
        return product.verify()
    device = _devices.device_for_launch(ordinal, named.get("target"))
    if ordinal != HOST:
        product.set_table(_upload(product.table_entries(), out[0].device).view(len(out), -1))
    workspace_bytes = product.bind(device, None)
    if product.only_adds and not named.get("accumulate"):
        _zero_for_adding(product, named, out)
    _enqueue(product, ordinal, out[0], None, workspace_bytes)

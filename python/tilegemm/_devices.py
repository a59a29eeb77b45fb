"""Opens each device once, and says when kernels run on the emulator."""

from __future__ import annotations

import functools
import hashlib
import os
import threading

from . import _native
from ._torch import HAS_TORCH
from ._warnings import EmulatorWarning, warn

if HAS_TORCH:
    import torch

# Where arrays live, if not on the GPU of that number.
HOST = -1
META = -2

_lock = threading.Lock()
_opened: dict[tuple[int, str], _native.Device] = {}
_images: dict[str, bytes] = {}
_has_warned = False


def _renew_lock() -> None:
    """Another thread may hold the lock at a fork, and the child does not have that thread."""
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def _implied_target(ordinal: int) -> str:
    """Empty if only the GPU can tell."""
    if ordinal < 0:
        return os.environ.get("TILEGEMM_EMU_TARGET") or "gfx950"
    # In a machine with GPUs of both vendors, torch's build says whose numbers its devices have.
    return "" if torch.version.hip else "sm_90a"


@functools.cache
def open_device(ordinal: int, target: str | None) -> _native.Device:
    if not isinstance(target, str | None):
        raise TypeError(f"target is {target!r}; allowed: a str, or None")
    key = ordinal, target or _implied_target(ordinal)
    with _lock:
        if key not in _opened:
            _opened[key] = _native.Device(*key)
        return _opened[key]


@functools.cache
def device_for_launch(ordinal: int, target: str | None) -> _native.Device:
    global _has_warned
    device = open_device(ordinal, target)
    if ordinal == HOST:
        with _lock:
            is_first, _has_warned = not _has_warned, True
        if is_first:
            warn(
                f"tilegemm runs CPU tensors on its {device.target} emulator, which is for "
                "checking results and is far slower than a GPU",
                EmulatorWarning,
            )
    return device


def target_for(ordinal: int, target: str | None) -> str:
    """The chip to compile for. Naming one needs no device."""
    if target is not None:
        return target
    return _implied_target(ordinal) or open_device(ordinal, None).target


def remember_image(image: bytes) -> str:
    """Returns the key by which a traced graph names this kernel."""
    key = hashlib.sha256(image).hexdigest()
    _images[key] = image
    return key


def find_image(key: str) -> bytes:
    if key not in _images:
        raise ValueError(f"kernel is {key!r}; allowed: one that this process compiled or loaded")
    return _images[key]


@functools.cache
def load_image(device: _native.Device, image: bytes) -> _native.LoadedKernel:
    return device.load(image)


def current_stream(ordinal: int) -> int:
    # torch.cuda.current_stream() builds an object, which costs more than the rest of a call.
    return torch._C._cuda_getCurrentRawStream(ordinal)

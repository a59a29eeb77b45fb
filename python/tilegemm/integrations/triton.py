"""Runs Triton kernels on the emulator, with Triton's own compiler and HIP driver.

    tilegemm.integrations.triton.use_emulator("gfx950")
    kernel[grid](x, y, ...)  # On CPU tensors.

Each launch is waited for, and a race or a bad address raises `tilegemm.KernelFault`.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import triton
from triton.backends.amd.driver import HIPDriver, HIPLauncher

from .. import _devices, _native


def _loaded_emulator() -> Path:
    """Wherever the runtime found it."""
    mapped = (
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    )
    return next(Path(name) for name in mapped if Path(name).name == "libtilegemm_hipemu.so")


def _as_hip_library(emulator: Path) -> Path:
    """Triton takes only a file with HIP's name, and caches a module that holds its path."""
    digest = hashlib.sha256(bytes(emulator)).hexdigest()[:16]
    link = Path(triton.knobs.cache.dir, f"tilegemm-{digest}", "libamdhip64.so")
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(emulator)
    return link


def _storages(arguments: Sequence[Any]) -> Iterator[torch.UntypedStorage]:
    """Tensor descriptors and reinterpreted tensors keep their tensor as `base`."""
    for argument in arguments:
        tensor = argument if isinstance(argument, torch.Tensor) else getattr(argument, "base", None)
        if isinstance(tensor, torch.Tensor) and tensor.untyped_storage().nbytes() > 0:
            yield tensor.untyped_storage()
        elif isinstance(argument, tuple):
            yield from _storages(argument)


class _Driver(HIPDriver):  # type: ignore[misc]
    """HIPDriver asks torch's GPU runtime for the device and the stream, and there is none."""

    def __init__(self, hip: ctypes.CDLL, target: str) -> None:
        self.hip, self.target = hip, target.encode()
        super().__init__()
        self.launcher_cls = self.make_launcher
        self.get_current_device = self.select_chip
        self.set_current_device = lambda device: None
        self.get_current_stream = lambda device=None: 0

    def select_chip(self) -> int:
        """Each time, since TileGEMM's own calls may have chosen the other one."""
        self.hip.tilegemmEmuSetOption(b"target", self.target)
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def make_launcher(self, source: Any, metadata: Any) -> Callable[..., None]:
        queue = HIPLauncher(source, metadata)

        def launch(*arguments: Any) -> None:
            sizes = {storage.data_ptr(): storage.nbytes() for storage in _storages(arguments)}
            for address, size in sizes.items():
                self.hip.hipHostRegister(ctypes.c_void_p(address), ctypes.c_size_t(size), 0)
            try:
                queue(*arguments)
                if self.hip.hipDeviceSynchronize() != 0:
                    raise _native.KernelFault(self.hip.tilegemmEmuLastError().decode())
            finally:
                for address in sizes:
                    self.hip.hipHostUnregister(ctypes.c_void_p(address))

        return launch


def use_emulator(target: str = "gfx950") -> None:
    """Makes the emulator of `target` Triton's device. Call it before any kernel's first launch, as
    a kernel keeps the target that it was first launched on."""
    _devices.open_device(_devices.HOST, target)
    emulator = _loaded_emulator()
    hip = ctypes.CDLL(str(emulator))
    hip.tilegemmEmuLastError.restype = ctypes.c_char_p
    triton.knobs.amd.libhip_path = str(_as_hip_library(emulator))
    triton.knobs.amd.use_expert_scheduling = False  # The emulator does not model that mode.
    triton.runtime.driver.set_active(_Driver(hip, target))

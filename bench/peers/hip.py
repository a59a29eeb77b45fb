"""The emulator's HIP calls, through ctypes."""

import ctypes
import json
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
BUFFER_POINTER, BUFFER_SIZE, END_OF_PARAMETERS = 1, 2, 3
CLUSTER_DIMENSION = 4


def load_library(name: str) -> ctypes.CDLL:
    build = os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build")
    return ctypes.CDLL(str(Path(build) / "lib" / f"libtilegemm_{name}.so"))


class HipError(RuntimeError):
    """A refused call or a kernel's fault, with the emulator's account of it."""


@dataclass(frozen=True)
class Launch:
    image: bytes
    symbol: str
    arguments: bytes
    grid: tuple[int, int, int]
    threads: int
    cluster: tuple[int, int, int] = (1, 1, 1)
    dynamic_lds: int = 0


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("dynamic_lds", c_uint),
        ("stream", c_void_p),
        ("attributes", POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


class Device:
    """One emulated chip. Leaving its `with` block frees what was allocated or loaded."""

    def __init__(self, target: str, seed: int = 0) -> None:
        self.hip = load_library("hipemu")
        self.hip.tilegemmEmuLastError.restype = c_char_p
        self.hip.tilegemmEmuLastReport.restype = c_char_p
        self.buffers: list[c_void_p] = []
        self.modules: list[c_void_p] = []
        self.call("tilegemmEmuSetOption", b"target", target.encode())
        self.call("tilegemmEmuSetOption", b"seed", str(seed).encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for buffer in self.buffers:
            self.call("hipFree", buffer)
        for module in self.modules:
            self.call("hipModuleUnload", module)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.hip, name)(*arguments):
            raise HipError(f"{name} returned {status}: {self.hip.tilegemmEmuLastError().decode()}")

    def allocate(self, size: int) -> int:
        buffer = c_void_p()
        self.call("hipMalloc", byref(buffer), c_size_t(size))
        self.buffers.append(buffer)
        return buffer.value or 0

    def upload(self, array: NDArray[Any]) -> int:
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        source = c_void_p(array.ctypes.data)
        self.call("hipMemcpy", c_void_p(address), source, c_size_t(array.nbytes), HOST_TO_DEVICE)
        return address

    def download(self, address: int, array: NDArray[Any]) -> None:
        target = c_void_p(array.ctypes.data)
        self.call("hipMemcpy", target, c_void_p(address), c_size_t(array.nbytes), DEVICE_TO_HOST)

    def run(self, launch: Launch) -> None:
        module, function = c_void_p(), c_void_p()
        self.call("hipModuleLoadData", byref(module), launch.image)
        self.modules.append(module)
        self.call("hipModuleGetFunction", byref(function), module, launch.symbol.encode())

        arguments = ctypes.create_string_buffer(launch.arguments)
        size = c_size_t(len(launch.arguments))
        extra = (c_void_p * 5)(
            BUFFER_POINTER,
            ctypes.addressof(arguments),
            BUFFER_SIZE,
            ctypes.addressof(size),
            END_OF_PARAMETERS,
        )
        block = (launch.threads, 1, 1)
        if launch.cluster == (1, 1, 1):
            geometry = (*launch.grid, *block, launch.dynamic_lds)
            self.call("hipModuleLaunchKernel", function, *geometry, None, None, extra)
        else:
            cluster = ctypes.pointer(LaunchAttribute(CLUSTER_DIMENSION, 0, launch.cluster))
            config = LaunchConfig(launch.grid, block, launch.dynamic_lds, None, cluster, 1)
            self.call("hipDrvLaunchKernelEx", byref(config), function, None, extra)
        self.call("hipDeviceSynchronize")

    def report(self) -> Any:
        return json.loads(self.hip.tilegemmEmuLastReport())

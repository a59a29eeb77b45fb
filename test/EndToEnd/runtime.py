"""The runtime's C API on NumPy arrays, through ctypes."""

import contextlib
import ctypes
import functools
import json
import os
from ctypes import POINTER, byref, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from problems import DTYPES, KINDS

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
RUNTIME_LIBRARY = BUILD / "lib" / "libtilegemm_runtime.so"
EMULATOR_LIBRARY = Path(
    os.environ.get("TILEGEMM_EMULATOR_LIBRARY", BUILD / "lib" / "libtilegemm_hipemu.so")
)

TYPES = [np.dtype(dtype) for dtype in DTYPES.values()]
ORDERS = ["plain", "tiled16", "n32k8", "n32k4"]
LAYOUTS = ["nt", "nn", "tn"]
DEVICE_KINDS = ["auto", "gpu", "emulator"]
PARAMETERS = ["alpha", "beta", "limit"]
TENSORS = ["a", "b", "out", "a_scale", "b_scale", "bias", "groups"]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("order", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * 4),
        ("strides", c_int64 * 4),
    )


class NamedTensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", POINTER(Tensor)))


class Matmul(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, POINTER(Tensor)) for name in TENSORS),
        ("kind", c_int32),
        ("layout", c_int32),
        ("accumulate", c_int32),
        ("max_workgroups", c_int32),
        ("expected_m", c_int64),
        ("config", c_char_p),
        ("work_split", c_char_p),
        ("group_count", c_int64),
        ("a_scaling", c_char_p),
        ("b_scaling", c_char_p),
        ("check_indices", c_int64),
        ("tensors", POINTER(NamedTensor)),
        ("tensor_count", c_int64),
        ("activation", c_char_p),
        *((name, POINTER(c_float)) for name in PARAMETERS),
        ("gate_up_order", c_char_p),
        ("epilogue", c_char_p),
        ("out_scaling", c_char_p),
        ("batch_invariant", c_int64),
        ("fast_accum", c_int64),
    )


class Refused(Exception):
    """Any status but a kernel's fault."""


class KernelFault(Exception):
    pass


@functools.cache
def library():
    loaded = ctypes.CDLL(RUNTIME_LIBRARY)
    for name in ("LastError", "KernelManifest", "KernelName", "BlobData"):
        getattr(loaded, f"tilegemm{name}").restype = c_char_p
    return loaded


def call(name, *arguments):
    if status := getattr(library(), f"tilegemm{name}")(*arguments):
        raise (KernelFault if status == 3 else Refused)(library().tilegemmLastError().decode())


@contextlib.contextmanager
def caught_warnings():
    """A list that receives the runtime's warnings."""
    caught = []
    handler = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)(
        lambda text, _: caught.append(text.decode())
    )
    library().tilegemmSetWarningHandler(handler, None)
    try:
        yield caught
    finally:
        library().tilegemmSetWarningHandler(None, None)


def tensor_of(array, order="plain"):
    """uint8 holds E2M1."""
    dtype, shape = array.dtype, array.shape
    if dtype == np.uint8:
        dtype, shape = DTYPES["e2m1"], (*shape[:-1], 2 * shape[-1])
    format = TYPES.index(dtype), ORDERS.index(order)
    return ctypes.pointer(Tensor(array.ctypes.data, *format, array.ndim, shape, array.strides))


def named_tensors(arrays):
    entries = [NamedTensor(name.encode(), tensor_of(array)) for name, array in arrays.items()]
    return (NamedTensor * len(entries))(*entries)


def describe(tensors, layout="nt", orders=None, **options):
    """A Matmul over the arrays, which must outlive it."""
    matmul = Matmul(ctypes.sizeof(Matmul), layout=LAYOUTS.index(layout))
    for name, value in options.items():
        assert hasattr(matmul, name), name
        if name in PARAMETERS:
            value = ctypes.pointer(c_float(value))
        setattr(matmul, name, (value.encode() or None) if isinstance(value, str) else value)
    others = {}
    for name, array in tensors.items():
        if name in KINDS:
            matmul.kind, name = KINDS.index(name), "groups"
        if name in TENSORS:
            setattr(matmul, name, tensor_of(array, (orders or {}).get(name, "plain")))
        else:
            others[name] = array
    matmul.tensors, matmul.tensor_count = named_tensors(others), len(others)
    return matmul


def select_config(matmul, target):
    blob = c_void_p()
    call("SelectConfig", byref(matmul), target.encode(), byref(blob))
    name = library().tilegemmBlobData(blob).decode()
    library().tilegemmBlobDestroy(blob)
    return name


class Device:
    def __init__(self, target, kind="auto"):
        self.target, self.handle = target, c_void_p()
        call("DeviceOpen", DEVICE_KINDS.index(kind), target.encode(), -1, byref(self.handle))
        self.is_emulator = bool(library().tilegemmDeviceIsEmulator(self.handle))
        self.compute_units = library().tilegemmDeviceComputeUnits(self.handle)

    def kernel(self, matmul):
        kernel = c_void_p()
        call("KernelGet", self.handle, byref(matmul), byref(kernel))
        return kernel

    def run(self, tensors, **options):
        """Runs on the arrays in place and returns out. Keeps the kernel in `last_kernel`."""
        matmul = describe(tensors, **options)
        self.last_kernel = kernel = self.kernel(matmul)
        call("RunOnHostTensors", kernel, byref(matmul))
        return tensors["out"]

    def solve(self, problem, replaced=None, **options):
        spec, tensors = problem.spec, problem.tensors() | (replaced or {})
        return self.run(tensors, layout=spec.layout, accumulate=spec.accumulate, **options)

    @property
    def last_manifest(self):
        return json.loads(library().tilegemmKernelManifest(self.last_kernel))

    @functools.cached_property
    def hip(self):
        """The library behind this device, for streams and graphs."""
        return ctypes.CDLL(EMULATOR_LIBRARY if self.is_emulator else "libamdhip64.so")

    def hip_call(self, name, *arguments):
        status = getattr(self.hip, name)(*arguments)
        assert status == 0, f"{name} returned {status}"

    def new_stream(self):
        stream = c_void_p()
        self.hip_call("hipStreamCreate", byref(stream))
        return stream

    def synchronize(self, stream=None):
        call("Synchronize", self.handle, stream)


class Resident:
    """Dense tensors and a workspace in device memory, launched as a framework would."""

    def __init__(self, device, tensors, **options):
        self.device, self.tensors, self.memory = device, tensors, {}
        self.matmul = describe(tensors, **options)
        for name, array in tensors.items():
            self._allocate(name, array.nbytes)
            self.upload(name, array)
            field = getattr(self.matmul, "groups" if name in KINDS else name)
            field.contents.data = self.memory[name]
        self.kernel = device.kernel(self.matmul)
        self.workspace_bytes = c_size_t()
        call("WorkspaceSize", self.kernel, byref(self.matmul), byref(self.workspace_bytes))
        self._allocate("workspace", self.workspace_bytes.value)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for memory in self.memory.values():
            call("Free", self.device.handle, memory)

    def _allocate(self, name, size):
        self.memory[name] = c_void_p()
        call("Allocate", self.device.handle, c_size_t(size), byref(self.memory[name]))

    def upload(self, name, array):
        source, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        call("CopyToDevice", self.device.handle, self.memory[name], source, size)

    def fill_workspace(self, byte):
        self.upload("workspace", np.full(self.workspace_bytes.value, byte, np.uint8))

    def launch(self, stream=None):
        workspace = self.memory["workspace"]
        call("Launch", self.kernel, byref(self.matmul), workspace, self.workspace_bytes, stream)

    def result(self, stream=None):
        self.device.synchronize(stream)
        out = np.empty_like(self.tensors["out"])
        to, size = c_void_p(out.ctypes.data), c_size_t(out.nbytes)
        call("CopyToHost", self.device.handle, to, self.memory["out"], size)
        return out

    def capture(self, stream):
        """A graph of one launch, ready to replay."""
        graph, executable, hip = c_void_p(), c_void_p(), self.device.hip_call
        hip("hipStreamBeginCapture", stream, 0)
        self.launch(stream)
        hip("hipStreamEndCapture", stream, byref(graph))
        hip("hipGraphInstantiate", byref(executable), graph, None, None, c_size_t(0))
        return lambda: hip("hipGraphLaunch", executable, stream)

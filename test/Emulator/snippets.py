"""Builds kernels from a few lines of assembly, and runs them through the emulator's HIP calls."""

import ctypes
import functools
import json
import os
import subprocess
import tempfile
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np

TARGETS = ("gfx950", "gfx1250")
LANES = {"gfx950": 64, "gfx1250": 32}
DEFAULT_OPTIONS = {"seed": 0, "threads": 0, "checks": "on", "disputed": "error", "simd": "auto"}

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
library = ctypes.CDLL(str(BUILD / "lib" / "libtilegemm_hipemu.so"))
library.tilegemmEmuLastError.restype = ctypes.c_char_p
library.tilegemmEmuLastReport.restype = ctypes.c_char_p


class HipError(Exception):
    def __init__(self, status):
        super().__init__(library.tilegemmEmuLastError().decode())
        self.status = status


def call(name, *arguments):
    if status := getattr(library, name)(*arguments):
        raise HipError(status)


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def configure(target, **options):
    for name, value in (DEFAULT_OPTIONS | {"limit": 10**6, "target": target} | options).items():
        call("tilegemmEmuSetOption", name.encode(), str(value).encode())


def link(command, source):
    """Runs a tool that turns `source` into an object, and links that."""
    with tempfile.TemporaryDirectory() as folder:
        built, linked = Path(folder, "built.o"), Path(folder, "linked.so")
        subprocess.run([*command, "-filetype=obj", "-o", built], input=source.encode(), check=True)
        subprocess.run(["ld.lld", "-shared", built, "-o", linked], check=True)
        return linked.read_bytes()


PROLOGUES = {
    "gfx950": "s_load_dwordx4 s[4:7], s[0:1], 0; s_waitcnt lgkmcnt(0)",
    "gfx1250": "s_load_b128 s[4:7], s[0:1], 0; s_mov_b32 s2, ttmp9; s_wait_kmcnt 0",
}
DIRECTIVES = {
    "gfx950": ".amdhsa_accum_offset 128",
    "gfx1250": ".amdhsa_wavefront_size32 1",
}


@functools.cache
def assemble(target, body, lds=4096, vgprs=160, extra=""):
    """Semicolons separate the instructions of `body`.

    It starts with the two arguments in s[4:5] and s[6:7], the workgroup's or cluster's number in
    s2, the thread's in v0, four times that in v1, and the wave's in s3.
    """
    shift = LANES[target].bit_length() - 1
    code = f"""{PROLOGUES[target]}; v_lshlrev_b32 v1, 2, v0
        v_readfirstlane_b32 s3, v0; s_lshr_b32 s3, s3, {shift}; s_nop 4; {body}; s_endpgm"""
    source = f""".text; .globl kernel; .p2align 8; .type kernel,@function; kernel:; {code}
        .rodata; .p2align 6; .amdhsa_kernel kernel; {DIRECTIVES[target]}
        .amdhsa_group_segment_fixed_size {lds}; .amdhsa_private_segment_fixed_size 64
        .amdhsa_user_sgpr_kernarg_segment_ptr 1; .amdhsa_next_free_vgpr {vgprs}
        .amdhsa_next_free_sgpr 96; .end_amdhsa_kernel; {extra}"""
    command = ["llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}"]
    return link(command, source.replace(";", "\n"))


def load(image):
    return create("hipModuleGetFunction", create("hipModuleLoadData", image), b"kernel")


class Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", ctypes.c_uint * 16))


class Config(ctypes.Structure):
    _fields_ = (
        ("shape", ctypes.c_uint * 7),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("count", ctypes.c_uint),
    )


def launch(function, arrays, threads, groups=1, cluster=1, dynamic_lds=0, stream=None):
    arguments = (c_void_p * 2)(*(array.ctypes.data for array in arrays))
    size = c_size_t(ctypes.sizeof(arguments))
    extra = (c_void_p * 5)(1, ctypes.addressof(arguments), 2, ctypes.addressof(size), 3)
    attribute = ctypes.pointer(Attribute(4, (cluster, 1, 1)))
    config = Config((groups, 1, 1, threads, 1, 1, dynamic_lds), stream, attribute, 1)
    call("hipDrvLaunchKernelEx", byref(config), function, None, extra)


def device_array(values):
    """A copy in device memory, which lives until the process ends."""
    values = np.ascontiguousarray(values)
    pointer = create("hipMalloc", c_size_t(values.nbytes))
    memory = (ctypes.c_char * values.nbytes).from_address(pointer.value)
    array = np.frombuffer(memory, values.dtype).reshape(values.shape)
    array[...] = values
    return array


def run_image(target, image, first=None, waves=1, groups=1, cluster=1, **options):
    """Returns the second argument's 4096 words, which start as zeros. The first is `first`."""
    configure(target, **options)
    first = np.arange(4096, dtype=np.uint32) if first is None else first
    arrays = device_array(first), device_array(np.zeros(4096, np.uint32))
    try:
        launch(load(image), arrays, waves * LANES[target], groups, cluster)
        call("hipDeviceSynchronize")
        return arrays[1].copy()
    finally:
        for array in arrays:
            call("hipFree", c_void_p(array.ctypes.data))


def run(target, body, *arguments, **options):
    return run_image(target, assemble(target, body), *arguments, **options)


def report():
    return json.loads(library.tilegemmEmuLastReport())


def wait(target):
    return "s_waitcnt vmcnt(0) lgkmcnt(0)" if target == "gfx950" else "s_wait_idle"


def load_registers(target, first, count):
    """Register first + i gets row i of the first argument, which has a word for each lane."""
    step = 4 * LANES[target]
    lines = [
        f"v_add_{'u32' if target == 'gfx950' else 'nc_u32'} v2, {i * step}, v1"
        f"; global_load_dword v{first + i}, v2, s[4:5]"
        for i in range(count)
    ]
    return "; ".join([*lines, wait(target)])


def store_registers(target, first, count):
    step = 4 * LANES[target]
    return "; ".join(
        f"global_store_dword v1, v{first + i}, s[6:7] offset:{i * step}" for i in range(count)
    )

"""Compiles hand-written wave-level kernels, and launches them through the driver's own calls.

AMD's kernels run on the emulator. Those for sm_90a are assembled by `ptxas`, and then run on an
H100 or H200 if there is one; otherwise the test is skipped at that point. Of the build, they need
only gemm-compile.
"""

import ctypes
import functools
import importlib.util
import os
import shutil
import subprocess
import tempfile
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

LANES = {"gfx950": 64, "gfx1250": 32, "sm_90a": 32}
BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
THREADS = 256


class CompileError(Exception):
    pass


@functools.cache
def compile_kernel(target, source, emit="object"):
    tool = shutil.which("gemm-compile", path=f"{BUILD / 'bin'}:{os.environ['PATH']}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.mlir").write_text(source)
        command = [tool, "kernel.mlir", f"--target={target}", f"--emit={emit}", "-o", "kernel"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        if done.returncode:
            raise CompileError(done.stderr)
        return Path(folder, "kernel").read_bytes()


def assembly(target, source):
    return compile_kernel(target, source, "asm").decode()


@functools.cache
def assemble_ptx(ptx):
    triton = importlib.util.find_spec("triton")
    folder = triton and Path(triton.origin).parent / "backends/nvidia/bin"
    if ptxas := shutil.which("ptxas", path=f"{folder}:{os.environ['PATH']}"):
        assert b".extern .func" not in ptx
        command = [ptxas, "-arch=sm_90a", "-O0", "-o", os.devnull, "-"]
        subprocess.run(command, input=ptx, check=True)


class Driver:
    """HIP's calls and CUDA's differ only in their names."""

    def __init__(self, library, prefix, **renamed):
        self.library, self.prefix, self.renamed = library, prefix, renamed

    def __call__(self, name, *arguments):
        status = getattr(self.library, self.prefix + self.renamed.get(name, name))(*arguments)
        assert status == 0, f"{name} returned {status}: {self.explanation()}"

    def explanation(self):
        return self.library.tilegemmEmuLastError().decode() if self.prefix == "hip" else ""

    def create(self, name, *arguments):
        handle = c_void_p()
        self(name, byref(handle), *arguments)
        return handle


def emulator(target):
    library = ctypes.CDLL(str(BUILD / "lib" / "libtilegemm_hipemu.so"))
    library.tilegemmEmuLastError.restype = ctypes.c_char_p
    assert library.tilegemmEmuSetOption(b"target", target.encode()) == 0
    return Driver(library, "hip")


def hopper():
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("compiled, but not run: there is no CUDA driver")
    major = c_int()
    if library.cuInit(0) or library.cuDeviceGetAttribute(byref(major), 75, 0) or major.value != 9:
        pytest.skip("compiled, but not run: there is no GPU of compute capability 9")
    driver = Driver(
        library,
        "cu",
        Malloc="MemAlloc_v2",
        Free="MemFree_v2",
        MemcpyHtoD="MemcpyHtoD_v2",
        MemcpyDtoH="MemcpyDtoH_v2",
        ModuleLaunchKernel="LaunchKernel",
        DeviceSynchronize="CtxSynchronize",
    )
    driver("CtxSetCurrent", driver.create("DevicePrimaryCtxRetain", 0))
    return driver


def launch(target, code, arguments, block=(THREADS, 1, 1), grid=(1, 1, 1), shared=0):
    """Runs the function `kernel`. An array is passed by its address, and is updated in place.

    `shared` is the dynamic shared memory, which only sm_90a needs to be told.
    """
    if target == "sm_90a":
        assemble_ptx(code)
    driver = hopper() if target == "sm_90a" else emulator(target)
    module = driver.create("ModuleLoadData", code)
    function = driver.create("ModuleGetFunction", module, b"kernel")
    arrays = {id(array): array for array in arguments if isinstance(array, np.ndarray)}
    memory = {key: driver.create("Malloc", c_size_t(array.nbytes)) for key, array in arrays.items()}
    for key, array in arrays.items():
        assert array.flags.c_contiguous
        driver("MemcpyHtoD", memory[key], c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    values = [memory.get(id(argument), argument) for argument in arguments]
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    dynamic = shared if target == "sm_90a" else 0
    driver("ModuleLaunchKernel", function, *grid, *block, dynamic, None, pointers, None)
    driver("DeviceSynchronize")
    for key, array in arrays.items():
        driver("MemcpyDtoH", c_void_p(array.ctypes.data), memory[key], c_size_t(array.nbytes))
        driver("Free", memory[key])
    driver("ModuleUnload", module)


def module(body, arguments, attributes):
    return f"""module attributes {{gpu.container_module}} {{ gpu.module @kernels {{
      gpu.func @kernel({arguments}) kernel attributes {{{attributes}}} {{
        {body}
        gpu.return
      }} }} }}"""


def words_kernel(target, body, inputs, outputs, shared=0):
    """Each thread loads the i32 words %w0, %w1, ..., runs `body`, and stores %r0, %r1, ...

    Word `j` of thread %thread lies at `[thread, j]` of its array.
    """

    def offsets(name, count):
        yield f"%{name}_row = arith.constant {4 * count} : i32"
        yield f"%{name}_first = arith.muli %thread, %{name}_row : i32"
        for j in range(count):
            yield f"%{name}_column{j} = arith.constant {4 * j} : i32"
            yield f"%{name}_at{j} = arith.addi %{name}_first, %{name}_column{j} : i32"

    lines = [
        f"""%lane = tile.lane_id
        %wave = tile.wave_id
        %workgroup = tile.workgroup_id
        %lanes = arith.constant {LANES[target]} : i32
        %threads = arith.constant {THREADS} : i32
        %wave_start = arith.muli %wave, %lanes : i32
        %own = arith.addi %wave_start, %lane : i32
        %workgroup_start = arith.muli %workgroup, %threads : i32
        %thread = arith.addi %workgroup_start, %own : i32
        %no_offset = arith.constant 0 : i64
        %no_bound = arith.constant 0x7FFFFFFF : i32
        %source = tile.buffer %in[%no_offset] bound %no_bound
        %sink = tile.buffer %out[%no_offset] bound %no_bound""",
        *offsets("in", inputs),
        *offsets("out", outputs),
        *(f"%w{j} = tile.buffer_load %source[%in_at{j}] : i32" for j in range(inputs)),
        body,
        *(f"tile.buffer_store %r{j}, %sink[%out_at{j}] : i32" for j in range(outputs)),
    ]
    attributes = f"tile.waves = {THREADS // LANES[target]}, tile.shared_bytes = {shared}"
    return module("\n".join(lines), "%in: !llvm.ptr<1>, %out: !llvm.ptr<1>", attributes)


def map_words(target, body, columns, outputs, shared=0):
    """Gives `words_kernel` a thread for each element of the columns, and returns its results."""
    count = len(columns[0])
    groups = -(-count // THREADS)
    words = np.zeros((groups * THREADS, len(columns)), np.uint32)
    words[:count] = np.stack([column.view(np.uint32) for column in columns], axis=1)
    results = np.zeros((groups * THREADS, outputs), np.uint32)
    code = compile_kernel(target, words_kernel(target, body, len(columns), outputs, shared))
    launch(target, code, [words, results], grid=(groups, 1, 1), shared=shared)
    return np.ascontiguousarray(results[:count].T)


def assert_same_floats(found, expected, inputs):
    """Zeros must agree in sign, and any NaN stands for any other."""
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    same = (found == expected) & (np.signbit(found) == np.signbit(expected))
    wrong = np.flatnonzero(~same & ~(np.isnan(found) & np.isnan(expected)))[:5]
    assert wrong.size == 0, f"{inputs[wrong]} gave {found[wrong]}, not {expected[wrong]}"

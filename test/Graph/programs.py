"""Compiles MLIR with gemm-opt into a shared library, and calls its functions on NumPy arrays."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np
from operands import TYPES, parse

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
RUNNER = BUILD / "lib" / "libtilegemm_runner.so"
# A whole config needs no compilation on trial, and a small one compiles fast.
SMALL = "config=t16x32x128_w1x1_b2_simple_tiles_c1x1"

runner = ctypes.CDLL(str(RUNNER))
runner.tilegemmRunnerAllocate.restype = ctypes.c_void_p
libc = ctypes.CDLL(None)


class Failed(Exception):
    pass


def run(*command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def optimise(text, *passes):
    return run("gemm-opt", *passes, text=text).stdout


def merge(text):
    """One module from a front end's several. Private functions get a suffix of their module."""
    merged = []
    for number, part in enumerate(text.split("// -----")):
        part = functions_of(part)
        for name in re.findall(r"func\.func private (@\w+)", part):
            part = re.sub(rf"{name}\b", f"{name}_{number}", part)
        merged.append(part)
    return "\n".join(merged)


def functions_of(module):
    """The module's functions, with its maps written out."""
    maps = dict(re.findall(r"^(#map\d*) = (.*)$", module, re.MULTILINE))
    body = module[module.index("  func.func") : module.rindex("\n}")]
    return re.sub(r"#map\d*", lambda alias: maps[alias[0]], body)


def signatures(text):
    """For each public function, the shapes and element types of its arguments and its results."""
    found = {}
    for name, arguments, results in re.findall(r"func\.func (?:public )?@(\w+)\((.*?)\)(.*)", text):
        found[name] = [re.findall(r"(?:tensor|memref)<(.*?)[,>]", x) for x in (arguments, results)]
    return found


def descriptor(array):
    strides = [stride // array.itemsize for stride in array.strides]
    words = (array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides)
    return (ctypes.c_int64 * len(words))(*words)


def raise_kept_error():
    message = ctypes.c_char_p()
    if status := runner.tilegemmRunnerTakeError(ctypes.byref(message)):
        raise Failed(status, message.value.decode())


class Program:
    def __init__(self, text, folder, options="", before=()):
        self.signatures = signatures(text)
        self.lowered = optimise(text, *before, f"--gemm-host-pipeline={options}")
        self.path = Path(folder) / f"program{len(list(Path(folder).iterdir()))}.so"
        code = run("mlir-translate", "--mlir-to-llvmir", text=self.lowered).stdout
        link = ("-shared", "-fPIC", "-Wl,-z,defs", "-o", self.path, "-x", "none", RUNNER, "-lm")
        run("clang", "-Wno-override-module", "-x", "ir", "-", *link, text=code)
        self.library = ctypes.CDLL(str(self.path))

    def call(self, name, descriptors):
        """Gives the results' descriptors."""
        ranks = [len(parse(text)[0]) for text in self.signatures[name][1]]
        words = (ctypes.c_int64 * sum(3 + 2 * rank for rank in ranks))()
        runner.tilegemmRunnerKeepErrors(1)
        getattr(self.library, f"_mlir_ciface_{name}")(*([words] if ranks else []), *descriptors)
        raise_kept_error()
        ends = np.cumsum([3 + 2 * rank for rank in ranks])
        return [words[end - 3 - 2 * rank : end] for end, rank in zip(ends, ranks, strict=True)]

    def __call__(self, name, *arrays):
        results = []
        described = self.call(name, [descriptor(array) for array in arrays])
        for words, text in zip(described, self.signatures[name][1], strict=True):
            dtype, shape = np.dtype(parse(text)[1]), words[3 : 3 + (len(words) - 3) // 2]
            stored = ctypes.string_at(words[1], dtype.itemsize * int(np.prod(shape)))
            results.append(np.frombuffer(stored, dtype).reshape(shape))
            libc.free(ctypes.c_void_p(words[0]))
        return results[0] if len(results) == 1 else results


def on_the_host(text, folder):
    """The same functions with every op in host loops, as a reference."""
    loops = ("--convert-elementwise-to-linalg", "--gemm-bufferize", "--convert-linalg-to-loops")
    return Program(text, folder, before=loops)


def error_of(found, expected):
    """The largest difference, in roundings of the result's type at the scale of its values."""
    assert found.shape == expected.shape
    rounding = {TYPES["bf16"]: 2**-8, TYPES["f16"]: 2**-11}.get(found.dtype.type, 2**-18)
    found, expected = np.float64(found), np.float64(expected)
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    scale = np.abs(expected) + np.sqrt(np.nanmean(expected**2))
    return np.nanmax(np.abs(found - expected) / scale) / rounding

"""What each release stored, and the check of a stored problem's result."""

import ctypes
import functools
import importlib.util
import json
import tarfile
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
from build_tree import BUILD, run

INPUTS = Path(__file__).parent / "Inputs"
OUT_DTYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}


class Release:
    def __init__(self, folder):
        self.folder, self.name = folder, folder.name
        self.index = json.loads((folder / "index.json").read_text())
        self.names = json.loads((folder / "names.json").read_text())

    @functools.cached_property
    def _unpacked(self):
        folder = tempfile.TemporaryDirectory(prefix=f"tilegemm-{self.name}-")
        with tarfile.open(self.folder / "files.tar.xz") as archive:
            for entry in archive:
                path = Path(folder.name, entry.name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(entry).read())
        return folder

    def file(self, name):
        return Path(self._unpacked.name, name)

    def problem(self, name):
        """The arguments that give a tool this problem."""
        return [self.file(f"problems/{name}.safetensors"), *self.index["problems"][name]]

    def expected(self, problem):
        return load_out(self.file(f"problems/{problem}.expected.safetensors"))

    def check_product(self, problem, target, *flags, env=None):
        """Runs `gemm-run`. Every sum is exact in f32, so the result must equal NumPy's."""
        if target == "sm_90a" and (reason := why_no_hopper()):
            pytest.skip(f"not run: {reason}")
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.safetensors")
            flags = [f"--target={target}", "-o", result, *flags]
            run("gemm-run", *self.problem(problem), *flags, env=env)
            assert_equal(load_out(result), self.expected(problem))


@functools.cache
def why_no_hopper():
    """Asked apart from any kernel, so that a refused kernel is a failure and never a skip."""
    runtime = ctypes.CDLL(BUILD / "lib" / "libtilegemm_runtime.so")
    runtime.tilegemmLastError.restype = ctypes.c_char_p
    gpu, device = 1, ctypes.c_void_p()
    if runtime.tilegemmDeviceOpen(gpu, b"sm_90a", -1, ctypes.byref(device)):
        return runtime.tilegemmLastError().decode()
    runtime.tilegemmDeviceClose(device)
    return None


def assemble_ptx(kernel, folder):
    """The machine code from NVIDIA's assembler, which Triton's wheel holds."""
    triton = importlib.util.find_spec("triton")
    if not triton:
        pytest.skip("ptxas comes from Triton's wheel, which is not installed")
    ptxas = Path(triton.origin).parent / "backends/nvidia/bin/ptxas"
    run(ptxas, "-arch=sm_90a", "-O0", kernel, "-o", folder / "kernel.cubin")
    return (folder / "kernel.cubin").read_bytes()


def load_out(path):
    entry = dict(safetensors.deserialize(path.read_bytes()))["out"]
    return np.frombuffer(entry["data"], OUT_DTYPES[entry["dtype"]]).reshape(entry["shape"])


def assert_equal(found, expected):
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(
        found.astype(np.float32), expected.astype(np.float32), strict=True
    )


RELEASES = [Release(folder) for folder in sorted(INPUTS.iterdir()) if folder.is_dir()]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def each(section, keep=lambda entry: True):
    """Runs a test on every entry of that section of each release's index."""
    cases = [
        pytest.param(release, entry, id=f"{release.name}/{entry['name']}")
        for release in RELEASES
        for entry in release.index[section]
        if keep(entry)
    ]
    assert cases, f"no release has such {section}"
    return pytest.mark.parametrize(("release", "entry"), cases)

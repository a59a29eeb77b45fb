"""gemm-run and gemm-compile on files in a test's own folder."""

import json
import os
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
from runtime import BUILD

BAD_INPUT, BAD_USAGE, KERNEL_FAULT = 1, 2, 3
OUT_DTYPES = {
    "BF16": ml_dtypes.bfloat16,
    "F16": np.float16,
    "F32": np.float32,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "U8": np.uint8,
}
REPORT_USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, timeout=300)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss, usage.ru_minflt + usage.ru_majflt)
"""


def load_results(path):
    return {
        name: np.frombuffer(entry["data"], OUT_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(path.read_bytes())
    }


def load_out(path):
    [(name, out)] = load_results(path).items()
    assert name == "out"
    return out


def write_raw(path, header, data=b""):
    """A safetensors file that no library would write."""
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def split_raw(path):
    contents = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", contents)[0]
    return json.loads(contents[8:end]), contents[end:]


class Commands:
    def __init__(self, folder):
        self.folder = folder
        self.result = folder / "result.safetensors"
        self.environment = dict(os.environ)

    def save(self, tensors, name="problem.safetensors", metadata=None):
        safetensors.numpy.save_file(tensors, self.folder / name, metadata)
        return self.folder / name

    def start(self, tool, *arguments):
        return subprocess.Popen(
            [BUILD / "bin" / tool, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def call(self, tool, *arguments, status=0):
        """Returns standard error, and keeps standard output in `stdout`."""
        with self.start(tool, *arguments) as process:
            try:
                self.stdout, self.stderr = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, self.stderr
        return self.stderr

    def usage(self, tool, *arguments):
        """Linux counts a parent's peak memory in its child's, so a small process starts it."""
        command = [sys.executable, "-c", REPORT_USAGE, BUILD / "bin" / tool, *arguments]
        counts = subprocess.check_output(command, cwd=self.folder, env=self.environment).split()
        return dict(zip(("peak_kib", "page_faults"), map(int, counts), strict=True))

    def peak_kib(self, tool, *arguments):
        return self.usage(tool, *arguments)["peak_kib"]

    def _path_of(self, problem):
        return self.save(problem) if isinstance(problem, dict) else problem

    def run(self, problem, *flags):
        """`problem` is tensors or a path."""
        self.call("gemm-run", self._path_of(problem), "-o", self.result, *flags)
        return load_out(self.result)

    def compile(self, problem, *flags, name="kernel.hsaco"):
        self.call("gemm-compile", self._path_of(problem), "-o", name, *flags)
        return self.folder / name

    def report(self, problem, *flags):
        """The result and the report."""
        out = self.run(problem, "--report=report.json", *flags)
        return out, json.loads((self.folder / "report.json").read_text())

    def refuse(self, problem, *flags, status=BAD_INPUT, tool="gemm-run"):
        """The error of a run that must fail, and must leave the folder as it was."""
        path = self._path_of(problem)
        self.result.write_text("an earlier result")
        before = sorted(self.folder.iterdir())
        message = self.call(tool, path, "-o", self.result, *flags, status=status)
        assert self.result.read_text() == "an earlier result"
        assert sorted(self.folder.iterdir()) == before
        return message

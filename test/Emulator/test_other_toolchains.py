"""Clang's offload bundles, line tables and Triton's own driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from snippets import BUILD, TARGETS, HipError, call, configure, create, run_image

SOURCE = """extern "C" __attribute__((global)) void kernel(const int *from, int *to) {
  int thread = __builtin_amdgcn_workitem_id_x();
  to[thread] = 3 * from[from[thread]];
}
"""
INVALID_IMAGE, NO_BINARY_FOR_GPU = 200, 209


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("hip") / "triple.hip"
    path.write_text(SOURCE)
    return path


def bundle(source, *flags):
    output = source.with_suffix(f".{len(flags)}.co")
    command = ["clang", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-O1", "-o", output]
    subprocess.run([*command, *flags, source], check=True)
    return output


@pytest.fixture(scope="module")
def plain(source):
    return bundle(source, "--offload-arch=gfx950:xnack-", "--offload-arch=gfx1250", "-g")


@pytest.mark.parametrize("target", TARGETS)
def test_each_chip_takes_its_own_entry(plain, target):
    assert plain.read_bytes().startswith(b"__CLANG_OFFLOAD_BUNDLE__")
    assert list(run_image(target, plain.read_bytes(), disputed="auto")[:4]) == [0, 3, 6, 9]
    call("hipModuleUnload", create("hipModuleLoad", bytes(plain)))


def test_a_compressed_bundle(source):
    image = bundle(source, "--offload-arch=gfx950", "--offload-compress").read_bytes()
    assert image.startswith(b"CCOB")
    assert list(run_image("gfx950", image)[:4]) == [0, 3, 6, 9]
    with pytest.raises(
        HipError, match="code for gfx950, but the emulated chip is gfx1250"
    ) as raised:
        run_image("gfx1250", image)
    assert raised.value.status == NO_BINARY_FOR_GPU


@pytest.mark.parametrize("length", [28, 60, 5000])
def test_a_bundle_that_is_cut_short(plain, tmp_path, length):
    configure("gfx950")
    (tmp_path / "cut.co").write_bytes(plain.read_bytes()[:length])
    with pytest.raises(HipError, match="the offload bundle is truncated or damaged") as raised:
        create("hipModuleLoad", bytes(tmp_path / "cut.co"))
    assert raised.value.status == INVALID_IMAGE


def test_a_fault_names_its_line(plain, source):
    with pytest.raises(HipError, match=re.escape(f"({source}:3)")):
        run_image("gfx950", plain.read_bytes(), np.full(64, 1 << 28, np.uint32))


@pytest.mark.skipif(not (BUILD / "python").exists(), reason="the Python package was not built")
def test_tritons_own_driver():
    """In a process of its own, since it changes Triton's device for good."""
    script = Path(__file__).with_name("triton_launches.py")
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr

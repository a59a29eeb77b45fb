"""A few draws of gpu_properties.py: on an H100, and to keep the script working, on the emulator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from runtime import BUILD, Device, Refused


def draw(*flags):
    if not any((BUILD / "python/tilegemm").glob("_native*.so")):
        pytest.skip("the Python package is not built")
    command = [sys.executable, Path(__file__).with_name("gpu_properties.py"), *flags]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_on_the_emulator():
    assert "4 of 4 draws passed" in draw("--device=cpu", "--target=gfx950", "--count=4")


def test_on_an_h100():
    try:
        Device("sm_90a", "gpu")
    except Refused as refusal:
        assert "4 of 4 draws compiled" in draw("--device=cpu", "--only-compile", "--count=4")
        pytest.skip(f"compiled, but not run: {refusal}")
    assert "40 of 40 draws passed" in draw("--count=40")

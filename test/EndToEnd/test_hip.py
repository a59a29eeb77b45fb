"""The runtime against HIP itself: its real headers, its real library, and its path for GPUs."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from problems import SCALINGS, Problem, Spec, assert_same
from runtime import EMULATOR_LIBRARY

HERE = Path(__file__).parent
ROCM = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
PROBLEM = Problem(Spec("group_offsets", (20, 9), 40, 512, SCALINGS["row"], spare=2), seed=1)


def hip_headers():
    """ROCm's, and the copy that Triton's package carries."""
    folders = [ROCM / "include"]
    if triton := importlib.util.find_spec("triton"):
        folders.append(Path(triton.origin).parent / "backends" / "amd" / "include")
    return [folder for folder in folders if (folder / "hip" / "hip_runtime_api.h").exists()]


def test_declarations_match_the_real_headers():
    compiler = shutil.which("clang++") or shutil.which("c++")
    if not compiler or not hip_headers():
        pytest.skip("needs a C++ compiler and HIP's headers, from ROCM_PATH or Triton's package")
    for folder in hip_headers():
        flags = [
            "-std=c++20",
            "-fsyntax-only",
            "-D__HIP_PLATFORM_AMD__",
            "-D__HIP_DISABLE_CPP_FUNCTIONS__",
            f"-isystem{folder}",
        ]
        flags.append(f"-I{HERE.parents[1] / 'lib' / 'Runtime'}")
        subprocess.run([compiler, *flags, HERE / "Inputs" / "HipDeclarations.cpp"], check=True)


def test_real_hip_without_a_gpu(commands):
    if not (ROCM / "lib" / "libamdhip64.so").exists():
        pytest.skip("there is no lib/libamdhip64.so under ROCM_PATH")
    if Path("/dev/kfd").exists():
        pytest.skip("this machine has an AMD GPU")
    commands.environment["LD_LIBRARY_PATH"] = str(ROCM / "lib")
    assert "HIP finds no AMD GPU" in commands.refuse(PROBLEM.tensors(), "--device=gpu")
    assert_same(commands.run(PROBLEM.tensors()), PROBLEM.expected())
    assert "emulator (no matching GPU found)" in commands.stderr


def test_without_hip(commands):
    commands.environment["TILEGEMM_HIP_LIBRARY"] = "absent.so"
    message = commands.refuse(PROBLEM.tensors(), "--device=gpu", "--target=gfx950")
    assert "no GPU is available: HIP cannot be loaded: absent.so" in message


def test_gpu_path_with_the_emulator_in_hips_place(commands, target):
    commands.environment["TILEGEMM_HIP_LIBRARY"] = str(EMULATOR_LIBRARY)
    commands.environment["TILEGEMM_EMU_TARGET"] = target
    flags = ["--device=gpu", "--work-split=split-k", "--out-row-stride=164"]
    assert_same(commands.run(PROBLEM.tensors(), *flags), PROBLEM.expected())
    assert f", {target})" in commands.stderr

    other = "gfx950" if target != "gfx950" else "gfx1250"
    message = commands.refuse(PROBLEM.tensors(), "--device=gpu", f"--target={other}")
    assert f"HIP finds only {target}, not {other}" in message

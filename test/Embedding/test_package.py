"""Builds examples/embedding against an installation that has been moved."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["TILEGEMM_BUILD_DIR"])
ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/embedding"


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def configure(source, folder, prefix):
    cache = (BUILD / "CMakeCache.txt").read_text()
    compilers = re.findall(r"^(CMAKE_(?:C|CXX)_COMPILER):\w+(=.*)$", cache, re.MULTILINE)
    options = [f"-D{name}{value}" for name, value in compilers]
    return run(
        "cmake", "-S", source, "-B", folder, "-GNinja", f"-DTileGEMM_ROOT={prefix}", *options
    )


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    configure(EXAMPLE, folder, prefix)
    run("cmake", "--build", folder)
    return folder


def test_the_package_names_neither_tree(prefix):
    files = list(prefix.glob("lib*/cmake/TileGEMM/*"))
    assert files
    for file in files:
        text = file.read_text().replace(str(ROOT / ".toolchain"), "")
        assert str(ROOT) + "/" not in text and str(BUILD) + "/" not in text, file


def test_a_downstream_opt_tool_runs_the_passes(programs):
    output = run(programs / "my-opt", "--my-pipeline", EXAMPLE / "matmul.mlir")
    assert "gpu.binary" in output and 'chip = "gfx1250"' in output and "linalg." not in output


def test_a_c_program_runs_the_passes(programs):
    assert "v_mfma" in run(programs / "run-passes")
    assert "v_wmma" in run(programs / "run-passes", "gfx1250")
    assert "target is 'gfx900'" in run(programs / "run-passes", "gfx900", status=1)


def test_a_c_program_compiles_and_launches_a_kernel(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    assert run(programs / "launch").endswith(": 0 wrong\n")
    assert any(tmp_path.iterdir())
    assert "LLVM" not in run("ldd", programs / "launch")


def test_the_runtime_alone_needs_no_mlir(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(Launcher LANGUAGES C)
        find_package(TileGEMM REQUIRED COMPONENTS Runtime)
        if(TARGET MLIR OR NOT TARGET TileGEMM::Runtime)
          message(FATAL_ERROR "wrong targets")
        endif()
    """)
    assert "Configuring done" in configure(tmp_path, tmp_path / "build", prefix)


def test_installed_tools_find_their_libraries(prefix, tmp_path):
    lowered = tmp_path / "gemm.mlir"
    bufferize = (
        "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    )
    passes = [f"--one-shot-bufferize={bufferize}", "--convert-linalg-to-gemm"]
    run(prefix / "bin/gemm-opt", EXAMPLE / "matmul.mlir", *passes, "-o", lowered)
    run(prefix / "bin/gemm-compile", lowered, "--target=gfx950", "-o", tmp_path / "kernel.co")
    assert (tmp_path / "kernel.co").read_bytes().startswith(b"\x7fELF")

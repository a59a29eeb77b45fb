"""The kernel cache under races, damage and a missing compiler."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from commands import load_out
from problems import Problem, Spec, assert_same
from runtime import RUNTIME_LIBRARY

PROBLEM = Problem(Spec("dense", (16,), 16, 256), seed=1)
FIXED = "--config=t16x32x128_w1x2_b2_simple_tiles"


@pytest.fixture
def cache(commands, tmp_path):
    commands.environment["TILEGEMM_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


def run(commands, *flags, problem=PROBLEM):
    assert_same(commands.run(problem.tensors(), *flags), problem.expected())
    return commands.stderr


def test_eight_processes_on_an_empty_cache(commands, cache):
    path = commands.save(PROBLEM.tensors())
    processes = [commands.start("gemm-run", path, "-o", f"{index}.out") for index in range(8)]
    for index, process in enumerate(processes):
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        assert_same(load_out(commands.folder / f"{index}.out"), PROBLEM.expected())
    assert len(list(cache.iterdir())) == 1
    assert "from the cache" in run(commands)


def test_killed_builder_blocks_nobody(commands, cache):
    with commands.start(
        "gemm-run", commands.save(PROBLEM.tensors()), "-o", "killed.out"
    ) as builder:
        maps = Path(f"/proc/{builder.pid}/maps")
        while builder.poll() is None and "libtilegemm_compiler" not in maps.read_text():
            time.sleep(0.001)
        builder.kill()
    assert builder.returncode < 0
    assert not (commands.folder / "killed.out").exists()
    # What a builder leaves if it dies while it writes.
    cache.mkdir(exist_ok=True)
    (cache / ".tilegemm-1.part").write_text("tilegemm-cache 1\n")
    assert "compiled now" in run(commands)
    assert "from the cache" in run(commands)


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry[: len(entry) // 2],
        lambda entry: b"",
        lambda entry: entry[:-2000] + bytes([entry[-2000] ^ 1]) + entry[-1999:],
    ],
    ids=["truncated", "empty", "one bit"],
)
def test_damaged_entry_is_rebuilt(commands, cache, damage):
    run(commands)
    [entry] = cache.iterdir()
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    assert "compiled now" in run(commands)
    assert entry.read_bytes() == intact


def test_read_only_folder(commands, cache):
    run(commands)
    cache.chmod(0o555)
    assert "from the cache" in run(commands)
    messages = run(commands, problem=Problem(Spec("dense", (16,), 16, 384), seed=1))
    assert os.access(cache, os.W_OK) or "not cached" in messages


def test_folder_that_cannot_exist(commands, cache):
    cache.write_text("a file")
    assert "warning: the kernel is not cached" in run(commands)


def test_filled_cache_serves_any_m_without_the_compiler(commands, cache):
    commands.call("gemm-compile", commands.save(PROBLEM.tensors()), "--fill-cache", FIXED)
    commands.environment["TILEGEMM_COMPILER_LIBRARY"] = "absent.so"
    for m in (1, 16, 100):
        run(commands, FIXED, problem=Problem(Spec("dense", (m,), 16, 256), seed=2))
    other = Problem(Spec("dense", (16,), 32, 256)).tensors()
    assert "the compiler is needed, but cannot be loaded" in commands.refuse(other, FIXED)


def test_the_size_has_a_limit(commands, cache):
    commands.environment["TILEGEMM_CACHE_SIZE"] = "1kB"
    run(commands, FIXED)
    run(commands, FIXED, problem=Problem(Spec("dense", (16,), 16, 384), seed=1))
    assert len(list(cache.iterdir())) == 1
    commands.environment["TILEGEMM_CACHE_SIZE"] = "much"
    assert "TILEGEMM_CACHE_SIZE is 'much'; allowed" in commands.refuse(PROBLEM.tensors(), FIXED)


def test_default_folder(commands, tmp_path):
    del commands.environment["TILEGEMM_CACHE_DIR"]
    commands.environment["XDG_CACHE_HOME"] = str(tmp_path / "user")
    run(commands)
    assert len(list((tmp_path / "user" / "tilegemm").iterdir())) == 1


def test_runtime_links_no_llvm_and_no_hip():
    needed = subprocess.run(["ldd", RUNTIME_LIBRARY], capture_output=True, text=True, check=True)
    names = [line.split()[0] for line in needed.stdout.splitlines()]
    assert any(name.startswith("libc.so") for name in names)
    assert not [name for name in names if name.startswith(("libLLVM", "libMLIR", "libamdhip"))]

"""Installs the latest commit into clean environments, from source and then from its wheel."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[2]
SYSTEM_LIBRARIES = ("ld-linux", "libc.", "libm.", "libgcc_s", "libstdc++", "libz.", "libzstd.")
GROUPED_GEMM = """
import numpy as np, tilegemm
random = np.random.default_rng(0)
x, w = (random.integers(-4, 5, shape).astype(np.float32) for shape in [(40, 256), (2, 32, 256)])
(a, a_scale), (b, b_scale) = tilegemm.quantize(x, "mx"), tilegemm.quantize(w, "mx")
for target in ("gfx950", "gfx1250"):
    options = {"group_offsets": np.array([0, 9, 40]), "out_dtype": "float32", "target": target}
    out = tilegemm.matmul(a, b, a_scale, b_scale, **options)
    assert (out == np.concatenate([x[:9] @ w[0].T, x[9:] @ w[1].T])).all()
weights = np.ones((2, 256, 256), np.float32) / 256, np.ones((2, 256, 128), np.float32) / 128
(gate_up, gate_up_scale), (down, down_scale) = (tilegemm.quantize(w, "128x128") for w in weights)
routes = np.ones((20, 1), np.float32), np.ones((20, 1), np.int32)
scales = {"gate_up_scale": gate_up_scale, "down_scale": down_scale}
y = tilegemm.fused_moe(np.ones((20, 256), np.float16), gate_up, down, *routes, **scales)
assert np.allclose(y, 1 / (1 + np.exp(-1)), rtol=0.01)
print(open("/proc/self/maps").read())
"""

pytestmark = pytest.mark.skipif(
    not os.environ.get("TILEGEMM_TEST_WHEEL"),
    reason="it builds everything again, so it runs only with TILEGEMM_TEST_WHEEL=1",
)


def run(folder, *command):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
    } | {"TILEGEMM_CACHE_DIR": str(folder / "kernels")}
    for library in ("COMPILER", "EMULATOR"):
        environment.pop(f"TILEGEMM_{library}_LIBRARY", None)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_run(folder, *pip_arguments):
    run(folder, sys.executable, "-m", "venv", "venv")
    run(folder, "venv/bin/pip", "install", *pip_arguments)
    mapped = run(folder, "venv/bin/python", "-c", GROUPED_GEMM)
    assert str(folder / "venv") in mapped and "libtilegemm_compiler.so" in mapped
    assert "libLLVM" not in mapped and "libMLIR" not in mapped
    save_file({"a": np.ones((16, 64), np.uint8), "b": np.ones((16, 64), np.uint8)}, folder / "in")
    run(folder, "venv/bin/gemm-run", "in", "--check", "-o", "out")
    run(folder, "venv/bin/gemm-compile", "in", "--target=gfx950", "-o", "kernel")
    assert (folder / "out").exists() and (folder / "kernel").exists()
    assert "--tune" in run(folder, "venv/bin/gemm-bench", "--help")


def test_from_source_and_from_the_wheel(tmp_path_factory):
    first, second = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheel")
    # pip keeps the wheel that it builds for a fixed commit, which saves a second build.
    commit = run(ROOT, "git", "rev-parse", "HEAD").strip()
    cache = first / "cache"
    install_and_run(first, "--cache-dir", cache, f"git+file://{ROOT}@{commit}")
    (wheel,) = cache.glob("wheels/**/tilegemm-*.whl")
    install_and_run(second, wheel)

    libraries = list(second.glob("venv/lib/*/site-packages/tilegemm/**/*.so"))
    assert len(libraries) == 4
    for library in libraries:
        exported = run(second, "nm", "-DC", "--defined-only", library)
        assert not [word for word in ("llvm::", "mlir::", "lld::", " LLVM") if word in exported]
        for line in run(second, "readelf", "-d", library).splitlines():
            if "(NEEDED)" in line:
                assert line.partition("[")[2].startswith((*SYSTEM_LIBRARIES, "libtilegemm")), line

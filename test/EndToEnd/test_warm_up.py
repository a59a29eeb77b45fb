"""After a warm-up, no number of rows needs the compiler."""

import re
from ctypes import byref, c_int64

import layers
import numpy as np
import pytest
from commands import BAD_USAGE
from problems import SCALINGS, Problem, Spec, assert_same
from runtime import Device, Refused, call, describe


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def dense(m):
    return Problem(Spec("dense", (m,), 128, 256, SCALINGS["block"]), seed=m)


def warm_up(name, device, described, most):
    call(name, device.handle, byref(described), c_int64(most), byref(count := c_int64()))
    return count.value


def test_a_product_finds_its_kernels_loaded(cache):
    device = Device("gfx950", "emulator")
    tensors = dense(16384).tensors()
    count = warm_up("WarmUp", device, describe(tensors), 16384)
    assert 1 < count == len(list(cache.iterdir())) <= 12
    kernels = set()
    for m in (*range(1, 300), *range(300, 16385, 61), 16384):
        some = tensors | {name: tensors[name][:m] for name in ("a", "a_scale", "out")}
        kernels.add(device.kernel(describe(some)).value)
    assert len(kernels) == count == len(list(cache.iterdir()))
    with pytest.raises(Refused, match="the most rows to warm up for are 0; allowed: 1 to"):
        warm_up("WarmUp", device, describe(tensors), 0)


def test_a_scale_that_reads_otherwise_for_one_row_is_covered(cache):
    device, tensors = Device("gfx950", "emulator"), dense(4).tensors()
    tensors["a_scale"] = np.ones((1, 1), np.float32)
    assert warm_up("WarmUp", device, describe(tensors, config="t16x16x128_b2_tiles"), 4) == 2
    one = tensors | {name: tensors[name][:1] for name in ("a", "out")}
    device.kernel(describe(one, config="t16x16x128_b2_tiles"))
    assert len(list(cache.iterdir())) == 2


def test_a_layer_finds_its_kernels_loaded(cache):
    device, tensors = Device("gfx950", "emulator"), layers.Layer(layers.LayerSpec(64), 0).tensors()
    count = warm_up("WarmUpMoe", device, layers.describe(tensors), 64)
    for tokens in range(65):
        by_token = ("x", "out", "topk_ids", "topk_weights")
        layers.workspace_size(device, tensors | {name: tensors[name][:tokens] for name in by_token})
    assert 6 <= count == len(list(cache.iterdir()))


def test_the_command_serves_a_host_without_the_compiler(cache, commands):
    layer = commands.save(layers.Layer(layers.LayerSpec(3), 0).tensors(), "layer.safetensors")
    for path in commands.save(dense(2).tensors()), layer:
        said = commands.call("gemm-compile", path, "--target=gfx1250", "--warm-up=40")
        assert re.search(r"has the \d+ kernel\(s\) for 1 to 40 (rows|tokens) on gfx1250", said)
    commands.call("gemm-compile", layer, "--compute-units=32", status=BAD_USAGE)
    commands.environment["TILEGEMM_COMPILER_LIBRARY"] = "absent.so"
    flags = ["--target=gfx1250", "--device=emulator"]
    for m in 1, 17, 40:
        assert_same(commands.run(dense(m).tensors(), *flags), dense(m).expected())
        commands.run(layers.Layer(layers.LayerSpec(m), 0).tensors(), *flags, "--check")

"""Launches kernels from their manifests and HIP's calls alone, as docs/runtime.md tells."""

import ctypes
import json
import math
import os
import re
import struct
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

BUILD = Path(os.environ["TILEGEMM_BUILD_DIR"])
G, M, N, K = 3, 70, 80, 512
OFFSETS = [0, 33, 33, 69]
SOURCE = f"""
!a = memref<?x{K}xf8E4M3FN>
!b = memref<?x{N}x{K}xf8E4M3FN>
!out = memref<?x{N}xf32>
func.func @f(%a: !a, %b: !b, %out: !out, %offsets: memref<?xi32>, %scale: memref<?x4xf32>) {{
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      a_scale <rows = 1, k = 128> (%scale : memref<?x4xf32>) : !a, !b, !out
  return
}}"""


def read_manifest(image):
    (headers,) = struct.unpack_from("<Q", image, 40)
    size, count, names = struct.unpack_from("<HHH", image, 58)
    sections = [struct.unpack_from("<I20xQ", image, headers + i * size) for i in range(count)]

    def text_at(offset):
        return image[offset : image.index(0, offset)]

    offsets = {text_at(sections[names][1] + name): offset for name, offset in sections}
    return json.loads(text_at(offsets[b".tilegemm.manifest"]))


class Hip:
    def __init__(self, target):
        self.library = ctypes.CDLL(str(BUILD / "lib/libtilegemm_hipemu.so"))
        self.call("tilegemmEmuSetOption", b"target", target.encode())

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0, name

    def make(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def upload(self, array):
        size = ctypes.c_size_t(array.nbytes)
        memory = self.make("hipMalloc", size)
        self.call("hipMemcpyHtoD", memory, array.tobytes(), size)
        return memory.value


@pytest.mark.parametrize("split", ["tiles", "splitk2", "streamk"])
@pytest.mark.parametrize(("target", "wave_size"), [("gfx950", 64), ("gfx1250", 32)])
def test_a_ragged_product(target, wave_size, split, tmp_path):
    (tmp_path / "f.mlir").write_text(SOURCE)
    flags = [f"--target={target}", f"--config=t32x64x128_{split}_c1x1", "-o", tmp_path / "f.co"]
    subprocess.run([BUILD / "bin/gemm-compile", tmp_path / "f.mlir", *flags], check=True)
    image = (tmp_path / "f.co").read_bytes()
    manifest = read_manifest(image)
    assert (manifest["version"], manifest["target"]) == (1, target)

    tile_m, tile_n = map(int, re.match(r"t(\d+)x(\d+)", manifest["config"]).groups())
    row_tiles = (M + min(G, M) * (tile_m + manifest["row_alignment"] - 2)) // tile_m
    tiles = row_tiles * math.ceil(N / tile_n)
    workgroups, counters, slots = {
        "tiles": (tiles, 1, 1),
        "splitk2": (2 * tiles, tiles, 2 * tiles),
        "streamk": (5, 5, 10),
    }[split]

    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (M, K)), random.integers(-4, 5, (G, N, K))
    scale = np.exp2(random.integers(-2, 3, (M, 4))).astype(np.float32)
    out = np.full((M, N), 7, np.float32)
    hip = Hip(target)
    values = {
        "a": hip.upload(a.astype(ml_dtypes.float8_e4m3fn)),
        "b": hip.upload(b.astype(ml_dtypes.float8_e4m3fn)),
        "out": hip.upload(out),
        "a_scale": hip.upload(scale),
        "groups": hip.upload(np.array(OFFSETS, np.int32)),
        "counters": hip.upload(np.zeros(counters * manifest["threads"] // wave_size, np.int32)),
        "partials": hip.upload(np.full(slots * tile_m * tile_n, np.nan, np.float32)),
        "m": M,
        "group_count": G,
        "workgroups": workgroups,
        "a_row_stride": K,
        "b_row_stride": K,
        "b_group_stride": N * K,
        "out_row_stride": 4 * N,
        "a_scale_row_stride": 16,
        "a_scale_k_stride": 4,
        "a_scale_group_stride": 0,
    }
    block = ctypes.create_string_buffer(manifest["argument_bytes"])
    for argument in manifest["arguments"]:
        start, size = argument["offset"], argument["size"]
        block[start : start + size] = values[argument["name"]].to_bytes(size, "little")

    module = hip.make("hipModuleLoadData", image)
    function = hip.make("hipModuleGetFunction", module, manifest["kernel"].encode())
    size = ctypes.c_size_t(len(block))
    extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(block), 2, ctypes.addressof(size), 3)
    shape = workgroups, 1, 1, manifest["threads"], 1, 1
    hip.call("hipModuleLaunchKernel", function, *shape, 0, None, None, extra)
    hip.call("hipDeviceSynchronize")
    pointers = ctypes.c_void_p(out.ctypes.data), ctypes.c_void_p(values["out"])
    hip.call("hipMemcpyDtoH", *pointers, ctypes.c_size_t(out.nbytes))

    expected = np.full((M, N), 7.0)
    for group in range(G):
        rows = slice(OFFSETS[group], OFFSETS[group + 1])
        expected[rows] = (a * scale.repeat(128, 1))[rows] @ b[group].T
    np.testing.assert_array_equal(out, expected)

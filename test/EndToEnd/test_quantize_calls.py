"""tilegemmBindQuantize. The Python package's tests compare its bits with the host function's."""

import ctypes
import mmap
import re
import shutil
import subprocess
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p

import numpy as np
import pytest
from problems import DTYPES
from runtime import TYPES, Device, Refused, Tensor, call, library

TENSORS = ["x", "out", "out_scale", "column_out", "column_scale"]
GAP = 0x5A


class Quantize(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, POINTER(Tensor)) for name in TENSORS),
        *((name, c_char_p) for name in ("scaling", "scale_rounding", "tiling")),
    )


def describe(**fields):
    quantize = Quantize(fields.pop("struct_size", ctypes.sizeof(Quantize)))
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            kind = TYPES.index(value.dtype)
            tensor = Tensor(value.ctypes.data, kind, 0, value.ndim, value.shape, value.strides)
            setattr(quantize, name, ctypes.pointer(tensor))
        elif value is not None:
            setattr(quantize, name, value.encode())
    return quantize


def run(device, **fields):
    """Returns the bytes of workspace that a launch would need."""
    bound = c_void_p()
    call("BindQuantize", device.handle, byref(describe(**fields)), byref(bound))
    try:
        call("CallRunOnHostTensors", bound)
        return library().tilegemmCallWorkspaceSize(bound)
    finally:
        library().tilegemmCallDestroy(bound)


def dense(rows=4, columns=64, scaling="mx", scales=(4, 2)):
    x, out = np.ones((rows, columns), np.float32), np.zeros((rows, columns), DTYPES["e4m3"])
    return {"x": x, "out": out, "out_scale": np.zeros(scales, np.float32), "scaling": scaling}


def spread(shape, dtype, stride, skip):
    """An array whose rows are `stride` bytes apart, and its bytes with 16 more on either side."""
    memory, size = mmap.mmap(-1, shape[0] * stride + 4096), np.dtype(dtype).itemsize
    around = np.ndarray(
        (shape[0], shape[1] * size + 32), np.uint8, memory, skip * size, (stride, 1)
    )
    around[...] = GAP
    return around[:, 16:-16].view(dtype), around


@pytest.mark.parametrize(
    ("rows", "columns", "stride", "skip"),
    [
        (70, 160, 1024, 0),
        (70, 160, 1024, 2),
        (70, 33, 256, 0),
        (1040, 32, 2**22, 0),
        (36, 32, 2**27, 0),
    ],
)
def test_outputs_with_gaps_between_their_rows(device, rows, columns, stride, skip):
    if not device.is_emulator and stride > 1024:
        pytest.skip("a GPU would get a copy of all that the outputs span")
    x = np.random.default_rng(0).normal(size=(rows, columns)).astype(np.float32)
    shapes = [x.shape, (rows, -(-columns // 32)), x.shape, (-(-rows // 32), columns)]
    outputs = {
        name: spread(shape, np.float32 if "scale" in name else DTYPES["e4m3"], stride, skip)
        for name, shape in zip(TENSORS[1:], shapes, strict=True)
    }
    run(device, x=x, scaling="mx", **{name: pair[0] for name, pair in outputs.items()})
    for axis, data, scales in ((1, "out", "out_scale"), (0, "column_out", "column_scale")):
        starts = np.arange(0, x.shape[axis], 32)
        scale = np.maximum.reduceat(abs(x), starts, axis) / np.float32(448)
        np.testing.assert_array_equal(outputs[scales][0], scale)
        expected = (x / scale.repeat(32, axis)[:rows, :columns]).astype(DTYPES["e4m3"])
        assert outputs[data][0].tobytes() == expected.tobytes()
    for _, around in outputs.values():
        assert (around[:, :16] == GAP).all() and (around[:, -16:] == GAP).all()


def test_only_a_large_matrix_under_one_scale_needs_a_workspace(device):
    assert run(device, **dense(4, 64, "tensor", (1, 1))) == 0
    assert run(device, **dense(200, 256, "row", (200, 1))) == 0
    fields, bound = dense(200, 256, "tensor", (1, 1)), c_void_p()
    assert run(device, **fields) == 16
    assert fields["out_scale"] == np.float32(1 / 448) and (fields["out"] == 448).all()
    call("BindQuantize", device.handle, byref(describe(**fields)), byref(bound))
    with pytest.raises(Refused, match="the workspace has 0 bytes; this launch needs 16"):
        call("CallLaunch", bound, None, c_size_t(0), None)
    library().tilegemmCallDestroy(bound)


def test_one_cached_kernel_serves_any_rows(target, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    call("PrecompileQuantize", byref(describe(**dense())), target.encode())
    [entry] = [path for path in tmp_path.rglob("*") if path.is_file()]
    written, fields = entry.stat().st_mtime_ns, dense(300, scales=(300, 2))
    run(Device(target), **fields)
    assert (fields["out"] == 448).all()
    assert [path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()] == [written]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": None}, "the tensor x is missing"),
        ({"out": None}, "an output and its scale are not both given"),
        ({"out": None, "out_scale": None}, "there is no output; allowed: out, column_out or both"),
        ({"x": np.ones(64, np.float32)}, "x has shape [64]; allowed: rank 2 or 3"),
        ({"x": np.ones((4, 64), np.int32)}, "x has type i32; allowed: bf16, f16, f32"),
        ({"x": np.ones((64, 4), np.float32).T}, "x has a stride of 16 bytes on its last axis"),
        ({"out": np.ones((4, 64), np.float16)}, "out has type f16; allowed: e4m3, e5m2, e2m1"),
        ({"scaling": None}, "scaling is ''; allowed: tensor, row, 1x128, 128x128, mx"),
        ({"scaling": "row"}, "out_scale has shape [4, 2]; allowed: [M, 1] = [4, 1]"),
        ({"scale_rounding": "down"}, "scale_rounding is 'down'; allowed: nearest, floor, up"),
        ({"scale_rounding": "up"}, "out_scale has type f32; allowed: e8m0"),
        ({"tiling": "threads8x8_rows1_runs1x2"}, "allowed: at least 32 columns in one run"),
        ({"struct_size": 8}, "structSize is 8; allowed: sizeof(TileGemmQuantize)"),
    ],
)
def test_bad_calls(changes, message):
    with pytest.raises(Refused, match=re.escape(message)):
        run(Device("gfx950", "emulator"), **dense() | changes)
    with pytest.raises(Refused, match=re.escape(message)):
        call("PrecompileQuantize", byref(describe(**dense() | changes)), b"sm_90a")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on the PATH")
@pytest.mark.parametrize("scaling", ["1x128", "mx", "row", "128x128"])
def test_hopper_keeps_many_wide_loads_in_flight(scaling, commands):
    """With at most 64 registers, an SM holds 1024 threads, and 64 KiB of their loads."""
    x, out, scale = "memref<?x7168xbf16>", "memref<?x7168xf8E4M3FN>", "memref<?x?xf32>"
    (commands.folder / "source.mlir").write_text(f"""
        func.func @quantize(%x: {x}, %out: {out}, %scale: {scale}) {{
          gemm.quantize "{scaling}" %x : {x} by_rows(%out, %scale : {out}, {scale})
          return
        }}""")
    ptx = commands.compile(commands.folder / "source.mlir", "--target=sm_90a", name="kernel.ptx")
    loads = re.findall(r"ld\.global(\S*)", ptx.read_text())
    assert set(loads) == {".v4.b32"} and len(loads) >= 4
    command = ["ptxas", "-arch=sm_90a", "-v", ptx]
    done = subprocess.run(command, cwd=commands.folder, capture_output=True, text=True, check=True)
    assert " 0 bytes spill stores" in done.stderr
    assert int(re.search(r"Used (\d+) registers", done.stderr)[1]) <= 64

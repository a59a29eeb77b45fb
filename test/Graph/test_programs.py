"""What the callers of a compiled program rely on."""

import ctypes
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from operands import draw
from programs import BUILD, SMALL, Failed, Program, descriptor, optimise, runner

sys.path.insert(0, str(BUILD / "python"))
MODEL = (Path(__file__).parents[2] / "examples/two_layers/model.mlir").read_text()
E4M3 = ml_dtypes.float8_e4m3fn
BAD_INPUT = 1

# The square root is left to the host.
LAYER = """
func.func @layer(%x: tensor<?x512xf8E4M3FN>, %old: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %w = arith.constant dense<0.5> : tensor<32x512xf8E4M3FN>
  %root = math.sqrt %old : tensor<?x32xf32>
  %y = gemm.matmul %x, %w into %root {accumulate}
      : tensor<?x512xf8E4M3FN>, tensor<32x512xf8E4M3FN>, tensor<?x32xf32> -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
func.func @in_place(%x: tensor<?x512xf8E4M3FN>, %old: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %w = arith.constant dense<0.5> : tensor<32x512xf8E4M3FN>
  %y = gemm.matmul %x, %w into %old {accumulate}
      : tensor<?x512xf8E4M3FN>, tensor<32x512xf8E4M3FN>, tensor<?x32xf32> -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}"""
SPLIT = SMALL.replace("tiles", "splitk2")


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    return Program(LAYER, tmp_path_factory.mktemp("layer"), SPLIT)


def layer_operands(rows):
    x = np.random.RandomState(rows).randint(-3, 4, (rows, 512)).astype(E4M3)
    return x, np.full((rows, 32), 9, np.float32), np.float32(x).sum(1, keepdims=True) / 2


@pytest.mark.parametrize("rows", [0, 1, 40])
def test_arguments_keep_their_contents(layer, rows):
    x, old, sums = layer_operands(rows)
    assert np.array_equal(layer("in_place", x, old), sums + old)
    assert (old == 9).all()


def test_a_failure_reaches_the_caller_and_the_program_runs_again(layer):
    x, old, sums = layer_operands(3)
    with pytest.raises(Failed, match=r"<stdin>:5: out has shape \[2, 32\]; allowed") as raised:
        layer("layer", x, old[:2])
    assert raised.value.args[0] == BAD_INPUT
    assert np.array_equal(layer("layer", x, old), sums + old / 3)


def copy(source, target, to_device):
    def buffer(words, is_on_device):
        return (ctypes.c_int64 * 5)(0, ctypes.addressof(words), 2, bits, is_on_device)

    host = source if to_device else target
    bits, on_host = 8 * host.itemsize, descriptor(host)
    pair = (on_host, target) if to_device else (source, on_host)
    runner.tilegemmRunnerCopy(
        b"gfx950", buffer(pair[0], not to_device), buffer(pair[1], to_device), None
    )


def upload(array):
    words = descriptor(array)
    words[0] = words[1] = runner.tilegemmRunnerAllocate(
        b"gfx950", ctypes.c_int64(array.nbytes), None
    )
    copy(array, words, to_device=True)
    return words


def test_device_memory_and_a_stream(tmp_path):
    program = Program(LAYER, tmp_path, f"{SPLIT} memory=device")
    x, old, sums = layer_operands(20)
    operands, stream = [upload(x), upload(old)], ctypes.c_void_p()
    assert (
        ctypes.CDLL(str(BUILD / "lib/libtilegemm_hipemu.so")).hipStreamCreate(ctypes.byref(stream))
        == 0
    )
    addresses = []
    for _ in range(2):
        [words] = program.call("layer", [*operands, stream])
        found = np.zeros_like(old)
        runner.tilegemmRunnerSynchronize(b"gfx950", stream)
        copy((ctypes.c_int64 * 7)(*words), found, to_device=False)
        assert np.array_equal(found, sums + old / 3)
        runner.tilegemmRunnerFree(ctypes.c_void_p(words[0]), stream)
        addresses.append(words[0])
    assert addresses[0] == addresses[1]


NARROW = {
    "f8E4M3FN": E4M3,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "bf16": ml_dtypes.bfloat16,
}


def test_the_host_rounds_as_numpy_does(tmp_path):
    text = "".join(
        f"""func.func @{name}(%x: tensor<?xf32>) -> tensor<?xf32> {{
          %narrow = arith.truncf %x : tensor<?xf32> to tensor<?x{name}>
          %wide = arith.extf %narrow : tensor<?x{name}> to tensor<?xf32>
          return %wide : tensor<?xf32>
        }}\n"""
        for name in NARROW
    )
    program = Program(text, tmp_path)
    # Every tie of every format, with both of its neighbours.
    ties = np.arange(1 << 17, dtype=np.uint32) << 15
    values = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    for name, dtype in NARROW.items():
        x = values[~np.isnan(values)] if name == "f4E2M1FN" else values
        with np.errstate(all="ignore"):
            expected = x.astype(dtype).astype(np.float32)
        found, is_number = program(name, x), ~np.isnan(expected)
        assert np.array_equal(np.isnan(found), ~is_number), name
        assert np.array_equal(found[is_number].view(np.uint32), expected[is_number].view(np.uint32))


@pytest.fixture
def tilegemm():
    return pytest.importorskip("tilegemm", reason="the Python package was not built")


def test_shuffled_weights_and_scales(tilegemm, tmp_path):
    a, b, sb = "tensor<8x128xf8E4M3FN>", "memref<48x128xf8E4M3FN", "memref<48x4xf8E8M0FNU"
    b, sb, out = (
        f"{b}, #gemm.shuffled<tiled16>>",
        f"{sb}, #gemm.shuffled<n32k8>>",
        "tensor<8x48xf32>",
    )
    text = f"""func.func @f(%a: {a}, %b: {b}, %s: {sb}) -> {out} {{
      %empty = tensor.empty() : {out}
      %y = gemm.matmul %a, %b into %empty b_scale <rows = 1, k = 32> (%s : {sb})
          : {a}, {b}, {out} -> {out}
      return %y : {out}
    }}"""
    program = Program(text, tmp_path, SMALL)
    x, w, scale = draw(program.signatures["f"][0])
    shuffled = tilegemm.shuffle_weight(w), tilegemm.shuffle_scale(scale, "n32k8")
    described = [descriptor(plain) for plain in (x, w, scale)]
    for words, stored in zip(described[1:], shuffled, strict=True):
        words[0] = words[1] = stored.ctypes.data
    [words] = program.call("f", described)
    found = np.frombuffer(ctypes.string_at(words[1], 8 * 48 * 4), np.float32).reshape(8, 48)
    expected = np.float64(x) @ (np.float64(w) * np.repeat(np.float64(scale), 32, 1)).T
    np.testing.assert_allclose(found, expected, atol=1e-4)


def objects_in(mlir):
    texts = [re.findall(r'"([^"]*)"', line)[-1] for line in re.findall(r"gpu\.binary .*", mlir)]
    unescape = lambda found: found[1] if found[1] == b"\\" else bytes([int(found[1], 16)])  # noqa: E731
    return [re.sub(rb"\\(\\|..)", unescape, text.encode()) for text in texts]


@pytest.mark.parametrize("target", ["gfx950", "sm_90a"])
def test_the_models_kernels_are_those_of_the_python_calls(tilegemm, target):
    passes = (
        f"--convert-linalg-to-gemm=target={target} --gemm-bufferize --gemm-pipeline=target={target}"
    )
    first, second = objects_in(optimise(MODEL, *passes.split()))
    x, w1, scale1, bias1, w2, scale2 = draw(
        ["4x256xf8E4M3FN", "128x256xf8E4M3FN", "128x1xf32", "128xf32", "4x128xf8E4M3FN", "f32"]
    )
    hidden, region = (
        np.zeros((4, 128), E4M3),
        tilegemm.Kernel(first).manifest["problem"]["epilogue"]["region"],
    )
    options = {"bias": bias1, "epilogue": region, "out": hidden, "target": target}
    assert tilegemm.compile(x, w1, None, scale1, **options).image == first
    assert (
        tilegemm.compile(hidden, w2, None, scale2, out_dtype=np.float32, target=target).image
        == second
    )

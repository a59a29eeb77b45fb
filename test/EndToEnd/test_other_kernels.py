"""Kernels that are no GEMM, from MLIR to a result: a hand-written one, and gemm.quantize."""

from pathlib import Path

import numpy as np
import pytest
import safetensors
from problems import DTYPES
from runtime import Device, Refused

RMS_NORM = Path(__file__).parents[2] / "examples" / "rms_norm.mlir"
QUANTIZE = """
func.func @quantize(%x: memref<?x96xf32>, %out: memref<?x96xf8E5M2>, %scale: memref<?x3xf32>) {
  gemm.quantize "mx" %x : memref<?x96xf32>
      by_rows(%out, %scale : memref<?x96xf8E5M2>, memref<?x3xf32>)
  return
}
"""
STORED = {"BF16": "bf16", "F32": "f32", "F8_E5M2": "e5m2"}


def run(commands, kernel, tensors):
    commands.call("gemm-run", commands.save(tensors), f"--kernel={kernel}", "-o", commands.result)
    return {
        name: np.frombuffer(entry["data"], DTYPES[STORED[entry["dtype"]]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(commands.result.read_bytes())
    }


@pytest.fixture(params=["gfx950", "gfx1250", "sm_90a"])
def compile_for_chip(request, commands):
    def compile_file(source):
        kernel = commands.compile(source, f"--target={request.param}")
        try:
            Device(request.param)
        except Refused as reason:
            pytest.skip(f"compiled, but not run: {reason}")
        return kernel

    return compile_file


def test_rms_norm(commands, compile_for_chip):
    kernel, random = compile_for_chip(RMS_NORM), np.random.default_rng(0)
    for rows, columns in ((7, 1000), (4, 8), (0, 64)):
        x = (random.normal(size=(rows, columns)) * 10.0 ** np.arange(rows)[:, None]).astype(
            DTYPES["bf16"]
        )
        weight = random.normal(size=columns).astype(DTYPES["bf16"])
        wide = x.astype(np.float64)
        expected = (
            wide * weight.astype(np.float64) / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-6)
        )
        out = run(commands, kernel, {"x": x, "weight": weight})["out"]
        np.testing.assert_allclose(
            out.astype(np.float64), expected, rtol=2**-8 * 1.001, strict=True
        )


@pytest.mark.parametrize(
    ("columns", "weights", "message"),
    [
        (64, 32, "weight has shape [32]; allowed: [columns] = [64]"),
        (60, 60, "x has 60 elements on its contiguous axis; allowed: a multiple of 8"),
    ],
)
def test_the_signature_refuses_tensors_that_do_not_fit(commands, columns, weights, message):
    kernel = commands.compile(RMS_NORM, "--target=gfx950")
    x, weight = np.ones((2, columns), DTYPES["bf16"]), np.ones(weights, DTYPES["bf16"])
    assert message in commands.refuse({"x": x, "weight": weight}, f"--kernel={kernel}")


@pytest.mark.parametrize("flag", ["--config=t64x64", "--work-split=split-k", "--layout=nt"])
def test_a_matmuls_flags_are_refused(commands, flag):
    assert "matmul" in commands.refuse(RMS_NORM, "--target=gfx950", flag, tool="gemm-compile")


def test_quantize(commands, compile_for_chip):
    (commands.folder / "quantize.mlir").write_text(QUANTIZE)
    kernel = compile_for_chip(commands.folder / "quantize.mlir")
    x = np.random.default_rng(0).normal(size=(70, 96)).astype(np.float32)
    result = run(commands, kernel, {"x": x})
    scale = abs(x).reshape(70, 3, 32).max(2) / np.float32(57344)
    np.testing.assert_array_equal(result["out_scale"], scale, strict=True)
    assert result["out"].tobytes() == (x / scale.repeat(32, 1)).astype(DTYPES["e5m2"]).tobytes()

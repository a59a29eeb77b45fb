"""Compiles a small kernel with Triton or with MLIR's own AMDGPU passes, and emulates it."""

import re
import struct
import subprocess

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from peers.hip import Device, Launch

LANES = {"gfx950": 64, "gfx1250": 32}
TYPES = {
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "uint8": "u8",
    "int32": "i32",
}
# Every mnemonic that a witness has run, for each target.
EXECUTED = {target: set() for target in LANES}


def without_encoding(mnemonic):
    return re.sub(r"_e(32|64)", "", mnemonic)


def mnemonics_run(report):
    return {without_encoding(row["text"].split()[0]) for row in report["by_address"]}


def compile_kernel(target, function, arrays, constants, waves):
    types = [f"*{TYPES[array.dtype.name]}" for array in arrays] + ["constexpr"] * len(constants)
    # What Triton's launcher would infer from aligned tensors under 2 GiB.
    facts = {(i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(len(arrays))}
    source = (GluonASTSource if function.is_gluon() else ASTSource)(
        function,
        dict(zip(function.arg_names, types, strict=True)),
        dict(zip(function.arg_names[len(arrays) :], constants, strict=True)),
        facts,
    )
    with triton.knobs.amd.scope():
        triton.knobs.amd.use_expert_scheduling = False  # The emulator does not check that mode.
        return triton.compile(
            source,
            GPUTarget("hip", target, LANES[target]),
            {"num_warps": waves, "enable_fp_fusion": True},
        )


def witness(target, function, arrays, constants, needs, programs=1, waves=1):
    """Returns the last array as the kernel leaves it. Each pattern in `needs` must have run."""
    compiled = compile_kernel(target, function, arrays, constants, waves)
    image, name, lds = compiled.asm["hsaco"], compiled.metadata.name, compiled.metadata.shared
    return run(target, image, name, arrays, needs, programs, waves, lds)


def witness_in_mlir(target, source, arrays, needs):
    """The same for one wave of `source`'s function `kernel`, with no pass of TileGEMM's."""
    passes = [
        f"--convert-{step}=chipset={target}" for step in ("arith-to-amdgpu", "amdgpu-to-rocdl")
    ]
    image = source.encode()
    for command in (
        ["mlir-opt", *passes, "--convert-vector-to-llvm", "--convert-to-llvm", "--canonicalize"],
        ["mlir-translate", "--mlir-to-llvmir"],
        ["llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj"],
        ["ld.lld", "-shared", "/dev/stdin", "-o", "-"],
    ):
        image = subprocess.run(command, input=image, stdout=subprocess.PIPE, check=True).stdout
    return run(target, image, "kernel", arrays, needs)


def run(target, image, name, arrays, needs, programs=1, waves=1, lds=0):
    result = np.empty_like(arrays[-1])
    with Device(target) as device:
        pointers = [device.upload(array) for array in arrays]
        # Triton appends two pointers to scratch memory that these kernels do not use.
        arguments = struct.pack(f"<{len(arrays) + 2}Q", *pointers, 0, 0)
        threads = waves * LANES[target]
        device.run(Launch(image, name, arguments, (programs, 1, 1), threads, dynamic_lds=lds))
        device.download(pointers[-1], result)
        report = device.report()
    assert report["checks"]
    assert not report["warnings"]
    executed = mnemonics_run(report)
    EXECUTED[target] |= executed
    for pattern in needs.split():
        assert any(re.match(pattern, name) for name in executed), (pattern, sorted(executed))
    return result

"""Compiles problems through the C API and picks their assembly apart."""

import ctypes
import functools
import json
import os
import re
from collections import Counter
from pathlib import Path

EMIT = {"object": 0, "asm": 1, "mlir": 2, "llvm": 3, "gemm": 4, "tile": 5}

TENSOR = {"type": "f32", "row_block": 0, "k_block": 0}
ROW = {"type": "f32", "row_block": 1, "k_block": 0}
ROW_128 = {"type": "f32", "row_block": 1, "k_block": 128}
BLOCK_128 = {"type": "f32", "row_block": 128, "k_block": 128}
MX = {"type": "e8m0", "row_block": 1, "k_block": 32}
MX_WORDS = MX | {"word_aligned": True}
MX_SHUFFLED = {"gfx950": MX | {"order": "n32k8"}, "gfx1250": MX | {"order": "n32k4"}}


class CompileError(Exception):
    pass


@functools.cache
def library():
    built = Path(os.environ.get("TILEGEMM_BUILD_DIR", "build"), "lib", "libtilegemm_compiler.so")
    loaded = ctypes.CDLL(os.environ.get("TILEGEMM_COMPILER_LIBRARY", str(built)))
    loaded.tilegemmCompileProblem.restype = ctypes.c_void_p
    loaded.tilegemmCompilationError.restype = ctypes.c_char_p
    loaded.tilegemmCompilationData.restype = ctypes.c_void_p
    loaded.tilegemmCompilationSize.restype = ctypes.c_size_t
    return loaded


def problem(a="e4m3", b="e4m3", scales=(TENSOR, TENSOR), order="plain", **fields):
    operands = {"a": {"type": a}, "b": {"type": b, "order": order}}
    for operand, scale in zip(operands.values(), scales, strict=True):
        if scale:
            operand["scale"] = scale
    k = 0 if fields.get("kind") == "k_offsets" else 7168
    return {"n": 4096, "k": k} | operands | fields


def compile_problem(description, target, config="", emit="asm"):
    compiler = library()
    handle = ctypes.c_void_p(
        compiler.tilegemmCompileProblem(
            json.dumps(description).encode(), target.encode(), config.encode(), EMIT[emit]
        )
    )
    try:
        if error := compiler.tilegemmCompilationError(handle):
            raise CompileError(error.decode())
        data = ctypes.string_at(
            compiler.tilegemmCompilationData(handle), compiler.tilegemmCompilationSize(handle)
        )
        return data if emit == "object" else data.decode()
    finally:
        compiler.tilegemmCompilationDestroy(handle)


def is_matrix(instruction):
    return instruction.startswith(("v_mfma", "v_wmma"))


def mnemonics(instructions):
    return Counter(instruction.split()[0] for instruction in instructions)


class Assembly:
    def __init__(self, text):
        self.text = text
        lines = (line.split(";")[0].strip() for line in text.split(".section")[0].splitlines())
        self.lines = [line for line in lines if re.match(r"[a-z]+_\w+\b(?!:)|\.LBB\w+:", line)]
        self.instructions = [line for line in self.lines if not line.endswith(":")]

    def metadata(self, name):
        return int(re.search(rf"\.{name}:\s+(\d+)", self.text).group(1))

    @property
    def kernel_name(self):
        return re.search(r"\.amdhsa_kernel (\S+)", self.text).group(1)

    @functools.cached_property
    def loop(self):
        """The instructions of the smallest loop that holds the first matrix instruction."""
        matrix = next(index for index, line in enumerate(self.lines) if is_matrix(line))
        loops = []
        for end, line in enumerate(self.lines):
            if line.startswith(("s_cbranch", "s_branch")):
                start = self.lines.index(line.split()[-1] + ":")
                if start < matrix < end:
                    loops.append(self.lines[start : end + 1])
        return [line for line in min(loops, key=len) if not line.endswith(":")]

    def per_matrix_instruction(self, counted=lambda instruction: True):
        return sum(map(counted, self.loop)) / sum(map(is_matrix, self.loop))

    @property
    def other_valu(self):
        return self.per_matrix_instruction(lambda op: op.startswith("v_") and not is_matrix(op))

"""A config that spills gives way to the next best, for a problem file and for MLIR alike."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
from commands import BAD_INPUT
from problems import DTYPES
from runtime import BUILD

EXAMPLE = Path(__file__).parents[2] / "examples" / "hand_written_kernel.mlir"
STORE = "tile.buffer_store %sum, %out_rows[%out_own] : vector<4xf32>"
# A vector this long can be indexed only in memory.
STORE_THROUGH_SCRATCH = f"""
    %read_at = arith.index_cast %m : i32 to index
    %write_at = arith.index_cast %out_own : i32 to index
    %long = vector.shuffle %sum, %sum {[0, 1, 2, 3] * 64} : vector<4xf32>, vector<4xf32>
    %blank = arith.constant 0.0 : f32
    %changed = vector.insert %blank, %long[%write_at] : f32 into vector<256xf32>
    %entry = vector.extract %changed[%read_at] : f32 from vector<256xf32>
    tile.buffer_store %entry, %out_rows[%out_own] : f32
"""
# The register estimate does not count an epilogue's inputs. These take 128 in the largest tile.
INPUTS = 8
REGION = "".join(
    [
        f"^bb0(%v0: f32, {', '.join(f'%in{i}: f32' for i in range(INPUTS))}):\n",
        *(f"%v{i + 1} = arith.mulf %v{i}, %in{i} : f32\n" for i in range(INPUTS)),
        f"gemm.yield %v{INPUTS} : f32\n",
    ]
)
CONFIG = re.compile(r"config = #tile.config<.*?>")
KERNEL = re.compile(r"tilegemm_t\d+x\w+")


def compile_source(source, emit):
    """The error, and whether it is a spill."""
    compiler = ctypes.CDLL(str(BUILD / "lib" / "libtilegemm_compiler.so"))
    compiler.tilegemmCompileSource.restype = ctypes.c_void_p
    compiler.tilegemmCompilationError.restype = ctypes.c_char_p
    text = source.encode(), ctypes.c_size_t(len(source))
    done = ctypes.c_void_p(compiler.tilegemmCompileSource(*text, None, b"gfx950", None, None, emit))
    outcome = compiler.tilegemmCompilationError(done), compiler.tilegemmCompilationSpills(done)
    compiler.tilegemmCompilationDestroy(done)
    return outcome


@pytest.mark.parametrize("emit", [0, 1], ids=["object", "assembly"])
def test_a_spill_is_known_by_its_type_and_not_its_words(emit):
    assert compile_source(EXAMPLE.read_text(), emit) == (None, 0)
    error, is_spill = compile_source(
        EXAMPLE.read_text().replace(STORE, STORE_THROUGH_SCRATCH), emit
    )
    assert is_spill, error
    error, is_spill = compile_source("no_op // It spills to 4 bytes of scratch.", emit)
    assert not is_spill and b" bytes of scratch" in error


def test_both_kinds_of_input_pass_over_a_config_that_spills(commands):
    """They may end at different ones, as only the problem file chooses from a menu."""

    def output(source, emit):
        flags = ["--epilogue=region.mlir"] if source == file else []
        commands.call("gemm-compile", source, "--target=gfx950", "--config=w2x4", *flags, emit)
        return commands.stdout

    size = 4096
    tensors = {name: np.zeros((size, 512), DTYPES["e4m3"]) for name in "ab"}
    tensors |= {f"in{i}": np.ones(size, np.float32) for i in range(INPUTS)}
    file, source = commands.save(tensors), commands.folder / "problem.mlir"
    (commands.folder / "region.mlir").write_text(REGION)
    taken = output(file, "--emit=gemm")
    source.write_text(re.sub(f"{CONFIG.pattern}, ", "", taken).replace("<?x", f"<{size}x"))

    commands.call("gemm-opt", source, "--gemm-select-config=target=gfx950 config=w2x4", "-o=first")
    refusal = commands.call("gemm-opt", "first", "--gemm-pipeline=target=gfx950", status=BAD_INPUT)
    assert " spills " in refusal
    for path in file, source:
        kernel = KERNEL.findall(output(path, "--emit=asm"))[0]
        assert "_w2x4_" in kernel and kernel not in refusal

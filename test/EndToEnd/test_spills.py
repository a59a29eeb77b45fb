"""A config that spills gives way to the next best, for a problem file and for MLIR alike."""

import ctypes
import re
from pathlib import Path

import pytest
from problems import SCALINGS, Problem, Spec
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
# The register estimate of each is close to the limit.
TIGHT_REQUESTS = ["t192x128_w2x2", "t128x256_w2x4_streamk", "t256x192_w2x2", "t192x192_w2x2"]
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

    def output(source, config, emit):
        flags = "--target=gfx1250", f"--config={config}", f"--emit={emit}"
        commands.call("gemm-compile", source, *flags)
        return commands.stdout

    rows = 768
    spec = Spec("dense", (rows,), 1024, 2048, SCALINGS["mx"], out="bf16")
    file, source = commands.save(Problem(spec).tensors()), commands.folder / "problem.mlir"
    for request in TIGHT_REQUESTS:
        taken = output(file, request, "gemm")
        source.write_text(CONFIG.sub("", taken).replace("{, ", "{").replace("<?x", f"<{rows}x"))
        commands.call("gemm-opt", source, f"--gemm-select-config=target=gfx1250 config={request}")
        first = CONFIG.findall(commands.stdout)
        if CONFIG.findall(output(source, request, "gemm")) != first:
            assert CONFIG.findall(taken) != first
            for path in file, source:
                assert request.split("_")[0] in KERNEL.findall(output(path, request, "asm"))[0]
            return
    pytest.skip("the first choice spills for none of TIGHT_REQUESTS")

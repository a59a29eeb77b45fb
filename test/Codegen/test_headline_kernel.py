"""The grouped FP8 kernel for 2 groups of 2048 rows, N=4096 and K=7168."""

import json
import resource
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*command):
    """Returns the CPU time, which a busy machine disturbs little."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compile_to(path, emit="object"):
    source = EXAMPLES / "grouped_matmul.mlir"
    return run("gemm-compile", source, "--target=gfx950", f"--emit={emit}", "-o", path)


def test_no_bank_conflicts(tmp_path):
    kernel, problem, report = tmp_path / "kernel", tmp_path / "problem", tmp_path / "report"
    compile_to(kernel)
    # Rows only clip the copies, so a few make every read that 2048 would.
    run(sys.executable, EXAMPLES / "grouped_problem.py", problem, "--tokens", "3")
    flags = [f"--kernel={kernel}", f"--report={report}", "--device=emulator"]
    run("gemm-run", problem, *flags, "-o", tmp_path / "out")
    counted = json.loads(report.read_text())
    assert counted["config"].startswith("t256x256x128")
    assert counted["lds"]["instructions"] > 0
    assert counted["lds"]["conflict_cycles"] == 0


def test_compiles_within_ten_times_llvm_alone(tmp_path):
    text, optimised = tmp_path / "kernel.ll", tmp_path / "kernel.bc"
    compile_to(text, "llvm")
    alone = run("opt", "-O3", text, "-o", optimised)
    alone += run("llc", "-filetype=obj", optimised, "-o", tmp_path / "kernel.o")
    ours = compile_to(tmp_path / "kernel")
    print(f"gemm-compile {ours:.2f} s, opt and llc {alone:.2f} s")
    assert ours <= 10 * alone

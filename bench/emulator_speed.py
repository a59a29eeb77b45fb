"""Measures gemm-run on the emulator, checks on, beside the same product in NumPy's float32."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
N, K = 4096, 7168


def numpy_seconds(rows: int) -> float:
    """The best of three, for two groups."""
    a, b = np.ones((rows, K), np.float32), np.ones((N, K), np.float32)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        a @ b.T
        times.append(time.perf_counter() - start)
    return 2 * min(times)


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx950")
    parser.add_argument("--rows", type=int, nargs="+", default=[205, 2048], help="in each group")
    options = parser.parse_args()
    tools = Path(os.environ.get("TILEGEMM_BUILD_DIR", ROOT / "build")) / "bin"

    runs = []
    with tempfile.TemporaryDirectory() as folder:
        problem, kernel, result = (f"{folder}/{name}" for name in ("problem", "kernel", "result"))
        target = f"--target={options.target}"
        for rows in options.rows:
            maker = [sys.executable, str(ROOT / "examples/grouped_problem.py"), problem]
            subprocess.run([*maker, "--tokens", str(rows), str(rows)], check=True)
            subprocess.run([tools / "gemm-compile", problem, target, "-o", kernel], check=True)
            run = [str(tools / "gemm-run"), problem, target, "--device=emulator", "-o", result]
            seconds, peak = measure([*run, f"--kernel={kernel}"])
            tensors = (os.path.getsize(problem) + os.path.getsize(result)) / 2**20
            runs.append((rows, seconds, peak, tensors))

    # NumPy runs last, since a child's peak memory starts from its parent's.
    print("| Rows | Emulator (s) | NumPy (s) | Ratio | Peak memory (MiB) | Tensors (MiB) |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: |")
    for rows, seconds, peak, tensors in runs:
        host = numpy_seconds(rows)
        times = f"{seconds:.2f} | {host:.2f} | {seconds / host:.1f}"
        print(f"| 2 x {rows} | {times} | {peak:.0f} | {tensors:.0f} |")


if __name__ == "__main__":
    main()

"""Times gemm-opt on a module of 5 products, and on one of 100 that have those 5 shapes.

    python bench/compile_time.py [--target=gfx950] [--pipeline=gemm-host-pipeline]

The times are the least processor time of some runs, since other jobs disturb that least.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[1] / "build"))
# N and K of DeepSeek-V3's dense layers.
SHAPES = ((2112, 7168), (24576, 1536), (7168, 16384), (4096, 7168), (7168, 2048))
ROWS = 4096
MOST_RATIO = 1.5


def product(index: int) -> tuple[list[str], str, str]:
    """The arguments, ops and result type of one scaled product, as a front end writes it."""
    n, k = SHAPES[index % len(SHAPES)]
    a, b = f"tensor<{ROWS}x{k}xf8E4M3FN>", f"tensor<{n}x{k}xf8E4M3FN>"
    wide, out = f"tensor<{ROWS}x{n}xf32>", f"tensor<{ROWS}x{n}xbf16>"
    ops = f"""
  %empty{index} = tensor.empty() : {wide}
  %zeros{index} = linalg.fill ins(%zero : f32) outs(%empty{index} : {wide}) -> {wide}
  %sum{index} = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a{index}, %b{index} : {a}, {b}) outs(%zeros{index} : {wide}) -> {wide}
  %scales{index} = linalg.broadcast ins(%s{index} : tensor<f32>) outs(%empty{index} : {wide})
      dimensions = [0, 1]
  %scaled{index} = arith.mulf %sum{index}, %scales{index} : {wide}
  %out{index} = arith.truncf %scaled{index} : {wide} to {out}"""
    return [f"%a{index}: {a}", f"%b{index}: {b}", f"%s{index}: tensor<f32>"], ops, out


def module(count: int) -> str:
    arguments, ops, types = zip(*map(product, range(count)), strict=True)
    results = ", ".join(f"%out{index}" for index in range(count))
    return f"""
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
func.func @model({", ".join(", ".join(own) for own in arguments)}) -> ({", ".join(types)}) {{
  %zero = arith.constant 0.0 : f32{"".join(ops)}
  return {results} : {", ".join(types)}
}}"""


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_once(text: str, passes: list[str]) -> float:
    start = processor_seconds()
    command = [str(BUILD / "bin" / "gemm-opt"), *passes]
    subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.DEVNULL)
    return processor_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx950")
    parser.add_argument(
        "--pipeline", choices=("gemm-host-pipeline", "gemm-pipeline"), default="gemm-host-pipeline"
    )
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    names = ["convert-linalg-to-gemm"] * (options.pipeline == "gemm-pipeline") + [options.pipeline]
    passes = [f"--{name}=target={options.target}" for name in names]
    few, many = (
        min(time_once(module(count), passes) for _ in range(options.runs))
        for count in (len(SHAPES), 100)
    )
    print(f"5 products: {few:.2f} s; 100 products: {many:.2f} s; ratio {many / few:.2f} (measured)")
    if many > MOST_RATIO * few:
        raise SystemExit(f"the ratio is above {MOST_RATIO}")


if __name__ == "__main__":
    main()

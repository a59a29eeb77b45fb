"""Times FP8 training on an H100, after checking each result against f32.

`gradients` adds six grouped weight gradients into f32, as DeepGEMM does if it is installed. `layer`
runs forward and backward through an expert layer of Qwen3-30B-A3B. Ours quantises its BF16 weights
in each step. The rivals stay in BF16, and use torch._grouped_mm under torch.compile.
"""

import argparse
import functools
import importlib.util
import statistics

import torch

from h100.timing import time_in_turns
from h100.training import (
    GRADIENTS,
    GradientInputs,
    LayerInputs,
    Run,
    tuned_layer,
    usual_layer,
)
from tilegemm import training

OURS = "TileGEMM"
MAX_GRADIENT_ERROR = 1e-3
# Rounding to E4M3 gives about 0.07. One lost route gives over 0.2.
MAX_LAYER_ERROR = 0.1
REPEATS = 5


def check(inputs: GradientInputs | LayerInputs, runs: dict[str, Run], most: float) -> None:
    for name, run in runs.items():
        if not (error := inputs.error_of(run)) < most:
            raise SystemExit(f"{name} errs by {error}; allowed: {most}")


def print_kernels(run: Run) -> None:
    """In launch order. A kernel that starts early is timed from the end of the one before it."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(REPEATS):
            run()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() or () if event.device_type.name == "CUDA"]
    kernels.sort(key=lambda event: event.time_range.end)
    count = len(kernels) // REPEATS
    for before, kernel in zip(kernels[-count - 1 :], kernels[-count:], strict=False):
        start = max(before.time_range.end, kernel.time_range.start)
        print(f"    {kernel.time_range.end - start:8.1f}  {kernel.name[:100]}")


def time_gradients() -> None:
    ratios = []
    for shape in GRADIENTS:
        inputs = GradientInputs(shape)
        runs = {OURS: inputs.ours()}
        if importlib.util.find_spec("deep_gemm"):
            runs["DeepGEMM"] = inputs.deep_gemm()
        check(inputs, runs, MAX_GRADIENT_ERROR)
        us = time_in_turns(runs, REPEATS, is_eager=True)
        print(shape.name, ", ".join(f"{name} {each:.0f} us" for name, each in us.items()))
        if "DeepGEMM" in us:
            ratios.append(us["DeepGEMM"] / us[OURS])
    if ratios:
        print(f"DeepGEMM's time over ours: {statistics.geometric_mean(ratios):.3f}")


def time_layer(recipe: str, profiles: bool) -> None:
    inputs = LayerInputs()
    runs = {
        OURS: inputs.step(functools.partial(training.experts, recipe=recipe)),  # type: ignore[arg-type]
        "BF16, usual": inputs.step(torch.compile(usual_layer, fullgraph=True)),
        "BF16, tuned": inputs.step(torch.compile(tuned_layer, fullgraph=True)),
    }
    check(inputs, runs, MAX_LAYER_ERROR)
    us = time_in_turns(runs, REPEATS, is_eager=True)
    for name, run in runs.items():
        print(f"{name}: {us[name]:.0f} us, which is {us[name] / us[OURS]:.3f} times ours")
        if profiles:
            print_kernels(run)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=("gradients", "layer"))
    parser.add_argument("--recipe", choices=("128x128", "mx"), default="128x128")
    parser.add_argument("--profile", action="store_true", help="also time the layer's kernels")
    options = parser.parse_args()
    if options.only != "layer":
        time_gradients()
    if options.only != "gradients":
        time_layer(options.recipe, options.profile)


if __name__ == "__main__":
    main()

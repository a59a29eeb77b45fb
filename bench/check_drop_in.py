"""Checks the drop-in calls against DeepGEMM's own, on the block-scaled sm_90a workloads."""

import importlib
import sys

import torch

from h100.problems import error_of, make_inputs, read_workloads, valid_rows
from h100.rivals import call_deep_gemm

# One step of BF16.
MAX_DIFFERENCE = 2**-7


def main() -> None:
    modules = [importlib.import_module(name) for name in ("deep_gemm", "tilegemm.compat.deep_gemm")]
    torch.manual_seed(0)
    for work in read_workloads():
        if work.scaling != "f32_1x128_128x128":
            continue
        tensors = make_inputs(work)
        theirs, ours = (
            call_deep_gemm(module, work, {**tensors, "out": tensors["out"].clone()})
            for module in modules
        )
        expected = valid_rows(work, theirs).float()
        difference = error_of(work, ours, expected)
        same = float((valid_rows(work, ours) == expected).float().mean())
        print(f"{work.name}: {same:.3%} equal; the largest difference is {difference:.2g}")
        if not difference <= MAX_DIFFERENCE:
            sys.exit(f"the difference is {difference}; allowed: at most {MAX_DIFFERENCE}")


if __name__ == "__main__":
    main()

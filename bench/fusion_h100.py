"""Times what an epilogue or a gather adds to a block-scaled product on a CUDA GPU."""

import argparse
import functools
import sys
from typing import Any

import torch

import tilegemm
from h100.problems import BLOCK, Tensors, Workload, reference
from h100.timing import input_sets, time_launches

SWIGLU = {"activation": "silu"}
TO_FP8 = {"out_scaling": "1x128"}
VARIANTS: dict[str, dict[str, Any]] = {
    "Plain": {},
    "SwiGLU": SWIGLU,
    "SwiGLU, FP8 result": SWIGLU | TO_FP8,
    "SwiGLU, interleaved, FP8 result": SWIGLU | TO_FP8 | {"gate_up_order": "interleaved"},
    "Gathered `a`": {"a_rows": None},
}
# E4M3 rounds by up to 2^-4 of a value.
MAX_ERROR = 0.07


def launch(options: dict[str, Any], tensors: Tensors) -> Any:
    operands: dict[str, Any] = {name: tensors[name] for name in ("a", "b", "a_scale", "b_scale")}
    return tilegemm.matmul(**operands, **options)


def expected_of(product: torch.Tensor, options: dict[str, Any]) -> torch.Tensor:
    if "a_rows" in options:
        return product[options["a_rows"]]
    if "activation" not in options:
        return product
    is_interleaved = "gate_up_order" in options
    gate, up = (product[:, 0::2], product[:, 1::2]) if is_interleaved else product.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def error_of(found: Any, expected: torch.Tensor) -> float:
    """The largest error, as a share of the element's magnitude plus the typical one."""
    if isinstance(found, tuple):
        data, scale = found
        found = data.float() * scale.repeat_interleave(BLOCK, -1)[:, : data.shape[-1]]
    typical = expected.square().mean().sqrt()
    return float(((found - expected).abs() / (expected.abs() + typical)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shape", nargs=3, type=int, default=(8192, 4096, 7168), metavar=("M", "N", "K")
    )
    work = Workload("fusion", "dense", "f32_1x128_128x128", 1, *parser.parse_args().shape)
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU")

    torch.manual_seed(0)
    sets = input_sets(work)
    product = reference(work, sets[0])
    gather = {"a_rows": torch.randperm(work.m, dtype=torch.int32, device="cuda")}
    variants = {name: gather if "a_rows" in each else each for name, each in VARIANTS.items()}
    for name, options in variants.items():
        error = error_of(launch(options, sets[0]), expected_of(product, options))
        if not error < MAX_ERROR:
            sys.exit(f"{name}: the error is {error}; allowed: below {MAX_ERROR}")

    launches = {name: functools.partial(launch, options) for name, options in variants.items()}
    times = time_launches(work, dict(launches), sets)
    print(f"{torch.cuda.get_device_name()}\n\n| Product | µs | Over plain |\n| --- | ---: | ---: |")
    for name, us in times.items():
        print(f"| {name} | {us:.1f} | {us / times['Plain']:.2f} |")


if __name__ == "__main__":
    main()

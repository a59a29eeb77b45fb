"""The fused draws of test_properties.py, through the installed package on a CUDA GPU.

A draw's number is its seed. It needs torch, and no build folder. For 1,000 draws in 16 processes:

    seq 0 15 | xargs -P16 -I{} python test/EndToEnd/gpu_properties.py --seeds=0:1000 --share={}/16
"""

import argparse
import random
import traceback
import warnings

import numpy as np
import torch
from draws import draw_config, draw_fused

import tilegemm

CONFIG_ATTEMPTS = 100


def bytes_under(array):
    """All from its first element to its last, gaps included."""
    span = sum((extent - 1) * step for extent, step in zip(array.shape, array.strides, strict=True))
    words = array.view(f"u{array.itemsize}")
    start = np.lib.stride_tricks.as_strided(words, (1,), (array.itemsize,)).view(np.uint8)
    return np.lib.stride_tricks.as_strided(start, (span + array.itemsize,), (1,))


def to_torch(array, device):
    """A copy with the same strides, gaps and alignment, and the bytes that it lies in."""
    dtype = getattr(torch, array.dtype.name)
    if array.size == 0:
        return torch.empty(array.shape, dtype=dtype, device=device), None
    stored, offset = bytes_under(array), array.ctypes.data % 16
    memory = torch.empty(offset + stored.size, dtype=torch.uint8, device=device)[offset:]
    memory.copy_(torch.from_numpy(stored.copy()))
    steps = [step // array.itemsize for step in array.strides]
    return memory.view(dtype).as_strided(array.shape, steps), memory


def call(function, arrays, device, **options):
    """Calls `matmul` or one of its kin on copies of the arrays, and copies the results back."""
    copies = {name: to_torch(array, device) for name, array in arrays.items()}
    tensors = {name: tensor for name, (tensor, _) in copies.items()}
    if inputs := {name: tensors.pop(name) for name in arrays if name.startswith("in")}:
        options["inputs"] = inputs
    if "out_scale" in tensors:
        tensors["out"] = tensors["out"], tensors.pop("out_scale")
    function(
        **tensors, **{name: value for name, value in options.items() if value not in (None, "")}
    )
    for name in arrays.keys() & {"out", "out_scale"}:
        if (memory := copies[name][1]) is not None:
            bytes_under(arrays[name])[...] = memory.cpu().numpy()


def choose_config(rng, is_legal, options, is_forced):
    """A tile may not suit the problem, but the problem itself is never refused."""
    for _ in range(CONFIG_ATTEMPTS * is_forced):
        forced = {"config": draw_config(rng, options["target"]), "work_split": None}
        if is_legal(forced := options | forced | {"max_workgroups": None}):
            return forced
    return options if is_legal(options) else options | {"config": None}


def check_draw(seed, device="cuda", target="sm_90a", only_compiles=False):
    rng = random.Random(f"fused {seed}")
    problem, tensors, options = draw_fused(rng, target, shuffles=False)
    del options["orders"]
    spec, fused = problem.spec, problem.fusion.options()
    options |= {"layout": spec.layout, "accumulate": spec.accumulate, "target": target}
    options["max_workgroups"] = options.get("max_workgroups") or None

    def is_legal(tried):
        try:
            # A forced config may also be refused because it spills.
            call(tilegemm.compile, tensors, device, **fused, **tried)
        except ValueError:
            return False
        return True

    options = choose_config(rng, is_legal, options, seed % 3 == 0)
    try:
        if only_compiles:
            return call(tilegemm.compile, tensors, device, **fused, **options)
        problem.check(
            lambda x, **given: call(tilegemm.matmul, x, device, **given), tensors, **options
        )
    except Exception as error:
        strides = {name: tensor.strides for name, tensor in tensors.items()}
        error.add_note(f"seed {seed}\n{spec}\n{problem.fusion}\n{options}\n{strides}")
        raise


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", default="0:1000", metavar="FIRST:END")
    parser.add_argument(
        "--share", default="0/1", metavar="I/N", help="every Nth seed, from the Ith"
    )
    parser.add_argument("--count", type=int, help="stop after this many draws")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument(
        "--only-compile", action="store_true", help="with --device=cpu, needs no GPU"
    )
    options = parser.parse_args()
    share, shares = map(int, options.share.split("/"))
    seeds = range(*map(int, options.seeds.split(":")))[share::shares][: options.count]
    warnings.simplefilter("ignore", tilegemm.CallWarning)
    warnings.simplefilter("error", tilegemm.CopyWarning)
    torch.set_num_threads(1)
    failed = []
    for seed in seeds:
        try:
            check_draw(seed, options.device, options.target, options.only_compile)
        except Exception as error:
            failed.append(seed)
            print(*traceback.format_exception_only(error), flush=True)
            if "CUDA" in str(error) or isinstance(error, tilegemm.KernelFault):
                print(f"stopped after seed {seed}, as a fault leaves the GPU's context unusable")
                return 1
    verb = "compiled" if options.only_compile else "passed"
    print(
        f"{len(seeds) - len(failed)} of {len(seeds)} draws {verb}",
        *failed and ["; failed:", *failed],
    )
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())

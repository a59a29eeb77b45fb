"""Problem files with NumPy's results, and the kernels and the tuning file for them."""

import json
import pickle

import safetensors.numpy
from build_tree import manifest_of, run
from problems import Problem, shuffle_scale, tile_weights

import tilegemm

from . import cases

AMD_TARGETS = ("gfx950", "gfx1250")


def flags_of(problem):
    return ["--accumulate"] if cases.PROBLEMS[problem].accumulate else []


def compile_problem(folder, problem, target, *flags, **options):
    file = folder / f"problems/{problem}.safetensors"
    return run("gemm-compile", file, *flags_of(problem), f"--target={target}", *flags, **options)


def save_problem(folder, name):
    problem = Problem(cases.PROBLEMS[name], seed=1)
    tensors, metadata = problem.tensors(), {"layout": problem.spec.layout}
    if order := cases.SHUFFLED.get(name):
        tensors["b"] = tile_weights(tensors["b"])
        tensors["b_scale"] = shuffle_scale(tensors["b_scale"], order)
        metadata |= {"b.order": "tiled16", "b_scale.order": order}
    safetensors.numpy.save_file(tensors, folder / f"{name}.safetensors", metadata)
    safetensors.numpy.save_file(
        {"out": problem.expected()}, folder / f"{name}.expected.safetensors"
    )


def save_kernel(folder, target, problem, request):
    compile_problem(folder, problem, target, f"--config={request}", "-o", folder / "kernel")
    config = manifest_of(folder / "kernel")["config"]
    name = f"kernels/{target}/{problem}.{config}.{'hsaco' if target in AMD_TARGETS else 'ptx'}"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / "kernel").rename(folder / name)
    return {"name": name, "target": target, "problem": problem, "config": config}


def save_group_table(folder, target):
    flags = [f"--target={target}", "--config=t16x16x128_w1x1_b2_tiles_c1x1"]
    kernel = folder / f"kernels/{target}/group_table.hsaco"
    run("gemm-compile", "-", *flags, "-o", kernel, input=cases.GROUP_TABLE)


def save_pickle(folder, kernel):
    (folder / "kernel.pickle").write_bytes(pickle.dumps(tilegemm.load(folder / kernel["name"])))
    return {"name": "kernel.pickle", "problem": kernel["problem"]}


def tune(folder):
    workloads, tuning = folder / "workloads.csv", folder / "tuning.json"
    workloads.write_text(cases.WORKLOADS)
    flags = ["--device=emulator", "--as-stored", "--tune", "--candidates=2", "--work-split=tiles"]
    flags += [f"--config={cases.TUNED_TILE}", f"--tuning-file={tuning}", f"--json={folder}/times"]
    for target in AMD_TARGETS:
        run("gemm-bench", workloads, f"--target={target}", *flags)
        for row in json.loads((folder / "times").read_text()):
            name, config = row["name"], row["config"]
            yield {"name": f"{target}/{name}", "target": target, "problem": name, "config": config}
    (folder / "times").unlink()


def record(folder):
    (folder / "problems").mkdir()
    for name in cases.PROBLEMS:
        save_problem(folder / "problems", name)
    kernels = [
        save_kernel(folder, target, *case)
        for target, listed in cases.KERNELS.items()
        for case in listed
    ]
    for target in AMD_TARGETS:
        save_group_table(folder, target)
    return {
        "problems": {name: flags_of(name) for name in cases.PROBLEMS},
        "kernels": kernels,
        "pickles": [save_pickle(folder, next(k for k in kernels if k["problem"] == "ragged"))],
        "tuned": list(tune(folder)),
    }

"""The names that scripts and builds use: flags, passes, variables, files and symbols."""

import json
import re
import tempfile
from pathlib import Path

from build_tree import BUILD, cmake_cache, exported_symbols, field_paths, run

from .mlir import SOURCE, dump_pipeline, released_ops

# Each tool with the least that it needs. Its input does not exist.
TOOLS = {"gemm-run": "missing -o out", "gemm-compile": "missing -o out", "gemm-bench": "missing"}
TARGETS = ["gfx950", "gfx1250", "sm_90a"]
# In this order, `settings` never pairs `walk` with sm_90a, which refuses it.
SPLITS = ["auto", "walk", "tiles", "split-k", "stream-k", "stream-k-atomic"]
# The values of flags whose help lists none. Any other takes 16, as a number or a file's name.
VALUES = {
    "--target": TARGETS,
    "--work-split": SPLITS,
    "--config": ["t128x128"],
    "--tensor": ["b=file:name"],
    "--weights": ["file:layer"],
    "--experts": ["1", "0:2"],
}
NEEDS = {
    "--checkpoint": "--weights=layer",
    "--experts": "--weights=file:layer",
    "--tuning-file": "--tune",
    "--candidates": "--tune",
}
PASS_VALUES = {
    "target": TARGETS,
    "work-split": SPLITS,
    "config": ["t128x128"],
    "format": ["object", "asm", "llvm"],
}

EMULATOR_OPTIONS = ("TARGET", "SEED", "THREADS", "CHECKS", "DISPUTED", "SIMD", "LIMIT", "LOG")
# With the flags under which gemm-run reads each.
VARIABLES = {
    "TILEGEMM_TUNING_FILE": ["--device=emulator"],
    "TILEGEMM_COMPILER_LIBRARY": ["--device=emulator"],
    "TILEGEMM_EMULATOR_LIBRARY": ["--device=emulator"],
    "TILEGEMM_HIP_LIBRARY": ["--device=gpu", "--target=gfx950"],
    "TILEGEMM_CUDA_LIBRARY": ["--device=gpu", "--target=sm_90a"],
    **{f"TILEGEMM_EMU_{name}": ["--device=emulator"] for name in EMULATOR_OPTIONS},
}
CACHE_VARIABLES = {
    "TILEGEMM_CACHE_DIR": "",
    "XDG_CACHE_HOME": "tilegemm",
    "HOME": ".cache/tilegemm",
}
GPU_VARIABLES = ["TILEGEMM_CUDA_OVERLAP", "ROCM_PATH"]


def commands(tool):
    """One command line for each spelling of each flag, and for each of its choices."""
    usage = run(tool, "--help")
    for spellings, kind in re.findall(
        r"^  (-\S+)(?: (TEXT\S*|[A-Z\[]{2}\S*))?", usage, re.MULTILINE
    ):
        for flag in spellings.split(","):
            choices = re.search(r"\{(.*)\}", kind)
            values = choices[1].split(",") if choices else VALUES.get(flag, ["16"])
            base = "missing" if flag in ("-o", "--output") else TOOLS[tool]
            for value in values if kind else [""]:
                yield " ".join(filter(None, [tool, base, NEEDS.get(flag), flag, value]))


def passes():
    """Each pass and pipeline that stock mlir-opt lacks, with the names of its options."""

    def listed(tool):
        usage = run(tool, "--help")
        entries = re.findall(r"^ {6}--(\S+).*\n((?: {8}.*\n)*)", usage, re.MULTILINE)
        return {name: re.findall(r"^ {8}--([\w-]+)", rest, re.MULTILINE) for name, rest in entries}

    upstream = listed("mlir-opt")
    return {name: options for name, options in listed("gemm-opt").items() if name not in upstream}


def settings(options):
    """As few strings of options as give each option each of its values."""
    turns = max((len(PASS_VALUES[option]) for option in options), default=1)
    for turn in range(turns):
        yield " ".join(f"{o}={PASS_VALUES[o][turn % len(PASS_VALUES[o])]}" for o in options)


def pass_lists():
    flags, pipelines = [], []
    for name, options in passes().items():
        texts = list(settings(options))
        flags += [f"--{name}={text}" if text else f"--{name}" for text in texts]
        call = f"{name}{{{texts[0]}}}" if options else name
        nested = re.search(rf"gpu\.module\(\s*{name}\b", dump_pipeline(f"--{name}"))
        pipelines.append(f"gpu.module({call})" if nested else call)
    return {"pass flags": flags, "pass pipelines": pipelines}


def json_fields(folder):
    with tempfile.TemporaryDirectory() as scratch:
        problem, workloads = folder / "problems/dense.safetensors", folder / "workloads.csv"
        run("gemm-run", problem, "--target=gfx950", "--report=report", cwd=scratch)
        flags = ["--target=gfx950", "--device=emulator", "--tune", "--candidates=2", "--json=times"]
        run("gemm-bench", workloads, *flags, cwd=scratch)
        report, times = (json.loads(Path(scratch, n).read_text()) for n in ("report", "times"))
    # Under these, the keys are data: the instructions that ran, and the configs that were tried.
    data = re.compile(r"(by_mnemonic|by_class|candidates)\.")
    report, times = (
        sorted(p for p in field_paths(v) if not data.search(p)) for v in (report, times)
    )
    return {"report fields": report, "gemm-bench fields": times}


def installed(prefix):
    """Static libraries are reached through their CMake targets, and .inc files through headers."""
    files = [*prefix.glob("bin/*"), *prefix.glob("lib*/*.so")]
    files += [*prefix.glob("include/**/*.h"), *prefix.glob("include/**/*.td")]
    return sorted(re.sub(r"^lib\w*", "lib*", str(file.relative_to(prefix))) for file in files)


def c_symbols():
    return {
        library.name: sorted(s for s in exported_symbols(library) if not s.startswith("_"))
        for library in sorted(BUILD.glob("lib/*.so"))
    }


def build_names(prefix):
    package = "".join(file.read_text() for file in prefix.glob("lib*/cmake/TileGEMM/*.cmake"))
    usage = run(SOURCE / "dev", "help")
    return {
        "version": cmake_cache()["CMAKE_PROJECT_VERSION"].rpartition(".")[0],
        "CMake targets": sorted(re.findall(r"add_library\(TileGEMM::(\w+)", package)),
        "CMake options": re.findall(r"option\((\w+)", (SOURCE / "CMakeLists.txt").read_text()),
        "./dev": re.findall(r"^  (\w+)", usage, re.MULTILINE),
    }


def record(folder, prefix):
    return {
        **build_names(prefix),
        "installed": installed(prefix),
        "symbols": c_symbols(),
        "commands": [command for tool in TOOLS for command in commands(tool)],
        **pass_lists(),
        "ops": released_ops(prefix),
        "variables that refuse": VARIABLES,
        "variables of the cache": CACHE_VARIABLES,
        "variables of a GPU": GPU_VARIABLES,
        **json_fields(folder),
    }

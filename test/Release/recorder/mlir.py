"""MLIR text from every point of the pipeline, and the passes that are left to run on it."""

import re
from pathlib import Path

from build_tree import attempt, cmake_cache, ops_in, run

from . import cases
from .products import compile_problem

SOURCE = Path(cmake_cache()["CMAKE_HOME_DIRECTORY"])
# Between them, the release's round-trip tests spell each op with its optional parts.
OP_SAMPLES = {
    "gemm": "test/Dialect/Gemm/ops.mlir",
    "tile": "test/Dialect/Tile/ops.mlir",
    "hopper": "test/Hopper/ops.mlir",
}
# The text after these is large, and of a form that `--emit` or a nearby pass stores too.
REPEATS = ("--tile-tidy", "--tile-interleave", "--convert-tile-to", "--gemm-check-resources")
STAGES = ("configure", "tile", "lower", "serialize")


def released_ops(prefix):
    text = "".join(file.read_text() for file in prefix.glob("include/**/*Ops.h.inc"))
    return sorted(set(re.findall(r'StringLiteral\("((?:gemm|tile)\.\w+)"\)', text)))


def dump_pipeline(flag):
    return attempt("gemm-opt", flag, "--dump-pass-pipeline", input="").stderr


def pass_flags(target, config):
    """`--gemm-pipeline`, spelled as single passes."""
    dump = dump_pipeline(f"--gemm-pipeline=target={target} config={config}")
    passes = re.findall(r"^ +([a-z-]+)(?:\{(.*)\})?,?$", dump, re.MULTILINE)
    return [f"--{name}={options}" if options else f"--{name}" for name, options in passes]


def without_config(folder, target, problem):
    text = compile_problem(folder, problem, target, "--emit=gemm")
    bare = re.sub(r"config = #tile.config<.*?>(, )?", "", text).replace(", }", "}")
    return run("gemm-opt", input=bare)


def save(folder, name, text, **entry):
    path = folder / f"mlir/{name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{path}.mlir").write_text(text)
    Path(f"{path}.generic.mlir").write_text(run("gemm-opt", "--mlir-print-op-generic", input=text))
    return {"name": f"mlir/{name}", **entry}


def between_passes(folder, target, points):
    """The text after so many passes. Each point takes the next of the target's kernels."""
    kernels = cases.KERNELS[target]
    for turn, done in enumerate(points):
        problem, config = kernels[turn % len(kernels)]
        passes = pass_flags(target, config)
        if done > len(passes):
            return
        if passes[done - 1].startswith(REPEATS):
            continue
        text = run("gemm-opt", *passes[:done], input=without_config(folder, target, problem))
        name = f"{target}/{done:02}.{problem}.after-{passes[done - 1][2:].split('=')[0]}"
        yield save(folder, name, text, target=target, problem=problem, passes=passes[done:])


def between_stages(folder, target):
    """What `gemm-compile --emit` writes, to be finished by the named pipelines."""
    for done, emit in enumerate(("gemm", "tile", "mlir"), start=1):
        problem, config = cases.EMITTED.get((target, emit), cases.KERNELS[target][done])
        text = compile_problem(folder, problem, target, f"--config={config}", f"--emit={emit}")
        passes = [f"--gemm-{stage}-pipeline=target={target}" for stage in STAGES[done:]]
        facts = {"target": target, "problem": problem, "passes": passes}
        takes = attempt("gemm-compile", "-", f"--target={target}", "--emit=asm", input=text)
        name = f"{target}/emit-{emit}.{problem}"
        yield save(folder, name, text, **facts, compiles=takes.returncode == 0)


def unconfigured(folder):
    """Each problem once, on a target that has a kernel for it."""
    pairs = [(target, problem) for target, listed in cases.KERNELS.items() for problem, _ in listed]
    for turn, problem in enumerate(cases.PROBLEMS):
        if targets := [target for target, name in pairs if name == problem]:
            target = targets[turn % min(2, len(targets))]
            text = without_config(folder, target, problem)
            yield save(
                folder, f"gemm/{problem}", text, target=target, problem=problem, compiles=True
            )


def whole_pipelines(folder):
    for target, listed in cases.KERNELS.items():
        problem, config = listed[0]
        text, passes = without_config(folder, target, problem), pass_flags(target, config)
        name = f"{target}/00.{problem}"
        yield save(folder, name, text, target=target, problem=problem, passes=passes)


def written_by_hand(folder):
    text = (SOURCE / "examples/hand_written_kernel.mlir").read_text()
    facts = {"target": "gfx950", "problem": "by_hand", "passes": ["--gemm-pipeline=target=gfx950"]}
    yield save(folder, "hand_written_kernel", text, **facts, compiles=True)
    for name, path in OP_SAMPLES.items():
        yield save(folder, f"ops/{name}", run("gemm-opt", SOURCE / path))


def mark_new_ops(folder, entries, ops):
    """Marks the few files that hold every op between them."""
    missing = set(ops)
    for entry in entries:
        found = ops_in((folder / f"{entry['name']}.generic.mlir").read_text())
        if found & missing:
            entry["adds_ops"] = True
        missing -= found
    assert not missing, f"no stored MLIR holds {missing}"


def record(folder, prefix):
    entries = [*written_by_hand(folder), *unconfigured(folder), *whole_pipelines(folder)]
    # The AMD chips have the same passes, so they take turns.
    turns = {"gfx950": range(1, 99, 2), "gfx1250": range(2, 99, 2), "sm_90a": range(1, 99)}
    for target, points in turns.items():
        entries += [*between_passes(folder, target, points), *between_stages(folder, target)]
    mark_new_ops(folder, entries, released_ops(prefix))
    return entries

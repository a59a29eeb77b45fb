"""Runs the programs of the build in TILEGEMM_BUILD_DIR, for the tests and for the recorder."""

import json
import os
import re
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
BAD_INPUT = 1


def attempt(program, *arguments, env=None, **options):
    """`env` adds to the environment. A program of the build is preferred to one on the PATH."""
    path = BUILD / "bin" / program
    return subprocess.run(
        [path if path.exists() else program, *arguments],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        errors="replace",
        timeout=900,
        **options,
    )


def run(*command, **options):
    """Standard output. Standard error may hold warnings, as about a kernel that is out of date."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"
    return done.stdout


def cmake_cache():
    text = (BUILD / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))


def exported_symbols(library):
    table = run("llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", library)
    return {symbol.split("@")[0] for symbol in table.split()}


def ops_in(generic_mlir):
    return set(re.findall(r'"((?:gemm|tile)\.\w+)"\(', generic_mlir))


def manifest_of(kernel):
    """Read as docs/runtime.md and docs/hopper.md tell a launcher to, without our libraries."""
    contents = kernel.read_bytes()
    if not contents.startswith(b"\x7fELF"):
        return json.loads(contents.splitlines()[0].removeprefix(b"// tilegemm.manifest "))
    section = run("llvm-objcopy", "--dump-section=.tilegemm.manifest=-", kernel, os.devnull)
    return json.loads(section.rstrip("\0"))


def field_paths(value, prefix=""):
    """The path of every field in a JSON value, such as `arguments.offset`."""
    if isinstance(value, list):
        return {path for entry in value for path in field_paths(entry, prefix)}
    if not isinstance(value, dict):
        return set()
    nested = (field_paths(entry, f"{prefix}{name}.") for name, entry in value.items())
    return {prefix + name for name in value}.union(*nested)

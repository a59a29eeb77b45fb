"""Every example in the op reference parses, and those of the gemm dialect verify too."""

import bisect
import itertools
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
UNKNOWN = "none"
MISMATCH = r"use of value '(%\w+)' expects different type than prior uses: '(.*)' vs 'none'"


def examples(page):
    blocks = re.findall(r"```mlir\n(.*?)```", (REFERENCE / page).read_text(), re.DOTALL)
    return [textwrap.dedent(block) for block in blocks]


def wrapped(example, types):
    """An example of ops becomes a function of the values that it uses and does not define."""
    if example.startswith(("#", "!", "memref<")):
        lines = re.split(r"\n(?=\S)", example.strip())
        return "\n".join(f"module attributes {{test.example = {line}\n}} {{}}" for line in lines)
    arguments = ", ".join(f"{name}: {type}" for name, type in types.items())
    return f"func.func @example({arguments}) {{\n{example}\nreturn\n}}"


def errors_of(texts, *flags):
    """For each text, its first error or None."""
    command = ["gemm-opt", "--split-input-file", "-o", "/dev/null", *flags]
    done = subprocess.run(command, input="\n// -----\n".join(texts), capture_output=True, text=True)
    ends = list(itertools.accumulate(text.count("\n") + 2 for text in texts))
    errors = [None] * len(texts)
    for line, message in re.findall(r"<stdin>:(\d+):\d+: error: (.*(?:\n.*){2})", done.stderr):
        index = bisect.bisect_left(ends, int(line))
        errors[index] = errors[index] or message
    assert (done.returncode != 0) == any(errors), done.stderr
    return errors


def learn(error, types):
    """The parser's complaints tell which values are free, and then their types."""
    if found := re.match(MISMATCH, error):
        types[found[1]] = found[2]
    elif error.startswith("use of undeclared SSA value name"):
        _, line, caret = error.splitlines()
        types[re.match(r"%\w+", line[caret.index("^") :])[0]] = UNKNOWN
    else:
        return False
    return True


@pytest.mark.parametrize("page", ["gemm.md", "tile.md"])
def test_examples_parse(page):
    # Most tile ops verify only inside a kernel, whose config they must fit.
    unverified = ["--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0"]
    known = {example: {} for example in examples(page)}
    assert len(known) >= 10
    open_examples, failures = list(known), {}
    while open_examples:
        texts = [wrapped(example, known[example]) for example in open_examples]
        errors = dict(zip(open_examples, errors_of(texts, *unverified), strict=True))
        open_examples = [x for x, error in errors.items() if error and learn(error, known[x])]
        failures |= {x: error for x, error in errors.items() if error and x not in open_examples}
    assert failures == {}
    if page == "gemm.md":
        binary = '\ngpu.binary @kernels [#gpu.object<#rocdl.target, "">]'
        texts = [wrapped(example, types) + binary for example, types in known.items()]
        assert [error for error in errors_of(texts) if error] == []

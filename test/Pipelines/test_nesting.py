"""MLIR that nests too deep is refused at once by each tool, and MLIR at the limit is read."""

import ctypes
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
LIMIT = 1000
ALLOWED = f"deep.*; allowed: at most {LIMIT}"


def holding(attribute):
    return f"module attributes {{my.attribute = {attribute}}} {{}}"


def aliases(depth):
    lines = [f"#a{level + 1} = [#a{level}]" for level in range(depth)]
    return "\n".join(["#a0 = 0", *lines, holding(f"#a{depth}")])


def affine(expression):
    return holding(f"affine_map<(d0)[s0] -> ({expression})>")


NESTED = {
    "array": lambda depth: holding("[" * depth + "]" * depth),
    "dictionary": lambda depth: holding("{a = " * depth + "0" + "}" * depth),
    "type": lambda depth: holding("tuple<" * depth + "i8" + ">" * depth),
    "function": lambda depth: holding("(" * depth + "i8" + ") -> i8" * depth),
    "location": lambda depth: "module {} loc(" + '"a"(' * depth + "unknown" + ")" * (depth + 1),
    "module": lambda depth: "module {" * depth + "}" * depth,
    "branch": lambda depth: (
        "func.func @f(%c: i1) {" + "scf.if %c {" * depth + "}" * depth + "return}"
    ),
    "alias": aliases,
    "negation": lambda depth: affine("- " * depth + "d0"),
    "quotient": lambda depth: affine("d0" + " floordiv s0" * depth),
}
TOOLS = {"gemm-opt": [], "gemm-compile": ["--target=gfx950", "--emit=gemm", "-o", "-"]}


def read(tool, source):
    """The tool's error, which is empty if it succeeds."""
    command = [BUILD / "bin" / tool, "-", *TOOLS[tool]]
    done = subprocess.run(command, input=source, capture_output=True, timeout=60, check=False)
    assert done.returncode == (1 if done.stderr else 0), done.stderr
    return done.stderr.decode()


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("kind", NESTED)
def test_text(tool, kind):
    assert read(tool, NESTED[kind](LIMIT - 3).encode()) == ""
    assert re.search(rf"nested 10000\d {ALLOWED}", read(tool, NESTED[kind](10**5).encode()))


@pytest.mark.parametrize("kind", ["array", "type", "location", "module"])
def test_bytecode(kind):
    def bytecode(depth):
        command = "ulimit -s 1000000; mlir-opt --emit-bytecode --mlir-disable-threading"
        return subprocess.check_output(command, input=NESTED[kind](depth).encode(), shell=True)

    shallow, deep = bytecode(LIMIT - 5), bytecode(2 * LIMIT)
    for tool in TOOLS:
        assert read(tool, shallow) == ""
        assert re.search(ALLOWED, read(tool, deep))


def test_the_epilogue_of_a_problem():
    compiler = ctypes.CDLL(str(BUILD / "lib" / "libtilegemm_compiler.so"))
    compiler.tilegemmCompileProblem.restype = ctypes.c_void_p
    compiler.tilegemmCompilationError.restype = ctypes.c_char_p
    region = "^bb0(%x: f32): gemm.yield {a = " + "[" * 30000 + "]" * 30000 + "} %x : f32"
    problem = {"n": 16, "k": 128, "a": {"type": "e4m3"}, "b": {"type": "e4m3"}}
    text = json.dumps(problem | {"epilogue": {"region": region}}).encode()
    done = ctypes.c_void_p(compiler.tilegemmCompileProblem(text, b"gfx950", None, 0))
    assert re.search(ALLOWED, compiler.tilegemmCompilationError(done).decode())
    compiler.tilegemmCompilationDestroy(done)


def test_length_is_not_depth():
    many = 2 * LIMIT
    lines = [
        "// " + "[" * many,
        "#set = affine_set<(d0) : (" + ", ".join(["d0 - 1 >= 0", "d0 <= 9"] * many) + ")>",
        holding('"\\"' + "{" * many + '"'),
        holding("dense<[" + ", ".join(["-1"] * many) + f"]> : tensor<{many}xi8>"),
        *(f"func.func private @f{index}(memref<*xi8>) -> i8" for index in range(many)),
    ]
    assert read("gemm-opt", "\n".join(lines).encode()) == ""


def test_the_language_server_reports_it_and_goes_on():
    document = {"uri": "file:///a.mlir", "languageId": "mlir", "version": 1}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {
            "method": "textDocument/didOpen",
            "params": {"textDocument": document | {"text": NESTED["array"](10**5)}},
        },
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    answers = subprocess.check_output(BUILD / "bin" / "gemm-lsp-server", input=stream, text=True)
    assert re.search(ALLOWED, answers)

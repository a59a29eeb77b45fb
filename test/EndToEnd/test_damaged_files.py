"""Whatever a file holds, a tool ends soon, with a result or with a message.

TILEGEMM_DAMAGED_FILES is the number of inputs in all, and TILEGEMM_DAMAGE_SEED picks others.
"""

import json
import os
import random
import re
import subprocess
from xml.etree import ElementTree

import damage
import pytest
from commands import BAD_INPUT, KERNEL_FAULT
from problems import SCALINGS, Problem, Spec
from runtime import BUILD
from test_drivers import compile_cpp

KINDS_OF_FILE = 6
COUNT = -(-int(os.environ.get("TILEGEMM_DAMAGED_FILES", 120)) // KINDS_OF_FILE)
SEED = os.environ.get("TILEGEMM_DAMAGE_SEED", "0")
SECONDS = 60
# What LLVM or the C++ library says in place of a message of ours.
NO_MESSAGE = re.compile(r"LLVM ERROR|basic_string|vector::|map::at|[Bb]ad (optional|expected)")

TENSORS = Problem(Spec("group_offsets", (3, 2), 32, 256, SCALINGS["block"], bias="f32")).tensors()
KERNELS = [
    ("--target=gfx950", "--config=t16x32x128_tiles"),
    ("--target=gfx1250", "--config=t16x32x128_splitk2"),
]
WORKLOADS = """name,kind,groups,m,n,k,b_type,scaling,layout,peer,peer_us
one,dense,1,16,32,256,e2m1,e8m0_1x32,nt,other,1.5
two,grouped_masked,2,5,32,256,e4m3,f32_1x128_128x128,nn,,
"""


def survive(commands, mutate, originals, tool, *arguments, check=lambda: None):
    """Runs the tool on damaged copies of the originals, each in the file `damaged`."""
    # Without the compiler, a damaged file that asks for another kernel costs no time.
    environment = commands.environment | {
        "TILEGEMM_COMPILER_LIBRARY": "absent.so",
        "TILEGEMM_EMU_LIMIT": "100000",
    }

    def run(contents):
        (commands.folder / "damaged").write_bytes(contents)
        command = [BUILD / "bin" / tool, *arguments]
        options = {"cwd": commands.folder, "env": environment, "errors": "replace"}
        try:
            done = subprocess.run(command, capture_output=True, timeout=SECONDS, **options)
        except subprocess.TimeoutExpired:
            return None, f"no end in {SECONDS} s"
        return done.returncode, done.stderr

    for original in originals:
        status, message = run(original)
        assert status == 0, message
    failures, refused = [], 0
    for number in range(COUNT):
        rng = random.Random(f"{SEED} {mutate.__name__} {number}")
        contents = mutate(rng, rng.choice(originals))
        status, message = run(contents)
        if status == 0:
            check()
        elif status in (BAD_INPUT, KERNEL_FAULT) and f"{tool}: error: " in message:
            refused += 1
            status = NO_MESSAGE.search(message)
        else:
            status = f"status {status}"
        if status:
            (commands.folder / f"failed-{number}").write_bytes(contents)
            failures.append(f"failed-{number}: {status}: {message[-300:]}")
    assert not failures, "\n".join([f"in {commands.folder}:", *failures])
    assert refused, "the damage had no effect"


@pytest.mark.parametrize("mutate", [damage.in_code_object, damage.in_elf_manifest])
def test_code_objects(commands, mutate):
    images = [commands.compile(TENSORS, *flags).read_bytes() for flags in KERNELS]
    flags = ["--kernel=damaged", "--device=emulator", "--check", "--report=report.json"]
    survive(commands, mutate, images, "gemm-run", "problem.safetensors", *flags)


def test_manifests_in_ptx(commands):
    """A mock of CUDA takes the launch, so all of the runtime's work before it is done."""
    mock = commands.folder / "mock.so"
    compile_cpp("MockCuda.cpp", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", mock)
    commands.environment["TILEGEMM_CUDA_LIBRARY"] = str(mock)
    splits = ("--work-split=tiles", "--work-split=split-k")
    kernels = [commands.compile(TENSORS, "--target=sm_90a", split).read_bytes() for split in splits]
    arguments = ["problem.safetensors", "--kernel=damaged", "-o", "result"]
    survive(commands, damage.in_ptx_manifest, kernels, "gemm-run", *arguments)


def test_safetensors_headers(commands):
    path = commands.save(TENSORS, metadata={"layout": "nt", "b.order": "plain"})
    flags = [*KERNELS[0], "--device=emulator", "--check", "-o", "result"]
    commands.call("gemm-run", path, *flags)
    survive(commands, damage.in_safetensors, [path.read_bytes()], "gemm-run", "damaged", *flags)


def test_tuning_files(commands):
    _, report = commands.report(TENSORS, *KERNELS[0])
    entry = {key: report[key] for key in ("target", "problem", "config")} | report["sizes"]
    table = {"version": 1, "entries": [entry | {"us": 1.5, "source": "modelled"}]}
    commands.environment["TILEGEMM_TUNING_FILE"] = "damaged"
    arguments = ["problem.safetensors", KERNELS[0][0], "--device=emulator", "--check"]
    survive(commands, damage.in_json, [json.dumps(table).encode()], "gemm-run", *arguments)


def test_workloads(commands):
    def outputs_are_well_formed():
        assert isinstance(json.loads((commands.folder / "times.json").read_bytes()), list)
        assert ElementTree.parse(commands.folder / "plot.svg").getroot().tag.endswith("svg")

    (commands.folder / "damaged").write_text(WORKLOADS)
    arguments = ["damaged", *KERNELS[0], "--device=emulator", "--json=times.json"]
    arguments.append("--plot=plot.svg")
    commands.call("gemm-bench", *arguments)
    originals, check = [WORKLOADS.encode()], outputs_are_well_formed
    survive(commands, damage.in_csv, originals, "gemm-bench", *arguments, check=check)

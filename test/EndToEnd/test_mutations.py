"""A kernel that has lost a wait, a barrier or a bound is a fault, even if its numbers are right."""

import re
import subprocess

import pytest
from commands import KERNEL_FAULT
from problems import SCALINGS, Problem, Spec, assert_same

CONFIGS = ["t64x64x128_b3_simple_tiles", "t256x256x128_tiles"]
COPY = r"buffer_load_dwordx4 .* lds|tensor_load_to_lds"
COPY_WAIT = r"(vmcnt\(|s_wait_tensorcnt )(0x[0-9a-f]+|\d+)"


def from_first_copy(text, pattern, replacement):
    """Earlier waits belong to the search for the group."""
    start = re.search(COPY, text).start()
    return text[:start] + re.sub(pattern, replacement, text[start:])


def drop_copy_waits(text):
    return from_first_copy(text, COPY_WAIT, r"\g<1>63")


def weaken_copy_waits(text):
    return from_first_copy(text, COPY_WAIT, lambda wait: f"{wait[1]}{int(wait[2], 0) + 1}")


def drop_read_waits(text):
    return from_first_copy(text, r"(lgkmcnt\(|s_wait_dscnt )(0x[0-9a-f]+|\d+)", r"\g<1>15")


def drop_loop_barriers(text):
    """The ones before and after the K loop stay."""
    multiply = re.search(r"v_mfma|v_wmma", text).start()
    label = re.findall(r"^(\.LBB\w+):", text[:multiply], re.MULTILINE)[-1]
    start = text.index(f"\n{label}:")
    end = re.compile(rf"branch\w* {label}\b").search(text, start).start()
    return text[:start] + re.sub(r"\ts_barrier.*\n", "", text[start:end]) + text[end:]


def drop_nops(text):
    return re.sub(r"\t[sv]_nop.*\n", "", text)


def widen_copy_bounds(text):
    """Adds 2^30 bytes to each buffer, or 2^14 rows to each tensor."""

    def widen(copy):
        return f"\ts_bitset1_b32 s{int(copy[1]) + 2}, 30\n{copy[0]}"

    return re.sub(rf"\t(?={COPY}).*s\[(\d+):", widen, text)


class Victim:
    def __init__(self, commands, target, config):
        self.commands, self.target = commands, target
        self.problem = Problem(Spec("dense", (45,), 272, 1024, SCALINGS["tensor"]), seed=1)
        self.file = commands.save(self.problem.tensors())
        flags = f"--target={target}", f"--config={config}", "--emit=asm"
        self.text = commands.compile(self.file, *flags, name="kernel.s").read_text()

    def flags_to_run(self, text):
        folder = self.commands.folder
        triple = "-triple=amdgcn-amd-amdhsa"
        assemble = ["llvm-mc", triple, f"-mcpu={self.target}", "-filetype=obj", "-o", "edited.o"]
        subprocess.run(assemble, input=text, text=True, cwd=folder, check=True)
        subprocess.run(["ld.lld", "-shared", "edited.o", "-o", "edited"], cwd=folder, check=True)
        return "--kernel=edited", "--device=emulator"

    def assert_faults(self, mutate, cause):
        mutant = mutate(self.text)
        assert mutant != self.text
        message = self.commands.refuse(self.file, *self.flags_to_run(mutant), status=KERNEL_FAULT)
        assert re.search(cause, message), message
        assert re.search(r"at `.*` at 0x\w+, workgroup .*, wave \d", message), message


@pytest.fixture(params=CONFIGS)
def victim(commands, target, request):
    return Victim(commands, target, request.param)


def test_the_unchanged_text_runs_clean(commands, victim):
    out = commands.run(victim.file, *victim.flags_to_run(victim.text))
    assert_same(out, victim.problem.expected())


@pytest.mark.parametrize(
    ("mutate", "cause"),
    [
        (drop_copy_waits, "wait|race"),
        (weaken_copy_waits, "wait|race"),
        (drop_read_waits, "wait|race"),
        (drop_loop_barriers, "race"),
        (widen_copy_bounds, "allocation"),
    ],
)
def test_a_mutant_is_a_fault(victim, mutate, cause):
    victim.assert_faults(mutate, cause)


def test_dropped_nops_are_a_fault(commands, target):
    """A wave with one accumulator has no other work to put after its last multiply."""
    Victim(commands, target, "t16x32x128_w1x2_simple_tiles").assert_faults(
        drop_nops, "wait state|hazard"
    )

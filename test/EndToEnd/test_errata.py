"""Today's kernels keep the rules of docs/errata.md, and earlier ones run with a warning."""

import re
import subprocess

import pytest
from commands import KERNEL_FAULT
from problems import SCALINGS, Problem, Spec, assert_same
from triton.backends.amd.compiler import assemble_amdgcn

DEEP_RING = "--config=t16x16x128_w1x1_b8_simple"
MARK = re.compile(r"\t\.section\t\.tilegemm\.errata.*\n")
ENTRY_SEQUENCE = re.compile(r"\ts_mov_b64 s\[64:65\], 0\n\tv_nop\n\tglobal_prefetch_b8 .*\n")
FROM_THE_RUNTIME = r"warning: the kernel tilegemm_\w+, from TileGEMM .*, {}.*; compile it again"


def long_problem(scaling="tensor"):
    return Problem(Spec("dense", (20,), 32, 2048, SCALINGS[scaling]), seed=1)


def assembly(commands, file, target):
    flags = f"--target={target}", DEEP_RING, "--emit=asm"
    return commands.compile(file, *flags, name="kernel.s").read_text()


def flags_to_run(commands, target, text):
    assemble = f"llvm-mc -triple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj -o edited.o"
    subprocess.run(assemble.split(), input=text, text=True, cwd=commands.folder, check=True)
    subprocess.run(
        ["ld.lld", "-shared", "edited.o", "-o", "edited"], cwd=commands.folder, check=True
    )
    return "--kernel=edited", "--device=emulator"


@pytest.mark.parametrize("split", ["tiles", "walk", "stream-k"])
@pytest.mark.parametrize("scaling", ["tensor", "mx"])
def test_a_deep_ring_keeps_the_limit_on_tensor_copies(commands, scaling, split):
    problem = long_problem(scaling)
    flags = "--target=gfx1250", "--device=emulator", DEEP_RING, f"--work-split={split}"
    assert_same(commands.run(problem.tensors(), *flags), problem.expected())
    assert "warning" not in commands.stderr


def test_a_broken_rule_is_a_fault_today_and_a_warning_in_an_earlier_kernel(commands):
    problem = long_problem()
    file = commands.save(problem.tensors())
    text = ENTRY_SEQUENCE.sub("", assembly(commands, file, "gfx1250"))
    flags = flags_to_run(commands, "gfx1250", text)
    assert "lacks the entry sequence" in commands.refuse(file, *flags, status=KERNEL_FAULT)

    flags = flags_to_run(commands, "gfx1250", MARK.sub("", text))
    assert_same(commands.run(file, *flags), problem.expected())
    assert re.search(FROM_THE_RUNTIME.format("lacks the entry sequence"), commands.stderr)


def test_a_gfx1250_product_may_issue_during_its_wmmas(commands):
    text = assembly(commands, commands.save(long_problem().tensors()), "gfx1250")
    after = text[ENTRY_SEQUENCE.search(text).end() :]
    assert re.match(r"\ts_setreg_imm32_b32 hwreg\(HW_REG_WAVE_SCHED_MODE, 2, 1\), 1\n", after)


def test_an_earlier_gfx950_kernel_gets_a_warning_only_if_it_has_the_packed_fma(commands):
    file = commands.save(long_problem().tensors())
    text = MARK.sub("", assembly(commands, file, "gfx950"))
    commands.run(file, *flags_to_run(commands, "gfx950", text))
    assert "warning" not in commands.stderr

    # No wave gets there, so the warning is the runtime's, as it would be on a GPU.
    fma = "s_endpgm\nv_pk_fma_f32 v[0:1], v[0:1], v[0:1], v[0:1] op_sel:[0,1,0]"
    commands.run(file, *flags_to_run(commands, "gfx950", text.replace("s_endpgm", fma)))
    assert re.search(FROM_THE_RUNTIME.format("has a form of v_pk_fma_f32"), commands.stderr)


def test_a_kernel_that_llvm_24_assembled_runs(commands):
    problem = long_problem("mx")
    file = commands.save(problem.tensors())
    theirs = assemble_amdgcn(assembly(commands, file, "gfx1250"), "gfx1250", "-real-true16")
    (commands.folder / "theirs.o").write_bytes(theirs)
    subprocess.run(
        ["ld.lld", "-shared", "theirs.o", "-o", "theirs"], cwd=commands.folder, check=True
    )
    assert_same(commands.run(file, "--kernel=theirs", "--device=emulator"), problem.expected())

"""AMD's newer LLVM, which Triton's wheel carries, knows rules of the silicon that ours does not."""

import re
import subprocess

import numpy as np
import pytest
from machine_code import compile_problem, problem
from samples import random_kernels
from triton.backends.amd.compiler import assemble_amdgcn

# It would expect 16-bit operands to be spelled as halves of registers, like v1.l.
FEATURES = {"gfx950": "", "gfx1250": "-real-true16"}
SCALE_PREFIX = 0xCC35
THIRD_SOURCE = 0x1FF << 18


def code_words(image, folder):
    (folder / "object").write_bytes(image)
    command = ["llvm-objcopy", "-O", "binary", "--only-section=.text", "object", "code"]
    subprocess.run(command, cwd=folder, check=True)
    words = np.fromfile(folder / "code", "<u4")
    # This unused field names v0 in our code, since LLVM 22 cannot disassemble anything else.
    words[1:][words[:-1] >> 16 == SCALE_PREFIX] |= THIRD_SOURCE
    return words


@pytest.mark.parametrize(("target", "count"), [("gfx950", 8), ("gfx1250", 20)])
def test_it_gives_our_bytes_and_no_warning(target, count, capfd, tmp_path):
    for description, config, text in random_kernels(target, count):
        theirs = assemble_amdgcn(text, target, FEATURES[target])
        assert capfd.readouterr().err == "", (description, config)
        ours = compile_problem(description, target, config, "object")
        np.testing.assert_array_equal(code_words(ours, tmp_path), code_words(theirs, tmp_path))


def test_a_warning_would_be_seen(capfd):
    text = compile_problem(problem(), "gfx1250", "t16x16")
    assemble_amdgcn(re.sub(r"\tglobal_prefetch_b8 .*\n", "", text), "gfx1250", FEATURES["gfx1250"])
    assert "prologue" in capfd.readouterr().err

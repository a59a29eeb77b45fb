"""The rules of docs/errata.md: each is a check, and hand-written kernels compile to keep them."""

import random
import re
import subprocess

import numpy as np
import pytest
from snippets import BUILD, LANES, HipError, assemble, link, report, run_image

MANIFEST = '.section .tilegemm.manifest; .ascii "{}"'
MARK = ".section .tilegemm.errata; .byte 1"
NULL_DESCRIPTOR = "; ".join(f"s_mov_b32 s{index}, 0" for index in range(8, 20))
LOAD, STORE = (f"tensor_{way}_lds s[8:11], s[12:19]" for way in ("load_to", "store_from"))
FMA = "v_pk_fma_f32 v[2:3], v[0:1], v[0:1], v[0:1] op_sel:"
# The chip, a right body, a wrong one, and the report of the wrong one.
RULES = {
    "tensor copies": (
        "gfx1250",
        "; ".join([NULL_DESCRIPTOR, *[LOAD] * 11, "s_wait_tensorcnt 10", STORE]),
        "; ".join([NULL_DESCRIPTOR, *[LOAD] * 11, "s_wait_tensorcnt 11", STORE]),
        "12 tensor copies of one wave are in flight, and at most 11 are allowed",
    ),
    "packed FMA": ("gfx950", FMA + "[0,0,0]", FMA + "[0,1,0]", r"op_sel:\[0,1,0\] sometimes drops"),
}


def warnings_about(pattern):
    return [text for text in report()["warnings"] if re.search(pattern, text)]


@pytest.mark.parametrize("rule", RULES)
def test_a_foreign_kernel_gets_a_warning_unless_faults_are_asked_for(rule):
    target, right, wrong, message = RULES[rule]
    run_image(target, assemble(target, right))
    assert not report()["warnings"]
    with pytest.raises(HipError, match=message):
        run_image(target, assemble(target, wrong))
    run_image(target, assemble(target, wrong), disputed="auto")
    assert len(report()["warnings"]) == len(warnings_about(message)) == 1
    assert not warnings_about("compile it again")


@pytest.mark.parametrize("rule", RULES)
def test_a_kernel_of_an_earlier_compiler_is_to_be_compiled_again(rule):
    target, _, wrong, message = RULES[rule]
    run_image(target, assemble(target, wrong, extra=MANIFEST))
    assert warnings_about(f"{message}.*compile it again")


def test_the_packed_fma_is_a_fault_in_a_kernel_of_this_compiler():
    target, _, wrong, message = RULES["packed FMA"]
    with pytest.raises(HipError, match=message):
        run_image(target, assemble(target, wrong, extra=f"{MANIFEST}; {MARK}"), disputed="auto")


def compile_kernel(target, body):
    """Assembly for a body that finds %lane, and 16 bytes for each lane at %own in %in and %out."""
    source = f"""gpu.module @module attributes {{tile.target = "{target}"}} {{
      gpu.func @kernel(%first: !llvm.ptr<1>, %second: !llvm.ptr<1>) kernel attributes {{
          tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>,
          tile.shared_bytes = 4096 : i32}} {{
        %start = arith.constant 0 : i64
        %bytes = arith.constant 4096 : i32
        %c16 = arith.constant 16 : i32
        %in = tile.buffer %first[%start] bound %bytes
        %out = tile.buffer %second[%start] bound %bytes
        %lane = tile.lane_id
        %own = arith.muli %lane, %c16 : i32
        {body}
        gpu.return
      }}
    }}"""
    command = [BUILD / "bin" / "gemm-compile", "-", f"--target={target}", "--emit=asm", "-o", "-"]
    return subprocess.check_output(command, input=source, text=True)


def run_text(target, text, first=None):
    image = link(["llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}"], text)
    return run_image(target, image, first, disputed="auto")


@pytest.mark.parametrize("seed", range(3))
def test_fmas_of_any_halves_are_right_and_keep_the_rule(seed):
    """%x differs between lanes, and %u lies in scalar registers."""
    generator = random.Random(seed)
    data = np.random.default_rng(seed).integers(-1, 2, 4096).astype(np.float32)
    x = data[:256].reshape(64, 4)
    values = {"%x": x, "%u": np.broadcast_to(data[:4], x.shape)}
    values["%k"] = np.broadcast_to(np.float32([0, 1, 2, 3]), x.shape)
    lines = ["%x = tile.buffer_load %in[%own] : vector<4xf32>"]
    lines += ["%k = arith.constant dense<[0.0, 1.0, 2.0, 3.0]> : vector<4xf32>"]
    for index in range(4):
        lines += [
            f"%i{index} = arith.constant {index} : i32",
            f"%w{index} = tile.index_load %first[%i{index}] : i32 -> i32",
            f"%f{index} = arith.bitcast %w{index} : i32 to f32",
        ]
    lines += ["%u = vector.from_elements %f0, %f1, %f2, %f3 : vector<4xf32>"]
    last = "%x"
    for step in range(8):
        names, operands = [], []
        for side, source in zip(
            "abc", [*generator.choices(["%x", "%u", "%k"], k=2), last], strict=True
        ):
            mask = generator.choices(range(4), k=4)
            names.append(f"%{side}{step}")
            operands.append(values[source][:, mask])
            lines += [
                f"{names[-1]} = vector.shuffle {source}, %x {mask} : vector<4xf32>, vector<4xf32>"
            ]
        last = f"%r{step}"
        values[last] = operands[0] * operands[1] + operands[2]
        lines += [f"{last} = vector.fma {', '.join(names)} : vector<4xf32>"]
    lines += [f"tile.buffer_store {last}, %out[%own] : vector<4xf32>"]

    text = compile_kernel("gfx950", "\n".join(lines))
    assert "v_pk_fma_f32" in text and not re.search("v_pk_fma_f32.*op_sel:", text)
    out = run_text("gfx950", text, data).view(np.float32)
    np.testing.assert_array_equal(out[:256].reshape(64, 4), values[last])


def test_a_hand_written_loop_of_tensor_copies_keeps_the_limit():
    body = """%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %end = arith.constant 32 : i32
        scf.for %row = %zero to %end step %one : i32 {
          %address = arith.muli %row, %c16 : i32
          %offset = arith.extui %address : i32 to i64
          tile.tensor_copy %first[%offset] stride %c16 extent(%one, %c16) shared %address
              tile [1, 16] pad 0
        }
        tile.wait_count tensors 0
        %x = tile.shared_read %own + 0 : vector<4xi32>
        tile.buffer_store %x, %out[%own] : vector<4xi32>"""
    text = compile_kernel("gfx1250", body)
    np.testing.assert_array_equal(run_text("gfx1250", text)[:128], np.arange(128))
    with pytest.raises(HipError, match="12 tensor copies"):
        run_text("gfx1250", text.replace("s_wait_tensorcnt 0xa", "s_wait_tensorcnt 0xb"))
    with pytest.raises(HipError, match="lacks the entry sequence"):
        run_text("gfx1250", re.sub(r"global_prefetch_b8 .*", "", text))


@pytest.mark.parametrize("target", LANES)
def test_first_lane_sees_only_the_lanes_of_its_branch(target):
    body = """%zero = arith.constant 0 : i32
        %holds = arith.cmpi ugt, %lane, %zero : i32
        %of_all = tile.first_lane %holds
        tile.buffer_store %of_all, %out[%own] : i32
        %upper = arith.cmpi uge, %lane, %c16 : i32
        scf.if %upper {
          %of_upper = tile.first_lane %holds
          tile.buffer_store %of_upper, %out[%own] : i32
        }"""
    out = run_text(target, compile_kernel(target, body))[: 4 * LANES[target] : 4]
    assert list(out) == [1] * 16 + [16] * (LANES[target] - 16)

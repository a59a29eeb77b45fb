"""Each check passes a right kernel, and reports the same kernel without its marked part.

A kernel is written once. The text between < and > is what the faulty version leaves out, and
<right|wrong> gives a replacement.
"""

import re

import numpy as np
import pytest
from snippets import HipError, assemble, report, run, run_image

MFMA = "v_mfma_f32_16x16x128_f8f6f4 v[32:35], v[8:15], v[16:23], 0"
WMMA = "v_wmma_f32_16x16x128_fp8_fp8 v[48:55], v[8:23], v[24:39], 0"
FILL = "; ".join(f"v_mov_b32 v{index}, 0" for index in range(8, 40))
STORE = "global_store_dword v1, v8, s[6:7]"


def buffer(size):
    return f"s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, {size}; s_mov_b32 s11, 0x27000"


def tensor(mask=0, rows=2, lds=0):
    """A descriptor in s[8:11] and s[12:19] for rows of 128 bytes of the first argument."""
    first = [1, lds, "s4", "s5"]
    second = [mask, 128 << 16, rows << 16, 128 << 16, rows, 128, 0, 0]
    moves = [f"s_mov_b32 s{8 + i}, {word}" for i, word in enumerate(first + second)]
    return "; ".join([*moves, "s_bitset1_b32 s11, 31"])


TENSOR_LOAD = "tensor_load_to_lds s[8:11], s[12:19]"
BARRIER = "s_barrier_signal -1; s_barrier_wait -1"
ONLY_WAVE_0 = "s_cmp_eq_u32 s3, 0; s_cbranch_scc0"
READ_OTHER_WAVE = "v_xor_b32 v2, 256, v1; ds_read_b32 v8, v2"

# The second workgroup spins on word 0 of the output, and then reads what the first stored.
HAND_OVER_950 = """v_mov_b32 v2, 0; v_mov_b32 v3, 1; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 consume
    global_store_dword v1, v0, s[6:7] offset:256; {write_back}; {wait}
    global_store_dword v2, v3, s[6:7] sc1; s_endpgm
    consume:; global_load_dword v4, v2, s[6:7] sc1; s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v4; s_cbranch_vccnz consume
    {invalidate}; global_load_dword v8, v1, s[6:7] offset:256"""
HAND_OVER_1250 = """v_mov_b32 v2, 0; v_mov_b32 v3, 1; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 consume
    global_store_b32 v1, v0, s[6:7] offset:256; {wait}
    global_wb scope:SCOPE_DEV; s_wait_storecnt 0
    global_atomic_add_u32 v2, v3, s[6:7] scope:SCOPE_DEV; s_endpgm
    consume:; global_load_b32 v4, v2, s[6:7] scope:SCOPE_DEV; s_wait_loadcnt 0
    v_cmp_eq_u32 vcc_lo, 0, v4; s_cbranch_vccnz consume
    global_inv scope:SCOPE_DEV; {wait_again}; global_load_b32 v8, v1, s[6:7] offset:256"""


def hand_over(text, parts, mark):
    return text.format(**(parts | {mark: f"<{parts[mark]}>"}))


PARTS_950 = {
    "write_back": "buffer_wbl2 sc1",
    "wait": "s_waitcnt vmcnt(0)",
    "invalidate": "buffer_inv sc1",
}
PARTS_1250 = {"wait": "s_wait_storecnt 0", "wait_again": "s_wait_loadcnt 0"}

GFX950 = {
    "load not waited for": (
        f"global_load_dword v8, v1, s[4:5]; <s_waitcnt vmcnt(0)>; {STORE}",
        "v8 is read before the wait.*other party: `global_load_dword",
    ),
    "wait too weak": (
        "global_load_dword v8, v1, s[4:5]; global_load_dword v9, v1, s[4:5]"
        f"; s_waitcnt vmcnt(<1|2>); {STORE}",
        "v8 is read before the wait",
    ),
    "load overwritten": (
        "ds_read_b32 v8, v1; <s_waitcnt lgkmcnt(0)>; v_mov_b32 v8, 0",
        "v8 is written before the wait",
    ),
    "scalar loads return in any order": (
        "s_load_dword s8, s[4:5], 0; s_load_dword s9, s[4:5], 4; s_waitcnt lgkmcnt(<0|1>)"
        "; s_mov_b32 s10, s8",
        "s8 is read before the wait",
    ),
    "copy to LDS not waited for": (
        f"s_lshl_b32 m0, s3, 8; {buffer(512)}; buffer_load_dword v1, s[8:11], 0 offen lds"
        "; <s_waitcnt vmcnt(0)>; ds_read_b32 v8, v1",
        "read of LDS byte 0x(10)?0 comes before the wait",
    ),
    "register never written": (
        f"<v_mov_b32 v9, 0>; v_add_u32 v8, v9, v0; {STORE}",
        "uninitialised value.*comes from v9",
    ),
    "undefined bits masked off": (
        f"v_lshl_or_b32 v8, v9, 16, v0; v_and_b32 v8, <0xffff|0x1ffff>, v8; {STORE}",
        "comes from v9",
    ),
    "LDS never written": (
        f"<ds_write_b32 v1, v0>; ds_read_b32 v8, v1; s_waitcnt lgkmcnt(0); {STORE}",
        "comes from LDS byte",
    ),
    "undefined branch": (
        "<s_mov_b32 s8, 0>; s_cmp_eq_u32 s8, 0; s_cbranch_scc0 0",
        "condition of a branch.*s8",
    ),
    "undefined address": ("<v_mov_b32 v9, 0>; ds_write_b32 v9, v0", "used as an address"),
    "undefined row of a product": (
        f"{FILL.replace('v8,', 'v7,')}; s_mov_b32 exec_lo, -2; v_mov_b32 v8, 0"
        f"; s_mov_b32 exec_lo, -1; s_nop 1; {MFMA}; s_nop 11"
        "; global_store_dword v1, v<33|32>, s[6:7]",
        "comes from v8",
    ),
    "read after write without a barrier": (
        f"ds_write_b32 v1, v0; s_waitcnt lgkmcnt(0); <s_barrier>; {READ_OTHER_WAVE}",
        "LDS race.*other party: `ds_.*wave [01]",
    ),
    "barrier without the wait": (
        f"ds_write_b32 v1, v0; <s_waitcnt lgkmcnt(0)>; s_barrier; {READ_OTHER_WAVE}",
        r"LDS race \(read after write\)",
    ),
    "write after read": (
        f"{READ_OTHER_WAVE}; <s_waitcnt lgkmcnt(0)>; s_barrier; ds_write_b32 v1, v0",
        r"LDS race \(write after read\)",
    ),
    "write after write": (
        "v_and_b32 v2, 255, v1; ds_write_b32 v2, <v2|v1>; s_waitcnt lgkmcnt(0); s_barrier"
        "; ds_read_b32 v8, v2",
        r"LDS race \(write after write\)",
    ),
    "waves share a word": (
        "v_and_b32 v2, 255, v1; v_lshl_add_u32 v3, s3, 1, v2; ds_write_b16 v3, v0"
        "; <ds_read_u16 v8, v3|ds_read_b32 v8, v2>",
        "LDS race",
    ),
    "MFMA result read early": (
        f"{FILL}; s_nop 1; {MFMA}; s_nop <11|10>; v_mov_b32 v8, v32",
        "v32 is read with 11 wait states.*12 are needed",
    ),
    "MFMA source written late": (
        f"{FILL}; v_mov_b32 v8, 0; s_nop <1|0>; {MFMA}",
        "v8 is read with 1 wait states",
    ),
    "M0 written late": (
        f"{buffer(256)}; s_mov_b32 m0, 0; <s_nop 0>; buffer_load_dword v1, s[8:11], 0 offen lds",
        "m0 is read with 0 wait states",
    ),
    "bound too wide": (
        f"{buffer('<16384|16388>')}; v_mov_b32 v2, 16384"
        "; buffer_load_dword v8, v2, s[8:11], 0 offen",
        "outside every allocation; it is at offset 16384 of the nearest, which has 16384",
    ),
    "soffset leaves the buffer": (
        f"{buffer(512)}; s_mov_b32 s12, <0|4>; buffer_load_dword v8, v1, s[8:11], s12 offen",
        "disputed access: lane 63 has offset 508 and soffset 4",
    ),
    "dword straddles the end": (
        f"{buffer('<8|6>')}; buffer_load_dword v8, v1, s[8:11], 0 offen",
        "disputed access: lane 1",
    ),
    "LDS out of range": ("ds_write_b32 v1, v0 offset:<3584|3588>", "LDS out of range"),
    "register out of range": ("v_mov_b32 v<127|128>, 0", "v128 is used.*allocates 128"),
    "unknown instruction": ("<s_nop 0|v_cubeid_f32 v8, v0, v0, v0>", "does not have v_cubeid_f32"),
    "not an instruction": ("<s_nop 0|.long 0xffffffff>", "encode none"),
    "spin": ("again:; s_cmp_lt_u32 s3, <0|1>; s_cbranch_scc1 again", "spin can never end"),
    "spin around a barrier": (
        "again:; s_barrier; s_cmp_lt_u32 s3, <0|2>; s_cbranch_scc1 again",
        "spin can never end",
    ),
    "endless loop": (
        "s_mov_b32 s8, 0; again:; s_add_u32 s8, s8, 2; s_cmp_lg_u32 s8, <9000|9001>"
        "; s_cbranch_scc1 again",
        "endless loop",
    ),
}

GFX1250 = {
    "load not waited for": (
        f"global_load_b32 v8, v1, s[4:5]; s_wait_<loadcnt|storecnt> 0; {STORE}",
        "v8 is read before the wait",
    ),
    "tensor copy not waited for": (
        f"{ONLY_WAVE_0} others; {tensor()}; {TENSOR_LOAD}; <s_wait_tensorcnt 0>"
        f"; others:; {BARRIER}; ds_load_b32 v8, v1",
        "other party: `tensor_load_to_lds",
    ),
    "signal before the wait": (
        "ds_store_b32 v1, v0; <s_wait_dscnt 0; s_barrier_signal -1|s_barrier_signal -1"
        "; s_wait_dscnt 0>; s_barrier_wait -1; v_xor_b32 v2, 128, v1; ds_load_b32 v8, v2",
        r"LDS race \(read after write\)",
    ),
    "asynchronous copy not waited for": (
        "global_load_async_to_lds_b32 v1, v1, s[4:5]; <s_wait_asynccnt 0>; ds_load_b32 v8, v1",
        "comes before the wait",
    ),
    "buffer reused under a tensor store": (
        f"ds_store_b32 v1, v0; s_wait_dscnt 0; {BARRIER}; {ONLY_WAVE_0} done; {tensor()}"
        "; tensor_store_from_lds s[8:11], s[12:19]; <s_wait_tensorcnt 0>; ds_store_b32 v1, v0"
        "; done:",
        "write of LDS byte 0x0 comes before the wait",
    ),
    "WMMA result read early": (
        f"{FILL}; {WMMA}; v_nop; v_nop; v_nop; <v_nop|s_nop 7>; v_mov_b32 v8, v48",
        "with 3 VALU instructions",
    ),
    "WMMA source overwritten by a dual move": (
        f"{FILL}; {WMMA}; <v_nop; v_nop; v_nop; v_nop>"
        "; v_dual_mov_b32 v8, 0 :: v_dual_mov_b32 v61, 0",
        "v8 is written with 0 VALU instructions since it was read",
    ),
    "transcendental result read early": (
        "v_rcp_f32 v8, v0; <v_nop>; v_mov_b32 v9, v8",
        "v8 is read with 0 VALU instructions",
    ),
    "barrier never signalled": ("<s_barrier_signal -1>; s_barrier_wait -1", "deadlock: a barrier"),
    "multicast outside a cluster": (
        f"{ONLY_WAVE_0} done; {tensor('<0|1>')}; {TENSOR_LOAD}; done:",
        "must be 0 outside a cluster",
    ),
}

TWO_WORKGROUPS = {
    **{
        f"gfx950 {part}": (hand_over(HAND_OVER_950, PARTS_950, part), expected)
        for part, expected in (
            ("write_back", "release is missing"),
            ("wait", "release is missing"),
            ("invalidate", "acquire is missing"),
        )
    },
    **{
        f"gfx1250 {part}": (hand_over(HAND_OVER_1250, PARTS_1250, part), expected)
        for part, expected in (("wait", "release is missing"), ("wait_again", "acquire is missing"))
    },
    "gfx950 overlapping stores": (
        "v_mov_b32 v8, s2; v_lshl_add_u32 v1, s2, <8|7>, v1; v_add_u32 v8, 1, v8; " + STORE,
        "global memory race.*other party: `global_store_dword",
    ),
    "gfx950 no flag at all": (
        "s_cmp_eq_u32 s2, 0; s_cbranch_scc0 other; global_store_dword v1, v1, s[6:7]; s_endpgm"
        "; other:; global_load_dword v8, v1, s[6:7] offset:<256|252>",
        "global memory race",
    ),
    "gfx1250 atomic of too small a scope": (
        "global_atomic_add_u32 v1, v0, s[6:7] <scope:SCOPE_DEV>",
        "scope is less than the device",
    ),
}

WORKGROUP_IN_CLUSTER = "s_and_b32 s20, ttmp6, 15"
CLUSTERS = {
    "only one wave signals": (
        f"{BARRIER}; <{ONLY_WAVE_0} wait>; s_barrier_signal -3; wait:; s_barrier_wait -3",
        "signals twice in one round",
    ),
    "nobody signals": (
        f"{ONLY_WAVE_0} wait; <s_barrier_signal -3>; wait:; s_barrier_wait -3",
        "deadlock: a barrier",
    ),
    "requests differ": (
        f"{ONLY_WAVE_0} done; {tensor(3)}; {WORKGROUP_IN_CLUSTER}; s_mulk_i32 s20, <0|16>"
        f"; s_add_co_u32 s10, s10, s20; {TENSOR_LOAD}; done:",
        "did not make the same request",
    ),
    "mask names a stranger": (
        f"{ONLY_WAVE_0} done; {tensor('<3|7>')}; {TENSOR_LOAD}; done:",
        "only members of the cluster of 2",
    ),
}


def versions(text):
    marked = re.compile(r"<([^|>]*)\|?([^>]*)>")
    return marked.sub(r"\1", text), marked.sub(r"\2", text)


def check(target, case, seeds, **shape):
    text, expected = case
    right, wrong = versions(text)
    for seed in seeds:
        run(target, right, seed=seed, threads=1, **shape)
        with pytest.raises(HipError, match=re.compile(expected, re.DOTALL)) as raised:
            run(target, wrong, seed=seed, threads=1, **shape)
        assert raised.value.status in (700, 719)
        assert re.search(r"at `.+` at 0x\w+, workgroup \(\d, 0, 0\), wave \d", str(raised.value))


@pytest.mark.parametrize("name", GFX950)
def test_gfx950(name):
    check("gfx950", GFX950[name], range(1 if "spin" in name else 3), waves=2)


@pytest.mark.parametrize("name", GFX1250)
def test_gfx1250(name):
    check("gfx1250", GFX1250[name], range(3), waves=2)


@pytest.mark.parametrize("name", TWO_WORKGROUPS)
def test_two_workgroups(name):
    check(name.split()[0], TWO_WORKGROUPS[name], range(4), groups=2)


@pytest.mark.parametrize("name", CLUSTERS)
def test_cluster(name):
    check("gfx1250", CLUSTERS[name], range(3), waves=2, groups=2, cluster=2)


def test_a_dispute_is_a_fault_for_our_kernels_and_a_warning_for_others():
    body = versions(GFX950["dword straddles the end"][0])[1]
    run("gfx950", body, disputed="auto")
    assert ["disputed access" in text for text in report()["warnings"]] == [True]
    ours = assemble("gfx950", body, extra='.section .tilegemm.manifest; .ascii "{}"')
    with pytest.raises(HipError, match="disputed access"):
        run_image("gfx950", ours, disputed="auto")


def test_checks_can_be_turned_off():
    body = versions(GFX950["load not waited for"][0])[1]
    np.testing.assert_array_equal(run("gfx950", body, checks="off")[:64], np.arange(64))


def test_a_spin_ends_only_if_the_chip_has_room_for_the_workgroup_it_awaits():
    body = """v_mov_b32 v2, 0; v_mov_b32 v3, 1; s_mov_b64 exec, 1; s_load_dword s8, s[4:5], 0
        global_atomic_add v2, v3, s[6:7]
        again:; global_load_dword v4, v2, s[6:7] sc1; s_waitcnt vmcnt(0) lgkmcnt(0)
        v_cmp_gt_u32 vcc, s8, v4; s_cbranch_vccnz again"""
    one_per_unit = assemble("gfx950", body, lds=100_000)
    assert run_image("gfx950", one_per_unit, np.uint32([256]), groups=256)[0] == 256
    with pytest.raises(HipError, match="the chip is full, so 1 more cannot start"):
        run_image("gfx950", one_per_unit, np.uint32([257]), groups=257)


def test_a_seed_fixes_the_order():
    body = """v_mov_b32 v2, 0; v_mov_b32 v3, 1; s_mov_b64 exec, 1
        global_atomic_add v8, v2, v3, s[6:7] sc0; s_lshl2_add_u32 s8, s2, s3
        v_lshlrev_b32 v1, 2, s8; s_waitcnt vmcnt(0); global_store_dword v1, v8, s[6:7] offset:4"""
    orders = [
        tuple(run("gfx950", body, waves=4, groups=5, seed=seed, threads=1)[1:21])
        for seed in (1, 2, 3, 1)
    ]
    assert sorted(orders[0]) == list(range(20))
    assert orders[0] == orders[3]
    assert len(set(orders)) == 3

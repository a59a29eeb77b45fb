"""Instructions whose meaning is in their modifiers, lanes or addresses."""

import ml_dtypes
import numpy as np
import pytest
from snippets import LANES, assemble, load_registers, report, run, run_image, store_registers, wait

RNG = np.random.default_rng(0)
X, Y, Z = RNG.normal(0, 4, (3, 64)).astype(np.float32)
A, B, C = (values.view(np.uint32) for values in (X, Y, Z))
LANE = np.arange(64, dtype=np.uint32)


def halves(low, high, dtype):
    return np.stack([low, high], -1).astype(dtype).view(np.uint32)[:, 0]


def bytes_of(words, shift):
    return (words.view(np.int32) >> shift).clip(-128, 127).view(np.uint32) & 255


def dot_bytes(a_type, b_type):
    products = A.view(a_type).astype(np.int32) * B.view(b_type)
    return products.reshape(-1, 4).sum(1).astype(np.uint32)


# Each starts with A, B and C in v10, v11 and v12, and leaves its result in v12.
BOTH = {
    "v_mul_f32 v12, -|v10|, 0.5 mul:4": -np.abs(X) * 2,
    "v_add_f32 v12, v10, v11 clamp": np.clip(X + Y, 0, 1),
    "v_cvt_pk_bf16_f32 v12, v10, v11": halves(X, Y, ml_dtypes.bfloat16),
    "v_cvt_pk_f16_f32 v12, v10, v11": halves(X, Y, np.float16),
    "v_pk_mul_f32 v[12:13], v[10:11], v[10:11] op_sel:[0,1] neg_lo:[1,0]": -X * Y,
    "v_cvt_pk_f16_f32 v10, v10, v11; v_fma_mix_f32 v12, v10, 1.0, 0 op_sel:[1,0,0] "
    "op_sel_hi:[1,0,0]": Y.astype(np.float16).astype(np.float32),
    "v_pk_add_u16 v12, v10, v11 op_sel:[1,0]": halves((A >> 16) + B, (A >> 16) + (B >> 16), "u2"),
    "v_bitop3_b32 v12, v10, v11, v12 bitop3:0x6c": (A & C) ^ B,
    "s_mov_b32 s8, 0x0c0d0105; v_perm_b32 v12, v10, v11, s8": 0xFF0000 | B & 0xFF00 | A >> 8 & 255,
    "v_rcp_f32 v12, 0x1000": np.full(64, np.inf, np.float32),
    "v_exp_f32 v12, 0xc3020000": 0 * LANE,
    "v_sin_f32 v12, -0.5": 0 * LANE,
    "v_ashr_pk_i8_i32 v12, v10, v11, 23": C & 0xFFFF0000 | bytes_of(A, 23) | bytes_of(B, 23) << 8,
    "v_dot4_u32_u8 v12, v10, v11, v12": C + dot_bytes("u1", "u1"),
    "v_swap_b32 v12, v10": A,
    "v_mov_b32 v12, v10 quad_perm:[1,0,3,2]": A[LANE ^ 1],
    "v_mov_b32 v12, v10 row_shr:3": np.where(LANE % 16 < 3, C, np.roll(A, 3)),
    "v_xor_b32 v12, v10, v11 row_shl:1 bound_ctrl:1": B ^ np.roll(A, -1) * (LANE % 16 < 15),
    "v_mov_b32 v12, v10 row_mirror row_mask:1 bank_mask:2": np.where(
        LANE // 4 == 1, A[LANE ^ 15], C
    ),
    "v_permlane16_swap_b32 v12, v10": np.where(LANE & 16, A[LANE ^ 16], C),
    "v_xor_b32 v2, 20, v1; ds_bpermute_b32 v12, v2, v10": A[LANE ^ 5],
    "v_xor_b32 v2, 20, v1; ds_permute_b32 v12, v2, v10": A[LANE ^ 5],
    "ds_swizzle_b32 v12, v10 offset:swizzle(SWAP,8)": A[LANE ^ 8],
    "v_readlane_b32 s8, v10, 9; s_nop 1; v_writelane_b32 v12, s8, 2": np.where(LANE == 2, A[9], C),
    "v_mbcnt_lo_u32_b32 v12, -1, 0; v_mbcnt_hi_u32_b32 v12, -1, v12": LANE,
    "ds_write_b32 v1, v10; ds_read_i8 v12, v1 offset:3": A.view(np.int32) >> 24,
    "ds_write2st64_b32 v1, v10, v11 offset1:2; ds_read_b32 v12, v1 offset:512": B,
    "global_load_short_d16_hi v12, v1, s[4:5]": C & 0xFFFF | A << 16,
    "scratch_store_dword off, v11, off offset:8; scratch_load_dword v12, off, off offset:8": B,
}
GFX950 = {
    "v_cmpx_gt_u32 vcc, 5, v0; v_mov_b32 v12, 0; s_mov_b64 exec, -1": C * (LANE >= 5),
    "v_add_u32 v12, sext(v10), v11 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3": (
        (A.view(np.int32) >> 24).view(np.uint32) + B << 16 | C & 0xFFFF
    ),
    "v_cvt_f16_f32 v12, v10": halves(X, 0 * np.abs(X), np.float16),
    "v_mov_b32 v12, v10 row_bcast:31": np.where(LANE < 32, C, A[31]),
    "v_mov_b32 v12, v10 row_bcast:15": np.where(LANE < 16, C, A[((LANE & 48) - 1) % 64]),
    "v_permlane32_swap_b32 v12, v10": np.where(LANE & 32, A[LANE ^ 32], C),
    "v_max_f32 v12, 0x7f800001, v10": np.full(64, 0x7FC00001, np.uint32),
    "v_pk_mov_b32 v[12:13], v[10:11], v[12:13] op_sel:[1,0]": B,
    "s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v12, v10; s_set_gpr_idx_off": B,
    "v_accvgpr_write_b32 a3, v10; v_accvgpr_read_b32 v12, a3": A,
}
GFX1250 = {
    "v_cmpx_gt_u32 5, v0; v_mov_b32 v12, 0; s_mov_b32 exec_lo, -1": C * (LANE >= 5),
    "v_cvt_f16_f32 v12, v10": C & 0xFFFF0000 | halves(X, 0 * np.abs(X), np.float16),
    "v_dual_mov_b32 v12, v11 :: v_dual_add_f32 v11, v12, v10": B,
    "v_mov_b32 v12, v10 dpp8:[7,6,5,4,3,2,1,0]": A[LANE ^ 7],
    "s_mov_b32 s8, 0x33333333; v_permlanex16_b32 v12, v10, s8, s8": A[(LANE & 16 ^ 16) + 3],
    "s_mov_b32 s8, 2.0; v_pk_mul_f32 v[10:11], v[10:11], s[8:9] op_sel_hi:[1,0]"
    "; v_mov_b32 v12, v11": 2 * Y,
    "s_set_vgpr_msb 0x40; v_mov_b32 v11, v10; s_set_vgpr_msb 1; v_mov_b32 v12, v11"
    "; s_set_vgpr_msb 0": A,
    "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001; v_mov_b32 v12, 0"
    "; s_set_vgpr_msb 0": C,
    "v_max_num_f32 v12, 0x7f800001, v10": A,
    "v_dot4_i32_iu8 v12, v10, v11, v12 neg_lo:[0,1,0]": C + dot_bytes("u1", "i1"),
    # 1.5 * (1 + 2^-7) is a tie, which the tiny addend breaks downwards.
    "v_mov_b32 v10, 0x3fc0; v_mov_b32 v11, 0x3f81; v_pk_fma_bf16 v12, v10, v11, 0x8d80": 0 * LANE
    + 0x3FC1,
    "s_mov_b32 exec_lo, 0; v_s_exp_f32 s8, -2.0; s_mov_b32 exec_lo, -1; v_mov_b32 v12, s8": np.full(
        64, 0.25, np.float32
    ),
    "v_permlane_xor_b32 v12, v10, 5, 8": A[LANE ^ 5],
    "v_permlane_bcast_b32 v12, v10, 11, 8": A[LANE & ~np.uint32(7) | 3],
    "v_permlane_up_b32 v12, v10, 3, 16": np.where(LANE % 16 < 3, A, np.roll(A, 3)),
    "v_permlane_down_b32 v12, v10, 3, 16": np.where(LANE % 16 > 12, A, np.roll(A, -3)),
    "v_permlanex16_var_b32 v12, v10, v11": A[(LANE & 16 ^ 16) + B % 16],
    "v_permlane_idx_gen_b32 v12, v11, 8": 4 * (LANE // 8 * 8 + B % 8),
    "global_load_b32 v12, v0, s[4:5] scale_offset": A,
}
CASES = [("gfx950", *case) for case in (BOTH | GFX950).items()]
CASES += [("gfx1250", *case) for case in (BOTH | GFX1250).items()]


@pytest.mark.parametrize(("target", "text", "expected"), CASES, ids=[str(c[:2]) for c in CASES])
def test_result(target, text, expected):
    lanes = LANES[target]
    body = f"{load_registers(target, 10, 3)}; {text}; {wait(target)}"
    image = assemble(target, f"{body}; {store_registers(target, 12, 1)}", vgprs=288)
    got = run_image(target, image, np.stack([A, B, C])[:, :lanes])
    np.testing.assert_array_equal(got[:lanes], expected.view(np.uint32)[:lanes])


BYTES = RNG.integers(0, 256, 4096, dtype=np.uint8)


def dump_lds(target, words):
    """Copies LDS to the output."""
    step, count = 4 * LANES[target], words // LANES[target]
    reads = "; ".join(f"ds_read_b32 v{10 + i}, v1 offset:{i * step}" for i in range(count))
    return f"{wait(target)}; {reads}; {wait(target)}; {store_registers(target, 10, count)}"


@pytest.mark.parametrize(("name", "size"), [("ubyte", 1), ("ushort", 2), ("dwordx4", 16)])
def test_a_load_to_lds_is_dense_by_lane_and_writes_zeros_past_the_bound(name, size):
    bound = 40 * size + (8 if size == 16 else 0)
    body = f"""s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, {bound}; s_mov_b32 s11, 0x27000
        s_mov_b32 m0, 0; v_mul_u32_u24 v2, {size}, v0; buffer_load_{name} v2, s[8:11], 0 offen lds
        {dump_lds("gfx950", 16 * max(size, 4))}"""
    expected = np.where(np.arange(64 * size) < bound, BYTES[: 64 * size], 0).astype(np.uint8)
    expected = expected.view(f"u{min(size, 4)}")
    np.testing.assert_array_equal(run("gfx950", body, BYTES)[: len(expected)], expected)


@pytest.mark.parametrize(
    ("target", "name", "order"),
    [("gfx950", "ds_read_b64_tr_b8", (0, 1, 2, 3)), ("gfx1250", "ds_load_tr8_b64", (0, 2, 1, 3))],
)
def test_a_transposing_load_turns_eight_rows_of_sixteen_bytes(target, name, order):
    lanes = LANES[target]
    body = f"""v_lshlrev_b32 v2, 3, v0; global_load_dwordx2 v[8:9], v2, s[4:5]; {wait(target)}
        ds_write_b64 v2, v[8:9]; {name} v[8:9], v2; {wait(target)}
        global_store_dwordx2 v2, v[8:9], s[6:7]"""
    # Of sixteen lanes, gfx950 has the halves of a row side by side, and gfx1250 four apart.
    rows = BYTES[: 8 * lanes].reshape(-1, 2, 4, 8)
    expected = rows.transpose(order).reshape(-1, 8, 16).transpose(0, 2, 1)
    np.testing.assert_array_equal(
        run(target, body, BYTES).view(np.uint8)[: 8 * lanes], expected.ravel()
    )


def tensor(base, width, rows, inside, stride, flags=0):
    first = [1, 0, f"s{base}", f"s{base + 1}"]
    second = [flags, inside[0] << 16, inside[1] << 16, width << 16, rows, stride, 0, 0]
    moves = [f"s_mov_b32 s{8 + i}, {word}" for i, word in enumerate(first + second)]
    return "; ".join([*moves, "s_bitset1_b32 s11, 31"])


def test_a_tensor_load_pads_rows_and_fills_what_is_outside_with_zeros():
    pad_16_after_16 = 1 << 20 | 1 << 22 | 3 << 25
    body = f"""v_mov_b32 v8, -1; ds_store_b32 v1, v8; s_wait_dscnt 0
        {tensor(4, 16, 4, (10, 3), 100, pad_16_after_16)}; tensor_load_to_lds s[8:11], s[12:19]
        {dump_lds("gfx1250", 32)}"""
    expected = np.zeros((4, 32), np.uint8)
    expected[:3, :10], expected[:, 16:] = BYTES[:300].reshape(3, 100)[:, :10], 255
    np.testing.assert_array_equal(
        run("gfx1250", body, BYTES).view(np.uint8)[:128], expected.ravel()
    )


def test_a_tensor_store_drops_what_is_outside():
    body = f"""global_load_async_to_lds_b32 v1, v1, s[4:5]; s_wait_asynccnt 0
        {tensor(6, 32, 4, (10, 3), 100)}; tensor_store_from_lds s[8:11], s[12:19]"""
    expected = np.zeros((4, 100), np.uint8)
    expected[:3, :10] = BYTES[:96].reshape(3, 32)[:, :10]
    np.testing.assert_array_equal(
        run("gfx1250", body, BYTES).view(np.uint8)[:400], expected.ravel()
    )


@pytest.mark.parametrize(
    ("pitch", "swizzle", "ways"), [(128, 0, 4), (144, 0, 2), (160, 0, 1), (128, 7, 1)]
)
def test_bank_conflicts_of_an_operand_read(pitch, swizzle, ways):
    body = f"""v_and_b32 v2, 15, v0; v_lshrrev_b32 v3, 4, v0; v_and_b32 v4, {swizzle}, v0
        v_xor_b32 v3, v3, v4; v_mul_u32_u24 v2, {pitch}, v2; v_lshl_add_u32 v2, v3, 4, v2
        ds_read_b128 v[8:11], v2"""
    run("gfx950", body, groups=3)
    assert report()["lds"] == {
        "instructions": 3,
        "cycles": 12 * ways,
        "conflict_cycles": 12 * (ways - 1),
    }
    (read,) = (row for row in report()["by_address"] if row["class"] == "lds")
    assert (read["count"], read["conflict_cycles"]) == (3, 12 * (ways - 1))


def test_setvskip_skips_vector_instructions_while_its_bit_is_set():
    body = """v_mov_b32 v8, 1; s_mov_b32 s8, 4
        s_setvskip s8, 2; v_add_u32 v8, 2, v8; s_setvskip s8, 1; v_add_u32 v8, 4, v8
        global_store_dword v1, v8, s[6:7]
        s_setvskip s8, 2; global_store_dword v1, v0, s[6:7]; s_setvskip 0, 0"""
    assert (run("gfx950", body).view(np.uint32)[:64] == 5).all()


def test_float_atomics_from_many_workgroups_add_up():
    body = "v_mov_b32 v8, 0.5; global_atomic_add_f32 v1, v8, s[6:7]"
    assert (run("gfx950", body, groups=300).view(np.float32)[:64] == 150).all()
    assert report()["global"]["bytes_written"] == 300 * 256

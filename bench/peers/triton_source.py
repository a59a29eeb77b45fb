"""One GEMM in Triton for every scaling. Its annotations are Triton's, so mypy leaves it alone."""
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def gemm(
    a,
    b,
    a_scale,
    b_scale,
    out,
    m,
    n,
    k,
    A_TYPE: tl.constexpr,
    B_TYPE: tl.constexpr,
    SCALING: tl.constexpr,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    HAS_TAIL: tl.constexpr,
):
    A_PACK: tl.constexpr = 2 if A_TYPE == "e2m1" else 1
    B_PACK: tl.constexpr = 2 if B_TYPE == "e2m1" else 1
    BAND: tl.constexpr = 4
    DIES: tl.constexpr = 8

    # Each die takes a run of tiles, in bands of rows, so that its L2 sees each operand often.
    tiles_m, tiles_n = tl.cdiv(m, TILE_M), tl.cdiv(n, TILE_N)
    tiles, die = tiles_m * tiles_n, tl.program_id(0) % DIES
    index = die * (tiles // DIES) + tl.minimum(die, tiles % DIES) + tl.program_id(0) // DIES
    first = index // (BAND * tiles_n) * BAND
    height = tl.minimum(tiles_m - first, BAND)
    rows = (first + index % (BAND * tiles_n) % height) * TILE_M + tl.arange(0, TILE_M)
    columns = index % (BAND * tiles_n) // height * TILE_N + tl.arange(0, TILE_N)

    # Rows past the edge read the last row again and are never stored.
    group = tl.program_id(1)
    a_rows = group * m + tl.minimum(rows, m - 1)
    b_rows = group * n + tl.minimum(columns, n - 1)
    a_stride, b_stride = tl.multiple_of(k // A_PACK, 16), tl.multiple_of(k // B_PACK, 16)
    a_at = a_rows[:, None] * a_stride + tl.arange(0, TILE_K // A_PACK)[None, :]
    b_at = b_rows[None, :] * b_stride + tl.arange(0, TILE_K // B_PACK)[:, None]
    blocks = tl.arange(0, TILE_K // 32)[None, :]
    # With a tail, the rows of MX scales are padded to whole steps, so that they stay aligned.
    mx_stride = tl.multiple_of(tl.cdiv(k, TILE_K) * (TILE_K // 32) if HAS_TAIL else k // 32, 4)

    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for step in range(k // TILE_K):
        x = tl.load(a + step * (TILE_K // A_PACK) + a_at)
        w = tl.load(b + step * (TILE_K // B_PACK) + b_at)
        if SCALING == "e8m0_1x32":
            x_scale = tl.load(
                a_scale + step * (TILE_K // 32) + a_rows[:, None] * mx_stride + blocks
            )
            w_scale = tl.load(
                b_scale + step * (TILE_K // 32) + b_rows[:, None] * mx_stride + blocks
            )
            total = tl.dot_scaled(x, x_scale, A_TYPE, w, w_scale, B_TYPE, total)
        elif SCALING == "f32_1x128_128x128":
            x_scale = tl.load(a_scale + step + a_rows * (k // 128))
            w_scale = tl.load(b_scale + step + b_rows // 128 * (k // 128))
            total += tl.dot(x, w) * x_scale[:, None] * w_scale[None, :]
        else:
            total = tl.dot(x, w, total)

    # Masks slow a loop down, so the partial step stands outside it.
    if HAS_TAIL:
        tl.static_assert(SCALING == "e8m0_1x32")
        last = k // TILE_K
        a_left = tl.multiple_of(k % TILE_K // A_PACK, 16)
        b_left = tl.multiple_of(k % TILE_K // B_PACK, 16)
        a_inside = tl.arange(0, TILE_K // A_PACK)[None, :] < a_left
        b_inside = tl.arange(0, TILE_K // B_PACK)[:, None] < b_left
        x = tl.load(a + last * (TILE_K // A_PACK) + a_at, a_inside, 0.0)
        w = tl.load(b + last * (TILE_K // B_PACK) + b_at, b_inside, 0.0)
        x_scale = tl.load(a_scale + last * (TILE_K // 32) + a_rows[:, None] * mx_stride + blocks)
        w_scale = tl.load(b_scale + last * (TILE_K // 32) + b_rows[:, None] * mx_stride + blocks)
        total = tl.dot_scaled(x, x_scale, A_TYPE, w, w_scale, B_TYPE, total)

    if SCALING == "f32_per_tensor":
        total *= tl.load(a_scale) * tl.load(b_scale)
    elif SCALING == "f32_per_token_per_channel":
        total *= tl.load(a_scale + a_rows)[:, None] * tl.load(b_scale + b_rows)[None, :]
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    out_at = (group * m + rows)[:, None] * n + columns[None, :]
    tl.store(out + out_at, total.to(tl.bfloat16), inside)

"""Seeded random kernels, over kinds, formats, layouts, tiles and work splits."""

import random

from machine_code import (
    BLOCK_128,
    MX,
    MX_SHUFFLED,
    MX_WORDS,
    ROW,
    ROW_128,
    TENSOR,
    CompileError,
    compile_problem,
    problem,
)

KINDS = ["dense", "group_offsets", "m_indices", "masked_m", "k_offsets", "group_table"]
TILES = ["t16x16_w1x1_b8", "t16x32_b6", "t16x64", "t32x128", "t64x64", "t128x128", "t256x256"]
SPLITS = ["tiles", "walk", "splitk2", "streamk", "streamkatomic"]


def random_request(generator, target):
    pick = generator.choice
    scales = [(None, None), (TENSOR, TENSOR), (ROW, ROW), (ROW_128, BLOCK_128), (MX, MX)]
    scales += [(MX_WORDS, MX_WORDS), (MX_SHUFFLED.get(target, MX),) * 2]
    kind = pick(KINDS)
    fields = {
        "kind": kind,
        "layout": pick(["nt", "nt", "nn", "tn"]),
        "n": pick([72, 2880, 4096]),
        "k": 0 if kind in ("k_offsets", "group_table") else pick([512, 2880, 7168]),
        "out_type": pick(["bf16", "f16", "f32"]),
        "accumulate": pick([False, False, True]),
    } | pick([{}, {"bias_type": "bf16"}])
    a, b = (pick(["e4m3", "e4m3", "e5m2", "e2m1"]) for _ in "ab")
    order = pick(["plain", "plain", "tiled16"])
    return problem(a, b, pick(scales), order, **fields), f"{pick(TILES)}_{pick(SPLITS)}"


def random_kernels(target, count, seed=0):
    """The problem, the config asked for and the assembly of `count` kernels that compile."""
    generator = random.Random(seed)
    for _ in range(50 * count):
        description, config = random_request(generator, target)
        try:
            yield description, config, compile_problem(description, target, config)
        except CompileError as error:
            if "LLVM" in str(error) or "allow" not in str(error):
                raise
            continue
        if (count := count - 1) == 0:
            return
    raise AssertionError("nearly every request is refused")

"""The tables of docs/formats.md and docs/tools.md: what each chip takes, and why not the rest.

With TILEGEMM_WHOLE_SUPPORT=1 it tries every combination, and not a seeded share of them.
"""

import functools
import itertools
import os
import random

import pytest
from problems import KINDS, MX, NVFP4, ROW, TENSOR, Problem, Scale, Spec
from runtime import Refused, describe, select_config

NARROW, WIDE = ["e4m3", "e5m2", "e2m1"], ["bf16", "f16"]
SCALES = [None, TENSOR, ROW, Scale("f32", 1, 128), Scale("f32", 128, 128), MX, NVFP4]
ALL = list(itertools.product(NARROW + WIDE, NARROW, SCALES, SCALES, KINDS, ["nt", "nn", "tn"]))


@functools.cache
def tensors_of(name, type, scale, kind, layout):
    """One operand and its scale. Those of a come with the tensors that are neither's."""
    sizes = (256,) if kind == "dense" else (128, 256, 0)
    tensors = Problem(
        Spec(kind, sizes, 256, 256, (scale, scale), type, type, layout=layout)
    ).tensors()
    return {key: x for key, x in tensors.items() if key.startswith("b") == (name == "b")}


def reasons_against(chip, a, b, a_scale, b_scale, layout):
    """A refusal must give one of these."""
    on_hopper = chip == "sm_90a"
    rules = {
        "only with a quantised a": a in WIDE and a_scale,
        "allowed for 16 bits: nt, nn": a in WIDE and layout == "tn",
        "e2m1": "e2m1" in (a, b) and layout != "nt",
        "as nvfp4": (a_scale == NVFP4 and a != "e2m1") or (b_scale == NVFP4 and b != "e2m1"),
        "allowed on sm_90a: nt": on_hopper and layout != "nt",
        "it has no FP4 instruction": on_hopper and a == "e2m1",
        "no FP8 type holds": on_hopper and a in NARROW and b_scale == NVFP4,
    }
    return [reason for reason, applies in rules.items() if applies]


@pytest.mark.parametrize("chip", ["gfx950", "gfx1250", "sm_90a"])
def test_the_tables_say_what_is_taken(chip):
    whole = os.environ.get("TILEGEMM_WHOLE_SUPPORT") == "1"
    # Ranking all of AMD's configs would take most of the time.
    config = None if chip == "sm_90a" else "t64x64x128_w2x2_tiles"
    for case in ALL if whole else random.Random(chip).sample(ALL, 250):
        a, b, a_scale, b_scale, kind, layout = case
        tensors = tensors_of("a", a, a_scale, kind, layout)
        tensors = tensors | tensors_of("b", b, b_scale, kind, layout)
        reasons = reasons_against(chip, a, b, a_scale, b_scale, layout)
        try:
            select_config(describe(tensors, layout, config=config), chip)
        except Refused as refusal:
            assert any(reason in str(refusal) for reason in reasons), (case, refusal)
        else:
            assert not reasons, case

import random

import ml_dtypes
import numpy as np
import pytest
import torch
from reference import E4M3, elements, scales

import tilegemm

A, B = elements(8, 64), elements(16, 64)
STACK, OFFSETS = elements(2, 16, 64), torch.tensor([0, 3, 8])
READ_ONLY = np.broadcast_to(np.float32(0), (8, 16))

CASES = [
    (TypeError, "a has dtype torch.float8_e4m3fnuz.*FNUZ", {"a": A.view(torch.float8_e4m3fnuz)}),
    (
        TypeError,
        "b has dtype float8_e5m2fnuz",
        {"b": np.zeros((16, 64), ml_dtypes.float8_e5m2fnuz)},
    ),
    (TypeError, "b has dtype float8_e4m3;", {"b": np.zeros((16, 64), ml_dtypes.float8_e4m3)}),
    (TypeError, "b has dtype float4_e2m1fn;", {"b": np.zeros((16, 64), ml_dtypes.float4_e2m1fn)}),
    (TypeError, "a has dtype torch.float32", {"a": A.float()}),
    (TypeError, "a is a list", {"a": [[1.0]]}),
    (TypeError, "b is a NoneType", {"b": None}),
    (TypeError, "a_scale has dtype torch.float64", {"a_scale": torch.ones(1).double()}),
    (TypeError, "b_scale has dtype >f4", {"b_scale": np.ones(1, ">f4")}),
    (TypeError, "bias has no address", {"bias": torch.ones(16).to_sparse()}),
    (TypeError, "out has dtype torch.int32", {"out": torch.zeros(8, 16).int()}),
    (TypeError, "out has dtype.*out_dtype", {"out": torch.zeros(8, 16), "out_dtype": torch.half}),
    (TypeError, "out_dtype is torch.float64", {"out_dtype": torch.float64}),
    (TypeError, "group_offsets has dtype", {"b": STACK, "group_offsets": OFFSETS.float()}),
    (TypeError, "accumulate is 'no'", {"accumulate": "no", "out": torch.zeros(8, 16)}),
    (TypeError, "config is 3", {"config": 3}),
    (TypeError, "kernel is a str", {"kernel": "kernel.co"}),
    (TypeError, "workspace has dtype", {"workspace": torch.zeros(4)}),
    (ValueError, "b is on the device meta; allowed: cpu", {"b": B.to("meta")}),
    (ValueError, "out is on the device meta", {"out": torch.empty(8, 16, device="meta")}),
    (ValueError, "out has a row stride of 0", {"out": torch.zeros(16).expand(8, 16)}),
    (ValueError, "out is read-only", {"out": READ_ONLY}),
    (ValueError, "out has shape", {"out": torch.zeros(16, 8)}),
    (ValueError, "out is None", {"accumulate": True}),
    (ValueError, "a has shape", {"a": A[0]}),
    (ValueError, "b has rank 6", {"b": B[None, None, None, None]}),
    (ValueError, "b has rank 4", {"b": B[None, None]}),
    (ValueError, "b has a stride .* shuffled", {"b": tilegemm.shuffle_weight(B).mT}),
    (ValueError, "a has the order tiled16", {"a": tilegemm.shuffle_weight(B)}),
    (ValueError, "a_scale has shape", {"a_scale": scales(3, 5)}),
    (ValueError, "a_scale is a lazily", {"a_scale": torch.ones(8, dtype=torch.cfloat).conj().imag}),
    (TypeError, "a_scaling is 128", {"a_scaling": 128}),
    (TypeError, "check_indices is 1", {"check_indices": 1}),
    (ValueError, "b_scaling is 'channel'", {"b_scale": scales(16), "b_scaling": "channel"}),
    (ValueError, "b_scale has shape .* mx", {"b_scale": scales(16, 1), "b_scaling": "mx"}),
    (ValueError, "layout is 'tt'", {"layout": "tt"}),
    (ValueError, "target is 'gfx942'", {"target": "gfx942"}),
    (ValueError, "config field is 'fast'", {"config": "fast"}),
    (ValueError, r"config is 't64x64\\x00_w2x2'; .* null", {"config": "t64x64\0_w2x2"}),
    (ValueError, r"work_split is 'tiles\\x00'; .* null", {"work_split": "tiles\0"}),
    (ValueError, r"target is 'gfx950\\x00x'; .* null", {"target": "gfx950\0x"}),
    (ValueError, r"target is '\\x00'; .* null", {"target": "\0"}),
    (ValueError, r"layout is 'nt\\x00'", {"layout": "nt\0"}),
    (ValueError, "group_offsets and masked_m", {"group_offsets": OFFSETS, "masked_m": OFFSETS}),
    (ValueError, r"group_offsets\[2\] is 9", {"b": STACK, "group_offsets": OFFSETS + 1}),
]


@pytest.mark.parametrize(("error", "message", "changes"), CASES, ids=[case[1] for case in CASES])
def test_the_error_names_the_argument(error, message, changes):
    with pytest.raises(error, match="^" + message):
        tilegemm.matmul(**{"a": A, "b": B, **changes})


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("b has 1 entries", {"b": [B]}),
        (r"a\[1\] has dtype torch.float32", {"a": [A, A.float()]}),
        (r"the type of a is e5m2; .*\(in group 1\)", {"a": [A, A.view(torch.float8_e5m2)]}),
        (r"a_row_stride is 128 bytes; allowed: 64", {"a": [A, elements(8, 128)[:, :64]]}),
        (r"out has shape \[8, 8\].*\(in group 0\)", {"out": [torch.zeros(8, 8)] * 2}),
        ("a has 0 entries", {"a": []}),
    ],
)
def test_groups_must_agree(message, changes):
    out = [torch.zeros(8, 16), torch.zeros(8, 16)]
    with pytest.raises((TypeError, ValueError), match=message):
        tilegemm.matmul_groups(**{"a": [A, A], "b": [B, B], "out": out, **changes})


@pytest.mark.parametrize("call", [tilegemm.compile, tilegemm.select_config, tilegemm.lower])
@pytest.mark.parametrize("option", [{"target": "gfx950\0x"}, {"config": "t64x64\0x"}])
def test_a_null_character_is_refused_ahead_of_time(call, option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} is .* null character"):
        call(A, B, **option)


def without_memory(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("workspace has dtype", {"workspace": torch.zeros(4)}),
        ("workspace has rank 2", {"workspace": torch.zeros(4, 4, dtype=torch.uint8)}),
        ("bias has shape .* null address", {"bias": without_memory(torch.zeros(16))}),
        (r"k_offsets\[1\] is 128", {"k_offsets": torch.tensor([0, 128])}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_atomic_call_leaves_out_alone(message, changes):
    out = torch.ones((1, 8, 16) if "k_offsets" in changes else (8, 16))
    with pytest.raises((TypeError, ValueError), match=message):
        tilegemm.matmul(A, B, out=out, work_split="stream-k-atomic", **changes)
    assert out.eq(1).all()


def test_a_refused_atomic_call_leaves_every_group_alone():
    out, b = [torch.ones(8, 16), torch.ones(8, 16)], [B, without_memory(B.clone())]
    with pytest.raises(ValueError, match="null address"):
        tilegemm.matmul_groups([A, A], b, out=out, work_split="stream-k-atomic")
    assert all(part.eq(1).all() for part in out)


def test_random_descriptions_are_accepted_or_refused():
    draw = random.Random(0)

    def tensor(*dtypes):
        rank = draw.choice([0, 1, 2, 2, 2, 2, 3, 3, 4, 5])
        shape = [draw.choice([0, 1, 4, 16, 16, 32, 64]) for _ in range(rank)]
        made = torch.empty(shape, dtype=draw.choice(dtypes), device="meta")
        return made.mT if rank > 1 and draw.random() < 0.1 else made

    accepted = 0
    for _ in range(1000):
        names = draw.sample(["a_scale", "b_scale", "bias", "out"], draw.randrange(2))
        options = {name: tensor(torch.float32, torch.uint8) for name in names}
        if draw.random() < 0.3:
            kind = draw.choice(["group_offsets", "m_indices", "masked_m", "k_offsets"])
            options[kind] = tensor(torch.int32)
        try:
            out = tilegemm.matmul(tensor(E4M3, torch.uint8), tensor(E4M3), **options)
            accepted += out.is_meta
        except (TypeError, ValueError) as error:
            assert "allowed" in str(error)
    assert accepted > 0

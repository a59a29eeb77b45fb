"""Seeded draws of problems, of the ways in which their tensors are stored, and of launches."""

from dataclasses import replace

from fusion import (
    ACTIVATIONS,
    GATED,
    LARGEST,
    OPERATIONS,
    OUT_SCALINGS,
    FusedProblem,
    Fusion,
    Input,
)
from problems import (
    KINDS,
    MX,
    NVFP4,
    SCALINGS,
    WHOLE,
    Scale,
    Spec,
    by_columns,
    shuffle_scale,
    tile_weights,
    with_row_gap,
)

AWKWARD = [1, 2, 7, 15, 16, 17, 31, 33, 63, 65, 100, 127, 128, 129, 200, 257]
FLOATS = ["bf16", "f16", "f32"]


def round_up(value, multiple):
    return -(-value // multiple) * multiple


def draw_small_blocks(rng):
    return Scale(rng.choice(["f32", "bf16", "e8m0"]), *rng.choice([(32, 32), (1, 64)]))


def draw_scales(rng, kind):
    if (share := rng.random()) < 0.6:
        return rng.choice([*SCALINGS.values(), SCALINGS["mx"]])
    # Under k_offsets, a scale with as many blocks of 64 as there are groups is read as [G, N].
    if share < 0.7 and kind != "k_offsets":
        return draw_small_blocks(rng), draw_small_blocks(rng)
    return tuple(
        Scale(rng.choice([*FLOATS, "e8m0"]), rng.choice([WHOLE, 1, 128]), rng.choice([0, 32, 128]))
        if rng.random() < 0.9
        else None
        for _ in "ab"
    )


def draw_plain_formats(rng, kind):
    layout = rng.choice(["nt", "nt", "nn", "tn"])
    a, b = (rng.choice(["e4m3", "e5m2", *["e2m1"] * (layout == "nt")]) for _ in "ab")
    return layout, a, b, draw_scales(rng, kind)


def draw_widened_formats(rng, kind):
    """Formats that some chip has to widen: a 16-bit a, FP4 weights and NVFP4."""
    a = rng.choice(["bf16", "bf16", "bf16", "f16", "f16", "e4m3", "e5m2", "e2m1", "e2m1"])
    is_wide = a in FLOATS
    b = rng.choice(["e2m1", "e2m1", "e4m3", "e5m2"]) if is_wide or a == "e2m1" else "e2m1"
    a_scale, b_scale = draw_scales(rng, kind)
    if b == "e2m1":
        b_scale = rng.choice([b_scale, MX, NVFP4, *[NVFP4] * 3 * (a == "e2m1")])
    a_scale = None if is_wide else NVFP4 if a == "e2m1" and rng.random() < 0.8 else a_scale
    layout = "nn" if is_wide and b != "e2m1" and rng.random() < 0.3 else "nt"
    return layout, a, b, (a_scale, b_scale)


def runs_on_hopper(spec):
    has_fp8_by_nvfp4 = spec.scales[1] == NVFP4 and spec.a not in FLOATS
    return spec.layout == "nt" and spec.a != "e2m1" and not has_fp8_by_nvfp4


def draw_spec(rng, draw_formats=draw_plain_formats):
    kind = rng.choice(KINDS)
    layout, a, b, scales = draw_formats(rng, kind)
    n = round_up(rng.choice(AWKWARD), 16 if layout != "nt" or rng.random() < 0.3 else 1)
    groups = 1 if kind == "dense" else rng.choice([1, 2, 3, 5])
    if kind == "k_offsets":
        multiple = max(32, *(scale.k if scale else 0 for scale in scales))
        sizes = tuple(multiple * rng.choice([0, 1, 1, 2, 3, 5]) for _ in range(groups))
        k = round_up(rng.choice(AWKWARD), 16 if layout == "tn" else 1)
        spare = rng.choice([0, 0, 32])
    else:
        sizes = tuple(rng.choice([0, *AWKWARD] if groups > 1 else AWKWARD) for _ in range(groups))
        unit = 32 if "e2m1" in (a, b) else 1 if layout == "tn" else 16
        k = round_up(rng.choice([1, 48, 128, 130, 256, 300, 512, 650, 1024, 1100]), unit)
        spare = 0 if kind == "dense" else rng.choice([0, 0, 3, 130])
        if layout == "tn" and kind == "dense":
            sizes = (round_up(sizes[0], 16),)
        elif layout == "tn":
            rows = {"group_offsets": sum(sizes), "masked_m": max(sizes)}.get(kind, 0)
            spare = round_up(rows + spare, 16) - rows
    return Spec(
        kind,
        sizes,
        n,
        k,
        scales,
        a,
        b,
        out=rng.choice(FLOATS),
        layout=layout,
        bias=rng.choice([None, None, *FLOATS]),
        index=rng.choice(["i32", "i64"]),
        spare=spare,
        accumulate=rng.random() < 0.2,
    )


def draw_storage(rng, spec, tensors, plain=()):
    """Stores some tensors in another way, and returns the orders. `plain` ones are not shuffled."""
    orders = {}
    shuffles = spec.layout == "nt" and spec.kind != "k_offsets"
    if shuffles and "b" not in plain and spec.n % 16 == 0 and rng.random() < 0.6:
        tensors["b"], orders["b"] = tile_weights(tensors["b"]), "tiled16"
    for name, scale in zip(("a_scale", "b_scale"), spec.scales, strict=True):
        # F16 lacks the range to take in MX scales, and promotion needs them in their plain order.
        if (
            shuffles
            and name not in plain
            and spec.a != "f16"
            and scale == MX
            and rng.random() < 0.5
        ):
            orders[name] = rng.choice(["n32k8", "n32k4"])
            tensors[name] = shuffle_scale(tensors[name], orders[name])
        elif scale and tensors[name].ndim > 1 and rng.random() < 0.3:
            tensors[name] = by_columns(tensors[name])
    for name in ("a", "b", "out"):
        if name not in orders and rng.random() < 0.25:
            unit = tensors["out"].itemsize if name == "out" else 16
            tensors[name] = with_row_gap(tensors[name], unit * rng.choice([1, 3, 8]))
    return orders


def draw_launch(rng, spec, target, orders, is_linear=True):
    splits = ["auto", "tiles", "split-k", "stream-k"]
    if target != "sm_90a":
        splits.append("walk")
    if spec.out == "f32" and spec.accumulate and is_linear:
        splits += ["stream-k-atomic"] * 2
    options = {"work_split": rng.choice(splits)}
    if options["work_split"].startswith(("stream-k", "walk")):
        options["max_workgroups"] = rng.choice([0, 4, 5, 13])
    # At these sizes the cost model would pick only the smallest tiles.
    config = [rng.choice(["", "", "t32x64", "t64x32", "t64x64", "t128x128"])]
    if target == "gfx1250" and spec.kind != "m_indices" and rng.random() < 0.2:
        config.append(rng.choice(["c1x2", "c2x1", "c2x2"]))
    return options | {"config": "_".join(config), "orders": orders}


def draw_hopper_config(rng):
    rows = rng.choice([16, 32, 64, 64, 128, 128, 192, 256])
    columns = rng.choice([32, 64, 96, 128, 128, 144, 176, 192, 256, 256])
    split = rng.choice(["tiles", "tiles", "streamk", "splitk2", "splitk3", "splitk4"])
    clusters = ["", "", "c2x1", "c1x2", *([f"c1x1x{split[-1]}"] * 2 * ("splitk" in split))]
    return "_".join(filter(None, [f"t{rows}x{columns}", split, rng.choice(clusters)]))


def draw_config(rng, target):
    """Any shape that a user might try, legal or not."""
    if target == "sm_90a":
        return draw_hopper_config(rng)
    tiles = [16, 32, 48, 64, 96, 128, 160, 192, 256, 256, 512]
    fields = [
        f"t{rng.choice(tiles)}x{rng.choice(tiles)}x{rng.choice([128, 128, 256, 512])}",
        f"w{rng.choice([1, 2, 4])}x{rng.choice([1, 2, 4, 8])}",
        f"b{rng.choice([2, 2, 3, 4, 5])}",
        rng.choice(["simple", "lookahead", "interleave", "pingpong"]),
        rng.choice(["tiles", f"splitk{rng.randint(2, 9)}", "streamk"]),
        rng.choice(["c1x1", "c1x1", "c2x1", "c1x4", "c3x2"]) if target == "gfx1250" else "c1x1",
    ]
    return "_".join(fields)


def draw_parameters(rng, activation):
    choices = {"limit": [0.5, 3, 100]} if activation in GATED else {}
    if activation == "swiglu_oai":
        choices |= {"alpha": [1, 0.25, -2], "beta": [0, -1.5]}
    return tuple((name, rng.choice(some)) for name, some in choices.items() if rng.random() < 0.4)


def draw_input(rng):
    axes = rng.choice(["", "m", "n", "mn", "mn", "g", "gm", "gn", "gmn"])
    return Input(rng.choice(FLOATS), axes, rng.choice([*OPERATIONS]), rng.randrange(4))


def draw_fusion(rng, spec):
    orders = [None, "halves", "interleaved", "interleaved"]
    while True:
        activation = rng.choice(ACTIVATIONS) if rng.random() < 0.55 else None
        has_region = rng.random() < 0.35
        takes_order = activation in GATED or (has_region and not activation and rng.random() < 0.4)
        fusion = Fusion(
            gather=rng.choice([None, None, "i32", "i64"]) if spec.layout != "tn" else None,
            source_rows=rng.choice([0, *AWKWARD, 700]),
            activation=activation,
            parameters=draw_parameters(rng, activation),
            order=rng.choice(orders) if takes_order else None,
            inputs=tuple(draw_input(rng) for _ in range(rng.randrange(4))) if has_region else None,
            out_scaling=rng.choice([None, None, None, *OUT_SCALINGS]),
        )
        if fusion.gather or fusion.options():
            return fusion


def draw_fused_spec(rng, target, draw_formats=draw_plain_formats):
    while True:
        spec = draw_spec(rng, draw_formats)
        if draw_formats is draw_widened_formats and runs_on_hopper(spec):
            break
        is_fp8 = "e2m1" not in (spec.a, spec.b)
        if target != "sm_90a" or (is_fp8 and spec.layout == "nt" and spec.kind != "k_offsets"):
            break
    fusion = draw_fusion(rng, spec)
    if fusion.out_scaling:
        spec = replace(spec, out=rng.choice(["e4m3", *LARGEST]), accumulate=False)
    multiple = rng.choice([1, 1, 16, 32]) if spec.out != "e2m1" else rng.choice([2, 32])
    if spec.layout != "nt":
        multiple = max(multiple, 8 if fusion.order == "interleaved" else 16)
    columns = round_up(rng.choice([*AWKWARD, 100, 192, 192, 256, 320, 384]), multiple)
    return replace(spec, n=2 * columns if fusion.pairs else columns), fusion


def draw_fused(rng, target, shuffles=True, draw_formats=draw_plain_formats):
    """A problem, its tensors as they are stored, and the options of a launch."""
    spec, fusion = draw_fused_spec(rng, target, draw_formats)
    problem = FusedProblem(spec, fusion, rng.randrange(2**31))
    tensors = problem.tensors()
    half = problem.columns if fusion.in_halves else 0
    cannot_shuffle = {"a_scale": fusion.gather, "b": half % 16, "b_scale": half % 32}
    plain = [name for name, cannot in cannot_shuffle.items() if cannot or not shuffles]
    orders = draw_storage(rng, spec, tensors, plain)
    for name, tensor in tensors.items():
        is_named = name.startswith(("in", "out_scale", "a_rows"))
        if name == "out_scale" and rng.random() < 0.4:
            tensors[name] = by_columns(tensor)
        elif is_named and tensor.ndim > 1 and rng.random() < 0.4:
            gap, offset = (tensor.itemsize * rng.choice([0, 1, 3, 8]) for _ in range(2))
            tensors[name] = with_row_gap(tensor, gap, offset)
    return problem, tensors, draw_launch(rng, spec, target, orders, fusion.is_linear)

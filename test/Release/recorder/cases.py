"""What to store. The tests never read this file: they follow each release's index.json."""

from problems import MX, ROW, SCALINGS, Scale, Spec

TENSORS, ROWS, BLOCKS = (SCALINGS[name] for name in ("tensor", "row", "block"))
WIDE_BLOCKS = (Scale("f16", 128, 128), Scale("bf16", 1, 128))
FP4 = Spec("group_offsets", (9, 20), 32, 512, (MX, MX), a="e2m1", b="e2m1", out="bf16")

PROBLEMS = {
    "dense": Spec("dense", (21,), 24, 272, TENSORS, b="e5m2", out="bf16", bias="f16"),
    "ragged": Spec("group_offsets", (19, 0, 5), 16, 384, BLOCKS, spare=3),
    "contiguous": Spec("m_indices", (5, 18), 24, 128, ROWS, index="i64", out="bf16", bias="f32"),
    "masked": Spec("masked_m", (0, 7, 17), 16, 256, (MX, MX), a="e5m2", out="f16", spare=1),
    "accumulating": Spec("dense", (9,), 19, 512, (ROW, None), accumulate=True),
    "wide_blocks": Spec("group_offsets", (3, 6), 8, 256, WIDE_BLOCKS, spare=125),
    "unscaled": Spec("group_offsets", (17, 2), 16, 512),
    "nn": Spec("dense", (12,), 32, 256, BLOCKS, layout="nn", out="bf16"),
    "gradient": Spec("k_offsets", (64, 0, 160), 16, 32, (MX, MX), layout="tn"),
    "fp8_by_fp4": Spec("dense", (10,), 24, 1024, (MX, MX), b="e2m1", out="bf16"),
    "fp4_n32k8": FP4,
    "fp4_n32k4": FP4,
    "by_hand": Spec("group_offsets", (18, 1), 64, 512, spare=2),
}
SHUFFLED = {"fp4_n32k8": "n32k8", "fp4_n32k4": "n32k4"}

ON_BOTH_AMD_CHIPS = [
    ("dense", "t32x32x128_w2x2_b2_simple_tiles"),
    ("ragged", "t16x16x128_w1x1_b3_simple_streamk"),
    ("contiguous", "t64x32x128_w2x1_b3_lookahead_tiles"),
    ("masked", "t16x16x128_w1x1_b2_simple_walk"),
    ("accumulating", "t16x32x128_w1x2_b2_simple_splitk3"),
    ("wide_blocks", "t32x16x128_w1x1_b2_simple_tiles"),
    ("unscaled", "t16x16x128_w1x1_b2_simple_streamkatomic"),
    ("nn", "t32x32x128_w1x1_b2_interleave_tiles"),
    ("gradient", "t32x32x128_w1x1_b2_simple_tiles"),
]
# gfx1250's usual config for decoding, with the most tensor copies in flight.
DEEP_RINGS = ("fp8_by_fp4", "t16x16x128_w1x1_b8_simple_tiles")
KERNELS = {
    "gfx950": [
        *ON_BOTH_AMD_CHIPS,
        ("fp8_by_fp4", "t64x128x128_w2x4_b2_pingpong_tiles"),
        ("fp4_n32k8", "t32x32x256_w1x1_b2_simple_splitk2"),
    ],
    "gfx1250": [
        *ON_BOTH_AMD_CHIPS,
        DEEP_RINGS,
        ("fp4_n32k4", "t32x32x128_w1x1_b8_simple_tiles"),
        ("dense", "t16x16x128_w1x1_b2_simple_tiles_c2x2"),
    ],
    "sm_90a": [
        ("dense", "t64x32_w4x1_tiles_c1x2"),
        ("ragged", "t16x64_w1x4_streamk"),
        ("contiguous", "t128x32_w8x1_tiles_c1x1"),
        ("masked", "t64x16_w4x1_tiles_c1x1"),
        ("accumulating", "t16x64x128_w1x4_splitk2_c1x1x2"),
        ("wide_blocks", "t64x16x128_w4x1_splitk2_c1x1"),
        ("unscaled", "t64x16_w4x1_streamkatomic"),
    ],
}

# Lowered MLIR has its waits already, so today's passes may not get to bound those copies.
EMITTED = {("gfx1250", "tile"): DEEP_RINGS, ("gfx1250", "mlir"): DEEP_RINGS}

# The kind has no problem file, so programs/launcher.c launches this kernel.
GROUP_TABLE = """
func.func @matmul(%a: memref<?x?x?xf8E4M3FN>, %b: memref<?x16x?xf8E4M3FN>,
                  %out: memref<?x?x16xf32>, %table: memref<?x8xi64>) {
  gemm.matmul %a, %b into %out groups <group_table> (%table : memref<?x8xi64>)
      : memref<?x?x?xf8E4M3FN>, memref<?x16x?xf8E4M3FN>, memref<?x?x16xf32>
  return
}
"""

# Each row is the problem of its name. No cost model would choose the tuned tile for them.
WORKLOADS = """\
name,kind,groups,m,n,k,a_type,b_type,scaling,layout,out_type,bias_type,accumulate,peer,peer_us
dense,dense,1,21,24,272,e4m3,e5m2,f32_per_tensor,nt,bf16,f16,no,example,1.5
ragged,grouped_offsets,3,27,16,384,e4m3,e4m3,f32_1x128_128x128,nt,f32,,no,,
"""
TUNED_TILE = "t96x48x128_w1x1"

# Each name in part, and the text that any completion of it holds. `_` ends a field.
CONFIG_PARTS = {
    "auto": "",
    "t128x128": "t128x128x",
    "t64x64x256,b3": "t64x64x256_ b3_",
    "tiles": "tiles_",
    "splitk4": "splitk4_",
    "streamk": "streamk_",
    "streamkatomic": "streamkatomic_",
    "w1x4": "w1x4_",
    "c1x1": "c1x1",
}
AMD_PARTS = {name: f"{name}_" for name in ("simple", "lookahead", "interleave", "walk", "b8")}
TARGET_PARTS = {
    "gfx950": AMD_PARTS | {"pingpong": "pingpong_"},
    "gfx1250": AMD_PARTS | {"c2x2": "c2x2_"},
    "sm_90a": {"roles": "roles_", "c2x1": "c2x1_", "splitk2_c1x1x2": "splitk2_ c1x1x2_"},
}

"""The foreign kernels that the emulator must run, and the shapes it runs them on."""

import numpy as np

from peers import aiter
from peers.kernel import run_on_random_data
from peers.operands import Format, Shape
from peers.triton_kernel import TritonConfig, TritonKernel

NO_AITER = f"set {aiter.CHECKOUT_VARIABLE} to a checkout of ROCm/aiter"

# Scales that differ in every block, and FP8 against FP4, keep a wrong K order from cancelling.
TRITON_KERNELS = [
    TritonKernel(Format(a_type, b_type, scaling), config)
    for a_type, b_type, scaling, config in [
        ("e4m3", "e4m3", "f32_per_tensor", TritonConfig(64, 64, 128)),
        ("e5m2", "e4m3", "f32_per_token_per_channel", TritonConfig(128, 64, 128, waves=8)),
        ("e4m3", "e4m3", "f32_1x128_128x128", TritonConfig(64, 64, 128)),
        ("e4m3", "e4m3", "e8m0_1x32", TritonConfig(64, 64, 256)),
        ("e4m3", "e5m2", "e8m0_1x32", TritonConfig(64, 64, 128, matrix_rows=32)),
        ("e4m3", "e2m1", "e8m0_1x32", TritonConfig(64, 64, 256)),
        ("e2m1", "e5m2", "e8m0_1x32", TritonConfig(32, 64, 256, stages=3)),
        ("e2m1", "e2m1", "e8m0_1x32", TritonConfig(64, 64, 256, matrix_rows=32)),
        ("e4m3", "e2m1", "e8m0_1x32", TritonConfig(16, 64, 512, stages=3, has_tail=True)),
        ("e2m1", "e2m1", "e8m0_1x32", TritonConfig(64, 64, 256, has_tail=True)),
    ]
]


def triton_cases():
    return [
        (kernel, Shape(150, 144, 1120 if kernel.config.has_tail else 1024))
        for kernel in TRITON_KERNELS
    ]


def aiter_shapes(kernel):
    if kernel.target == "gfx1250":
        rows = kernel.tile_m * kernel.cluster[1] if kernel.cluster[1] > 1 else kernel.tile_m + 6
        yield Shape(rows, kernel.tile_n * kernel.cluster[0], 2048)
        return
    # Two tiles each way, the last one ragged, and enough K to go round every loop.
    m = kernel.tile_m + (19 if getattr(kernel, "bounds_rows", True) else kernel.tile_m)
    n = 2 * kernel.tile_n
    yield Shape(m, n, 2304 if kernel.format.a_type == "e2m1" else 1664)
    if kernel.accepts(partial_step := Shape(m, n, 832)):
        yield partial_step
    if kernel.can_split:
        yield Shape(m, n, 2048, split_k=2)


def aiter_cases():
    checkout = aiter.checkout_from_environment()
    kernels = aiter.find_kernels(checkout) if checkout else []
    return [(kernel, shape) for kernel in kernels for shape in aiter_shapes(kernel)]


def case_name(case):
    kernel, shape = case
    suffix = "-split" if shape.split_k > 1 else "-tail" if shape.k % 128 else ""
    return f"{kernel.target}-{kernel.name}{suffix}"


def run_and_check(kernel, shape):
    """Returns the emulator's report. A fault, or a report from any check, raises."""
    assert kernel.accepts(shape)
    outcome = run_on_random_data(kernel, shape)
    wrong = ~(np.abs(outcome.got - outcome.expected) <= outcome.tolerance)
    assert not wrong.any(), (
        f"{wrong.sum()} of {wrong.size} are wrong; the first, at {np.argwhere(wrong)[0]}, "
        f"is {outcome.got[wrong][0]} and should be {outcome.expected[wrong][0]}"
    )
    assert outcome.report["checks"]
    return outcome.report

"""FP8 and MX matrix products and expert layers, on torch tensors and NumPy arrays."""

from . import _native
from ._checkpoint import read_experts, read_linear
from ._kernels import Kernel, compile, load, lower, select_config, warm_up, workspace_size
from ._matmul import matmul, matmul_groups
from ._moe import fused_moe, moe_workspace_size, precompile_moe, warm_up_moe
from ._native import KernelFault, UnavailableError
from ._nvfp4 import quantize_nvfp4
from ._quantize import quantize, quantize_both_axes
from ._quantize_host import dequantize
from ._shuffle import shuffle_scale, shuffle_weight, unshuffle_scale, unshuffle_weight
from ._warnings import CallWarning, CopyWarning, EmulatorWarning, GradientWarning

__version__ = _native.version()

__all__ = [
    "CallWarning",
    "CopyWarning",
    "EmulatorWarning",
    "GradientWarning",
    "Kernel",
    "KernelFault",
    "UnavailableError",
    "compile",
    "dequantize",
    "fused_moe",
    "load",
    "lower",
    "matmul",
    "matmul_groups",
    "moe_workspace_size",
    "precompile_moe",
    "quantize",
    "quantize_both_axes",
    "quantize_nvfp4",
    "read_experts",
    "read_linear",
    "select_config",
    "shuffle_scale",
    "shuffle_weight",
    "unshuffle_scale",
    "unshuffle_weight",
    "warm_up",
    "warm_up_moe",
    "workspace_size",
]

"""DeepGEMM's FP8 and FP4 calls, under their current names and those from before July 2025.

Operands are `(data, scales)` pairs. Float32 scales are used as they are and never rounded to
UE8M0, so both values of `disable_ue8m0_cast` mean what they do on SM90. `compiled_dims` and
`expected_m_for_psum_layout` are hints for DeepGEMM's own kernels, and are ignored.
"""

# Every name that is imported here is exported.
# ruff: noqa: F403

import sys

from . import utils
from ._gemm import *
from ._k_groups import k_grouped_fp8_gemm_nt_contiguous as k_grouped_fp8_gemm_nt_contiguous
from ._k_groups import k_grouped_fp8_gemm_tn_contiguous as k_grouped_fp8_gemm_tn_contiguous
from ._settings import *
from ._settings import settings as _current
from .utils.layout import *
from .utils.math import *


def install() -> None:
    """Makes `import deep_gemm` give this module, in this process.

    Code that was written for DeepGEMM may read the rows labelled -1, so from now on the contiguous
    calls write them as DeepGEMM does.
    """
    this = sys.modules[__name__]
    if sys.modules.get("deep_gemm", this) is not this:
        raise RuntimeError("deep_gemm has been imported already; call install() before that")
    for module in this, utils, utils.layout, utils.math:
        sys.modules["deep_gemm" + module.__name__.removeprefix(__name__)] = module
    _current.writes_padding = True


def __getattr__(name: str) -> object:
    raise AttributeError(
        f"TileGEMM's deep_gemm has no {name}; it has the FP8 and FP4 GEMMs, their layouts and "
        "their casts, but no BF16, cuBLASLt, einsum, attention or Mega MoE kernels"
    )

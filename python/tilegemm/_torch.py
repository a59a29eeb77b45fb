"""Whether torch can be used. NumPy's users must not depend on the torch that is installed."""

from __future__ import annotations

from typing import Any

try:
    import torch
except Exception as error:  # A broken installation fails in many ways.
    _obstacle = f"importing torch fails: {error}"
else:
    # Of all that the package uses, this type came last.
    _is_recent = hasattr(torch, "float4_e2m1fn_x2")
    _obstacle = "" if _is_recent else f"torch is version {getattr(torch, '__version__', None)}"

HAS_TORCH = not _obstacle
_NEED = f"torch 2.8 or later, but {_obstacle}"
ALLOWED_ARRAYS = (
    "a torch.Tensor or a numpy.ndarray" if HAS_TORCH else f"a numpy.ndarray (tensors need {_NEED})"
)


def require_torch(module: str) -> None:
    if not HAS_TORCH:
        raise ImportError(f"{module} needs {_NEED}")


def is_compiling() -> bool:
    return HAS_TORCH and torch.compiler.is_compiling()


def surely(condition: Any) -> bool:
    """The condition, or False if a tracer cannot tell, as for a size that comes from a tensor."""
    if not is_compiling() and isinstance(condition, bool):
        return condition
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # It is slow to import.

    return guard_or_false(condition)


def require(condition: Any) -> None:
    """Gives a tracer a fact about sizes that it cannot prove. Its graph then checks the fact."""
    if HAS_TORCH:
        torch._check(condition)

"""The package's warnings. Each points at the caller's own line."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from . import _native
from ._torch import HAS_TORCH, is_compiling

if HAS_TORCH:
    import torch


class EmulatorWarning(UserWarning):
    """Raised as a warning once in a process, when a kernel first runs on the emulator."""


class GradientWarning(UserWarning):
    """A call that is not differentiable got a tensor that requires grad."""


class CopyWarning(UserWarning):
    """A GPU tensor was copied, because no kernel can read it where it lies."""


class CallWarning(UserWarning):
    """The runtime saw a likely mistake in a call, such as a scale whose shape has two readings."""


def warn(message: str, category: type[Warning] = CallWarning) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("tilegemm", "torch"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


_native.set_warning_function(warn)


def warn_of_lost_gradient(call: str, name: str) -> None:
    effect = "will be that of its old contents" if name == "out" else "will be missing"
    warn(
        f"{name} requires grad, but {call} is not differentiable, so its gradient {effect}. To "
        "train, use tilegemm.nn.mxfp8_grouped_linear; otherwise use torch.no_grad() or .detach()",
        GradientWarning,
    )


def check_gradients(call: str, arguments: Mapping[str, Any]) -> None:
    """Warns of the first tensor that autograd is following. An argument may be a list of them."""
    if not HAS_TORCH or not torch.is_grad_enabled():
        return
    for name, value in arguments.items():
        for tensor in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(tensor, torch.Tensor) and tensor.requires_grad:
                if not is_compiling():
                    return warn_of_lost_gradient(call, name)
                from ._tracing import warn_while_compiling

                warn_while_compiling(call, name)
                return

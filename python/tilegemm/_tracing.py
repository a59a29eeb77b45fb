"""Imported only while torch.compile traces, as its decorator loads the whole compiler."""

import torch

from ._results import geometry
from ._warnings import warn_of_lost_gradient


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def warn_while_compiling(call: str, name: str) -> bool:
    """A graph cannot hold a warning, so the tracer runs this once in place of tracing it."""
    warn_of_lost_gradient(call, name)
    return True


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def geometry_while_compiling(*options: object) -> tuple[int, int, str]:
    """The tracer cannot follow a call into the runtime."""
    ratio, block, scale_type = geometry(*options)
    return ratio, block, scale_type

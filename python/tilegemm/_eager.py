"""Runs a call on tensors that hold their own data. The torch ops end here too."""

from __future__ import annotations

from typing import Any

from ._aiter_order import checksums, refuse_aiter_order
from ._arguments import Named, entries
from ._batches import is_batch, join_rows, part_rows
from ._launch import launch, launch_groups
from ._strides import retry_with_copies, run_on_readable


def multiply(named: Named) -> Any:
    if checksums:
        refuse_aiter_order("b", named["b"])
    try:
        return launch(named)
    except ValueError as error:
        refusal = str(error)  # The error itself would hold this frame, and its tensors, in a cycle.
    if is_batch(named):
        return part_rows(multiply(join_rows(named)), named)
    return retry_with_copies(launch, named, refusal)


def multiply_groups(named: Named) -> None:
    for group, b in enumerate(entries(named["b"])):
        refuse_aiter_order(f"b[{group}]", b)
    run_on_readable(launch_groups, named, has_lists=True)

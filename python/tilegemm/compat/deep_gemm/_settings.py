"""DeepGEMM's settings, which hold for the whole process."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from ... import _devices

__all__ = [
    "get_num_sms",
    "get_pdl",
    "get_tc_util",
    "set_block_size_multiple_of",
    "set_ignore_compile_dims",
    "set_num_sms",
    "set_pdl",
    "set_tc_util",
]

# Kernels take one label for this many rows.
LABEL_ROWS = 128


@dataclass
class Settings:
    alignment: int = LABEL_ROWS
    max_workgroups: int | None = None
    # Whether rows labelled -1 are multiplied with the rest of their block.
    writes_padding: bool = False
    # These two only steer DeepGEMM's own kernels.
    tc_util: int = 100
    pdl: bool = False


settings = Settings()


def _all_sms() -> int:
    ordinal = torch.cuda.current_device() if torch.cuda.is_available() else _devices.HOST
    return _devices.open_device(ordinal, None).compute_units


def get_num_sms() -> int:
    return settings.max_workgroups or _all_sms()


def set_num_sms(new_num_sms: int) -> None:
    """Later calls launch at most this many workgroups. 0 is the whole chip."""
    if not isinstance(new_num_sms, int) or not 0 <= new_num_sms <= _all_sms():
        raise ValueError(f"new_num_sms is {new_num_sms!r}; allowed: 0 to {_all_sms()}")
    settings.max_workgroups = new_num_sms if 0 < new_num_sms < _all_sms() else None


def get_tc_util() -> int:
    return settings.tc_util


def set_tc_util(new_tc_util: int) -> None:
    settings.tc_util = new_tc_util or 100


def get_pdl() -> bool:
    return settings.pdl


def set_pdl(new_enable_pdl: bool) -> None:
    settings.pdl = new_enable_pdl


def set_ignore_compile_dims(new_value: bool) -> None:
    """A hint for DeepGEMM's own kernels."""


def set_block_size_multiple_of(new_value: int | tuple[int, int]) -> None:
    """A hint for DeepGEMM's own kernels."""

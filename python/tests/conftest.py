"""Runs the package that TILEGEMM_BUILD_DIR holds."""

import os
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:tilegemm runs CPU tensors")


@pytest.fixture
def build():
    return BUILD


@pytest.fixture(autouse=True)
def seed():
    import torch

    torch.manual_seed(0)

"""Runs the package that TILEGEMM_BUILD_DIR holds for this Python, or else the installed one."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
IS_BUILT = (BUILD / f"python/tilegemm/_native{sysconfig.get_config_var('EXT_SUFFIX')}").exists()
if IS_BUILT:
    sys.path.insert(0, str(BUILD / "python"))
    paths = [str(BUILD / "python"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:tilegemm runs CPU tensors")
    for name in ("Call", "Copy", "Gradient"):
        config.addinivalue_line("filterwarnings", f"error::tilegemm.{name}Warning")


@pytest.fixture
def emulator_library():
    import tilegemm

    folder = BUILD if IS_BUILT else Path(tilegemm.__file__).parent
    return str(folder / "lib/libtilegemm_hipemu.so")


@pytest.fixture
def idle_library():
    library = BUILD / "python/libtilegemm_idle_hip.so"
    if not library.exists():
        pytest.skip("needs a build folder, as the idle library is not installed")
    return library


@pytest.fixture(autouse=True)
def seed():
    import torch

    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def forget_aiters_weights():
    """With one seed, a weight that one test has shuffled can be another test's plain one."""
    from tilegemm import _aiter_order

    _aiter_order.checksums.clear()

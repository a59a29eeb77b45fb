"""Tests run on a GPU where one matches the target, and otherwise on the emulator."""

import os

import pytest
from commands import Commands
from runtime import Device

TARGETS = os.environ.get("TILEGEMM_TEST_TARGETS", "gfx950,gfx1250").split(",")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("TILEGEMM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session", params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="session")
def device(target):
    return Device(target)


@pytest.fixture
def commands(tmp_path):
    return Commands(tmp_path)

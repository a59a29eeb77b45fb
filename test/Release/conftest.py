import os
import sys

import pytest
from build_tree import BUILD, cmake_cache, run

pytest.register_assert_rewrite("releases")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("TILEGEMM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation of today's build."""
    folder = tmp_path_factory.mktemp("installation")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def tilegemm():
    if cmake_cache()["TILEGEMM_BUILD_PYTHON"].upper() in ("OFF", "FALSE", "0"):
        pytest.skip("this build has no Python package; ./dev test builds it")
    sys.path.insert(0, str(BUILD / "python"))
    import tilegemm

    return tilegemm

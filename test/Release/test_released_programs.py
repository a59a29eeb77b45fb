"""C and C++ programs written against a release, built on today's installation."""

from pathlib import Path

import pytest
from build_tree import cmake_cache, run
from releases import RELEASES

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def build(release, prefix, tmp_path_factory):
    """Builds one target of programs/CMakeLists.txt, and gives its path."""
    folder, cache = tmp_path_factory.mktemp("programs"), cmake_cache()
    options = {
        "CMAKE_C_COMPILER": cache["CMAKE_C_COMPILER"],
        "CMAKE_CXX_COMPILER": cache["CMAKE_CXX_COMPILER"],
        "TileGEMM_ROOT": prefix,
        "RELEASED_VERSION": release.names["version"],
        "RELEASED_TARGETS": ";".join(release.names["CMake targets"]),
        "RELEASED_HEADERS": release.file("include"),
        "RELEASED_C_NAMES": release.file("declarations.c"),
        "RELEASED_CPP_NAMES": release.file("declarations.inc"),
    }
    flags = [f"-D{name}={value}" for name, value in options.items()]
    run("cmake", "-S", PROGRAMS, "-B", folder, "-GNinja", *flags)

    def build_target(name):
        run("cmake", "--build", folder, "--target", name)
        return folder / name

    return build_target


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("headers", ["released", "todays"])
def test_a_c_program_runs(release, build, headers, target):
    """With the released headers, it stands for a binary that nobody compiles again."""
    kernel = release.file(f"kernels/{target}/group_table.hsaco")
    assert run(build(f"c-with-{headers}-headers"), target, kernel) == "right\n"


def test_c_declarations_and_layouts_hold(build):
    assert run(build("c-declarations")) == "linked\n"


def test_a_cpp_program_runs(build):
    assert run(build("cpp")) == "right\n"

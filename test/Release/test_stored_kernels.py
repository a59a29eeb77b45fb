"""Code objects, PTX and problem files that a release stored."""

from build_tree import field_paths, manifest_of, run
from releases import assemble_ptx, each


def is_ptx(entry):
    return entry["target"] == "sm_90a"


@each("kernels")
def test_a_stored_kernel_gives_the_product(release, entry):
    kernel = release.file(entry["name"])
    release.check_product(entry["problem"], entry["target"], f"--kernel={kernel}")


@each("kernels")
def test_the_runtime_reads_a_stored_manifest(release, entry, tilegemm):
    """This needs no device, so it holds PTX on a host that cannot run it."""
    stored = manifest_of(release.file(entry["name"]))
    kernel = tilegemm.load(release.file(entry["name"]))
    assert (kernel.target, kernel.config) == (entry["target"], entry["config"])
    assert_holds(kernel.manifest, stored)


@each("kernels")
def test_the_same_problem_and_config_compile_today(release, entry, tmp_path):
    """A launcher that uses plain HIP or CUDA knows only the released manifest and arguments."""
    kernel, flags = (
        tmp_path / "kernel",
        [f"--target={entry['target']}", "--config", entry["config"]],
    )
    run("gemm-compile", *release.problem(entry["problem"]), *flags, "-o", kernel)
    stored, today = manifest_of(release.file(entry["name"])), manifest_of(kernel)
    assert field_paths(stored) - field_paths(today) == set()
    assert_holds(today, {name: stored[name] for name in ("version", "kernel", "config", "problem")})
    assert_holds(today["arguments"], [{"name": each["name"]} for each in stored["arguments"]])
    release.check_product(entry["problem"], entry["target"], f"--kernel={kernel}")


def assert_holds(found, released):
    """`found` has every field of `released`, with the same value, and may have more."""
    if isinstance(released, dict):
        for name, value in released.items():
            assert_holds(found[name], value)
    elif isinstance(released, list):
        for pair in zip(found, released, strict=True):
            assert_holds(*pair)
    else:
        assert found == released


@each("kernels", is_ptx)
def test_stored_ptx_assembles(release, entry, tmp_path):
    code = assemble_ptx(release.file(entry["name"]), tmp_path)
    assert f"tilegemm_{entry['config']}".encode() in code

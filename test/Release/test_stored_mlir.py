"""MLIR text that a release printed, at each point of its pipeline and in both forms."""

import re

from build_tree import manifest_of, ops_in, run
from releases import assemble_ptx, each, each_release


def object_in(mlir):
    """The bytes of the one `#gpu.object`, which are its last string."""
    [binary] = re.findall(r"gpu\.binary .*", mlir)
    text = re.findall(r'"([^"]*)"', binary)[-1].encode()
    return re.sub(rb"\\(\\|..)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text)


def custom(release, entry):
    return release.file(f"{entry['name']}.mlir")


def generic(release, entry):
    """It spells out what the custom form hides, such as `operandSegmentSizes` and defaults."""
    return release.file(f"{entry['name']}.generic.mlir")


def check_kernel(release, entry, kernel):
    manifest = manifest_of(kernel)
    assert manifest["target"] == entry["target"]
    if entry["target"] == "sm_90a":
        assert manifest["kernel"].encode() in assemble_ptx(kernel, kernel.parent)
    release.check_product(entry["problem"], entry["target"], f"--kernel={kernel}")


@each("mlir")
def test_both_forms_open_as_the_same_ops(release, entry):
    assert run("gemm-opt", generic(release, entry)) == run("gemm-opt", custom(release, entry))


@each("mlir", lambda entry: "passes" in entry)
def test_the_remaining_passes_give_the_product(release, entry, tmp_path):
    """The passes are those that the release had left to run, under its names and in its order."""
    lowered = run("gemm-opt", generic(release, entry), *entry["passes"])
    (tmp_path / "kernel").write_bytes(object_in(lowered))
    check_kernel(release, entry, tmp_path / "kernel")


@each("mlir", lambda entry: entry.get("compiles"))
def test_gemm_compile_gives_the_product(release, entry, tmp_path):
    kernel = tmp_path / "kernel"
    run("gemm-compile", custom(release, entry), f"--target={entry['target']}", "-o", kernel)
    check_kernel(release, entry, kernel)


@each_release
def test_every_op_is_still_known(release):
    found = set()
    for entry in release.index["mlir"]:
        if entry.get("adds_ops"):
            found |= ops_in(run("gemm-opt", custom(release, entry), "--mlir-print-op-generic"))
    assert set(release.names["ops"]) - found == set()

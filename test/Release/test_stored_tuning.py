"""The tuning file that a release wrote, and the workloads that it was tuned on."""

import json
import shutil

from build_tree import field_paths, manifest_of, run
from releases import each, each_release


@each("tuned")
def test_a_tuned_config_is_taken_and_gives_the_product(release, entry, tmp_path):
    env, kernel = {"TILEGEMM_TUNING_FILE": release.file("tuning.json")}, tmp_path / "kernel"
    problem, target = entry["problem"], entry["target"]
    run("gemm-compile", *release.problem(problem), f"--target={target}", "-o", kernel, env=env)
    assert manifest_of(kernel)["config"] == entry["config"]
    release.check_product(problem, target, env=env)


def bench(release, folder, *flags, env=None):
    """The rows of the JSON file, by name."""
    flags = ["--device=emulator", "--as-stored", f"--json={folder / 'times.json'}", *flags]
    run("gemm-bench", release.file("workloads.csv"), *flags, env=env)
    return {row["name"]: row for row in json.loads((folder / "times.json").read_text())}


@each("tuned")
def test_gemm_bench_reads_the_workloads_and_the_tuning_file(release, entry, tmp_path):
    env = {"TILEGEMM_TUNING_FILE": release.file("tuning.json")}
    flags = [f"--target={entry['target']}", f"--only={entry['problem']}"]
    row = bench(release, tmp_path, *flags, env=env)[entry["problem"]]
    assert (row["config"], row["source"]) == (entry["config"], "modelled")


@each_release
def test_tuning_into_a_stored_file_keeps_its_other_entries(release, tmp_path):
    tuning = shutil.copy(release.file("tuning.json"), tmp_path)
    flags = ["--target=gfx950", "--tune", "--candidates=2", f"--tuning-file={tuning}"]
    rows = bench(release, tmp_path, *flags)
    assert set(release.names["gemm-bench fields"]) - field_paths(list(rows.values())) == set()
    kept = [entry for entry in release.index["tuned"] if entry["target"] == "gfx1250"]
    rows = bench(release, tmp_path, "--target=gfx1250", env={"TILEGEMM_TUNING_FILE": tuning})
    assert [rows[entry["problem"]]["config"] for entry in kept] == [e["config"] for e in kept]

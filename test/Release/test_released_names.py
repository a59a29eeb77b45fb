"""The names that a release's users wrote into scripts and builds. Each list may only grow."""

import json
from pathlib import Path

import pytest
from build_tree import BAD_INPUT, BUILD, attempt, cmake_cache, exported_symbols, field_paths, run
from releases import each_release


@each_release
def test_flags_of_the_tools(release, tmp_path):
    """The input is missing, so a command that is understood ends as bad input, not bad usage."""
    refused = {}
    for command in release.names["commands"]:
        done = attempt(*command.split(), cwd=tmp_path)
        informs = command.endswith((" -h", " --help", " --version"))
        if done.returncode != (0 if informs else BAD_INPUT):
            refused[command] = done.stderr
    assert refused == {}


@each_release
def test_passes_and_pipelines_as_flags(release):
    for flag in release.names["pass flags"]:
        assert "module" in run("gemm-opt", flag, input="")


@each_release
@pytest.mark.parametrize("tool", ["gemm-opt", "mlir-opt"])
def test_passes_and_pipelines_in_a_textual_pipeline(release, tool):
    """Here a pass must also stay on the op that it was nested under."""
    plugin = BUILD / "lib" / "libtilegemm_plugin.so"
    loads = [f"--load-{kind}-plugin={plugin}" for kind in ("dialect", "pass") if tool == "mlir-opt"]
    pipeline = f"builtin.module({','.join(release.names['pass pipelines'])})"
    assert "module" in run(tool, *loads, f"--pass-pipeline={pipeline}", input="")


@each_release
def test_variables_that_name_a_library_a_file_or_an_option(release, tmp_path):
    """A value that cannot be used shows that the variable is read: the error quotes it."""
    unread = {}
    for variable, flags in release.names["variables that refuse"].items():
        # Only an empty cache makes the runtime load the compiler.
        env = {variable: "no-such-value", "TILEGEMM_CACHE_DIR": tmp_path / variable}
        done = attempt("gemm-run", *release.problem("dense"), "--check", *flags, env=env)
        if done.returncode == 0 or "no-such-value" not in done.stderr:
            unread[variable] = done.stderr
    assert unread == {}


@each_release
def test_variables_that_place_the_cache(release, tmp_path):
    variables = release.names["variables of the cache"]
    for variable, below in variables.items():
        env = dict.fromkeys(variables, "") | {variable: tmp_path / variable}
        run("gemm-compile", *release.problem("dense"), "--target=gfx950", "--fill-cache", env=env)
        assert any((tmp_path / variable / below).iterdir())


@each_release
def test_variables_that_only_a_gpu_shows(release):
    runtime = (BUILD / "lib" / "libtilegemm_runtime.so").read_bytes()
    assert [v for v in release.names["variables of a GPU"] if v.encode() not in runtime] == []


@each_release
def test_options_of_the_build(release):
    assert set(release.names["CMake options"]) - set(cmake_cache()) == set()
    usage = run(Path(__file__).parents[2] / "dev", "help").split()
    assert set(release.names["./dev"]) - set(usage) == set()


@each_release
def test_fields_of_the_report(release, tmp_path):
    report = tmp_path / "report.json"
    run("gemm-run", *release.problem("dense"), "--target=gfx950", f"--report={report}")
    found = field_paths(json.loads(report.read_text()))
    assert set(release.names["report fields"]) - found == set()


@each_release
def test_installed_files(release, prefix):
    assert [name for name in release.names["installed"] if not any(prefix.glob(name))] == []


@each_release
def test_exported_symbols(release):
    for library, symbols in release.names["symbols"].items():
        assert set(symbols) - exported_symbols(BUILD / "lib" / library) == set(), library

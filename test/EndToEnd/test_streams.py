"""Output that a shell redirects: it is appended where the shell says so, and a failure is one."""

import json
import re
import subprocess

import pytest
from commands import BAD_INPUT, BAD_USAGE, load_out
from problems import Problem, Spec, assert_same
from runtime import BUILD

PROBLEM = Problem(Spec("dense", (3,), 16, 128), seed=1)
STANDARD_OUTPUTS = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"]


@pytest.fixture
def shell(commands):
    """Runs a command line in a folder that has a problem, a workload and a log."""
    commands.save(PROBLEM.tensors(), "problem")
    (commands.folder / "rows.csv").write_text("m,n,k\n3,16,128\n")
    (commands.folder / "log").write_text("old\n")
    (commands.folder / "link").symlink_to("/dev/fd/1")
    environment = commands.environment | {"PATH": str(BUILD / "bin")}

    def run(line, status=0):
        done = subprocess.run(
            line, shell=True, cwd=commands.folder, env=environment, capture_output=True, timeout=300
        )
        assert done.returncode == status, done.stderr
        return done.stderr.decode()

    return run


def added_to_log(commands):
    log = (commands.folder / "log").read_bytes()
    assert log.startswith(b"old\n")
    return log.removeprefix(b"old\n")


@pytest.mark.parametrize("name", STANDARD_OUTPUTS)
def test_result_is_appended(commands, shell, name):
    shell(f"gemm-run problem --report=report.json -o {name} >> log")
    commands.result.write_bytes(added_to_log(commands))
    assert_same(load_out(commands.result), PROBLEM.expected())


@pytest.mark.parametrize(
    "line",
    [
        "gemm-run problem --report=/dev/stdout >> log",
        "gemm-run problem -q --report=/dev/stderr 2>> log",
        "gemm-run problem --report=/dev/fd/7 7>> log",
        "exec 7>> log; gemm-run problem --report=/proc/$$/fd/7; true",
        "gemm-bench rows.csv --device=emulator --json=/dev/stdout >> log",
    ],
)
def test_json_is_appended_without_the_table(commands, shell, line):
    shell(line)
    assert json.loads(added_to_log(commands))


def test_output_takes_its_turn_in_a_redirected_block(commands, shell):
    shell("{ echo old; gemm-compile problem --emit=gemm -o /dev/stdout; echo end; } > log")
    text = added_to_log(commands).decode()
    assert "gemm.matmul" in text and text.endswith("\nend\n")


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
@pytest.mark.parametrize(
    "line",
    [
        "gemm-run problem -o log --report=report.json",
        "gemm-run problem -o -",
        "gemm-run --help",
        "gemm-compile problem --emit=gemm",
        "gemm-compile --version",
        "gemm-bench rows.csv --json=log",
    ],
)
def test_lost_output_is_a_failure(commands, shell, line, redirection):
    assert "cannot write standard output" in shell(f"{line} {redirection}", BAD_INPUT)
    assert added_to_log(commands) == b""


def test_gemm_opt_appends_and_keeps_its_output_on_a_failure(commands, shell):
    shell("gemm-opt rows.csv -o log", BAD_INPUT)
    shell("echo 'module {}' | gemm-opt > /dev/full", BAD_INPUT)
    assert "cannot write" in shell("echo 'module {}' | gemm-opt -o /dev/full", BAD_INPUT)
    shell("echo 'module {}' | gemm-opt -o link >> log")
    assert added_to_log(commands).split() == [b"module", b"{", b"}"]


def test_one_failed_output_keeps_the_other_file(commands, shell):
    shell("gemm-bench rows.csv --json=log --plot=/dev/full", BAD_INPUT)
    shell("gemm-bench rows.csv --json=/dev/full --plot=log", BAD_INPUT)
    assert added_to_log(commands) == b""


@pytest.mark.parametrize(
    "flags", ["-o log --report=./log", "--report=problem", "-o - --report=log >> log"]
)
def test_report_replaces_no_other_file(shell, flags):
    assert "name the same file" in shell(f"gemm-run problem {flags}", BAD_USAGE)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("gemm-run soft --report=hard", BAD_USAGE),
        ("gemm-run problem -o - >> problem", BAD_USAGE),
        ("gemm-run problem --kernel=log -o log", BAD_USAGE),
        ("gemm-run problem --epilogue=log -o log", BAD_USAGE),
        ("gemm-run problem --weights=model:w -o model/shard.safetensors", BAD_USAGE),
        ("gemm-run problem --checkpoint=model --tensor=b=b --report=shard", BAD_USAGE),
        ("TILEGEMM_TUNING_FILE=log gemm-run problem -o log", BAD_USAGE),
        ("gemm-bench rows.csv --json=rows.csv", BAD_USAGE),
        ("TILEGEMM_TUNING_FILE=log gemm-bench rows.csv --plot=log", BAD_USAGE),
    ],
)
def test_no_output_replaces_another_file_that_is_read(commands, shell, line, status):
    folder = commands.folder
    (folder / "soft").symlink_to("problem")
    (folder / "hard").hardlink_to(folder / "problem")
    (folder / "model").mkdir()
    (folder / "shard").symlink_to(commands.save(PROBLEM.tensors(), "model/shard.safetensors"))
    files = [folder / name for name in ("problem", "hard", "shard", "log", "rows.csv")]
    before = [file.read_bytes() for file in files]
    assert re.search("name the same file|named as two different files", shell(line, status))
    assert [file.read_bytes() for file in files] == before


def test_link_to_a_file_that_is_yet_to_be(commands):
    commands.result.symlink_to("stored")
    assert_same(commands.run(PROBLEM.tensors()), PROBLEM.expected())
    assert commands.result.is_symlink()

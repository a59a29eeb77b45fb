"""Forms that no recorded front end emits give what their own linalg ops give in host loops."""

from pathlib import Path

import pytest
from operands import draw
from programs import SMALL, Program, error_of, on_the_host, signatures

TEXT = (Path(__file__).with_name("Inputs") / "forms.mlir").read_text()


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    return Program(TEXT, folder, f"target=gfx1250 {SMALL}"), on_the_host(TEXT, folder)


def test_each_function_launches_one_kernel(programs):
    launches = [program.lowered.count("llvm.call @tilegemmRunnerRun") for program in programs]
    assert launches == [len(signatures(TEXT)), 0]


@pytest.mark.parametrize("name", signatures(TEXT))
def test_the_result_is_that_of_host_loops(programs, name):
    arguments = draw(signatures(TEXT)[name][0])
    assert error_of(*(program(name, *arguments) for program in programs)) <= 1

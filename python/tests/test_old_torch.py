"""A torch that is too old or broken is of no concern to NumPy's users."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np, tilegemm
a, a_scale = tilegemm.quantize(np.ones((16, 128), np.float32), "mx")
print(tilegemm.matmul(a, a, a_scale, a_scale, out_dtype=np.float32).mean())
for attempt in ("tilegemm.matmul([], a)", "tilegemm.quantize([], 'mx')", "import tilegemm.nn",
                "from tilegemm.compat import deep_gemm"):
    try:
        exec(attempt)
    except (TypeError, ImportError) as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("__version__ = '2.7.1'\nclass Tensor: pass", "torch is version 2.7.1"),
        ("raise OSError('no libcudnn.so')", "importing torch fails: no libcudnn.so"),
    ],
    ids=["old", "broken"],
)
def test_numpy_works_and_the_rest_names_the_cause(source, cause, tmp_path):
    (tmp_path / "torch.py").write_text(source)
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command, environment = [sys.executable, "-c", PROGRAM], os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    product, *errors = done.stdout.splitlines()
    assert product == "128.0"
    assert [f"torch 2.8 or later, but {cause}" in error for error in errors] == [True] * 4, errors

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TILEGEMM_BUILD_DIR", Path(__file__).parents[2] / "build"))
HEADER = "name,kind,groups,m,n,k,a_type,b_type,scaling,target,peer,peer_us\n"


@pytest.fixture
def bench(tmp_path):
    def run(rows, *flags, status=0, header=HEADER, encoding="utf-8", **environment):
        (tmp_path / "rows.csv").write_text(header + rows, encoding)
        done = subprocess.run(
            [BUILD / "bin/gemm-bench", "rows.csv", "--json=out.json", "--device=emulator", *flags],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        if status:
            return done.stderr
        return {row["name"]: row for row in json.loads((tmp_path / "out.json").read_text())}

    return run


@pytest.fixture
def emulator_as_hip():
    """The environment in which the emulator stands in for a GPU. Its times mean nothing."""
    hip = str(BUILD / "lib/libtilegemm_hipemu.so")
    return {"TILEGEMM_HIP_LIBRARY": hip, "TILEGEMM_EMU_CHECKS": "off"}

"""warm_up and batch_invariant."""

import os
import subprocess
import sys

import pytest
import torch
from reference import elements
from torch.utils.flop_counter import FlopCounterMode

import tilegemm

DROP_IN = """
import torch
from tilegemm import quantize
from tilegemm.compat import deep_gemm
torch.manual_seed(0)
a, a_scale = quantize(torch.randn(200, 8192), "1x128")
b = quantize(torch.randn(128, 8192), "128x128")
whole, one = torch.empty(200, 128), torch.empty(1, 128)
deep_gemm.fp8_gemm_nt((a, a_scale), b, whole)
deep_gemm.fp8_gemm_nt((a[77:78], a_scale[77:78]), b, one)
assert torch.equal(one[0], whole[77])
"""


def test_warm_up_leaves_nothing_to_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    a, b = elements(48, 400), elements(80, 400)
    count = tilegemm.warm_up(a.to("meta"), b.to("meta"), max_m=48, target="gfx950")
    assert count == len(list(tmp_path.iterdir())) > 0
    assert tilegemm.warm_up(a[:2], b, max_m=48, target="gfx950") == count
    for m in 1, 17, 48:
        tilegemm.matmul(a[:m], b, target="gfx950")
    assert len(list(tmp_path.iterdir())) == count
    with pytest.raises(ValueError, match="max_m is 0; allowed: an integer from 1"):
        tilegemm.warm_up(a, b, max_m=0)


def test_a_layer_warms_up_too(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_CACHE_DIR", str(tmp_path))
    x, ids = torch.randn(9, 144, dtype=torch.bfloat16), torch.zeros(9, 1, dtype=torch.int32)
    layer = x, elements(2, 256, 144), elements(2, 144, 128), torch.ones(9, 1), ids
    count = tilegemm.warm_up_moe(*[tensor.to("meta") for tensor in layer], max_tokens=9)
    assert tilegemm.warm_up_moe(*layer, max_tokens=9) == count
    tilegemm.fused_moe(*layer, gate_up_scale=None, down_scale=None)
    assert len(list(tmp_path.iterdir())) == count


def test_batch_invariant_reaches_the_runtime_through_the_ops_too():
    a, b = elements(4, 32768), elements(64, 32768)
    assert "splitk" in tilegemm.select_config(a, b, batch_invariant=False)
    assert "splitk" not in tilegemm.select_config(a, b, batch_invariant=True)
    options = {"work_split": "split-k", "batch_invariant": True}
    with FlopCounterMode(display=False), pytest.raises(ValueError, match="with batch_invariant"):
        tilegemm.matmul(a, b, **options)
    with pytest.raises(ValueError, match="with batch_invariant"):
        tilegemm.matmul_groups([a], [b], out=[torch.empty(4, 64)], **options)


def test_the_variable_covers_the_drop_in_calls():
    environment = os.environ | {"TILEGEMM_BATCH_INVARIANT": "1"}
    subprocess.run([sys.executable, "-c", DROP_IN], env=environment, check=True)

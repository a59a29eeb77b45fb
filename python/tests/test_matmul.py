import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from reference import (
    E4M3,
    E5M2,
    E8M0,
    assert_equal,
    elements,
    ragged_product,
    scales,
    to_numpy,
    values,
)

import tilegemm

M, N, K, G = 40, 160, 288, 3
WHOLE = 1000
F32 = torch.float32


@pytest.mark.parametrize(
    ("a_type", "b_type", "a_block", "b_block", "scale_type", "target"),
    [
        (E4M3, E5M2, (WHOLE, WHOLE), (WHOLE, WHOLE), F32, "gfx950"),
        (E5M2, E4M3, (1, WHOLE), (1, WHOLE), torch.float16, "gfx1250"),
        (E4M3, E4M3, (1, 128), (128, 128), torch.bfloat16, "gfx950"),
        (E4M3, torch.uint8, (1, 32), (1, 32), E8M0, "gfx950"),
        (torch.uint8, torch.uint8, (1, 32), (1, 32), torch.uint8, "gfx1250"),
    ],
)
def test_formats_and_scalings_in_both_libraries(
    a_type, b_type, a_block, b_block, scale_type, target
):
    a, b, bias = elements(M, K, dtype=a_type), elements(N, K, dtype=b_type), scales(N)
    a_scale = scales(-(-M // a_block[0]), -(-K // a_block[1]), dtype=scale_type)
    b_scale = scales(-(-N // b_block[0]), -(-K // b_block[1]), dtype=scale_type)
    expected = values(a, a_scale, a_block) @ values(b, b_scale, b_block).T + bias

    out = tilegemm.matmul(a, b, a_scale, b_scale, bias=bias, target=target)
    assert out.dtype == torch.bfloat16
    assert_equal(out, expected)
    arrays = map(to_numpy, (a, b, a_scale, b_scale))
    array = tilegemm.matmul(*arrays, bias=bias.numpy(), target=target)
    assert array.dtype == to_numpy(out).dtype
    assert array.tobytes() == to_numpy(out).tobytes()


def test_torchs_own_fp4_type_and_plain_numbers_as_scales():
    a, b = elements(M, K, dtype=torch.uint8), elements(N, K)
    out = tilegemm.matmul(a.view(torch.float4_e2m1fn_x2), b, 0.5, 4, out_dtype=F32)
    assert_equal(out, 2 * values(a) @ values(b).T)


@pytest.mark.parametrize("layout", ["nt", "nn", "tn"])
def test_group_offsets(layout):
    a, b, offsets = elements(48, K), elements(G, N, K), torch.tensor([0, 17, 17, 45])
    expected = ragged_product(values(a), values(b), offsets)
    a = a.mT.contiguous() if layout == "tn" else a
    b = b if layout == "nt" else b.mT.contiguous()
    assert_equal(tilegemm.matmul(a, b, group_offsets=offsets, layout=layout), expected)


def test_m_indices_leave_padding_alone():
    a, b = elements(256, K), elements(G, N, K)
    labels = torch.tensor([2] * 100 + [-1] * 28 + [0] * 128, dtype=torch.int32)
    out = torch.full((256, N), 7.0)
    assert tilegemm.matmul(a, b, m_indices=labels, out=out) is out
    expected = torch.einsum("mk,mnk->mn", values(a), values(b)[labels])
    assert_equal(out, expected.masked_fill(labels[:, None] < 0, 7))


def test_masked_m():
    a, b, counts = elements(G, M, K), elements(G, N, K), torch.tensor([M, 0, 9])
    out = tilegemm.matmul(a, b, masked_m=counts, expected_m=16)
    assert_equal(out, values(a) @ values(b).mT * (torch.arange(M) < counts[:, None])[..., None])


def test_k_offsets_accumulate():
    a, b, offsets = elements(M, K), elements(N, K), [0, 64, 64, K]
    out = torch.full((G, M, N), 7.0)
    tilegemm.matmul(a, b, k_offsets=torch.tensor(offsets), out=out, accumulate=True)
    for group in range(G):
        part = slice(offsets[group], offsets[group + 1])
        assert_equal(out[group], 7 + values(a)[:, part] @ values(b)[:, part].T)


def test_rows_of_no_group_are_zero_though_memory_is_dirty():
    a, b = torch.ones(8, 256).to(E4M3), torch.ones(3, 16, 256).to(E4M3)
    offsets = torch.tensor([0, 3, 3, 5])
    for _ in range(4):
        dirty = [torch.full((8, 16), torch.nan) for _ in range(64)]
        del dirty
        out = tilegemm.matmul(a, b, group_offsets=offsets, out_dtype=F32)
        assert_equal(out, torch.tensor([256.0] * 5 + [0] * 3)[:, None].expand(8, 16))


def test_a_scale_with_two_readings_warns_unless_its_scaling_is_stated():
    a, b, b_scale = elements(4, 512), elements(16, 512), scales(1, 16)
    along_k, per_row = values(b, b_scale, (16, 32)), values(b) * b_scale.T
    with pytest.warns(tilegemm.CallWarning, match="allx32 .* row .* b_scaling") as caught:
        assert_equal(tilegemm.matmul(a, b, None, b_scale), values(a) @ along_k.T)
    assert [warning.filename for warning in caught if "b_scale" in str(warning)] == [__file__]
    with pytest.warns(tilegemm.CallWarning):
        tilegemm.compile(a, b, None, b_scale)
    for scaling, weight in (("allx32", along_k), ("row", per_row)):
        assert_equal(tilegemm.matmul(a, b, None, b_scale, b_scaling=scaling), values(a) @ weight.T)
    out = torch.empty(4, 16)
    tilegemm.matmul_groups([a], [b], None, [b_scale], out=[out], b_scaling="row")
    assert_equal(out, values(a) @ per_row.T)


def test_no_rows():
    assert tilegemm.matmul(elements(0, K), elements(N, K)).shape == (0, N)


def test_views_are_read_and_written_in_place():
    a, b = elements(M, K + 32)[:, 16:-16], elements(2 * N, K)[::2]
    a_scale, whole = scales(3, M).T, torch.full((M, N + 8), 7.0)
    version = whole._version
    tilegemm.matmul(a, b, a_scale, out=whole[:, 4:-4])
    expected = values(a, a_scale, (1, 128)) @ values(b).T
    assert_equal(whole, torch.nn.functional.pad(expected, (4, 4), value=7))
    assert whole._version > version


@pytest.mark.parametrize("split", ["split-k", "stream-k", "stream-k-atomic"])
def test_work_splits_with_a_dirty_workspace_and_result(split):
    a, b = elements(4, 1024), elements(32, 1024)
    options = {"work_split": split, "out": torch.full((4, 32), torch.nan)}
    size = tilegemm.workspace_size(a, b, **options)
    assert (size > 0) == (split != "stream-k-atomic")
    workspace = torch.full((size,), 2, dtype=torch.uint8)
    assert_equal(tilegemm.matmul(a, b, workspace=workspace, **options), values(a) @ values(b).T)
    if size:
        with pytest.raises(ValueError, match=f"workspace has {size - 1} bytes; .* at least {size}"):
            tilegemm.matmul(a, b, workspace=workspace[:-1], **options)


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("layout", ["nt", "tn"])
@pytest.mark.parametrize("split", [{}, {"work_split": "walk", "max_workgroups": 2}], ids=str)
def test_lists_of_groups(split, layout, target):
    sizes = [0, 1, 70, 32, 160]
    a = [elements(size, 96) if layout == "nt" else elements(48, size) for size in sizes]
    b = [elements(32, data.shape[1]) for data in a]
    a_scale, b_scale = (
        [scales(len(x), -(-x.shape[1] // 32), dtype=E8M0) for x in xs] for xs in (a, b)
    )
    bias = [scales(32) for _ in sizes]
    expected = [
        values(x, sx, (1, 32)) @ values(w, sw, (1, 32)).T + shift
        for x, sx, w, sw, shift in zip(a, a_scale, b, b_scale, bias, strict=True)
    ]
    lists = [a, b, a_scale, b_scale]
    if layout == "tn":
        lists = [[x.mT.clone(memory_format=torch.contiguous_format) for x in xs] for xs in lists]
    out = [torch.full(part.shape, torch.nan) for part in expected]
    tilegemm.matmul_groups(*lists, out=out, bias=bias, layout=layout, target=target, **split)
    for found, wanted in zip(out, expected, strict=True):
        assert_equal(found, wanted)


def test_a_kernel_compiled_from_shapes_serves_any_m(tmp_path):
    b = elements(N, K)
    shapes = torch.empty(M, K, dtype=E4M3, device="meta"), b.to("meta")
    assert tilegemm.matmul(*shapes).shape == (M, N)
    tilegemm.compile(*shapes, target="gfx1250").save(tmp_path / "kernel.co")
    kernel = pickle.loads(pickle.dumps(tilegemm.load(tmp_path / "kernel.co")))
    assert kernel.config == tilegemm.select_config(*shapes, target="gfx1250")
    assert (kernel.target, kernel.manifest["problem"]["n"]) == ("gfx1250", N)
    for rows in (1, 300):
        a = elements(rows, K)
        assert_equal(kernel(a, b), values(a) @ values(b).T)
    with pytest.raises(ValueError, match=f"N is 16; the kernel was compiled for: {N}"):
        kernel(a, b[:16])
    (tmp_path / "kernel.co").write_bytes(kernel.image[:100])
    with pytest.raises(ValueError, match=r"kernel\.co: "):
        tilegemm.load(tmp_path / "kernel.co")


@pytest.mark.parametrize(
    ("emit", "text"),
    [
        ("gemm", "gemm.matmul"),
        ("tile", "tile."),
        ("mlir", "rocdl."),
        ("llvm", "@llvm.amdgcn"),
        ("asm", "v_mfma"),
    ],
)
def test_lower(emit, text):
    assert text in tilegemm.lower(elements(M, K), elements(N, K), emit=emit, target="gfx950")


def test_threads_compile_and_launch_at_once():
    cases = [(elements(1 + i, 128), elements(16 + i % 2, 128), i % 3 == 0) for i in range(24)]

    def run(case):
        return tilegemm.matmul(*case[:2], target="gfx1250" if case[2] else "gfx950")

    with ThreadPoolExecutor(8) as pool:
        for (a, b, _), out in zip(cases, pool.map(run, cases), strict=True):
            assert_equal(out, values(a) @ values(b).T)


def test_without_torch_and_the_emulator_says_so_once():
    script = """
import sys
sys.modules["torch"] = None
import numpy as np, tilegemm
a, a_scale = tilegemm.quantize(np.ones((16, 128), np.float32), "mx")
for target in ("gfx950", "gfx950", "gfx1250"):
    print(tilegemm.matmul(a, a, a_scale, a_scale, target=target, out_dtype=np.float32).mean())
"""
    run = subprocess.run([sys.executable, "-Walways", "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout.split()) == (0, ["128.0"] * 3), run.stderr
    assert run.stderr.count("EmulatorWarning") == 1


def test_arrays_of_both_libraries_mix():
    a, b = elements(M, K), elements(N, K)
    out = tilegemm.matmul(to_numpy(a), b, out_dtype=np.float32)
    assert_equal(torch.from_numpy(out), values(a) @ values(b).T)

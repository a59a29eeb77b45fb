import json
import subprocess
from xml.etree import ElementTree

import pytest
from conftest import BUILD


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_rows_are_modelled_skipped_or_left_out(bench, tmp_path, target):
    rows = bench(
        "a<b,dense,1,64,512,1024,e4m3,e4m3,f32_1x128_128x128,,someone,9\n"
        "moe,grouped_offsets,8,100,256,512,e4m3,e2m1,e8m0_1x32,\n"
        "masked,grouped_masked,4,64,256,512,,,,\n"
        "odd,dense,1,64,512,1001,,,,\n"
        "elsewhere,dense,1,64,512,1024,,,,sm_90a\n",
        f"--target={target}",
        "--plot=plot.svg",
    )
    assert "16 bytes" in rows.pop("odd")["skipped"]
    assert list(rows) == ["a<b", "moe", "masked"]
    for row in rows.values():
        assert row["source"] == "modelled"
        assert row["us"] > row["roofline_us"]
        assert row["model"]["calibrated"] == (target == "gfx950")
    words = "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert "a<b" in words and "modelled" in words


@pytest.mark.parametrize(
    ("encoding", "flags", "name", "shown"),
    [
        ("utf-8-sig", [], "é𝛼\x01\x1b\uffff&", "é𝛼␁␛\ufffd&"),
        ("utf-16-le", [], "é𝛼", "é𝛼"),
        ("utf-16-be", [], "é𝛼", "é𝛼"),
        ("cp1252", ["--encoding=cp1252"], "café €", "café €"),
    ],
)
def test_names_stay_text(bench, tmp_path, encoding, flags, name, shown):
    header = "\ufeff" * ("16" in encoding) + "name,m,n,k,peer,peer_us\n"
    row = f"{name},1,16,128,{name},9\n"
    rows = bench(row, "--plot=plot.svg", *flags, header=header, encoding=encoding)
    assert rows[name]["peer"] == name
    words = "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert words.count(shown) == 2


def test_name_in_an_unknown_encoding(bench, tmp_path):
    assert list(bench("café,,,1,16,128\n", "--plot=plot.svg", encoding="cp1252")) == ["caf\ufffd"]
    assert "caf\ufffd" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    assert "--encoding=cp1252" in bench("café,,,0,16,128\n", encoding="cp1252", status=1)
    assert "the encoding is 'morse'" in bench("", "--encoding=morse", status=2)


def test_tuning_runs_share_one_file(tmp_path):
    (tmp_path / "tuning.json").touch()
    command = [BUILD / "bin/gemm-bench", "--device=emulator", "--tune", "--candidates=1"]
    command += ["--config=t16x64x128_w1x4_b2_simple_tiles", "--tuning-file=tuning.json"]
    runs = []
    for first in range(1, 5):
        rows = "".join(f"{m},16,128\n" for m in range(first, 17, 4))
        (tmp_path / f"{first}.csv").write_text("m,n,k\n" + rows)
        runs.append(subprocess.Popen([*command, f"{first}.csv"], cwd=tmp_path))
    assert [run.wait(timeout=300) for run in runs] == [0] * 4
    entries = json.loads((tmp_path / "tuning.json").read_text())["entries"]
    assert sorted(entry["m"] for entry in entries) == list(range(1, 17))


def test_time_follows_the_work(bench):
    rows = bench("one,,,4096,4096,2048\nfour,,,16384,4096,2048\n", "--config=t256x256x128")
    assert 3 < rows["four"]["us"] / rows["one"]["us"] <= 4.1


def test_the_runtime_uses_what_the_tuner_saved(bench, tmp_path):
    row = "x,,,40,256,512\n"
    default = bench(row)["x"]["config"]
    tuned = bench(row, "--tune", "--candidates=3", "--config=t128x128x128")["x"]
    assert len(tuned["candidates"]) == 3
    assert tuned["us"] == min(tuned["candidates"].values())
    again = bench(row, TILEGEMM_TUNING_FILE="tuning.json")["x"]
    assert (again["config"], again["us"]) == (tuned["config"], tuned["us"])
    assert again["config"] != default

    (tmp_path / "tuning.json").write_text('{"version": 9}')
    assert "version is 9" in bench(row, status=1, TILEGEMM_TUNING_FILE="tuning.json")
    assert "version is 9" in bench(row, "--tune", status=1)
    assert (tmp_path / "tuning.json").read_text() == '{"version": 9}'


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_every_layout_and_epilogue_can_be_tuned(bench, tmp_path, target):
    rows = bench(
        "forward,grouped_masked,2,40,96,256,f32_1x128_128x128,,f16,bf16,\n"
        "dgrad,grouped_offsets,2,40,96,256,e8m0_1x32,NN,,f32,no\n"
        "wgrad,grouped_k,2,48,96,512,e8m0_1x32,tn,f32,,TRUE\n",
        *("--tune", "--candidates=2", "--prepared-a-scales", f"--target={target}"),
        header="name,kind,groups,m,n,k,scaling,layout,out_type,bias_type,accumulate\n",
    )
    assert [len(row["candidates"]) for row in rows.values()] == [2, 2, 2]
    entries = json.loads((tmp_path / "tuning.json").read_text())["entries"]
    fields = ("layout", "out_type", "bias_type", "accumulate")
    assert [tuple(map(entry["problem"].get, fields)) for entry in entries] == [
        ("nt", "f16", "bf16", False),
        ("nn", "bf16", "f32", False),
        ("tn", "f32", None, True),
    ]


def test_a_gpu_is_timed_with_events(bench, emulator_as_hip):
    flags = ("--device=gpu", "--replays=1", "--config=t16x64x128_tiles")
    row = bench("x,,,1,16,128\n", *flags, **emulator_as_hip)["x"]
    assert row["source"] == "measured" and row["us"] > 0 and "model" not in row


def test_bad_input_writes_nothing(bench, tmp_path):
    assert "line 2: m is '-1'" in bench("x,,,-1,16,16\n", status=1)
    assert "gfx9000" in bench("x,,,1,16,16\n", "--target=gfx9000", status=2)
    assert "two different files" in bench("x,,,1,16,16\n", "--plot=./rows.csv", status=2)
    assert not (tmp_path / "out.json").exists()

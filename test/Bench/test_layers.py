"""gemm-bench on files of expert layers."""

import json

import pytest

HEADER = "name,tokens,hidden,intermediate,experts,top_k,a_type,b_type,scaling,peer_us\n"
ROUTED = "name,tokens,hidden,intermediate,experts,top_k,routing\n"
PREFILL = "prefill,200,512,128,16,2,,,,50\n"


@pytest.fixture
def layers(bench):
    return lambda rows, *flags, **options: bench(rows, *flags, header=HEADER, **options)


def steps_of(row):
    return [launch["step"] for launch in row["launches"]]


def test_a_layer_is_its_launches_and_the_gaps_between_them(layers):
    rows = layers(PREFILL + "decode,1,512,128,16,2\nwide,4,512,128,16,2,bf16,e2m1,e8m0_1x32\n")
    assert steps_of(rows["wide"]) == ["decode_gate_up", "decode_down"]
    assert steps_of(rows["prefill"]) == ["route", "gate_up", "down", "combine"]
    assert steps_of(rows["decode"]) == ["decode_gate_up", "decode_down"]
    for row in rows.values():
        assert row["source"] == "modelled"
        assert row["us"] > sum(launch["us"] for launch in row["launches"]) > row["roofline_us"]


def test_skew_leaves_more_experts_unused(bench):
    def busy(*flags):
        rows = bench(
            "a,128,512,128,128,2,skewed\n", "--gate-up-config=t32x256_tiles", *flags, header=ROUTED
        )
        return rows["a"]["launches"][1]["model"]["busy_workgroups"]

    # Of 128 experts, 256 uniform routes are expected to reach 111.
    assert busy() + 5 < busy("--routing=uniform") == pytest.approx(111, abs=8)


def test_each_layer_has_its_own_routing(bench):
    rows = "".join(f"{name},1,512,128,16,2,{name}\n" for name in ("skewed", "equal", "zipf"))
    rows = bench(rows, header=ROUTED)
    assert rows["skewed"]["us"] > 0
    assert "allowed for a layer: uniform, skewed" in rows["equal"]["skipped"]
    assert "routing is 'zipf'" in rows["zipf"]["skipped"]


def test_the_layer_takes_both_tuned_configs(layers, tmp_path):
    flags = ["--tune", "--candidates=2", "--down-config=t64x64"]
    tuned = layers(PREFILL, *flags, TILEGEMM_TUNING_FILE="tuning.json")["prefill"]
    entries = json.loads((tmp_path / "tuning.json").read_text())["entries"]
    assert " ".join(entry["config"] for entry in entries) == tuned["config"]
    assert len(tuned["candidates"]) == 4 and tuned["us"] <= tuned["untuned_us"]
    assert layers(PREFILL, TILEGEMM_TUNING_FILE="tuning.json")["prefill"]["us"] == tuned["us"]


def test_a_layer_is_measured_through_graphs(layers, emulator_as_hip):
    row = layers("x,1,16,16,1,1\n", "--device=gpu", "--replays=1", **emulator_as_hip)["x"]
    assert row["source"] == "measured" and len(row["launches"]) == 2
    assert all(launch["us"] > 0 and "model" not in launch for launch in row["launches"])


def test_refusals(bench, layers):
    assert "--config applies to products" in layers(PREFILL, "--config=t64x64", status=1)
    assert "--routing=equal applies to products" in layers(PREFILL, "--routing=equal", status=1)
    assert "--down-config applies to layers" in bench(
        "a,,,1,16,128\n", "--down-config=b2", status=1
    )
    assert "top_k is '17'; allowed: a whole number from 1 to 16" in layers(
        "a,1,512,128,16,17\n", status=1
    )
    assert "no column 'top_k'" in bench("", header="tokens,hidden,intermediate,experts\n", status=1)

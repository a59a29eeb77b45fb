"""The rules of safetensors files, and the limits on every JSON file that the tools read."""

import json
import struct

import pytest
import safetensors
from commands import split_raw
from problems import Problem, Spec, assert_same

PROBLEM = Problem(Spec("dense", (3,), 16, 128), seed=1)
MANY = 10**5
DEEP = "[" * MANY + "]" * MANY
WIDE = json.dumps({f"key{number}": 0 for number in range(MANY)})
TOO_DEEP = "is nested too deep; allowed: at most 127 levels"
TOO_WIDE = "has an object with too many keys; allowed: at most 1024"


def with_members(commands, members, tail=b"", padding=""):
    """The problem file with more in its header. END stands for the offset of `tail`."""
    path = commands.save(PROBLEM.tensors())
    header, data = split_raw(path)
    members = members.replace("END+4", str(len(data) + 4)).replace("END", str(len(data)))
    text = (json.dumps(header)[:-1] + (members and ",") + members + "}" + padding).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data + tail)
    return path


def entry(name, dtype, shape, offsets):
    return f'"{name}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}'


@pytest.mark.parametrize(
    ("members", "tail", "message"),
    [
        (entry("a", "U8", [4], "[END,END+4]"), 4, "gives the key 'a' twice"),
        ('"__metadata__":{},"__metadata__":{}', 0, "gives the key '__metadata__' twice"),
        ('"__metadata__":{"layout":1}', 0, "gives 'layout' a JSON number; allowed: a string"),
        ('"__metadata__":{"layout":null}', 0, "gives 'layout' a JSON null; allowed: a string"),
        ('"__metadata__":{"b":{"order":"tiled16"}}', 0, "gives 'b' a JSON object"),
        ('"__metadata__":["nn"]', 0, "the metadata is a JSON array; allowed: an object of strings"),
        ("", 4, "belong to no tensor"),
        (entry("x", "U8", [0], "[END+4,END+4]"), 4, "belong to no tensor"),
        (entry("x", "U8", [0], [2, 2]), 0, "overlap"),
        (entry("x", "F64", [1], "[END,END+4]"), 4, "does not match its 4 bytes"),
        (entry("x", "X", [4], "[END,END+4]"), 4, "does not match its 4 bytes"),
        (f'"x":{DEEP}', 0, TOO_DEEP),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refuses_what_the_library_refuses(commands, members, tail, message):
    path = with_members(commands, members, bytes(tail))
    with pytest.raises(safetensors.SafetensorError):
        safetensors.deserialize(path.read_bytes())
    assert message in commands.refuse(path)


@pytest.mark.parametrize(
    "metadata", ["null", "{}", json.dumps(dict.fromkeys(map(str, range(MANY)), ""))], ids=len
)
def test_accepts_what_the_library_accepts(commands, metadata):
    path = with_members(commands, f'"__metadata__":{metadata}', padding="\n  ")
    assert len(safetensors.deserialize(path.read_bytes())) == 3
    assert_same(commands.run(path), PROBLEM.expected())


def test_wrong_header_length_does_not_shift_the_tensors(commands):
    path = with_members(commands, "", padding=" " * 16)
    whole = path.read_bytes()
    path.write_bytes(struct.pack("<Q", struct.unpack_from("<Q", whole)[0] - 16) + whole[8:])
    assert "belong to no tensor" in commands.refuse(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DEEP, TOO_DEEP),
        (f'{{"version":{DEEP},"entries":[]}}', TOO_DEEP),
        (WIDE, TOO_WIDE),
        (f'{{"version":1,"entries":[{WIDE}]}}', TOO_WIDE),
        ('{"version":1,"entries":[],"entries":[]}', "gives the key 'entries' twice"),
        ('{"version":1,"entries":7}', "entries is a JSON number; allowed: an array"),
        ('{"version":1,"entries":[{"m":1.5}]}', "entry 0: m is 1.5; allowed: a whole number"),
        ('{"version":1,"entries":[{"target":7}]}', "entry 0: target is a JSON number; allowed"),
        ('{"version":1,\n"entries":[,]}', "is not valid JSON: parse error at line 2, column 12"),
    ],
    ids=range(9),
)
def test_tuning_file(commands, text, message):
    (commands.folder / "tuning.json").write_text(text)
    commands.environment["TILEGEMM_TUNING_FILE"] = "tuning.json"
    assert message in commands.refuse(PROBLEM.tensors())


@pytest.mark.parametrize(("value", "message"), [(DEEP, TOO_DEEP), (WIDE, TOO_WIDE)], ids=range(2))
def test_manifest(commands, value, message):
    kernel = commands.compile(PROBLEM.tensors(), "--target=sm_90a")
    kernel.write_text(kernel.read_text().replace("{", f'{{"more":{value},', 1))
    assert f"the manifest {message}" in commands.refuse(PROBLEM.tensors(), f"--kernel={kernel}")


def test_index_of_a_checkpoint(commands):
    tensors = PROBLEM.tensors()
    commands.save({"w": tensors.pop("b")}, "shard")
    index, flag = commands.folder / "index.json", "--tensor=b=index.json:w"
    for weight_map, message in [
        (DEEP, TOO_DEEP),
        ('{"w":"shard","w":"other"}', "gives the key 'w' twice"),
        ('{"w":7}', "the weight_map gives 'w' a JSON number; allowed: a string"),
    ]:
        index.write_text(f'{{"weight_map":{weight_map}}}')
        assert message in commands.refuse(tensors, flag)
    large_model = {f"layer{number}": "absent" for number in range(MANY)}
    index.write_text(json.dumps({"weight_map": large_model | {"w": "shard"}}))
    assert_same(commands.run(tensors, flag), PROBLEM.expected())

"""A code object's metadata is MessagePack in an ELF note, and may hold anything."""

import random
import struct

import pytest
from snippets import HipError, assemble, call, configure, create

NOTE_TYPE = 32


def text(value):
    return bytes([0xA0 + len(value)]) + value.encode()


def mapping(*pairs):
    return bytes([0x80 + len(pairs)]) + b"".join(key + value for key, value in pairs)


def array(*items):
    return bytes([0x90 + len(items)]) + b"".join(items)


def load_with(metadata, room=256):
    """Loads a kernel whose note holds `metadata`."""
    marker = b"\x5a" * room
    note = f""".section .note,"a",@note; .p2align 2; .long 7, {room}, {NOTE_TYPE}
        .ascii "AMDGPU"; .short 0; .fill {room}, 1, 0x5a"""
    image = assemble("gfx950", "s_nop 0", extra=note).replace(marker, metadata.ljust(room, b"\0"))
    configure("gfx950")
    call("hipModuleUnload", create("hipModuleLoadData", image))


def kernels(*pairs):
    entry = mapping((text(".symbol"), text("kernel.kd")), *pairs)
    return mapping((text("amdhsa.kernels"), array(entry)))


NOT_STRINGS = [
    b"\x01",
    b"\xff",
    b"\xc0",
    b"\xc3",
    b"\xca\0\0\0\0",
    b"\xc4\x01a",
    array(),
    mapping(),
]


@pytest.mark.parametrize("key", NOT_STRINGS, ids=bytes.hex)
def test_a_key_that_is_no_string_is_refused(key):
    for metadata in mapping((key, b"\0"), (key, b"\0")), kernels((key, b"\0")):
        with pytest.raises(HipError, match="a map key that is not a string") as raised:
            load_with(metadata)
        assert raised.value.status == 200


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (b"\xdd\xff\xff\xff\xff", "not valid MessagePack"),
        (b"\xd4\x01\x02", "not valid MessagePack"),
        (b"\xc1", "not valid MessagePack"),
        (kernels((text("a"), array()), (text("a"), mapping())), "not valid MessagePack"),
        (kernels((text(".kernarg_segment_size"), b"\xff")), "4294967295 bytes of arguments"),
    ],
    ids=["endless array", "extension", "unused code", "key twice", "negative size"],
)
def test_damaged_metadata_is_refused(metadata, cause):
    with pytest.raises(HipError, match=cause):
        load_with(metadata)


def test_deep_nesting_needs_no_stack():
    with pytest.raises(HipError, match="not a string"):
        load_with(b"\x91" * 10**5 + mapping((b"\0", b"\0")), room=1 << 17)


def test_mutated_metadata_never_crashes():
    size = b"\xce" + struct.pack(">I", 8)
    argument = mapping((text(".offset"), b"\0"), (text(".size"), size))
    shape = array(b"\x40", b"\x01", b"\x01")
    clean = kernels((text(".args"), array(argument)), (text(".reqd_workgroup_size"), shape))
    draw, statuses = random.Random(0), set()
    for _ in range(1000):
        damaged = bytearray(clean)
        for _ in range(draw.randint(1, 3)):
            damaged[draw.randrange(len(clean))] = draw.randrange(256)
        try:
            load_with(bytes(damaged))
            statuses.add(0)
        except HipError as error:
            statuses.add(error.status)
    assert statuses == {0, 200}

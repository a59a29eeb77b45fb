"""Ways to damage a file. Most keep its syntax, so that the damage gets past the first check."""

import json
import re
import struct

NUMBERS = [0, 1, 2, 3, 7, 16, 64, 255, 256, 1024, 2**16, 2**20, 2**30, 2**31, 2**32 - 1, 2**63]
NUMBERS += [2**63 - 1, 2**64 - 1]
VALUES = [None, True, -1, 0.5, 1e300, "", "\0", "é" * 500, [], {}, [[]], [0] * 1000]
WORDS = "e5m2 e2m1 e8m0 f32 i64 nn tn tiled16 n32k8 masked_m k_offsets group_table gfx950 sm_90a"
WORDS += " F4 U8 I64 BF16 F8_E8M0 counters partials workgroups out b"
CONFIG_FIELDS = "walk streamk streamkatomic splitk0 splitk64 roles pingpong c0x0 c4x4 c1x1x8 b0"
CELLS = ["", '"', '""', "-1", "1e400", "1e-320", "nan", "1,5", "1.024", "\0", "#", "m", "9" * 400]
CELLS += ["dense", "grouped_k", "grouped_contiguous", "e8m0_1x32", "i64_1x32", "f32_", "tn", "e2m1"]
PROGRAM_HEADER, SECTION_HEADER = 56, 64


def in_bytes(rng, data, regions=None):
    """Changes a few bytes or words inside `regions`, which are pairs of offset and size."""
    damaged = bytearray(data)
    start, size = rng.choice(regions or [(0, len(data))])
    for _ in range(rng.choice([1, 1, 2, 8])):
        width = rng.choice([1, 1, 2, 4, 8])
        at = start + rng.randrange(size) // width * width
        old = int.from_bytes(damaged[at : at + width], "little")
        new = rng.choice([old ^ 1 << rng.randrange(8 * width), rng.choice(NUMBERS), old + 1])
        damaged[at : at + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(damaged)


def in_length(rng, data):
    """Cuts the end off, drops a part or repeats one."""
    first, end = sorted(rng.randrange(len(data)) for _ in range(2))
    return rng.choice([data[:end], data[:first] + data[end:], data[:end] + data[first:]])


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _other_config(rng, name):
    if rng.random() < 0.5:
        number = rng.choice(list(re.finditer(r"\d+", name)))
        return f"{name[: number.start()]}{rng.choice(NUMBERS)}{name[number.end() :]}"
    fields = name.split("_")
    fields[rng.choice([-1, -2, -2, -3])] = rng.choice(CONFIG_FIELDS.split())
    return "_".join(fields)


def in_json(rng, text):
    if rng.random() < 0.15:
        return rng.choice([in_bytes, in_length])(rng, text)
    root = json.loads(text)
    places = list(_places(root))
    configs = [place for place in places if place[1] == "config"]
    parent, key = rng.choice(configs if configs and rng.random() < 0.3 else places)
    old = parent[key]
    if rng.random() < 0.1:
        del parent[key]
    elif rng.random() < 0.2:
        parent[key] = rng.choice(VALUES)
    elif key == "config":
        parent[key] = _other_config(rng, old)
    elif isinstance(old, list):
        parent[key] = rng.choice([old[::-1], old * 2, [1, *old], old[1:]])
    elif isinstance(old, bool | str):
        parent[key] = old is False or rng.choice(WORDS.split())
    else:
        parent[key] = rng.choice(NUMBERS)
    return json.dumps(root).encode()


def _sections(image):
    """For each name: where its header is, and the offset and size of its contents."""
    table, count, names = struct.unpack_from("<Q12xHH", image, 40)
    places = range(table, table + count * SECTION_HEADER, SECTION_HEADER)
    headers = [(place, *struct.unpack_from("<I20xQQ", image, place)) for place in places]
    text = image[headers[names][2] :]
    return {text[name:].split(b"\0")[0]: (place, *span) for place, name, *span in headers}


def in_code_object(rng, image):
    if rng.random() < 0.05:
        return in_length(rng, image)
    segments, sections, segment_count, section_count = struct.unpack_from("<QQ8xH2xH", image, 32)
    regions = [(0, 64), (segments, segment_count * PROGRAM_HEADER)]
    regions += [(sections, section_count * SECTION_HEADER)] * 2
    for name in (b".note", b".note", b".rodata", b".rodata", b".text", b".text", b".dynsym"):
        regions.append(_sections(image)[name][1:])
    return in_bytes(rng, image, regions)


def in_elf_manifest(rng, image):
    """The new manifest goes to the end of the file, so it may have any length."""
    header, offset, size = _sections(image)[b".tilegemm.manifest"]
    manifest = in_json(rng, image[offset : offset + size].rstrip(b"\0"))
    span = struct.pack("<QQ", len(image), len(manifest))
    return image[: header + 24] + span + image[header + 40 :] + manifest


def in_ptx_manifest(rng, ptx):
    start, end = ptx.index(b"{"), ptx.index(b"\n")
    return ptx[:start] + in_json(rng, ptx[start:end]) + ptx[end:]


def in_safetensors(rng, data):
    end = 8 + struct.unpack_from("<Q", data)[0]
    if rng.random() < 0.1:
        return rng.choice([in_length(rng, data), in_bytes(rng, data, [(0, 8)])])
    header = in_json(rng, data[8:end])
    return struct.pack("<Q", len(header)) + header + data[end:]


def in_csv(rng, text):
    rows = [line.split(",") for line in text.decode().splitlines()]
    for _ in range(rng.choice([1, 1, 2, 4])):
        row = rng.choice(rows)
        row[rng.randrange(len(row))] = str(rng.choice(rng.choice([CELLS, NUMBERS])))
    separator, ending = rng.choice(",,;\t"), rng.choice(["\n", "\r\n", "\r"])
    data = ending.join(map(separator.join, rows)).encode(rng.choice(["utf-8", "utf-8", "utf-16"]))
    return rng.choice([in_bytes, in_length])(rng, data) if rng.random() < 0.3 else data

"""Conversions to and from FP8 and FP4, against ml_dtypes."""

import ctypes
import platform
import re
import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from kernels import assembly, assert_same_floats, compile_kernel, map_words, module, words_kernel

FORMATS = {
    "f8E4M3FN": (ml_dtypes.float8_e4m3fn, 8),
    "f8E5M2": (ml_dtypes.float8_e5m2, 8),
    "f4E2M1FN": (ml_dtypes.float4_e2m1fn, 4),
}
WIDE = {"f32": (np.float32, 32), "f16": (np.float16, 16), "bf16": (ml_dtypes.bfloat16, 16)}
each_format = pytest.mark.parametrize("name", FORMATS)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def decode(codes, dtype, bits):
    return (codes % 2**bits).astype(f"u{max(bits // 8, 1)}").view(dtype).astype(np.float32)


def hard_values(name):
    """Every value, every tie, the neighbours of both, and all that lies beyond the range."""
    exact = np.unique(decode(np.arange(128), *FORMATS[name]))
    exact = exact[np.isfinite(exact) & (exact >= 0)]
    exact = np.append(exact, 2 * exact[-1] - exact[-2])
    points = np.concatenate([exact, (exact[1:] + exact[:-1]) / 2, [1e-40, 1e30, np.inf, np.nan]])
    points = points.astype(np.float32)
    points = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    return np.random.default_rng(0).permutation(np.concatenate([points, -points]))


def assert_rounded(found, values, name, saturate):
    dtype, bits = FORMATS[name]
    largest = np.float32(ml_dtypes.finfo(dtype).max)
    expected = (np.clip(values, -largest, largest) if saturate else values).astype(dtype)
    if bits == 4:
        expected = np.where(np.isnan(values), np.copysign(largest, found), expected)
    assert_same_floats(found, expected, values)


def counts_of(name):
    return range(8 // FORMATS[name][1], 32 // FORMATS[name][1] + 1)


def to_word(j, value, bits):
    return f"%r{j} = arith.{'extui' if bits < 32 else 'bitcast'} {value} : i{bits} to i32"


def from_word(result, j, bits):
    return f"{result} = arith.{'trunci' if bits < 32 else 'bitcast'} %w{j} : i32 to i{bits}"


def packs(name, counts):
    lines = [f"%x{i} = arith.bitcast %w{i} : i32 to f32" for i in range(max(counts))]
    for j, count in enumerate(counts):
        vector, bits = f"vector<{count}xf32>", count * FORMATS[name][1]
        lines += [
            f"%v{j} = vector.from_elements {', '.join(f'%x{i}' for i in range(count))} : {vector}",
            f"%p{j} = tile.pack %v{j} : {vector} as {name} -> i{bits}",
            to_word(j, f"%p{j}", bits),
        ]
    return "\n".join(lines)


@each_format
def test_pack(target, name):
    (dtype, bits), counts = FORMATS[name], counts_of(name)
    columns = [np.roll(hard_values(name), i) for i in range(max(counts))]
    results = map_words(target, packs(name, counts), columns, len(counts))
    for count, words in zip(counts, results, strict=True):
        assert not np.any(words.astype(np.uint64) >> np.uint64(count * bits))
        for i in range(count):
            assert_rounded(decode(words >> i * bits, dtype, bits), columns[i], name, saturate=True)


@each_format
def test_pack_takes_the_chips_own_instruction(target, name):
    count = max(counts_of(name))
    code = assembly(target, words_kernel(target, packs(name, [count]), count, 1))
    conversions = re.findall(r"v_cvt_\w*(?:fp8|bf8|fp4)_f32|cvt\.rn\.satfinite", code)
    assert len(conversions) == (2 if count == 4 else {"gfx950": 4, "gfx1250": 1}.get(target, 0))


@each_format
def test_unpack(target, name):
    dtype, bits = FORMATS[name]
    elements = [(count, i) for count in counts_of(name) for i in range(count)]
    lines = []
    for count in counts_of(name):
        lines += [
            from_word(f"%p{count}", 0, count * bits),
            f"%v{count} = tile.unpack %p{count} : i{count * bits} as {name} -> vector<{count}xf32>",
        ]
    for j, (count, i) in enumerate(elements):
        lines += [
            f"%x{j} = vector.extract %v{count}[{i}] : f32 from vector<{count}xf32>",
            f"%r{j} = arith.bitcast %x{j} : f32 to i32",
        ]
    generator = np.random.default_rng(0)
    every_byte = [generator.permutation(256) for _ in range(4)]
    words = np.stack(every_byte, axis=1).astype(np.uint8).view(np.uint32).ravel()
    results = map_words(target, "\n".join(lines), [words], len(elements)).view(np.float32)
    for (_, i), found in zip(elements, results, strict=True):
        assert_same_floats(found, decode(words >> i * bits, dtype, bits), words)


@pytest.mark.skipif(not shutil.which("llc"), reason="llc is not on the PATH")
def test_fp4_for_sm_90a_compiled_for_the_host(tmp_path):
    """That chip has no instruction for FP4, so its LLVM IR is arithmetic that runs anywhere."""
    body = """%x = llvm.load %values {alignment = 4} : !llvm.ptr -> vector<8xf32>
        %word = tile.pack %x : vector<8xf32> as f4E2M1FN -> i32
        llvm.store %word, %words : i32, !llvm.ptr
        %y = tile.unpack %word : i32 as f4E2M1FN -> vector<8xf32>
        llvm.store %y, %values {alignment = 4} : vector<8xf32>, !llvm.ptr"""
    source = module(body, "%values: !llvm.ptr, %words: !llvm.ptr", "")
    text = compile_kernel("sm_90a", source, "llvm").decode()
    text = re.sub(
        r'^target .*|.*griddepcontrol.*|ptx_kernel|"target-\w+"="[^"]*"', "", text, flags=re.M
    )
    text = re.sub(r"(attributes #\d+ = \{)", r"\1 nounwind", text)
    command = [
        "llc",
        f"-mtriple={platform.machine()}-linux",
        "-filetype=obj",
        "--relocation-model=pic",
    ]
    subprocess.run([*command, "-o", tmp_path / "fp4.o"], input=text.encode(), check=True)
    subprocess.run(["ld.lld", "-shared", "fp4.o", "-o", "fp4.so"], cwd=tmp_path, check=True)
    kernel = ctypes.CDLL(tmp_path / "fp4.so").kernel
    values, word = hard_values("f4E2M1FN"), np.zeros(1, np.uint32)
    for first in range(len(values) - 7):
        given = values[first : first + 8]
        unpacked = given.copy()
        kernel(ctypes.c_void_p(unpacked.ctypes.data), ctypes.c_void_p(word.ctypes.data))
        found = decode(word >> np.arange(0, 32, 4), *FORMATS["f4E2M1FN"])
        assert_rounded(found, given, "f4E2M1FN", saturate=True)
        assert_same_floats(unpacked, found, given)


def cast(j, op, source, source_bits, result, result_bits):
    return f"""{from_word(f"%b{j}", j, source_bits)}
        %x{j} = arith.bitcast %b{j} : i{source_bits} to {source}
        %y{j} = arith.{op} %x{j} : {source} to {result}
        %c{j} = arith.bitcast %y{j} : {result} to i{result_bits}
        {to_word(j, f"%c{j}", result_bits)}"""


@each_format
def test_truncf_overflows_as_arith_says(target, name):
    dtype, bits = FORMATS[name]
    body = [cast(j, "truncf", wide, WIDE[wide][1], name, bits) for j, wide in enumerate(WIDE)]
    inputs = [hard_values(name).astype(wide) for wide, _ in WIDE.values()]
    columns = [x.view(f"u{x.itemsize}").astype(np.uint32) for x in inputs]
    for x, codes in zip(inputs, map_words(target, "\n".join(body), columns, 3), strict=True):
        assert_rounded(decode(codes, dtype, bits), x.astype(np.float32), name, saturate=False)


@pytest.mark.parametrize("name", [*FORMATS, "f8E8M0FNU"])
def test_extf(target, name):
    dtype, bits = FORMATS.get(name, (ml_dtypes.float8_e8m0fnu, 8))
    body = [cast(j, "extf", name, bits, wide, WIDE[wide][1]) for j, wide in enumerate(WIDE)]
    codes = np.arange(256, dtype=np.uint32)
    results = map_words(target, "\n".join(body), [codes] * 3, 3)
    for wide, found in zip(WIDE.values(), results, strict=True):
        expected = decode(codes, dtype, bits).astype(wide[0])
        assert_same_floats(decode(found.astype(np.uint64), *wide), expected, codes)


@each_format
def test_vectors_of_a_narrow_format_with_a_scale_and_a_constant(target, name):
    """Each element becomes (x * scale + 0.5) / scale, and only the sum is taken in f32."""
    dtype, bits = FORMATS[name]
    narrow, wide, scales = (f"vector<{32 // bits}x{type}>" for type in (name, "f32", "f8E8M0FNU"))
    body = f"""%word = vector.broadcast %w0 : i32 to vector<1xi32>
        %x = vector.bitcast %word : vector<1xi32> to {narrow}
        %byte = arith.trunci %w1 : i32 to i8
        %scale = arith.bitcast %byte : i8 to f8E8M0FNU
        %scales = vector.broadcast %scale : f8E8M0FNU to {scales}
        %scaled = arith.scaling_extf %x, %scales : {narrow}, {scales} to {wide}
        %half = arith.constant dense<0.5> : {narrow}
        %wide_half = arith.extf %half : {narrow} to {wide}
        %sum = arith.addf %scaled, %wide_half : {wide}
        %y = arith.scaling_truncf %sum, %scales : {wide}, {scales} to {narrow}
        %z = arith.mulf %y, %half : {narrow}
        %packed = vector.bitcast %z : {narrow} to vector<1xi32>
        %r0 = vector.extract %packed[0] : i32 from vector<1xi32>"""
    generator = np.random.default_rng(0)
    words = generator.integers(0, 2**32, 256, np.uint32)
    exponents = generator.integers(124, 131, 256, np.uint32)
    [result] = map_words(target, body, [words, exponents], 1)
    scale = np.exp2(exponents.astype(np.float32) - 127)
    for shift in range(0, 32, bits):
        x = decode(words >> shift, dtype, bits)
        y = ((x * scale + 0.5) / scale).astype(dtype).astype(np.float32)
        assert_same_floats(decode(result >> shift, dtype, bits), (y / 2).astype(dtype), x)

"""Random programs give the same results on the emulator as LLVM's code for the host gives."""

import ctypes
import os
import random

import numpy as np
import pytest
from snippets import LANES, TARGETS, link, run_image

FIRST, END = map(int, os.environ.get("TILEGEMM_TEST_DRAWS", "0:8").split(":"))
OUTPUTS = 60
WIDTHS = (8, 16, 32, 32, 32, 64, 64)
BINARY = ("add", "sub", "mul", "and", "or", "xor")
INTRINSICS = ("smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat")
COMPARISONS = ("eq", "ne", "ult", "ule", "ugt", "slt", "sle", "sge")
FLOAT_COMPARISONS = ("oeq", "olt", "ole", "ogt", "one", "ult", "uge", "une")
EDGES = (0, 1, 2, 7, 31, 32, 255, 0xFFFF, 0xFFFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


class Program:
    """Straight-line IR with no undefined behaviour, over values of one thread and shared ones."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.values = [(32, name) for name in ("%a", "%b", "%x", "%y", "%z", "%w")]
        self.shared = self.values[2:]
        for output in range(OUTPUTS):
            self.pool = self.shared if self.random.random() < 0.4 else self.values
            for _ in range(self.random.randint(1, 4)):
                width = self.random.choice(WIDTHS)
                value = self.operation(width)
                self.pool.append((width, value))
            if width == 64:
                high = self.emit(f"lshr i64 {value}, 29")
                value = self.emit(f"xor i64 {value}, {high}")
            place = self.emit(f"getelementptr i32, PTR %out, i32 {output * 64}")
            self.lines.append(f"store i32 {self.resize(value, width, 32)}, PTR {place}")

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def resize(self, value, old, new):
        how = "trunc" if new < old else self.random.choice(("zext", "sext"))
        return value if old == new else self.emit(f"{how} i{old} {value} to i{new}")

    def pick(self, width):
        if self.random.random() < 0.15:
            bits = self.random.choice((*EDGES, self.random.getrandbits(64)))
            return str(self.random.choice((bits, -bits)) % (1 << width))
        old, value = self.random.choice(self.pool[-3:] + self.pool[:4] + self.pool[-12:])
        return self.resize(value, old, width)

    def real(self):
        how = self.random.choice(("sitofp", "uitofp"))
        width = self.random.choice((8, 16, 32))
        return self.emit(f"{how} i{width} {self.pick(width)} to float")

    def float_operation(self, width):
        a, b = self.real(), self.real()
        kind = self.random.choice(("fadd", "fsub", "fmul", "fdiv", "fma", "select", "maxnum"))
        if kind == "fma":
            a = self.emit(f"call float @llvm.fma.f32(float {a}, float {b}, float {self.real()})")
        elif kind == "select":
            test = self.emit(f"fcmp {self.random.choice(FLOAT_COMPARISONS)} float {a}, {b}")
            a = self.emit(f"select i1 {test}, float {self.emit(f'fneg float {a}')}, float {b}")
        elif kind == "maxnum":
            a = self.emit(f"call float @llvm.maxnum.f32(float {a}, float {b})")
        else:
            b = self.emit(f"fadd float {b}, 0.25")
            a = self.emit(f"{kind} float {a}, {b}")
        if self.random.random() < 0.5:
            return self.resize(self.emit(f"bitcast float {a} to i32"), 32, width)
        return self.resize(self.emit(f"call i32 @llvm.fptosi.sat.i32.f32(float {a})"), 32, width)

    def operation(self, width):
        choice, t = self.random.choice, f"i{width}"
        a, b = self.pick(width), self.pick(width)
        match self.random.randrange(12):
            case 0 | 1 | 2 | 3:
                return self.emit(f"{choice(BINARY)} {t} {a}, {b}")
            case 4 | 5:
                amount = self.emit(f"and {t} {choice((b, 3, 8, 16, 24))}, {width - 1}")
                return self.emit(f"{choice(('shl', 'lshr', 'ashr'))} {t} {a}, {amount}")
            case 6:
                divisor = self.emit(f"or {t} {self.emit(f'lshr {t} {b}, {choice((1, 5))}')}, 1")
                return self.emit(f"{choice(('udiv', 'urem', 'sdiv', 'srem'))} {t} {a}, {divisor}")
            case 7:
                return self.emit(f"call {t} @llvm.{choice(INTRINSICS)}.{t}({t} {a}, {t} {b})")
            case 8:
                test = self.emit(f"icmp {choice(COMPARISONS)} {t} {a}, {b}")
                return self.emit(f"select i1 {test}, {t} {self.pick(width)}, {t} {b}")
            case 9:
                name, rest = choice(
                    [(name, ", i1 false") for name in ("ctlz", "cttz", "abs")]
                    + [("ctpop", ""), ("bitreverse", ""), ("fshr", f", {t} {b}, {t} 5")]
                )
                return self.emit(f"call {t} @llvm.{name}.{t}({t} {a}{rest})")
            case _:
                return self.float_operation(width)

    def text(self, header, thread, pointer):
        def load(name, index):
            return [
                f"%p{name} = getelementptr i32, PTR %in, i32 {index}",
                f"%{name} = load i32, PTR %p{name}",
            ]

        lines = [f"define {header} {{", thread, "%u = add i32 %t, 64"]
        lines += ["%out = getelementptr i32, PTR %results, i32 %t", *load("a", "%t")]
        lines += load("b", "%u")
        for index, name in enumerate("xyzw"):
            lines += load(name, 128 + index)
        return "\n".join([*lines, *self.lines, "ret void", "}"]).replace("PTR", pointer)


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_program(seed, tmp_path):
    program = Program(seed)
    rng = np.random.default_rng(seed)
    inputs = rng.integers(0, 1 << 32, 132, dtype=np.uint32)
    inputs[:128:3] = rng.choice(EDGES, 43)

    header = "void @run(PTR %in, PTR %results, i32 %t)"
    host = tmp_path / "host.so"
    host.write_bytes(link(["llc", "-relocation-model=pic"], program.text(header, "", "ptr")))
    expected = np.zeros((OUTPUTS, 64), np.uint32)
    function = ctypes.CDLL(str(host)).run
    for thread in range(64):
        function(inputs.ctypes, expected.ctypes, thread)

    header = "amdgpu_kernel void @kernel(PTR noalias %in, PTR noalias %results)"
    source = program.text(header, "%t = call i32 @llvm.amdgcn.workitem.id.x()", "ptr addrspace(1)")
    for target in TARGETS:
        image = link(["llc", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"], source)
        got = run_image(target, image, inputs, waves=64 // LANES[target])
        np.testing.assert_array_equal(got[: expected.size].reshape(-1, 64), expected, target)

"""One function with any number of inlined calls, as generated code has, and a recording of it.

Compilers take minutes over such a function, so this writes its assembly and DWARF directly. Line
N + 1 of huge.c calls step_N, which is line N + 1 of steps.h.
"""

import random
import struct
from pathlib import Path

from support.reports import Program
from support.sandbox import Sandbox

TEXT, HUGE, CALL_SIZE = 0x401000, 0x401010, 10
ASSEMBLY = """
.globl main
.type main, @function
main: call huge; ret
.size main, . - main
.org 16
.type huge, @function
huge: .rept {calls}; addq $1, %rax; xorq %rax, %rdx; addq %rdx, %rcx; .endr; ret
.size huge, . - huge
.section .note.GNU-stack, "", @progbits
.section .debug_info; .incbin "info.bin"
.section .debug_line; .incbin "line.bin"
# The abbreviations: the unit, an inline function, a function, and an inlined call.
.section .debug_abbrev
.byte 1, 0x11, 1, 0x03, 0x08, 0x1b, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0
.byte 2, 0x2e, 0, 0x03, 0x08, 0x20, 0x0b, 0, 0
.byte 3, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x06, 0, 0
.byte 4, 0x1d, 0, 0x31, 0x13, 0x11, 0x01, 0x12, 0x06, 0x58, 0x0b, 0x59, 0x06, 0, 0, 0
"""


def with_length(body: bytes) -> bytes:
    return struct.pack("<I", len(body)) + body


def debug_info(folder: Path, calls: int) -> bytes:
    extent = struct.pack("<QI", HUGE, calls * CALL_SIZE)
    unit = bytearray(struct.pack("<HIB", 4, 0, 8))
    unit += b"\1huge.c\0" + bytes(folder) + b"\0" + bytes(4) + extent
    origins = []
    for n in range(calls):
        origins.append(4 + len(unit))
        unit += b"\2step_%d\0\1" % n
    unit += b"\3huge\0" + extent
    for n, origin in enumerate(origins):
        unit += struct.pack("<BIQIBI", 4, origin, HUGE + n * CALL_SIZE, CALL_SIZE, 1, n + 1)
    return with_length(bytes(unit) + b"\0\0")


def debug_line(calls: int) -> bytes:
    line_range, opcode_base = 2, 10
    header = bytes([1, 1, 1, 0, line_range, opcode_base, 0, 1, 1, 1, 1, 0, 0, 0, 1])
    header += b"\0" + b"huge.c\0\0\0\0" + b"steps.h\0\0\0\0" + b"\0"
    first_row = b"\4\2" + b"\0\x09\2" + struct.pack("<Q", HUGE) + b"\1"
    next_row = bytes([opcode_base + line_range * CALL_SIZE + 1])
    end = bytes([2, CALL_SIZE, 0, 1, 1])
    return with_length(b"\4\0" + with_length(header) + first_row + next_row * (calls - 1) + end)


def build(box: Sandbox, calls: int) -> Program:
    (box.folder / "huge.s").write_text(ASSEMBLY.format(calls=calls))
    (box.folder / "info.bin").write_bytes(debug_info(box.folder, calls))
    (box.folder / "line.bin").write_bytes(debug_line(calls))
    (box.folder / "huge.c").write_text("".join(f"\tstep_{n}();\n" for n in range(calls)))
    (box.folder / "steps.h").write_text("".join(f"STEP({n})\n" for n in range(calls)))
    link = f"-Wl,--build-id,-emain,-Ttext={TEXT:#x}"
    box.run("gcc", "-nostdlib", "-static", link, "huge.s", "-o", "huge")
    return Program(box, box.folder / "huge")


def record(program: Program, calls: int, samples: int, path: Path) -> Path:
    """The samples are spread evenly, so that most fall on an address of their own."""
    choices = random.Random(1)
    data = program.recording()
    for _ in range(samples):
        ip = program.starts["huge"] + choices.randrange(calls) * CALL_SIZE + choices.choice((0, 4))
        data.sample(7, ip, user=[ip, program.starts["main"] + 5])
    return data.write(path)

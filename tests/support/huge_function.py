"""One function with any number of inlined calls, as generated code has, and a recording of it.

Compilers take minutes over such a function, so this writes its assembly and DWARF directly. Line
N + 1 of huge.c calls step_N, which is line N + 1 of steps.h.
"""

import random
from pathlib import Path

from support.reports import Program
from support.sandbox import Sandbox

CALL_SIZE = 10
# The abbreviations: the unit, an inline function, a function, and an inlined call.
HEAD = """
.section .note.GNU-stack, "", @progbits
.file 1 "huge.c"
.file 2 "steps.h"
.section .debug_abbrev
.byte 1, 0x11, 1, 0x03, 0x08, 0x1b, 0x08, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0
.byte 2, 0x2e, 0, 0x03, 0x08, 0x20, 0x0b, 0, 0
.byte 3, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x06, 0, 0
.byte 4, 0x1d, 0, 0x31, 0x13, 0x11, 0x01, 0x12, 0x06, 0x58, 0x0b, 0x59, 0x06, 0, 0, 0
.text
.globl main
.type main, @function
main: call huge; ret
.size main, . - main
.type huge, @function
huge:
"""


def assembly(folder: Path, calls: int) -> str:
    size = calls * CALL_SIZE
    code = (
        f".loc 2 {n + 1}\naddq $1, %rax; xorq %rax, %rdx; addq %rdx, %rcx" for n in range(calls)
    )
    origins = (f'.L{n}: .byte 2; .asciz "step_{n}"; .byte 1' for n in range(calls))
    inlined = (
        f".byte 4; .long .L{n} - .Lunit; .quad huge + {n * CALL_SIZE}; .long {CALL_SIZE}; "
        f".byte 1; .long {n + 1}"
        for n in range(calls)
    )
    return "\n".join(
        [
            HEAD,
            *code,
            "ret\n.size huge, . - huge\n.section .debug_info",
            ".Lunit: .long .Lend - .Lunit - 4; .short 4; .long 0; .byte 8",
            f'.byte 1; .asciz "huge.c", "{folder}"; .long 0; .quad huge; .long {size}',
            *origins,
            f'.byte 3; .asciz "huge"; .quad huge; .long {size}',
            *inlined,
            ".byte 0, 0\n.Lend:\n",
        ]
    )


def build(box: Sandbox, calls: int) -> Program:
    (box.folder / "huge.s").write_text(assembly(box.folder, calls))
    (box.folder / "huge.c").write_text("".join(f"\tstep_{n}();\n" for n in range(calls)))
    (box.folder / "steps.h").write_text("".join(f"STEP({n})\n" for n in range(calls)))
    box.run("gcc", "-no-pie", "-Wl,--build-id", "huge.s", "-o", "huge")
    return Program(box, box.folder / "huge")


def record(program: Program, calls: int, samples: int, path: Path) -> Path:
    """The samples are spread evenly, so that most fall on an address of their own."""
    choices = random.Random(1)
    data = program.recording()
    for _ in range(samples):
        ip = program.starts["huge"] + choices.randrange(calls) * CALL_SIZE + choices.choice((0, 4))
        data.sample(7, ip, user=[ip, program.starts["main"] + 5])
    return data.write(path)

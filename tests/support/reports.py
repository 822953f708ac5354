"""Made-up recordings of real programs, whose figures a test therefore knows, and their reports."""

import random
import re
import struct
from pathlib import Path
from typing import Any, Sequence

from support.perf_writer import Event, PerfData, sized_string
from support.sandbox import Argument, Sandbox


class Program:
    """An executable that is not position-independent, so its addresses are the run-time ones."""

    def __init__(self, box: Sandbox, path: Path) -> None:
        self.path = path
        self.build_id = box.build_id(path)
        symbols = re.findall(r"^(\w+) [tT] (\S+)$", box.run("nm", path).stdout, re.MULTILINE)
        self.starts = {name: int(address, 16) for address, name in symbols}
        segments = box.run("readelf", "-lW", path).stdout
        code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", segments)
        assert code
        self.offset, self.start, self.size = (int(field, 16) for field in code.groups())

    def map(self, data: PerfData, pid: int) -> None:
        size = -(-self.size // 4096) * 4096
        data.mmap(pid, self.start, size, str(self.path), self.offset, self.build_id)

    def recording(self, *events: Event, comm: str = "app") -> PerfData:
        """One in which process 7 runs this program."""
        data = PerfData(*events)
        data.comm(7, comm)
        self.map(data, 7)
        return data

    def sample(self, data: PerfData, stack: Sequence[str], pid: int = 7, **fields: Any) -> None:
        """The stack is of function names, outermost first."""
        chain = [self.starts[name] + 4 for name in reversed(stack)]
        data.sample(pid, chain[0], user=chain, **fields)


def program_of(
    box: Sandbox,
    functions: Sequence[str],
    output: str = "app",
    address: int = 0x400000,
) -> Program:
    """Empty functions without DWARF."""
    lines = ['.section .note.GNU-stack, "", @progbits\n.text\n.globl _start\n_start: .fill 16']
    lines += [f".type {f}, @function\n{f}: .fill 16, 1, 0x90\n.size {f}, 16" for f in functions]
    (box.folder / "functions.s").write_text("\n".join(lines) + "\n")
    link = f"-Wl,--build-id,-Ttext-segment={address:#x}"
    box.run("gcc", "-nostdlib", "-static", link, "functions.s", "-o", output)
    return Program(box, box.folder / output)


def random_recording(box: Sandbox, functions: int, samples: int, depth: int) -> None:
    """Writes a perf.data whose stacks have next to nothing in common."""
    names = [f"function_{index}" for index in range(functions)]
    program = program_of(box, names)
    data = program.recording()
    choices = random.Random(1)
    for _ in range(samples):
        program.sample(data, choices.choices(names, k=depth))
    data.write(box.folder / "perf.data")


def busy_recording(box: Sandbox) -> Path:
    """Three processes, four threads and CPUs, two objects, and recursion both direct and mutual.

    Periods are random, so that no two branches tie and the order of each graph is defined.
    """
    program = program_of(box, ["main", "parse", "expression", "term", "emit"])
    library = program_of(box, ["reserve", "copy"], output="libhelp.so", address=0x800000)
    program.starts |= library.starts
    callees = {
        "main": ["parse", "parse", "emit"],
        "parse": ["expression", "expression", "reserve"],
        "expression": ["term", "term", "expression", "copy"],
        "term": ["expression", "reserve", "copy"],
        "emit": ["copy", "emit"],
        "reserve": ["copy"],
    }
    data = PerfData()
    for pid, comm in (7, "app"), (20, "app"), (30, "tool"):
        data.comm(pid, comm)
        program.map(data, pid)
        library.map(data, pid)
    data.fork(7, 7, tid=8)
    data.comm(7, "worker", tid=8)
    choices = random.Random(1)
    first_time = data.time + 1000
    for _ in range(1500):
        stack = ["main"]
        while stack[-1] in callees and len(stack) < 12 and choices.random() < 0.85:
            stack.append(choices.choice(callees[stack[-1]]))
        pid, tid = choices.choice([(7, 7), (7, 7), (7, 8), (20, 20), (30, 30)])
        period = choices.randrange(10**6, 10**7)
        program.sample(data, stack, pid, tid=tid, cpu=choices.randrange(4), period=period)
    data.features[7] = struct.pack("<II", 4, 4)
    data.features[21] = struct.pack("<QQ", first_time, data.time)
    return data.write(box.folder / "perf.data")


def rows_of(report: str) -> dict[str, list[str]]:
    """Each row, with single blanks between its words, and the lines of its call graph."""
    rows: dict[str, list[str]] = {}
    graph: list[str] = []
    for line in report.splitlines():
        if re.match(r" {2,4}\d+\.\d\d%  ", line):
            row = " ".join(line.split())
            assert row not in rows, f"{row} appears twice"
            graph = rows[row] = []
        elif line.strip() and not line.startswith("#"):
            graph.append(line.rstrip())
    return rows


def report_rows(box: Sandbox, *options: Argument) -> list[str]:
    return list(rows_of(box.run("dbgreport", *options).stdout))


HOSTILE_NAMES = [
    "</script><script>document.title='broken'</script><!--<script>",
    "<img src=x onerror=\"document.title='broken'\">",
    "semi;colon",
    'quote"back\\slash',
    "line\nbreak\r\ttab",
    "\x1b[2Jescape\x07\x9b",
    "bad\udcffbyte",
    "\u202ereversed",
    "naïve_関数",
]


def hostile_recording(box: Sandbox) -> Path:
    """plain() calls a function of each hostile name. The command and the path are hostile too."""
    functions = [f"f{index}" for index in range(len(HOSTILE_NAMES))]
    program = program_of(box, ["plain", *functions])
    for function, name in zip(functions, HOSTILE_NAMES):
        box.run("objcopy", "--redefine-sym", f"{function}={name}", program.path)
    program.path = program.path.rename(box.folder / "a\x1b[1m;\npp")
    data = program.recording(comm="#a;b\n\x1b[m\udcff")
    data.features[3] = sized_string("host\x1b[2J")
    for function in functions:
        program.sample(data, ["plain", function])
    return data.write(box.folder / "perf.data")

"""Stacks as dbgreport and its peers print them, and how far they agree."""

import json
import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Optional

from support.sandbox import Argument, Sandbox

Json = dict[str, Any]
# A sample is known by its thread and time; a real frame by its object and symbol.
SampleKey = tuple[int, int]
RealFrame = tuple[str, Optional[str]]
Stacks = dict[SampleKey, list[RealFrame]]

ENTRY_POINTS = {"_start", "clone", "clone3", "__clone", "__clone3", "__GI___clone3", "thread_start"}
ENTRY_POINTS |= {"runtime.goexit.abi0", "runtime.mstart.abi0", "runtime.rt0_go.abi0"}
PERF_MAX_DEPTH = 1024


def report_samples(box: Sandbox, *arguments: Argument) -> list[Json]:
    output = box.run("dbgreport", "--format", "json", *arguments).stdout
    return [json.loads(line) for line in output.splitlines()]


def names(sample: Json) -> list[Optional[str]]:
    return [frame["function"] for frame in sample["frames"]]


@dataclass
class Agreement:
    compared: int = 0
    differences: list[str] = field(default_factory=list)

    def note(self, what: object, ours: object, theirs: object, equal: bool) -> None:
        self.compared += 1
        if not equal:
            self.differences.append(f"{what}\n  ours:   {ours}\n  theirs: {theirs}")

    def check(self) -> None:
        """99.9% must agree: one difference is allowed for each thousand begun."""
        allowed = math.ceil(self.compared / 1000)
        assert self.compared > 0 and len(self.differences) <= allowed, "\n".join(
            self.differences[:10]
        )

    def __str__(self) -> str:
        if not self.compared:
            return "none"
        return f"{self.compared - len(self.differences):,} of {self.compared:,}"


def is_user_code(path: Optional[str]) -> bool:
    return path != "[kernel.kallsyms]"


def our_stacks(samples: Iterable[Json]) -> Stacks:
    """The real user frames, from samples reported with --no-demangle."""
    return {
        (sample["tid"], sample["time"]): [
            (frame["object"], frame["function"])
            for frame in sample["frames"]
            if not frame["inlined"] and is_user_code(frame["object"])
        ]
        for sample in samples
    }


def perf_stacks(box: Sandbox, perf: str, recording: Path) -> Stacks:
    options = f"script --no-inline --no-demangle --ns --max-stack {PERF_MAX_DEPTH}"
    script = box.run(perf, *options.split(), "-F", "tid,time,ip,sym,dso", "-i", recording).stdout
    stacks: Stacks = {}
    for block in script.split("\n\n"):
        if head := re.match(r"\s*(\d+)\s+(\d+)\.(\d{9}):", block):
            frames = re.findall(r"^\t *[0-9a-f]+ (.*) \((.*)\)$", block, re.MULTILINE)
            stacks[int(head[1]), int(head[2] + head[3])] = [
                (path, None if symbol == "[unknown]" else symbol)
                for symbol, path in frames
                if is_user_code(path)
            ]
    return stacks


def is_complete(stack: list[RealFrame]) -> bool:
    return len(stack) > 1 and stack[-1][1] in ENTRY_POINTS


def same_frame(ours: RealFrame, theirs: RealFrame) -> bool:
    """perf often cannot name a PLT stub, or gives it the name of whatever comes before."""
    if ours[0] != theirs[0]:
        return False
    return ours[1] == theirs[1] or (ours[1] or "").endswith("@plt")


def compare_stacks(ours: Stacks, *perfs: Stacks) -> Agreement:
    """Over the samples that some perf unwound to the end. Where perfs contradict each other, as
    when one falls back on frame pointers and skips callers, we must equal one of them."""
    agreement = Agreement()
    for key, mine in ours.items():
        if complete := [theirs[key] for theirs in perfs if is_complete(theirs.get(key, []))]:
            equal = (len(mine) == len(s) and all(map(same_frame, mine, s)) for s in complete)
            agreement.note(key, mine, complete[0], any(equal))
    return agreement


# An address's frames, innermost first: the file and line, and the name of each inlined one.
Position = tuple[Optional[str], Optional[str], int]


def position(name: Optional[str], file: Optional[str], line: Optional[int]) -> Position:
    """Names lose their scopes, which we add where the compiler gave no linkage name."""
    bare = re.sub(r"<.*", "", name).rsplit("::", 1)[-1] if name and "<" not in name else None
    return (bare, os.path.basename(file) if file and line else None, line or 0)


def our_positions(samples: Iterable[Json]) -> dict[str, dict[int, list[Position]]]:
    """By object and address."""
    found: dict[str, dict[int, list[Position]]] = defaultdict(dict)
    for sample in samples:
        chain: list[Json] = []
        for frame in sample["frames"]:
            chain.append(frame)
            if frame["inlined"]:
                continue
            if frame["build_id"] and frame["object"].startswith("/"):
                address = int(frame["address"], 16)
                if address not in found[frame["object"]]:
                    found[frame["object"]][address] = [
                        position(f["function"] if f["inlined"] else None, f["file"], f["line"])
                        for f in chain
                    ]
            chain = []
    return found


def addr2line_positions(
    box: Sandbox, program: str, binary: Argument, addresses: Iterable[int]
) -> dict[int, list[Position]]:
    """From any program with addr2line's options; llvm-addr2line is llvm-symbolizer with those."""
    queries = "".join(f"{address:#x}\n" for address in addresses)
    status = None if program == "eu-addr2line" else 0  # It fails if the last address has no line.
    output = box.run(program, "-a", "-f", "-i", "-e", binary, feed=queries, status=status).stdout
    found = {}
    for block in re.split(r"^0x(?=[0-9a-f]+$)", output, flags=re.MULTILINE)[1:]:
        address, *lines = block.splitlines()
        chain = []
        for number, (name, place) in enumerate(zip(lines[::2], lines[1::2]), 1):
            parts = re.match(r"(.*?):(\d+|\?)", place)
            assert parts, place
            inlined = name.split(" inlined at ")[0] if 2 * number < len(lines) else None
            chain.append(position(inlined, parts[1], int(parts[2].replace("?", "0"))))
        found[int(address, 16)] = chain
    return found


def same_position(ours: Position, theirs: Position) -> bool:
    return ours[1:] == theirs[1:] and (ours[0] == theirs[0] or not ours[0] or not theirs[0])


def compare_positions(
    ours: dict[int, list[Position]], theirs: dict[int, list[Position]], agreement: Agreement
) -> Agreement:
    for address, mine in ours.items():
        chain = theirs[address]
        equal = len(mine) == len(chain) and all(map(same_position, mine, chain))
        agreement.note(hex(address), mine, chain, equal)
    return agreement


def compare_inlines(box: Sandbox, samples: Iterable[Json], oracle: str) -> Agreement:
    """Over the distinct addresses in files."""
    agreement = Agreement()
    for binary, ours in our_positions(samples).items():
        compare_positions(ours, addr2line_positions(box, oracle, binary, ours), agreement)
    return agreement


def text_addresses(box: Sandbox, binary: Path) -> range:
    section = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", box.run("readelf", "-SW", binary).stdout)
    assert section, f"{binary} has no .text"
    return range(int(section[1], 16), int(section[1], 16) + int(section[2], 16))


def stacks_in(samples: Iterable[Json], function: str) -> list[list[Optional[str]]]:
    """The names in the samples that were taken in a function, of which there must be some."""
    stacks = [stack for stack in map(names, samples) if stack[0] == function]
    assert stacks, f"no sample is in {function}"
    return stacks


def frames_in(samples: Iterable[Json], binary: Path) -> list[Json]:
    """The frames that lie in an object, of which there must be some."""
    found = [f for sample in samples for f in sample["frames"] if f["object"] == str(binary)]
    assert found, f"no frame is in {binary}"
    return found


def symbol_addresses(box: Sandbox, binary: Path) -> dict[str, int]:
    rows = (line.split() for line in box.run("nm", "--defined-only", binary).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def section_extent(box: Sandbox, file: Path, name: str) -> range:
    row = next(r for r in box.run("readelf", "-SW", file).stdout.splitlines() if f" {name} " in r)
    offset, size = (int(field, 16) for field in row.split(name)[1].split()[2:4])
    return range(offset, offset + size)

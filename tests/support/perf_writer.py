"""Writes perf.data files, for recordings that the machine running the tests cannot make.

    data = PerfData(arch="aarch64", event=Event(DWARF, registers=ARM64_REGISTERS))
    data.comm(7, "app")
    data.mmap(7, 0x400000, 0x1000, "/bin/app", build_id="9f...")
    data.sample(7, 0x400123, registers=[...], stack=b"...")
    data.write(box.folder / "perf.data")

Each record gets a later time than the one before, unless `time` says otherwise.
"""

import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Optional, Sequence

# Bits of sample_type.
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << n for n in range(11))
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
FLAT = IP | TID | TIME | CPU | PERIOD | IDENTIFIER
FRAME_POINTERS = FLAT | CALLCHAIN
DWARF = FRAME_POINTERS | REGS_USER | STACK_USER

# ax bx cx dx si di bp sp ip flags cs ss r8..r15, and x0..x29 lr sp pc.
X86_64_REGISTERS = 0xFF0FFF
ARM64_REGISTERS = (1 << 33) - 1
LBR_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 11, 1 << 17, 1 << 19
READ_GROUP_WITH_IDS = 0b1100

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = -128, -512, -640
KERNEL_START = 0xFFFFFFFF81000000
ATTR_SIZE = 128


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def padded(text: str) -> bytes:
    raw = text.encode(errors="surrogateescape")
    return raw + bytes(8 - len(raw) % 8)


def sized_string(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id_record(path: str, build_id: str, mode: int = USER, sized: bool = True) -> bytes:
    raw = bytes.fromhex(build_id)
    body = struct.pack("<i20sB3x", -1, raw, len(raw) if sized else 0) + padded(path)
    return record(67, body, mode | (0x8000 if sized else 0))


@dataclass(frozen=True)
class Event:
    sample_type: int = FRAME_POINTERS
    name: str = "cpu-clock"
    registers: int = X86_64_REGISTERS
    stack_size: int = 8192
    read_format: int = 0
    branch_type: int = 0
    kind: int = 1
    config: int = 0

    def attr(self) -> bytes:
        sample_id_all = 1 << 18
        head = struct.pack("<II", self.kind, ATTR_SIZE)
        head += words(self.config, 1000, self.sample_type, self.read_format, sample_id_all, 0, 0, 0)
        registers = self.registers if self.sample_type & REGS_USER else 0
        stack_size = self.stack_size if self.sample_type & STACK_USER else 0
        return (head + words(self.branch_type, registers, stack_size)).ljust(ATTR_SIZE, b"\0")


class PerfData:
    """Event N has the id N + 1. `features` holds sections by number, and may be added to."""

    def __init__(
        self,
        event: Event = Event(),
        *more_events: Event,
        arch: str = "x86_64",
        hostname: str = "elsewhere",
        release: str = "6.1.0-elsewhere",
    ) -> None:
        self.events = [event, *more_events]
        self.records: list[bytes] = []
        self.time = 1_000_000_000
        names = b"".join(
            event.attr() + struct.pack("<I", 1) + sized_string(event.name) + words(index + 1)
            for index, event in enumerate(self.events)
        )
        self.features = {
            3: sized_string(hostname),
            4: sized_string(release),
            6: sized_string(arch),
            12: struct.pack("<II", len(self.events), ATTR_SIZE) + names,
        }

    def _tick(self, time: Optional[int]) -> int:
        self.time += 1000
        return self.time if time is None else time

    def _fields(self, event: int, values: Mapping[int, bytes]) -> bytes:
        wanted = self.events[event].sample_type
        return b"".join(value for bit, value in values.items() if wanted & bit)

    def add(
        self,
        kind: int,
        body: bytes,
        misc: int = 0,
        pid: int = 0,
        tid: Optional[int] = None,
        time: Optional[int] = None,
    ) -> None:
        """Adds one of the kernel's records, other than a sample."""
        thread = struct.pack("<ii", pid, pid if tid is None else tid)
        trailer = {TID: thread, TIME: words(self._tick(time)), ID: words(1), STREAM_ID: words(1)}
        trailer |= {CPU: words(0), IDENTIFIER: words(1)}
        self.records.append(record(kind, body + self._fields(0, trailer), misc))

    def comm(self, pid: int, name: str, tid: Optional[int] = None, is_exec: bool = False) -> None:
        body = struct.pack("<ii", pid, pid if tid is None else tid) + padded(name)
        self.add(3, body, 0x2000 if is_exec else 0, pid, tid)

    def fork(self, parent: int, pid: int, tid: Optional[int] = None, made_up: bool = False) -> None:
        body = struct.pack("<iiiiQ", pid, parent, pid if tid is None else tid, parent, self.time)
        self.add(7, body, 0x2000 if made_up else 0, pid, tid)

    def mmap(
        self,
        pid: int,
        start: int,
        size: int,
        path: str,
        offset: int = 0,
        build_id: str = "",
        inode: int = 0,
        generation: int = 0,
        device: tuple[int, int] = (8, 1),
        mode: int = USER,
        time: Optional[int] = None,
    ) -> None:
        raw = bytes.fromhex(build_id)
        file = struct.pack("<II", *device) + words(inode, generation)
        file = struct.pack("<B3x20s", len(raw), raw) if raw else file
        body = struct.pack("<ii", pid, pid) + words(start, size, offset) + file
        body += struct.pack("<II", 5, 2) + padded(path)
        self.add(10, body, mode | (0x4000 if raw else 0), pid, time=time)

    def kernel(self, start: int = KERNEL_START, size: int = 1 << 24, build_id: str = "") -> None:
        """`start` is where _text was."""
        self.mmap(-1, start, size, "[kernel.kallsyms]_text", start, build_id, mode=KERNEL, time=0)

    def module(self, start: int, size: int, path: str, build_id: str = "") -> None:
        self.mmap(-1, start, size, path, 0, build_id, mode=KERNEL, time=0)

    def ksymbol(self, start: int, size: int, name: str, removed: bool = False) -> None:
        self.add(17, struct.pack("<QIHH", start, size, 1, removed) + padded(name))

    def lost(self, count: int) -> None:
        self.add(2, words(1, count))

    def deferred_chain(self, pid: int, cookie: int, chain: Sequence[int]) -> None:
        self.add(22, words(cookie, len(chain), *chain), pid=pid)

    def finish_round(self) -> None:
        self.records.append(record(68))

    def list_id(self, path: str, build_id: str, mode: int = USER, sized: bool = True) -> None:
        """Adds to the header's table. Without `sized` it is padded, as old versions did."""
        self.features[2] = self.features.get(2, b"") + build_id_record(path, build_id, mode, sized)

    def sample(
        self,
        pid: int,
        ip: int,
        *,
        user: Optional[Sequence[int]] = None,
        kernel: Optional[Sequence[int]] = None,
        cookie: int = 0,
        registers: Sequence[int] = (),
        abi: int = 2,
        stack: bytes = b"",
        branches: Sequence[tuple[int, int]] = (),
        counters: Sequence[int] = (),
        tid: Optional[int] = None,
        cpu: int = 0,
        period: int = 1000,
        event: int = 0,
        mode: Optional[int] = None,
        time: Optional[int] = None,
    ) -> None:
        """`user` and `kernel` are the chain's parts; by default it holds `ip`, as perf's would."""
        layout = self.events[event]
        mode = mode or (KERNEL if ip >> 63 else USER)
        kernel = [ip] if kernel is None and mode == KERNEL else kernel
        if user is None and mode == USER and not cookie and not layout.sample_type & STACK_USER:
            user = [ip]
        chain = [CONTEXT_KERNEL, *kernel] if kernel else []
        chain += [CONTEXT_USER, *user] if user else []
        chain += [CONTEXT_DEFERRED, cookie] if cookie else []
        readings = [word for index, value in enumerate(counters) for word in (value, index + 1)]
        branch_words = [0] if layout.branch_type & BRANCH_HW_INDEX else []
        branch_words += [word for source, target in branches for word in (source, target, 0)]
        branch_words += [0] * len(branches) if layout.branch_type & BRANCH_COUNTERS else []
        stack = stack[: layout.stack_size]
        dump = words(layout.stack_size) + stack.ljust(layout.stack_size, b"\0") + words(len(stack))
        fields = {
            IDENTIFIER: words(event + 1),
            IP: words(ip),
            TID: struct.pack("<ii", pid, pid if tid is None else tid),
            TIME: words(self._tick(time)),
            ADDR: words(0),
            ID: words(event + 1),
            STREAM_ID: words(event + 1),
            CPU: words(cpu),
            PERIOD: words(period),
            READ: words(len(counters), *readings),
            CALLCHAIN: words(len(chain), *chain),
            RAW: struct.pack("<I12x", 12),
            BRANCH_STACK: words(len(branches), *branch_words),
            REGS_USER: words(abi, *registers) if registers else words(0),
            STACK_USER: dump if registers else words(0),
        }
        self.records.append(record(9, self._fields(event, fields), mode))

    def compress(self, kind: int = 81, piece: int = 1000) -> None:
        """Replaces the records so far with one zstd stream, cut into records of kind 81 or 83."""
        plain = b"".join(self.records)
        packed = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
        pieces = [packed[at : at + piece] for at in range(0, len(packed), piece)]
        if kind == 83:
            pieces = [words(len(part)) + part + bytes(-len(part) % 8) for part in pieces]
        self.records = [record(kind, part) for part in pieces]

    def as_pipe(self) -> bytes:
        attrs = [record(64, event.attr() + words(i + 1)) for i, event in enumerate(self.events)]
        features = [record(80, words(number) + body) for number, body in self.features.items()]
        return b"PERFILE2" + words(16) + b"".join(attrs + features + self.records)

    def as_file(self) -> bytes:
        count = len(self.events)
        attrs = b"".join(e.attr() + words(104 + 8 * i, 8) for i, e in enumerate(self.events))
        data = b"".join(self.records)
        attrs_at = 104 + 8 * count
        data_at = attrs_at + len(attrs)
        header = b"PERFILE2" + words(104, ATTR_SIZE + 16, attrs_at, len(attrs), data_at, len(data))
        header += words(0, 0, sum(1 << number for number in self.features), 0, 0, 0)
        table, sections = b"", b""
        sections_at = data_at + len(data) + 16 * len(self.features)
        for _, body in sorted(self.features.items()):
            table += words(sections_at + len(sections), len(body))
            sections += body
        return header + words(*range(1, count + 1)) + attrs + data + table + sections

    def write(self, path: Path, pipe: bool = False) -> Path:
        path.write_bytes(self.as_pipe() if pipe else self.as_file())
        return path

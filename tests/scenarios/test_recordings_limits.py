"""Recordings past the stated limits, and ordinary ones, under `ulimit -v` and `ulimit -n`."""

import os
import random
import struct
import subprocess
from pathlib import Path
from typing import Callable

import pytest

from support import perf_writer as w
from support.perf_writer import Event, PerfData, words
from support.reports import program_of
from support.sandbox import BUILD, Argument, Sandbox

MEGABYTE = 1 << 20
# Less than the largest section that is allowed, so one past that limit cannot have been read.
SCANT_MEMORY = 200 * MEGABYTE
TOO_LARGE = 257 * MEGABYTE
ATTRS_SIZE_AT = 32

pytestmark = pytest.mark.skipif(
    any(b"san_init" in path.read_bytes() for path in BUILD.glob("bin/dbgreport")),
    reason="a sanitizer needs more address space than these tests allow",
)


def limited(
    box: Sandbox, memory: int, *command: Argument, status: int = 0
) -> "subprocess.CompletedProcess[str]":
    """Threads cost address space, so the number of cores is fixed too."""
    cores = ",".join(str(core) for core in sorted(os.sched_getaffinity(0))[:2])
    limits = ("prlimit", f"--as={memory}", "--nofile=64", "--cpu=20")
    return box.run("taskset", "-c", cores, *limits, *command, status=status)


def write_with_size(path: Path, content: bytes, at: int, size: int) -> None:
    """Sets the size at one offset, and adds a hole so that the file does hold that much."""
    path.write_bytes(content[:at] + words(size) + content[at + 8 :])
    os.truncate(path, len(content) + size)


def large_event_list(path: Path) -> None:
    write_with_size(path, PerfData().as_file(), ATTRS_SIZE_AT, TOO_LARGE)


def large_id_list(path: Path) -> None:
    content = PerfData().as_file()
    (attrs_at,) = struct.unpack_from("<Q", content, ATTRS_SIZE_AT - 8)
    write_with_size(path, content, attrs_at + w.ATTR_SIZE + 8, TOO_LARGE)


def large_feature(path: Path) -> None:
    data = PerfData()
    data.comm(7, "app")
    content = data.as_file()
    features_at = sum(struct.unpack_from("<QQ", content, ATTRS_SIZE_AT + 8))
    write_with_size(path, content, features_at + 8, TOO_LARGE)


def many_events(path: Path) -> None:
    path.write_bytes(PerfData().as_pipe() + w.record(64, Event().attr()) * 65536)


def endless_chain(path: Path) -> None:
    data = PerfData(Event(w.IP | w.CALLCHAIN))
    data.records.append(w.record(9, words(0x1000, 1 << 60, 0x1000), w.USER))
    data.write(path)


@pytest.mark.parametrize("command", ["dbgprefetch", "dbgreport"])
@pytest.mark.parametrize(
    "write", [large_event_list, large_id_list, large_feature, many_events, endless_chain]
)
def test_sizes_past_the_limits_are_refused(
    box: Sandbox, command: str, write: Callable[[Path], None]
) -> None:
    write(box.folder / "perf.data")
    result = limited(box, SCANT_MEMORY, command, status=1)
    assert result.stderr.startswith(f"{command}: perf.data is damaged")
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1


def test_more_objects_than_descriptors_are_all_named(box: Sandbox) -> None:
    program = program_of(box, ["main"])
    model, model_id = program.path.read_bytes(), bytes.fromhex(program.build_id)
    data = PerfData()
    for pid in range(1, 201):
        build_id = random.Random(pid).randbytes(len(model_id))
        program.path, program.build_id = box.folder / f"app{pid}", build_id.hex()
        program.path.write_bytes(model.replace(model_id, build_id))
        program.map(data, pid)
        program.sample(data, ["main"], pid)
    data.write(box.folder / "perf.data")
    for _cold_then_warm in range(2):
        result = limited(box, 1000 * MEGABYTE, "dbgreport", "--format", "folded")
        assert result.stdout.count(";main ") == 200 and result.stderr == ""
    limited(box, 1000 * MEGABYTE, "dbgprefetch", "--offline", "--require-symbols=100")

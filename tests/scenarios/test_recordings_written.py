"""Recordings that cannot be made to order on one machine, written record by record."""

import gzip
import os
import random
import subprocess
from pathlib import Path
from typing import Optional

import pytest

from support import perf_writer as w
from support.frames import Json, report_samples
from support.perf_writer import Event, PerfData, words
from support.sandbox import Sandbox

APP, LIBRARY, OTHER, MODULE = 0x400000, 0x7F0000000000, 0x7F0000100000, 0xFFFFFFFFC0000000
ID_A, ID_B, ID_C = "a1" * 20, "b2" * 20, "c3" * 20


def process(*events: Event) -> PerfData:
    data = PerfData(*events)
    data.kernel(build_id="0f" * 20)
    data.comm(7, "app")
    data.mmap(7, APP, 0x4000, "/gone/app", build_id=ID_A)
    data.mmap(7, LIBRARY, 0x4000, "/gone/libc.so", build_id=ID_B)
    return data


def samples_of(box: Sandbox, data: PerfData, pipe: bool = False) -> list[Json]:
    return report_samples(box, data.write(box.folder / "perf.data", pipe))


def column(samples: list[Json], key: str) -> list[object]:
    """A field of each sample, or else of its innermost frame."""
    return [sample[key] if key in sample else sample["frames"][0][key] for sample in samples]


def ips(sample: Json) -> list[int]:
    return [int(frame["ip"], 16) for frame in sample["frames"]]


def listed(box: Sandbox, data: PerfData, *options: str) -> list[str]:
    path = data.write(box.folder / "perf.data")
    return box.run("dbgprefetch", "--list", *options, path).stdout.splitlines()


@pytest.mark.threaded
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("compression", [None, 81, 83])
def test_rounds_are_merged_by_time(box: Sandbox, pipe: bool, compression: Optional[int]) -> None:
    """Each CPU's buffer is copied in turn, and some samples turn up a round late."""
    data, rng = process(), random.Random(1)
    times = range(2 * 10**9, 2 * 10**9 + 6000)
    rounds: list[list[tuple[int, int]]] = [[] for _ in range(7)]
    for index, time in enumerate(times):
        rounds[index // 1000 + (index % 1000 in range(900, 999, 2))].append(
            (rng.randrange(4), time)
        )
    for batch in rounds:
        for cpu, time in sorted(batch):
            data.sample(7, APP + time % 64, user=[APP + time % 64] * 40, cpu=cpu, time=time)
        data.finish_round()
    if compression:
        data.compress(compression, piece=999)
    assert column(samples_of(box, data, pipe), "time") == list(times)


def test_a_map_applies_from_its_time_wherever_it_was_written(box: Sandbox) -> None:
    data = process()
    start = data.time + 10**6
    for offset in (1, 3):
        data.sample(7, LIBRARY + 0x1008, time=start + offset)
    data.sample(7, LIBRARY + 0x2008, time=start + 4)
    data.mmap(7, LIBRARY + 0x1000, 0x1000, "/gone/plugin.so", build_id=ID_C, time=start + 2)
    assert column(samples_of(box, data), "build_id") == [ID_B, ID_C, ID_B]


def test_fork_exec_and_a_reused_pid(box: Sandbox) -> None:
    data = process()
    data.fork(7, 8)
    data.mmap(7, APP, 0x4000, "/gone/later", build_id=ID_C)
    data.sample(8, APP)
    data.fork(7, 7, tid=9)
    data.sample(7, APP, tid=9)
    data.comm(8, "new", is_exec=True)
    data.sample(8, LIBRARY)
    data.fork(7, 8)
    data.sample(8, LIBRARY)
    data.fork(7, 10, made_up=True)
    data.sample(10, LIBRARY)
    data.sample(11, LIBRARY)
    samples = samples_of(box, data)
    assert column(samples, "build_id") == [ID_A, ID_C, None, ID_B, None, None]
    assert column(samples, "comm") == ["app", "app", "new", "app", "app", ":11"]


def test_during_execve_the_user_address_is_the_old_programs(box: Sandbox) -> None:
    data = process()
    data.comm(7, "new", is_exec=True)
    data.mmap(7, APP, 0x4000, "/gone/new", build_id=ID_C)
    data.sample(7, w.KERNEL_START, user=[APP + 8, APP + 0x100])
    data.mmap(7, OTHER, 0x1000, "[vdso]")
    data.sample(7, w.KERNEL_START, user=[LIBRARY + 8])
    data.sample(7, w.KERNEL_START, user=[APP + 8])
    data.sample(7, w.KERNEL_START, user=[LIBRARY + 8])
    user_ids = [[frame["build_id"] for frame in s["frames"][1:]] for s in samples_of(box, data)]
    assert user_ids == [[ID_A], [ID_B], [ID_C], [None]]


@pytest.mark.parametrize(
    "files, table, expected",
    [
        ([(5, 1), (5, 0)], [ID_A], ID_A),  # one file, once as read from /proc
        ([(5, 1), (6, 1)], [ID_A], None),  # a container's and the host's
        ([(5, 1), (5, 2)], [ID_A, ID_A], None),  # rebuilt into the same inode
        ([(5, 1), (6, 1)], [ID_A, ID_B], None),  # nothing says which is which
    ],
)
def test_files_at_one_path_never_share_an_id(
    box: Sandbox, files: list[tuple[int, int]], table: list[str], expected: Optional[str]
) -> None:
    data = PerfData()
    for build_id in table:
        data.list_id("/gone/app", build_id)
    for pid, (inode, generation) in enumerate(files, 1):
        data.mmap(pid, APP, 0x1000, "/gone/app", inode=inode, generation=generation)
        for _ in range(3000):
            data.sample(pid, APP)
        data.finish_round()
        data.finish_round()
    assert set(column(samples_of(box, data), "build_id")) == {expected}
    assert set(listed(box, data)) == {f"{build_id} /gone/app" for build_id in table}
    # These two do not look ahead, but start over once they meet the second file.
    note = box.run("dbgprefetch", "--list").stderr
    assert "2 left out" in note if expected is None else not note
    box.run("dbgreport", "--format", "pprof", "-o", "profile.gz")
    profile = gzip.decompress((box.folder / "profile.gz").read_bytes())
    assert (ID_A.encode() in profile) == (expected is not None)


def test_an_id_may_follow_its_map_in_a_pipe(box: Sandbox) -> None:
    data = PerfData()
    data.mmap(7, APP, 0x1000, "/gone/app", inode=5)
    data.fork(7, 8)
    data.sample(7, LIBRARY)
    data.records.append(w.build_id_record("/gone/app", ID_A))
    data.sample(7, APP)
    data.sample(8, APP)
    assert column(samples_of(box, data, pipe=True), "build_id") == [None, ID_A, ID_A]


def test_deferred_chains_are_joined_by_thread_and_cookie(box: Sandbox) -> None:
    data = process()
    data.fork(7, 8)
    kernel = w.KERNEL_START
    data.sample(7, kernel + 1, cookie=1)
    data.sample(8, kernel + 2, cookie=1)
    data.sample(7, kernel + 3, cookie=1)
    data.deferred_chain(7, 1, [LIBRARY + 1, APP + 1])
    data.sample(8, kernel + 4, cookie=2)
    data.deferred_chain(8, 2, [APP + 2])
    data.sample(7, kernel + 5, cookie=3)
    assert sorted(ips(sample) for sample in samples_of(box, data)) == [
        [kernel + 1, LIBRARY + 1, APP + 1],
        [kernel + 2],
        [kernel + 3, LIBRARY + 1, APP + 1],
        [kernel + 4, APP + 2],
        [kernel + 5],
    ]


@pytest.mark.parametrize("extras", [0, w.BRANCH_HW_INDEX | w.BRANCH_COUNTERS])
def test_lbr_supplies_the_callers(box: Sandbox, extras: int) -> None:
    layout = w.FRAME_POINTERS | w.RAW | w.BRANCH_STACK | w.ADDR | w.STREAM_ID
    data = process(Event(layout, branch_type=w.LBR_CALL_STACK | extras))
    data.sample(7, APP + 1, branches=[(LIBRARY + 2, APP), (APP + 3, LIBRARY)])
    assert ips(samples_of(box, data)[0]) == [APP + 1, LIBRARY + 2, APP + 3]


def test_each_counter_read_is_a_sample_of_its_own_event(box: Sandbox) -> None:
    events = [Event(w.FLAT | w.READ, name, read_format=w.READ_GROUP_WITH_IDS) for name in "ab"]
    data = process(*events)
    for counters in ([100, 7], [250, 7], [300, 10]):
        data.sample(7, APP, counters=counters)
    weights = [(sample["event"], sample["period"]) for sample in samples_of(box, data)]
    assert weights == [("a", 100), ("b", 7), ("a", 150), ("a", 50), ("b", 3)]


def test_events_may_differ_in_layout(box: Sandbox) -> None:
    bare = w.IDENTIFIER | w.TID | w.TIME | w.IP
    data = process(Event(name="cpu_core/cycles/"), Event(bare, "cpu_atom/cycles/"))
    data.sample(7, APP + 1, event=1, period=5)
    data.sample(7, APP + 2, event=0, period=6)
    samples = samples_of(box, data)
    assert column(samples, "event") == ["cpu_atom/cycles/", "cpu_core/cycles/"]
    assert column(samples, "period") == [1000, 6]


def test_payloads_are_stepped_over_and_losses_counted_once(box: Sandbox) -> None:
    data = process()
    data.records.append(w.record(71, words(5_000_001, 0, 0, 0, 0)) + b"\xff" * 5_000_001)
    data.sample(7, APP)
    data.records.append(w.record(66, b"\3\0\0\0") + b"abc" + w.record(999, b"unknown"))
    data.sample(7, APP)
    data.lost(30)
    data.lost(12)
    data.add(13, words(42))
    path = data.write(box.folder / "perf.data", pipe=True)
    for command in (f"dbgreport --stats {path}", f"cat {path} | dbgreport --stats -"):
        result = box.run("sh", "-c", command)
        assert "samples: 2\n" in result.stdout and "42 samples" in result.stderr


def test_kernel_modules_and_bpf_programs(box: Sandbox) -> None:
    data = process()
    data.module(MODULE, 0x1000, "/lib/modules/ext4.ko", ID_C)
    data.module(MODULE + 0x1000, 0x1000, "/lib/modules/xfs.ko", ID_C)  # as some perfs wrongly do
    data.ksymbol(MODULE + 0x2000, 0x100, "bpf_prog_filter")
    for address in (MODULE, MODULE + 0x1000, MODULE + 0x2000):
        data.sample(7, address)
    data.ksymbol(MODULE + 0x2000, 0x100, "bpf_prog_filter", removed=True)
    data.sample(7, MODULE + 0x2000)
    data.sample(7, MODULE, mode=w.GUEST_KERNEL)
    samples = samples_of(box, data)
    assert column(samples, "build_id") == [ID_C, None, None, None, None]
    assert column(samples, "function") == [None, None, "bpf_prog_filter", None, None]


def test_hidden_kernel_addresses_get_the_remedy(box: Sandbox) -> None:
    data = PerfData()
    data.sample(7, w.KERNEL_START)
    path = data.write(box.folder / "perf.data")
    assert "kptr_restrict" in box.run("dbgreport", path).stderr
    assert "kptr_restrict" in box.run("dbgprefetch", path).stdout


@pytest.mark.threaded
def test_the_list_holds_what_samples_can_touch(box: Sandbox) -> None:
    data = PerfData(Event(w.DWARF))
    names = ["hot", "warm", "chain", "stack", "register", "stack32", "signed", "untouched"]
    place = {name: (index + 1) << 28 for index, name in enumerate(names)}
    for name in names:
        data.mmap(7, place[name], 0x1000, f"/{name}", build_id=name.encode().hex())
    data.list_id("/header", ID_A)
    data.features[6] = w.sized_string("aarch64")
    data.sample(7, place["warm"], user=[place["warm"], place["chain"]])
    registers = [0] * 19 + [place["register"]]
    dump = bytes(4000) + words(place["stack"] + 9, place["signed"] | 0x2A << 48)
    data.sample(7, place["hot"], registers=registers, stack=dump + words(place["untouched"] - 1))
    data.sample(7, place["hot"], registers=registers, abi=1, stack=words(place["stack32"] << 32))
    paths = [line.split()[1] for line in listed(box, data)]
    assert paths == ["/hot", "/warm", "/header", *(f"/{name}" for name in names[2:-1])]
    assert listed(box, data, "--all")[-1].endswith(" /untouched")


def test_a_live_pipe_is_read_as_it_comes(box: Sandbox) -> None:
    data = process()
    for _ in range(50):
        data.sample(7, APP)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with box.start("dbgreport", "--stats", "-", env=None, bufsize=0, **streams) as report:
        assert report.stdin
        for byte in data.as_pipe():
            report.stdin.write(bytes([byte]))
        assert b"samples: 50\n" in report.communicate()[0]


def test_a_file_may_arrive_by_pipe(box: Sandbox) -> None:
    data = process()
    data.sample(7, APP)
    data.write(box.folder / "perf.data")
    assert ID_A in box.run("sh", "-c", "cat perf.data | dbgprefetch --list -").stdout


def zeroed_record() -> bytes:
    data = process()
    data.records.append(bytes(16))
    return data.as_file()


@pytest.mark.parametrize("command", ["dbgprefetch", "dbgreport"])
@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (b"#!/bin/sh\n", "is not a perf recording"),
        (b"PERFFILE" + bytes(200), "version 1"),
        (b"2ELIFREP" + bytes(200), "other byte order"),
        (b"PERFILE2" + words(16), "ends before its first event"),
        (process().as_file()[:150], "is damaged"),
        (zeroed_record(), "is damaged, near byte"),
    ],
    ids=range(7),
)
def test_bad_files_get_one_message(
    box: Sandbox, command: str, content: bytes, message: str
) -> None:
    (box.folder / "perf.data").write_bytes(content)
    result = box.run(command, status=1)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1
    assert result.stderr.startswith(f"{command}: perf.data ") and message in result.stderr


def test_a_recorded_path_that_names_a_fifo_is_not_opened(box: Sandbox, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "fifo")
    data = PerfData()
    data.mmap(7, APP, 0x1000, str(tmp_path / "fifo"), build_id=ID_A)
    data.sample(7, APP)
    result = box.run("dbgprefetch", data.write(tmp_path / "perf.data"), timeout=60)
    assert "1 absent" in result.stdout

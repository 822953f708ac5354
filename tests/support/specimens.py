"""Small recordings that between them hold every kind of record, to be damaged on purpose.

Run as a module, it writes them into the folder given.
"""

import sys
from pathlib import Path

from support import perf_writer as w
from support.perf_writer import Event, PerfData

LIBRARY, MODULE, PROGRAM = 0x7F0000000000, 0xFFFFFFFFC0000000, 0x400000


def busy_machine(*events: Event) -> PerfData:
    data = PerfData(*events)
    data.features[21] = w.words(data.time, data.time + 10**6)
    data.features[29] = w.words(1, 1_700_000_000 * 10**9, data.time)
    data.list_id("/bin/app", "a1" * 16, sized=False)
    data.kernel(build_id="0f" * 20)
    data.module(MODULE, 0x4000, "/lib/modules/ext4.ko", "e4" * 20)
    data.ksymbol(MODULE + 0x8000, 0x100, "bpf_prog_filter")
    data.comm(7, "app")
    data.mmap(7, PROGRAM, 0x3000, "/bin/app", inode=5, generation=9)
    data.mmap(7, LIBRARY, 0x3000, "/lib/libc.so", inode=6)
    data.mmap(7, LIBRARY + 0x1000, 0x1000, "//anon")
    data.fork(7, 8)
    data.records.append(w.build_id_record("/lib/libc.so", "c1" * 20))
    registers, stack = [PROGRAM + 8] * 20, w.words(LIBRARY + 8, 0, PROGRAM)
    for turn in range(2):
        event, counters = turn % len(data.events), [turn + 1] * len(data.events)
        data.sample(7, PROGRAM, registers=registers, stack=stack, counters=counters, event=event)
        data.sample(8, MODULE, cookie=5, branches=[(LIBRARY, PROGRAM)], counters=counters, time=9)
        data.deferred_chain(8, 5, [LIBRARY, PROGRAM])
        data.comm(8, "other", is_exec=True)
        data.lost(3)
        data.finish_round()
    return data


def specimens() -> dict[str, bytes]:
    dwarf = Event(w.DWARF, stack_size=32)
    everything = w.DWARF | w.READ | w.RAW | w.BRANCH_STACK | w.ADDR
    branches = w.LBR_CALL_STACK | w.BRANCH_HW_INDEX | w.BRANCH_COUNTERS
    rich = Event(everything, stack_size=32, read_format=w.READ_GROUP_WITH_IDS, branch_type=branches)
    compressed, compressed2 = busy_machine(dwarf), busy_machine(Event())
    compressed.compress(81, piece=200)
    compressed2.compress(83, piece=200)
    file, pipe = busy_machine(dwarf, Event(w.FLAT, "cycles")), busy_machine(rich, rich)
    for data in (file, pipe, compressed, compressed2):
        data.records.insert(1, w.record(71, w.words(8, 0, 0, 0, 0)) + bytes(8))
    return {
        "file": file.as_file(),
        "pipe": pipe.as_pipe(),
        "compressed-file": compressed.as_file(),
        "compressed-pipe": compressed2.as_pipe(),
    }


if __name__ == "__main__":
    for name, content in specimens().items():
        Path(sys.argv[1], name).write_bytes(content)

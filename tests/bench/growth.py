"""What ten times the samples, objects or processes costs, on recordings written for the purpose."""

import random
from pathlib import Path

from bench.measure import measure, print_table
from support import frames
from support.perf_writer import PerfData
from support.sandbox import Sandbox

BASE = 0x10000000
SPACING = 0x10000


def write_recording(
    box: Sandbox, program: Path, samples: int, objects: int, processes: int
) -> Path:
    """Each process has one of the objects, all links to one program, at an address of its own."""
    text = frames.text_addresses(box, program)
    build_id = box.build_id(program)
    data = PerfData()
    places = []
    for number in range(max(objects, processes)):
        path = box.folder / f"lib{number % objects}.so"
        if not path.exists():
            path.symlink_to(program)
        pid, start = 100 + number % processes, BASE + number * SPACING
        data.comm(pid, f"worker{pid % 50}")
        data.mmap(pid, start, SPACING, str(path), build_id=build_id)
        places.append((pid, start))
    generator = random.Random(1)
    for number in range(samples):
        pid, start = places[number % len(places)]
        chain = [start + generator.choice(text) for _ in range(4)]
        data.sample(pid, chain[0], user=chain)
        if number % 1000 == 0:
            data.finish_round()
    return data.write(box.folder / "perf.data")


def run(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    rows = []
    for what, sizes in (
        ("samples", [(30_000, 1, 1), (300_000, 1, 1)]),
        ("objects", [(5_000, 1_000, 1), (50_000, 10_000, 1)]),
        ("processes", [(10_000, 1, 5_000), (100_000, 1, 50_000)]),
    ):
        small, large = (measure(box, "dbgreport", write_recording(box, program, *n)) for n in sizes)
        count = sizes[0][["samples", "objects", "processes"].index(what)]
        rows.append([f"{count:,} {what}", small, large, f"{large.seconds / small.seconds:.1f}"])
    print_table(
        "dbgreport: growth", ["From", "Time and memory", "At ten times that", "Ratio"], rows
    )

"""Every view of one function with 40,000 inlined calls, and of one ten times as large."""

import shutil
from typing import Sequence

from bench.measure import Timing, have, measure, print_table
from support import huge_function
from support.sandbox import Sandbox

CALLS, SAMPLES = 40_000, 12_000
VIEWS = (
    "--format report",
    "--sort inline -g graph,0",
    "--sort srcline",
    "--format script",
    "--format folded",
    "--format json",
    "--format flamegraph",
    "--format pprof",
    "--annotate huge",
    "--annotate huge --all",
    "--annotate huge --disassemble",
    "--annotate huge --disassemble --all",
)


def time_views(box: Sandbox, scale: int) -> Sequence[Timing]:
    program = huge_function.build(box, CALLS * scale)
    huge_function.record(program, CALLS * scale, SAMPLES * scale, box.folder / "perf.data")

    def empty_cache() -> None:
        shutil.rmtree(box.cache, ignore_errors=True)

    return [measure(box, "dbgreport", *view.split(), before=empty_cache) for view in VIEWS]


def run(box: Sandbox) -> None:
    large = time_views(box, 10)
    small = time_views(box, 1)
    rows: list[Sequence[object]] = [
        (f"`{view}`", one, ten, f"{ten.seconds / one.seconds:.1f}")
        for view, one, ten in zip(VIEWS, small, large)
    ]
    if have(box, "perf-sid"):
        rows.append(("the newest perf's `script`", measure(box, "perf-sid", "script"), "", ""))
    header = ("View", f"{CALLS:,} calls, {SAMPLES:,} samples", "Ten times both", "Time ratio")
    print_table("One huge function, from an empty cache", header, rows)

"""dbgreport beside the other readers of perf.data. BENCH_WORKLOADS picks some, by name."""

import json
import os
import re
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from bench.measure import Timing, have, measure, print_table
from support import frames, workloads
from support.sandbox import Sandbox
from support.workloads import Workload

TUNED_ON = [workloads.PYTHON, workloads.JVM, workloads.CXX, workloads.FRAME_POINTERS]
OTHERS = [workloads.BUILD_SYSTEM_WIDE, workloads.TWO_GIGABYTES, workloads.RUST, workloads.OCAML]
FORMATS = ["folded", "flamegraph", "pprof", "script", "json"]
# Each is followed by the recording.
EXPAND_INLINES = {
    "perf 6.1": "perf report --stdio -i",
    "perf 7.2": "perf-sid report --stdio -i",
    "perfparser": "perfparser --output /dev/null --input",
}
NO_INLINES = {
    "perf 7.2 --no-inline": "perf-sid report --stdio --no-inline -i",
    "samply import": "samply import -s -n -o /dev/null",
}


@dataclass
class Result:
    workload: Workload
    title: str
    ours: dict[str, Timing]
    peers: dict[str, Timing]
    formats: list[str]
    agreement: str

    def rival(self) -> Optional[Timing]:
        """The fastest peer that expands inlines, which perf 6.1 does only for DWARF stacks."""
        names = set(EXPAND_INLINES) & set(self.peers)
        if "dwarf" not in self.workload.options:
            names.discard("perf 6.1")
        return self.peers[min(names, key=lambda name: self.peers[name].seconds)] if names else None


def time_ours(box: Sandbox, recording: Path, earlier: Path) -> dict[str, Timing]:
    def after(*command: str | Path) -> Timing:
        def prepare() -> None:
            shutil.rmtree(box.cache, ignore_errors=True)
            box.run(*command)

        return measure(box, "dbgreport", recording, before=prepare)

    return {
        "cold": after("true"),
        "warm": after("dbgreport", "-o", os.devnull, earlier),
        "after dbgprefetch": after("dbgprefetch", "--offline", "--no-perf-cache", recording),
    }


def time_formats(box: Sandbox, recording: Path, peers: set[str]) -> list[str]:
    cells = []
    for name in FORMATS:
        command = f"dbgreport --format {name} {recording}"
        size = int(box.run("sh", "-c", f"{command} | wc -c").stdout)
        cells.append(f"{measure(box, *command.split()).seconds:.3f} s, writes {size / 1e6:.1f} MB")
    script = measure(box, "perf-sid", "script", "-i", recording) if "perf 7.2" in peers else None
    return [*cells, str(script or "skipped").split(",")[0]]


def check_agreement(box: Sandbox, workload: Workload, recording: Path) -> str:
    """A fast answer counts only if it is the right one."""
    samples = frames.report_samples(box, "--no-demangle", recording)
    perfs = [perf for perf in ("perf", "perf-trixie", "perf-sid") if have(box, perf)]
    theirs = (frames.perf_stacks(box, perf, recording) for perf in perfs)
    stacks = frames.compare_stacks(frames.our_stacks(samples), *theirs)
    inlines = frames.compare_inlines(box, samples, "llvm-addr2line-19")
    inlines.check()
    if stacks.compared:
        stacks.check()
    return f"stacks: {stacks}; addresses: {inlines}"


def reads_samples(box: Sandbox, peer: str, recording: Path) -> bool:
    """Some builds pass over compressed records in silence, which takes no time at all."""
    if peer == "perfparser":
        stats = box.run("perfparser", "--print-stats", "--input", recording)
        found = bool(re.search(r"^samples: [1-9]", stats.stdout + stats.stderr, re.MULTILINE))
    elif peer == "samply import":
        box.run("samply", "import", "-s", "-n", "-o", "samply.json", recording)
        threads = json.loads((box.folder / "samply.json").read_text())["threads"]
        found = any(thread["samples"]["length"] for thread in threads)
    else:
        found = True
    if not found:
        print(f"Skipped: {peer} finds no samples in {recording.name}.")
    return found


def run_workload(box: Sandbox, workload: Workload, peers: dict[str, str]) -> Result:
    is_huge = workload is workloads.TWO_GIGABYTES
    earlier = workload.record(box, 0.01 if is_huge else 0.1)
    recording = workload.record(box)
    os.sync()
    stats = box.run("dbgreport", "--stats", recording).stdout
    samples = int(dict(line.split(": ", 1) for line in stats.splitlines())["samples"])
    title = f"{workload.name}, {recording.stat().st_size / 1e6:.0f} MB, {samples:,} samples"
    peers = {name: line for name, line in peers.items() if reads_samples(box, name, earlier)}
    if is_huge:  # perf would take the whole time limit, to no purpose.
        peers = {name: command for name, command in peers.items() if "perf " not in name}
    result = Result(
        workload,
        title,
        time_ours(box, recording, earlier),
        {name: measure(box, *command.split(), recording) for name, command in peers.items()},
        time_formats(box, recording, set(peers)),
        check_agreement(box, workload, earlier),
    )
    recording.unlink()
    return result


def ratios(result: Result) -> list[Optional[float]]:
    rival, samply = result.rival(), result.peers.get("samply import")
    cold, warm = result.ours["cold"], result.ours["warm"]
    return [
        rival.seconds / cold.seconds if rival else None,
        rival.seconds / warm.seconds if rival else None,
        samply.seconds / warm.seconds if samply else None,
        cold.peak_mb / rival.peak_mb if rival and rival.peak_mb else None,
    ]


def print_results(results: list[Result], peers: list[str]) -> None:
    print_table(
        "dbgreport: time and peak memory",
        ["Workload", *results[0].ours, *peers],
        [[r.title, *r.ours.values(), *(r.peers.get(p, "not run") for p in peers)] for r in results],
    )
    columns = list(zip(*map(ratios, results)))
    means = [statistics.geometric_mean(filter(None, c)) if any(c) else None for c in columns]
    rows = [*((r.workload.name, ratios(r)) for r in results), ("geometric mean", means)]
    print_table(
        "dbgreport: against the fastest peer that expands inlines",
        [
            "Workload",
            "Cold, times faster",
            "Warm",
            "Warm against samply",
            "Cold memory, as a share",
        ],
        [[name, *(f"{r:.2f}" if r else "skipped" for r in row)] for name, row in rows],
    )
    print_table(
        "dbgreport: other formats, warm",
        ["Workload", *FORMATS, "perf 7.2 script"],
        [[r.workload.name, *r.formats] for r in results],
    )
    print_table(
        "dbgreport: agreement with some perf and with llvm-symbolizer, on the earlier recording",
        ["Workload", "Equal"],
        [[r.workload.name, r.agreement] for r in results],
    )


def run(box: Sandbox) -> None:
    chosen = os.environ.get("BENCH_WORKLOADS")
    peers = {
        name: command
        for name, command in (EXPAND_INLINES | NO_INLINES).items()
        if have(box, command.split()[0])
    }
    results = []
    for workload in TUNED_ON + OTHERS:
        if "-a" in workload.options.split() and os.geteuid() != 0:
            print(f"Skipped: {workload.name} needs root.")
        elif (not chosen or workload.name in chosen.split(",")) and have(box, workload.needs):
            results.append(run_workload(box, workload, peers))
            print(results[-1].title, *results[-1].ours.values(), sep="; ", file=sys.stderr)
    if results:
        print_results(results, list(peers))

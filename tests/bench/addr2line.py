"""dbgaddr2line alone, and as stock perf's helper; and how long each command takes to start."""

import random
import shutil
from pathlib import Path

from bench.measure import have, measure, print_table
from support import frames, workloads
from support.sandbox import BUILD, Sandbox

PYTHON = Path("/usr/bin/python3.11")


def time_alone(box: Sandbox) -> None:
    text = frames.text_addresses(box, PYTHON)
    queries = box.folder / "addresses"
    queries.write_text("".join(f"{a:#x}\n" for a in random.Random(1).sample(text, 8000)))
    options = ("-a", "-f", "-i", "-e", PYTHON)

    def empty_cache() -> None:
        shutil.rmtree(box.cache, ignore_errors=True)

    rows = [
        [
            "dbgaddr2line, cold",
            measure(box, "dbgaddr2line", *options, stdin=queries, before=empty_cache),
        ],
        ["dbgaddr2line, warm", measure(box, "dbgaddr2line", *options, stdin=queries)],
    ]
    for peer in ("llvm-addr2line-19", "addr2line"):
        if have(box, peer):
            rows.append([peer, measure(box, peer, *options, stdin=queries)])
    print_table("8,000 scattered addresses of python3.11", ["Program", "Time and memory"], rows)


def time_under_perf(box: Sandbox) -> None:
    rows = []
    for workload in (workloads.PYTHON, workloads.JVM):
        if not have(box, workload.needs):
            continue
        recording = workload.record(box)
        box.run("dbgprefetch", "--offline", recording)
        for perf in ("perf", "perf-trixie", "perf-sid"):
            if have(box, perf):
                script = (perf, "script", "-i", recording)
                plain = measure(box, *script, "--no-inline").seconds
                helped = measure(
                    box, "dbgproxy", "run", "--offline", "--addr2line", "--", *script
                ).seconds
                rows.append(
                    [
                        workload.name,
                        perf,
                        f"{plain:.2f} s",
                        f"{helped:.2f} s",
                        f"{helped / plain - 1:+.0%}",
                    ]
                )
    header = ["Workload", "perf", "--no-inline", "Inlines from dbgaddr2line", "Added"]
    print_table("perf script with a warm cache", header, rows)


def time_start_up(box: Sandbox) -> None:
    programs = [Path("/bin/true"), *sorted((BUILD / "bin").iterdir())]
    rows = [[p.name, f"{1000 * measure(box, p, '--version').seconds:.1f} ms"] for p in programs]
    print_table("Start-up, with the timer's own overhead", ["Command", "--version"], rows)


def run(box: Sandbox) -> None:
    if have(box, str(PYTHON)):
        time_alone(box)
    time_under_perf(box)
    time_start_up(box)

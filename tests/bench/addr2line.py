"""dbgaddr2line alone, and as stock perf's helper; and how long each command takes to start."""

import os
import random
import shutil
import statistics
from pathlib import Path
from typing import Sequence

from bench.measure import RUNS, have, measure, print_table
from support import frames, workloads
from support.sandbox import BUILD, Argument, Sandbox

PYTHON = Path("/usr/bin/python3.11")
RUN = ("dbgproxy", "run", "--offline", "--")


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


def keep_perfs_setting(box: Sandbox, folder: Path, script: Sequence[Argument]) -> None:
    """Copies the config and the build-id cache that `dbgproxy run` gives this command."""
    copier = folder / "perf"
    copier.write_text(
        '#!/bin/sh\nscratch=$(dirname "$PERF_CONFIG")\n'
        f'cp -rL "$scratch/buildid" {folder} && sed "s|$scratch|{folder}|" "$PERF_CONFIG"\n'
    )
    copier.chmod(0o755)
    (folder / "config").write_text(box.run(*RUN, copier, *script[1:]).stdout)
    copier.unlink()


def replaying(box: Sandbox, script: Sequence[Argument]) -> dict[str, str]:
    """An environment in which this command's addr2line only repeats dbgaddr2line's answers."""
    folder = box.folder / "replay"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    keep_perfs_setting(box, folder, script)
    env = {"PATH": f"{folder}:{box.env['PATH']}", "PERF_CONFIG": str(folder / "config")}
    shim = folder / "addr2line"
    shim.write_text('#!/bin/sh\ndbgaddr2line "$@" | tee "$(echo "$2" | tr / _)"\n')
    shim.chmod(0o755)
    box.run(*script, env=env)
    shim.unlink()
    box.compile("replay_addr2line.c", str(shim), "-D_GNU_SOURCE", "-static")
    os.sync()
    return env


def compare_under_perf(box: Sandbox, script: Sequence[Argument], expected: int) -> list[str]:
    """`expected` is dbgreport's number of inlined frames; perf ends some stacks sooner."""
    printed = box.run(*RUN, *script).stdout
    inlined = printed.count("(inlined)")
    assert inlined > expected / 2, f"{script}: {inlined} inlined frames, not {expected}"
    replay = replaying(box, script)
    assert box.run(*script, env=replay).stdout == printed
    # In turns, since the differences are small and the machine's speed drifts.
    # The baseline gets the same files, without which perf 7.2 can be much slower to unwind.
    cases = [((*script, "--no-inline"), replay), ((*RUN, *script), None), (script, replay)]
    turns = [[measure(box, *c, env=env, runs=1).seconds for c, env in cases] for _ in range(RUNS)]
    plain, *others = (float(statistics.median(times)) for times in zip(*turns))
    added = (f"{time:.2f} s, {time / plain - 1:+.0%}" for time in others)
    return [f"{inlined:,}", f"{plain:.2f} s", *added, str(measure(box, *script, runs=1))]


def time_under_perf(box: Sandbox) -> None:
    rows = []
    for workload in (workloads.PYTHON, workloads.JVM):
        if not have(box, workload.needs):
            continue
        recording = workload.record(box)
        box.run("dbgprefetch", "--offline", recording)
        expected = box.run("dbgreport", "--format=script", recording).stdout.count("(inlined)")
        for perf in ("perf", "perf-trixie", "perf-sid"):
            if have(box, perf):
                times = compare_under_perf(box, (perf, "script", "-i", recording), expected)
                rows.append([workload.name, perf, *times])
    header = ["Workload", "perf", "Inlined frames", "--no-inline", "With dbgaddr2line"]
    header += ["The floor: answers replayed", "perf alone"]
    print_table("perf script with a warm cache", header, rows)


def time_start_up(box: Sandbox) -> None:
    programs = [Path("/bin/true"), *sorted((BUILD / "bin").iterdir())]
    rows = [[p.name, f"{1000 * measure(box, p, '--version').seconds:.1f} ms"] for p in programs]
    print_table("Start-up, with the timer's own overhead", ["Command", "--version"], rows)


def run(box: Sandbox) -> None:
    time_start_up(box)
    if have(box, str(PYTHON)):
        time_alone(box)
    time_under_perf(box)

"""dbgprefetch from a distant upstream, with nothing to fetch, and listing a large recording."""

import os
import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterable

from bench.measure import RUNS, have, measure, print_table
from support import workloads
from support.perf_writer import PerfData
from support.sandbox import Sandbox
from support.upstream import Upstream

OBJECTS = 100
LATENCY = 0.1


def make_objects(box: Sandbox) -> dict[str, Path]:
    """Records copies of stripped programs, each with its own id, and returns their debug files.
    As in a real process, most objects are small: one in ten is a C++ program."""
    models = []
    for source in ("inlines.c", "templates.cc"):
        program = box.compile(source, source.split(".")[0], "-no-pie")
        models.append((program, box.split_debug(program), bytes.fromhex(box.build_id(program))))
    data, debug_files = PerfData(), {}
    for number in range(OBJECTS):
        program, debug, original = models[number % 10 == 0]
        build_id = random.Random(number).randbytes(len(original))
        for file in (program, debug):
            copy = file.with_name(f"{number}-{file.name}")
            copy.write_bytes(file.read_bytes().replace(original, build_id))
        debug_files[build_id.hex()] = copy
        path = str(program.with_name(f"{number}-{program.name}"))
        data.mmap(number + 1, 0x401000, 0x1000, path, 0x1000, build_id.hex())
        data.sample(number + 1, 0x401100)
    data.write(box.folder / "perf.data")
    return debug_files


def seconds_until_stored(box: Sandbox, ids: Iterable[str], env: dict[str, str]) -> float:
    """dbgprefetch goes on to index, so this watches the cache instead of waiting for its end."""
    start = time.perf_counter()
    with box.start("dbgprefetch", env=env, stdout=subprocess.DEVNULL) as process:
        for path in (box.cache / "buildid" / build_id / "debuginfo" for build_id in ids):
            while not path.exists():
                assert process.poll() is None or path.exists(), f"{path} never came"
                time.sleep(0.002)
        seconds = time.perf_counter() - start
    assert process.returncode == 0
    return seconds


def time_fetching(box: Sandbox) -> None:
    debug_files = make_objects(box)
    (box.folder / "ids").write_text("".join(f"{build_id}\n" for build_id in debug_files))

    def empty_caches() -> None:
        for folder in (".cache", ".debug", "floor"):
            shutil.rmtree(box.home / folder, ignore_errors=True)
        os.sync()

    with Upstream(latency=LATENCY) as upstream:
        paths = [upstream.add(id, "debuginfo", file) for id, file in debug_files.items()]
        env = {"DEBUGINFOD_URLS": upstream.url}
        curl = "curl -sf --parallel --parallel-immediate --parallel-max 300 --create-dirs".split()
        for number, path in enumerate(paths):
            curl += ["-o", f"{box.home}/floor/{number}", upstream.url + path]
        loop = "xargs -a ids -n1 -P{} debuginfod-find debuginfo"
        commands = {
            "The same, with indexing": ["dbgprefetch"],
            "The floor: curl, all at once, then sync": ["sh", "-c", '"$@"; sync -f .', "sh", *curl],
            "The same without waiting for the disk": curl,
            "debuginfod-find under xargs -P8": loop.format(8).split(),
            "debuginfod-find in a loop": loop.format(1).split(),
        }
        stored = []
        for _ in range(RUNS):
            empty_caches()
            stored.append(seconds_until_stored(box, debug_files, env))
        seconds = {"dbgprefetch, until the files are on disk": statistics.median(stored)}
        for name, command in commands.items():
            if "debuginfod-find" in command and not have(box, "debuginfod-find"):
                continue
            seconds[name] = measure(box, *command, env=env, before=empty_caches).seconds
            found = [path for path in box.home.rglob("*") if path.is_file()]
            assert sum(f.name == "debuginfo" or f.parent.name == "floor" for f in found) == OBJECTS
    ours = next(iter(seconds.values()))
    megabytes = sum(file.stat().st_size for file in debug_files.values()) / 1e6
    print_table(
        f"{OBJECTS} debug files, {megabytes:.0f} MB, from {LATENCY * 1000:.0f} ms away",
        ["Program", "Time", "Ratio"],
        [[name, f"{took:.3f} s", f"{took / ours:.2f}"] for name, took in seconds.items()],
    )


def time_reading(box: Sandbox) -> None:
    recording = workloads.PYTHON.record(box)
    with Upstream(latency=LATENCY) as upstream:
        env = {"DEBUGINFOD_URLS": upstream.url}
        box.run("dbgprefetch", recording, env=env)
        rows = [
            ["dbgprefetch", measure(box, "dbgprefetch", recording, env=env)],
            ["dbgreport, warm", measure(box, "dbgreport", recording)],
        ]
    print_table("The python recording, with nothing to fetch", ["Program", "Time and memory"], rows)

    large = workloads.TWO_GIGABYTES.record(box)
    ours = measure(box, "dbgprefetch", "--list", large)
    listed = box.run("dbgprefetch", "--list", large).stdout
    rows = [["dbgprefetch --list", ours, ""]]
    rows.append(["with --all", measure(box, "dbgprefetch", "--list", "--all", large), ""])
    for perf in ("perf", "perf-sid"):
        if have(box, perf):
            command = (perf, "buildid-list", "-H", "-i", str(large))
            hit = [line.split()[0] for line in box.run(*command).stdout.splitlines()]
            assert hit and all(word in listed for word in hit)
            theirs = measure(box, *command)
            rows.append([f"{perf} buildid-list -H", theirs, f"{theirs.seconds / ours.seconds:.2f}"])
    title = f"Listing the ids of a {large.stat().st_size / 1e9:.1f} GB recording"
    print_table(title, ["Program", "Time and memory", "Ratio"], rows)


def run(box: Sandbox) -> None:
    time_fetching(box)
    if have(box, workloads.PYTHON.needs):
        time_reading(box)

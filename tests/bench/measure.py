"""Timing and tables for the benchmark."""

import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from typing import Callable, Mapping, Optional, Sequence

from support.sandbox import Argument, Sandbox

RUNS = int(os.environ.get("BENCH_RUNS", "5"))
# A command is not repeated once it has used this much, so that slow peers do not take hours.
PATIENCE_SECONDS = 4
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    timed_out: bool = False

    def __str__(self) -> str:
        if self.timed_out:
            return f"over {TIMEOUT_SECONDS} s"
        return f"{self.seconds:.3f} s, {self.peak_mb:.0f} MB"


def measure(
    box: Sandbox,
    *command: Argument,
    before: Optional[Callable[[], object]] = None,
    env: Optional[Mapping[str, str]] = None,
    stdin: Argument = os.devnull,
    runs: int = RUNS,
) -> Timing:
    """The median wall time and peak resident memory. `before` runs, untimed, ahead of each run."""
    seconds: list[float] = []
    peaks: list[float] = []
    while len(seconds) < runs and sum(seconds) < PATIENCE_SECONDS:
        if before:
            before()
        # time(1) reads the peak, since a child forked from this interpreter would inherit its size.
        timed = ("time", "-f", "%M", "-o", "peak", *command)
        with open(stdin, "rb") as source, open(box.folder / "stderr", "w+") as errors:
            streams = {"stdin": source, "stdout": subprocess.DEVNULL, "stderr": errors}
            start = time.perf_counter()
            status = box.start("timeout", "-k1", TIMEOUT_SECONDS, *timed, env=env, **streams).wait()
            seconds.append(time.perf_counter() - start)
            if seconds[-1] >= TIMEOUT_SECONDS:
                return Timing(TIMEOUT_SECONDS, 0, timed_out=True)
            errors.seek(0)
            assert status == 0, f"{command}: status {status}\n{errors.read()}"
        peaks.append(int((box.folder / "peak").read_text().split()[-1]) / 1024)
    return Timing(statistics.median(seconds), statistics.median(peaks))


def have(box: Sandbox, program: str) -> bool:
    """Whether a peer is installed; says so if not."""
    found = shutil.which(program, path=box.env["PATH"]) is not None
    if not found:
        print(f"Skipped: {program} is not installed.")
    return found


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, ready for the docs."""
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)

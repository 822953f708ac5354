"""Runs the parts of the benchmark that are named, or all of them, each in a sandbox of its own."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from support.sandbox import BUILD, Sandbox

PARTS = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"measure"})


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - set(PARTS):
        sys.exit(f"There is no part {' '.join(unknown)}. The parts are: {' '.join(PARTS)}")
    print(f"# Benchmark: {len(os.sched_getaffinity(0))} cores, Linux {os.uname().release}")
    for part in wanted or PARTS:
        # Under the build folder, as /tmp may be in memory.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
            importlib.import_module(f"bench.{part}").run(Sandbox(Path(folder)))


main(sys.argv[1:])

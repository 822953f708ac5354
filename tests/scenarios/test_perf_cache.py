"""What dbgprefetch adds to perf's build-id cache leaves with the entry that it came from."""

from pathlib import Path

import pytest

from support.sandbox import Sandbox
from support.upstream import Upstream


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("perf_has_the_program", [False, True])
@pytest.mark.parametrize("removal", ["forget perf.data", "gc --max-size=1"])
def test_only_our_additions_go(box: Sandbox, perf_has_the_program: bool, removal: str) -> None:
    app = box.compile("inlines.c", "app")
    debug_file, build_id = box.split_debug(app), box.build_id(app)
    debug = debug_file.read_bytes()
    debug_file.unlink()
    box.record(app, 60, options="--no-bpf-event")
    if perf_has_the_program:
        box.run("perf", "buildid-cache", "-a", app)

    def perfs_files() -> set[Path]:
        return {path for path in box.home.glob(".debug/**/*") if build_id[2:] in str(path)}

    def perf_names_it() -> bool:
        return "churn" in box.run("perf", "report", "--stdio").stdout

    before = perfs_files()
    assert bool(before) == perf_has_the_program
    with Upstream() as upstream:
        upstream.add(build_id, "debuginfo", debug)
        box.run("dbgprefetch", "--upstream", upstream.url)
    assert perfs_files() > before and perf_names_it()
    box.run("dbgcache", *removal.split())
    assert perfs_files() == before and not perf_names_it()

"""What dbgprefetch adds to perf's build-id cache, and how it leaves with its entry."""

import os
from pathlib import Path

import pytest

from support.sandbox import Sandbox
from support.upstream import Upstream

pytestmark = pytest.mark.usefixtures("needs_perf")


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


def record_stripped(box: Sandbox) -> Path:
    """Leaves app.full, app.dbg, and an app that links to app.dbg, which perf caches."""
    app = box.compile("inlines.c", "app")
    (box.folder / "away").mkdir()
    box.run("cp", app, "away/app.full")
    box.run("objcopy", "--only-keep-debug", app, "away/app.dbg")
    box.run("objcopy", "--strip-all", "--add-gnu-debuglink=away/app.dbg", app)
    box.record(app, 60, options="--no-bpf-event --call-graph dwarf")
    box.run("perf", "buildid-cache", "-a", app)
    return app


def import_and_prefetch(box: Sandbox, file: str) -> None:
    box.run("dbgcache", "import", file)
    box.run("dbgprefetch", "--offline")


def test_a_debug_file_of_the_programs_size_is_added(box: Sandbox) -> None:
    app = record_stripped(box)
    (cached,) = box.home.glob(f".debug/**/{box.build_id(app)}/elf")
    for path in cached, box.folder / "away/app.dbg":
        os.truncate(path, 1 << 20)
    import_and_prefetch(box, "away/app.dbg")
    assert "churn" in box.run("perf", "report", "--stdio", "--no-inline").stdout


def test_an_unstripped_build_serves_as_the_debug_file(box: Sandbox) -> None:
    record_stripped(box)
    import_and_prefetch(box, "away/app.full")
    assert "churn" in box.run("perf", "report", "--stdio", "--no-inline").stdout


def test_a_file_that_gdb_downloaded_is_kept_and_given_to_perf(box: Sandbox) -> None:
    app = record_stripped(box)
    entry = box.home / ".cache/debuginfod_client" / box.build_id(app)
    entry.mkdir(parents=True)
    (box.folder / "away/app.dbg").rename(entry / "debuginfo")
    box.run("dbgprefetch", "--offline")
    (entry / "debuginfo").unlink()
    assert "churn" in box.run("perf", "report", "--stdio", "--no-inline").stdout
    assert str(app) in box.run("dbgcache", "list").stdout


def test_a_better_debug_file_replaces_the_one_that_we_added(box: Sandbox) -> None:
    record_stripped(box)
    box.run("strip", "--strip-debug", "-o", "away/symbols", "away/app.dbg")
    import_and_prefetch(box, "away/symbols")
    assert "mix" not in box.run("perf", "script").stdout
    import_and_prefetch(box, "away/app.dbg")
    assert "mix" in box.run("perf", "script").stdout


@pytest.mark.parametrize("wrapper", ["env", "dbgproxy run --offline"])
def test_perf_annotate_shows_the_source(box: Sandbox, wrapper: str) -> None:
    app = record_stripped(box)
    before = set(box.home.glob(".debug/**/*"))
    box.run("dbgcache", "import", "away/app.dbg")
    if wrapper == "env":
        box.run("dbgprefetch", "--offline")
    assert "value = " in box.run(*wrapper.split(), "perf", "annotate", "--stdio", "churn").stdout
    box.run("dbgcache", "forget", box.build_id(app))
    assert set(box.home.glob(".debug/**/*")) == before


def test_a_program_that_perf_has_recorded_since_stays(box: Sandbox) -> None:
    app = box.compile("inlines.c", "app")
    build_id = box.build_id(app)
    box.record(app, 60, options="--no-bpf-event")
    import_and_prefetch(box, "app")
    box.run("perf", "record", "-e", "cpu-clock:u", "--no-bpf-event", "-o", "new.data", app, 60)
    app.unlink()
    box.run("dbgcache", "forget", build_id)
    assert "churn" in box.run("perf", "report", "--stdio", "-i", "new.data").stdout

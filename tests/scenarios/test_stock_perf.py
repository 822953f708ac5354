"""Stock perf under `dbgproxy run`: it uses dbgaddr2line, and loses nothing by that."""

import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Optional

import pytest

from support.perf_writer import PerfData
from support.prerequisites import require
from support.sandbox import BUILD, Sandbox
from support.upstream import Upstream, wait_until

pytestmark = pytest.mark.usefixtures("needs_perf")
pytest_plugins = ["support.proxy_fixtures"]

NEWER = [pytest.param(name, marks=pytest.mark.full) for name in ("perf-trixie", "perf-sid")]
EVERY_PERF = pytest.mark.parametrize("perf", ["perf", *NEWER])
OFFLINE = ("dbgproxy", "run", "--offline")


def record_without_dwarf(box: Sandbox, strip: str = "--strip-debug", *flags: str) -> Path:
    """Records a stripped program, which perf caches, and returns its debug file."""
    app = box.compile("inlines.c", "app", *flags)
    box.run("objcopy", "--only-keep-debug", app, "app.dbg")
    box.run("strip", strip, app)
    box.record(app, 50)
    box.run("perf", "buildid-cache", "-a", app)
    return box.folder / "app.dbg"


def perfs_cache(box: Sandbox) -> dict[Path, int]:
    return {path: path.lstat().st_mtime_ns for path in box.home.glob(".debug/**/*")}


@pytest.mark.parametrize("perf", ["perf", "/usr/bin/perf", *NEWER])
def test_perfs_addresses_reach_dbgaddr2line(box: Sandbox, perf: str) -> None:
    require(box, perf)
    box.record(
        box.compile("inlines.c", "app"),
        50,
        options="--call-graph dwarf",
        perf=perf,
    )
    # A copy of dbgproxy finds, beside itself, a dbgaddr2line that notes what it is fed.
    spy = box.folder / "bin" / "dbgaddr2line"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\ntee -a {box.folder}/fed | {BUILD}/bin/dbgaddr2line "$@"\n')
    spy.chmod(0o755)
    run = (shutil.copy(BUILD / "bin" / "dbgproxy", spy.parent), "run", "--offline")
    (box.home / ".perfconfig").write_text("[report]\n\tchildren = false")

    box.run(*run, "--no-addr2line", "--", perf, "script")
    assert not (box.folder / "fed").exists()
    assert "mix" in box.run(*run, "--", perf, "script").stdout
    assert re.search("[0-9a-f]{16}", (box.folder / "fed").read_text())
    report = box.run(*run, "--", perf, "report", "--stdio").stdout
    assert "mix (inlined)" in report and "Overhead" in report and "Children" not in report


@EVERY_PERF
@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_perf_sees_the_debug_files_that_we_have(box: Sandbox, perf: str, strip: str) -> None:
    require(box, perf)
    box.run("dbgcache", "import", record_without_dwarf(box, strip))
    before = perfs_cache(box)
    scratch = box.folder / 'a "folder" #1\\'
    scratch.mkdir()
    assert "mix" not in box.run(perf, "script").stdout
    printed = box.run(*OFFLINE, perf, "script").stdout
    assert re.search(r"mix\S* \(inlined\)", printed)
    assert box.run(*OFFLINE, perf, "script", env={"TMPDIR": str(scratch)}).stdout == printed
    listing = box.run(*OFFLINE, perf, "annotate", "--stdio", "churn").stdout
    assert re.search(r"\d\.\d\d +: +\w+:", listing)
    assert perfs_cache(box) == before and not any(scratch.iterdir())


@EVERY_PERF
def test_dwarf_in_zdebug_sections_is_used(box: Sandbox, perf: str) -> None:
    require(box, perf)
    box.record(box.compile("inlines.c", "app", "-gz=zlib-gnu"), 50)
    box.run("dbgreport")
    assert "mix" in box.run(*OFFLINE, perf, "script").stdout
    assert "indexes_built: 0" in box.run("dbgreport", "--stats").stdout


@EVERY_PERF
def test_split_dwarf_at_a_relative_path_is_used(box: Sandbox, perf: str) -> None:
    require(box, perf)
    app = box.compile("inlines.c", "app", "-gsplit-dwarf", f"-ffile-prefix-map={box.folder}=.")
    box.record(app, 50)
    box.run("perf", "buildid-cache", "-a", app)
    assert "mix" in box.run(*OFFLINE, perf, "script").stdout


@pytest.mark.full
def test_a_modules_debug_file_is_used(box: Sandbox) -> None:
    """Older perfs expand no inlines in the kernel's call chains."""
    require(box, "perf-sid")
    part = box.compile("inlines.c", "part.o", "-c", "-fno-reorder-functions")
    module, start = box.folder / "my-mod.ko", 0xFFFFFFFFC0400000
    box.run("ld", "-r", "--build-id", part, "-o", module)
    box.run("objcopy", "--only-keep-debug", module, "module.dbg")
    box.run("strip", "--strip-debug", module)
    box.run("dbgcache", "import", "module.dbg")
    data = PerfData()
    data.kernel(build_id="ab" * 20)
    data.module(start, 0x2000, str(module), box.build_id(module))
    for address in range(start, start + 64, 4):
        data.sample(7, address, kernel=[address])
    data.write(box.folder / "perf.data")
    assert "mix" in box.run(*OFFLINE, "perf-sid", "script").stdout


@EVERY_PERF
def test_inlines_leave_the_real_frames_as_they_are(box: Sandbox, perf: str) -> None:
    """DWARF has other names than the symbol table for clones, and for libc's aliases."""
    require(box, perf)
    app = box.compile("inlines.c", "app")
    box.run("objcopy", "--redefine-sym", "churn=churn.isra.0", app)
    box.record(app, 50)
    plain = box.run(*OFFLINE, perf, "script", "--no-inline").stdout.splitlines()
    expanded = box.run(*OFFLINE, perf, "script").stdout.splitlines()
    assert any("churn.isra.0" in line for line in plain) and len(expanded) > len(plain)
    assert [line for line in expanded if not line.endswith("(inlined)")] == plain


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
@EVERY_PERF
def test_injected_jit_code_keeps_its_lines(box: Sandbox, perf: str) -> None:
    require(box, perf)
    box.record(box.compile("jit.c", "jit"), options="-k mono", output="raw.data", perf=perf)
    box.run(perf, "inject", "-j", "-i", "raw.data", "-o", "perf.data")
    for command in (*OFFLINE, perf, "report", "--stdio"), ("dbgreport",):
        assert re.search("jit_hot +hot.lua:11", box.run(*command, "--sort=sym,srcline").stdout)
    # A later process with the same pid would leave other code in the same inode.
    shutil.rmtree(box.home / ".debug", ignore_errors=True)
    (jitted,) = box.folder.glob("jitted-*.so")
    other_id = bytes.fromhex(box.build_id(jitted)), b"i" * 20
    jitted.write_bytes(jitted.read_bytes().replace(b"jit_hot", b"another").replace(*other_id))
    assert "another" not in box.run("dbgreport").stdout


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_stripped_twin_does_not_displace_the_whole_build(box: Sandbox, is_cached: bool) -> None:
    app = box.compile("inlines.c", "app")
    box.record(app, 50)
    if is_cached:
        box.run("perf", "buildid-cache", "-a", app)
    box.run("cp", app, "twin")
    box.run("dbgcache", "import", box.split_debug(box.folder / "twin"), "twin")
    annotate = ("perf", "annotate", "--stdio", "churn")
    assert "value = " in box.run(*OFFLINE, *annotate).stdout
    box.run("dbgprefetch", "--offline")
    assert "value = " in box.run(*annotate).stdout


@pytest.mark.parametrize(
    "config, owner",
    [
        ('[buildid]\ndir = "{}/b#c" ; ours', None),
        ('[BuildId] Dir = {}/b"#"c\r', None),
        ("[buildid]\ndir = {}/ignored", 1),
    ],
)
def test_perfs_config_is_read_as_perf_reads_it(
    box: Sandbox, config: str, owner: Optional[int]
) -> None:
    if owner and os.geteuid() != 0:
        pytest.skip("needs root, to give a file away")
    (box.home / ".perfconfig").write_text(config.format(box.folder) + "\n")
    os.chown(box.home / ".perfconfig", owner or -1, -1)
    app = box.compile("inlines.c", "app")
    box.record(app, 50)
    box.run("perf", "buildid-cache", "-a", app)
    app.unlink()
    assert (box.folder / "b#c").exists() == (not owner)
    assert "churn" in box.run(*OFFLINE, "perf", "script").stdout


@pytest.mark.threaded
@EVERY_PERF
def test_missing_debug_files_are_fetched_once(box: Sandbox, upstream: Upstream, perf: str) -> None:
    require(box, perf)
    debug = record_without_dwarf(box)
    upstream.add(box.build_id(debug), "debuginfo", debug.read_bytes())
    command = ("dbgproxy", "run", "--upstream", upstream.url, perf, "script")
    first = box.run(*command)
    assert "mix" in first.stdout and "files fetched for perf: 1" in first.stderr
    asked = len(upstream.requests)
    assert box.run(*command).stdout == first.stdout and len(upstream.requests) == asked


@pytest.mark.threaded
def test_an_interrupted_fetch_does_not_start_perf(box: Sandbox) -> None:
    record_without_dwarf(box)
    with Upstream(latency=60) as slow:
        command = ("dbgproxy", "run", "--upstream", slow.url, "perf", "script")
        with box.start(*command, stdout=subprocess.PIPE, env={"TMPDIR": str(box.folder)}) as run:
            wait_until(lambda: slow.requests)
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=50)[0] == b"" and run.returncode == -signal.SIGINT
    assert not list(box.folder.glob("dbgproxy-run-*"))


@EVERY_PERF
def test_the_rest_of_perfs_cache_shows_through(box: Sandbox, perf: str) -> None:
    """One build's id starts as the other's does, so that they share a folder there."""
    require(box, perf)
    ours, theirs = (f"-Wl,--build-id=0xab{digit * 38}" for digit in "12")
    box.run("dbgcache", "import", record_without_dwarf(box, "--strip-debug", ours))
    other = box.compile("inlines.c", "other", "-Dchurn=only_in_perfs_cache", theirs)
    box.record("sh", "-c", "./app 50; ./other 50")
    (box.home / ".perfconfig").write_text(f"[buildid]\n\tdir = {box.folder}/elsewhere\n")
    box.run("perf", "buildid-cache", "-a", other)
    box.run("perf", "buildid-cache", "-a", "/bin/true")
    other.unlink()
    printed = box.run(*OFFLINE, perf, "script").stdout
    assert "only_in_perfs_cache" in printed and "churn" in printed


def test_a_cache_too_small_for_the_copies_leaves_perf_to_itself(box: Sandbox) -> None:
    for name in "one", "two":
        app = box.compile("inlines.c", name, f"-Dchurn={name}")
        box.run("objcopy", "--only-keep-debug", app, f"{name}.dbg")
        box.run("objcopy", "--strip-debug", f"--add-gnu-debuglink={name}.dbg", app)
    box.record("sh", "-c", "./one 50; ./two 50")
    done = box.run(*OFFLINE, "--max-size=1", "perf", "script")
    assert "mix" in done.stdout and "raise --max-size" in done.stderr


@pytest.mark.parametrize(
    "words, has_view",
    [
        ("report", True),
        ("report --header -Fip", True),
        ("--no-pager script -vi perf.data", True),
        ("annotate --inp=perf.data", True),
        ("mem -t load report", True),
        ("report -i fifo", False),
        ("script -i -", False),
        ("report --symfs /", False),
        ("report --header-only", False),
        ("--buildid-dir here report", False),
        ("script record trace", False),
        ("script -v record trace", False),
        ("mem record true", False),
        ("lock rec ./app report", False),
        ("lock contention -- ./app report", False),
        ("top", False),
    ],
)
def test_libdw_is_replaced_only_where_perf_gets_our_files(
    box: Sandbox, words: str, has_view: bool
) -> None:
    box.record("true")
    os.mkfifo(box.folder / "fifo")
    (box.folder / "perf").write_text('#!/bin/sh\ncat "$PERF_CONFIG"\n')
    (box.folder / "perf").chmod(0o755)
    config = box.run(*OFFLINE, "./perf", *words.split()).stdout
    assert ("[buildid]" in config, "style" in config) == (has_view, has_view)
    piped = box.run(*OFFLINE, "--addr2line", "./perf", "script", feed="").stdout
    assert "style" in piped and "[buildid]" not in piped

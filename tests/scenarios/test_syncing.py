"""What must survive a power cut is sent to the disk, as the order of system calls shows."""

import re

import pytest

from support.debug_files import debug_files
from support.sandbox import Argument, Sandbox
from support.upstream import Upstream


def steps(box: Sandbox, *command: Argument) -> list[str]:
    """The syncs, and the renames that put a debug file or a bundle in place."""
    if box.run("sh", "-c", "strace true", status=None).returncode != 0:
        pytest.skip("strace cannot run here")
    # LeakSanitizer cannot work under a tracer.
    env = {"ASAN_OPTIONS": box.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    box.run("strace", "-f", "-o", "trace", "-e", "trace=/sync|rename", *command, env=env)
    pattern = r'^\d+ +(fsync|syncfs|rename(?=.*(?:debuginfo|bundle)"))'
    return re.findall(pattern, (box.folder / "trace").read_text(), re.MULTILINE)


def test_a_download_is_synced_before_it_is_named(box: Sandbox) -> None:
    files = debug_files()
    (box.folder / "ids").write_text(f"{files.id} debuginfo\n")
    with Upstream() as upstream:
        upstream.add(files.id, "debuginfo", files.debug)
        taken = steps(box, "dbgprefetch", "--upstream", upstream.url, "--ids", "ids")
    assert taken == ["fsync", "rename"]


def test_downloads_wait_for_a_slow_disk_when_descriptors_are_few(box: Sandbox) -> None:
    files = [debug_files() for _ in range(100)]
    (box.folder / "ids").write_text("".join(f"{file.id} debuginfo\n" for file in files))
    with Upstream() as upstream:
        for file in files:
            upstream.add(file.id, "debuginfo", file.debug)
        command = f"prlimit --nofile=64 dbgprefetch --upstream {upstream.url} --ids ids".split()
        taken = steps(box, "-e", "inject=fsync:delay_enter=50ms", *command)
        assert taken.count("rename") == 100
        assert "100 already here" in box.run(*command).stdout and len(upstream.requests) == 100


def test_import_and_export_end_on_the_disk(box: Sandbox) -> None:
    first, second = debug_files(), debug_files()
    (box.folder / "first").write_bytes(first.debug)
    (box.folder / "second").write_bytes(second.debug)
    assert steps(box, "dbgcache", "import", "first", "second") == ["rename", "rename", "syncfs"]

    # A copy that displaces another goes to the disk first, or a power cut could take both.
    (box.folder / "better").write_bytes(first.debug)
    (box.cache / first.path[1:]).write_bytes(first.symbols_only)
    assert steps(box, "dbgcache", "import", "better") == ["fsync", "rename", "syncfs"]

    assert steps(box, "dbgcache", "export", "--all", "-o", "bundle") == ["fsync", "rename", "fsync"]


def test_a_failed_export_through_a_link_keeps_the_last_bundle(box: Sandbox) -> None:
    (box.folder / "bundle").write_text("the last one")
    (box.folder / "link").symlink_to("bundle")
    box.run("dbgcache", "export", "-o", "link", "missing.data", status=1)
    assert (box.folder / "bundle").read_text() == "the last one"
    box.run("dbgcache", "export", "--all", "-o", "link")
    assert (box.folder / "link").is_symlink() and (box.folder / "bundle").stat().st_mode & 0o77 == 0

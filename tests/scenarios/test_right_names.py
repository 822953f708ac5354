"""An unresolved frame is better than a wrong name."""

import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Optional

import pytest

from support import frames
from support.perf_writer import PerfData
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("needs_perf")
CHAIN = ["mix", "stir", "churn", "work", "main"]
# The same code at the same addresses, under other names.
IMPOSTOR = ("-Dchurn=impostor", "-Dmix=impostor_mix")


def names_in(box: Sandbox, binary: Path, *options: str) -> set[Optional[str]]:
    """Less the odd sample that lands in start-up or exit code."""
    found = frames.frames_in(frames.report_samples(box, *options), binary)
    counts = Counter(frame["function"] for frame in found)
    return {name for name, count in counts.items() if count > max(counts.values()) / 10}


def real_frames(box: Sandbox) -> list[list[str]]:
    samples = frames.report_samples(box)
    return [[f["ip"] for f in s["frames"] if not f["inlined"]] for s in samples]


def install_debug_file(box: Sandbox, program: Path, debug: Path) -> Path:
    """Under --symfs root."""
    build_id = box.build_id(program)
    installed = box.folder / f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    installed.parent.mkdir(parents=True)
    return debug.rename(installed)


@pytest.mark.parametrize("options", ["", "--buildid-mmap", "-B"])
@pytest.mark.parametrize("change", ["rebuilt", "overwritten", "overwritten, old time", "deleted"])
def test_a_binary_that_changed_names_nothing(box: Sandbox, options: str, change: str) -> None:
    program = box.compile("inlines.c", "program")
    other = box.compile("inlines.c", "other", *IMPOSTOR)
    box.record(program, 40, options=f"--call-graph dwarf {options}")
    assert names_in(box, program) >= set(CHAIN)
    if change == "rebuilt":
        box.compile("inlines.c", "program", *IMPOSTOR)
    elif change == "deleted":
        program.unlink()
    else:
        box.run("cp", *(["-p"] if "old time" in change else []), other, program)
    assert names_in(box, program) == {None}
    assert "program" in box.run("dbgreport").stderr


def test_copying_a_recording_does_not_excuse_an_overwritten_binary(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    other = box.compile("inlines.c", "other", *IMPOSTOR)
    box.record(program, 40, options="--call-graph dwarf -B")
    os.link(program, box.folder / "link")  # So that its date is its mtime, which a test can set.
    drift_allowed = 1 + time.monotonic() / 1000
    os.utime(shutil.copyfile(other, program), (0, time.time() + drift_allowed + 10))
    os.utime(
        shutil.copyfile(box.folder / "perf.data", box.folder / "copy"),
        (0, time.time() + drift_allowed + 20),
    )
    assert names_in(box, program, "copy") == {None}


def test_symfs_vouches_for_a_file_without_an_id(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-Wl,--build-id=none")
    box.record(program, 40)
    shutil.copy(program.rename(box.folder / "moved"), program)
    assert names_in(box, program) == {None}
    assert "--symfs /" in box.run("dbgreport").stderr
    assert names_in(box, program, "--symfs", "/") >= set(CHAIN)


@pytest.mark.parametrize("replace", ["mv", "cp"])
@pytest.mark.parametrize("before", ["true", "./other 600"], ids=["at once", "batches later"])
def test_a_binary_replaced_while_recording(box: Sandbox, before: str, replace: str) -> None:
    program = box.compile("inlines.c", "program")
    other = box.compile("inlines.c", "other", *IMPOSTOR)
    shutil.copy(other, box.folder / "new")
    box.record("sh", "-c", f"{before}; ./program 40; sleep 0.3; {replace} new program; ./other 20")
    assert names_in(box, program) == {None}


def test_the_same_build_installed_again_still_counts(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    box.record("sh", "-c", "./program 40; sleep 0.05")
    shutil.copy(program.rename(box.folder / "moved"), program)
    assert names_in(box, program) >= set(CHAIN)


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount")
@pytest.mark.parametrize("options", ["", "--buildid-mmap", "-B"])
def test_a_container_with_another_file_at_the_path(box: Sandbox, options: str) -> None:
    hosts = box.compile("inlines.c", "program", *IMPOSTOR)
    box.compile("inlines.c", "contained")
    inside = f"mount --bind contained program && {hosts} 40"
    box.record("unshare", "--mount", "sh", "-c", inside, options=f"--call-graph dwarf {options}")
    assert names_in(box, hosts) == {None}
    if options == "--buildid-mmap":
        box.run("dbgcache", "import", "contained")
        assert names_in(box, hosts) >= set(CHAIN)


@pytest.mark.threaded
def test_a_report_before_the_debug_file_does_not_spoil_the_one_after(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    debug = box.split_debug(program)
    box.record(program, 40)
    assert names_in(box, program) == {None}
    install_debug_file(box, program, debug)
    assert names_in(box, program, "--symfs", "root") >= set(CHAIN)


@pytest.mark.parametrize("linker", ["-Wl,-z,separate-code", "-Wl,-z,noseparate-code", "-no-pie"])
def test_a_debug_file_alone_names_what_can_be_reached(box: Sandbox, linker: str) -> None:
    program = box.compile("inlines.c", "program", "-fno-omit-frame-pointer", linker)
    debug = box.split_debug(program)
    box.record(program, 40)
    install_debug_file(box, program, debug)
    program.unlink()
    for stack in frames.stacks_in(frames.report_samples(box, "--symfs", "root"), "mix"):
        assert stack[:3] == CHAIN[:3] and "main" in stack


@pytest.mark.parametrize("damage", ["cut", "zlib", "zstd", "garbage"])
def test_a_damaged_debug_file_costs_only_inlines(box: Sandbox, damage: str) -> None:
    program = box.compile("inlines.c", "program")
    debug = box.folder / "program.debug"
    method = damage if damage in ("zlib", "zstd") else "none"
    box.run("objcopy", "--only-keep-debug", f"--compress-debug-sections={method}", program, debug)
    box.run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    box.record(program, 40)
    assert "mix" in names_in(box, program)
    before = real_frames(box)

    whole = debug.read_bytes()
    content = bytearray(whole)
    info = frames.section_extent(box, debug, ".debug_info")
    content[info[40] : info[100]] = b"\xff" * 60
    debug.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    shutil.rmtree(box.cache)
    assert real_frames(box) == before
    assert names_in(box, program) - {"_start"} == {"churn", "work", "main"}
    assert box.run("dbgreport").stderr.count("is damaged") == 1
    debug.write_bytes(whole)
    assert "mix" in names_in(box, program)


@pytest.mark.parametrize("fate", ["missing", "damaged"])
def test_a_lost_dwz_file_costs_only_inlines(box: Sandbox, fate: str) -> None:
    program = box.compile("inlines.c", "program")
    box.compile("inlines.c", "sibling", "-Dwork=other")
    box.run("dwz", "-m", "common.dwz", "-M", "common.dwz", "program", "sibling")
    box.record(program, 40)
    assert names_in(box, program) >= set(CHAIN)
    before = real_frames(box)

    common = (box.folder / "common.dwz").rename(box.folder / "aside")
    if fate == "damaged":
        (box.folder / "common.dwz").write_bytes(common.read_bytes()[:500])
    assert real_frames(box) == before
    assert names_in(box, program) <= {*CHAIN, "_start"}
    assert box.run("dbgreport").stderr.count("common.dwz") == 1
    common.rename(box.folder / "common.dwz")
    assert names_in(box, program) >= set(CHAIN)


def test_a_debuglink_without_an_id_is_checked_by_its_checksum(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-Wl,--build-id=none")
    debug = box.split_debug(program)
    box.run("objcopy", f"--add-gnu-debuglink={debug}", program)
    box.record(program, 40)
    assert names_in(box, program) >= set(CHAIN)
    other = box.compile("inlines.c", "other", "-Wl,--build-id=none", *IMPOSTOR)
    box.split_debug(other).rename(debug)
    assert names_in(box, program) == {None}


def test_a_debug_file_with_fewer_symbols_does_not_hide_the_programs(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    box.run("objcopy", "--only-keep-debug", program, "debug")
    box.run("objcopy", "--strip-symbol=churn", "--strip-symbol=work", "debug")
    box.run("strip", "--strip-debug", "--keep-file-symbols", program)
    box.run("dbgcache", "import", "debug")
    box.record(program, 40)
    assert names_in(box, program) >= set(CHAIN)


def test_inlined_namesakes_stay_apart(box: Sandbox) -> None:
    program = box.compile("namesakes.cc", "program")
    box.record(program)
    expected = {"left::step", "right::(anonymous namespace)::step", "main::{lambda}::operator()"}
    assert names_in(box, program) >= expected


def test_ada_names_get_no_scopes(box: Sandbox) -> None:
    """The unit is C++ that claims to be Ada, so that no Ada compiler is needed."""
    assembly = box.compile("namesakes.cc", "program.s", "-S", "-dA")
    text, count = re.subn(r"0x\w+(\s+\S+ DW_AT_language)", r"0xd\1", assembly.read_text())
    assembly.write_text(text)
    box.run("g++", "-Wl,--build-id", assembly, "-o", "program")
    box.record(box.folder / "program")
    assert count == 1 and "step" in names_in(box, box.folder / "program")


def test_unknown_frames_of_two_objects_stay_apart(box: Sandbox) -> None:
    data = PerfData()
    for pid, path in enumerate(["/gone/one.so", "/gone/two.so"], 7):
        data.comm(pid, "app")
        data.mmap(pid, 0x10000, 0x1000, path, build_id=f"{pid:040x}")
        data.sample(pid, 0x10100)
    data.write(box.folder / "perf.data")
    assert len(box.run("dbgreport", "--format", "folded").stdout.splitlines()) == 2
    assert box.run("dbgreport", "-g", "none").stdout.count("50.00%") == 4


@pytest.mark.parametrize("build_id", ["", "ab" * 20])
def test_a_path_that_names_a_fifo_or_a_device_is_not_read(box: Sandbox, build_id: str) -> None:
    os.mkfifo(box.folder / "fifo")
    data = PerfData()
    for pid, path in enumerate([f"{box.folder}/fifo", "/dev/urandom"], 7):
        data.mmap(pid, 0x10000, 0x1000, path, build_id=build_id)
        data.sample(pid, 0x10100)
    data.write(box.folder / "perf.data")
    assert [frames.names(s) for s in frames.report_samples(box, "--symfs", "/")] == [[None], [None]]

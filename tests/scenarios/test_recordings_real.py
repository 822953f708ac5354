"""Recordings from the real perf, in each of its versions and modes."""

import csv
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Iterator

import pytest

from support.frames import Json, names, report_samples
from support.prerequisites import require
from support.sandbox import BUILD, ROOT, USER_ONLY, Argument, Sandbox
from support.upstream import wait_until

PUBLIC = Path(os.environ.get("DBGPROXY_RECORDINGS", ROOT.parent / "shared" / "recordings"))
PERFS = [
    pytest.param("perf"),
    pytest.param("perf-trixie", marks=pytest.mark.full),
    pytest.param("perf-sid", marks=pytest.mark.full),
]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


def record(box: Sandbox, perf: str, options: str, *command: Argument) -> Path:
    """Skips where this kernel, this user or this perf cannot record so."""
    require(box, perf)
    line = f'{perf} record -q -N --no-bpf-event {" ".join(USER_ONLY)} {options} -- "$@"'
    line = line if "-o " in options else line.replace(" -- ", " -o perf.data -- ", 1)
    result = box.run("sh", "-c", line, "sh", *command, status=None)
    if result.returncode != 0:
        pytest.skip(f"cannot run {line}: {result.stderr.strip()[:200]}")
    return box.folder / "perf.data"


def perf_samples(box: Sandbox, perf: str) -> Counter[tuple[str, int, int]]:
    script = box.run(perf, "script", "--ns", "-G", "-F", "comm,tid,time", "-i", "perf.data").stdout
    found = re.findall(r"^ *(.*?) +(-?\d+) +(\d+)\.(\d{9}):", script, re.MULTILINE)
    return Counter((comm, int(tid), int(whole + part)) for comm, tid, whole, part in found)


def our_samples(samples: list[Json]) -> Counter[tuple[str, int, int]]:
    return Counter((sample["comm"], sample["tid"], sample["time"]) for sample in samples)


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("perf", PERFS)
@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock",
        "-e cpu-clock -g --buildid-mmap",
        "-e cpu-clock --call-graph dwarf,512 --aio",
        "-e cpu-clock --call-graph dwarf,4096 -z",
        "-e cpu-clock -g -o - >perf.data",
        "-e cpu-clock -g -z -o - >perf.data",
        "-e cpu-clock -g --threads",
        "-e cpu-clock -g --threads -z",
        "-e cpu-clock -e task-clock/call-graph=fp/ -k mono",
        "-e {cpu-clock,task-clock}:S",
        "-e cpu-clock --overwrite",
    ],
)
def test_each_mode_gives_perfs_samples(box: Sandbox, perf: str, options: str) -> None:
    app = box.compile("inlines.c", "app", "-fno-omit-frame-pointer")
    samples = report_samples(box, record(box, perf, options, app, 40))
    assert our_samples(samples) == perf_samples(box, perf)
    times = [sample["time"] for sample in samples]
    assert times == sorted(times)
    assert sum("mix" in names(sample) for sample in samples) > len(samples) / 2
    assert f"{box.build_id(app)} {app}\n" in box.run("dbgprefetch", "--list").stdout


@pytest.mark.full
@pytest.mark.usefixtures("needs_perf")
def test_deferred_call_chains(box: Sandbox) -> None:
    app = box.compile("inlines.c", "app", "-O0")
    samples = report_samples(
        box, record(box, "perf-sid", "-e cpu-clock --call-graph fp,defer", app)
    )
    # A sample taken during exit gets no chain. perf prints it last, having forgotten the name.
    theirs = perf_samples(box, "perf-sid").elements()
    named = (("app" if comm == f":{tid}" else comm, tid, time) for comm, tid, time in theirs)
    assert our_samples(samples) == Counter(named)
    assert sum("main" in names(sample) for sample in samples) > len(samples) * 0.9


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("perf", PERFS)
def test_ids_that_inject_adds_to_a_pipe(box: Sandbox, perf: str) -> None:
    app = box.compile("inlines.c", "app")
    build_id = box.build_id(app)
    record(box, perf, "-e cpu-clock -o - >raw.data", app, 40)
    box.run("sh", "-c", f"{perf} inject -b <raw.data >perf.data")
    app.unlink()
    assert f"{build_id} {app}\n" in box.run("dbgprefetch", "--list").stdout
    frames = [sample["frames"][0] for sample in report_samples(box)]
    assert {frame["build_id"] for frame in frames if frame["object"] == str(app)} == {build_id}


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("perf", PERFS)
def test_dlclose_fork_and_exec(box: Sandbox, perf: str) -> None:
    libraries = [
        box.compile("inlines.c", f"{name}.so", "-shared", "-fPIC", f"-Dchurn={name}")
        for name in ("first", "other")
    ]
    command = (box.compile("loader.c", "loader"), box.compile("inlines.c", "app"), *libraries)
    samples = report_samples(box, record(box, perf, "-e cpu-clock", *command))
    busy = [sample for sample in samples if "mix" in names(sample)]
    phases = [(sample["pid"], sample["comm"], names(sample)[-1]) for sample in busy]
    phases = [phase for i, phase in enumerate(phases) if i == 0 or phases[i - 1] != phase]
    assert [phase[1:] for phase in phases] == [
        *[("loader", "first")] * 2,
        *[("loader", "other")] * 2,
        ("app", "churn"),
    ]
    assert len({phase[0] for phase in phases}) == 3


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("perf", PERFS)
def test_a_program_rebuilt_between_two_runs_keeps_its_names_apart(box: Sandbox, perf: str) -> None:
    box.compile("inlines.c", "app", "-Dchurn=before")
    box.compile("inlines.c", "next", "-Dchurn=after")
    script = "./app 40; rm app; cp next app; ./app 40"
    samples = report_samples(box, record(box, perf, "-e cpu-clock", "sh", "-c", script))
    in_app = [s for s in samples if (s["frames"][0]["object"] or "").endswith("/app")]
    first_run = {names(sample)[-1] for sample in in_app if sample["pid"] == in_app[0]["pid"]}
    assert len({sample["pid"] for sample in in_app}) == 2 and "after" not in first_run


@pytest.mark.usefixtures("needs_perf")
def test_a_killed_perf_leaves_a_recording_that_is_read_with_a_note(box: Sandbox) -> None:
    app, data = box.compile("inlines.c", "app"), box.folder / "perf.data"
    options = f"-q -N -e cpu-clock -m 16 --call-graph dwarf,2048 {' '.join(USER_ONLY)}"
    command = f"perf record {options} {app} 100000"
    with box.start(*command.split(), start_new_session=True) as perf:
        try:
            wait_until(lambda: data.exists() and data.stat().st_size > 500_000)
        finally:
            os.killpg(perf.pid, signal.SIGKILL)
    result = box.run("dbgreport", "--format", "folded")
    assert "main;work;churn;stir;mix" in result.stdout and "cut short" in result.stderr


@pytest.mark.full
@needs_root
@pytest.mark.parametrize("perf", ["perf", "perf-sid"])
def test_system_wide_with_a_process_already_running(box: Sandbox, perf: str) -> None:
    with box.start(box.compile("inlines.c", "app"), 1000000) as app:
        try:
            path = record(box, perf, "-a -e cpu-clock -F 500 --call-graph dwarf", "sleep", "1")
        finally:
            app.kill()
    samples = report_samples(box, "--pid", app.pid, path)
    assert {sample["comm"] for sample in samples} == {"app"}
    assert sum("main" in names(sample) for sample in samples) > len(samples) * 0.9


@pytest.mark.full
@needs_root
def test_tracepoints(box: Sandbox) -> None:
    script = "mount -t tracefs none /sys/kernel/tracing; perf record -qNg -o perf.data -e $0 true"
    event = "sched:sched_process_exec"
    if box.run("unshare", "-m", "sh", "-c", script, event, status=None).returncode != 0:
        pytest.skip("this kernel has no tracepoints to record")
    assert [(s["event"], s["comm"]) for s in report_samples(box)] == [(event, "true")]


@pytest.fixture
def open_box() -> Iterator[Sandbox]:
    """A sandbox that other users may enter, with its own copy of the programs."""
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        for path in (box.folder, box.home):
            path.chmod(0o777)
        for program in ("dbgreport", "dbgprefetch"):
            shutil.copy(BUILD / "bin" / program, folder)
        yield box


@pytest.mark.full
@needs_root
def test_record_with_sudo_and_report_as_another_user(open_box: Sandbox) -> None:
    box, nobody = open_box, 65534

    def as_user(*command: Argument, status: int = 0) -> "subprocess.CompletedProcess[str]":
        return box.run(*command, status=status, user=nobody, group=nobody, extra_groups=[])

    app = box.compile("inlines.c", "app")
    roots_cache = box.folder / "roots-debug"
    options = "record -q -e cpu-clock -g -o perf.data".split()
    box.run("perf", "--buildid-dir", roots_cache, *options, app, 99)
    app.unlink()
    for program in ("./dbgreport", "./dbgprefetch"):
        remedy = re.search(r"`sudo (.*)`", as_user(program, status=1).stderr)
    assert remedy and remedy[1] == f"chown {nobody} 'perf.data'"
    box.run("sh", "-c", remedy[1])

    assert "churn" not in as_user("./dbgreport").stdout
    assert "churn" in as_user("./dbgreport", "--buildid-dir", roots_cache).stdout
    as_user("./dbgprefetch", "--require-symbols=50", status=1)
    as_user("./dbgprefetch", "--require-symbols=50", "--buildid-dir", roots_cache)


def test_public_recordings_give_the_right_counts_and_ids(box: Sandbox) -> None:
    if not PUBLIC.is_dir():
        pytest.skip(f"{PUBLIC} is missing; DBGPROXY_RECORDINGS names another folder")
    rows = list(csv.DictReader((PUBLIC / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        # Dated long ago, so that no id is taken from a file on this machine.
        path = Path(shutil.copy(PUBLIC / row["file"], box.folder))
        os.utime(path, (10**9, 10**9))
        if path.read_bytes().startswith(b"PERFFILE"):
            assert "version 1" in box.run("dbgreport", path, status=1).stderr
            continue
        stats = box.run("dbgreport", "--stats", path).stdout
        assert f"samples: {row['samples']}" in stats.splitlines(), path
        listed = box.run("dbgprefetch", "--list", "--all", path).stdout.splitlines()
        expected = (PUBLIC / f"{path.name}.ids").read_text().splitlines()
        assert {line.split()[0] for line in listed} == {line.split()[0] for line in expected}, path

"""dbgprefetch against a scripted upstream."""

import os
import pty
import re
import shutil
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import pytest

from support.debug_files import debug_files
from support.frames import names, report_samples
from support.perf_writer import PerfData
from support.sandbox import PROGRAMS, USER_ONLY, Argument, Sandbox
from support.upstream import Proxy, Reply, Upstream, artifact_path, wait_until


@dataclass(frozen=True)
class Program:
    """A stripped program. Its debug file is only here, so the machine does not have it."""

    path: Path
    build_id: str
    debug: bytes
    hot: int  # an address in churn()

    def cached(self, box: Sandbox, kind: str = "debuginfo") -> Path:
        return box.cache / "buildid" / self.build_id / kind


def strip_program(box: Sandbox, path: Path) -> Program:
    symbol = re.search(r"^(\w+) t churn", box.run("nm", path).stdout, re.MULTILINE)
    assert symbol
    debug_file = box.split_debug(path)
    debug = debug_file.read_bytes()
    debug_file.unlink()
    return Program(path, box.build_id(path), debug, int(symbol[1], 16))


def build(box: Sandbox, name: str = "app", *flags: str) -> Program:
    unique = f"-Dwork=work_in_{name}"
    return strip_program(box, box.compile("inlines.c", name, "-no-pie", unique, *flags))


def write_recording(box: Sandbox, *shares: tuple[Program, int], in_header: bool = False) -> None:
    data = PerfData()
    for pid, (program, count) in enumerate(shares, 1):
        if in_header:
            data.list_id(str(program.path), program.build_id, sized=False)
        build_id = "" if in_header else program.build_id
        data.mmap(pid, 0x401000, 0x1000, str(program.path), 0x1000, build_id)
        for _ in range(count):
            data.sample(pid, program.hot)
    data.write(box.folder / "perf.data")


@pytest.fixture
def upstream(box: Sandbox) -> Iterator[Upstream]:
    with Upstream() as server:
        box.env["DEBUGINFOD_URLS"] = server.url
        yield server


@pytest.fixture
def app(box: Sandbox, upstream: Upstream) -> Program:
    """Recorded, with its debug file upstream."""
    program = build(box)
    write_recording(box, (program, 10))
    upstream.add(program.build_id, "debuginfo", program.debug)
    return program


def row(output: str, name: str) -> str:
    return " ".join(next(line for line in output.splitlines() if f" {name}" in line).split())


@pytest.mark.threaded
@pytest.mark.usefixtures("needs_perf")
def test_the_main_job(box: Sandbox, upstream: Upstream) -> None:
    app = build(box)
    box.record(app.path, 60)
    upstream.add(app.build_id, "debuginfo", app.debug)
    assert re.match(r"fetched [\d.]+% app debuginfo \(", row(box.run("dbgprefetch").stdout, "app"))
    assert [request.path for request in upstream.asked(app.build_id)] == [
        artifact_path(app.build_id)
    ]
    requests = upstream.count()
    assert row(box.run("dbgprefetch").stdout, "app").startswith("already here")
    assert upstream.count() == requests
    upstream.stop()

    assert "main;work_in_app;churn;stir;mix" in box.run("dbgreport", "--format", "folded").stdout
    assert "indexes_built: 0" in box.run("dbgreport", "--stats").stdout


def test_the_executable_is_fetched_when_the_one_here_is_another_build(
    box: Sandbox, upstream: Upstream, app: Program
) -> None:
    upstream.add(app.build_id, "executable", app.path)
    build(box, "app", "-O1")
    assert "debuginfo, executable" in row(box.run("dbgprefetch").stdout, "app")
    assert names(report_samples(box)[0])[-1] == "churn"
    assert "churn" in box.run("perf", "report", "--stdio", env={"DEBUGINFOD_URLS": ""}).stdout


def test_nothing_that_the_machine_has_is_downloaded(
    box: Sandbox, upstream: Upstream, app: Program
) -> None:
    installed = box.folder / "root/usr/lib/debug/.build-id" / app.build_id[:2]
    installed.mkdir(parents=True)
    (installed / f"{app.build_id[2:]}.debug").write_bytes(app.debug)
    assert "0 fetched, 1 already here" in box.run("dbgprefetch", "--symfs", "root").stdout
    assert upstream.count() == 0


@pytest.mark.parametrize("by_ids", [False, True])
def test_the_dwz_file_follows_the_debug_file(
    box: Sandbox, upstream: Upstream, by_ids: bool
) -> None:
    paths = [box.compile("inlines.c", name, "-no-pie", f"-Dsink={name}") for name in ("app", "b")]
    box.run("dwz", "-m", "common.debug", "-M", "/usr/lib/debug/.dwz/gone.debug", *paths)
    app, common = strip_program(box, paths[0]), box.folder / "common.debug"
    write_recording(box, (app, 1))
    upstream.add(app.build_id, "debuginfo", app.debug)
    upstream.add(box.build_id(common), "debuginfo", common)
    options = ["--ids", "-"] if by_ids else []
    output = box.run("dbgprefetch", *options, feed=f"{app.build_id} debuginfo").stdout
    assert "debuginfo, dwz file" in output


def test_a_padded_id_is_asked_for_without_its_padding(box: Sandbox, upstream: Upstream) -> None:
    app = build(box, "app", "-Wl,--build-id=md5")
    write_recording(box, (app, 1), in_header=True)
    upstream.add(app.build_id, "debuginfo", app.debug)
    app.path.unlink()
    output = box.run("dbgprefetch").stdout
    assert "no server has its executable" in output and app.cached(box).exists()


def test_the_most_sampled_go_first_and_the_untouched_only_with_all(
    box: Sandbox, upstream: Upstream
) -> None:
    cold, hot, unused, warm = programs = [build(box, name) for name in "abcd"]
    write_recording(box, *zip(programs, (1, 50, 0, 9)))
    box.run("dbgprefetch", "--connections", 1)
    box.run("dbgprefetch", "--all")
    ids = {artifact_path(program.build_id): program for program in programs}
    asked = [ids[request.path] for request in upstream.asked() if request.path in ids]
    assert asked == [hot, warm, cold, unused]


def test_all_files_are_asked_for_at_once(box: Sandbox, upstream: Upstream) -> None:
    gate = threading.Event()
    ids = [f"{number:02x}" * 20 for number in range(1, 41)]
    for build_id in ids:
        upstream.script(artifact_path(build_id, "executable"), Reply(status=404, gate=gate))
    (box.folder / "ids").write_text("".join(f"{build_id} executable\n" for build_id in ids))
    with box.start("dbgprefetch", "-q", "--ids", "ids") as prefetch:
        try:
            upstream.wait_for("executable", len(ids))
        finally:
            gate.set()
    assert prefetch.returncode == 0


@pytest.mark.parametrize(
    "reply, samples, status",
    [(Reply(status=404), 50, 0), (Reply(status=401), 1, 0), (Reply(status=401), 2, 1)],
)
def test_only_an_error_that_matters_fails_the_run(
    box: Sandbox, upstream: Upstream, app: Program, reply: Reply, samples: int, status: int
) -> None:
    other = build(box, "other")
    write_recording(box, (app, 100 - samples), (other, samples))
    upstream.script(artifact_path(other.build_id), reply)
    result = box.run("dbgprefetch", status=status)
    if reply.status == 404:
        assert "no server has its debuginfo" in row(result.stdout, "other") and not result.stderr
    else:
        assert row(result.stdout, "other").startswith("failed")
        assert upstream.url in result.stderr and "401" in result.stderr
    assert app.cached(box).exists()


def test_require_symbols(box: Sandbox, app: Program) -> None:
    write_recording(box, (app, 3), (build(box, "other"), 1))
    assert "only 75.0%" in box.run("dbgprefetch", "--require-symbols", status=1).stderr
    box.run("dbgprefetch", "--require-symbols=75")
    box.run("dbgprefetch", "--require-symbols=lots", status=2)
    piped = box.run("sh", "-c", "cat perf.data | dbgprefetch --require-symbols=75 -", status=1)
    assert "save the pipe to a file" in piped.stderr


def test_sources(box: Sandbox, upstream: Upstream) -> None:
    app = build(box, "app", f"-ffile-prefix-map={PROGRAMS}=/gone/my src")
    write_recording(box, (app, 1))
    upstream.add(app.build_id, "debuginfo", app.debug)
    upstream.add(app.build_id, "source", PROGRAMS / "inlines.c", "/gone/my src/inlines.c")
    box.run("dbgprefetch")
    assert upstream.count("/source/") == 0
    assert row(box.run("dbgprefetch", "--sources").stdout, "inlines.c").startswith("fetched")
    (source,) = app.cached(box).parent.glob("source-*")
    assert source.read_bytes() == (PROGRAMS / "inlines.c").read_bytes()


def test_id_lists_as_people_save_them(box: Sandbox, upstream: Upstream, app: Program) -> None:
    upstream.add(app.build_id, "executable", app.path)
    upstream.add(app.build_id, "source", b"int x;\n", "/my src/a.c")
    upper = app.build_id.upper()
    text = f"\ufeff# wanted\r\n\r\n {upper}\tExecutable \r\n{app.build_id} source /my src/a.c\r\n"
    (box.folder / "ids").write_text(text)
    assert "2 fetched" in box.run("dbgprefetch", "--ids", "ids").stdout
    assert app.cached(box, "executable").exists() and not app.cached(box).exists()
    box.run("sh", "-c", "dbgprefetch --list | dbgprefetch --ids -")
    assert app.cached(box).exists()


@pytest.mark.parametrize("words", [(), ("--ids", "ids")])
def test_files_that_the_cap_takes_again_are_no_success(
    box: Sandbox, upstream: Upstream, app: Program, words: tuple[str, ...]
) -> None:
    upstream.add("abcd", "source", b"int x;\n", "/a.c")
    (box.folder / "ids").write_text(f"{app.build_id} debuginfo\nabcd source /a.c\n")
    assert "raise --max-size" in box.run("dbgprefetch", "--max-size=1", *words, status=1).stderr


@pytest.mark.parametrize("line", ["abc", "ab debuginf", "ab source", "ab executable x", "/bin/sh"])
def test_a_bad_line_is_named_before_anything_is_fetched(
    box: Sandbox, upstream: Upstream, line: str
) -> None:
    (box.folder / "ids").write_text(f"abcd\n\n{line}\n")
    assert box.run("dbgprefetch", "--ids", "ids", status=1).stderr.startswith("dbgprefetch: ids:3:")
    assert upstream.count() == 0


def test_offline_and_without_an_upstream(box: Sandbox, upstream: Upstream, app: Program) -> None:
    assert "offline, without its debuginfo" in box.run("dbgprefetch", "--offline").stdout
    assert "upstream = " in box.run("dbgprefetch", env={"DEBUGINFOD_URLS": ""}).stderr
    assert box.run("dbgprefetch", "--list").stdout == f"{app.build_id} {app.path}\n"
    assert upstream.count() == 0


@pytest.mark.threaded
def test_through_a_proxy_that_shares_the_cache(
    box: Sandbox, upstream: Upstream, app: Program
) -> None:
    with Proxy(box, "--upstream", upstream.url) as proxy:
        assert "1 fetched" in box.run("dbgprefetch", "--no-perf-cache", env=proxy.env).stdout
    assert upstream.count(app.build_id) == 1
    files = [path for path in box.home.rglob("*") if path.is_file()]
    assert [path for path in files if path.read_bytes() == app.debug] == [app.cached(box)]

    app.cached(box).unlink()
    (box.folder / "etc/debuginfod").mkdir(parents=True)
    (box.folder / "etc/debuginfod/distribution.urls").write_text(upstream.url)
    assert "1 fetched" in box.run("dbgprefetch", env=proxy.env).stdout


@pytest.mark.threaded
def test_ctrl_c_keeps_what_had_finished(box: Sandbox, upstream: Upstream, app: Program) -> None:
    slow = build(box, "slow")
    write_recording(box, (slow, 9), (app, 1))
    stuck = Reply(slow.debug, gate=threading.Event(), gate_at=100)
    upstream.script(artifact_path(slow.build_id), stuck, Reply(slow.debug))

    def allow_interruption() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with box.start("dbgprefetch", stderr=subprocess.PIPE, preexec_fn=allow_interruption) as run:
        try:
            upstream.wait_for(slow.build_id)
            wait_until(app.cached(box).exists)
        finally:
            run.send_signal(signal.SIGINT)
        assert b"fetched and kept: 1" in run.communicate()[1]
    assert run.returncode == -signal.SIGINT and not slow.cached(box).exists()
    assert "1 fetched" in box.run("dbgprefetch").stdout
    assert upstream.count(app.build_id) == 1


@pytest.mark.threaded
@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_on_a_terminal(
    box: Sandbox, upstream: Upstream, app: Program, no_color: str
) -> None:
    gate = threading.Event()
    upstream.script(artifact_path(app.build_id), Reply(app.debug, gate=gate, gate_at=4000))
    screen, terminal = pty.openpty()
    env, shown = {"NO_COLOR": no_color}, b""
    with box.start("dbgprefetch", env=env, stdout=terminal, stderr=terminal) as prefetch:
        os.close(terminal)
        try:
            while b"fetching: 0 of 1 done, 4.0" not in shown:
                shown += os.read(screen, 4096)
        finally:
            gate.set()
        while b"Next:" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert prefetch.returncode == 0 and bool(re.search(rb"\033\[\d+m", shown)) != bool(no_color)
    assert re.search(rb"\r\033\[K(\033\[\d+m)?fetched", shown)


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize(
    "perf",
    ["perf", *(pytest.param(p, marks=pytest.mark.full) for p in ("perf-trixie", "perf-sid"))],
)
def test_stock_perf_gains_too(box: Sandbox, upstream: Upstream, perf: str) -> None:
    if not shutil.which(perf, path=box.env["PATH"]):
        pytest.skip(f"{perf} is not installed")
    app = build(box)
    box.run(
        perf,
        *"record -q --no-bpf-event -e cpu-clock -g -o perf.data".split(),
        *USER_ONLY,
        app.path,
        60,
    )
    upstream.add(app.build_id, "debuginfo", app.debug)

    def offline(*command: Argument) -> str:
        return box.run(perf, *command, env={"DEBUGINFOD_URLS": ""}).stdout

    box.run("dbgprefetch", "--no-perf-cache")
    assert "churn" not in offline("report", "--stdio")
    assert "dbgproxy run -- perf report" in box.run("dbgprefetch").stdout
    app.path.unlink()

    assert "churn" in offline("report", "--stdio")
    annotated = offline("annotate", "--stdio", "-s", "churn")
    assert re.search(r"[1-9]\d*\.\d\d +: +\w+: +(imul|add|xor|shr|mov)", annotated)
    if perf == "perf":
        offline("archive")
    else:
        # It is a script that runs `perf`, which a peer would find without its own libraries.
        (box.folder / "bin").mkdir()
        peer = Path(str(shutil.which(perf, path=box.env["PATH"])))
        (box.folder / "bin/perf").symlink_to(peer)
        script = peer.parents[1] / perf.removeprefix("perf-") / "usr/lib/perf-core/perf-archive"
        box.run(script, env={"DEBUGINFOD_URLS": "", "PATH": f"{box.folder}/bin:{box.env['PATH']}"})
    packed = box.run("tar", "tf", "perf.data.tar.bz2").stdout
    assert f"{app.build_id}/debug" in packed and f"{app.build_id}/elf" in packed


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="hiding /usr/lib/debug needs root")
def test_debians_python_with_debug_files_only_upstream(box: Sandbox, upstream: Upstream) -> None:
    python = Path("/usr/bin/python3.11")
    box.record(python, PROGRAMS / "parse_library.py", 40, 0, 1)
    for line in box.run("dbgprefetch", "--list").stdout.splitlines():
        installed = Path(f"/usr/lib/debug/.build-id/{line[:2]}/{line.split()[0][2:]}.debug")
        if installed.exists():
            upstream.add(line.split()[0], "debuginfo", installed)
    expected = box.run("dbgreport", "--cache", "other-cache", "--format", "folded").stdout
    if "tok_get" not in expected:
        pytest.skip("python3.11-dbg is not installed")

    def hidden(*command: Argument) -> str:
        script = 'mount -t tmpfs none /usr/lib/debug && exec "$@"'
        return box.run("unshare", "-m", "sh", "-c", script, "sh", *command).stdout

    assert "tok_get" not in hidden("dbgreport", "--format", "folded")
    with Proxy(box, "--upstream", upstream.url) as proxy:
        box.env |= proxy.env
        assert row(hidden("dbgprefetch", "--require-symbols"), "python3.11").startswith("fetched")
    upstream.stop()
    assert sorted(hidden("dbgreport", "--format", "folded").split("\n")) == sorted(
        expected.split("\n")
    )


def test_the_suggested_report_sees_what_was_fetched(box: Sandbox, app: Program) -> None:
    summary = box.run("dbgprefetch", "--no-perf-cache", "--cache", "my cache").stdout
    suggested = re.search(r"^Next: (.*)", summary, re.MULTILINE)
    assert suggested and "churn" in box.run("sh", "-c", suggested[1]).stdout


def test_downloads_take_turns_when_descriptors_are_few(box: Sandbox) -> None:
    files = [debug_files() for _ in range(100)]
    (box.folder / "ids").write_text("".join(f"{file.id} debuginfo\n" for file in files))
    with Upstream(latency=0.02) as server:
        for file in files:
            server.add(file.id, "debuginfo", file.debug)
        command = ("dbgprefetch", "--upstream", server.url, "--ids", "ids")
        assert "100 fetched" in box.run("prlimit", "--nofile=64", *command).stdout

"""dbgreport's command line, its filters and notes, and where its output goes."""

import os
import resource
import signal
import subprocess
import time

import pytest

from support import huge_function
from support.perf_writer import Event, PerfData
from support.reports import busy_recording, program_of, report_rows, rows_of
from support.sandbox import Sandbox


@pytest.fixture
def small(box: Sandbox) -> Sandbox:
    """Of the period, 60% is in step_1, 30% in step_2 and 10% in main. Both steps are inlined."""
    program = huge_function.build(box, 4)
    data = program.recording()
    for step, period in (1, 60), (2, 30):
        ip = program.starts["huge"] + step * huge_function.CALL_SIZE
        data.sample(7, ip, user=[ip, program.starts["main"] + 5], period=period)
    program.sample(data, ["main"], period=10, tid=8)
    data.write(box.folder / "perf.data")
    return box


@pytest.mark.parametrize(
    "options, rows",
    [
        (
            "--no-children --sort inline",
            ["60.00% [.] step_1 (inlined)", "30.00% [.] step_2 (inlined)", "10.00% [.] main"],
        ),
        ("--sort inline -S step_2", ["30.00% 30.00% [.] step_2 (inlined)"]),
        ("--sort sym -S step_2", ["30.00% 0.00% [.] step_2 (inlined)"]),
        ("--sort sym -S step_2 --no-children", ["30.00% [.] huge"]),
        ("--sort sym -S main", ["100.00% 10.00% [.] main"]),
        ("--sort sym -S main --tid 7 --no-children", ["90.00% 0.00% [.] main"]),
        ("--sort sym --no-inline", ["100.00% 10.00% [.] main", "90.00% 90.00% [.] huge"]),
        ("--sort srcline --no-children", ["60.00% steps.h:2", "30.00% steps.h:3", "10.00% main+4"]),
        (
            "--sort srcfile",
            ["100.00% 10.00% [unknown]", "90.00% 0.00% huge.c", "90.00% 90.00% steps.h"],
        ),
        ("--sort tid --no-children", ["90.00% 7:app", "10.00% 8::8"]),
        ("--sort tgid --no-children", ["100.00% 7:app"]),
    ],
)
def test_keys_and_filters_see_inlines_and_callers(
    small: Sandbox, options: str, rows: list[str]
) -> None:
    assert report_rows(small, *options.split()) == rows


def test_call_graph_keys(small: Sandbox) -> None:
    report = small.run("dbgreport", "--no-children", "-g", "folded,caller,srcline").stdout
    assert rows_of(report)["90.00% app huge [.] huge"] == [
        "60.00% main main+4;huge huge.c:2;step_1 steps.h:2 (inlined)",
        "30.00% main main+4;huge huge.c:3;step_2 steps.h:3 (inlined)",
    ]


def test_a_bare_g_does_not_swallow_the_recording(small: Sandbox) -> None:
    (small.folder / "perf.data").rename(small.folder / "other")
    assert report_rows(small, "-g", "other") == report_rows(small, "-i", "other", "-g")


def test_demangling_can_be_switched_off(box: Sandbox) -> None:
    program = program_of(box, ["_ZN3app4pairIiiE4swapEv"])
    data = program.recording()
    program.sample(data, ["_ZN3app4pairIiiE4swapEv"])
    data.write(box.folder / "perf.data")
    options = ("--sort", "sym", "--no-children")
    name = "app::pair<int, int>::swap"
    assert report_rows(box, *options, "-S", name) == [f"100.00% [.] {name}"]
    assert report_rows(box, *options, "--no-demangle") == ["100.00% [.] _ZN3app4pairIiiE4swapEv"]


@pytest.mark.parametrize(
    "options, message",
    [
        ("-S hgue", "no sampled function matches 'hgue'; the nearest: 'huge'"),
        ("-S STEP_2", "the nearest: 'step_2', 'step_1'"),
        ("--symbol-filter mian --format folded", "the nearest: 'main'"),
        ("--comms ap", "no sampled command matches 'ap'; the nearest: 'app'"),
        ("--dsos hug --format script", "the nearest: 'huge'"),
        ("--pid 70", "no sampled process matches '70'; the nearest: '7'"),
        ("--event cycles", "the nearest: 'cpu-clock'"),
        ("--cpu 5", "no sample was taken on those CPUs"),
        ("--time 5,6", "they run from 1.000003 to 1.000005"),
        ("--time 10%", "give --time in seconds"),
        ("--tid 8 -S huge", "no sample passes all the filters"),
        ("--annotate hug", "the nearest: 'huge'"),
        ("--annotate main --tid 7", "use -S instead"),
    ],
)
def test_a_filter_that_matches_nothing_says_so(small: Sandbox, options: str, message: str) -> None:
    result = small.run("dbgreport", *options.split(), status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_swapped_letters_suggest_the_short_name_first(box: Sandbox) -> None:
    program = program_of(box, ["main", "move_median_to_first"])
    data = program.recording()
    program.sample(data, ["main", "move_median_to_first"])
    data.write(box.folder / "perf.data")
    assert "the nearest: 'main'" in box.run("dbgreport", "-S", "mian", status=1).stderr


def test_one_wrong_name_among_several_is_a_note(small: Sandbox) -> None:
    result = small.run("dbgreport", "-S", "huge, mian")
    assert "the nearest: 'main'" in result.stderr
    assert len(rows_of(result.stdout)) == 1


@pytest.mark.parametrize(
    "options, message",
    [
        ("--hierarchy", "--hierarchy is not a supported option"),
        ("--tui", "--tui is not a supported option"),
        ("-b", "-b is not a supported option"),
        ("--sort mem", "'mem' is not supported; choose from comm"),
        ("-g graph,branch", "'branch' is not supported"),
        ("--format svg", "'svg' is not supported"),
        ("--format script -F brstack", "'brstack' is not supported"),
        ("-F overhead", "--fields"),
        ("--format json --sort comm", "--sort is for the report"),
        ("--format json --stats", "both json and stats"),
        ("--disassemble", "needs --annotate"),
        ("--percent-limit 101", "not a percentage"),
        ("--max-stack -1", "not a whole number"),
        ("--pid x", "not a whole number"),
        ("--cpu 3-1", "runs backward"),
        ("--cpu 1-", "not a whole number"),
        ("--time 2,1", "runs backward"),
        ("--time now", "not a time in seconds"),
        ("--time 60%/2", "not a part of the recording"),
        ("--comms ,", "needs a value"),
        ("--symfs nowhere", "cannot read nowhere"),
        ("--fetch -", "save standard input to a file"),
        ("a b", "one recording at a time"),
    ],
)
def test_a_wrong_command_line_is_refused_by_name(box: Sandbox, options: str, message: str) -> None:
    assert message in box.run("dbgreport", *options.split(), status=2).stderr


def test_stats_header_and_notes(box: Sandbox) -> None:
    program = program_of(box, ["main"])
    data = program.recording()
    data.mmap(7, 0x900000, 0x1000, "/opt/gone.so", build_id="ab" * 20)
    data.lost(5)
    program.sample(data, ["main"])
    program.sample(data, ["main"])
    data.sample(7, 0x900010, user=[0x900010, 0x900020])
    data.sample(7, program.starts["main"], user=[program.starts["main"], 0x900020])
    data.write(box.folder / "my run")

    stats = box.run("dbgreport", "--stats", "my run").stdout.splitlines()
    assert {"samples: 4", "lost_samples: 5", "truncated_stacks: 0"} <= set(stats)
    result = box.run("dbgreport", "--header", "my run")
    assert "# hostname : elsewhere\n" in result.stdout
    assert result.stdout.startswith(box.run("dbgreport", "--header-only", "my run").stdout)
    assert "5 samples were lost" in result.stderr
    assert (
        "gone.so lacks symbols: its unnamed code has 25.00% of the samples (50.00%" in result.stderr
    )
    assert result.stderr.endswith("run: dbgprefetch 'my run'\n")
    placed = box.run("dbgreport", "--symfs", ".", "--cache", box.cache, "my run").stderr
    assert placed.endswith(f"run: dbgprefetch --cache {box.cache} --symfs . 'my run'\n")
    assert box.run("dbgreport", "-q", "my run").stderr == ""


def test_a_problem_is_noted_once_with_its_object(small: Sandbox) -> None:
    huge_function.build(small, 5)
    notes = small.run("dbgreport").stderr
    assert notes.count(f"{small.folder}/huge: the file here is another build") == 1


def test_each_event_has_its_table_and_folded_takes_one(box: Sandbox) -> None:
    program = program_of(box, ["main", "work"])
    data = program.recording(Event(), Event(name="faults:u", config=2))
    program.sample(data, ["main"], period=5)
    program.sample(data, ["work"], period=9, event=1)
    data.write(box.folder / "perf.data")
    assert report_rows(box, "-s", "sym") == ["100.00% 100.00% [.] main", "100.00% 100.00% [.] work"]
    first = box.run("dbgreport", "--format", "folded")
    assert first.stdout == "app;main 5\n" and "such as 'faults:u', with --event" in first.stderr
    assert box.run("dbgreport", "--format", "folded", "--event", "faults").stdout == "app;work 9\n"


def test_events_that_one_name_matches_are_not_added(box: Sandbox) -> None:
    program = program_of(box, ["main"])
    names = ("cycles/a=1,b=2/", "cycles", "cycles")
    data = program.recording(*(Event(name=name, config=n) for n, name in enumerate(names)))
    for event in range(3):
        program.sample(data, ["main"], period=1 << event, event=event)
    data.write(box.folder / "perf.data")
    for wanted, period in ("cycles", 2), (names[0], 1):
        assert (
            box.run("dbgreport", "--format=folded", "--event", wanted).stdout
            == f"app;main {period}\n"
        )


def test_a_renamed_thread_counts_once(box: Sandbox) -> None:
    data = PerfData()
    for name in "before", "after":
        data.comm(7, name)
        data.sample(7, 0x1000)
    data.write(box.folder / "perf.data")
    assert "threads: 1\n" in box.run("dbgreport", "--stats").stdout


@pytest.mark.parametrize("name", ["report", "script", "folded", "json", "flamegraph", "pprof"])
def test_a_recording_without_samples(box: Sandbox, name: str) -> None:
    program_of(box, ["main"]).recording().write(box.folder / "perf.data")
    assert "no samples" in box.run("dbgreport", "--format", name).stderr


def test_fetch_runs_dbgprefetch_first(box: Sandbox) -> None:
    program = program_of(box, ["main"])
    data = program.recording()
    program.sample(data, ["main"])
    data.write(box.folder / "perf.data")
    served = box.folder / "server" / "buildid" / program.build_id
    served.mkdir(parents=True)
    program.path.rename(served / "executable")
    options = ("--format", "folded", "--upstream", f"file://{box.folder}/server")
    assert box.run("dbgreport", *options).stdout == "app;[app] 1000\n"
    assert box.run("dbgreport", *options, "--fetch").stdout == "app;main 1000\n"


def test_a_bundle_is_imported_and_reported(small: Sandbox) -> None:
    report = small.run("dbgreport").stdout
    small.run("dbgcache", "export", "-o", "bundle.tar.zst", "perf.data")
    small.run("dbgcache", "export", "-o", "symbols.tar.zst", "--symbols-only", "perf.data")
    (small.folder / "huge").unlink()
    assert small.run("dbgreport", "--cache", "other", "bundle.tar.zst").stdout == report
    assert "holds no recording" in small.run("dbgreport", "symbols.tar.zst", status=1).stderr


@pytest.mark.parametrize("name", ["report", "script", "flamegraph"])
def test_closed_pipes_and_failed_writes(box: Sandbox, name: str) -> None:
    busy_recording(box)
    command = ("dbgreport", "--format", name)
    reader, writer = os.pipe()
    os.close(reader)
    assert box.run(*command, stdout=writer).stderr == ""
    os.close(writer)

    with open("/dev/full", "w") as full:
        assert "No space left" in box.run(*command, stdout=full, status=1).stderr

    def limit_file_size() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    output = box.folder / "out" / "result"
    output.parent.mkdir()
    failed = box.run(*command, "-o", output, preexec_fn=limit_file_size, status=1)
    assert f"cannot write to {output}" in failed.stderr
    assert not list(output.parent.iterdir())
    output.write_text("earlier")
    box.run(*command, "-o", output, preexec_fn=limit_file_size, status=1)
    assert [path.read_text() for path in output.parent.iterdir()] == ["earlier"]
    box.run(*command, "-o", output)
    assert output.read_text() == box.run(*command).stdout


def test_the_output_never_replaces_the_recording(small: Sandbox) -> None:
    assert "is the recording" in small.run("dbgreport", "-o", "./perf.data", status=2).stderr
    assert report_rows(small)


def test_an_interrupted_run_leaves_no_file(box: Sandbox) -> None:
    folder = box.folder / "out"
    folder.mkdir()
    with box.start("dbgreport", "-", "-o", folder / "result", stdin=subprocess.PIPE) as process:
        while not list(folder.iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(folder.iterdir())


def test_live_reports_again_as_samples_arrive(box: Sandbox) -> None:
    program = program_of(box, ["early", "late"])
    data = program.recording()
    program.sample(data, ["early"])
    data.finish_round()
    data.finish_round()
    start = data.as_pipe()
    program.sample(data, ["late"], period=3000)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with box.start(
        "dbgreport", "--live", "-", "-q", "-s", "sym", "-gnone", env={}, **pipes
    ) as live:
        assert live.stdin and live.stdout
        live.stdin.write(start)
        live.stdin.flush()
        assert live.stdout.readline().split() == b"100.00% 100.00% [.] early".split()
        live.stdin.write(data.as_pipe()[len(start) :])
        live.stdin.close()
        last = live.stdout.read().decode().split()[-8:]
    assert " ".join(last) == "75.00% 75.00% [.] late 25.00% 25.00% [.] early"
    assert live.returncode == 0


def test_capstone_is_not_loaded_at_start(box: Sandbox) -> None:
    libraries = box.run("sh", "-c", 'ldd "$(command -v dbgreport)"').stdout
    assert "libglib" in libraries and "capstone" not in libraries and "curl" not in libraries

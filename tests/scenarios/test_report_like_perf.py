"""The report's rows, figures and call graphs, and the script format, against perf's own."""

import re
import shutil
from pathlib import Path

import pytest

from support.perf_writer import FLAT, Event
from support.reports import busy_recording, program_of, rows_of
from support.sandbox import Sandbox

OPTIONS = [
    "",
    "--no-children",
    "--no-children -G",
    "--no-children --children",
    "-g callee",
    "-g graph,0,caller",
    "-g graph,3",
    "-g fractal",
    "-g fractal,20,callee",
    "--no-children -g fractal,10",
    "-g flat",
    "--no-children -g flat,0.1",
    "-g folded,0.2,caller,period",
    "--no-children -g folded,count",
    "-g graph,0.5,caller,function,count",
    "-g none -n --show-total-period",
    "--sort dso",
    "--sort comm -g callee",
    "--no-children --sort sym",
    "--sort pid,cpu,dso -g none",
    "--percent-limit 4",
    "--comms tool",
    "--comms app,worker --percentage relative -g none",
    "--no-children --dsos libhelp.so",
    "--dsos libhelp.so,app -g none",
    "--pid 7 --sort pid,sym -g none",
    "--tid 8,30 -g none",
    "--cpu 0,2-3",
    "--time 1.0002,1.0009",
    "--time ,1.0005",
    "--time 10%-60%",
    "--time 10%/2,10%/5",
    "--no-children -S term,copy",
    "--symbol-filter er -g none",
    "--max-stack 3 --no-children",
    "--max-stack 3 -g callee",
]
NEWER_PERFS = [pytest.param(name, marks=pytest.mark.full) for name in ("perf-trixie", "perf-sid")]
PERFS = [pytest.param("perf"), *NEWER_PERFS]


@pytest.fixture(scope="module")
def busy(tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    box = Sandbox(tmp_path_factory.mktemp("busy"))
    busy_recording(box)
    return box


def require(box: Sandbox, perf: str) -> None:
    if not shutil.which(perf, path=box.env["PATH"]):
        pytest.skip(f"{perf} is not installed")


@pytest.mark.parametrize("perf", PERFS)
@pytest.mark.parametrize("options", OPTIONS)
def test_rows_and_graphs_equal_perfs(busy: Sandbox, perf: str, options: str) -> None:
    require(busy, perf)
    words = ["--stdio", "-i", "perf.data", *options.split()]
    ours = rows_of(busy.run("dbgreport", *words).stdout)
    # Newer versions of perf mark the remainder of a fractal graph as inlined, at random.
    theirs = rows_of(busy.run(perf, "report", *words).stdout.replace("...] (inlined)", "...]"))
    assert ours
    assert ours == theirs
    shares = [float(row.split("%")[0]) for row in ours]
    assert shares == sorted(shares, reverse=True)


def test_headings_equal_perfs(busy: Sandbox) -> None:
    def headings(*command: str) -> list[str]:
        lines = busy.run(*command, "--stdio", "-n", "-g", "none").stdout.splitlines()
        wanted = re.compile(r"# (Total|Samples|Event|Children)")
        return [line.rstrip() for line in lines if wanted.match(line)]

    assert len(headings("dbgreport")) == 4
    assert headings("dbgreport") == headings("perf", "report")


def words_of(text: str) -> list[list[str]]:
    """The widths of the process ids differ between versions of perf."""
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("perf", PERFS)
@pytest.mark.parametrize(
    "options", ["", "--ns", "-F +pid", "-F -period,-cpu", "-F comm,tid,ip,sym", "-F time,event"]
)
def test_script_without_chains_equals_perfs(box: Sandbox, perf: str, options: str) -> None:
    require(box, perf)
    program = program_of(box, ["main", "work"])
    data = program.recording(Event(FLAT), Event(FLAT, "task-clock", config=1), comm="my app")
    for event, function in enumerate(["main", "work"]):
        program.sample(data, [function], event=event, cpu=event)
    data.sample(7, 0x1234)
    data.write(box.folder / "perf.data")
    ours = box.run("dbgreport", "--format", "script", *options.split()).stdout
    theirs = box.run(perf, "script", *options.split()).stdout
    assert words_of(ours) == words_of(theirs)
    assert ours == theirs or perf != "perf-sid"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory: pytest.TempPathFactory, needs_perf: None) -> Sandbox:
    box = Sandbox(tmp_path_factory.mktemp("recorded"))
    box.record(box.compile("inlines.c", "app", "-no-pie"), 100)
    return box


def test_inlined_rows_equal_perfs(recorded: Sandbox) -> None:
    def rows(*command: str) -> set[str]:
        report = recorded.run(*command, "--stdio", "-g", "none").stdout
        return {row for row in rows_of(report) if re.search(r"\] (mix|stir) ", row)}

    assert len(rows("dbgreport")) == 2
    assert rows("dbgreport") == rows("perf", "report")


@pytest.mark.full
@pytest.mark.parametrize("fields", ["+pid", "+srcline"])
def test_script_with_inlines_equals_the_newest_perfs(recorded: Sandbox, fields: str) -> None:
    require(recorded, "perf-sid")

    def samples(*command: str) -> list[str]:
        """Each sample in mix(), as far out as main()."""
        texts = recorded.run(*command, "-F", fields).stdout.split("\n\n")
        return [text.split(" main+")[0] for text in texts if re.match(r".*\n.* mix\+", text)]

    ours = samples("dbgreport", "--format", "script")
    assert len(ours) > 20
    assert ours == samples("perf-sid", "script")


def test_a_report_names_no_paths_and_is_repeatable(busy: Sandbox, tmp_path: Path) -> None:
    copy = shutil.copy(busy.folder / "perf.data", tmp_path / "other.data")
    for name in "report", "script", "folded", "json", "flamegraph", "pprof":
        first = busy.run("dbgreport", "--format", name).stdout
        moved = busy.run("dbgreport", "--format", name, "--cache", tmp_path / name, copy).stdout
        assert first.encode(errors="surrogateescape") == moved.encode(errors="surrogateescape")

"""The formats that other programs read, with those programs, and with names meant to break them."""

import gzip
import json
import re
import shutil
from collections import Counter

import pytest

from support import huge_function
from support.perf_writer import PerfData
from support.reports import (
    HOSTILE_NAMES,
    busy_recording,
    hostile_recording,
    program_of,
    random_recording,
)
from support.sandbox import Sandbox


@pytest.fixture
def inlined(box: Sandbox) -> Sandbox:
    program = huge_function.build(box, 4)
    data = program.recording()
    for step, period in (1, 60), (2, 30), (1, 10):
        ip = program.starts["huge"] + step * huge_function.CALL_SIZE
        data.sample(7, ip, user=[ip, program.starts["main"] + 5], period=period, tid=7)
    data.write(box.folder / "perf.data")
    return box


def output(box: Sandbox, name: str, *options: str) -> str:
    return box.run("dbgreport", "--format", name, *options).stdout


def test_json_has_the_documented_fields(inlined: Sandbox) -> None:
    samples = [json.loads(line) for line in output(inlined, "json").splitlines()]
    frames = samples[0].pop("frames")
    assert samples[0] == {
        **{"event": "cpu-clock", "comm": "app", "pid": 7, "tid": 7},
        **{"time": 1_000_003_000, "period": 60, "truncated": False},
    }
    place = {"object": str(inlined.folder / "huge"), "ip": frames[0]["ip"]}
    place |= {"build_id": inlined.build_id(inlined.folder / "huge"), "address": frames[0]["ip"]}
    assert frames[:2] == [
        {**place, "function": name, "file": f"{inlined.folder}/{file}", "line": 2, "inlined": inner}
        for name, file, inner in [("step_1", "steps.h", True), ("huge", "huge.c", False)]
    ]
    assert (frames[2]["function"], frames[2]["file"], frames[2]["line"]) == ("main", None, None)
    assert int(frames[2]["address"], 16) == int(frames[2]["ip"], 16) - 1


def test_folded_sums_periods_with_inlines_as_frames(inlined: Sandbox) -> None:
    assert sorted(output(inlined, "folded").splitlines()) == [
        "app;main;huge;step_1 70",
        "app;main;huge;step_2 30",
    ]
    assert output(inlined, "folded", "-S", "step_2") == "app;main;huge;step_2 30\n"


def test_each_process_keeps_its_own_addresses(box: Sandbox) -> None:
    program = program_of(box, ["main"])
    data = PerfData()
    starts = {1: 0x10000, 2: 0x20000, 3: 0x7F0000000000}
    for pid, start in starts.items():
        data.mmap(pid, start, 0x1000, str(program.path), program.offset, program.build_id)
    pids = [1, 2, 3, 1]
    ips = [starts[pid] + program.starts["main"] - program.start for pid in pids]
    for pid, ip in zip(pids, ips):
        data.sample(pid, ip)
    data.sample(1, 0x123)
    data.write(box.folder / "perf.data")

    frames = [json.loads(line)["frames"][0] for line in output(box, "json").splitlines()]
    assert [(f["ip"], f["function"]) for f in frames[:4]] == [(hex(ip), "main") for ip in ips]
    assert {key for key, value in frames[4].items() if value is not None} == {"ip", "inlined"}
    assert re.findall(r"\t +(\w+) main", output(box, "script")) == [f"{ip:x}" for ip in ips]


def test_script_json_and_folded_agree(box: Sandbox) -> None:
    busy_recording(box)
    from_json: Counter[str] = Counter()
    for sample in map(json.loads, output(box, "json").splitlines()):
        names = [frame["function"] for frame in reversed(sample["frames"])]
        from_json[";".join([sample["comm"], *names])] += sample["period"]
    from_script: Counter[str] = Counter()
    for text in output(box, "script").strip().split("\n\n"):
        heading = text.split()
        names = re.findall(r"(\w+)\+0x", text)[::-1]
        from_script[";".join([heading[0], *names])] += int(heading[4])
    lines = sorted(output(box, "folded").splitlines())
    assert from_script == from_json
    assert lines == sorted(f"{stack} {period}" for stack, period in from_json.items())


@pytest.mark.parametrize(
    "options",
    ["", "-g flat", "-g folded", "--header", "-S nothing", "--annotate semi;colon --disassemble"]
    + [f"--format {name}" for name in ("script", "folded", "json", "flamegraph")],
)
def test_hostile_names_reach_no_terminal(box: Sandbox, options: str) -> None:
    hostile_recording(box)
    result = box.run("dbgreport", *options.split(), status=int("nothing" in options))
    text = result.stdout + result.stderr
    assert text and not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e\udc00-\udcff]", text)


def test_hostile_names_keep_each_formats_shape(box: Sandbox) -> None:
    hostile_recording(box)
    folded = output(box, "folded").splitlines()
    assert [line.count(";") for line in folded] == [2] * len(HOSTILE_NAMES)
    script = output(box, "script").strip().split("\n\n")
    assert [text.count("\n") for text in script] == [2] * len(HOSTILE_NAMES)
    assert not any(text.startswith("#") for text in script)
    names = [json.loads(line)["frames"][0]["function"] for line in output(box, "json").splitlines()]
    assert names == [name.replace("\udcff", "\ufffd") for name in HOSTILE_NAMES]
    assert output(box, "flamegraph").count("</script>") == 2
    box.run("dbgreport", "--format", "pprof", "-o", "out.gz")
    assert b"bad\\xffbyte" in gzip.decompress((box.folder / "out.gz").read_bytes())


def pprof(box: Sandbox, *options: str, filters: tuple[str, ...] = ()) -> str:
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    box.run("dbgreport", "--format", "pprof", "-o", "out.gz", *filters)
    return box.run("go", "tool", "pprof", *options, "out.gz").stdout


@pytest.mark.full
def test_pprof_reads_inlines_lines_and_mappings(inlined: Sandbox) -> None:
    assert re.search(
        r"70ns 70.00% .* step_1 \S+steps.h:2 \(inline\)", pprof(inlined, "-top", "-lines")
    )
    assert re.search(r"70ns +2:\s+step_1\(\);", pprof(inlined, "-list", "^huge$"))
    raw = pprof(inlined, "-raw")
    assert f"{inlined.folder}/huge {inlined.build_id(inlined.folder / 'huge')}" in raw
    assert "samples/count cpu-clock/nanoseconds" in raw and "comm:[app]" in raw


@pytest.mark.full
def test_pprof_addresses_lie_in_a_relocated_programs_mapping(
    box: Sandbox, needs_perf: None
) -> None:
    box.record(box.compile("inlines.c", "app", "-pie", "-fPIE"), 50)
    raw = pprof(box, "-raw")
    mapping = re.search(r"^1: (\w+)/(\w+)/(\w+) \S+/app ", raw, re.MULTILINE)
    location = re.search(r": (\w+) M=1 mix ", raw)
    assert mapping and location
    start, end, offset, address = (int(text, 16) for text in (*mapping.groups(), location[1]))
    assert start <= address < end
    found = box.run("addr2line", "-fe", "app", hex(address - start + offset)).stdout
    assert found.startswith("mix\n")


@pytest.mark.full
def test_pprof_disassembles_a_relocated_program(box: Sandbox, needs_perf: None) -> None:
    box.record(box.compile("inlines.c", "app", "-pie", "-fPIE"), 50)
    listing = pprof(box, "-disasm", "churn")
    assert re.search(r"ROUTINE =+ churn\n +\d\S*s ", listing)


@pytest.mark.full
def test_pprof_addresses_do_not_depend_on_filters(box: Sandbox) -> None:
    """The library is first seen in a sample that the filter hides."""
    program = program_of(box, ["main", "work"])
    library = program_of(box, ["copy"], output="libhelp.so", address=0x800000)
    moved_by = 0x7F0000000000
    library.start += moved_by
    program.starts["copy"] = library.starts["copy"] + moved_by
    data = program.recording()
    library.map(data, 7)
    for function, tid in ("main", 7), ("copy", 8), ("work", 7), ("copy", 7):
        program.sample(data, [function], tid=tid)
    data.write(box.folder / "perf.data")
    raw = pprof(box, "-raw", filters=("--tid", "7"))
    assert re.search(rf": {program.starts['copy'] + 4:#x} M=\d copy ", raw)


@pytest.mark.full
def test_pprof_reads_a_profile_of_several_blocks(box: Sandbox) -> None:
    random_recording(box, functions=100, samples=10_000, depth=100)
    assert "of 10000 total" in pprof(box, "-top", "-sample_index=samples")
    assert len(gzip.decompress((box.folder / "out.gz").read_bytes())) > 1 << 20

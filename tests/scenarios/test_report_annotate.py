"""--annotate and --disassemble."""

import os
import re

import pytest

from support import huge_function
from support.perf_writer import PerfData
from support.reports import Program
from support.sandbox import Sandbox


@pytest.fixture
def hot(box: Sandbox) -> Sandbox:
    """A function of 200 lines. Line 51 has 70%, line 151 has 27%, and 30 others 0.1% each."""
    program = huge_function.build(box, 200)
    data = program.recording()
    for step, period in [(50, 700), (150, 270), *((step, 1) for step in range(90, 120))]:
        data.sample(7, program.starts["huge"] + step * huge_function.CALL_SIZE + 4, period=period)
    program.sample(data, ["main"])
    data.write(box.folder / "perf.data")
    return box


def annotate(box: Sandbox, *options: str) -> list[str]:
    listing = box.run("dbgreport", "--annotate", *options).stdout
    return [" ".join(line.split()) for line in listing.splitlines()]


def numbers(lines: list[str]) -> list[int]:
    return [int(found[1]) for line in lines if (found := re.search(r"(\d+) step_\d+\(", line))]


def test_hot_lines_with_their_inlined_code_beneath(hot: Sandbox) -> None:
    lines = annotate(hot, "huge")
    assert lines[1].startswith("# 32 samples, 50.00% of all")
    assert numbers(lines) == [*range(48, 55), *range(148, 155)]
    at = lines.index("70.00% 51 step_50();")
    assert lines[at + 1] == "70.00% step_50 (inlined) steps.h:51 STEP(50)"
    assert "..." in lines and "# 3.00% is in parts not shown; --all shows them." in lines
    assert numbers(annotate(hot, "huge", "--percent-limit", "50")) == list(range(48, 55))


def test_all_shows_the_whole_function(hot: Sandbox) -> None:
    lines = annotate(hot, "huge", "--all")
    assert numbers(lines) == list(range(1, 201))
    assert "0.10% 91 step_90();" in lines and not any("not shown" in line for line in lines)


def test_an_inlined_function_can_be_the_subject(hot: Sandbox) -> None:
    assert "100.00% 151 STEP(150)" in annotate(hot, "step_150")
    lines = annotate(hot, "step_150", "--disassemble", "--all")
    assert "# Inlined into huge" in lines
    assert len([line for line in lines if re.search(r"[0-9a-f]{6}: ", line)]) == 3


def test_instructions_come_under_their_lines(hot: Sandbox) -> None:
    lines = annotate(hot, "huge", "--disassemble")
    at = lines.index("70.00% 51 step_50();")
    assert [re.sub(r"[0-9a-f]{6}: ", "", line) for line in lines[at + 1 : at + 5]] == [
        "70.00% step_50 (inlined) steps.h:51 STEP(50)",
        "addq $1, %rax",
        "70.00% xorq %rax, %rdx",
        "addq %rdx, %rcx",
    ]
    assert len(lines) < 60 and len(annotate(hot, "huge", "--disassemble", "--all")) > 1000
    assert any(
        re.search(r"callq .* <huge>", line) for line in annotate(hot, "main", "--disassemble")
    )


@pytest.mark.full
def test_aarch64_instructions_are_objdumps_on_any_host(box: Sandbox) -> None:
    binary = box.compile("inlines.c", "arm", "-no-pie", compiler="aarch64-linux-gnu-gcc")
    program, data = Program(box, binary), PerfData(arch="aarch64")
    program.map(data, 7)
    program.sample(data, ["main"])
    data.write(box.folder / "perf.data")
    ours = "\n".join(annotate(box, "main", "--disassemble", "--all"))
    theirs = box.run("aarch64-linux-gnu-objdump", "--disassemble=main", binary).stdout
    addresses = re.findall(r"^ +(\w+):\t", theirs, re.MULTILINE)
    assert re.findall(r"\b([0-9a-f]{6}): ", ours) == addresses and "(unknown)" not in ours
    assert f"100.00% {addresses[1]}: " in ours
    branches = re.findall(r"(\w+):\t\w+ \t(?:bl?|b\.\w+|cbn?z|tbn?z)\t.*<(.*)>", theirs)
    assert any("@plt" in target for _, target in branches)
    for address, target in branches:
        assert re.search(rf"{address}: .* <{re.escape(target.removeprefix('main'))}>", ours)


def test_sources_as_people_save_them(hot: Sandbox) -> None:
    clean = annotate(hot, "huge", "--all")
    source = hot.folder / "huge.c"
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert annotate(hot, "huge", "--all") == clean


def test_a_changed_or_missing_source_is_said(hot: Sandbox) -> None:
    source = hot.folder / "huge.c"
    later = source.stat().st_mtime + 100
    os.utime(source, (later, later))
    assert "huge.c has changed since" in hot.run("dbgreport", "--annotate", "huge").stderr
    source.unlink()
    os.mkfifo(source)
    result = hot.run("dbgreport", "--annotate", "huge")
    assert "huge.c is not on this machine" in result.stderr
    assert re.search(r"70.00% +51\n", result.stdout)


def test_without_the_executable_the_lines_remain(hot: Sandbox) -> None:
    binary = hot.folder / "huge"
    folder = hot.cache / "buildid" / hot.build_id(binary)
    folder.mkdir(parents=True)
    hot.split_debug(binary).rename(folder / "debuginfo")
    binary.unlink()
    result = hot.run("dbgreport", "--annotate", "huge", "--disassemble")
    assert "cannot disassemble" in result.stderr and "step_50();" in result.stdout


def test_nested_inlines_of_a_real_program(box: Sandbox, needs_perf: None) -> None:
    box.record(box.compile("inlines.c", "app"), 50)
    listing = box.run("dbgreport", "--annotate", "churn").stdout
    assert re.search(r"sink = stir\(i\);\n.*% +stir \(inlined\) .*\n.*% +mix \(inlined\) ", listing)

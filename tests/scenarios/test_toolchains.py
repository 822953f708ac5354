"""Frames against perf's, and inlines against llvm-symbolizer's, for code built in many ways.

With `pytest -rP`, each test shows its agreement figures.
"""

import shutil
from pathlib import Path

import pytest

from support import frames, workloads
from support.sandbox import Sandbox

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("needs_perf")]
LLVM = "llvm-addr2line-19"


def compare_with_peers(box: Sandbox, recording: Path) -> list[frames.Json]:
    samples = frames.report_samples(box, "--no-demangle", recording)
    ours = frames.our_stacks(samples)
    completed = sum(map(frames.is_complete, ours.values()))
    print(f"complete stacks: {completed} of {len(ours)}")
    theirs = []
    for perf in "perf", "perf-trixie", "perf-sid":
        if not shutil.which(perf, path=box.env["PATH"]):
            print(f"{perf}: skipped, as it is not installed")
            continue
        theirs.append(frames.perf_stacks(box, perf, recording))
        print(f"{perf}: {frames.compare_stacks(ours, theirs[-1])}")
        assert completed >= sum(map(frames.is_complete, theirs[-1].values()))
    stacks = frames.compare_stacks(ours, *theirs)
    print(f"some perf: {stacks}", *stacks.differences, sep="\n")
    if stacks.compared:  # No perf unwinds a static program from lld, nor do older ones Go.
        stacks.check()
    inlines = frames.compare_inlines(box, samples, LLVM)
    print(f"llvm-symbolizer: {inlines}")
    inlines.check()
    assert completed > len(ours) / 10
    return samples


def compare_all_over(box: Sandbox, program: Path, twin: Path) -> dict[int, list[frames.Position]]:
    """Samples reach only the hot code. LLVM reads `twin`."""
    text = frames.text_addresses(box, program)
    addresses = text[:: len(text) // 4000 + 1]
    ours = frames.addr2line_positions(box, "dbgaddr2line", program, addresses)
    theirs = frames.addr2line_positions(box, LLVM, twin, addresses)
    agreement = frames.compare_positions(ours, theirs, frames.Agreement())
    print(f"llvm-symbolizer, all over: {agreement}")
    agreement.check()
    assert any(len(chain) > 2 for chain in ours.values())
    return ours


@pytest.mark.parametrize(
    "command",
    [
        "g++ -gdwarf-5 -fuse-ld=bfd",
        "g++ -gdwarf-4 -fuse-ld=gold -no-pie -ffunction-sections -Wl,--gc-sections",
        "g++ -gdwarf-2 -fuse-ld=lld -static -Wl,--build-id=fast",
        "g++ -gdwarf-3 -fuse-ld=mold -O3 -Wl,--build-id=md5 -gz",
        "g++ -flto -Wl,--compress-debug-sections=zstd",
        "g++ -gdwarf-5 -gsplit-dwarf -static-pie",
        "g++ -gdwarf-4 -fdebug-types-section -fcf-protection -Wl,-z,ibtplt,-z,now",
        "clang++ -gdwarf-5 -fuse-ld=lld -flto=thin -Wl,--build-id=none",
        "clang++ -gdwarf-4 -gdwarf-aranges -fuse-ld=gold -gsplit-dwarf",
        "clang++ -gdwarf-5 -fuse-ld=mold -no-pie",
        "clang++ -gdwarf-2 -fuse-ld=bfd -fno-plt",
    ],
)
def test_compilers_and_linkers(box: Sandbox, command: str) -> None:
    compiler, *flags = command.split()
    program = box.compile("templates.cc", "program", *flags, compiler=compiler)
    samples = compare_with_peers(box, box.record(program, 10, options=workloads.DWARF))
    assert any(frame["inlined"] for frame in frames.frames_in(samples, program))
    compare_all_over(box, program, program)


def test_dwz(box: Sandbox) -> None:
    program = box.compile("templates.cc", "program")
    original = Path(shutil.copy(program, box.folder / "original"))
    shutil.copy(program, box.folder / "sibling")
    box.run("dwz", "-m", "common.dwz", "-M", box.folder / "common.dwz", "program", "sibling")
    # LLVM cannot read the alternate file, but the program without one has the same code.
    ours = compare_all_over(box, program, original)

    # elfutils can, but loses the callers of a function whose description has moved there.
    theirs = frames.addr2line_positions(box, "eu-addr2line", program, list(ours)[::8])
    whole = {address: ours[address] for address, chain in theirs.items() if len(chain) > 1}
    agreement = frames.compare_positions(whole, theirs, frames.Agreement())
    print(f"eu-addr2line, where it finds inlined calls: {agreement}")
    agreement.check()


@pytest.mark.parametrize(
    "workload, name",
    [
        (workloads.PYTHON, "_PyEval_EvalFrameDefault"),
        (workloads.JVM, "CompileBroker::compiler_thread_loop"),
        (workloads.RUST, "words::round"),
        (workloads.OCAML, "Words.round_"),
        (workloads.GO, "main.round"),
    ],
    ids=lambda value: value.name if isinstance(value, workloads.Workload) else "",
)
def test_languages(box: Sandbox, workload: workloads.Workload, name: str) -> None:
    recording = workload.record(box, 0.1)
    compare_with_peers(box, recording)
    assert f";{name}" in box.run("dbgreport", "--format", "folded", recording).stdout


def test_a_second_recording_of_the_jvm_needs_only_the_indexes(box: Sandbox) -> None:
    # With --all, since the second may touch a library that the first only mapped.
    box.run("dbgprefetch", "--offline", "--all", "--no-perf-cache", workloads.JVM.record(box, 0.1))
    second = workloads.JVM.record(box, 0.05)
    assert "sections_inflated: 0" in box.run("dbgreport", "--stats", second).stdout
    assert "(inlined)" in box.run("dbgreport", second).stdout
    assert (
        "sections_inflated: 0"
        not in box.run("dbgreport", "--stats", "--cache", "empty", second).stdout
    )

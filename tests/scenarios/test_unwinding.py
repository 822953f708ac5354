"""Stacks that need more than the common unwinding rules."""

import os
import platform
import re
import struct
from pathlib import Path
from subprocess import PIPE

import pytest

from support import frames, perf_writer
from support.perf_writer import Event, PerfData
from support.sandbox import Sandbox

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


def record(box: Sandbox, way: str, *flags: str) -> list[frames.Json]:
    box.record(box.compile("unwinding.c", "program", *flags), way)
    return frames.report_samples(box)


@on_x86_64
@pytest.mark.threaded
@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize(
    "way, flags, callers",
    [
        ("signal", [], r"handler __restore_rt \w*kill interrupted main"),
        ("realigned", [], "realigned main"),
        ("realigned", ["-fno-asynchronous-unwind-tables"], "realigned main"),
    ],
)
def test_unwinds_to_the_start(box: Sandbox, way: str, flags: list[str], callers: str) -> None:
    for stack in frames.stacks_in(record(box, way, "-fno-ipa-cp", *flags), "spin"):
        assert re.fullmatch(f"spin {callers} .* _start", " ".join(map(str, stack)))


@on_x86_64
@pytest.mark.usefixtures("needs_perf")
def test_a_frame_pointer_chain_names_the_signal_trampoline(box: Sandbox) -> None:
    box.record(box.compile("unwinding.c", "program", "-O0"), "signal", options="-F 999 -g")
    stacks = frames.stacks_in(frames.report_samples(box), "spin")
    assert ("spin", "handler", "__restore_rt") in {tuple(stack[:3]) for stack in stacks}


@on_x86_64
@pytest.mark.usefixtures("needs_perf")
def test_crosses_jit_code_by_its_frame_pointer(box: Sandbox) -> None:
    samples = record(box, "jit")
    jit_map = Path(f"/tmp/perf-{samples[-1]['pid']}.map")
    jit_map.unlink()
    for stack in frames.stacks_in(samples, "spin"):
        assert stack[1:4] == ["made at run time", "jit", "main"] and stack[-1] == "_start"
    assert frames.stacks_in(frames.report_samples(box), "spin")[0][1:3] == [None, "jit"]


@on_x86_64
@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make namespaces")
def test_names_the_jit_code_of_a_running_container(box: Sandbox) -> None:
    box.compile("unwinding.c", "program")
    inside = "mount -t tmpfs none /tmp && echo && read -r go && exec ./program stay jit"
    command = ("unshare", "--mount", "--pid", "--kill-child", "sh", "-c", inside)
    with box.start(*command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as container:
        assert container.stdin and container.stdout and container.stdout.readline()
        pid = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().strip()
        wake = f"echo >/proc/{pid}/fd/0; read -r done </proc/{pid}/fd/1"
        box.record("sh", "-c", wake, options=f"--call-graph dwarf -p {pid}")
        assert frames.stacks_in(frames.report_samples(box), "spin")[0][1] == "made at run time"


@on_x86_64
@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("options", ["", "-B"], ids=["with ids", "without"])
def test_unwinds_out_of_the_vdso_and_the_plt(box: Sandbox, options: str) -> None:
    program = box.compile("unwinding.c", "program")
    box.record(program, "time", options=f"-F 10000 --call-graph dwarf {options}")
    inside = [s for s in frames.report_samples(box) if s["frames"][0]["object"] == "[vdso]"]
    assert inside and all(frames.names(s)[-1] == "_start" for s in inside)
    assert all("ask_the_time" in frames.names(s) for s in inside)


@on_x86_64
@pytest.mark.usefixtures("needs_perf")
def test_cut_stacks_are_marked_and_the_suggested_size_holds_them(box: Sandbox) -> None:
    samples = [s for s in record(box, "deep") if frames.names(s)[0] == "spin"]
    assert samples and all(sample["truncated"] for sample in samples)
    advice = re.search(r"--call-graph dwarf,\d+", box.run("dbgreport").stderr)
    assert advice
    box.record("./program", "deep", options=f"-F 500 {advice[0]}")
    again = frames.report_samples(box)
    assert all(stack.count("deep") == 21 for stack in frames.stacks_in(again, "spin"))
    assert not any(sample["truncated"] for sample in again if frames.names(sample)[0] == "spin")


def aarch64_recording(box: Sandbox, sample_type: int, registers: int) -> tuple[PerfData, Path]:
    flags = ("-static", "-mbranch-protection=standard", "-fno-ipa-cp", "-fno-ipa-sra")
    program = box.compile("inlines.c", "arm", *flags, compiler="aarch64-linux-gnu-gcc")
    data = PerfData(Event(sample_type, registers=registers), arch="aarch64")
    data.mmap(7, 0x400000, 1 << 20, str(program), build_id=box.build_id(program))
    return data, program


def state_under_emulation(box: Sandbox, program: Path) -> tuple[list[int], bytes]:
    """x0 to x30, sp and pc, and the stack, of the real program stopped within churn()."""
    with box.start("qemu-aarch64", "-g", "gdb.socket", program) as emulator:
        script = [
            "shell while [ ! -S gdb.socket ]; do sleep 0.05; done",
            "target remote gdb.socket",
            "break churn",
            "continue",
            "stepi 40",
            "dump memory stack $sp $sp+1024",
            "info registers",
            "kill",
        ]
        commands = [word for line in script for word in ("-ex", line)]
        try:
            listing = box.run("gdb-multiarch", "-nx", "-batch", *commands, program).stdout
        finally:
            emulator.kill()
    values = re.findall(r"^(?:x\d+|sp|pc) +(0x\w+)", listing, re.MULTILINE)
    return [int(value, 16) for value in values], (box.folder / "stack").read_bytes()


@pytest.mark.full
def test_unwinds_aarch64_from_any_host(box: Sandbox) -> None:
    data, program = aarch64_recording(box, perf_writer.DWARF, perf_writer.ARM64_REGISTERS)
    registers, stack = state_under_emulation(box, program)
    data.sample(7, registers[32], registers=registers, stack=stack)
    data.write(box.folder / "perf.data")
    names = frames.names(frames.report_samples(box)[0])
    assert names[:5] == ["mix", "stir", "churn", "work", "main"] and names[-1] == "_start"


@pytest.mark.full
def test_an_aarch64_leaf_gets_its_caller_from_the_link_register(box: Sandbox) -> None:
    sample_type = perf_writer.FRAME_POINTERS | perf_writer.REGS_USER
    data, program = aarch64_recording(box, sample_type, 1 << 30)
    registers, stack = state_under_emulation(box, program)
    (into_main,) = struct.unpack_from("<Q", stack, registers[29] - registers[31] + 8)
    chain = [registers[32], into_main % 2**48]
    data.sample(7, chain[0], user=chain, registers=[registers[30]])
    data.write(box.folder / "perf.data")
    assert frames.names(frames.report_samples(box)[0]) == ["mix", "stir", "churn", "work", "main"]

"""The kernel, its modules and BPF programs."""

import os
import platform
from pathlib import Path
from typing import Optional

import pytest

from support import frames
from support.perf_writer import KERNEL_START, PerfData
from support.sandbox import Argument, Sandbox

SLIDE = 0x1E000000
MODULE_START = 0xFFFFFFFFC0400000
KERNEL_ID = "ab" * 20


def report(box: Sandbox, data: PerfData, *options: Argument) -> list[list[Optional[str]]]:
    data.write(box.folder / "perf.data")
    return [frames.names(sample) for sample in frames.report_samples(box, *options)]


def write_kallsyms(path: Path, text_start: int, module_start: int = MODULE_START) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"{text_start:016x} T _text\n{text_start + 0x100:016x} t do_work\n"
        f"{text_start + 0x200:016x} T _etext\n{module_start:016x} t mod_work\t[my_mod]\n"
    )
    return path


def foreign_recording(text_start: int = KERNEL_START + SLIDE) -> PerfData:
    data = PerfData()
    data.kernel(text_start, build_id=KERNEL_ID)
    data.module(MODULE_START, 0x2000, "/lib/modules/6.1/my-mod.ko.xz")
    data.sample(7, KERNEL_START + SLIDE + 0x180)
    data.sample(7, MODULE_START + 0x10)
    return data


def test_another_kernel_is_not_named_from_this_one(box: Sandbox) -> None:
    assert report(box, foreign_recording()) == [[None], [None]]
    assert "another kernel" in box.run("dbgreport").stderr


def test_the_recordings_own_kallsyms_names_the_kernel_and_modules(box: Sandbox) -> None:
    perf_cache = box.folder / "their .debug"
    entry = perf_cache / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    write_kallsyms(entry / "kallsyms", KERNEL_START + SLIDE)
    assert report(box, foreign_recording(), "--buildid-dir", perf_cache) == [
        ["do_work"],
        ["mod_work"],
    ]


@pytest.mark.parametrize("text_start", [KERNEL_START, KERNEL_START + SLIDE], ids=["moved", "not"])
def test_another_boots_list_names_the_kernel_but_no_module(box: Sandbox, text_start: int) -> None:
    kallsyms = write_kallsyms(box.folder / "kallsyms", text_start, MODULE_START - 0x1000)
    assert report(box, foreign_recording(), "--kallsyms", kallsyms) == [["do_work"], [None]]


def test_without_an_id_another_boot_of_this_host_is_not_named(box: Sandbox) -> None:
    data = PerfData(hostname=platform.node(), release=platform.release())
    data.kernel(KERNEL_START + 0x1000)  # KASLR moves a kernel by multiples of 2 MB.
    data.sample(7, KERNEL_START + 0x100000)
    assert report(box, data) == [[None]]


@pytest.mark.parametrize("order", [1, -1], ids=["kernel first", "module first"])
def test_the_running_kernels_list_names_it_and_its_modules(box: Sandbox, order: int) -> None:
    if box.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    data = PerfData(hostname=platform.node(), release=platform.release())
    data.kernel(KERNEL_START)
    data.module(MODULE_START, 0x2000, "/lib/modules/6.1/my-mod.ko")
    for address in [KERNEL_START + 0x180, MODULE_START + 0x10][::order]:
        data.sample(7, address)
    data.write(box.folder / "perf.data")
    write_kallsyms(box.folder / "kallsyms", KERNEL_START)
    script = "mount --bind kallsyms /proc/kallsyms; dbgreport --format folded"
    folded = box.run("unshare", "-rm", "sh", "-ec", script).stdout
    assert ";do_work" in folded and ";mod_work" in folded


def test_addresses_hidden_while_recording_get_the_remedy(box: Sandbox) -> None:
    data = PerfData()
    data.mmap(-1, KERNEL_START, 1 << 24, "[kernel.kallsyms]_text", 0, mode=1, time=0)
    data.sample(7, KERNEL_START + 0x180)
    assert report(box, data, "--kallsyms", write_kallsyms(box.folder / "k", KERNEL_START)) == [
        [None]
    ]
    assert "kernel.kptr_restrict=0" in box.run("dbgreport").stderr


def inlined_offset(box: Sandbox, binary: Path, start: int) -> int:
    """An address in churn(), which starts at `start`, that binutils places in mix()."""
    places = frames.addr2line_positions(box, "addr2line", binary, range(start, start + 64))
    return next(address for address, chain in places.items() if chain[0][0] == "mix")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_vmlinux_gives_inlines_under_kaslr_if_its_id_is_right(box: Sandbox) -> None:
    layout = f"-Wl,-Ttext={KERNEL_START:#x},--defsym=_text={KERNEL_START:#x},--defsym=strtoul=main"
    flags = ("-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", "-Wl,-e,main", layout)
    vmlinux = box.compile("inlines.c", "vmlinux", *flags)
    address = inlined_offset(box, vmlinux, frames.symbol_addresses(box, vmlinux)["churn"])
    for build_id, names in (box.build_id(vmlinux), ["mix", "stir", "churn"]), (KERNEL_ID, [None]):
        data = PerfData()
        data.kernel(KERNEL_START + SLIDE, build_id=build_id)
        data.sample(7, address + SLIDE)
        assert report(box, data, "--vmlinux", vmlinux) == [names]


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_a_modules_dwarf_is_relocated(box: Sandbox, compression: str) -> None:
    part = box.compile("inlines.c", "part.o", "-c", "-fno-reorder-functions")
    box.run("ld", "-r", "--build-id", part, "-o", "my-mod.ko")
    module = box.folder / "my-mod.ko"
    offset = inlined_offset(box, module, frames.symbol_addresses(box, module)["churn"])
    box.run("objcopy", f"--compress-debug-sections={compression}", module)
    data = PerfData()
    data.kernel(build_id=KERNEL_ID)
    data.module(MODULE_START, 0x2000, str(module), box.build_id(module))
    data.sample(7, MODULE_START + offset)
    assert report(box, data) == [["mix", "stir", "churn"]]


def test_bpf_programs_have_the_name_of_their_time(box: Sandbox) -> None:
    data = PerfData()
    data.kernel(build_id=KERNEL_ID)
    for name in "bpf_prog_1_first", "bpf_prog_2_second":
        data.ksymbol(MODULE_START, 0x100, name)
        data.sample(7, MODULE_START + 0x10)
        data.ksymbol(MODULE_START, 0x100, name, removed=True)
    assert report(box, data) == [["bpf_prog_1_first"], ["bpf_prog_2_second"]]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to record the kernel")
@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("options", ["-g", "--call-graph dwarf -z"])
def test_kernel_frames_of_this_host_are_perfs(box: Sandbox, options: str) -> None:
    box.record("dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=20000", options=options)
    theirs = box.run("perf", "script", "-G", "-F", "ip,sym").stdout.splitlines()
    pairs = zip(frames.report_samples(box), (line.split() for line in theirs), strict=True)
    in_kernel = [(ours, name) for ours, (ip, name, *_) in pairs if int(ip, 16) >> 63]
    real = [(next(f for f in s["frames"] if not f["inlined"]), name) for s, name in in_kernel]
    assert real and all(frame["function"] == name for frame, name in real)

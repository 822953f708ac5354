"""dbgaddr2line, and through it the ways in which a file can hold its symbols."""

import re
from pathlib import Path
from subprocess import PIPE

import pytest

from support import frames
from support.sandbox import Sandbox


def hot_addresses(box: Sandbox, program: Path, function: str = "churn") -> list[str]:
    start = frames.symbol_addresses(box, program)[function]
    return [hex(start + offset) for offset in range(0, 60, 3)]


@pytest.mark.threaded
@pytest.mark.parametrize("options", ["-a", "-f", "-fi", "-afip", "-ip", "-fisC", "-p"])
def test_prints_what_gnu_addr2line_prints(box: Sandbox, options: str) -> None:
    program = box.compile("inlines.c", "program")
    queries = [*hot_addresses(box, program), "0", "ffffffff"]
    expected = box.run("addr2line", options, "-e", program, *queries).stdout
    assert box.run("dbgaddr2line", options, "-e", program, *queries).stdout == expected
    assert (
        box.run("dbgaddr2line", options, f"-e{program}", feed="\r\n".join(queries)).stdout
        == expected
    )


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_reads_compressed_sections(box: Sandbox, method: str) -> None:
    program = box.compile("inlines.c", "program")
    arguments = ("-fi", "-e", str(program), *hot_addresses(box, program))
    expected = box.run("addr2line", *arguments).stdout
    box.run("objcopy", f"--compress-debug-sections={method}", program)
    assert box.run("dbgaddr2line", *arguments).stdout == expected


def test_a_function_has_the_linkers_name_not_its_scopes(box: Sandbox) -> None:
    (box.folder / "scoped.cc").write_text('namespace n { extern "C" int f(int x) { return x; } }')
    box.run("g++", "-g", "-shared", "scoped.cc", "-o", "scoped.so")
    address = hex(frames.symbol_addresses(box, box.folder / "scoped.so")["f"])
    assert box.run("dbgaddr2line", "-f", "-e", "scoped.so", address).stdout.startswith("f\n")


def test_takes_offsets_into_a_section(box: Sandbox) -> None:
    box.compile("inlines.c", "part.o", "-c")
    arguments = ("-fi", "-e", "part.o", "-j", ".text.startup", "0", "4", "4000")
    assert box.run("dbgaddr2line", *arguments).stdout == box.run("addr2line", *arguments).stdout


def test_answers_each_question_of_perfs_at_once(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    command = ("dbgaddr2line", "-e", program, "-a", "-i", "-f")
    with box.start(*command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as process:
        assert process.stdin and process.stdout
        process.stdin.write(",\n")
        assert [process.stdout.readline() for _ in range(3)] == [f"0x{0:016x}\n", "??\n", "??:0\n"]
        process.stdin.write(f"{frames.symbol_addresses(box, program)['main']:016x}\n,\n")
        assert [process.stdout.readline() for _ in range(6)][1::3] == ["main\n", "??\n"]
    assert process.returncode == 0


def test_finds_the_debug_file_and_its_alternate_by_id(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    arguments = ("-fi", "-e", str(program), *hot_addresses(box, program))
    expected = box.run("addr2line", *arguments).stdout
    box.compile("inlines.c", "sibling", "-Dwork=other")
    box.run("dwz", "-m", "common", "-M", "/nonexistent/common", "program", "sibling")
    for file in box.split_debug(program), box.folder / "common":
        entry = box.home / ".cache/debuginfod_client" / box.build_id(file)
        entry.mkdir(parents=True)
        file.rename(entry / "debuginfo")
    assert box.run("dbgaddr2line", *arguments).stdout == expected


def test_reads_a_dwz_file_that_has_only_strings(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-Dmix=a_name_worth_sharing")
    arguments = ("-fi", "-e", str(program), *hot_addresses(box, program))
    expected = box.run("addr2line", *arguments).stdout
    (box.folder / "sibling.c").write_text("float a_name_worth_sharing;")
    box.run("gcc", "-g", "-shared", "sibling.c", "-o", "sibling")
    box.run("dwz", "-m", "common", "program", "sibling")
    assert ".debug_info" not in box.run("readelf", "-S", "common").stdout
    assert box.run("dbgaddr2line", *arguments).stdout == expected


def test_copies_of_one_file_share_their_indexes(box: Sandbox) -> None:
    box.run("dbgaddr2line", "-e", box.compile("inlines.c", "program"), "0")
    before = {path: path.stat().st_ino for path in box.cache.glob("derived/*/*/*")}
    box.run("cp", "program", "copy")
    box.run("dbgaddr2line", "-e", "copy", "0")
    assert len(before) == 3 and all(path.stat().st_ino == before[path] for path in before)


def test_a_debug_file_alone_leaves_the_programs_indexes_be(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program")
    debug = box.split_debug(program)
    box.run("objcopy", f"--add-gnu-debuglink={debug}", program)
    box.run("dbgaddr2line", "-e", program, "0")
    before = {path: path.stat().st_ino for path in box.cache.glob("derived/*/*/*")}
    box.run("dbgaddr2line", "-e", debug, "0")
    assert len(before) == 3 and all(path.stat().st_ino == before[path] for path in before)


def test_reads_the_symbols_in_gnu_debugdata(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-g0")
    address = hot_addresses(box, program)[1]
    box.run("xz", box.split_debug(program))
    box.run("objcopy", "--add-section", ".gnu_debugdata=program.dbg.xz", program)
    assert box.run("dbgaddr2line", "-f", "-e", program, address).stdout == "churn\n??:?\n"


def test_missing_dwo_files_are_noted_and_used_once_they_are_back(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-gsplit-dwarf")
    arguments = ("dbgaddr2line", "-fi", "-e", str(program), *hot_addresses(box, program))
    dwo = next(box.folder.glob("*.dwo"))
    dwo.rename(box.folder / "aside")
    box.run("mkfifo", dwo)
    without = box.run(*arguments)
    assert "mix" not in without.stdout and "churn" in without.stdout and ".dwo" in without.stderr
    (box.folder / "aside").rename(dwo)
    assert "mix" in box.run(*arguments).stdout


@pytest.mark.parametrize(
    "command",
    [
        "gcc",
        "gcc -fcf-protection -Wl,-z,ibtplt",
        "gcc -fuse-ld=gold",
        pytest.param("gcc -fuse-ld=lld", marks=pytest.mark.full),
        pytest.param("gcc -fuse-ld=mold", marks=pytest.mark.full),
        pytest.param("aarch64-linux-gnu-gcc", marks=pytest.mark.full),
    ],
)
def test_names_plt_stubs(box: Sandbox, command: str) -> None:
    compiler, *flags = command.split()
    program = box.compile("inlines.c", "program", *flags, compiler=compiler)
    objdump = compiler.replace("gcc", "objdump")
    listing = box.run(objdump, "--disassemble=main", program).stdout
    (stub,) = re.findall(r"(?:call|bl)\s+(\w+) <(?!work)", listing)
    answer = box.run("dbgaddr2line", "-f", "-e", program, stub, hex(int(stub, 16) + 5)).stdout
    assert re.fullmatch(r"(\w*strtoul@plt\n\?\?:\?\n){2}", answer)
    # perf keeps its own name for what addr2line does not know, and demangles that one.
    assert (
        box.run("dbgaddr2line", "-f", "-e", program, feed=f"{stub}\n,\n").stdout == "??\n??:0\n" * 2
    )


def write_dwarf(box: Sandbox, dies: str) -> Path:
    """A library with one function, f, described by DIEs that use these abbreviations:
    2, a subprogram with children; 3, an inlined call with children; 4, a bare specification."""
    (box.folder / "odd.s").write_text(
        f"""
        .text; .globl f; .type f, @function; f: .zero 16; .size f, 16
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 0xb, 0, 0
        .byte 2, 0x2e, 1, 0x11, 1, 0x12, 0xb, 0x31, 0x13, 0, 0
        .byte 3, 0x1d, 1, 0x11, 1, 0x12, 0xb, 0x31, 0x13, 0, 0
        .byte 4, 0x2e, 0, 0x47, 0x13, 0, 0, 0
        .macro call_of kind; .byte \\kind; .quad .text; .byte 16; .long loop - unit; .endm
        .section .debug_info
        unit: .long end - unit - 4; .short 4; .long 0; .byte 8
        .byte 1; .quad .text; .byte 16
        loop: .byte 4; .long loop - unit
        {dies}
        end:
        """
    )
    box.run("gcc", "-shared", "-nostdlib", "odd.s", "-o", "odd.so")
    return box.folder / "odd.so"


@pytest.mark.parametrize("depth, frame_count", [(3, 4), (200_000, 1)])
def test_cyclic_and_very_deep_dwarf_ends(box: Sandbox, depth: int, frame_count: int) -> None:
    library = write_dwarf(box, f"call_of 2; .rept {depth}; call_of 3; .endr; .zero {depth} + 2")
    address = hex(frames.symbol_addresses(box, library)["f"])
    names = box.run("dbgaddr2line", "-fi", "-e", library, address).stdout.splitlines()[::2]
    assert names == ["??"] * (frame_count - 1) + ["f"]


def test_a_section_that_claims_to_be_huge_is_refused(box: Sandbox) -> None:
    program = box.compile("inlines.c", "program", "-gz")
    content = bytearray(program.read_bytes())
    size_field = frames.section_extent(box, program, ".debug_info")[8]
    content[size_field : size_field + 8] = (1 << 40).to_bytes(8, "little")
    program.write_bytes(content)
    result = box.run("dbgaddr2line", "-f", "-e", program, hot_addresses(box, program)[0])
    assert result.stdout.startswith("churn\n") and "16 GiB" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["-e", "missing"], 1, "No such file"),
        (["-e", "/etc/passwd"], 1, "not a whole ELF file"),
        (["-e", "/bin/true", "-j", ".nope"], 1, "no section .nope"),
        (["-x"], 2, "-x is not a supported option"),
    ],
)
def test_bad_input_gets_one_message(
    box: Sandbox, arguments: list[str], status: int, message: str
) -> None:
    assert message in box.run("dbgaddr2line", *arguments, "0", status=status).stderr

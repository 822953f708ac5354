"""Real programs to record, for the differential tests and the benchmark."""

import os
import pwd
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.sandbox import PROGRAMS, ROOT, Argument, Sandbox

DWARF = "-F 4000 --call-graph dwarf"
# Builds a program if need be, and gives its command for a share of the usual amount of work.
Command = Callable[[Sandbox, float], list[Argument]]


@dataclass(frozen=True)
class Workload:
    name: str
    needs: str  # a program
    command: Command
    options: str = DWARF

    def record(self, box: Sandbox, share: float = 1) -> Path:
        output = f"{self.name.replace(' ', '-')}-{share:g}.data"
        return box.record(*self.command(box, share), options=self.options, output=output)


def built(box: Sandbox, output: str, source: str, *compiler: Argument) -> Path:
    if not (box.folder / output).exists():
        shutil.copy(PROGRAMS / source, box.folder)
        # A rustc from rustup keeps its toolchains in the real home.
        rustup = os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")
        box.run(*compiler, "-o", output, source, env={"RUSTUP_HOME": rustup})
    return box.folder / output


def python(box: Sandbox, share: float) -> list[Argument]:
    step = max(1, round(1 / share))
    return [
        "/usr/bin/python3.11",
        PROGRAMS / "parse_library.py",
        step,
        step - 1,
        max(1, int(share)),
    ]


def java(box: Sandbox, share: float) -> list[Argument]:
    return ["java", PROGRAMS / "Words.java", int(120 * share)]


def cxx(box: Sandbox, share: float) -> list[Argument]:
    return [built(box, "cxx", "templates.cc", "g++", "-O2", "-g", "-pthread"), int(140 * share)]


def cxx_frame_pointers(box: Sandbox, share: float) -> list[Argument]:
    compiler = "g++ -O2 -g -pthread -fno-omit-frame-pointer".split()
    return [built(box, "cxx-fp", "templates.cc", *compiler), int(860 * share)]


def parallel_build(box: Sandbox, share: float) -> list[Argument]:
    sources = sorted(ROOT.glob("symbols/*.c"))
    objects = [f"{box.folder}/build/obj/symbols/{source.stem}.o" for source in sources]
    shutil.rmtree(box.folder / "build", ignore_errors=True)
    make: list[Argument] = ["make", "-j4", "-C", ROOT, f"BUILD={box.folder}/build"]
    return [*make, *objects[: max(1, int(len(objects) * share))]]


def rust(box: Sandbox, share: float) -> list[Argument]:
    return [built(box, "rust", "words.rs", "rustc", "-O", "-g"), int(300 * share)]


def ocaml(box: Sandbox, share: float) -> list[Argument]:
    return [built(box, "ocaml", "words.ml", "ocamlopt", "-g"), int(300 * share)]


def go(box: Sandbox, share: float) -> list[Argument]:
    compiler = ("go", "build", "-ldflags", "-B 0x0123456789abcdef")
    return [built(box, "go-words", "words.go", *compiler), int(600 * share)]


PYTHON = Workload("python", "/usr/bin/python3.11", python)
JVM = Workload("JVM", "java", java)
CXX = Workload("C++", "g++", cxx)
FRAME_POINTERS = Workload("frame pointers", "g++", cxx_frame_pointers, "-F 25000 -g")
BUILD_SYSTEM_WIDE = Workload("system-wide build", "make", parallel_build, f"{DWARF} -a -z")
RUST = Workload("Rust", "rustc", rust)
OCAML = Workload("OCaml", "ocamlopt", ocaml)
GO = Workload("Go", "go", go)
TWO_GIGABYTES = Workload("2 GB", PYTHON.needs, lambda box, share: python(box, 20 * share))

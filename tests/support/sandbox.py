"""A private home, cache and environment in which scenarios and the benchmark run real programs."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DBGPROXY_TEST_BUILD", ROOT / "build"))
PROGRAMS = ROOT / "tests" / "programs"
# A status that no program uses, so that a sanitizer's report is never taken for a clean failure.
SANITIZER_STATUS = 99

# Recent kernels refuse an ordinary user's call graphs unless they leave out the kernel.
USER_ONLY = ["--user-callchains"] if os.geteuid() != 0 else []

Argument = Union[str, int, Path]


class Sandbox:
    """Nothing is inherited but PATH, so no default can lead to the user's caches or servers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.cache = self.home / ".cache" / "dbgproxy"
        self.home.mkdir(parents=True)
        self.env = {
            "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}:/usr/sbin",
            "HOME": str(self.home),
            "LC_ALL": "C.UTF-8",
            "DEBUGINFOD_URLS": "",
            "DBGPROXY_SYSCONFDIR": str(folder / "etc"),
            "G_SLICE": "always-malloc",
            **{f"{tool}SAN_OPTIONS": f"exitcode={SANITIZER_STATUS}" for tool in ("A", "UB", "T")},
        }

    def start(
        self, *command: Argument, env: Optional[Mapping[str, str]] = None, **options: Any
    ) -> "subprocess.Popen[Any]":
        """Starts a program in the sandbox's folder. The options are Popen's."""
        options.setdefault("cwd", self.folder)
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.Popen(
            [str(word) for word in command], env={**self.env, **(env or {})}, **options
        )

    def run(
        self,
        *command: Argument,
        status: Optional[int] = 0,
        env: Optional[Mapping[str, str]] = None,
        feed: Optional[str] = None,
        timeout: float = 300,
        **options: Any,
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a program to its end and checks its status, unless that is None."""
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        if feed is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*command, env=env, errors="surrogateescape", **options) as process:
            try:
                out, err = process.communicate(feed, timeout)
            finally:
                process.kill()
        code = process.returncode
        assert code != SANITIZER_STATUS and status in (None, code), f"{command}: {code}\n{err}"
        return subprocess.CompletedProcess(process.args, code, out, err)

    def compile(self, source: str, output: str, *flags: str, compiler: str = "") -> Path:
        """Builds a file of tests/programs, optimized and with DWARF unless the flags differ."""
        compiler = compiler or ("g++" if source.endswith(".cc") else "gcc")
        defaults = ("-O2", "-g", "-pthread", "-Wl,--build-id")
        self.run(compiler, *defaults, PROGRAMS / source, *flags, "-o", output)
        return self.folder / output

    def split_debug(self, binary: Path) -> Path:
        """Strips a binary, and returns its separate debug file."""
        debug = binary.with_name(binary.name + ".dbg")
        self.run("objcopy", "--only-keep-debug", binary, debug)
        self.run("strip", binary)
        return debug

    def build_id(self, binary: Path) -> str:
        found = re.search(r"Build ID: (\w+)", self.run("readelf", "-n", binary).stdout)
        assert found, f"{binary} has no build-id"
        return found[1]

    def can_record(self) -> bool:
        probe = "perf record -e cpu-clock -N -o probe.data true"
        return self.run("sh", "-c", probe, status=None).returncode == 0

    def record(
        self,
        *command: Argument,
        options: str = "--call-graph dwarf",
        output: str = "perf.data",
        perf: str = "perf",
    ) -> Path:
        """Records with the CPU clock, which virtual machines have too, leaving ~/.debug alone."""
        fixed = ("record", "-q", "-N", "-e", "cpu-clock", "-o", output, *USER_ONLY)
        self.run(perf, *fixed, *options.split(), "--", *command)
        return self.folder / output

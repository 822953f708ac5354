"""dbgreport on a terminal: the pager, colour, lines that fit, progress and --live."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import contextmanager, suppress
from typing import Any, Iterator

import pytest

from support.reports import program_of
from support.sandbox import Sandbox

COLUMNS, ROWS = 100, 12
MANGLED, TEMPLATE = "_ZN3app3boxINS_4pairIiiEEElsEi", "app::box<app::pair<int, int> >::operator<<"
LONG = "long_" + "n" * 200


@contextmanager
def on_terminal(box: Sandbox, *options: str, **env: str) -> Iterator[tuple[Any, int]]:
    """The running program, with its input on a pipe, and the terminal's other end."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
    env = {"TERM": "xterm", "PAGER": "", **env}
    with box.start("dbgreport", *options, env=env, **streams) as process:
        os.close(terminal)
        try:
            yield process, screen
        finally:
            os.close(screen)
            process.kill()


def read_until(screen: int, wanted: str = "\0") -> str:
    seen = b""
    # Reading fails once the program has ended.
    with suppress(OSError):
        while wanted.encode() not in seen:
            seen += os.read(screen, 65536)
    return seen.decode().replace("\r\n", "\n")


def shown(box: Sandbox, *options: str, status: int = 0, **env: str) -> str:
    with on_terminal(box, *options, **env) as (process, screen):
        text = read_until(screen)
        assert process.wait() == status, text
    # On a busy machine even this much work shows progress, which is erased.
    return text.rsplit("\r", 1)[-1].removeprefix("\x1b[K")


@pytest.fixture
def deep(box: Sandbox) -> Sandbox:
    program = program_of(box, ["main", "walk", "odd", "even", "ping", "pong", MANGLED, LONG])
    data = program.recording()
    for depth in range(1, 31):
        program.sample(data, ["main", *["walk"] * depth, MANGLED])
        program.sample(data, ["main", *["odd", "even"] * depth, LONG])
    program.sample(data, ["main", *["ping", "pong"] * 20])
    data.write(box.folder / "perf.data")
    return box


def test_lines_fit_and_recursion_folds(deep: Sandbox) -> None:
    text = shown(deep, "-S", "main", NO_COLOR="1")
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) == COLUMNS
    assert "--49.18%--walk (recursive)\n" in text and text.count("walk") == 1
    assert "[the 2 frames above, 19 more times]" in text
    assert "app::box<…>::operator<<\n" in text
    # However deep the graph goes, each frame starts on the screen.
    assert text.count("long_") == 30 and "[+" in text


def test_piped_output_is_complete_and_plain(deep: Sandbox) -> None:
    text = deep.run("dbgreport", "-S", "main", env={"TERM": "xterm", "PAGER": "false"}).stdout
    assert TEMPLATE in text and LONG in text and "\x1b" not in text and "…" not in text
    assert text.count("walk") == 30 and text.count("ping") == 20


def test_full_names_and_colour(deep: Sandbox) -> None:
    text = shown(deep, "--full-names", "-g", "none")
    assert TEMPLATE in text and LONG in text and "\x1b[31m   100.00%" in text


def test_the_pager_gets_the_report_and_may_quit_early(deep: Sandbox) -> None:
    assert shown(deep, PAGER='echo "$LESS"; cat > paged') == "-R FRX\n"
    assert "# Children" in (deep.folder / "paged").read_text()
    assert shown(deep, "--format", "json", PAGER="true") == ""
    assert "# Children" in shown(deep, "--no-pager", PAGER="true")
    assert "no sampled function matches 'x'" in shown(deep, "-S", "main,x", PAGER="true")


@pytest.mark.parametrize("name", ["pprof", "flamegraph"])
def test_files_are_not_sent_to_a_terminal(deep: Sandbox, name: str) -> None:
    assert "name a file with -o" in shown(deep, "--format", name, status=2)


def test_slow_work_shows_progress(box: Sandbox) -> None:
    data = program_of(box, ["main"]).recording()
    with on_terminal(box, "-") as (process, screen):
        process.stdin.write(data.as_pipe())
        process.stdin.flush()
        assert "Reading" in read_until(screen, "Reading")


def test_live_redraws_one_screen(box: Sandbox) -> None:
    functions = [f"function_{index}" for index in range(40)]
    program = program_of(box, functions)
    data = program.recording()
    for function in functions:
        program.sample(data, [function])
    data.finish_round()
    data.finish_round()
    with on_terminal(box, "--live", "-", "-g", "none") as (process, screen):
        process.stdin.write(data.as_pipe())
        process.stdin.flush()
        text = read_until(screen, "function_0")
        process.stdin.close()
        text += read_until(screen)
        assert process.wait() == 0
    screens = [part for part in text.split("\x1b[H\x1b[J") if "# Children" in part]
    assert len(screens) >= 2
    assert all(part.count("\n") == ROWS - 1 and re.search("function_0", part) for part in screens)

"""Numbered debug files, for filling a cache."""

import os
from pathlib import Path

from support.debug_files import debug_files


def build_id(number: int) -> str:
    return f"{number:08x}" + "ab" * 16


def debug_file(number: int, size: int = 0) -> bytes:
    return debug_files(build_id=build_id(number)).debug.ljust(size, b"\0")


def lay_out(folder: Path, numbers: range, size: int = 0) -> Path:
    """Writes the files as a cache or a static server has them."""
    for number in numbers:
        entry = f"{folder}/buildid/{build_id(number)}"
        os.makedirs(entry)
        with open(f"{entry}/debuginfo", "wb") as file:
            file.write(debug_file(number, size))
    return folder

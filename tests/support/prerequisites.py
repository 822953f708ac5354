"""Skipping a scenario, by name, for want of a program."""

from shutil import which

import pytest

from support.sandbox import Sandbox


def require(box: Sandbox, *programs: str) -> None:
    for program in programs:
        if not which(program, path=box.env["PATH"]):
            pytest.skip(f"{program} is not installed")

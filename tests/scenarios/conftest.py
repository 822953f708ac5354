"""Fixtures that all scenarios share."""

from pathlib import Path

import pytest

from support.sandbox import Sandbox


@pytest.fixture
def box(tmp_path: Path) -> Sandbox:
    return Sandbox(tmp_path)


@pytest.fixture(scope="session")
def needs_perf(tmp_path_factory: pytest.TempPathFactory) -> None:
    if not Sandbox(tmp_path_factory.mktemp("probe")).can_record():
        pytest.skip("perf record is not allowed: sudo sysctl kernel.perf_event_paranoid=1")

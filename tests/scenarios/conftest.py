"""Fixtures that all scenarios share."""

import signal
from pathlib import Path

import pytest

from support.sandbox import Sandbox

# A background job or nohup ignores these, and the programs under test would inherit that.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def box(tmp_path: Path) -> Sandbox:
    return Sandbox(tmp_path)


@pytest.fixture(scope="session")
def needs_perf(tmp_path_factory: pytest.TempPathFactory) -> None:
    if not Sandbox(tmp_path_factory.mktemp("probe")).can_record():
        pytest.skip("perf record is not allowed: sudo sysctl kernel.perf_event_paranoid=1")

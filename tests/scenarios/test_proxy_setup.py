"""`dbgproxy setup` against a stand-in for systemctl, the units, and socket activation."""

import socket
import subprocess
from http.client import HTTPConnection
from pathlib import Path

import pytest

from support.prerequisites import require
from support.sandbox import BUILD, ROOT, Sandbox
from support.upstream import write_config

PROXY = "http://127.0.0.1:8033"


def stand_in_for_systemctl(box: Sandbox, failing: str = "cat") -> Path:
    """Returns the file in which it notes its arguments."""
    program, calls = box.folder / "bin" / "systemctl", box.folder / "calls"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\necho "$*" >>{calls}\n[ "$2" != {failing} ]\n')
    program.chmod(0o755)
    box.env["PATH"] = f"{program.parent}:{box.env['PATH']}"
    return calls


def test_setup_keeps_every_server_and_can_be_undone(box: Sandbox) -> None:
    calls = stand_in_for_systemctl(box)
    mine = "max-size = 1G\nupstream = https://own.invalid\n"
    config, units = write_config(box, mine), box.home / ".config" / "systemd" / "user"
    urls = "https://a.invalid/ http://localhost:8033 https://own.invalid https://u:pw@b.invalid"
    done = box.run("dbgproxy", "setup", env={"DEBUGINFOD_URLS": urls})
    assert done.stdout == f"export DEBUGINFOD_URLS={PROXY}\n" and "pw" not in done.stderr
    saved = config.read_text()
    upstreams = [line.split()[-1] for line in saved.splitlines() if line.startswith("upstream")]
    assert upstreams == ["https://own.invalid", "https://a.invalid", "https://b.invalid"]
    assert "Basic dTpwdw==" in saved and config.stat().st_mode & 0o077 == 0
    assert "--user enable --now dbgproxy.socket" in calls.read_text()
    assert f'"{BUILD.resolve()}/bin/dbgproxy"' in (units / "dbgproxy.service").read_text()

    box.run("dbgproxy", "setup", env={"DEBUGINFOD_URLS": PROXY})
    assert config.read_text() == saved

    config.write_text(saved + "offline = no\n", newline="\r\n")
    done = box.run("dbgproxy", "setup", "--undo")
    assert done.stdout == "export DEBUGINFOD_URLS='https://a.invalid https://b.invalid'\n"
    assert config.read_text() == mine + "offline = no\n" and not list(units.iterdir())
    assert "--user disable --now dbgproxy.socket" in calls.read_text()


def test_setup_uses_installed_units_and_the_distributions_servers(box: Sandbox) -> None:
    stand_in_for_systemctl(box, failing="nothing")
    (box.folder / "debuginfod").mkdir()
    (box.folder / "debuginfod" / "a.urls").write_text("https://distribution.invalid\n")
    box.run("dbgproxy", "setup", env={"DEBUGINFOD_URLS": PROXY, "DBGPROXY_SYSCONFDIR": "."})
    config = box.home / ".config" / "dbgproxy" / "config"
    assert "upstream = https://distribution.invalid\n" in config.read_text()
    assert not (box.home / ".config" / "systemd").exists()
    box.run("dbgproxy", "setup", "--undo")
    assert not config.exists()

    (box.folder / "dbgproxy").mkdir()
    (box.folder / "dbgproxy" / "config").write_text("upstream = https://team.invalid\n")
    box.run("dbgproxy", "setup", env={"DBGPROXY_SYSCONFDIR": "."})
    assert not config.exists()


def test_setup_says_what_to_do_without_upstreams_or_systemd(box: Sandbox) -> None:
    stand_in_for_systemctl(box, failing="daemon-reload")
    assert "--upstream" in box.run("dbgproxy", "setup", status=1).stderr
    done = box.run("dbgproxy", "setup", "--upstream", "https://a.invalid", status=1)
    assert done.stdout == "" and "dbgproxy &" in done.stderr


def test_a_passed_socket_serves_across_restarts(box: Sandbox) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        script = f"LISTEN_PID=$$ LISTEN_FDS=1 exec dbgproxy --offline 3<&{fd}"
        for _ in range(2):
            connection = HTTPConnection("127.0.0.1", port, timeout=60)
            connection.request("GET", "/")
            with box.start("bash", "-c", script, pass_fds=[fd], stdout=subprocess.PIPE) as proxy:
                try:
                    assert connection.getresponse().read().startswith(b"dbgproxy")
                finally:
                    connection.close()
                    proxy.terminate()
                assert proxy.communicate()[0].decode() == f"http://127.0.0.1:{port}\n"
            assert proxy.returncode == 0


@pytest.mark.full
@pytest.mark.parametrize("kind", ["user", "system"])
def test_systemd_accepts_the_units(box: Sandbox, kind: str) -> None:
    require(box, "systemd-analyze")
    for template in (ROOT / "systemd" / kind).glob("*.in"):
        text = template.read_text().replace("@BINDIR@", str(BUILD / "bin"))
        (box.folder / template.stem).write_text(text)
    command = ("systemd-analyze", f"--{kind}", "--man=no", "verify")
    env = {"XDG_RUNTIME_DIR": str(box.folder)}
    assert box.run(*command, "./dbgproxy.socket", "./dbgproxy.service", env=env).stderr == ""
    if kind == "system":
        box.run("systemd-analyze", "security", "--offline=1", "--threshold=20", "dbgproxy.service")

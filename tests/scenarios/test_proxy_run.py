"""`dbgproxy run`: as a wrapper, around perf, and around test suites without a network."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import jit
from support.debug_files import debug_files, new_id
from support.prerequisites import require
from support.sandbox import BUILD, Sandbox
from support.upstream import Upstream, free_port

pytest_plugins = ["support.proxy_fixtures"]
OFFLINE = ("dbgproxy", "run", "--offline")
PERF_TESTS = Path("/usr/lib/perf-core/tests/shell")


def test_the_command_gets_a_proxy_and_a_client_cache_of_its_own(
    box: Sandbox, upstream: Upstream
) -> None:
    files, absent = debug_files(), new_id()
    upstream.add(files.id, "debuginfo", files.debug)
    script = f"""cp "$(debuginfod-find debuginfo {files.id})" copy
        debuginfod-find executable {absent}; debuginfod-find source {absent} '/src/../a b.c'
        cat; echo "$DEBUGINFOD_CACHE_PATH" """
    env = {"DEBUGINFOD_URLS": upstream.url, "http_proxy": f"http://127.0.0.1:{free_port()}"}
    done = box.run("dbgproxy", "run", "--misses", "m", "sh", "-c", script, env=env, feed="fed\n")
    fed, client_cache = done.stdout.splitlines()
    assert fed == "fed" and not Path(client_cache).exists()
    assert (box.folder / "copy").read_bytes() == files.debug
    assert not (box.home / ".cache" / "debuginfod_client").exists()
    assert done.stderr.endswith("3 lookups: 0 cached, 1 fetched, 2 absent, 0 JIT, 0 failed\n")
    assert (box.folder / "m").read_text() == f"{absent} executable\n{absent} source /a b.c\n"

    upstream.add(absent, "source", b"int x;\n", "/a b.c")
    box.run("dbgprefetch", "--cache", "elsewhere", "--upstream", upstream.url, "--ids", "m")
    assert len(list(box.folder.glob(f"elsewhere/buildid/{absent}/source-*"))) == 1


def test_exit_statuses(box: Sandbox) -> None:
    (box.folder / "plain").touch()
    for status, *words in [
        (7, "--", "sh", "-c", "exit 7"),
        (-signal.SIGUSR1, "--", "sh", "-c", "kill -USR1 $$"),
        (125, "--what", "--", "true"),
        (125, "--misses", "no/such/folder", "--", "true"),
        (125, "--"),
        (126, "--", "./plain"),
        (127, "--", "./no-such-command"),
    ]:
        assert isinstance(status, int)
        done = box.run(*OFFLINE, *map(str, words), status=status)
        assert done.stdout == "" and len(done.stderr.splitlines()) == 1


def test_signals_reach_the_command(box: Sandbox) -> None:
    script = "trap 'exit 3' TERM; echo ready; while sleep 0.05; do :; done"
    with box.start(*OFFLINE, "sh", "-c", script, stdout=subprocess.PIPE) as run:
        assert run.stdout and run.stdout.readline() == b"ready\n"
        run.terminate()
        assert run.wait(60) == 3


def test_the_command_inherits_nothing_else(box: Sandbox) -> None:
    for command in (
        ("grep", "^Sig[BI]", "/proc/self/status"),
        ("sh", "-c", "ulimit -n; ls /proc/$$/fd; command -v addr2line; echo $PERF_CONFIG"),
    ):
        assert box.run(*OFFLINE, *command).stdout == box.run(*command).stdout
        assert box.run("nohup", *OFFLINE, *command).stdout == box.run("nohup", *command).stdout
    found = box.run(*OFFLINE, "--addr2line", "sh", "-c", "realpath $(command -v addr2line)").stdout
    assert Path(found.strip()) == (BUILD / "bin" / "dbgaddr2line").resolve()


def without_network(box: Sandbox, *command: str) -> "subprocess.CompletedProcess[str]":
    isolate = ("unshare", "-n" if os.geteuid() == 0 else "-rn")
    return box.run(*isolate, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command)


def count_lookups(errors: str) -> int:
    counts = re.search(r"dbgproxy: (\d+) lookups?: .* 0 failed\n$", errors)
    assert counts, errors
    return int(counts[1])


@pytest.mark.full
@pytest.mark.usefixtures("needs_perf")
def test_perf_inject_gives_the_same_offline(box: Sandbox) -> None:
    require(box, "node", jit.PERF)
    jit.record_node(box, 100)
    show = (jit.PERF, "script", "-i", "injected.data", "-F", "ip,sym,dso")
    without_network(box, *jit.INJECT)
    expected = box.run(*show).stdout
    jit.forget_injection(box)
    assert count_lookups(without_network(box, *OFFLINE, *jit.INJECT).stderr) > 1000
    assert "jitted-" in expected and box.run(*show).stdout == expected


@pytest.mark.full
@pytest.mark.usefixtures("needs_perf")
def test_perfs_own_tests_pass_offline(box: Sandbox) -> None:
    """Each must end with status 0 both ways, so one that skips, with 2, is no pass."""
    require(box, jit.PERF, "cc")
    if not PERF_TESTS.exists():
        pytest.skip("perf's shell tests are not installed")
    (box.folder / "bin").mkdir()
    (box.folder / "bin" / "perf").symlink_to(shutil.which(jit.PERF, path=box.env["PATH"]) or "")
    box.env["PATH"] = f"{box.folder}/bin:{box.env['PATH']}"
    lookups = 0
    for name in ("buildid.sh", "pipe_test.sh", "record+zstd_comp_decomp.sh"):
        without_network(box, "bash", str(PERF_TESTS / name))
        shutil.rmtree(box.home / ".debug", ignore_errors=True)
        done = without_network(box, *OFFLINE, "bash", str(PERF_TESTS / name))
        lookups += count_lookups(done.stderr)
    assert lookups > 0

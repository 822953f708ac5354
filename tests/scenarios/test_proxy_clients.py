"""Real clients in front of the proxy, and the real elfutils server behind it."""

import re
import shutil
from pathlib import Path
from typing import Callable

import pytest

from support import jit
from support.debug_files import debug_files, new_id
from support.prerequisites import require
from support.sandbox import PROGRAMS, Sandbox
from support.servers import elfutils_server
from support.upstream import SIGN_IN_PAGE, Proxy, Reply, Upstream, artifact_path, free_port

pytest_plugins = ["support.proxy_fixtures"]
GDB = ("gdb", "-batch", "-nx", "-iex", "set debuginfod enabled on")


def test_every_kind_of_file_from_elfutils_to_its_client_and_gdb(box: Sandbox) -> None:
    source = box.folder / "a folder+%é" / "app.c"
    source.parent.mkdir()
    shutil.copy(PROGRAMS / "inlines.c", source)
    served = box.folder / "served"
    served.mkdir()
    binary = box.compile(str(source.parent / ".." / source.parent.name / "app.c"), "served/app")
    debug, build_id = box.split_debug(binary), box.build_id(binary)
    shutil.copy(binary, box.folder)
    box.run("objcopy", "--dump-section=.debug_line=section", debug, "unused")
    wanted = {
        ("debuginfo", build_id): debug.read_bytes(),
        ("executable", build_id): binary.read_bytes(),
        ("source", build_id, str(source)): source.read_bytes(),
        ("section", build_id, ".debug_line"): (box.folder / "section").read_bytes(),
    }

    def ask_for_all(proxy: Proxy) -> None:
        for words, content in wanted.items():
            env = {**proxy.env, "DEBUGINFOD_CACHE_PATH": str(box.folder / new_id())}
            found = box.run("debuginfod-find", *words, env=env).stdout.strip()
            assert Path(found).read_bytes() == content

    with elfutils_server(box, served) as url, Proxy(box, "--upstream", url) as proxy:
        ask_for_all(proxy)
        assert proxy.get(artifact_path(build_id)).headers["X-DEBUGINFOD-FILE"].endswith(debug.name)
        assert proxy.get(artifact_path(new_id())).status == 404
    shutil.rmtree(served)
    source.unlink()
    with Proxy(box, "--offline") as proxy:
        ask_for_all(proxy)
        assert "sink = stir(i);" in box.run(*GDB, "-ex", "list churn", "app", env=proxy.env).stdout


def test_a_loop_through_elfutils_ends(box: Sandbox) -> None:
    address = f"127.0.0.1:{free_port()}"
    with elfutils_server(box, urls=f"http://{address}") as url:
        with Proxy(box, "--upstream", url, listen=address) as proxy:
            assert proxy.get(artifact_path(new_id())).status == 404
            assert proxy.status()["answers"]["absent"] == 2


def test_a_client_with_the_token_is_served_and_one_without_keeps_no_miss(
    box: Sandbox, upstream: Upstream
) -> None:
    files = debug_files()
    upstream.add(files.id, "debuginfo", files.debug)
    (box.folder / "headers").write_text("Authorization: Bearer sesame\n")
    with Proxy(box, "--upstream", upstream.url, env={"DBGPROXY_TOKEN": "sesame"}) as proxy:
        command = ("debuginfod-find", "debuginfo", files.id)
        box.run(*command, env=proxy.env, status=1)
        box.run(*command, env={**proxy.env, "DEBUGINFOD_HEADERS_FILE": "headers"})


def gdb_finds(box: Sandbox, _debug: Path) -> bool:
    return "lost_block.c" in box.run(*GDB, "-ex", "info line main", "./app", status=None).stdout


def llvm_finds(box: Sandbox, debug: Path) -> bool:
    command = ("llvm-debuginfod-find-19", "--debuginfo", box.build_id(debug))
    found = box.run(*command, status=None).stdout.strip()
    assert not found or Path(found).read_bytes() == debug.read_bytes()
    return bool(found)


def valgrind_finds(box: Sandbox, _debug: Path) -> bool:
    return "main (lost_block.c:8)" in box.run("valgrind", "--leak-check=full", "./app").stderr


def perf_finds(box: Sandbox, debug: Path) -> bool:
    shutil.rmtree(box.home / ".debug", ignore_errors=True)
    urls = box.env["DEBUGINFOD_URLS"]
    box.run(jit.PERF, "buildid-cache", f"--debuginfod={urls}", "-a", "app")
    found = [file.read_bytes() for file in (box.home / ".debug").rglob("debug")]
    assert set(found) <= {debug.read_bytes()}
    return bool(found)


@pytest.mark.parametrize(
    "program, finds",
    [
        ("gdb", gdb_finds),
        pytest.param("llvm-debuginfod-find-19", llvm_finds, marks=pytest.mark.full),
        pytest.param("valgrind", valgrind_finds, marks=pytest.mark.full),
        pytest.param(jit.PERF, perf_finds, marks=pytest.mark.full),
    ],
)
def test_a_client_gets_the_file_straight_after_faults(
    box: Sandbox,
    proxy: Proxy,
    upstream: Upstream,
    program: str,
    finds: Callable[[Sandbox, Path], bool],
) -> None:
    require(box, program)
    binary = box.compile("lost_block.c", "app", "-gdwarf-4")
    debug, build_id = box.split_debug(binary), box.build_id(binary)
    box.env.update(proxy.env)
    for fault in (Reply(status=503), Reply(SIGN_IN_PAGE), Reply(debug.read_bytes(), cut_at=3000)):
        asked = upstream.count(build_id)
        upstream.script(artifact_path(build_id), fault)
        assert not finds(box, debug) and upstream.count(build_id) > asked
    upstream.add(build_id, "debuginfo", debug)
    assert finds(box, debug)


def test_only_the_ids_of_jitted_files_are_kept_from_the_upstream(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    """Does to ~/.debug what perf does."""
    names = [f"jitted-7-{number}.so" for number in range(300)] + ["jitted-7-x.so", "libreal.so"]
    ids = {name: new_id() for name in names}
    for name, build_id in ids.items():
        (box.folder / name).write_bytes(debug_files(build_id=build_id).stripped)
    for name, build_id in ids.items():
        assert proxy.get(artifact_path(build_id)).status == 404
        link = box.home / ".debug" / ".build-id" / build_id[:2] / build_id[2:]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../..{box.folder / name}/{build_id}")
    asked = [name for name, build_id in ids.items() if upstream.count(build_id)]
    assert asked == ["jitted-7-0.so", "jitted-7-x.so", "libreal.so"]


@pytest.mark.full
@pytest.mark.usefixtures("needs_perf")
def test_perf_inject_sends_few_lookups_upstream(box: Sandbox, upstream: Upstream) -> None:
    require(box, "node", jit.PERF)
    jit.record_node(box, 200)
    node = debug_files(build_id=box.build_id(Path(shutil.which("node") or "")))
    upstream.add(node.id, "debuginfo", node.debug)
    run = ("dbgproxy", "run", "--upstream", upstream.url, "--misses", "misses", "--")
    counts = re.search(r"1 fetched, \d+ absent, (\d+) JIT", box.run(*run, *jit.INJECT).stderr)
    assert counts and int(counts[1]) > 1000 and upstream.count() <= 10
    assert node.debug in [file.read_bytes() for file in (box.home / ".debug").rglob("debug")]
    assert len((box.folder / "misses").read_text().splitlines()) < 10

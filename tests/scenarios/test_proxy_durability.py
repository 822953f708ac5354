"""Kills, full disks and a damaged cache leave whole files and a proxy that works."""

import os
import resource
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

import pytest

from support.debug_files import DebugFiles, debug_files, new_id
from support.sandbox import Sandbox
from support.upstream import Proxy, Reply, Upstream, artifact_path, wait_until

pytest_plugins = ["support.proxy_fixtures"]


def fetch_new(proxy: Proxy, upstream: Upstream, size: int = 0) -> DebugFiles:
    files = debug_files(size)
    assert proxy.get(upstream.add(files.id, "debuginfo", files.debug)).body == files.debug
    return files


@pytest.mark.threaded
@pytest.mark.parametrize("end", [Proxy.kill, Proxy.stop])
def test_an_end_in_mid_download_leaves_no_file_and_no_miss(
    box: Sandbox, proxy: Proxy, upstream: Upstream, end: Callable[[Proxy], None]
) -> None:
    files = debug_files(200_000)
    stalled = Reply(files.debug, gate=threading.Event(), gate_at=100_000)
    upstream.script(files.path, stalled, Reply(files.debug))
    command = ("debuginfod-find", "debuginfo", files.id)
    with box.start(*command, env=proxy.env, stderr=subprocess.DEVNULL) as client:
        wait_until(lambda: proxy.status()["downloads"])
        end(proxy)
    assert client.returncode == 1
    assert not list(box.home.glob(f".cache/*/**/{files.id}/debuginfo"))
    with Proxy(box, "--upstream", upstream.url) as again:
        found = box.run(*command, env=again.env).stdout.strip()
    assert (box.folder / found).read_bytes() == files.debug


@pytest.mark.parametrize("end", [Proxy.kill, Proxy.stop])
def test_an_end_in_mid_body_is_a_reset_which_clients_do_not_remember(
    proxy: Proxy, upstream: Upstream, end: Callable[[Proxy], None]
) -> None:
    files = fetch_new(proxy, upstream, 20 << 20)
    connection = proxy.connect()
    connection.request("GET", files.path)
    response = connection.getresponse()
    end(proxy)
    with pytest.raises(ConnectionResetError):
        response.read()
    connection.close()


def test_a_closing_connection_gets_its_whole_body(proxy: Proxy, upstream: Upstream) -> None:
    files = fetch_new(proxy, upstream, 8 << 20)
    for _ in range(5):
        assert proxy.get(files.path, {"Connection": "close"}).body == files.debug


def test_a_failed_write_is_no_miss(box: Sandbox, upstream: Upstream) -> None:
    def small_files_only() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    large = debug_files(1 << 20)
    upstream.add(large.id, "debuginfo", large.debug)
    with Proxy(box, "--upstream", upstream.url, preexec_fn=small_files_only) as proxy:
        answer = proxy.get(large.path)
        assert answer.status == 406 and b"cannot write to the cache" in answer.body
        fetch_new(proxy, upstream)
    assert not (box.cache / "buildid" / large.id / "debuginfo").exists()


@pytest.mark.full
def test_a_full_disk_and_a_read_only_one(box: Sandbox, upstream: Upstream) -> None:
    small, large, later = debug_files(), debug_files(3 << 20), debug_files()
    for files in (small, large, later):
        upstream.add(files.id, "debuginfo", files.debug)
    get = "curl -s -o /dev/null -w '%{http_code} ' $DEBUGINFOD_URLS"
    run = f"dbgproxy run --cache disk/cache --upstream {upstream.url} sh -c"
    script = f"""mkdir disk && mount -t tmpfs -o size=2m none disk
        {run} "{get}{large.path}; {get}{small.path}"
        mount -o remount,ro disk
        {run} "{get}{small.path}; {get}{later.path}; {get}{artifact_path(new_id())}"
    """.replace(
        "$", "\\$"
    )
    assert box.run("unshare", "-rm", "sh", "-ec", script).stdout == "406 200 200 406 404 "


@pytest.mark.threaded
def test_it_works_on_as_the_cache_is_damaged(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    index = box.cache / "index.sqlite"
    damages: tuple[Callable[[], object], ...] = (
        index.unlink,
        lambda: index.write_bytes(os.urandom(20_000)),
        lambda: shutil.rmtree(box.cache, ignore_errors=True),
    )
    for damage in damages:
        files, absent = fetch_new(proxy, upstream), new_id()
        assert proxy.get(artifact_path(new_id())).status == 404
        damage()
        assert proxy.get(files.path).body == files.debug
        assert [proxy.get(artifact_path(absent)).status for _ in range(2)] == [404, 404]
        assert upstream.count(absent) == 1


def test_a_file_cut_by_a_power_failure_is_fetched_again(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    files = fetch_new(proxy, upstream)
    stored = box.cache / "buildid" / files.id / "debuginfo"
    stored.chmod(0o600)
    os.truncate(stored, 5000)
    assert proxy.get(files.path).body == files.debug and upstream.count(files.id) == 2


@pytest.mark.threaded
def test_the_cap_takes_the_least_used_and_spares_readers(box: Sandbox, upstream: Upstream) -> None:
    with Proxy(box, "--upstream", upstream.url, "--max-size", "1M") as proxy:
        large = fetch_new(proxy, upstream, 20 << 20)
        reader = proxy.connect()
        reader.request("GET", large.path)
        response = reader.getresponse()
        favourite = fetch_new(proxy, upstream)
        for _ in range(20):
            fetch_new(proxy, upstream, 100_000)
            assert proxy.get(favourite.path).status == 200
        assert upstream.count(favourite.id) == 1
        assert sum(file.stat().st_size for file in box.cache.glob("buildid/*/*")) <= 1 << 20
        assert response.read() == large.debug
        reader.close()

        with ThreadPoolExecutor(8) as pool:  # each evicts the others
            list(pool.map(lambda _: fetch_new(proxy, upstream, 900_000), range(16)))


def test_more_small_files_than_memory_holds(box: Sandbox) -> None:
    served = [debug_files(120_000) for _ in range(250)]
    for files in served:
        stored = box.cache / files.path[1:]
        stored.parent.mkdir(parents=True)
        stored.write_bytes(files.debug)
    with Proxy(box, "--offline") as proxy:
        for files in served * 3:
            assert proxy.get(files.path).body == files.debug

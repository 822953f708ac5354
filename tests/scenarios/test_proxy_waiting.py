"""Nobody waits longer than the upstreams force them to."""

import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.debug_files import debug_files, new_id
from support.sandbox import Sandbox
from support.upstream import Proxy, Reply, Upstream, artifact_path, wait_until, write_config

pytest_plugins = ["support.proxy_fixtures"]


@pytest.mark.threaded
def test_a_thousand_requests_make_one_and_delay_no_hit(proxy: Proxy, upstream: Upstream) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 4096:
        pytest.skip("the hard limit on descriptors is too low")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    files, cached, gate = debug_files(), debug_files(), threading.Event()
    proxy.get(upstream.add(cached.id, "debuginfo", cached.debug))
    upstream.script(files.path, Reply(files.debug, gate=gate))
    connections = [proxy.connect() for _ in range(1000)]
    for connection in connections:
        connection.request("GET", files.path)
    wait_until(lambda: proxy.status()["merged"] == 999)
    assert proxy.get(cached.path).body == cached.debug
    gate.set()
    for connection in connections:
        assert connection.getresponse().read() == files.debug
        connection.close()
    assert upstream.count(files.id) == 1


@pytest.mark.threaded
def test_processes_on_one_cache_share_a_download(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    files, gate = debug_files(), threading.Event()
    upstream.script(files.path, Reply(files.debug, gate=gate))
    with Proxy(box, "--upstream", upstream.url) as second, ThreadPoolExecutor() as pool:
        answers = [pool.submit(one.get, files.path) for one in (proxy, second)]
        wait_until(lambda: all(one.status()["lookups"] for one in (proxy, second)))
        gate.set()
        assert [answer.result().body for answer in answers] == [files.debug] * 2
    assert upstream.count(files.id) == 1


def test_a_download_outlives_its_client(box: Sandbox, proxy: Proxy, upstream: Upstream) -> None:
    files, gate = debug_files(200_000), threading.Event()
    upstream.script(files.path, Reply(files.debug, gate=gate, gate_at=100_000))
    connection = proxy.connect()
    connection.request("GET", files.path)
    wait_until(lambda: [one["received"] for one in proxy.status()["downloads"]] == [100_000])
    connection.close()
    gate.set()
    wait_until((box.cache / "buildid" / files.id / "debuginfo").exists)


def test_redirects_keep_a_waiting_client_alive(box: Sandbox, upstream: Upstream) -> None:
    files, gate = debug_files(), threading.Event()
    upstream.script(files.path, Reply(files.debug, gate=gate))
    with Proxy(box, "--upstream", upstream.url, "--redirect-after", 1) as proxy:
        env = {**proxy.env, "DEBUGINFOD_TIMEOUT": "3", "DEBUGINFOD_RETRY_LIMIT": "0"}
        command = ("debuginfod-find", "debuginfo", files.id)
        with box.start(*command, env=env, stdout=subprocess.PIPE, text=True) as client:
            wait_until(lambda: proxy.status()["merged"] >= 4 or client.poll() is not None)
            gate.set()
            found = client.communicate()[0].strip()
        assert (box.folder / found).read_bytes() == files.debug

        endless = artifact_path(new_id())
        upstream.script(endless, Reply(gate=threading.Event()))
        assert proxy.get(endless + "?waited=5").status == 406
    assert upstream.count(files.id) == 1


def test_a_refusing_upstream_is_used_once_it_is_back(proxy: Proxy, upstream: Upstream) -> None:
    upstream.stop()
    assert {proxy.get(artifact_path(new_id())).status for _ in range(200)} == {406}
    assert len(proxy.log().splitlines()) == 1
    files = debug_files()
    with Upstream(port=upstream.port) as back:
        back.add(files.id, "debuginfo", files.debug)
        wait_until(lambda: proxy.get(files.path).status == 200)


@pytest.mark.threaded
def test_a_silent_upstream_is_waited_for_only_once(proxy: Proxy, upstream: Upstream) -> None:
    upstream.go_silent()
    for _ in range(200):
        answer = proxy.get(artifact_path(new_id()))
        assert answer.status == 406 and b"does not answer" in answer.body
    (status,) = proxy.status()["upstreams"]
    assert status["requests"] == 1 and not status["up"]
    # Those that it has taken stay unanswered, as after a change of network.
    upstream.default = Reply(status=404)
    wait_until(lambda: proxy.status()["upstreams"][0]["up"])
    assert proxy.get(artifact_path(new_id())).status == 404


@pytest.mark.full
def test_a_slow_start_is_waited_for_while_probes_are_answered(
    proxy: Proxy, upstream: Upstream
) -> None:
    files = debug_files()
    upstream.script(files.path, Reply(files.debug, delay=20))
    assert proxy.get(files.path).body == files.debug
    assert upstream.count(files.id) == 1 and 1 < upstream.count() < 10


def test_a_dead_upstream_does_not_hold_up_another(box: Sandbox, upstream: Upstream) -> None:
    with Upstream() as dead, Proxy(
        box, "--upstream", dead.url, "--upstream", upstream.url
    ) as proxy:
        for stalls_at in (None, 5000):
            files = debug_files()
            dead.script(files.path, Reply(files.debug, gate=threading.Event(), gate_at=stalls_at))
            upstream.script(files.path, Reply(files.debug, delay=0.05))
            assert proxy.get(files.path).body == files.debug
        assert proxy.status()["upstreams"][0]["errors"] == 0  # so it was not waited out


def test_an_optional_upstream_does_not_block_a_miss(box: Sandbox, upstream: Upstream) -> None:
    files = debug_files()
    with Upstream() as private:
        private.script(files.path, Reply(status=502), Reply(files.debug))
        write_config(box, f"[{private.url}]\noptional = yes\n")
        with Proxy(box, "--upstream", upstream.url, "--upstream", private.url) as proxy:
            assert proxy.get(files.path).status == 404
            assert proxy.get(files.path).body == files.debug


@pytest.mark.threaded
def test_connections_to_an_upstream_are_bounded_and_kept(proxy: Proxy, upstream: Upstream) -> None:
    gate, paths = threading.Event(), [artifact_path(new_id()) for _ in range(100)]
    for path in paths:
        upstream.script(path, Reply(status=404, gate=gate))
    with ThreadPoolExecutor(len(paths)) as pool:
        answers = pool.map(proxy.get, paths)
        wait_until(lambda: proxy.status()["lookups"] == len(paths))
        gate.set()
        assert {answer.status for answer in answers} == {404}
    assert upstream.connections <= 17  # one may have been for a probe


@pytest.mark.full
def test_an_upstream_whose_every_answer_is_slow_comes_to_be_waited_for(
    proxy: Proxy, upstream: Upstream
) -> None:
    upstream.latency = 8
    assert proxy.get(artifact_path(new_id())).status == 406
    wait_until(lambda: proxy.status()["upstreams"][0]["up"])
    assert proxy.get(artifact_path(new_id())).status == 404

"""Reaching upstreams: transports, credentials, chains and loops."""

import gzip
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.debug_files import debug_files, new_id
from support.prerequisites import require
from support.sandbox import Sandbox
from support.servers import nginx
from support.upstream import (
    Proxy,
    Reply,
    Upstream,
    artifact_path,
    free_port,
    wait_until,
    write_config,
)

pytest_plugins = ["support.proxy_fixtures"]
FROM_A_PROXY = {"Via": "1.1 dbgproxy-0123456789abcdef"}


def make_certificate(box: Sandbox) -> Path:
    """Its key is in the same file."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout -"
    names = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    (box.folder / "tls.pem").write_text(box.run(*command.split(), *names).stdout)
    return box.folder / "tls.pem"


def test_https_is_verified_and_not_left(box: Sandbox, upstream: Upstream) -> None:
    files, moved, certificate = debug_files(), debug_files(), make_certificate(box)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with Upstream(tls=context) as secure:
        packed = Reply(gzip.compress(files.debug), headers={"Content-Encoding": "gzip"})
        secure.script(files.path, packed)
        secure.script(moved.path, Reply(status=302, headers={"Location": upstream.url + "/x"}))
        with Proxy(box, "--upstream", secure.url) as proxy:
            assert b"certificate" in proxy.get(files.path).body
        with Proxy(box, "--upstream", secure.url, env={"SSL_CERT_FILE": str(certificate)}) as proxy:
            assert proxy.get(files.path).body == files.debug
            assert b"away from HTTPS" in proxy.get(moved.path).body


@pytest.mark.full
def test_http2_carries_many_lookups_on_one_connection(box: Sandbox) -> None:
    require(box, "nginx")
    certificate, port = make_certificate(box), free_port()
    many = [debug_files() for _ in range(40)]
    for files in many:
        (box.folder / "buildid" / files.id).mkdir(parents=True)
        (box.folder / files.path[1:]).write_bytes(files.debug)
    config = f"""log_format brief '$connection $server_protocol';
        server {{ listen 127.0.0.1:{port} ssl http2; root {box.folder}; access_log access brief;
            ssl_certificate {certificate}; ssl_certificate_key {certificate}; }}"""
    env = {"CURL_CA_BUNDLE": str(certificate)}
    with nginx(box, port, config), ThreadPoolExecutor(40) as pool:
        with Proxy(box, "--upstream", f"https://127.0.0.1:{port}", env=env) as proxy:
            answers = pool.map(proxy.get, [files.path for files in many])
            assert [answer.body for answer in answers] == [files.debug for files in many]
    (line,) = set((box.folder / "access").read_text().splitlines())
    assert line.endswith("HTTP/2.0")


def test_credentials_reach_their_own_host_alone(box: Sandbox, upstream: Upstream) -> None:
    files = debug_files()
    with Upstream() as storage, Upstream() as other:
        upstream.script(files.path, Reply(status=302, headers={"Location": "/moved"}))
        upstream.script("/moved", Reply(status=307, headers={"Location": storage.url + "/blob"}))
        storage.script("/blob", Reply(files.debug, gate=(gate := threading.Event())))
        other.default = Reply(status=500)
        write_config(box, f"[{upstream.url}]\ntoken = secret1\nheader = X-Key: secret2\n")
        with_password = other.url.replace("//", "//user:secret3@")
        with Proxy(box, "-v", "--upstream", upstream.url, "--upstream", with_password) as proxy:
            shown = proxy.get(artifact_path(new_id())).body.decode()
            gate.set()
            assert proxy.get(files.path, {"Authorization": "Bearer secret4"}).body == files.debug
            shown += proxy.log() + str(proxy.status()) + proxy.get("/metrics").body.decode()
    assert other.url in shown and "secret" not in shown
    own = upstream.asked("/moved")[0].headers
    assert (own["authorization"], own["x-key"]) == ("Bearer secret1", "secret2")
    assert other.requests[0].headers["authorization"] == "Basic dXNlcjpzZWNyZXQz"
    assert "secret" not in str(storage.requests + other.requests)
    assert "authorization" not in storage.requests[0].headers


def test_proxy_variables_apply_beyond_loopback(box: Sandbox, upstream: Upstream) -> None:
    far, near = debug_files(), debug_files()
    with Upstream() as web_proxy:
        web_proxy.script("http://debuginfod.invalid" + far.path, Reply(far.debug))
        upstream.add(near.id, "debuginfo", near.debug)
        options = ("--upstream", "http://debuginfod.invalid", "--upstream", upstream.url)
        with Proxy(box, *options, env={"http_proxy": web_proxy.url}) as proxy:
            assert proxy.get(far.path).body == far.debug
            assert proxy.get(near.path).body == near.debug
        assert web_proxy.count(upstream.url) == 0


def test_a_folder_or_another_cache_is_an_upstream(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    files = debug_files(1 << 20)
    source = upstream.add(files.id, "source", b"int x;\n", "/src/a b.c")
    upstream.add(files.id, "debuginfo", files.debug)
    with Proxy(box, "--cache", "second", "--upstream", box.cache.as_uri()) as second:
        assert second.get(files.path).status == 406  # the folder is not there yet
        proxy.get(source)
        assert second.get(files.path).status == 404
        proxy.get(files.path)
        assert second.get(files.path).body == files.debug
        assert second.get(source).body == b"int x;\n"
        assert second.get(f"/buildid/{files.id}/source/../../../FORMAT").status == 404


def test_the_proxy_leaves_itself_out(box: Sandbox, upstream: Upstream) -> None:
    port, system = free_port(), box.folder / "system"
    (system / "debuginfod").mkdir(parents=True)
    (system / "debuginfod" / "distribution.urls").write_text(upstream.url)
    hosts = ("127.0.0.1", "LocalHost", "127.1", "0.0.0.0", "[::ffff:127.0.0.1]", "2130706433")
    env = {
        "DEBUGINFOD_URLS": " ".join(f"http://{host}:{port}/" for host in hosts),
        "DBGPROXY_SYSCONFDIR": str(system),
    }
    with Proxy(box, listen=f"127.0.0.1:{port}", env=env) as proxy:
        assert [one["url"] for one in proxy.status()["upstreams"]] == [upstream.url]
    with Proxy(box) as proxy:
        assert proxy.get(artifact_path(new_id())).status == 404 and "upstream = " in proxy.log()


def test_a_chain_passes_on_what_is_left_of_a_miss(box: Sandbox, upstream: Upstream) -> None:
    nearly_over, unknown = artifact_path(new_id()), artifact_path(new_id())
    upstream.script(nearly_over, Reply(status=404, headers={"X-Dbgproxy-Miss-Seconds": "100"}))
    upstream.script(unknown, Reply(status=503))
    with Proxy(box, "--cache", "team", "--upstream", upstream.url) as team:
        with Proxy(box, "--upstream", team.url) as laptop:
            for _ in range(2):
                answer = laptop.get(nearly_over, FROM_A_PROXY)
                assert 0 < int(answer.headers["X-Dbgproxy-Miss-Seconds"]) <= 100
            assert b"answered 503" in laptop.get(unknown).body


def test_an_offline_proxys_miss_is_not_remembered_downstream(box: Sandbox) -> None:
    with Proxy(box, "--cache", "team", "--offline") as team:
        with Proxy(box, "--upstream", team.url) as laptop:
            assert [laptop.get(artifact_path("ab")).status for _ in range(2)] == [404, 404]
            assert team.status()["answers"]["absent"] == 2


def test_a_dead_end_in_a_loop_is_no_answer_for_one_who_joined(
    proxy: Proxy, upstream: Upstream
) -> None:
    files, gate = debug_files(), threading.Event()
    dead_end = Reply(status=404, headers={"X-Dbgproxy-Miss-Seconds": "0"}, gate=gate)
    upstream.script(files.path, dead_end, Reply(files.debug))
    with ThreadPoolExecutor() as pool:
        looping = pool.submit(proxy.get, files.path, FROM_A_PROXY)
        upstream.wait_for(files.id)
        direct = pool.submit(proxy.get, files.path)
        wait_until(lambda: proxy.status()["merged"])
        gate.set()
        assert (looping.result().status, direct.result().body) == (404, files.debug)


def test_a_proxy_in_front_of_one_on_the_same_cache(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    files = debug_files(1 << 20)
    upstream.add(files.id, "debuginfo", files.debug)
    with Proxy(box, "--upstream", proxy.url) as front:
        assert front.get(files.path).body == files.debug
        assert front.status()["upstreams"][0]["bytes"] == 0
    assert upstream.count(files.id) == 1


@pytest.mark.threaded
@pytest.mark.parametrize("size", [2, 3])
def test_a_ring_of_proxies_answers_even_when_all_are_asked_at_once(
    box: Sandbox, upstream: Upstream, size: int
) -> None:
    ports, files = [free_port() for _ in range(size)], debug_files()
    upstream.add(files.id, "debuginfo", files.debug)
    with ExitStack() as stack:
        ring = []
        for index, port in enumerate(ports):
            options = ["--cache", f"{port}", "--upstream", f"http://127.0.0.1:{ports[index - 1]}"]
            options += ["--upstream", upstream.url] if index == 0 else []
            ring.append(stack.enter_context(Proxy(box, *options, listen=f"127.0.0.1:{port}")))
        for path, status in [(artifact_path(new_id()), 404) for _ in range(5)] + [
            (files.path, 200)
        ]:
            connections = [proxy.connect() for proxy in ring]
            for connection in connections:
                stack.callback(connection.close)
                connection.connect()
            for connection in connections:
                connection.request("GET", path)
            assert [one.getresponse().status for one in connections] == [status] * size
        wait_until(lambda: not any(proxy.status()["lookups"] for proxy in ring))

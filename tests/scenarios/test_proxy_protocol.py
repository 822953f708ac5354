"""The protocol as served: routes, headers, limits, and who may ask."""

import json
import resource
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from support.debug_files import debug_files, new_id
from support.sandbox import Sandbox
from support.upstream import Proxy, Reply, Upstream, artifact_path, wait_until

pytest_plugins = ["support.proxy_fixtures"]


@pytest.mark.threaded
@pytest.mark.parametrize("size", [0, 3 << 20])
def test_a_file_is_fetched_once_and_replayed_with_its_headers(
    box: Sandbox, upstream: Upstream, size: int
) -> None:
    files = debug_files(size)
    given = {
        "X-DEBUGINFOD-FILE": "/usr/lib/debug/app.debug",
        "X-DEBUGINFOD-ARCHIVE": "app-dbg.deb",
        "X-DEBUGINFOD-IMASIGNATURE": "0302ab",
        "X-DEBUGINFOD-SIZE": str(len(files.debug)),
        "Last-Modified": "Tue, 01 Jun 2021 10:00:00 GMT",
    }
    upstream.script(files.path, Reply(files.debug, headers={**given, "Set-Cookie": "a=b"}))
    for options in (["--upstream", upstream.url], ["--offline"]):
        with Proxy(box, *options) as proxy:
            for path in (files.path, files.path, artifact_path(files.id.upper())):
                answer = proxy.get(path)
                assert (answer.status, answer.body) == (200, files.debug)
                assert {name: answer.headers[name] for name in given} == given
                assert "Set-Cookie" not in answer.headers
    (request,) = upstream.asked(files.id)
    assert request.headers["user-agent"].startswith("dbgproxy/")


def test_the_longest_request_fits_beside_the_longest_answer(
    proxy: Proxy, upstream: Upstream
) -> None:
    path = artifact_path(new_id(), "source", "/" + "a" * 4000)
    flood = {f"X-DEBUGINFOD-N{number}": "v" * 100 for number in range(100)}
    upstream.script(path, Reply(b"int x;\n", headers=flood))
    assert proxy.get(path, {"X-Long": "a" * 3900}).body == b"int x;\n"


def test_head_range_and_maxsize(proxy: Proxy, upstream: Upstream) -> None:
    files = debug_files(1 << 20)
    path, size = upstream.add(files.id, "debuginfo", files.debug), len(files.debug)
    assert proxy.get(path, {"X-DEBUGINFOD-MAXSIZE": "1000"}).status == 406
    head = proxy.get(path, method="HEAD")
    assert (head.status, head.body, head.headers["Content-Length"]) == (200, b"", str(size))
    assert proxy.get(path, {"X-DEBUGINFOD-MAXSIZE": str(size - 1)}).status == 406
    assert proxy.get(path, {"X-DEBUGINFOD-MAXSIZE": str(size)}).status == 200
    for wanted, start, end in [("5-9", 5, 10), ("1000-", 1000, size), ("-7", size - 7, size)]:
        part = proxy.get(path, {"Range": f"bytes={wanted}", "If-Range": head.headers["ETag"]})
        assert (part.status, part.body) == (206, files.debug[start:end])
        assert part.headers["Content-Range"] == f"bytes {start}-{end - 1}/{size}"
    assert proxy.get(path, {"Range": f"bytes={size}-"}).status == 416
    assert proxy.get(path, {"Range": "bytes=5-9", "If-Range": '"other"'}).body == files.debug


def test_spellings_of_a_source_path_are_one_file(proxy: Proxy, upstream: Upstream) -> None:
    build_id = new_id()
    upstream.add(build_id, "source", b"int x;\n", "/src/a b+c%41?#é.c")
    name = "a%20b%2Bc%2541%3F%23%C3%A9.c"
    for spelling in ("/src/", "/src/x/../", "//src/./", "/../src//", "%2Fsrc%2F", "/src/%2e/"):
        assert proxy.get(f"/buildid/{build_id}/source{spelling}{name}").body == b"int x;\n"
    assert upstream.count(build_id) == 1


def test_a_source_path_names_no_local_file_and_stays_text(box: Sandbox, upstream: Upstream) -> None:
    build_id = new_id()
    (box.folder / "secret").write_text("secret")
    with Proxy(box, "-v", "--upstream", upstream.url) as proxy:
        for path in (f"{box.folder}/secret", f"/../../..{box.folder}/secret", "/a%0D%0AX:%201%1B"):
            assert proxy.get(f"/buildid/{build_id}/source{path}").status == 404
        with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port or 0)) as raw:
            raw.sendall(f"GET /buildid/{build_id}/source/\x1b[2J HTTP/1.0\r\n\r\n".encode())
            assert b" 404 " in raw.recv(100)
        assert "\x1b" not in proxy.log() and "\\x1b[2J" in proxy.log()
    for request in upstream.asked(build_id):
        assert request.path.startswith(f"/buildid/{build_id}/source/") and ".." not in request.path
        assert "x" not in request.headers and request.path.isprintable()


def test_sections_are_cut_from_whole_files(box: Sandbox, proxy: Proxy, upstream: Upstream) -> None:
    files = debug_files()
    upstream.add(files.id, "debuginfo", files.debug)
    upstream.add(files.id, "executable", files.stripped)
    for name, content, asked in ((".debug_line", files.debug, 1), (".text", files.stripped, 2)):
        (box.folder / "file").write_bytes(content)
        box.run("objcopy", f"--dump-section={name}=section", "file", "copy")
        for _ in range(2):
            answer = proxy.get(f"/buildid/{files.id}/section/{name}")
            assert answer.body == (box.folder / "section").read_bytes()
        assert upstream.count(files.id) == asked
    assert proxy.get(f"/buildid/{files.id}/section/.none").status == 404
    assert proxy.get(f"/buildid/{new_id()}/section/.text").status == 404
    upstream.default = Reply(status=503)
    assert proxy.get(f"/buildid/{new_id()}/section/.text").status == 406
    assert upstream.count("/section/") == 0


def test_metadata_joins_the_upstreams_answers(box: Sandbox, upstream: Upstream) -> None:
    query = "/metadata?key=glob&value=%2Fbin%2F%2A%26x%3D1"
    with Upstream() as other:
        for server, name in ((upstream, "a"), (other, "b")):
            page = json.dumps({"results": [{"file": name}], "complete": True})
            server.script(query, Reply(page.encode()))
        with Proxy(box, "--upstream", upstream.url, "--upstream", other.url) as proxy:
            joined = json.loads(proxy.get("/metadata?key=glob&value=/bin/*%26x=1&more=1").body)
            assert sorted(one["file"] for one in joined["results"]) == ["a", "b"]
            assert joined["complete"]
            other.script(query, Reply(b"<html>"))
            partial = json.loads(proxy.get(query).body)
            assert partial == {"results": [{"file": "a"}], "complete": False}
            assert proxy.get("/metadata?key=glob").status == 400


def test_metrics_count_the_answers(proxy: Proxy, upstream: Upstream) -> None:
    files = debug_files()
    for path in [upstream.add(files.id, "debuginfo", files.debug)] * 3 + [artifact_path(new_id())]:
        proxy.get(path)
    lines = proxy.get("/metrics").body.decode().splitlines()
    values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    for answer, count in (("fetched", "1"), ("hit", "2"), ("absent", "1"), ("unknown", "0")):
        assert values[f'dbgproxy_answers_total{{answer="{answer}"}}'] == count
    assert values[f'dbgproxy_upstream_bytes_total{{upstream="{upstream.url}"}}'] == str(
        len(files.debug)
    )


def test_bad_requests_are_refused_with_a_reason(proxy: Proxy, upstream: Upstream) -> None:
    good = artifact_path(new_id())
    cases: list[tuple[int, str, dict[str, str], str]] = [
        (400, "/buildid/abc/debuginfo", {}, "GET"),
        (400, f"/buildid/{'ab' * 65}/debuginfo", {}, "GET"),
        (400, "/buildid/ab/source/a%00b", {}, "GET"),
        (400, "/buildid/ab/source/..", {}, "GET"),
        (404, "/buildid/ab/kallsyms", {}, "GET"),
        (404, "/index.sqlite", {}, "GET"),
        (414, "/buildid/ab/source/" + "a" * 5000, {}, "GET"),
        (414, "/buildid/ab/source/" + "a" * 30000, {}, "GET"),
        (431, good, {"X-Long": "a" * 5000}, "GET"),
        (405, good, {}, "POST"),
        (403, good, {"Host": "rebound.example:8033"}, "GET"),
        (403, good, {"Host": "127.0.0.1.example"}, "GET"),
        (403, good, {"Origin": "https://page.example"}, "GET"),
        (403, good, {"Sec-Fetch-Site": "cross-site"}, "GET"),
        (406, good, {"Host": "rebound.example", "User-Agent": "elfutils/0.188"}, "GET"),
    ]
    for status, path, headers, method in cases:
        answer = proxy.get(path, headers, method)
        assert answer.status == status and answer.body, path[:60]
    assert upstream.count() == 0
    for host in ("localhost:8033", "[::1]:8033", "127.0.0.1"):
        assert proxy.get(good, {"Host": host}).status == 404


def test_a_token_is_needed_when_set(box: Sandbox) -> None:
    with Proxy(box, "--offline", env={"DBGPROXY_TOKEN": "sesame"}) as proxy:
        for wrong in ("", "Bearer ", "Bearer sesam", "Bearer sesamesesame", "Basic sesame"):
            assert proxy.get("/metrics", {"Authorization": wrong}).status == 401
        right = {"Authorization": "Bearer sesame", "Host": "team.example"}
        assert proxy.get("/metrics", right).status == 200
        assert "sesam" not in proxy.log()


@pytest.mark.full
def test_listening_beyond_loopback_needs_a_token_or_a_choice(box: Sandbox) -> None:
    isolated = ("unshare", "-rn", "timeout", "2")
    command = ("dbgproxy", "--offline", "--listen", "0.0.0.0:8033")
    assert "--public" in box.run(*isolated, *command, status=2).stderr
    assert box.run(*isolated, *command, "--public", status=124).stdout == "http://127.0.0.1:8033\n"
    assert box.run(*isolated, *command, env={"DBGPROXY_TOKEN": "x"}, status=124).stdout


def test_ipv6(box: Sandbox, upstream: Upstream) -> None:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 loopback")
    files = debug_files()
    upstream.add(files.id, "debuginfo", files.debug)
    with Proxy(box, "--upstream", upstream.url, listen="[::1]:0") as far:
        assert far.url.startswith("http://[::1]:")
        with Proxy(box, "--cache", "near", "--upstream", far.url) as near:
            assert near.get(files.path).body == files.debug


def test_connections_past_the_limit_are_told_so(box: Sandbox) -> None:
    def few_descriptors() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (120, 120))

    with Proxy(box, "--offline", preexec_fn=few_descriptors) as proxy:
        with ExitStack() as stack:
            for _ in range(20):
                connection = proxy.connect()
                stack.callback(connection.close)
                connection.request("GET", "/")
                assert connection.getresponse().status == 200
            answer = proxy.get("/")
            assert answer.status == 406 and b"too many connections" in answer.body
        wait_until(lambda: proxy.get("/").status == 200)


@pytest.mark.full
def test_an_idle_connection_is_closed(proxy: Proxy) -> None:
    with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port or 0), 60) as idle:
        idle.sendall(b"GET / HT")
        with pytest.raises(ConnectionResetError):
            idle.recv(1)


def test_wrong_command_lines(box: Sandbox, proxy: Proxy) -> None:
    for words in (["--listen", "nonsense"], ["--listen", "::1:80"], ["--what"], ["stray"]):
        assert "dbgproxy: " in box.run("dbgproxy", *words, status=2).stderr
    taken = urlsplit(proxy.url).netloc
    assert "in use" in box.run("dbgproxy", "--listen", taken, status=1).stderr

"""Whatever the upstreams do, the answer is the right file, a miss that they gave, or 406."""

import gzip
import threading
from typing import Callable

import pytest

from support.debug_files import DebugFiles, debug_files, new_id
from support.sandbox import Sandbox
from support.upstream import SIGN_IN_PAGE, Proxy, Reply, Upstream, artifact_path, wait_until

pytest_plugins = ["support.proxy_fixtures"]
GZIP = {"Content-Encoding": "gzip"}


def bomb(start: bytes) -> Reply:
    return Reply(gzip.compress(start + bytes(40 << 20), 1), headers=GZIP)


FAULTS: dict[str, Callable[[DebugFiles], Reply]] = {
    "500": lambda _: Reply(status=500),
    "503": lambda _: Reply(SIGN_IN_PAGE * 9000, status=503),
    "401": lambda _: Reply(status=401),
    "204": lambda _: Reply(status=204),
    "empty": lambda _: Reply(),
    "html": lambda _: Reply(SIGN_IN_PAGE),
    "wrong file": lambda _: Reply(debug_files().debug),
    "stripped": lambda files: Reply(files.stripped),
    "cut": lambda files: Reply(files.debug, cut_at=5000),
    "reset": lambda files: Reply(files.debug, cut_at=5000, reset=True),
    "cut, unsized": lambda files: Reply(files.debug, cut_at=5000, sized=False),
    "short length": lambda files: Reply(files.debug[:5000]),
    "wrong size": lambda files: Reply(files.debug, headers={"X-DEBUGINFOD-SIZE": "5000"}),
    "too large": lambda files: Reply(files.debug, headers={"X-DEBUGINFOD-SIZE": str(1 << 40)}),
    "unasked part": lambda files: Reply(files.debug, status=206),
    "bad gzip": lambda files: Reply(files.debug, headers=GZIP),
    "bomb": lambda files: bomb(files.debug),
    "endless redirects": lambda files: Reply(status=302, headers={"Location": files.path}),
    "redirect to a file": lambda _: Reply(status=302, headers={"Location": "file:///dev/null"}),
    "portal": lambda _: Reply(status=302, headers={"Location": "/sign-in"}),
}


@pytest.mark.threaded
def test_a_fault_leaves_the_real_client_neither_file_nor_miss(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    for name, fault in FAULTS.items():
        files = debug_files()
        upstream.script(files.path, fault(files))
        answer = proxy.get(files.path)
        assert answer.status == 406 and upstream.url.encode() in answer.body, name
        box.run("debuginfod-find", "debuginfo", files.id, env=proxy.env, status=1)
        assert not list(box.home.glob(f".cache/*/**/{files.id}/debuginfo")), name

        upstream.add(files.id, "debuginfo", files.debug)
        found = box.run("debuginfod-find", "debuginfo", files.id, env=proxy.env).stdout.strip()
        assert (box.folder / found).read_bytes() == files.debug, name


@pytest.mark.threaded
def test_a_later_good_copy_wins_over_a_bad_one(box: Sandbox, upstream: Upstream) -> None:
    worse = dict(FAULTS)
    worse["symbols only"] = lambda files: Reply(files.symbols_only)
    del worse["bomb"]
    with Upstream(latency=0.03) as good:
        with Proxy(box, "--upstream", upstream.url, "--upstream", good.url) as proxy:
            for name, fault in worse.items():
                files = debug_files()
                upstream.script(files.path, fault(files))
                good.add(files.id, "debuginfo", files.debug)
                assert proxy.get(files.path).body == files.debug, name


def test_symbols_alone_serve_until_another_upstream_has_dwarf(
    box: Sandbox, proxy: Proxy, upstream: Upstream
) -> None:
    files = debug_files()
    upstream.add(files.id, "debuginfo", files.symbols_only)
    assert [proxy.get(files.path).body for _ in range(3)] == [files.symbols_only] * 3
    assert upstream.count(files.id) == 1
    with Upstream() as better, Proxy(box, "--upstream", better.url) as second:
        better.add(files.id, "debuginfo", files.debug)
        assert second.get(files.path).body == files.debug
    assert proxy.get(files.path).body == files.debug


def test_only_a_whole_source_file_is_kept(proxy: Proxy, upstream: Upstream) -> None:
    path = artifact_path(new_id(), "source", "/src/a.c")
    text = b"int main(void) { return 0; }\n"
    for bad in (
        Reply(SIGN_IN_PAGE),
        Reply(b"\xef\xbb\xbf\n <HTML>", headers={"Content-Type": "text/plain"}),
        Reply(b"Please sign in", headers={"Content-Type": "text/html"}),
        Reply(text, cut_at=9),
        Reply(text, cut_at=9, sized=False),
        Reply(text[:9], headers={"X-DEBUGINFOD-SIZE": str(len(text))}),
        bomb(text),
    ):
        upstream.script(path, bad)
        assert proxy.get(path).status == 406
    upstream.script(path, Reply(gzip.compress(text), headers=GZIP))
    assert proxy.get(path).body == text
    page = upstream.add(new_id(), "source", SIGN_IN_PAGE, "/src/embedded.html")
    assert proxy.get(page).body == SIGN_IN_PAGE


def test_a_broken_download_resumes_only_under_if_range(proxy: Proxy, upstream: Upstream) -> None:
    for tag, resumes in (('"one"', True), ('W/"weak"', False), ("", False)):
        files, headers = debug_files(200_000), {"ETag": tag} if tag else {}
        broken = Reply(files.debug, headers=headers, cut_at=30_000)
        breaks = 4 if resumes else 1
        upstream.script(files.path, *[broken] * breaks, Reply(files.debug, headers=headers))
        assert proxy.get(files.path).body == files.debug
        last = upstream.asked(files.id)[-1].headers
        expected = ("bytes=120000-", tag) if resumes else (None, None)
        assert (last.get("range"), last.get("if-range")) == expected


def test_two_versions_of_a_file_are_not_spliced(proxy: Proxy, upstream: Upstream) -> None:
    for status, rest in ((200, 0), (206, 100_000)):
        old = debug_files(200_000)
        new = debug_files(200_000, old.id)
        part = {"ETag": '"new"', "Content-Range": "bytes 100000-199999/200000"}
        upstream.script(
            old.path,
            Reply(old.debug, headers={"ETag": '"old"'}, cut_at=100_000),
            Reply(new.debug[rest:], status=status, headers=part),
            Reply(new.debug),
        )
        assert proxy.get(old.path).body == new.debug


@pytest.mark.full
def test_a_stalled_body_is_started_again(proxy: Proxy, upstream: Upstream) -> None:
    files = debug_files(200_000)
    stalled = Reply(files.debug, gate=threading.Event(), gate_at=100_000)
    upstream.script(files.path, stalled, Reply(files.debug))
    assert proxy.get(files.path).body == files.debug


def test_a_miss_belongs_to_its_upstream_and_outlasts_it(box: Sandbox, upstream: Upstream) -> None:
    files, absent = debug_files(), artifact_path(new_id())
    with Proxy(box, "--offline") as proxy:
        assert proxy.get(files.path).status == 404
    for _ in range(2):
        with Proxy(box, "--upstream", upstream.url) as proxy:
            assert [proxy.get(path).status for path in (files.path, absent) * 2] == [404] * 4
    assert upstream.count(files.id) == 1
    upstream.stop()
    with Upstream() as added:
        added.add(files.id, "debuginfo", files.debug)
        with Proxy(box, "--upstream", upstream.url, "--upstream", added.url) as proxy:
            assert proxy.get(files.path).body == files.debug
            assert proxy.get(absent).status == 404
            assert proxy.get(artifact_path(new_id())).status == 406


def test_retry_after_is_honoured(proxy: Proxy, upstream: Upstream) -> None:
    files = debug_files()
    upstream.add(files.id, "debuginfo", files.debug)
    busy = artifact_path(new_id())
    upstream.script(busy, Reply(status=503, headers={"Retry-After": "1"}))
    assert proxy.get(busy).status == 406
    wait_until(lambda: proxy.get(files.path).status == 200)

    upstream.script(busy, Reply(status=429, headers={"Retry-After": "3600"}))
    assert proxy.get(busy).status == 406
    asked = upstream.count()
    for _ in range(20):
        assert b"left alone" in proxy.get(artifact_path(new_id())).body
    assert upstream.count() == asked

"""Looking after the cache, and what it survives: kills, full disks, a lost index, other writers."""

import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from support.many_builds import build_id, debug_file, lay_out
from support.sandbox import Sandbox
from support.upstream import Proxy, Reply, Upstream, artifact_path, wait_until

SIZE = 100 << 10


def status(box: Sandbox) -> Any:
    return json.loads(box.run("dbgcache", "status", "--json").stdout)


def listed(box: Sandbox, *options: str) -> dict[int, bool]:
    """Whether each build is pinned, by its number."""
    entries = json.loads(box.run("dbgcache", "list", "--json", *options).stdout)
    return {int(entry["build_id"][:8], 16): entry["pinned"] for entry in entries}


def take(box: Sandbox, *numbers: int) -> None:
    for number in numbers:
        (box.folder / f"lib{number}.debug").write_bytes(debug_file(number, SIZE))
    box.run("dbgcache", "import", *(f"lib{number}.debug" for number in numbers))


def serve(upstream: Upstream, count: int) -> list[str]:
    return [upstream.add(build_id(n), "debuginfo", debug_file(n, SIZE)) for n in range(count)]


def test_an_absent_cache_is_an_empty_one(box: Sandbox) -> None:
    for command in ("status", "list", "verify", "gc"):
        box.run("dbgcache", command)
    assert listed(box) == {} and status(box)["hit_rate"] is None and not box.cache.exists()


@pytest.mark.parametrize(
    "line", ["", "bogus", "gc --json", "gc extra", "import", "pin", "forget", "export", "list -x"]
)
def test_wrong_command_lines(box: Sandbox, line: str) -> None:
    assert "--help" in box.run("dbgcache", *line.split(), status=2).stderr


def test_pin_gc_and_forget(box: Sandbox) -> None:
    take(box, 1, 2, 3, 4)
    assert "over the cap" in box.run("dbgcache", "gc", "--max-size", "100k").stderr
    box.run("dbgcache", "unpin", *(build_id(n).upper() for n in (1, 2, 3, 4)))
    box.run("dbgcache", "pin", build_id(1))
    # Looking after the files is no use of them, so the order stays that of the import.
    for command in ("verify", "list", "export --all -o all.tar.zst"):
        box.run("dbgcache", *command.split())
    box.run("dbgcache", "gc", "--max-size", "300k")
    assert listed(box) == {1: True, 3: False, 4: False}
    box.run("dbgcache", "forget", build_id(1), build_id(4))
    assert listed(box) == {3: False}
    assert "not in the cache" in box.run("dbgcache", "pin", build_id(9), status=1).stderr
    assert "neither" in box.run("dbgcache", "forget", "../buildid", status=1).stderr


def test_pinning_keeps_the_dwz_file_too(box: Sandbox) -> None:
    binaries = [box.compile("inlines.c", f"app{level}", f"-O{level}") for level in (1, 2)]
    box.run("dwz", "-m", "common.debug", *binaries)
    box.run("dbgcache", "import", "common.debug", *binaries)
    first, second, common = map(box.build_id, (*binaries, box.folder / "common.debug"))
    box.run("dbgcache", "unpin", first, second, common)
    box.run("dbgcache", "pin", first)
    box.run("dbgcache", "gc", "--max-size", "0")
    assert {path.name for path in box.cache.glob("buildid/*")} == {first, common}


def test_verify_sets_bad_files_aside_even_without_the_index(box: Sandbox) -> None:
    take(box, 1, 2, 3)
    (box.cache / "index.sqlite").unlink()
    box.run("dbgcache", "verify")
    flipped, cut = (box.cache / "buildid" / build_id(n) / "debuginfo" for n in (1, 2))
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\1")
    os.truncate(cut, 100)
    assert "left out 2 damaged" in box.run("dbgcache", "export", "--all", "-o", "b").stderr
    found = box.run("dbgcache", "verify", status=1).stdout
    assert "checksum is wrong; set aside" in found and "cut short; set aside" in found
    assert listed(box) == {3: True} and len(list(box.cache.glob("damaged/*/*"))) == 2
    take(box, 1)
    box.run("dbgcache", "verify")
    box.run("dbgcache", "gc")
    assert not (box.cache / "damaged").exists()


def test_status_follows_a_running_proxy(box: Sandbox) -> None:
    gate = threading.Event()
    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        quick, slow = serve(upstream, 2)
        absent = artifact_path(build_id(7))
        assert [proxy.get(p).status for p in (quick, quick, absent, absent)] == [200, 200, 404, 404]
        wait_until(lambda: sum(status(box)["lookups"].values()) == 4)
        now = status(box)
        assert (now["hit_rate"], now["misses"], now["size"]) == (0.5, 1, SIZE)
        assert [(each["url"], each["up"]) for each in now["upstreams"]] == [(upstream.url, True)]

        upstream.script(slow, Reply(debug_file(1, 20 * SIZE), gate=gate, gate_at=10 * SIZE))
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(proxy.get, slow)
            try:
                wait_until(lambda: build_id(1) in box.run("dbgcache", "status").stdout)
            finally:
                gate.set()
            assert answer.result().status == 200
        wait_until(lambda: status(box)["downloads"] == [])


def test_import_and_forget_reach_a_running_proxy_and_client(box: Sandbox) -> None:
    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        find = ("debuginfod-find", "debuginfo", build_id(1))
        box.run(*find, env=proxy.env, status=1)
        take(box, 1)
        assert status(box)["misses"] == 0
        box.run(*find, env=proxy.env)

        path = artifact_path(build_id(2))
        assert proxy.get(path).status == 404
        upstream.add(build_id(2), "debuginfo", debug_file(2))
        assert proxy.get(path).status == 404
        assert "1 miss" in box.run("dbgcache", "forget", build_id(2)).stdout
        assert proxy.get(path).status == 200
        box.run("dbgcache", "forget", build_id(1))
        assert proxy.get(artifact_path(build_id(1))).status == 404


def test_a_proxy_outlives_its_index_and_its_folder(box: Sandbox) -> None:
    index = box.cache / "index.sqlite"
    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        paths = serve(upstream, 3)
        take(box, 9)
        for number, harm in enumerate((f"rm {index}", f"seq 9999 > {index}", f"rm -r {box.cache}")):
            assert listed(box)[9]
            # The proxy may be writing its counts, so rm -r may need a second try.
            box.run("sh", "-c", f"{harm} || {harm}")
            assert proxy.get(paths[number]).body == debug_file(number, SIZE)
            absent = artifact_path(build_id(100 + number))
            assert [proxy.get(absent).status for _ in "12"] == [404, 404]
            assert upstream.count(absent) == 1
    assert listed(box) == {2: False}


@pytest.mark.threaded
def test_processes_share_one_cap(box: Sandbox) -> None:
    take(box, 99)
    with Upstream() as upstream:
        paths = serve(upstream, 40)
        options = ("--upstream", upstream.url, "--max-size", "600k")
        with Proxy(box, *options) as one, Proxy(box, *options) as two:
            with ThreadPoolExecutor(8) as pool:
                answers = list(pool.map(lambda n: (one, two)[n % 2].get(paths[n // 2]), range(80)))
    assert [answer.body for answer in answers] == [debug_file(n // 2, SIZE) for n in range(80)]
    assert SIZE < status(box)["size"] <= 6 * SIZE and listed(box)[99]
    box.run("dbgcache", "verify")


def test_killed_imports_leave_whole_pinned_files(box: Sandbox) -> None:
    lay_out(box.folder / "tree", range(200), SIZE)
    box.run("tar", "-cf", "all.tar", "tree")
    packed = (box.folder / "all.tar").read_bytes()
    for fraction in (0.1, 0.37, 0.8):
        with box.start("dbgcache", "import", "-", stdin=subprocess.PIPE, bufsize=0) as process:
            assert process.stdin
            process.stdin.write(packed[: int(len(packed) * fraction)])
            process.send_signal(signal.SIGKILL)
        box.run("dbgcache", "verify")
        assert all(listed(box).values()) and 0 < len(listed(box)) < 200
    box.run("dbgcache", "import", "all.tar")
    assert len(listed(box)) == 200 and not list(box.cache.glob("incoming/*"))


def test_a_failed_write_is_one_error_and_leaves_nothing(box: Sandbox) -> None:
    (box.folder / "big").write_bytes(debug_file(1) + os.urandom(SIZE))
    limited = ("prlimit", f"--fsize={SIZE // 2}", "dbgcache")
    (line,) = box.run(*limited, "import", "big", status=1).stderr.splitlines()
    assert "File too large" in line and not listed(box) and not list(box.cache.glob("incoming/*"))
    box.run("dbgcache", "import", "big")
    (box.folder / "bundle").write_text("the last one")
    (line,) = box.run(*limited, "export", "--all", "-o", "bundle", status=1).stderr.splitlines()
    assert [path.read_text() for path in box.folder.glob("bundle*")] == ["the last one"]


def in_own_mounts(box: Sandbox, script: str) -> str:
    if box.run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("user namespaces are not allowed")
    return box.run("unshare", "-rm", "sh", "-ec", script).stdout


@pytest.mark.full
def test_a_small_disk_keeps_its_floor(box: Sandbox) -> None:
    lay_out(box.folder / "server", range(60), SIZE)
    (box.folder / "pinned").write_bytes(debug_file(99, SIZE))
    script = f"""
        mkdir disk && mount -t tmpfs -o size=2m none disk && export DBGPROXY_CACHE=disk/cache
        dbgcache import pinned >/dev/null
        fetch='for id in $(ls server/buildid); do
            curl -sf $DEBUGINFOD_URLS/buildid/$id/debuginfo | cmp - server/buildid/$id/debuginfo
        done'
        dbgproxy run --upstream file://$PWD/server -- sh -ec "$fetch"
        df --output=avail -k disk | tail -1
        cat /dev/zero > disk/filler || true
        dbgproxy run --upstream file://$PWD/server -- sh -ec "$fetch"
        dbgcache verify >/dev/null && cmp pinned disk/cache/buildid/{build_id(99)}/debuginfo
    """
    assert 2048 // 20 - 20 <= int(in_own_mounts(box, script)) < 1024


@pytest.mark.full
def test_a_read_only_cache_serves_what_it_has(box: Sandbox) -> None:
    take(box, 1)
    script = f"""
        mount --bind -o ro {box.cache} {box.cache}
        dbgproxy run --offline -- debuginfod-find debuginfo {build_id(1)}
        dbgcache status && dbgcache verify && dbgcache export --all -o bundle
        ! dbgcache import lib1.debug 2>&1
    """
    assert "Read-only file system" in in_own_mounts(box, script)


def test_an_unreadable_cache_is_not_called_empty(box: Sandbox) -> None:
    take(box, 1)
    without_privilege = ("setpriv", "--bounding-set=-all") if os.geteuid() == 0 else ()
    box.cache.chmod(0)
    refusals = [
        box.run(*without_privilege, "dbgcache", *command.split(), status=None)
        for command in ("status", "verify", "export --all -o bundle")
    ]
    box.cache.chmod(0o700)
    assert all(done.returncode == 1 and "Permission denied" in done.stderr for done in refusals)


def test_a_large_cache_is_not_read_to_add_to_it(box: Sandbox) -> None:
    """Files put there behind its back go unnoticed until gc, which shows that nothing looked."""
    take(box, 0)
    lay_out(box.cache, range(1, 400))
    (box.folder / "more").write_bytes(debug_file(400))
    box.run("dbgcache", "import", "--max-size", "1M", "more")
    assert len(listed(box)) == 401
    box.run("dbgcache", "gc", "--max-size", "1M")
    assert 0.8 * 2**20 < status(box)["size"] <= 2**20


def test_exporting_all_keeps_pins_order_and_headers(box: Sandbox) -> None:
    take(box, 9)
    source = "/src/caf\u00e9 #1.c"
    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        paths = serve(upstream, 4)
        upstream.script(paths[0], Reply(debug_file(0, SIZE), headers={"X-DEBUGINFOD-FILE": "/x"}))
        paths.append(upstream.add(build_id(0), "source", b"int x;\n", source))
        assert [proxy.get(paths[n]).status for n in (2, 1, 3, 0, 4)] == [200] * 5
    box.run("dbgcache", "export", "--all", "--sources", "-o", "all.tar.zst")
    assert (box.folder / "all.tar.zst").stat().st_mode & 0o777 == 0o600
    shutil.rmtree(box.cache)

    box.run("dbgcache", "import", "--max-size", "301k", "all.tar.zst")
    assert listed(box) == {9: True, 3: False, 0: False}
    with Proxy(box, "--offline") as proxy:
        assert proxy.get(paths[0]).headers["X-DEBUGINFOD-FILE"] == "/x"
        assert proxy.get(paths[4]).body == b"int x;\n"

    (box.folder / "static").mkdir()
    box.run("tar", "-xf", "all.tar.zst", "-C", "static")
    static = {"DEBUGINFOD_URLS": f"file://{box.folder}/static"}
    box.run("debuginfod-find", "debuginfo", build_id(2), env=static)
    box.run("debuginfod-find", "source", build_id(0), source, env=static)
    box.run("dbgcache", "import", "--cache", "third", "static")
    assert len(listed(box, "--cache", "third")) == 5


def test_a_wrong_byte_in_a_bundle_costs_one_file(box: Sandbox) -> None:
    take(box, 1, 2)
    box.run("sh", "-c", "dbgcache export --all -o - | zstd -d > all.tar")
    packed = bytearray((box.folder / "all.tar").read_bytes())
    packed[packed.index(b"GNU C")] ^= 1
    (box.folder / "all.tar").write_bytes(packed)
    shutil.rmtree(box.cache)
    assert "checksum is wrong" in box.run("dbgcache", "import", "all.tar", status=1).stderr
    assert listed(box) == {2: True}

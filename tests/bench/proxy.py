"""The proxy beside nginx's proxy_cache and a federating elfutils server; its memory and start-up;
and `perf inject -j` through it."""

import os
import re
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bench.measure import RUNS, have, print_table
from support import jit
from support.debug_files import DebugFiles, debug_files, new_id
from support.sandbox import Sandbox
from support.servers import elfutils_server, nginx
from support.upstream import Proxy, Upstream, artifact_path, free_port

ROUNDS = min(RUNS, 3)


# Has wrk ask for the paths given after its URL, in turn.
ROTATION = """
local requests, turn = {}, 0
function init(paths)
    for i, path in ipairs(paths) do requests[i] = wrk.format(nil, path) end
end
function request()
    turn = turn % #requests + 1
    return requests[turn]
end
"""


def request_rate(
    box: Sandbox, url: str, paths: list[str], connections: int, is_miss: bool
) -> float:
    (box.folder / "rotation.lua").write_text(ROTATION)
    target = [url + paths[0]] if len(paths) == 1 else ["-s", "rotation.lua", url, "--", *paths]
    report = box.run("wrk", "-t1", f"-c{connections}", "-d1s", *target).stdout
    total = re.search(r"(\d+) requests in", report)
    failed = re.search(r"Non-2xx or 3xx responses: (\d+)", report)
    assert total and (failed[1] if failed else "0") == (total[1] if is_miss else "0"), report
    return float(report.split("Requests/sec:")[1].split()[0])


def start_servers(box: Sandbox, stack: ExitStack, upstream: Upstream) -> dict[str, str]:
    servers = {"dbgproxy": stack.enter_context(Proxy(box, "--upstream", upstream.url)).url}
    if have(box, "nginx"):
        port = free_port()
        config = f"""sendfile on; keepalive_requests 1000000;
            proxy_cache_path nginx-cache keys_zone=files:10m;
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream.url};
                proxy_cache files; proxy_cache_lock on; proxy_cache_valid 200 404 1h; }} }}"""
        servers["nginx"] = stack.enter_context(nginx(box, port, config))
    if have(box, "debuginfod"):
        servers["elfutils"] = stack.enter_context(elfutils_server(box, urls=upstream.url))
    return servers


def compare_rates(box: Sandbox) -> None:
    client = build_opener(ProxyHandler({}))
    cases: list[tuple[str, list[DebugFiles], int]] = [
        ("16 kB hit", [debug_files(16_000)], 32),
        ("16 kB hits over 1,000 files", [debug_files(16_000) for _ in range(1000)], 32),
        ("Remembered miss", [], 32),
        ("10 MB hit", [debug_files(10_000_000)], 8),
    ]
    rows = []
    with Upstream() as upstream, ExitStack() as stack:
        servers = start_servers(box, stack, upstream)
        for title, served, connections in cases:
            for files in served:
                upstream.add(files.id, "debuginfo", files.debug)
                for url in servers.values():
                    assert client.open(url + files.path).read() == files.debug
            paths = [files.path for files in served] or [artifact_path(new_id())]
            rates: dict[str, list[float]] = {name: [] for name in servers}
            for _ in range(ROUNDS):
                for name, url in servers.items():
                    rates[name].append(request_rate(box, url, paths, connections, not served))
            medians = {name: statistics.median(runs) for name, runs in rates.items()}
            ratio = f"{medians['dbgproxy'] / medians['nginx']:.2f}" if "nginx" in medians else ""
            rows.append([title, *(f"{rate:,.0f}" for rate in medians.values()), ratio])
    print_table("Proxy: requests a second under wrk", ["Case", *servers, "Against nginx"], rows)


def peak_serving_a_gigabyte(box: Sandbox) -> str:
    files = debug_files()
    stored = box.cache / files.path[1:]
    stored.parent.mkdir(parents=True)
    stored.write_bytes(files.debug)
    os.truncate(stored, 1 << 30)
    with Proxy(box, "--offline") as proxy:
        box.run("wrk", "-t1", "-c100", "-d3s", "--timeout", "60s", proxy.url + files.path)
        assert proxy.status()["answers"]["hit"] >= 100
        status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB"


def readiness(box: Sandbox) -> str:
    """From starting the process to having a cached file in hand."""
    files = debug_files()
    stored = box.cache / files.path[1:]
    stored.parent.mkdir(parents=True)
    for number in range(100_000):
        if number % 50_000 == 0:  # a file can have only so many names
            stored.unlink(missing_ok=True)
            stored.write_bytes(files.debug)
        entry = f"{box.cache}/buildid/{new_id()}"
        os.mkdir(entry)
        os.link(stored, f"{entry}/debuginfo")
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        with Proxy(box, "--offline") as proxy:
            assert proxy.get(files.path).body == files.debug
            seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1000:.0f} ms"


def time_injection(box: Sandbox, urls: str) -> float:
    start = time.perf_counter()
    box.run(*jit.INJECT, env={"DEBUGINFOD_URLS": urls})
    return time.perf_counter() - start


def compare_injections(box: Sandbox) -> None:
    jit.record_node(box, 1000)
    port, prompt, proxied = free_port(), [], []
    with nginx(box, port, f"server {{ listen 127.0.0.1:{port}; return 404; }}") as instant:
        for _ in range(min(ROUNDS, 2)):
            jit.forget_injection(box)
            prompt.append(time_injection(box, instant))
            jit.forget_injection(box)
            with Upstream(latency=0.02) as upstream, Proxy(
                box, "--upstream", upstream.url
            ) as proxy:
                proxied.append(time_injection(box, proxy.url))
                lookups = sum(proxy.status()["answers"].values())
    ours, floor = statistics.median(proxied), statistics.median(prompt)
    print_table(
        "Proxy: perf inject -j on node, with the upstream 20 ms away",
        ["Lookups", "Sent upstream", "Through dbgproxy", "Against an instant 404", "Ratio"],
        [[lookups, upstream.count(), f"{ours:.2f} s", f"{floor:.2f} s", f"{ours / floor:.2f}"]],
    )


def run(box: Sandbox) -> None:
    if all(have(box, program) for program in ("node", "nginx", jit.PERF)):
        compare_injections(box)
    rows = []
    if have(box, "wrk"):
        compare_rates(box)
        rows.append(["Peak memory, serving 1 GB to 100 clients", peak_serving_a_gigabyte(box)])
    rows.append(["From start to first hit, with 100,000 entries", readiness(box)])
    print_table("Proxy: footprint", ["Case", "dbgproxy"], rows)

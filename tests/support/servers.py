"""The other servers that the proxy is tested with and measured against."""

import socket
from contextlib import contextmanager
from typing import Iterator
from urllib.request import ProxyHandler, build_opener

from support.sandbox import Argument, Sandbox
from support.upstream import free_port, wait_until


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(box: Sandbox, port: int, *command: Argument, urls: str = "") -> Iterator[str]:
    """Runs a server until the block ends, and yields its URL."""
    log = box.folder / f"server-{port}.log"
    with open(log, "w") as output:
        server = box.start(*command, env={"DEBUGINFOD_URLS": urls}, stdout=output, stderr=output)
    try:
        wait_until(lambda: is_listening(port) or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def nginx(box: Sandbox, port: int, http: str) -> Iterator[str]:
    """`http` is the body of that block of the config. Relative paths lie in the sandbox."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = box.folder / f"nginx-{port}.conf"
    # Only a root master changes user, and the sandbox is closed to any other.
    config.write_text(
        f"""user root; daemon off; pid nginx-{port}.pid; worker_processes auto;
        events {{ worker_connections 1024; }}
        http {{ access_log off; {" ".join(f"{kind}_temp_path temp-{kind};" for kind in kinds)}
            {http} }}"""
    )
    with serving(box, port, "nginx", "-e", "stderr", "-p", box.folder, "-c", config) as url:
        yield url


@contextmanager
def elfutils_server(box: Sandbox, *folders: Argument, urls: str = "") -> Iterator[str]:
    """debuginfod, once it has indexed the folders. It asks `urls` for what they lack."""
    port, direct = free_port(), build_opener(ProxyHandler({}))
    command = ("debuginfod", "-p", port, "-d", f"elfutils-{port}.sqlite", "-t0", "-g0")
    with serving(box, port, *command, *(("-F", *folders) if folders else ()), urls=urls) as url:

        def has_indexed() -> bool:
            with direct.open(url + "/metrics") as page:
                lines = set(page.read().decode().splitlines())
            return lines >= {
                'thread_work_total{role="traverse"} 1',
                'thread_work_pending{role="scan"} 0',
                'thread_busy{role="scan"} 0',
            }

        wait_until(lambda: not folders or has_indexed())
        yield url

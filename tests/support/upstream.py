"""A scripted debuginfod server on loopback, and a running dbgproxy.

    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        path = upstream.add(build_id, "debuginfo", debug_file)
        upstream.script(path, Reply(status=503), Reply(good_bytes, cut_at=100))
        assert proxy.get(path).status == 406 and upstream.count(path) == 1
"""

import http.client
import json
import re
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Union
from urllib.parse import quote, urlsplit

from support.sandbox import Argument, Sandbox

PATIENCE_SECONDS = 60
SIGN_IN_PAGE = b"<!DOCTYPE html>\n<html><body>Please sign in to the Wi-Fi.</body></html>\n"


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.01)


def artifact_path(build_id: str, kind: str = "debuginfo", source: str = "") -> str:
    return f"/buildid/{build_id}/{kind}{quote(source)}"


@dataclass
class Reply:
    """One answer. A `gate` holds it until set, so one that is never set makes a silent server."""

    body: bytes = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    gate: Optional[threading.Event] = None
    gate_at: Optional[int] = None  # how much of the body precedes the gate; None holds the headers
    cut_at: Optional[int] = None  # closes the connection after this much of the body
    reset: bool = False  # makes that close a TCP reset
    sized: bool = True  # False leaves out Content-Length, and ends the body by closing


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str]  # with names in lower case


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        upstream = self.server.upstream
        with upstream.lock:
            upstream.connections += 1
            upstream.sockets.add(self.connection)
        try:
            super().handle()
        except OSError:
            pass  # Clients hang up on purpose.
        finally:
            with upstream.lock:
                upstream.sockets.discard(self.connection)

    def do_GET(self) -> None:
        upstream = self.server.upstream
        request = Request(self.path, {name.lower(): text for name, text in self.headers.items()})
        reply = upstream.answer(request)
        upstream.stopping.wait(upstream.latency + reply.delay)
        if reply.gate_at is None:
            self.wait_at(reply.gate)
        body = self.send_head(request, reply)[: reply.cut_at]
        if reply.gate_at is not None:
            self.wfile.write(body[: reply.gate_at])
            self.wait_at(reply.gate)
        self.wfile.write(body[reply.gate_at :])
        self.close_connection = reply.cut_at is not None or not reply.sized
        if reply.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()

    def wait_at(self, gate: Optional[threading.Event]) -> None:
        while gate and not gate.wait(0.2):
            if self.server.upstream.stopping.is_set():
                raise ConnectionAbortedError

    def send_head(self, request: Request, reply: Reply) -> memoryview:
        """Returns the part of the body that is due. A reply with an ETag honours If-Range."""
        status, body, headers = reply.status, memoryview(reply.body), dict(reply.headers)
        wanted = re.fullmatch(r"bytes=(\d+)-", request.headers.get("range", ""))
        if wanted and status == 200 and request.headers.get("if-range", "") == headers.get("ETag"):
            headers["Content-Range"] = f"bytes {wanted[1]}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[int(wanted[1]) :]
        if reply.sized:
            headers.setdefault("Content-Length", str(len(body)))
        self.send_response(status)
        for name, text in headers.items():
            self.send_header(name, text)
        self.end_headers()
        return body


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    upstream: "Upstream"


class Upstream:
    """Listens from the start. What was neither added nor scripted gets `default`, at first 404."""

    def __init__(self, latency: float = 0, port: int = 0, tls: Optional[ssl.SSLContext] = None):
        self.latency = latency
        self.default = Reply(status=404)
        self.requests: list[Request] = []
        self.connections = 0  # accepted so far
        self.sockets: set[socket.socket] = set()
        self.lock = threading.Lock()
        self.stopping = threading.Event()
        self._scripts: dict[str, list[Reply]] = {}
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.upstream = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self) -> "Upstream":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Drops its connections and refuses new ones. `Upstream(port=old.port)` brings it back."""
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        with self.lock:
            for connection in self.sockets:
                try:
                    connection.shutdown(socket.SHUT_RDWR)
                except OSError:
                    pass

    def add(self, build_id: str, kind: str, content: Union[bytes, Path], source: str = "") -> str:
        """Serves a file, and returns the path of its URL."""
        body = content.read_bytes() if isinstance(content, Path) else content
        path = artifact_path(build_id, kind, source)
        self.script(path, Reply(body, headers={"X-DEBUGINFOD-SIZE": str(len(body))}))
        return path

    def script(self, path: str, *replies: Reply) -> None:
        """Gives these replies in turn, and the last one from then on."""
        with self.lock:
            self._scripts[path] = list(replies)

    def go_silent(self) -> threading.Event:
        """Accepts and never answers for unknown paths, until the returned event is set."""
        gate = threading.Event()
        self.default = Reply(status=404, gate=gate)
        return gate

    def answer(self, request: Request) -> Reply:
        with self.lock:
            self.requests.append(request)
            replies = self._scripts.get(request.path, [self.default])
            return replies.pop(0) if len(replies) > 1 else replies[0]

    def asked(self, part: str = "") -> list[Request]:
        """The requests whose path holds `part`. A slow reply also draws probes for unknown ids."""
        with self.lock:
            return [request for request in self.requests if part in request.path]

    def count(self, part: str = "") -> int:
        return len(self.asked(part))

    def wait_for(self, part: str, count: int = 1) -> None:
        wait_until(lambda: self.count(part) >= count)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Proxy:
    """A dbgproxy on a free port. Leaving the `with` block checks that SIGTERM ends it cleanly."""

    def __init__(
        self,
        box: Sandbox,
        *options: Argument,
        listen: str = "127.0.0.1:0",
        env: Optional[Mapping[str, str]] = None,
        **popen: Any,
    ) -> None:
        self._log = tempfile.TemporaryFile(dir=box.folder)
        command = ("dbgproxy", "--listen", listen, *options)
        streams = {"stdout": subprocess.PIPE, "stderr": self._log}
        self.process = box.start(*command, env=env, text=True, **streams, **popen)
        assert self.process.stdout
        with self.process.stdout as output:
            self.url: str = output.readline().strip()
        assert self.url, f"dbgproxy did not start:\n{self.log()}"
        self.env = {"DEBUGINFOD_URLS": self.url}

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.stop()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(PATIENCE_SECONDS) == 0, self.log()
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return Path(f"/proc/self/fd/{self._log.fileno()}").read_text()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS * 2)

    def get(
        self, path: str, headers: Optional[Mapping[str, str]] = None, method: str = "GET"
    ) -> Answer:
        connection = self.connect()
        try:
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def status(self) -> Any:
        return json.loads(self.get("/status").body)


def free_port() -> int:
    with socket.socket() as placeholder:
        placeholder.bind(("127.0.0.1", 0))
        return int(placeholder.getsockname()[1])


def write_config(box: Sandbox, text: str) -> Path:
    path = box.home / ".config" / "dbgproxy" / "config"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path

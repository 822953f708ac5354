"""Two proxies on one small cache, behind an upstream that misbehaves.

One proxy runs throughout, so that growth shows. The other is killed over and over, as are some of
the prefetches and imports that run beside them. Every byte that is served is checked.
"""

import http.client
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from subprocess import DEVNULL
from typing import Callable

from support.debug_files import DebugFiles, debug_files, new_id
from support.sandbox import BUILD, Argument, Sandbox
from support.upstream import (
    SIGN_IN_PAGE,
    Proxy,
    Reply,
    Request,
    Upstream,
    artifact_path,
    free_port,
    wait_until,
)

FILES = 150
CAP_MB = 8
PINNED_MAX = 100
# The proxy's tables of recent files and misses are bounded at about this, together.
GROWTH_ALLOWED_KB = 16 << 10


class MoodyUpstream(Upstream):
    def __init__(self, files: list[DebugFiles]) -> None:
        super().__init__()
        self.bodies = {one.path: one.debug for one in files}

    def answer(self, request: Request) -> Reply:
        body = self.bodies.get(request.path)
        if body is None:
            return Reply(status=random.choice([404] * 9 + [500]))
        tagged, cut = {"ETag": '"same"'}, random.randrange(len(body))
        faults = [
            Reply(status=503),
            Reply(SIGN_IN_PAGE),
            Reply(debug_files().debug),
            Reply(body, cut_at=cut),
            Reply(body, cut_at=cut, reset=True, headers=tagged),
            Reply(body, delay=0.3),
        ]
        return random.choice(faults) if random.random() < 0.3 else Reply(body, headers=tagged)


class Soak:
    def __init__(self, box: Sandbox, files: list[DebugFiles], upstream: Upstream) -> None:
        self.box, self.files = box, files
        box.env.update(DBGPROXY_UPSTREAMS=upstream.url, DBGPROXY_MAX_SIZE=f"{CAP_MB}M")
        self.counts: Counter[str] = Counter()
        self.over = threading.Event()
        self.pinned: list[DebugFiles] = []
        self.address = f"127.0.0.1:{free_port()}"
        self.report = self.prepare_report()
        self.steady, self.victim = Proxy(box), Proxy(box, listen=self.address)

    def prepare_report(self) -> str:
        """A recording whose names can come only from an imported, and so pinned, file."""
        if not self.box.can_record():
            self.counts["reports skipped, as perf record is not allowed"] = 1
            return ""
        binary = self.box.compile("inlines.c", "app")
        self.box.record(binary, 30, options="--call-graph dwarf -F 500")
        self.box.run("dbgcache", "import", binary)
        binary.unlink()
        report = self.box.run("dbgreport", "--format", "folded").stdout
        assert "churn;stir;mix" in report
        return report

    def ask(self, proxy: Proxy) -> None:
        chance = random.random()
        files = self.files[int(FILES * random.random() ** 3)] if chance < 0.75 else None
        absent = new_id() if chance < 0.9 else f"{random.randrange(100):040x}"
        answer = proxy.get(files.path if files else artifact_path(absent))
        assert answer.status in (200 if files else 404, 406), (answer.status, answer.body)
        assert answer.status != 200 or (files and answer.body == files.debug), "wrong bytes"
        self.counts[f"answers of {answer.status}"] += 1

    def ask_victim(self) -> None:
        try:
            self.ask(self.victim)
        except (OSError, http.client.HTTPException):
            self.counts["requests cut by a kill"] += 1

    def kill_victim(self) -> None:
        assert self.victim.process.poll() is None, self.victim.log()
        self.victim.kill()
        self.victim = Proxy(self.box, listen=self.address)
        self.counts["kills of the proxy"] += 1

    def run_or_kill(self, *command: Argument) -> int:
        with self.box.start(*command, stdout=DEVNULL, stderr=DEVNULL) as process:
            if random.random() < 0.3:
                time.sleep(random.random() / 20)
                process.kill()
        assert process.returncode in (0, 1, -9), command
        self.counts[f"{command[0]} {'kills' if process.returncode < 0 else 'runs'}"] += 1
        return process.returncode

    def prefetch(self) -> None:
        lines = [f"{one.id} debuginfo\n" for one in random.sample(self.files, 8)]
        (self.box.folder / "ids").write_text("".join(lines))
        self.run_or_kill("dbgprefetch", "--ids", "ids")

    def import_file(self) -> None:
        files = debug_files() if len(self.pinned) < PINNED_MAX else random.choice(self.pinned)
        (self.box.folder / "import").write_bytes(files.debug)
        status = self.run_or_kill("dbgcache", "import", "import")
        assert status != 1
        if status == 0 and files not in self.pinned:
            self.pinned.append(files)
        for one in self.pinned:
            assert (self.box.cache / one.path[1:]).read_bytes() == one.debug, "a pin was lost"

    def make_report(self) -> None:
        if self.report:
            assert self.box.run("dbgreport", "--format", "folded").stdout == self.report
            self.counts["reports"] += 1

    def repeat(self, step: Callable[[], None], pause: float) -> None:
        while not self.over.wait(random.uniform(0, 2 * pause)):
            step()

    def work_for(self, seconds: float) -> None:
        steps: list[tuple[Callable[[], None], float]] = [
            *[(lambda: self.ask(self.steady), 0.04), (self.ask_victim, 0.08)] * 2,
            (self.kill_victim, 1),
            (self.prefetch, 1),
            (self.import_file, 1),
            (self.make_report, 2),
        ]
        self.over.clear()
        with ThreadPoolExecutor(len(steps)) as pool:
            jobs = [pool.submit(self.repeat, *step) for step in steps]
            wait(jobs, seconds, FIRST_EXCEPTION)
            self.over.set()
            for job in jobs:
                job.result()

    def footprint(self) -> tuple[int, int]:
        """The steady proxy's own memory, in kB, and its descriptors, once it is idle."""
        wait_until(lambda: self.steady.status()["lookups"] == 0)
        process = Path(f"/proc/{self.steady.process.pid}")
        memory = (process / "status").read_text().split("RssAnon:")[1].split()[0]
        return int(memory), len(os.listdir(process / "fd"))

    def check_cache(self) -> None:
        self.box.run("dbgcache", "verify")
        stored = [one for one in self.files if (self.box.cache / one.path[1:]).exists()]
        for one in stored:
            assert (self.box.cache / one.path[1:]).read_bytes() == one.debug, "wrong bytes"
        assert sum(len(one.debug) for one in stored) <= (CAP_MB + 1) << 20, "the cap did not hold"
        self.counts["pinned files kept"] = len(self.pinned)


def soak(box: Sandbox, seconds: float) -> dict[str, int]:
    files = [debug_files(random.choice([0, 60_000, 500_000])) for _ in range(FILES)]
    with MoodyUpstream(files) as upstream:
        run = Soak(box, files, upstream)
        with run.steady:
            try:
                footprints = []
                for _ in range(3):
                    run.work_for(seconds / 3)
                    footprints.append(run.footprint())
            finally:
                run.victim.kill()
    run.check_cache()
    for third, (memory, descriptors) in enumerate(footprints, 1):
        run.counts[f"memory in kB after third {third}"] = memory
        run.counts[f"descriptors after third {third}"] = descriptors
    # A sanitizer keeps freed memory, and checks for leaks itself when the proxy ends.
    is_sanitized = b"san_init" in (BUILD / "bin" / "dbgproxy").read_bytes()
    assert is_sanitized or footprints[-1][0] - footprints[0][0] < GROWTH_ALLOWED_KB, footprints
    assert footprints[-1][1] - footprints[0][1] < 8, footprints
    return dict(run.counts)

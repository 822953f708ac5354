"""One small program's files, and as many copies under other build-ids as a test needs."""

import os
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from support.sandbox import Sandbox
from support.upstream import artifact_path


def new_id() -> str:
    return os.urandom(20).hex()


@dataclass(frozen=True)
class DebugFiles:
    id: str
    debug: bytes
    stripped: bytes
    symbols_only: bytes

    @property
    def path(self) -> str:
        return artifact_path(self.id)


@lru_cache(maxsize=None)
def _original() -> DebugFiles:
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        binary = box.compile("inlines.c", "app")
        box.run("strip", "--strip-debug", "-o", "symbols", binary)
        debug = box.split_debug(binary)
        contents = (file.read_bytes() for file in (debug, binary, box.folder / "symbols"))
        return DebugFiles(box.build_id(binary), *contents)


def debug_files(size: int = 0, build_id: str = "") -> DebugFiles:
    """Under a fresh id. Random bytes bring the debug file up to `size`."""
    original, build_id = _original(), build_id or new_id()
    debug, stripped, symbols_only = (
        content.replace(bytes.fromhex(original.id), bytes.fromhex(build_id))
        for content in (original.debug, original.stripped, original.symbols_only)
    )
    padding = os.urandom(max(0, size - len(debug)))
    return DebugFiles(build_id, debug + padding, stripped, symbols_only)

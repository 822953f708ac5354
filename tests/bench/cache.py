"""dbgcache: importing a large package beside dpkg-deb, and upkeep of a very large cache."""

import os
import shutil
from pathlib import Path

from bench.measure import measure, print_table
from support.many_builds import debug_file, lay_out
from support.sandbox import Sandbox

ENTRIES = int(os.environ.get("BENCH_ENTRIES", "100000"))
PACKAGE_BYTES = 40 << 20


def large_package(box: Sandbox) -> Path:
    """Packs installed debug files as Debian does, so that no download is needed."""
    tree = box.folder / "package"
    (tree / "DEBIAN").mkdir(parents=True)
    control = (
        "Package: large\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: large\n"
    )
    (tree / "DEBIAN" / "control").write_text(control)
    room = PACKAGE_BYTES
    for path in sorted(Path("/usr/lib/debug/.build-id").glob("*/*.debug")):
        if path.stat().st_size <= room:
            room -= path.stat().st_size
            shutil.copy(path, tree)
    box.run("dpkg-deb", "-Zxz", "-z1", "--nocheck", "-b", tree, "large.deb")
    shutil.rmtree(tree)
    return box.folder / "large.deb"


def time_packages(box: Sandbox) -> None:
    package = large_package(box)
    unpacked, bundle = box.folder / "unpacked", box.folder / "bundle.tar.zst"

    def clear() -> None:
        for folder in (box.cache, unpacked):
            shutil.rmtree(folder, ignore_errors=True)

    peer = measure(box, "dpkg-deb", "-x", package, unpacked, before=clear)
    ours = measure(box, "dbgcache", "import", package, before=clear)
    tar = measure(box, "tar", "--zstd", "-cf", bundle, "-C", box.cache, "buildid")
    export = measure(box, "dbgcache", "export", "--all", "-o", bundle)
    untar = measure(box, "tar", "-xf", bundle, "--one-top-level=unpacked", before=clear)
    restore = measure(box, "dbgcache", "import", bundle, before=clear)
    clear()
    cases = [
        ("import the package", ours, "dpkg-deb -x", peer),
        ("export --all", export, "tar --zstd -c", tar),
        ("import that bundle", restore, "tar -x", untar),
    ]
    print_table(
        f"dbgcache on a package of {package.stat().st_size / 1e6:.0f} MB",
        ["Job", "dbgcache", "Peer", "Its time", "Times as fast"],
        [(*case, f"{case[3].seconds / case[1].seconds:.2f}") for case in cases],
    )


def time_upkeep(box: Sandbox) -> None:
    one = box.folder / "one.debug"
    one.write_bytes(debug_file(ENTRIES))
    commands = ("status", "gc", "list", "import one.debug")
    box.run("dbgcache", "import", one)
    small = [measure(box, "dbgcache", *command.split()) for command in commands]
    lay_out(box.cache, range(ENTRIES))
    large = [measure(box, "dbgcache", *command.split()) for command in commands]
    walk = measure(box, "du", "-s", box.cache)
    print_table(
        "dbgcache on a large cache",
        ["Command", "1 entry", f"{ENTRIES:,} entries"],
        [*zip(commands, small, large), ("du -s, for scale", "", walk)],
    )
    shutil.rmtree(box.cache)


def run(box: Sandbox) -> None:
    time_packages(box)
    time_upkeep(box)

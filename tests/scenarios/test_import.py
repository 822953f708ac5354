"""dbgcache import: packages, archives, folders, and those that are damaged or overstep a limit."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

import pytest

from support.debug_files import debug_files
from support.sandbox import Sandbox
from support.upstream import wait_until


@dataclass(frozen=True)
class Build:
    id: str
    whole: bytes
    stripped: bytes
    debug: bytes


@pytest.fixture(scope="module")
def builds(tmp_path_factory: pytest.TempPathFactory) -> list[Build]:
    box = Sandbox(tmp_path_factory.mktemp("builds"))
    made = []
    for level in "12":
        binary = box.compile("inlines.c", "app", f"-O{level}")
        whole = binary.read_bytes()
        debug = box.split_debug(binary).read_bytes()
        made.append(Build(box.build_id(binary), whole, binary.read_bytes(), debug))
    return made


def tar(files: Mapping[str, bytes], *extra: tarfile.TarInfo) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for member in extra:
            archive.addfile(member)
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zipped(files: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def take(box: Sandbox, data: bytes, status: int = 0) -> str:
    """Imports bytes under a name that says nothing, and returns all that was printed."""
    done = box.run("dbgcache", "import", write(box.folder / "input", data), status=status)
    return done.stdout + done.stderr


def held(box: Sandbox) -> dict[str, bytes]:
    files = (path for kind in ("debuginfo", "executable") for path in box.cache.glob(f"*/*/{kind}"))
    return {f"{path.parent.name}/{path.name}": path.read_bytes() for path in files}


def pair(build: Build) -> dict[str, bytes]:
    return {f"{build.id}/debuginfo": build.debug, f"{build.id}/executable": build.stripped}


def package_files(build: Build) -> dict[str, bytes]:
    return {
        "usr/bin/app": build.stripped,
        "usr/lib/debug/.build-id/00/not-its-id.debug": build.debug,
        "usr/share/doc/changelog.gz": gzip.compress(b"nothing happened\n"),
    }


@pytest.mark.parametrize("kind", ["tar", "gz", "bz2", "xz", "zip", "nested"])
def test_archives_are_known_by_content(box: Sandbox, builds: list[Build], kind: str) -> None:
    files = package_files(builds[0])
    packed = {
        "tar": tar(files),
        "gz": gzip.compress(tar(files)[:700]) + gzip.compress(tar(files)[700:]) + bytes(99),
        "bz2": bz2.compress(tar(files)),
        "xz": lzma.compress(tar(files)),
        "zip": zipped(files),
        "nested": tar({"a": zipped({"b": gzip.compress(tar(files))})}),
    }[kind]
    assert "Found 1 build-id. Imported 1 debug file, 1 executable." in take(box, packed)
    assert held(box) == pair(builds[0])
    (entry,) = json.loads(box.run("dbgcache", "list", "--json").stdout)
    assert (entry["name"], entry["pinned"]) == ("usr/bin/app", True)
    assert "Already here, as good or better: 2 files" in take(box, packed)


@pytest.mark.parametrize("compression", ["xz", "zstd"])
def test_debian_package(box: Sandbox, builds: list[Build], compression: str) -> None:
    control = "Package: app\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: app\n"
    for name, data in {**package_files(builds[0]), "DEBIAN/control": control.encode()}.items():
        write(box.folder / "tree" / name, data)
    box.run("dpkg-deb", f"-Z{compression}", "--nocheck", "-b", "tree", "app.ddeb")
    box.run("sh", "-c", "cat app.ddeb | dbgcache import -")
    assert held(box) == pair(builds[0])


def test_arch_package(box: Sandbox, builds: list[Build]) -> None:
    files = {".PKGINFO": b"pkgname = app\n", ".MTREE": gzip.compress(b"#mtree\n")}
    box.run("zstd", write(box.folder / "app.pkg.tar", tar(files | package_files(builds[0]))))
    box.run("dbgcache", "import", "app.pkg.tar.zst")
    assert held(box) == pair(builds[0])


def rpm_package(box: Sandbox, files: Mapping[str, bytes], payload: str) -> bytes:
    for name, data in files.items():
        write(box.folder / "tree" / name, data)
    spec = (
        "%define __os_install_post %{nil}\n%define _build_id_links none\n"
        f"%define _binary_payload {payload}\n"
        "Name: app\nVersion: 1\nRelease: 1\nSummary: app\nLicense: none\nAutoReq: no\n"
        f"%description\napp\n%install\ncp -r {box.folder}/tree/usr %{{buildroot}}\n%files\n/usr\n"
    )
    box.run("rpmbuild", "-bb", write(box.folder / "app.spec", spec.encode()))
    return next(box.home.glob("rpmbuild/RPMS/*/*.rpm")).read_bytes()


@pytest.mark.full
@pytest.mark.parametrize("payload", ["w9.gzdio", "w2.xzdio", "w3.zstdio", "w9.bzdio", "w.ufdio"])
def test_rpm_package(box: Sandbox, builds: list[Build], payload: str) -> None:
    take(box, rpm_package(box, package_files(builds[0]), payload))
    assert held(box) == pair(builds[0])


@pytest.mark.full
def test_rpm_package_that_is_changed_or_cut(box: Sandbox, builds: list[Build]) -> None:
    filler = random.Random(1).randbytes(400_000)
    good = rpm_package(box, {"usr/a": builds[0].debug, "usr/b": filler}, "w9.gzdio")
    bad = bytearray(good)
    bad[bad.index(filler[200_000:200_016])] ^= 1
    assert "so they were left out" in take(box, bytes(bad), status=1) and not held(box)
    assert "cut short" in take(box, good[:-200_000], status=1)
    assert list(held(box).values()) == [builds[0].debug]


def test_compressed_module(box: Sandbox) -> None:
    box.compile("inlines.c", "module.o", "-c")
    box.run("ld", "-r", "--build-id", "module.o", "-o", "module.ko")
    module = box.folder / "module.ko"
    take(box, lzma.compress(module.read_bytes()))
    assert held(box)[f"{box.build_id(module)}/debuginfo"] == module.read_bytes()


def test_folder_is_walked_without_following_links(box: Sandbox, builds: list[Build]) -> None:
    tree = box.folder / "tree"
    write(tree / "client" / builds[0].id / "debuginfo", builds[0].debug)
    write(tree / "client" / builds[1].id / "debuginfo", b"")
    write(tree / "out dir" / "app", builds[0].stripped)
    write(tree / "perf.data", b"PERFILE2" + bytes(100))
    box.compile("inlines.c", "tree/app.o", "-c")
    (tree / "link").symlink_to(write(box.folder / "outside" / "app", builds[1].whole))
    (tree / "loop").symlink_to(box.folder)
    box.run("mkfifo", tree / "fifo")
    assert "lack of a build-id: 1 ELF file" in box.run("dbgcache", "import", tree).stdout
    assert held(box) == pair(builds[0]) and not (box.cache / "recordings").exists()
    assert "client" not in (box.cache / "buildid" / builds[0].id / "info").read_text()


def test_installed_debug_files(box: Sandbox) -> None:
    files = sorted(Path("/usr/lib/debug/.build-id").glob("*/*.debug"))
    small = [path for path in files if path.stat().st_size < 100_000][:50]
    if not small:
        pytest.skip("libc6-dbg is not installed")
    box.run("dbgcache", "import", *small)
    assert {f"{path.parent.name}{path.stem}/debuginfo" for path in small} <= set(held(box))


def test_stripped_never_replaces_better(box: Sandbox, builds: list[Build]) -> None:
    build = builds[0]
    take(box, build.stripped)
    assert held(box) == {f"{build.id}/executable": build.stripped}
    take(box, build.whole)
    take(box, tar(package_files(build)))
    assert held(box) == dict.fromkeys(pair(build), build.whole)
    assert json.loads(box.run("dbgcache", "status", "--json").stdout)["size"] == len(build.whole)


def test_paths_and_links_in_archives_are_inert(box: Sandbox, builds: list[Build]) -> None:
    outside = write(box.folder / "outside", builds[1].whole)
    links = [tarfile.TarInfo("soft"), tarfile.TarInfo("hard")]
    for link, kind in zip(links, (tarfile.SYMTYPE, tarfile.LNKTYPE)):
        link.type, link.linkname = kind, str(outside)
    files = {
        "DBGPROXY-BUNDLE": b"1\n",
        "recordings/ab/../../../../../escaped": b"text",
        "recordings/ab/pinned": b"text",
        "../\x1b[31mescaped": builds[0].debug,
        str(box.folder / "escaped"): builds[0].stripped,
        "soft": b"overwritten",
    }
    take(box, tar(files, *links))
    assert held(box) == pair(builds[0]) and outside.read_bytes() == builds[1].whole
    assert not list(box.folder.rglob("*escaped")) and not (box.cache / "recordings").exists()
    assert "\x1b" not in box.run("dbgcache", "list").stdout


def test_cut_archive_keeps_what_was_whole(box: Sandbox, builds: list[Build]) -> None:
    filler = random.Random(1).randbytes(400_000)
    packed = gzip.compress(tar({"first": builds[0].debug, "second": builds[1].debug + filler}))
    printed = take(box, packed[:20_000], status=1)
    assert "input: the archive is damaged or cut short" in printed
    assert "input: second: this file, and any after it, could not" in printed
    assert held(box) == {f"{builds[0].id}/debuginfo": builds[0].debug}


def zstd(data: bytes, command: str = "zstd") -> bytes:
    words = [*command.split(), "-c"]
    return subprocess.run(words, input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "command, padding", [("zstd --long=31", b""), ("pzstd", b""), ("zstd", b"\0"), ("zstd", b"\n")]
)
def test_other_ways_to_write_zstd(
    box: Sandbox, builds: list[Build], command: str, padding: bytes
) -> None:
    take(box, zstd(tar(package_files(builds[0])), command) + padding * 5000)
    assert held(box) == pair(builds[0])


def in_zip(data: bytes) -> bytes:
    return zipped({"inner": data})


@pytest.mark.parametrize("compress", [lzma.compress, gzip.compress, zstd, in_zip])
def test_a_late_checksum_keeps_a_wrong_file_out(
    box: Sandbox, builds: list[Build], compress: Callable[[bytes], bytes]
) -> None:
    build, filler = builds[0], random.Random(1).randbytes(400_000)
    take(box, build.stripped)
    good = compress(tar({"first": build.whole + filler, "rest": bytes(1 << 20)}))
    # Random bytes are stored as they are, so only the closing checksum shows this change.
    bad = bytearray(good)
    bad[bad.index(filler[200_000:200_016])] ^= 1
    assert "so they were left out" in take(box, bytes(bad), status=1)
    assert held(box) == {f"{build.id}/executable": build.stripped}
    assert not list((box.cache / "incoming").iterdir())
    take(box, good)
    assert held(box) == dict.fromkeys(pair(build), build.whole + filler)


@pytest.mark.parametrize("compress", [lzma.compress, gzip.compress, bz2.compress, zstd, in_zip])
def test_a_file_from_before_a_cut_gives_way_to_the_next_copy(
    box: Sandbox, builds: list[Build], compress: Callable[[bytes], bytes]
) -> None:
    debug, filler = builds[0].debug, random.Random(1).randbytes(1_200_000)
    take(box, compress(tar({"first": debug + b"?", "rest": filler}))[:-100_000], status=1)
    assert list(held(box).values()) == [debug + b"?"]
    take(box, debug)
    assert list(held(box).values()) == [debug]


def test_held_files_need_no_descriptors_and_die_with_their_import(box: Sandbox) -> None:
    packed = gzip.compress(tar({str(number): debug_files().debug for number in range(100)}), 0)
    incoming = box.cache / "incoming"
    for is_killed in (True, False):
        command = ("sh", "-c", "ulimit -n 32 && exec dbgcache import -")
        with box.start(*command, stdin=subprocess.PIPE) as importer:
            assert importer.stdin
            importer.stdin.write(packed[: len(packed) // 2])
            importer.stdin.flush()
            wait_until(lambda: len(list(incoming.glob("*"))) > 40)
            if is_killed:
                importer.kill()
                importer.wait()
            box.run("dbgcache", "gc")
            assert not held(box) and is_killed != any(incoming.iterdir())
            if not is_killed:
                importer.communicate(packed[len(packed) // 2 :])
    assert importer.returncode == 0 and len(held(box)) == 100


def test_zip_member_with_a_wrong_byte_is_left_out(box: Sandbox, builds: list[Build]) -> None:
    files = {"bad": builds[1].debug, "good": builds[0].debug}
    packed = bytearray(zipped(files, zipfile.ZIP_STORED))
    packed[packed.index(b"GNU C")] ^= 1
    assert "input: bad: " in take(box, bytes(packed), status=1)
    assert held(box) == {f"{builds[0].id}/debuginfo": builds[0].debug}


def test_an_encrypted_zip_is_not_called_damaged(box: Sandbox, builds: list[Build]) -> None:
    packed = bytearray(zipped({"app": builds[0].whole}))
    packed[6] |= 1  # the first member's flag
    (line,) = take(box, bytes(packed), status=1).splitlines()
    assert "encrypted" in line


def test_no_truncation_stores_a_wrong_file(box: Sandbox, builds: list[Build]) -> None:
    files = package_files(builds[0])
    plain = tar(files)
    for number, packed in enumerate((plain, lzma.compress(plain), zstd(plain), zipped(files))):
        for size in range(0, len(packed), len(packed) // 100):
            write(box.folder / "cuts" / f"{number}-{size}", packed[:size])
    box.run("dbgcache", "import", "cuts", status=1)
    assert held(box) == pair(builds[0])


def test_limits(box: Sandbox, builds: list[Build]) -> None:
    packed = builds[0].debug
    for _ in range(8):
        packed = tar({"inner": packed})
    assert "nested past the limit of 8" in take(box, tar({"inner": packed}), status=1)
    assert not held(box)
    take(box, packed)
    assert held(box)

    # Frames may be joined, which makes 100 GB of zeros cheaply.
    member = tarfile.TarInfo("zeros")
    member.size = 100 << 30
    write(box.folder / "head", member.tobuf())
    box.run("sh", "-c", "zstd head && head -c 16M /dev/zero | zstd > zeros")
    bomb = (box.folder / "head.zst").read_bytes() + (box.folder / "zeros").read_bytes() * 6400
    assert "over 1000 times its size" in take(box, bomb, status=1)


def test_useless_input_gets_one_reason(box: Sandbox, builds: list[Build]) -> None:
    nameless = box.compile("inlines.c", "app", "-Wl,--build-id=none").read_bytes()
    for data, reason in [
        (b"", "not an ELF file, package"),
        (b"<html>sign in</html>", "not an ELF file, package"),
        (b"\xed\xab\xee\xdb" + b"no rpm" * 100, "not an ELF file, package"),
        (builds[0].whole[:-10], "cut short"),
        (nameless, "--build-id"),
        (b"PERFILE2" + bytes(100), "dbgprefetch"),
        (tar({"DBGPROXY-BUNDLE": b"2\n", "app": builds[0].whole}), "upgrade"),
    ]:
        (line,) = take(box, data, status=1).splitlines()
        assert reason in line
    assert "No such file" in box.run("dbgcache", "import", "nowhere", status=1).stderr
    assert not held(box)


@pytest.mark.usefixtures("needs_perf")
@pytest.mark.parametrize("with_recording", [False, True])
def test_perf_archive(box: Sandbox, with_recording: bool) -> None:
    """Packed as `perf archive` does it, which not every distribution installs."""
    app = box.compile("inlines.c", "app")
    recording = box.record(app, options="-F 999")
    box.run("perf", "buildid-cache", "-a", app)
    box.run("tar", "-cjf", "perf.symbols.tar.bz2", "-C", box.home / ".debug", ".")
    box.run("tar", "-cjf", "all.tar.bz2", "perf.data", "perf.symbols.tar.bz2")
    shutil.rmtree(box.home / ".debug")
    archive = "all.tar.bz2" if with_recording else "perf.symbols.tar.bz2"
    paths = box.run("dbgcache", "import", "--print-recordings", archive).stdout.splitlines()
    assert [Path(path).read_bytes() for path in paths] == [recording.read_bytes()] * with_recording
    assert held(box)[f"{box.build_id(app)}/executable"] == app.read_bytes()
    assert f"  {app}\n" in box.run("dbgcache", "list").stdout

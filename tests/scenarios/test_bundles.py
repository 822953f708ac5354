"""A recording's symbols carried in a bundle, and the recipes of docs/recipes.md."""

import json
import re
import shutil
from pathlib import Path
from typing import Callable

import pytest

from support.sandbox import PROGRAMS, ROOT, Sandbox
from support.upstream import Proxy, Upstream

pytestmark = pytest.mark.usefixtures("needs_perf")

FORMATS = ("report", "folded", "json")
USER_STACKS = "-F 999 --call-graph dwarf"


def reports(box: Sandbox, recording: Path, *prefix: str) -> list[str]:
    return [box.run(*prefix, "dbgreport", "--format", name, recording).stdout for name in FORMATS]


def unpack(box: Sandbox, bundle: Path) -> list[Path]:
    printed = box.run("dbgcache", "import", "--print-recordings", bundle).stdout
    return [Path(line) for line in printed.splitlines()]


def members(box: Sandbox, bundle: str) -> str:
    return box.run("tar", "-tf", bundle).stdout


def dwz_app(box: Sandbox) -> Path:
    """A stripped program whose debug file and dwz file are in the cache alone."""
    app, sibling = (box.compile("inlines.c", name) for name in ("app", "sibling"))
    box.run("dwz", "-m", "common", "-M", "/nowhere/common", app, sibling)
    parts = (box.split_debug(app), box.folder / "common")
    box.run("dbgcache", "import", *parts)
    for part in (*parts, sibling):
        part.unlink()
    return app


def app_without_id(box: Sandbox) -> Path:
    app = box.compile("inlines.c", "app", "-Wl,--build-id=none")
    box.run("objcopy", f"--add-gnu-debuglink={box.split_debug(app)}", app)
    return app


def app_with_a_long_id(box: Sandbox) -> Path:
    """perf records only the first 20 bytes."""
    app = box.compile("inlines.c", "app", f"-Wl,--build-id=0x{'5a' * 32}")
    box.run("dbgcache", "import", box.split_debug(app))
    return app


def split_app(box: Sandbox, version: int) -> Path:
    """Its second unit is the one that runs, so that the bases in its skeleton are not zero."""
    flags = ("-c", "-gsplit-dwarf", f"-gdwarf-{version}")
    first = box.compile("inlines.c", "app-first.o", *flags, "-Dmain=other_main", "-Dmix=other_mix")
    second = box.compile("inlines.c", str(box.folder / "app.o"), *flags)
    box.run("gcc", "-Wl,--build-id", first, second, "-o", "app")
    return box.folder / "app"


APPS: dict[str, Callable[[Sandbox], Path]] = {
    "dwz": dwz_app,
    "no id": app_without_id,
    "long id": app_with_a_long_id,
    "no ids recorded": dwz_app,
    "threads": dwz_app,
    "split DWARF 4": lambda box: split_app(box, 4),
    "split DWARF 5": lambda box: split_app(box, 5),
}


@pytest.mark.parametrize("case", APPS)
def test_the_same_report_elsewhere(box: Sandbox, case: str) -> None:
    app = APPS[case](box)
    options = {"no ids recorded": "-B", "threads": "--threads"}.get(case, "")
    recording = box.record(app, 100, options=f"{USER_STACKS} {options}")
    here = reports(box, recording)
    assert "main;work;churn;stir;mix" in here[1]
    box.run("dbgcache", "export", "-o", "bundle.tar.zst")
    assert "/source/" not in members(box, "bundle.tar.zst")
    for path in box.folder.glob("app*"):
        path.unlink()

    elsewhere = Sandbox(box.folder / "elsewhere")
    (carried,) = unpack(elsewhere, box.folder / "bundle.tar.zst")
    elsewhere.run("dbgcache", "gc", "--max-size", "0")
    assert reports(elsewhere, carried) == here


@pytest.mark.full
def test_kernel_vdso_jit_and_libraries_travel(box: Sandbox) -> None:
    """The other machine has another name, and no /proc/kallsyms, JIT map or debug files."""
    if not shutil.which("node") or box.run("unshare", "-rmu", "true", status=None).returncode:
        pytest.skip("needs node and user namespaces")
    program = (
        "function spin() { for (let i = 0; i < 1e5; i++) process.hrtime(); }"
        "for (let i = 0; i < 20; i++) spin();"
    )
    recording = box.record("node", "--perf-basic-prof", "-e", program, options="-F 999 -g")
    here = reports(box, recording)
    box.run("dbgcache", "export", "-o", "bundle.tar.zst")
    frames = [frame for line in here[2].splitlines() for frame in json.loads(line)["frames"]]
    named = {frame["object"] for frame in frames if frame["function"]}
    (jit_map,) = (name for name in named if name.endswith(".map"))
    Path(jit_map).unlink()

    elsewhere = Sandbox(box.folder / "elsewhere")
    (carried,) = unpack(elsewhere, box.folder / "bundle.tar.zst")
    hidden = ["/proc/kallsyms", "/sys/kernel/notes", *(n for n in named if "node" in Path(n).name)]
    script = "hostname elsewhere; mount -t tmpfs none /usr/lib/debug;"
    script += "".join(f"mount --bind /dev/null {path};" for path in hidden) + 'exec "$@"'
    assert reports(elsewhere, carried, "unshare", "-rmu", "sh", "-ec", script, "sh") == here
    assert ("[vdso]" in elsewhere.run("dbgcache", "list").stdout) and "spin" in here[1]


def test_symbols_only_and_sources(box: Sandbox) -> None:
    app = box.compile("inlines.c", "app")
    build_id = box.build_id(app)
    recording = box.record(app, 100, options=USER_STACKS)
    here = reports(box, recording)
    box.run("dbgcache", "export", "--symbols-only", "--sources", "-o", "bundle", recording)
    assert "perf.data" not in members(box, "bundle")
    whole = app.read_bytes()
    app.unlink()
    assert f"no file for {app}" in box.run("dbgcache", "export", "-o", "lacking").stderr
    assert "overwrite" in box.run("dbgcache", "export", "-o", recording, status=2).stderr

    assert unpack(box, box.folder / "bundle") == [] and reports(box, recording) == here
    (box.folder / "static").mkdir()
    box.run("tar", "-xf", "bundle", "-C", "static")
    entry = box.folder / "static" / "buildid" / build_id
    assert (entry / "executable").read_bytes() == (entry / "debuginfo").read_bytes() == whole
    source = PROGRAMS / "inlines.c"
    assert Path(f"{entry}/source{source}").read_bytes() == source.read_bytes()


def test_pin_unpin_and_forget_by_recording(box: Sandbox) -> None:
    recording = box.record(dwz_app(box), 50, options="-F 999")
    assert "2 objects" in box.run("dbgcache", "unpin", recording).stdout
    box.run("dbgcache", "pin", recording)
    box.run("dbgcache", "gc", "--max-size", "0")
    assert "left 2 pinned" in box.run("dbgcache", "forget", recording).stderr
    assert len(list(box.cache.glob("buildid/*/debuginfo"))) == 2
    box.run("dbgcache", "unpin", recording)
    box.run("dbgcache", "forget", recording)
    assert not list(box.cache.glob("buildid/*"))


@pytest.mark.parametrize("is_imported", [False, True])
def test_unpinning_one_recording_leaves_anothers_files(box: Sandbox, is_imported: bool) -> None:
    app = dwz_app(box)
    first, second = (box.record(app, 50, options="-F 999", output=name) for name in "ab")
    if is_imported:
        box.run("dbgcache", "export", "-o", "bundle", first, second)
        first, second = unpack(box, box.folder / "bundle")
    else:
        box.run("dbgcache", "pin", first, second)
    assert "other recordings" in box.run("dbgcache", "unpin", first).stderr
    box.run("dbgcache", "forget", first)
    assert "churn" in box.run("dbgreport", second).stdout
    box.run("dbgcache", "unpin", second)
    box.run("dbgcache", "forget", second)
    assert not list(box.cache.glob("buildid/*")) + list(box.cache.glob("recordings/*"))


def test_a_recording_from_a_plain_archive_can_be_forgotten(box: Sandbox) -> None:
    box.record(box.compile("inlines.c", "app"), 50, options="-F 999")
    box.run("tar", "-czf", "plain", "perf.data")
    (carried,) = unpack(box, box.folder / "plain")
    box.run("dbgcache", "unpin", carried)
    box.run("dbgcache", "forget", carried)
    assert not carried.exists()


@pytest.mark.parametrize("options", ["", "--threads"])
@pytest.mark.parametrize("bundles", [["perf.data injected"], ["injected", "perf.data", "injected"]])
def test_a_recording_and_its_injected_copy_stay_apart(
    box: Sandbox, bundles: list[str], options: str
) -> None:
    def contents(recording: Path) -> list[bytes]:
        parts = sorted(recording.glob("data*")) if recording.is_dir() else [recording]
        return [part.read_bytes() for part in parts]

    raw = box.record(box.compile("inlines.c", "app"), 50, options=f"-F 999 {options}")
    box.run("perf", "inject", "-b", "-i", raw, "-o", "injected")
    carried = set()
    for names in bundles:
        box.run("dbgcache", "export", "-o", "bundle", *names.split())
        carried |= set(unpack(box, box.folder / "bundle"))
    assert sorted(map(contents, carried)) == sorted(map(contents, (raw, box.folder / "injected")))
    assert json.loads(box.run("dbgcache", "status", "--json").stdout)["recordings"] == 2

    box.run("dbgcache", "unpin", "injected")
    box.run("dbgcache", "forget", "injected")
    (left,) = (path for path in carried if path.exists())
    assert contents(left) == contents(raw) and list(box.cache.glob("buildid/*/pinned"))


def test_a_pin_by_id_outlasts_a_recordings(box: Sandbox) -> None:
    app = dwz_app(box)
    recording = box.record(app, 50, options="-F 999")
    box.run("dbgcache", "pin", box.build_id(app), recording)
    box.run("dbgcache", "unpin", recording)
    assert len(list(box.cache.glob("buildid/*/pinned"))) == 2
    box.run("dbgcache", "unpin", box.build_id(app))
    assert not (box.cache / "buildid" / box.build_id(app) / "pinned").exists()


def test_a_threads_recording_in_a_plain_archive_is_not_taken_in_part(box: Sandbox) -> None:
    box.record(box.compile("inlines.c", "app"), 50, options="-F 999 --threads")
    box.run("tar", "-cf", "plain", "perf.data")
    assert "unpack" in box.run("dbgcache", "import", "plain", status=1).stderr
    assert not list(box.cache.glob("recordings/*"))


def test_a_recording_keeps_its_time_and_its_warning(box: Sandbox) -> None:
    recording = box.record(box.compile("inlines.c", "app"), 50, options="-F 999")
    box.run("dbgcache", "export", "-o", "bundle")
    (carried,) = unpack(box, box.folder / "bundle")
    assert carried.stat().st_mtime_ns == recording.stat().st_mtime_ns
    export = ("dbgcache", "export", "--all", "-o", "all")
    assert "stack memory" in box.run(*export).stderr
    assert "stack memory" not in box.run(*export, "--symbols-only").stderr


def test_a_damaged_file_gets_no_fresh_checksum(box: Sandbox) -> None:
    app = dwz_app(box)
    box.record(app, 50, options="-F 999")
    cached = box.cache / "buildid" / box.build_id(app) / "debuginfo"
    cached.write_bytes(cached.read_bytes().replace(b"churn", b"chirp"))
    assert "dbgcache verify" in box.run("dbgcache", "export", "-o", "bundle", status=1).stderr
    assert not (box.folder / "bundle").exists()


def test_all_takes_the_machines_better_copy(box: Sandbox) -> None:
    app = box.compile("inlines.c", "app")
    box.record(app, 100, options=USER_STACKS)
    box.run("objcopy", "--strip-debug", app, "poorer")
    box.run("dbgcache", "import", box.split_debug(box.folder / "poorer"))
    box.run("dbgcache", "export", "--all", "-o", "bundle", "perf.data")
    app.unlink()
    assert "mix" in box.run("dbgreport", "--cache", "fresh", "bundle").stdout


def test_an_unpacked_bundle_is_whole_in_a_folder_but_not_packed_again(box: Sandbox) -> None:
    recording = box.record(app_without_id(box), 100, options=USER_STACKS)
    here = reports(box, recording)
    box.run("dbgcache", "export", "-o", "bundle")
    for path in box.folder.glob("app*"):
        path.unlink()
    (box.folder / "outer" / "inner").mkdir(parents=True)
    box.run("tar", "-xf", "bundle", "-C", "outer/inner")
    (carried,) = unpack(box, box.folder / "outer")
    assert reports(box, carried) == here
    for names in ("-C outer inner", "-C outer/inner recordings DBGPROXY-BUNDLE"):
        box.run("tar", "-czf", "again", *names.split())
        assert "unpack it" in box.run("dbgcache", "import", "again", status=1).stderr


def recipe(title: str) -> list[str]:
    """The shell blocks under a heading of the manual."""
    sections = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")
    (section,) = (text for text in sections if text.startswith(title))
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def follow(box: Sandbox, block: str, **env: str) -> str:
    return box.run("sh", "-ec", block, env=env).stdout


def published_app(box: Sandbox, upstream: Upstream) -> Path:
    app = box.compile("inlines.c", "app")
    debug = box.split_debug(app)
    upstream.add(box.build_id(app), "debuginfo", debug)
    debug.unlink()
    return app


def test_recipe_ci_job(box: Sandbox) -> None:
    (job,) = recipe("A CI job")
    with Upstream() as upstream:
        build_id = box.build_id(published_app(box, upstream))
        (box.folder / "Makefile").write_text(f"check:\n\tdebuginfod-find debuginfo {build_id}\n")
        for _ in range(2):
            follow(box, job, DBGPROXY_UPSTREAMS=upstream.url)
            assert " pinned " not in box.run("dbgcache", "list").stdout
            shutil.rmtree(box.cache)
        assert upstream.count(build_id) == 1


@pytest.mark.parametrize("is_installed", [False, True])
def test_recipe_air_gapped_machine(box: Sandbox, is_installed: bool) -> None:
    """The connected machine may have the debug file outside its cache."""
    list_ids, fetch, bring_in = recipe("An air-gapped machine")
    connected = Sandbox(box.folder / "connected")
    with Upstream() as upstream:
        app = box.compile("inlines.c", "app") if is_installed else published_app(box, upstream)
        box.record(app, 100, options=USER_STACKS)
        follow(box, list_ids)
        shutil.copy(box.folder / "wanted.txt", connected.folder)
        follow(connected, fetch, DBGPROXY_UPSTREAMS=upstream.url)
    assert f"{box.build_id(app)}/executable" in members(connected, "symbols.tar.zst")
    box.run("strip", app)
    shutil.copy(connected.folder / "symbols.tar.zst", box.folder)
    assert "mix" in follow(box, bring_in)


def test_recipe_production_recording(box: Sandbox) -> None:
    export, read = recipe("A recording from production")
    laptop = Sandbox(box.folder / "laptop")
    with Upstream() as upstream:
        app = published_app(box, upstream)
        box.record(app, 100, options=USER_STACKS)
        follow(box, export)
        app.unlink()
        shutil.copy(box.folder / "profile.tar.zst", laptop.folder)
        assert "mix" in follow(laptop, read, DBGPROXY_UPSTREAMS=upstream.url)


def test_recipe_team_proxy(box: Sandbox) -> None:
    _, publish, join = recipe("A team proxy")
    laptop = Sandbox(box.folder / "laptop")
    (box.folder / "build").mkdir()
    app = box.compile("inlines.c", "build/app")
    with Proxy(box, "--offline", env={"DBGPROXY_TOKEN": "SECRET"}) as team:
        follow(box, publish)
        follow(laptop, join.replace("http://symbols.example.com:8033", team.url))
        laptop.run("dbgproxy", "run", "--", "debuginfod-find", "debuginfo", box.build_id(app))
        laptop.run("dbgproxy", "run", "--", "debuginfod-find", "debuginfo", "ab" * 20, status=1)

"""What a user installs: the programs, their manual, completion, the package, and the demo."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.sandbox import BUILD, ROOT, Sandbox

COMMANDS = ["dbgaddr2line", "dbgcache", "dbgprefetch", "dbgproxy", "dbgreport"]
DEMO_CHAIN = r"mix \(inlined\)\s+stir \(inlined\)\s+churn"


def long_options(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9]", text))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_and_help_name_the_same_options(box: Sandbox, command: str) -> None:
    page = (ROOT / "docs" / "man" / f"{command}.1").read_text().replace("\\-", "-")
    described = long_options(" ".join(re.findall(r"^\.T[PQ]\n(.*)", page, re.MULTILINE)))
    in_help = long_options(box.run(command, "--help").stdout)
    assert described and described <= in_help <= long_options(page)
    assert re.fullmatch(rf"{command} \d+\.\d+\.\d+\n", box.run(command, "--version").stdout)


@pytest.mark.parametrize("may_record", [True, False])
def test_the_demo_ends_with_inlined_functions(box: Sandbox, may_record: bool) -> None:
    if not may_record:
        (box.folder / "perf").symlink_to("/bin/false")
    output = box.run(
        ROOT / "tests/demo/run", BUILD, env={"PATH": f"{box.folder}:{box.env['PATH']}"}
    ).stdout
    assert re.search(DEMO_CHAIN, output)
    assert may_record or "perf_event_paranoid" in output


@pytest.mark.parametrize(
    "line, expected",
    [
        (["dbgreport", "--no-inl"], "--no-inline"),
        (["dbgreport", "--format", "fl"], "flamegraph"),
        (["dbgcache", "doc"], "doctor"),
    ],
)
def test_bash_completes(box: Sandbox, line: list[str], expected: str) -> None:
    script = f'. "$0"; COMP_CWORD={len(line) - 1}; _dbgproxy "$@"; echo "${{COMPREPLY[@]}}"'
    completion = ROOT / "packaging/completion/dbgproxy.bash"
    assert (
        box.run("bash", "-c", script, completion, line[0], line[-1], line[-2]).stdout
        == f"{expected}\n"
    )


@pytest.mark.full
@pytest.mark.parametrize(
    "typed, expected", [("dbgreport --no-inl", "ine"), ("dbgcache doc", "tor")]
)
def test_zsh_completes(box: Sandbox, typed: str, expected: str) -> None:
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'fpath+=({ROOT}/packaging/completion); autoload compinit; compinit -u -D'
        zpty -w -n shell $'{typed}\\t'; zpty -r shell seen '*{typed}*{expected}*'; echo found"""
    assert box.run("zsh", "-f", "-c", script, env={"TERM": "vt100"}, timeout=60).stdout == "found\n"


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.full
def test_install_and_uninstall(box: Sandbox) -> None:
    make = ("make", "-C", ROOT, f"BUILD={BUILD}", f"DESTDIR={box.folder}/a stage", "PREFIX=/opt/x")
    box.run(*make, "install")
    prefix = box.folder / "a stage/opt/x"
    installed = files_under(prefix)
    for command in COMMANDS:
        assert {f"bin/{command}", f"share/man/man1/{command}.1"} <= installed
        assert (
            box.run("man", "--warnings", "-l", prefix / f"share/man/man1/{command}.1").stderr == ""
        )
    assert "/opt/x/bin/dbgproxy" in (prefix / "share/systemd/user/dbgproxy.service").read_text()
    box.run(*make, "uninstall")
    assert files_under(prefix) == set()


@pytest.mark.full
def test_the_package_passes_lintian_and_works_without_the_checkout(box: Sandbox) -> None:
    checkout = box.folder / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns("build", ".git"))
    box.run("make", "-C", checkout, "deb", timeout=900)
    package = next(checkout.glob("build/deb/dbgproxy_*.deb")).rename(box.folder / "package.deb")
    shutil.rmtree(checkout)
    as_root = ["--allow-root"] if os.geteuid() == 0 else []
    box.run("lintian", *as_root, "--fail-on", "error,warning", package, stdout=None)
    assert re.search(
        r"libcurl4.*libcapstone\d", box.run("dpkg-deb", "-f", package, "Depends").stdout
    )
    box.run("dpkg-deb", "-x", package, "root")
    assert re.search(DEMO_CHAIN, box.run(ROOT / "tests/demo/run", "root/usr").stdout)


@pytest.mark.parametrize("program", ["dbgreport", "dbgaddr2line"])
def test_readers_do_not_load_the_libraries_that_are_slow_to_start(
    box: Sandbox, program: str
) -> None:
    needed = box.run("readelf", "--dynamic", BUILD / "bin" / program).stdout
    assert "libdw" in needed and not re.search("libarchive|libcurl", needed)

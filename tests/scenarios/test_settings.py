"""Where settings come from, as `dbgcache doctor` explains them, and the faults that it finds."""

import re
from pathlib import Path
from typing import Optional

import pytest

from support.sandbox import Sandbox
from support.upstream import Proxy, Reply, Upstream


@pytest.fixture(autouse=True)
def stopped(box: Sandbox) -> None:
    """Keeps doctor from the usual port, where the user's own proxy may be, and from slow tools."""
    with Upstream() as upstream:
        box.env["STOPPED"] = upstream.url
    box.env["FULL_PATH"] = box.env["PATH"]
    box.env["PATH"] = box.env["PATH"].split(":")[0]


def doctor(box: Sandbox, *options: str, status: Optional[int] = 0, **env: str) -> str:
    command = ("dbgcache", "doctor", "--proxy", box.env["STOPPED"], *options)
    done = box.run(*command, env=env, status=status)
    return done.stdout + done.stderr


def config(box: Sandbox, text: str, name: str = "home/.config/dbgproxy/config") -> Path:
    path = box.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def upstreams(box: Sandbox, *options: str) -> list[str]:
    told = doctor(box, "--offline", *options, status=None)
    return re.findall(r"(\S+) \(.*\) is not asked", told)


def test_precedence(box: Sandbox) -> None:
    assert "max-size: 10G (default)" in doctor(box)
    system = config(box, "max-size = 1G\noffline = yes\n", "etc/dbgproxy/config")
    assert f"max-size: 1G ({system}:1)" in doctor(box)
    user = config(box, "# mine\nmax-size = 2G\ncache = ~/my symbols\n")
    told = doctor(box)
    assert f"max-size: 2G ({user}:2)" in told and f"offline: yes ({system}:2)" in told
    assert f"cache: {box.home}/my symbols (" in told
    assert "max-size: 3G (DBGPROXY_MAX_SIZE)" in doctor(box, DBGPROXY_MAX_SIZE="3G")
    assert "max-size: 4G (--max-size)" in doctor(box, "--max-size=4G", DBGPROXY_MAX_SIZE="3G")
    assert "offline: no" in doctor(box, DBGPROXY_OFFLINE="0")


def test_the_first_source_that_names_an_upstream_wins(box: Sandbox) -> None:
    config(box, "# list\r\nhttp://a.invalid/ http://b.invalid\r\n", "etc/debuginfod/x.urls")
    assert upstreams(box) == [] and "upstream = https://" in doctor(box)
    del box.env["DEBUGINFOD_URLS"]
    from_files = ["http://a.invalid", "http://b.invalid"]
    assert upstreams(box) == from_files
    box.env["DEBUGINFOD_URLS"] = box.env["STOPPED"]
    assert upstreams(box) == from_files
    box.env["DEBUGINFOD_URLS"] = "ima:ignore c.invalid:8002 http://c.invalid:8002/"
    assert upstreams(box) == ["http://c.invalid:8002"]
    config(box, "upstream = http://d.invalid", "etc/dbgproxy/config")
    assert upstreams(box) == ["http://d.invalid"]
    config(box, "upstream = http://e.invalid\nupstream = file:///my symbols/\n")
    assert upstreams(box) == ["http://e.invalid", "file:///my%20symbols"]
    box.env["DBGPROXY_UPSTREAMS"] = "http://f.invalid,http://g.invalid"
    assert upstreams(box) == ["http://f.invalid", "http://g.invalid"]
    assert upstreams(box, "--upstream", "http://h.invalid") == ["http://h.invalid"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmax-size=\u00a01.5G\r\n\r\nupstream=http://a.invalid/\r\n",
        "  MAX_SIZE\t= 1536 MiB  # enough\r; old\rUpstream = 'http://a.invalid'",
        'max-size = "1.5gb"\nupstreams = http://a.invalid// # ours\n',
    ],
)
def test_config_as_people_save_it(box: Sandbox, text: str) -> None:
    config(box, text)
    assert " of 1.5 GiB" in box.run("dbgcache", "status").stdout
    assert upstreams(box) == ["http://a.invalid"]


@pytest.mark.parametrize(
    "line",
    [
        "max-size = 1,5G",
        "max-size = -1",
        "maxsize = 1G",
        "offline = maybe",
        "cache = relative",
        "cache =",
        "https://a.invalid",
        "upstream = ftp://user:secret@a.invalid",
        "upstream = ftp://user:secret,more@a.invalid",
        "upstream = https://a.invalid/?token=secret",
        "upstream = \u201chttp://a.invalid\u201d",
        'listen-token = "secret',
        "token = secret",
        "[general]",
    ],
)
def test_a_bad_line_is_named(box: Sandbox, line: str) -> None:
    path = config(box, f"# first\n\n{line}\n")
    told = doctor(box, status=1)
    assert f"{path}:3: " in told and "secret" not in told


def test_a_bad_option_is_a_usage_error(box: Sandbox) -> None:
    assert "such as 500M" in doctor(box, "--max-size", "lots", status=2)


def test_a_password_may_hold_a_comma(box: Sandbox) -> None:
    with Upstream() as private, Upstream() as public:
        with_password = private.url.replace("//", "//me:s3cr,t@")
        told = doctor(box, "--upstream", f"{public.url},{with_password}")
    assert told.count(" answers in ") == 2 and "s3cr" not in told
    assert private.requests[0].headers["authorization"] == "Basic bWU6czNjcix0"


def test_credentials_go_to_their_upstream_alone(box: Sandbox) -> None:
    with Upstream() as private, Upstream() as public:
        config(box, f"[{private.url}/]\ntoken = s3cr#t\nheader = X-Team: blue\n")
        told = doctor(box, "--upstream", private.url, "--upstream", public.url)
    assert told.count(" answers in ") == 2 and "s3cr" not in told
    assert private.requests[0].headers["authorization"] == "Bearer s3cr#t"
    assert private.requests[0].headers["x-team"] == "blue"
    assert not {"authorization", "x-team"} & set(public.requests[0].headers)


def test_a_failing_upstream_explains_file_too_large(box: Sandbox) -> None:
    with Upstream() as upstream:
        upstream.default = Reply(status=503)
        config(box, f"upstream = {upstream.url}\n")
        told = doctor(box, status=1)
        assert "503" in told and f"expect it while {upstream.url} fails" in told
        config(box, f"upstream = {upstream.url}\n[{upstream.url}]\noptional = yes\n")
        assert "expect it" not in doctor(box)
    assert "unset DEBUGINFOD_MAXSIZE" in doctor(box, "--offline", DEBUGINFOD_MAXSIZE="1000")


def test_the_proxy_should_run_and_be_named_alone(box: Sandbox) -> None:
    assert "dbgproxy setup" in doctor(box, DEBUGINFOD_URLS=box.env["STOPPED"], status=1)
    with Upstream() as upstream, Proxy(box, "--upstream", upstream.url) as proxy:
        told = doctor(box, DEBUGINFOD_URLS=proxy.url)
        assert "names it alone" in told and f"it asks {upstream.url}" in told
        mend = f"export DEBUGINFOD_URLS={proxy.url}\n"
        assert mend in doctor(box, DEBUGINFOD_URLS=f"{proxy.url} {upstream.url}", status=1)
        assert mend in doctor(box, "--proxy", proxy.url, status=1)


def test_clients_are_examined(box: Sandbox) -> None:
    assert "gdb is not installed" in doctor(box)
    box.env["PATH"] = box.env["FULL_PATH"]
    told = doctor(box)
    assert re.search("perf (has debuginfod|is built without)", told)
    (remedy,) = re.findall("-> (echo 'set debuginfod.*)", told)
    box.run("sh", "-c", remedy)
    assert "gdb has debuginfod enabled" in doctor(box)

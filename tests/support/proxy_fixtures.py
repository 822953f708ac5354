"""A pytest plugin for the proxy's scenarios: an upstream, and a proxy in front of it."""

from typing import Iterator

import pytest

from support.sandbox import Sandbox
from support.upstream import Proxy, Upstream


@pytest.fixture(name="upstream")
def upstream_fixture() -> Iterator[Upstream]:
    with Upstream() as server:
        yield server


@pytest.fixture(name="proxy")
def proxy_fixture(box: Sandbox, upstream: Upstream) -> Iterator[Proxy]:
    with Proxy(box, "--upstream", upstream.url) as running:
        yield running

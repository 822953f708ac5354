"""The short form of `make soak`."""

import pytest

from soak.soak import soak
from support.sandbox import Sandbox


@pytest.mark.full
@pytest.mark.threaded
def test_a_short_soak(box: Sandbox) -> None:
    counts = soak(box, 15)
    assert counts["answers of 200"] and counts["answers of 404"] and counts["kills of the proxy"]

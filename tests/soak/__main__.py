"""Soaks for the given number of seconds, and prints what happened."""

import sys
import tempfile
from pathlib import Path

from soak.soak import soak
from support.sandbox import BUILD, Sandbox

with tempfile.TemporaryDirectory(prefix="soak-", dir=BUILD) as folder:
    for name, value in sorted(soak(Sandbox(Path(folder)), float(sys.argv[1])).items()):
        print(f"{name}: {value}")

"""Parses and compiles files of Python's own library: every Nth, from the Mth on, K times over."""

import ast
import sys
from pathlib import Path

step, first, times = map(int, sys.argv[1:])
for path in sorted(Path(ast.__file__).parent.rglob("*.py"))[first::step] * times:
    try:
        tree = ast.parse(path.read_bytes())
        ast.dump(tree)
        compile(tree, str(path), "exec")
    except (SyntaxError, ValueError):
        pass  # Some test data is wrong on purpose.

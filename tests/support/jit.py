"""A recording of node's JIT code, for `perf inject -j`."""

from pathlib import Path

from support.sandbox import PROGRAMS, Sandbox

# Debian 12's own perf is built without debuginfod, and makes no lookups.
PERF = "perf-trixie"
INJECT = (PERF, "inject", "-j", "-i", "jit.data", "-o", "injected.data")


def record_node(box: Sandbox, functions: int) -> Path:
    node = ("node", "--perf-prof", "--interpreted-frames-native-stack")
    script = PROGRAMS / "many_functions.js"
    return box.record(*node, script, functions, options="-k mono", output="jit.data", perf=PERF)


def forget_injection(box: Sandbox) -> None:
    """Empties every cache, so that the next injection is a first one."""
    box.run("sh", "-c", 'rm -rf "$HOME/.debug" "$HOME/.cache" injected.data jitted-*.so')

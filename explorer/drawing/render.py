"""Runs Graphviz in a process of its own, with a time limit, as it holds the GIL and ignores signals."""

import subprocess
import sys
from functools import lru_cache

from explorer.graph import ExplorerError

_WORKER = """import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))"""


class RenderError(ExplorerError):
    pass


@lru_cache(maxsize=64)
def render(dot: str, output_format: str, seconds: float = 30) -> str:
    command = [sys.executable, "-P", "-c", _WORKER, output_format]
    try:
        done = subprocess.run(
            command, input=dot.encode(errors="replace"), capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise RenderError(f"Graphviz did not lay out the graph within {seconds:g} s.") from None
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RenderError(f"Graphviz failed: {last_words}")
    return done.stdout.decode()

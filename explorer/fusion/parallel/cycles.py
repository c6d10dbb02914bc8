"""The check that MindSpore leaves out: does packing make the graph cyclic?"""

from collections.abc import Sequence

from explorer.fusion.parallel.reasons import ClosesCycle
from explorer.fusion.parallel.search import Window
from explorer.graph import Graph


def cycles(graph: Graph, windows: Sequence[Window]) -> dict[Window, ClosesCycle]:
    """Finds the packs that would depend on themselves once each pack is a single node."""
    if not windows:
        return {}
    numbers = {op: number for number, op in enumerate(graph.ops)}
    component = graph.components([numbers[op] for op in window.members] for window in windows)
    packed_in = {numbers[op]: window for window in windows for op in window.members}
    found: dict[Window, ClosesCycle] = {}
    for tail, window in sorted(packed_in.items()):
        for head in graph.users[tail]:
            if component[tail] == component[head]:
                found.setdefault(window, ClosesCycle(graph.ops[tail].name, graph.ops[head].name))
    return found

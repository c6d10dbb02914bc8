"""The check that MindSpore leaves out: does packing make the graph cyclic?"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from explorer.fusion.parallel.reasons import ClosesCycle
from explorer.fusion.parallel.search import Window
from explorer.graph import Graph, Op


def cycles(graph: Graph, windows: Sequence[Window]) -> dict[Window, ClosesCycle]:
    """The windows that lie on a cycle once each is a single node."""
    packed_in = {op: window for window in windows for op in window.members}
    nodes: list[Hashable] = [packed_in.get(op, op) for op in graph.ops]
    edges = [(tail, head) for tail, users in enumerate(graph.users) for head in users]
    component = _components([(nodes[tail], nodes[head]) for tail, head in edges])
    found: dict[Window, ClosesCycle] = {}
    for tail, head in edges if component else ():
        kernel: Op = graph.ops[tail]
        if kernel in packed_in and component[nodes[tail]] == component[nodes[head]]:
            found.setdefault(packed_in[kernel], ClosesCycle(kernel.name, graph.ops[head].name))
    return found


def _components(edges: Sequence[tuple[Hashable, Hashable]]) -> dict[Hashable, int]:
    """Each node's strongly connected component. Empty if there is no cycle."""
    sorter: TopologicalSorter[Hashable] = TopologicalSorter()
    for tail, head in edges:
        sorter.add(head, tail)
    with suppress(CycleError):
        sorter.prepare()
        return {}
    import networkx as nx  # slow to import, and rarely needed

    components = nx.strongly_connected_components(nx.DiGraph(edges))
    return {node: number for number, nodes in enumerate(components) for node in nodes}

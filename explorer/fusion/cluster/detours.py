"""Finds an indirect way between two nodes, at a cost that does not grow with their distance.

In a training graph, thousands of forward ops each feed a backward op half the graph away. To search each
way to its end would be quadratic, so a long search stops once it is on a critical path: a chain in which
each node is the deepest producer of the next. Whether such a path leads to the goal is known without
walking it.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice

from explorer.graph import Graph

_NEAR = 32
"""A path that is found within this many nodes is returned whole, and is a shortest one."""


class DetourFinder:
    """Finds indirect paths in one graph. Nodes are given by their numbers."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._outlets, self._entry_places = cache(self._find_outlets), cache(self._find_entry_places)
        self._entries = cache(lambda goal: frozenset(graph.producers[goal]))

    def are_neighbours(self, first: int, last: int) -> bool:
        return not self._entries(last).isdisjoint(self._outlets(first))

    def detour(self, first: int, last: int) -> list[int]:
        """Returns the inner nodes of an indirect path (of a long one, only the first), or nothing."""
        starts, entries = self._outlets(first), self._entries(last)
        came_from: dict[int, int] = {}
        on_critical_path = None
        for node, origin in reached(starts, self._graph.users, first, last - 1):
            came_from[node] = origin
            if node in entries:
                return _trail(node, came_from)
            if len(came_from) >= _NEAR:
                unchecked = came_from if len(came_from) == _NEAR else (node,)
                on_critical_path = next((each for each in unchecked if self._leads(each, last)), None)
            if on_critical_path is not None:
                onward = islice(self._onward(on_critical_path, last), _NEAR)
                return [*_trail(on_critical_path, came_from), *onward]
        return []

    def _find_outlets(self, node: int) -> tuple[int, ...]:
        """Returns the node and the TupleGetItems that pick its results."""
        ops = self._graph.ops
        return node, *(user for user in self._graph.users[node] if ops[user].type == "TupleGetItem")

    def _onward(self, node: int, goal: int) -> Iterator[int]:
        while node not in self._entries(goal):
            node = next(user for user in self._graph.users[node] if self._leads(user, goal))
            yield node

    def _leads(self, node: int, goal: int) -> bool:
        """Whether a critical path runs from the node to a producer of the goal."""
        places, span = self._entry_places(goal), self._spans[node]
        return bisect_left(places, span.start) < bisect_left(places, span.stop)

    def _find_entry_places(self, goal: int) -> list[int]:
        return sorted(self._spans[entry].start for entry in self._entries(goal))

    @cached_property
    def _spans(self) -> list[range]:
        """Critical paths form a forest. In its preorder, a node's span holds it and all that it leads to."""
        root = len(self._graph.ops)
        depths, sizes, parents = [0] * (root + 1), [1] * (root + 1), []
        for node, producers in enumerate(self._graph.producers):
            parents.append(max(producers, key=depths.__getitem__, default=root))
            depths[node] = depths[parents[node]] + 1
        for node in reversed(range(root)):
            sizes[parents[node]] += sizes[node]
        spans, free = [], [0] * (root + 1)
        for node, parent in enumerate(parents):
            spans.append(range(free[parent], free[parent] + sizes[node]))
            free[node], free[parent] = spans[node].start + 1, spans[node].stop
        return spans


def reached(
    starts: Iterable[int], edges: Sequence[Sequence[int]], low: int, high: int
) -> Iterator[tuple[int, int]]:
    """Searches breadth first among the nodes `low` to `high`, and yields each with the one before it."""
    queue = deque(starts)
    seen = set(queue)
    while queue:
        node = queue.popleft()
        for neighbour in edges[node]:
            if low <= neighbour <= high and neighbour not in seen:
                seen.add(neighbour)
                queue.append(neighbour)
                yield neighbour, node


def _trail(node: int, came_from: Mapping[int, int]) -> list[int]:
    trail = []
    while node in came_from:
        trail.append(node)
        node = came_from[node]
    return trail[::-1]

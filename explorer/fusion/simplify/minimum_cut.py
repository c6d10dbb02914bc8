"""The minimum cut of a small network.

networkx gives the same cuts, but takes 20 times as long for them, and longer to import than a small model
takes to fuse.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

_Room = dict[Hashable, dict[Hashable, int]]
"""What each edge can still carry, by its ends."""


def source_side(
    edges: Iterable[tuple[Hashable, Hashable]], sources: Sequence[Hashable], sinks: Collection[Hashable]
) -> Collection[Hashable]:
    """The smallest side of a minimum cut, where each edge carries one unit either way."""
    room: _Room = defaultdict(lambda: defaultdict(int))
    for one, other in edges:
        room[one][other] += 1
        room[other][one] += 1
    while True:
        came_from: dict[Hashable, Hashable] = dict.fromkeys(sources)
        queue = deque(sources)
        while queue:
            node = queue.popleft()
            for neighbour, spare in room[node].items():
                if spare and neighbour not in came_from:
                    came_from[neighbour] = node
                    queue.extend(() if neighbour in sinks else (neighbour,))
        reached = [node for node in came_from if node in sinks]
        if not reached:
            return came_from.keys()
        for node in reached:
            _send_one(node, came_from, room)


def _send_one(sink: Hashable, came_from: Mapping[Hashable, Hashable], room: _Room) -> None:
    path, node = [], sink
    while (before := came_from[node]) is not None:
        if not room[before][node]:
            return
        path.append((before, node))
        node = before
    for before, node in path:
        room[before][node] -= 1
        room[node][before] += 1

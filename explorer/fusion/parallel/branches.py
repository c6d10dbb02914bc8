"""Finding groups of branches that could run side by side."""

from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from explorer.fusion.parallel.analysis_graph import AnalysisGraph, Edges
from explorer.graph import Op

Branch = tuple[Op, ...]
Origin = Literal["join", "sinks", "fork", "sources", "level"]


class Found(NamedTuple):
    origin: Origin
    anchor: Op | None
    """The vertex at which the branches join or fork."""
    level: int | None
    branches: tuple[Branch, ...]


def branch_groups(graph: AnalysisGraph, candidates: Container[Op]) -> Iterator[Found]:
    """Finds groups of independent branches. No kernel is in two groups.

    It searches back from joins and then from sinks, and after that forward from forks and then from sources.
    """
    claimed: set[Op] = set()
    false_sinks, false_sources = ({cut[end] for cut in graph.cuts} for end in (0, 1))
    passes: tuple[tuple[Origin, Origin, Edges, Edges, set[Op]], ...] = (
        ("join", "sinks", graph.producers, graph.users, false_sinks),
        ("fork", "sources", graph.users, graph.producers, false_sources),
    )
    for at_vertex, at_ends, ahead, behind, false_ends in passes:
        starts: list[tuple[Origin, Op | None, Iterable[Op]]]
        starts = [(at_vertex, op, others) for op, others in ahead.items() if len(others) > 1]
        starts.append((at_ends, None, [op for op in behind if not behind[op] and op not in false_ends]))
        for origin, anchor, firsts in starts:
            walks = (_walk(first, ahead, behind, claimed) for first in firsts)
            branches = tuple(filter(None, (tuple(op for op in walk if op in candidates) for walk in walks)))
            if len(branches) > 1:
                claimed.update(*branches)
                yield Found(origin, anchor, None, branches)


def level_groups(graph: AnalysisGraph, candidates: Container[Op]) -> Iterator[Found]:
    """Groups the candidates by their distance from the sinks. Each is a branch of one kernel."""
    waiting = {op: len(users) for op, users in graph.users.items()}
    level, vertices = 0, [op for op, users in waiting.items() if not users]
    while vertices:
        if len(branches := tuple((op,) for op in vertices if op in candidates)) > 1:
            yield Found("level", None, level, branches)
        ready = []
        for producer in (each for op in vertices for each in graph.producers[op] if each in waiting):
            waiting[producer] -= 1
            if not waiting[producer]:
                ready.append(producer)
        level, vertices = level + 1, ready


def _walk(op: Op, ahead: Edges, behind: Edges, claimed: Container[Op]) -> Iterator[Op]:
    while op in ahead and op not in claimed and len(behind[op]) <= 1:
        yield op
        if len(ahead[op]) != 1:
            return
        op = ahead[op][0]

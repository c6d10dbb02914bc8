"""Why ops are outside clusters or in different ones, worked out on demand from the splitter's input.

MindSpore logs none of this, so the answers come from running its tests again. They are the same for an exact
graph and a predicted one.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.cluster.detours import DetourFinder, reached
from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.graph_kernel_cluster_for_dynshape import late_refusal
from explorer.fusion.cluster.refusals import (
    Collective,
    DynamicShape,
    LoneAssign,
    NoRecipe,
    NotListed,
    RecordedOutside,
    Refusal,
)
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.stages import LATE, stage_of
from explorer.graph import ExplorerError, Graph, Op
from explorer.graph.graph import PLUMBING

_SPLIT_NAME = re.compile(r"GraphKernel_\w+_split-op\d+")
_COLLECTIVE = re.compile(
    r"(Dist|Inner)Comm\w+|Collective\w+|NeighborExchange\w*|All[tT]oAll\w*|_?(Host)?(AllGather|ReduceScatter)V?"
    r"|AllReduce|Reduce|Broadcast|Barrier|Send|Receive|BatchISendIRecv"
)


@dataclass(frozen=True, slots=True)
class Apart(Reason):
    """Why two nodes of the splitter's input are not in one cluster. `upstream` is the earlier node."""

    upstream: Op
    downstream: Op


@dataclass(frozen=True, slots=True)
class Detour(Apart):
    path: tuple[Op, ...]
    """The inner nodes of an indirect path between the two. A long path is cut short."""
    in_the_way: Op
    """The first op on the path that does work outside any cluster; failing that, its first node."""


@dataclass(frozen=True, slots=True)
class CircleCut(Detour):
    code: ClassVar[str] = "cluster-circle"

    def __str__(self) -> str:
        return (
            f"{_called(self.in_the_way)} has to run after the one and before the other, "
            "so the cluster pass cannot put the two into one cluster"
        )


@dataclass(frozen=True, slots=True)
class Separated(Detour):
    code: ClassVar[str] = "op-between"

    def __str__(self) -> str:
        return f"they are not neighbours: {_called(self.in_the_way)} lies between them"


@dataclass(frozen=True, slots=True)
class Unconnected(Apart):
    code: ClassVar[str] = "clusters-unconnected"

    def __str__(self) -> str:
        return "neither needs the other's result, and a cluster only grows from an op to its producers"


@dataclass(frozen=True, slots=True)
class NotRevisited(Apart):
    """The two are neighbours, and the node that once lay between them has since joined one of them."""

    code: ClassVar[str] = "cluster-not-revisited"

    def __str__(self) -> str:
        return "another op lay between them when the later cluster formed, and the pass does not look again"


@dataclass(frozen=True, slots=True)
class SplitEarlier(Apart):
    """One of the two was already a kernel when dynamic-shape fusion clustered the other."""

    code: ClassVar[str] = "split-earlier"

    def __str__(self) -> str:
        return "the first split has already made a kernel of one, and dynamic-shape fusion adds nothing to it"


def _called(node: Op) -> str:
    return node.short_name if node.body is None else "another cluster"


def explain_op(op: Op, rules: Eligibility) -> Refusal:
    """Returns why an op is in no cluster: the refusal of the pass that came nearest to taking it."""
    if _COLLECTIVE.fullmatch(op.type) and op.type not in rules.cluster_list.types:
        return Collective(op, "cluster", "opt-in")
    expanding, clustering = rules.expand(op), rules.cluster_refusal(op)
    if isinstance(expanding, tuple):
        return RecordedOutside(op, "expand")
    if isinstance(clustering, DynamicShape) and rules.clusters_late:
        return late_refusal(op) or RecordedOutside(op, "cluster")
    if clustering is None:
        return LoneAssign(op) if op.type == "Assign" else RecordedOutside(op, "cluster")
    if not isinstance(clustering, NotListed) or clustering.level is not None:
        return clustering
    if isinstance(expanding, NotListed | NoRecipe) and op.type not in rules.known_recipes:
        return expanding if isinstance(expanding, NoRecipe) else clustering
    return expanding


def why_apart(graph: Graph, a: Op, b: Op, settings: Settings, detours: DetourFinder | None = None) -> Reason:
    """Why two different nodes of the splitter's input, fused or plain, are not one cluster.

    A caller with many questions about one graph passes its `detours`, which are slow to set up.
    """
    first, last = sorted(_number(graph, node) for node in (a, b))
    if first == last:
        raise ExplorerError(f"{a.short_name} and {b.short_name} are the same node.")
    upstream, downstream = graph.ops[first], graph.ops[last]
    detours = detours or DetourFinder(graph)
    are_neighbours = detours.are_neighbours(first, last)
    plain = [node for node in (upstream, downstream) if node.body is None]
    if are_neighbours and plain:
        refusal = explain_op(plain[0], Eligibility(graph, settings))
        if not isinstance(refusal, LoneAssign):
            return refusal
    if are_neighbours and any(_SPLIT_NAME.search(node.name) for node in (upstream, downstream)):
        return SplitEarlier(upstream, downstream)
    path = tuple(graph.ops[number] for number in detours.detour(first, last))
    if not path and are_neighbours and _are_of_two_passes(upstream, downstream, settings):
        return SplitEarlier(upstream, downstream)
    if not path:
        return (NotRevisited if are_neighbours else Unconnected)(upstream, downstream)
    working = [node for node in path if node.type not in PLUMBING]
    in_the_way = next((node for node in working if node.body is None), (*working, *path)[0])
    return (CircleCut if are_neighbours else Separated)(upstream, downstream, path, in_the_way)


def _are_of_two_passes(a: Op, b: Op, settings: Settings) -> bool:
    """Whether one node was clustered before the first split, and the other after it."""
    if LATE in (stages := {stage_of(a.body), stage_of(b.body)}):
        return len(stages) > 1
    return settings.generator == "AKG_V2" and a.output.is_dynamic != b.output.is_dynamic


def ops_between(graph: Graph, a: Op, b: Op) -> tuple[Op, ...]:
    """Returns the computing ops outside clusters that lie on any path between two nodes."""
    first, last = sorted(_number(graph, node) for node in (a, b))
    after = dict(reached([first], graph.users, first, last))
    before = dict(reached([last], graph.producers, first, last))
    ops = (graph.ops[number] for number in sorted(after.keys() & before))
    return tuple(op for op in ops if op.body is None and op.type not in PLUMBING)


def _number(graph: Graph, node: Op) -> int:
    if node.output not in graph.producer:
        raise ExplorerError(f"{node.short_name} is not a node of the graph {graph.name}.")
    return graph.producer[node.output]

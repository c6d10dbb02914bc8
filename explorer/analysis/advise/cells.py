"""A run by the Cells that the user wrote, with repeated layers taken together."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from explorer.analysis.advise.lines import node_seconds
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.totals import launches_of
from explorer.fusion.pipeline import Fusion
from explorer.graph import Graph, Op
from explorer.graph.graph import PLUMBING

PHASES = FORWARD, BACKWARD, OPTIMIZER = ("forward", "backward", "optimizer")
_CELL = re.compile(r"([^-]+)-(\w+)")
_BACKWARD = re.compile(r"(^|/)(Gradients|recompute_Default)/")
_OPTIMIZER = re.compile(r"/(optimizer|opt)-")
_DEEPEST = 40

Path = tuple[str, ...]
"""Cells from the outermost, each as `attribute-Class`."""


def places(fusion: Fusion) -> dict[Op, tuple[str, Path]]:
    """Each op's phase and Cell. Expansion loses the scope, so it is taken from the op as it was written."""
    origins = {} if fusion.model.is_outline else explainer_of(fusion).lineage.origins
    found: dict[Op, tuple[str, Path]] = {}
    for prepared in fusion.prepared:
        graph = prepared.graph
        ops = tuple(graph.leaves())
        scopes = [origins.get(op, op).name.rpartition("/")[0] for op in ops]
        phases = _phases(Graph(graph.name, graph.inputs, ops, graph.outputs), scopes)
        found.update(zip(ops, zip(phases, map(_path, scopes), strict=True), strict=True))
    return found


@cache
def _path(scope: str) -> Path:
    parts = (part for part in scope.split("/") if not re.search(r"-op\d+(#\d+)?$", part))
    return tuple(part for part in parts if _CELL.fullmatch(part))[:_DEEPEST]


def _phases(graph: Graph, scopes: Sequence[str]) -> list[str]:
    """An op in no Cell goes by its place: what follows the gradients, and feeds none, is the optimizer's."""
    told = {scope: _told_phase(scope) for scope in set(scopes)}
    phases = [told[scope] for scope in scopes]
    follows, feeds = [each in (BACKWARD, OPTIMIZER) for each in phases], [each == BACKWARD for each in phases]
    for number, producers in enumerate(graph.producers):
        follows[number] = follows[number] or any(follows[each] for each in producers)
    for number in reversed(range(len(phases))):
        feeds[number] = feeds[number] or any(feeds[each] for each in graph.users[number])
    return [
        phase or (FORWARD if not is_after else BACKWARD if is_before else OPTIMIZER)
        for phase, is_after, is_before in zip(phases, follows, feeds, strict=True)
    ]


def _told_phase(scope: str) -> str | None:
    if _BACKWARD.search(f"{scope}/"):
        return BACKWARD
    return OPTIMIZER if _OPTIMIZER.search(scope) else FORWARD if _path(scope) else None


@dataclass(eq=False)
class CellNode:
    """A Cell, or all its repeats. The figures include those of the Cells inside."""

    kind: str
    attributes: dict[str, None] = field(default_factory=dict)
    instances: set[Path] = field(default_factory=set)
    children: dict[tuple[str, str], CellNode] = field(default_factory=dict)
    own: list[Op] = field(default_factory=list)
    """The kernels and plain ops that are in no Cell further in."""
    launches: int = 0
    kernels: int = 0
    bytes: int = 0
    seconds: float = 0

    @property
    def name(self) -> str:
        names = sorted(self.attributes, key=lambda name: (len(name), name))
        return f"{names[0]} … {names[-1]}" if len(names) > 1 else "".join(names)


def cell_trees(fusion: Fusion, sizes: Sizes, placed: Mapping[Op, tuple[str, Path]]) -> list[CellNode]:
    """One for each phase that the model has. A kernel belongs to the Cell that most of its ops do."""
    launches, seconds = launches_of(fusion, sizes.weigher(fusion.launched_graphs)), dict(node_seconds(fusion))
    containers = {path[:depth] for _, path in set(placed.values()) for depth in range(1, len(path))}
    roots = {phase: CellNode("", {phase: None}) for phase in PHASES}
    for node, size, is_kernel in launches:
        phase, path = _home(node, placed)
        chain, time = [roots[phase]], seconds.pop(node, 0)  # a zeroing kernel has its owner's node
        for depth, cell in enumerate(path, 1):
            attribute, _, kind = cell.partition("-")
            # `0`, `1` and `block1`, `block2` are repeats; `conv1` and `conv2` of one block are not.
            is_layer = attribute.isdecimal() or path[:depth] in containers
            key = attribute.rstrip("0123456789") if is_layer else attribute, kind
            chain.append(chain[-1].children.setdefault(key, CellNode(kind)))
            chain[-1].attributes[attribute] = None
            chain[-1].instances.add(path[:depth])
        chain[-1].own.append(node)
        for each in chain:
            each.launches, each.kernels = each.launches + 1, each.kernels + is_kernel
            each.bytes, each.seconds = each.bytes + size, each.seconds + time
    return [root for root in roots.values() if root.launches]


def _home(node: Op, placed: Mapping[Op, tuple[str, Path]]) -> tuple[str, Path]:
    ops = [op for op in node.body.ops if op.type not in PLUMBING] if node.body else [node]
    votes = Counter(placed[op] for op in ops if op in placed)
    return max(votes, key=lambda place: (bool(place[1]), votes[place]), default=(FORWARD, ()))

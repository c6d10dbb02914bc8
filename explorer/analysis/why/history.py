"""What the patterns said of each edge that a split left cut, gathered in one pass over its steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from operator import itemgetter
from typing import NamedTuple

from explorer.analysis.why.layout import Grouping
from explorer.fusion.reason import Reason
from explorer.fusion.split.gpu.recompute import RECOMPUTE
from explorer.fusion.split.op_classes import LIGHT, REDUCE, OpClass
from explorer.fusion.split.reasons import TooHeavy
from explorer.fusion.split.trace import Change, Copy, Detach, Merge, Side, Split, Step


class Distance(IntEnum):
    """How far an attempt stayed from a merge. The closest miss is the one that explains the cut."""

    TRIMMED = 0
    VETOED = 1
    CIRCLE = 2
    DETAIL = 3
    """The pattern is meant for these two, and one of its conditions failed."""
    CLASS = 4
    STAYED = 5
    """A light area could not move into its users, whatever they are."""
    SHAPE = 6
    """The plain elementwise merge failed, which the backward patterns exist to make up for."""
    ASIDE = 7
    """Never the cause: a later form of the pattern handles this case, or the attempt was only at a copy."""


_OTHER_BUSINESS = frozenset({"wrong-class", "wrong-op", "lacks-op", "lacks-attribute", "declined"})
"""An area that is passed over with one of these is not what the pattern is for. That is no attempt."""
_FORKS = frozenset({"producer-count", "user-count"})
_DISTANCES = {
    "circle": Distance.CIRCLE,
    **dict.fromkeys(("class", "outranked"), Distance.CLASS),
    **dict.fromkeys((*_FORKS, "basic-mode"), Distance.ASIDE),
}


class Miss(NamedTuple):
    """One pattern's refusal to merge across an edge. Areas are those of that step."""

    distance: Distance
    step: int
    rule: Reason
    producer: int
    consumer: int
    subject: int
    """The one of the two that the rule speaks of."""


def _rank(miss: Miss) -> tuple[int, int]:
    """The first trim made the cut. Of other refusals, the last is about the areas nearest the result."""
    return miss.distance, miss.step if miss.distance is Distance.TRIMMED else -miss.step


@dataclass(eq=False, slots=True)
class _Bundle:
    """The cut edges from one area to another. When merges bring two bundles together, a parent takes over."""

    misses: list[Miss] = field(default_factory=list)
    parent: _Bundle | None = None
    was_merged: bool = False


@dataclass(eq=False, slots=True)
class _Node:
    """A living area that has cut edges. It changes its id rather than its identity, to keep merges cheap."""

    id: int
    producers: dict[_Node, _Bundle] = field(default_factory=dict)
    users: dict[_Node, _Bundle] = field(default_factory=dict)


class History:
    def __init__(self, split: Split, grouping: Grouping, sides: Mapping[str, Side]) -> None:
        """`sides` tells where each pattern looks, which a step without verdicts does not show."""
        self.split, self.grouping = split, grouping
        self.detached: dict[int, int] = {}
        """The step at which an op was moved out of its area."""
        self._sides = sides
        self._classes = {area.id: area.op_class for area in split.start}
        self._leads = {area.id: [(-1, area.ops[0])] for area in split.start}
        self._nodes: dict[int, _Node] = {}
        self._leaves: dict[tuple[int, int], _Bundle] = {}
        self._summaries: dict[_Bundle, tuple[dict[Distance, Miss], bool]] = {}
        self._refusals: dict[int, dict[int, Reason | None]] = {}
        self._link_cut_edges()
        for number, step in enumerate(split.steps):
            if (node := self._nodes.get(step.area)) and step.refusal:
                self._note_passed_over(number, step, step.refusal, node)
            elif node:
                self._note_verdicts(number, step, node)
            for change in step.changes:
                self._apply(number, change)

    def lead(self, area: int, step: int) -> int:
        """The dominant op of the area as this step found it."""
        leads = self._leads[area]
        return leads[max(bisect_left(leads, step, key=itemgetter(0)) - 1, 0)][1]

    def origin(self, area: int) -> int:
        """The op that the area started from."""
        return self._leads[area][0][1]

    def refusal(self, step: int, area: int) -> Reason | None:
        """What that step held against one neighbour."""
        if step not in self._refusals:
            self._refusals[step] = {each.area: each.refusal for each in self.split.steps[step].verdicts}
        return self._refusals[step].get(area)

    def misses(self, producer: int, consumer: int) -> Iterator[Miss]:
        bundle = self._leaves.get((producer, consumer))
        while bundle:
            yield from bundle.misses
            bundle = bundle.parent

    def closest(self, producer: int, consumer: int) -> list[Miss]:
        """The most telling miss at each distance, closest first."""
        return sorted(self._summary(producer, consumer)[0].values(), key=_rank)

    def was_merged(self, producer: int, consumer: int) -> bool:
        """Whether the two ops once shared an area."""
        return self._summary(producer, consumer)[1]

    def _summary(self, producer: int, consumer: int) -> tuple[Mapping[Distance, Miss], bool]:
        chain, bundle = [], self._leaves.get((producer, consumer))
        while bundle and bundle not in self._summaries:
            chain.append(bundle)
            bundle = bundle.parent
        best, merged = self._summaries[bundle] if bundle else ({}, False)
        for bundle in reversed(chain):
            ranked = sorted([*best.values(), *bundle.misses], key=_rank, reverse=True)
            best, merged = {miss.distance: miss for miss in ranked}, merged or bundle.was_merged
            self._summaries[bundle] = best, merged
        return best, merged

    def _link_cut_edges(self) -> None:
        first_area = {op: area.id for area in self.split.start for op in area.ops}
        for consumer, producers in enumerate(self.split.graph.producers):
            for producer in producers:
                if not self.grouping.kernel(producer, consumer):
                    source, target = (self._node(first_area[op]) for op in (producer, consumer))
                    bundle = self._leaves[producer, consumer] = _Bundle()
                    source.users[target] = target.producers[source] = bundle

    def _node(self, area: int) -> _Node:
        return self._nodes.get(area) or self._nodes.setdefault(area, _Node(area))

    def _note_passed_over(self, number: int, step: Step, rule: Reason, node: _Node) -> None:
        if rule.code in _OTHER_BUSINESS:
            return
        is_light = self._classes[node.id] <= LIGHT
        distance = Distance.ASIDE if rule.code in _FORKS else Distance.STAYED if is_light else Distance.DETAIL
        side = self._sides.get(step.pattern)
        for other, bundle in {"producer": node.producers, "user": node.users}.get(side or "", {}).items():
            if self._classes[other.id] <= (REDUCE if is_light else LIGHT):  # else its class is the cause
                ends = (other.id, node.id) if side == "producer" else (node.id, other.id)
                bundle.misses.append(Miss(distance, number, rule, *ends, node.id))

    def _note_verdicts(self, number: int, step: Step, node: _Node) -> None:
        trimmed = {offer.area for offer in step.size.dropped} if step.size else ()
        vetoes = {veto.area: veto.refusal for veto in step.vetoes}
        for area, side, refusal in step.verdicts:
            other = self._nodes.get(area)
            bundle = other and (node.producers if side == "producer" else node.users).get(other)
            if not bundle:
                continue
            rule: Reason | None
            if refusal:
                rule, distance = refusal, _distance(refusal, side, self._classes[node.id])
            elif area in trimmed:
                rule, distance = step.size, Distance.TRIMMED
            else:
                rule, distance = vetoes.get(area), Distance.VETOED
            if rule:
                distance = Distance.ASIDE if step.pattern == RECOMPUTE.name else distance
                ends = (area, node.id) if side == "producer" else (node.id, area)
                bundle.misses.append(Miss(distance, number, rule, *ends, area))

    def _apply(self, number: int, change: Change) -> None:
        self._classes[change.area] = change.op_class
        if isinstance(change, Detach):
            self.detached[change.new.ops[0]] = number
            self._classes[change.new.id] = change.new.op_class
            self._leads[change.new.id] = [(number, change.new.ops[0])]
        elif isinstance(change, Merge):
            if change.in_front:
                self._leads[change.area].append((number, self._leads[change.absorbed][-1][1]))
            if gone := self._nodes.pop(change.absorbed, None):
                kept = self._nodes.get(change.area)
                self._nodes[change.area] = node = _merged(kept, gone) if kept else gone
                node.id = change.area


def _distance(rule: Reason, side: Side, visitor: OpClass) -> Distance:
    if rule.code in ("relation", "volume") and side == "producer" and visitor <= LIGHT:
        return Distance.SHAPE
    if isinstance(rule, TooHeavy) and rule.found <= LIGHT and visitor <= LIGHT:
        return Distance.ASIDE
    return _DISTANCES.get(rule.code, Distance.DETAIL)


def _merged(first: _Node, second: _Node) -> _Node:
    small, large = sorted((first, second), key=lambda node: len(node.producers) + len(node.users))
    _move(small, large, lambda node: node.producers, lambda node: node.users)
    _move(small, large, lambda node: node.users, lambda node: node.producers)
    return large


_Neighbours = Callable[[_Node], dict[_Node, _Bundle]]


def _move(source: _Node, target: _Node, outward: _Neighbours, inward: _Neighbours) -> None:
    for other, bundle in outward(source).items():
        del inward(other)[source]
        if other is target:
            bundle.was_merged = True
            continue
        if known := outward(target).get(other):
            known.parent = bundle.parent = _Bundle()
        outward(target)[other] = inward(other)[target] = bundle.parent or bundle


class Joins:
    """The step at which two ops came together: a union-find forest that keeps the time of each link."""

    def __init__(self, split: Split) -> None:
        self._links: dict[int, tuple[int, int]] = {}
        self._copied: dict[int, list[tuple[int, int]]] = {}
        roots = {area.id: (1, area.ops[0]) for area in split.start}
        for number, step in enumerate(split.steps):
            for change in step.changes:
                if isinstance(change, Merge):
                    small, large = sorted((roots[change.area], roots.pop(change.absorbed)))
                    self._links[small[1]] = large[1], number
                    roots[change.area] = small[0] + large[0], large[1]
                elif isinstance(change, Copy):
                    for op in change.ops:
                        self._copied.setdefault(op, []).append((roots[change.area][1], number))

    def step(self, first: int, second: int) -> int | None:
        """None if they never shared an area."""
        ours, theirs = self._groups(first), self._groups(second)
        return min(
            (max(step, theirs[group]) for group, step in ours.items() if group in theirs), default=None
        )

    def _groups(self, op: int) -> dict[int, int]:
        """Each root that the op or a copy of it has had, with the step since which."""
        groups: dict[int, int] = {}
        for root, since in [(op, 0), *self._copied.get(op, ())]:
            while True:
                groups[root] = min(since, groups.get(root, since))
                if root not in self._links:
                    break
                root, linked = self._links[root]
                since = max(since, linked)
        return groups

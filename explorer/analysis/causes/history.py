"""What the patterns said of each edge that a split left cut, gathered in one pass over its steps."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from explorer.analysis.causes.placement import Grouping
from explorer.fusion.reason import Rank, Reason
from explorer.fusion.split.gpu.recompute import RECOMPUTE
from explorer.fusion.split.op_classes import LIGHT, REDUCE
from explorer.fusion.split.trace import Change, Copy, Detach, Merge, Side, Split, Step


class Rejection(NamedTuple):
    """One pattern's refusal to merge across an edge. Areas are those of that step."""

    rank: Rank
    step: int
    rule: Reason
    producer: int
    consumer: int
    subject: int
    """The one of the two that the rule speaks of."""


def _closeness(rejection: Rejection) -> tuple[int, int]:
    """A sort key for rejections: by rank, and then the first trim or else the latest refusal."""
    return rejection.rank, rejection.step if rejection.rank is Rank.SIZE_LIMIT else -rejection.step


@dataclass(eq=False, slots=True)
class _Cut:
    """The cut edges from one area to another. When merges bring two cuts together, a parent takes over."""

    rejections: list[Rejection] = field(default_factory=list)
    parent: _Cut | None = None
    was_merged: bool = False
    closest: tuple[Rejection, ...] | None = None
    """The closest rejection of each rank, in this cut or its ancestors. It is filled when asked for."""


@dataclass(eq=False, slots=True)
class _Node:
    """A living area that has cut edges. It changes its id rather than its identity, to keep merges cheap."""

    id: int
    producers: dict[_Node, _Cut] = field(default_factory=dict)
    users: dict[_Node, _Cut] = field(default_factory=dict)


class History:
    def __init__(self, split: Split, grouping: Grouping, sides: Mapping[str, Side]) -> None:
        """`sides` says whether each pattern looks at producers or users, which not every step shows."""
        self.split, self.grouping = split, grouping
        self.detached: dict[int, int] = {}
        """The step at which an op was moved out of its area."""
        self._sides = sides
        self._classes = {area.id: area.op_class for area in split.start}
        self._origins = {area.id: area.ops[0] for area in split.start if area.ops[0] != area.id}
        self._dominants: dict[int, list[tuple[int, int]]] = {}
        """For each area whose dominant changed: the steps at which, and to which op."""
        self._nodes: dict[int, _Node] = {}
        self._leaves: dict[tuple[int, int], _Cut] = {}
        self._link_cut_edges()
        for number, step in enumerate(split.steps):
            if (node := self._nodes.get(step.area)) and step.refusal:
                self._note_passed_over(number, step, step.refusal, node)
            elif node:
                self._note_verdicts(number, step, node)
            for change in step.changes:
                self._apply(number, change)
        self._classes.clear()
        self._nodes.clear()

    def dominant(self, area: int, step: int) -> int:
        """The dominant op of the area as this step found it."""
        dominants = self._dominants.get(area, ())
        earlier = bisect_left(dominants, step, key=itemgetter(0))
        return dominants[earlier - 1][1] if earlier else self.origin(area)

    def origin(self, area: int) -> int:
        """The op that the area started from."""
        return self._origins.get(area, area)

    def refusal(self, step: int, area: int) -> Reason | None:
        """Returns why that step refused one neighbour, if it did."""
        return next(
            (each.refusal for each in reversed(self.split.steps[step].verdicts) if each.area == area), None
        )

    def rejections(self, producer: int, consumer: int) -> Iterator[Rejection]:
        cut = self._leaves.get((producer, consumer))
        while cut:
            yield from cut.rejections
            cut = cut.parent

    def closest(self, producer: int, consumer: int) -> list[Rejection]:
        """Returns the closest rejection of each rank on this edge, the closest first."""
        return list(self._summary(producer, consumer).closest or ())

    def was_merged(self, producer: int, consumer: int) -> bool:
        """Whether the two ops once shared an area."""
        return self._summary(producer, consumer).was_merged

    def _summary(self, producer: int, consumer: int) -> _Cut:
        """Returns the edge's cut, with `closest` and `was_merged` filled in from its ancestors."""
        chain, cut = [], self._leaves.get((producer, consumer))
        while cut and cut.closest is None:
            chain.append(cut)
            cut = cut.parent
        parent = cut or _Cut(closest=())
        for cut in reversed(chain):
            cut.closest, cut.was_merged = parent.closest, parent.was_merged or cut.was_merged
            if cut.rejections:
                ranked = sorted([*(parent.closest or ()), *cut.rejections], key=_closeness, reverse=True)
                cut.closest = tuple(reversed({each.rank: each for each in ranked}.values()))
            parent = cut
        return parent

    def _link_cut_edges(self) -> None:
        first_area = {op: area.id for area in self.split.start for op in area.ops}
        for consumer, producers in enumerate(self.split.graph.producers):
            for producer in producers:
                if not self.grouping.kernel(producer, consumer):
                    source, target = (self._node(first_area[op]) for op in (producer, consumer))
                    cut = self._leaves[producer, consumer] = _Cut()
                    source.users[target] = target.producers[source] = cut

    def _node(self, area: int) -> _Node:
        return self._nodes.get(area) or self._nodes.setdefault(area, _Node(area))

    def _note_passed_over(self, number: int, step: Step, rule: Reason, node: _Node) -> None:
        if rule.selects_area:
            return
        is_light = self._classes[node.id] <= LIGHT
        rank = rule.rank if rule.rank is Rank.NEVER else Rank.IMMOVABLE if is_light else Rank.CONDITION
        side = self._sides.get(step.pattern)
        for other, cut in {"producer": node.producers, "user": node.users}.get(side or "", {}).items():
            if self._classes[other.id] <= (REDUCE if is_light else LIGHT):  # else its class is the cause
                ends = (other.id, node.id) if side == "producer" else (node.id, other.id)
                cut.rejections.append(Rejection(rank, number, rule, *ends, node.id))

    def _note_verdicts(self, number: int, step: Step, node: _Node) -> None:
        trimmed = {offer.area for offer in step.size.dropped} if step.size else ()
        vetoes = {veto.area: veto.refusal for veto in step.vetoes}
        for area, side, refusal in step.verdicts:
            other = self._nodes.get(area)
            cut = other and (node.producers if side == "producer" else node.users).get(other)
            if not cut:
                continue
            if refusal and self._classes[node.id] <= LIGHT:
                rank = refusal.rank_for_light_area(side == "producer")
            else:
                refusal = refusal or (step.size if area in trimmed else None)
                rank = refusal.rank if refusal else Rank.GUARD
            if rule := refusal or vetoes.get(area):
                rank = Rank.NEVER if step.pattern == RECOMPUTE.name else rank
                ends = (area, node.id) if side == "producer" else (node.id, area)
                cut.rejections.append(Rejection(rank, number, rule, *ends, area))

    def _apply(self, number: int, change: Change) -> None:
        self._classes[change.area] = change.op_class
        if isinstance(change, Detach):
            self.detached[change.new.ops[0]] = number
            self._classes[change.new.id] = change.new.op_class
            self._origins[change.new.id] = change.new.ops[0]
        elif isinstance(change, Merge):
            if change.in_front:
                gained = self.dominant(change.absorbed, number + 1)
                self._dominants.setdefault(change.area, []).append((number, gained))
            if gone := self._nodes.pop(change.absorbed, None):
                kept = self._nodes.get(change.area)
                self._nodes[change.area] = node = _merged(kept, gone) if kept else gone
                node.id = change.area


def _merged(first: _Node, second: _Node) -> _Node:
    small, large = sorted((first, second), key=lambda node: len(node.producers) + len(node.users))
    _move(small, large, lambda node: node.producers, lambda node: node.users)
    _move(small, large, lambda node: node.users, lambda node: node.producers)
    return large


_Neighbours = Callable[[_Node], dict[_Node, _Cut]]


def _move(source: _Node, target: _Node, outward: _Neighbours, inward: _Neighbours) -> None:
    for other, cut in outward(source).items():
        del inward(other)[source]
        if other is target:
            cut.was_merged = True
            continue
        if known := outward(target).get(other):
            known.parent = cut.parent = _Cut()
        outward(target)[other] = inward(other)[target] = cut.parent or cut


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
        """Returns the step at which the two ops first shared an area, or None if they never did."""
        ours, theirs = self._groups(first), self._groups(second)
        return min(
            (max(step, theirs[group]) for group, step in ours.items() if group in theirs), default=None
        )

    def _groups(self, op: int) -> dict[int, int]:
        """Returns each group that the op or a copy of it has been in, with the step at which it joined."""
        groups: dict[int, int] = {}
        for root, since in [(op, 0), *self._copied.get(op, ())]:
            while True:
                groups[root] = min(since, groups.get(root, since))
                if root not in self._links:
                    break
                root, linked = self._links[root]
                since = max(since, linked)
        return groups

"""The circle test as the GPU splitter's reach table answers it.

That table never forgets a path: an edge that recompute removes lives on in it, and later merges can then tie
areas into circles that exist nowhere else. So the paths are kept in a graph of their own, whose nodes are
knots: areas that all reach each other, which nearly always means one area. Knots form no circle, so `Reach`
can search them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import pairwise
from operator import attrgetter, or_
from typing import cast

from explorer.fusion.split.area import Area, link
from explorer.fusion.split.gpu.area import area_of, on_gpu
from explorer.fusion.split.gpu.defects import StalePath
from explorer.fusion.split.op_classes import UNKNOWN
from explorer.fusion.split.reach import Reach
from explorer.fusion.split.reasons import Circle


class _Knot(Area):
    __slots__ = ("members",)

    def __init__(self, area: Area) -> None:
        super().__init__(area.id, area.dominant, UNKNOWN, "basic", is_output=False)
        self.members = {area}


class ReachTable:
    """An area that it was not built with, as recompute's trial area, reaches nothing and is not reached."""

    def __init__(self, areas: Sequence[Area]) -> None:
        self._areas = areas
        self._knots = {area: _Knot(area) for area in areas}
        self._on_real_circle: set[Area] = set()
        for area in areas:
            for producer in area.producers:
                self.add_edge(producer, area)
        self._reach = Reach(self._knots.values())

    def add_edge(self, producer: Area, user: Area) -> None:
        """Only along a path that is there already."""
        if self._knots[producer] is not self._knots[user]:
            link(self._knots[producer], self._knots[user], UNKNOWN)

    def circle(self, producer: Area, user: Area) -> Circle | None:
        """Whether another user of the producer reaches this one."""
        start, end = self._knots.get(producer), self._knots.get(user)
        if start is None or end is None:
            return None
        if len(start.members) == len(end.members) == 1:
            path = self._reach.detour(start, end)
            if path is None:
                return None
            if all(self._areas[after] in self._areas[before].users for before, after in pairwise(path)):
                return Circle(path)
        others = [other for other in producer.users if other is not user and other in self._knots]
        via = next((other for other in others if self._reaches(self._knots[other], end)), None)
        if via is None:
            return None
        real = _path(others, user, lambda area: self._users_up_to(area, end))
        return Circle((producer.id, *real)) if real else StalePath((producer.id, via.id, user.id))

    def circles_among(self, areas: Sequence[Area]) -> list[int]:
        """`circle` for all pairs at once: bit j of entry i is set if there is one from area i to area j."""
        bits: dict[Area, int] = {area: 1 << place for place, area in enumerate(areas)}
        starts = [self._knots[area] for area in areas]
        high = max(knot.rank for knot in starts)
        below = _spread(starts, lambda knot: [user for user in knot.users if user.rank <= high])
        reached = dict.fromkeys(below, 0)
        for area, knot in zip(areas, starts, strict=True):
            reached[knot] |= bits[area]
        for each in sorted(below, key=attrgetter("rank"), reverse=True):
            for user in each.users:
                reached[each] |= reached.get(user, 0)
        return [
            reduce(or_, [reached.get(self._knots[user], 0) & ~bits.get(user, 0) for user in area.users], 0)
            for area in areas
        ]

    def could_close(self, producer: Area, user: Area) -> bool:
        """Whether a merge elsewhere can give these neighbours a circle without tying a knot."""
        if self.is_knotted(producer) or self.is_knotted(user):
            return True
        return len(producer.users) > 1 and len(self._knots[user].producers) > 1

    def is_knotted(self, area: Area) -> bool:
        return len(self._knots[area].members) > 1

    def merge(self, survivor: Area, absorbed: Sequence[Area]) -> bool:
        """Returns whether the merge has newly made the areas wait on each other."""
        group = list(dict.fromkeys([self._knots[area] for area in (survivor, *absorbed)]))
        if len(group) > 1 and self._reach.contract(group):
            self._reach.is_cyclic = False
            group += _between(group)
            self._reach.contract(group)
        knot = max(group, key=lambda each: len(each.producers) + len(each.users) + len(each.members))
        for other in group:
            if other is not knot:
                knot.absorb(other)
                knot.members |= other.members
                self._knots.update(dict.fromkeys(other.members, knot))
        knot.id = survivor.id
        knot.members.difference_update(absorbed)
        return len(knot.members) > 1 and self._is_new_circle(survivor, absorbed, knot)

    def _is_new_circle(self, survivor: Area, absorbed: Sequence[Area], knot: _Knot) -> bool:
        def readers(area: Area) -> list[Area]:
            found = {area_of(reader): None for node in on_gpu(area).nodes for reader in node.readers}
            return [other for other in found if other is not area and other in knot.members]

        path = _path(readers(survivor), survivor, readers)
        is_new = bool(path) and self._on_real_circle.isdisjoint((survivor, *absorbed))
        self._on_real_circle.update(self._areas[number] for number in path)
        return is_new

    def _reaches(self, start: _Knot, end: _Knot) -> bool:
        return start is end or end in start.users or self._reach.detour(start, end) is not None

    def _users_up_to(self, area: Area, end: _Knot) -> list[Area]:
        return [user for user in area.users if user in self._knots and self._knots[user].rank <= end.rank]


def _between(group: Sequence[_Knot]) -> list[_Knot]:
    """The other knots on paths that leave the group and come back to it."""
    high = max(knot.rank for knot in group)
    after = _spread(group, lambda knot: [user for user in knot.users if user.rank <= high])
    both = _spread(group, lambda knot: [producer for producer in knot.producers if producer in after])
    return [cast("_Knot", knot) for knot, origin in both.items() if origin is not None]


def _spread(
    starts: Iterable[Area], onward: Callable[[Area], Iterable[Area]], goal: Area | None = None
) -> dict[Area, Area | None]:
    """The areas met, breadth first, each with the one that it came from."""
    trail: dict[Area, Area | None] = dict.fromkeys(starts)
    queue = list(trail)
    for area in queue:
        if goal in trail:
            break
        for other in onward(area):
            if other not in trail:
                trail[other] = area
                queue.append(other)
    return trail


def _path(starts: Iterable[Area], goal: Area, onward: Callable[[Area], Iterable[Area]]) -> list[int]:
    """The ids along a shortest path; empty if there is none."""
    trail = _spread(starts, onward, goal)
    ids = []
    area = goal if goal in trail else None
    while area is not None:
        ids.append(area.id)
        area = trail[area]
    return ids[::-1]

"""The circle test as the GPU splitter's reach table answers it.

That table never forgets a path: an edge that recompute removes lives on in it, and later merges can then tie
areas into circles that exist nowhere else. So the paths are kept in a graph of their own, whose nodes are
strongly connected components: areas that all reach each other, which nearly always means one area.
Components form no circle, so `Reach` can search them.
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


class _Component(Area):
    __slots__ = ("members",)

    def __init__(self, area: Area) -> None:
        super().__init__(area.id, area.dominant, UNKNOWN, "basic", is_output=False)
        self.members = {area}


class ReachTable:
    """Which area reaches which. An area added later, such as a trial copy, has no paths in it."""

    def __init__(self, areas: Sequence[Area]) -> None:
        self._areas = areas
        self._components = {area: _Component(area) for area in areas}
        self._on_real_circle: set[Area] = set()
        for area in areas:
            for producer in area.producers:
                self.add_edge(producer, area)
        self._reach = Reach(self._components.values())

    def add_edge(self, producer: Area, user: Area) -> None:
        """Adds an edge between two areas, of which the first must already reach the second."""
        if self._components[producer] is not self._components[user]:
            link(self._components[producer], self._components[user], UNKNOWN)

    def circle(self, producer: Area, user: Area) -> Circle | None:
        """Returns a circle if another user of the producer reaches this user."""
        start, end = self._components.get(producer), self._components.get(user)
        if start is None or end is None:
            return None
        if len(start.members) == len(end.members) == 1:
            path = self._reach.detour(start, end)
            if path is None:
                return None
            if all(self._areas[after] in self._areas[before].users for before, after in pairwise(path)):
                return Circle(path)
        others = [other for other in producer.users if other is not user and other in self._components]
        via = next((other for other in others if self._reaches(self._components[other], end)), None)
        if via is None:
            return None
        real = _path(others, user, lambda area: self._users_up_to(area, end))
        return Circle((producer.id, *real)) if real else StalePath((producer.id, via.id, user.id))

    def circles_among(self, areas: Sequence[Area]) -> list[int]:
        """`circle` for all pairs at once: bit j of entry i is set if there is one from area i to area j."""
        bits: dict[Area, int] = {area: 1 << place for place, area in enumerate(areas)}
        starts = [self._components[area] for area in areas]
        high = max(component.rank for component in starts)
        below = _spread(starts, lambda component: [user for user in component.users if user.rank <= high])
        reached = dict.fromkeys(below, 0)
        for area, component in zip(areas, starts, strict=True):
            reached[component] |= bits[area]
        for each in sorted(below, key=attrgetter("rank"), reverse=True):
            for user in each.users:
                reached[each] |= reached.get(user, 0)
        return [
            reduce(
                or_, [reached.get(self._components[user], 0) & ~bits.get(user, 0) for user in area.users], 0
            )
            for area in areas
        ]

    def could_close(self, producer: Area, user: Area) -> bool:
        """Whether a merge elsewhere can give these neighbours a circle without closing a cycle."""
        if self.is_on_cycle(producer) or self.is_on_cycle(user):
            return True
        return len(producer.users) > 1 and len(self._components[user].producers) > 1

    def is_on_cycle(self, area: Area) -> bool:
        return len(self._components[area].members) > 1

    def merge(self, survivor: Area, absorbed: Sequence[Area]) -> bool:
        """Returns whether the merge has newly made the areas wait on each other."""
        group = list(dict.fromkeys([self._components[area] for area in (survivor, *absorbed)]))
        if len(group) > 1 and self._reach.contract(group):
            self._reach.is_cyclic = False
            group += _between(group)
            self._reach.contract(group)
        component = max(group, key=lambda each: len(each.producers) + len(each.users) + len(each.members))
        for other in group:
            if other is not component:
                component.absorb(other)
                component.members |= other.members
                self._components.update(dict.fromkeys(other.members, component))
        component.id = survivor.id
        component.members.difference_update(absorbed)
        return len(component.members) > 1 and self._is_new_circle(survivor, absorbed, component)

    def _is_new_circle(self, survivor: Area, absorbed: Sequence[Area], component: _Component) -> bool:
        def readers(area: Area) -> list[Area]:
            found = {area_of(reader): None for node in on_gpu(area).nodes for reader in node.readers}
            return [other for other in found if other is not area and other in component.members]

        path = _path(readers(survivor), survivor, readers)
        is_new = bool(path) and self._on_real_circle.isdisjoint((survivor, *absorbed))
        self._on_real_circle.update(self._areas[number] for number in path)
        return is_new

    def _reaches(self, start: _Component, end: _Component) -> bool:
        return start is end or end in start.users or self._reach.detour(start, end) is not None

    def _users_up_to(self, area: Area, end: _Component) -> list[Area]:
        return [
            user
            for user in area.users
            if user in self._components and self._components[user].rank <= end.rank
        ]


def _between(group: Sequence[_Component]) -> list[_Component]:
    """The other components on paths that leave the group and come back to it."""
    high = max(component.rank for component in group)
    after = _spread(group, lambda component: [user for user in component.users if user.rank <= high])
    both = _spread(
        group, lambda component: [producer for producer in component.producers if producer in after]
    )
    return [cast("_Component", component) for component, origin in both.items() if origin is not None]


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

"""The circle test, without MindSpore's N × N table.

MindSpore patches a table at every merge. Here each area has a rank in a topological order, a path between
two areas can only pass ranks between theirs, and the search runs from both ends, so that it costs no more
than the cheaper side. A rank is a level and a place in it: moving areas to the very front or back of a level
needs no renumbering of the others.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from explorer.fusion.split.area import Area

_LEVEL = 1 << 48
_MIDDLE = _LEVEL // 2
_FEW = 8

_Trail = dict[Area, Area | None]
"""The areas that a search has met, each with the one that it came from."""


class Reach:
    def __init__(self, areas: Iterable[Area]) -> None:
        """The areas must come in a topological order."""
        for level, area in enumerate(areas):
            area.rank = level * _LEVEL + _MIDDLE
        self.is_cyclic = False
        self._moved = 0

    def has_detour(self, producer: Area, user: Area) -> bool:
        """Whether a second path joins the two ends of an edge. It is quicker than finding the path."""
        if self.is_cyclic:
            return _plain_detour(producer, user) is not None
        users, low, may_have = producer.users, producer.rank, False
        if len(users) > _FEW >= len(user.producers):
            for other in user.producers:
                if other in users:
                    return True
                may_have = may_have or other.rank > low
            return may_have and self._search(producer, user) is not None
        return self.detour(producer, user) is not None

    def detour(self, upstream: Area, downstream: Area) -> tuple[int, ...] | None:
        """The ids along a path from one area to the other through a third, if there is one."""
        if self.is_cyclic:
            return _plain_detour(upstream, downstream)
        if 1 in (len(upstream.users), len(downstream.producers)) and downstream in upstream.users:
            return None
        if between := upstream.users.keys() & downstream.producers.keys():  # most detours are this short
            return upstream.id, min([area.id for area in between]), downstream.id
        return self._search(upstream, downstream)

    def _search(self, upstream: Area, downstream: Area) -> tuple[int, ...] | None:
        low, high = upstream.rank, downstream.rank
        ahead: _Trail = {upstream: None}
        behind: _Trail = {downstream: None}
        fronts, backs = [upstream], [downstream]
        forward_work = backward_work = 0
        while fronts and backs:
            if forward_work + len(fronts[-1].users) <= backward_work + len(backs[-1].producers):
                area = fronts.pop()
                forward_work += len(area.users) + 1
                for user in area.users:
                    if user in behind and (area is not upstream or user is not downstream):
                        return _path(area, ahead, user, behind)
                    if user.rank < high and user not in ahead:
                        ahead[user] = area
                        fronts.append(user)
            else:
                area = backs.pop()
                backward_work += len(area.producers) + 1
                for producer in area.producers:
                    if producer in ahead and (area is not downstream or producer is not upstream):
                        return _path(producer, ahead, area, behind)
                    if producer.rank > low and producer not in behind:
                        behind[producer] = area
                        backs.append(producer)
        return None

    def contract(self, group: Sequence[Area]) -> bool:
        """Give the areas one rank, ahead of merging them. Returns whether the merge closes a first cycle."""
        if self.is_cyclic:
            return False
        low = high = group[0].rank
        for area in group:
            if area.rank < low:
                low = area.rank
            elif area.rank > high:
                high = area.rank
        members = set(group)
        if (free := _free_rank(members, low, high)) is not None:
            for area in group:
                area.rank = free
            return False
        after = _Flood(members, "users", range(low, (high // _LEVEL + 1) * _LEVEL))
        before = _Flood(members, "producers", range(low // _LEVEL * _LEVEL, high + 1))
        while after.pending and before.pending:
            (after if after.next_cost() <= before.next_cost() else before).spread()
        if after.returned or before.returned:
            self.is_cyclic = True
            return True
        self._moved += len(before.met if after.pending else after.met)
        if after.pending:  # all that must stay in front is known: it goes to the back of the level before
            moved, rank = before.met, low
            start = (low // _LEVEL - 1) * _LEVEL + _MIDDLE + self._moved - len(moved) + 1
        else:
            moved, rank = after.met, high
            start = (high // _LEVEL + 1) * _LEVEL + _MIDDLE - self._moved
        for place, area in enumerate(sorted(moved, key=attrgetter("rank"))):
            area.rank = start + place
        for area in group:
            area.rank = rank
        return False


def _free_rank(group: set[Area], low: int, high: int) -> int | None:
    """Quickly finds a rank at which the group can merge with no other area moved, if there is one."""
    for area in group:
        if area.rank < high and (len(area.users) > _FEW or not _all_past(area.users, group, high, 1)):
            break
    else:
        return high
    for area in group:
        if area.rank > low and (len(area.producers) > _FEW or not _all_past(area.producers, group, low, -1)):
            return None
    return low


def _all_past(neighbours: Iterable[Area], group: set[Area], rank: int, sign: int) -> bool:
    for each in neighbours:  # noqa: SIM110 (a generator costs more than these few rounds)
        if (each.rank - rank) * sign <= 0 and each not in group:
            return False
    return True


class _Flood:
    """The areas within a range of ranks that a group reaches in one direction, found one step at a time."""

    __slots__ = ("_group", "_neighbours", "_ranks", "_work", "met", "pending", "returned")

    def __init__(self, group: set[Area], side: str, ranks: range) -> None:
        self._group, self._neighbours, self._ranks = group, attrgetter(side), ranks
        self._work = 0
        self.met: set[Area] = set()
        self.pending = list(group)
        self.returned = False

    def next_cost(self) -> int:
        return self._work + len(self._neighbours(self.pending[-1]))

    def spread(self) -> None:
        area = self.pending.pop()
        neighbours = self._neighbours(area)
        self._work += len(neighbours) + 1
        start, stop = self._ranks.start, self._ranks.stop
        for neighbour in neighbours:
            if neighbour in self._group:
                self.returned |= area in self.met
            elif start <= neighbour.rank < stop and neighbour not in self.met:
                self.met.add(neighbour)
                self.pending.append(neighbour)


def _path(last: Area, ahead: _Trail, first: Area, behind: _Trail) -> tuple[int, ...]:
    return (*reversed(_follow(last, ahead)), *_follow(first, behind))


def _follow(area: Area | None, trail: _Trail) -> list[int]:
    ids = []
    while area is not None:
        ids.append(area.id)
        area = trail[area]
    return ids


def _plain_detour(upstream: Area, downstream: Area) -> tuple[int, ...] | None:
    """Finds a detour by plain breadth-first search, for areas that form a cycle and so have no ranks."""
    trail: _Trail = {upstream: None}
    queue = [upstream]
    for area in queue:
        if area is not upstream and area in downstream.producers:
            return (*reversed(_follow(area, trail)), downstream.id)
        for user in area.users:
            if user not in trail:
                trail[user] = area
                queue.append(user)
    return None

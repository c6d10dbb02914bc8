"""The loop of the GPU splitter: a pattern runs until it changes nothing.

After each merge MindSpore starts again from the first area, so the next merge is always that of the first
area that can make one. Here an area that could not make one sleeps until something happens that may change
its verdict, and the first area awake is visited next. The merges are the same, in the same order.
"""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

from explorer.fusion.split.area import Area
from explorer.fusion.split.common_patterns import IsolateReshape, Reshape
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu.area import GpuArea
from explorer.fusion.split.gpu.area_graph import GpuAreaGraph
from explorer.fusion.split.gpu.reductions import ReduceStitch
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import (
    Circle,
    CyclicAreas,
    Outranked,
    ProducerCount,
    SiblingRefused,
    UserCount,
    VolumeDiffers,
)
from explorer.fusion.split.trace import Merge, Step, Verdict


class PatternLoop:
    """One pattern's runs over one cluster. A later run visits only what has changed since the last."""

    def __init__(self, pattern: Pattern, areas: GpuAreaGraph) -> None:
        self._pattern, self._areas = pattern, areas
        self._is_custom = isinstance(pattern, CustomPattern)
        both_ways = isinstance(pattern, Reshape | IsolateReshape)
        self._looks_up = both_ways or pattern.direction == "forward"
        self._looks_down = both_ways or pattern.direction == "backward"
        self._queue: list[int] = []
        self._awake: set[int] = set()
        self._asleep: dict[int, tuple[tuple[int, ...] | None, int]] = {}
        """For each sleeping area: the neighbours whose change would wake it, and when it was visited."""
        self._caught_up: tuple[int, int] | None = None
        self._circled: set[Area] = set()
        """Areas that have refused a neighbour for a circle."""
        self._stalled: set[int] = set()
        """Areas whose proposal came to nothing, but kept another neighbour from its turn."""
        self._fragile: set[int] = set()
        """The stalled areas whose proposal any merge, however far away, may spoil with a circle."""

    def run(self) -> None:
        areas = self._areas
        if self._caught_up is None:
            self._queue = [area.id for area in areas.living()]
            self._awake = set(self._queue)
        else:
            self._wake(self._stalled)
            for area in dict.fromkeys(areas.touched[self._caught_up[0] :]):
                self._wake_around(area)
            for area in dict.fromkeys(areas.rewired[self._caught_up[1] :]):
                self._wake_after_rewiring(area)
        while self._queue:
            area = areas.by_id[heappop(self._queue)]
            self._awake.remove(area.id)
            if self._stalled:
                self._stalled.discard(area.id)
                self._fragile.discard(area.id)
            if not area.ops:
                continue
            step = self._visit(area)
            self._asleep[area.id] = _witnesses(step), len(areas.steps)
            areas.record(step)
            if step.changes:
                survivor = areas.touched[-1]
                self._wake_around(survivor)
                self._wake(self._stalled if areas.table.is_on_cycle(survivor) else self._fragile)
            elif step.size:
                self._note_stall(area, step)
        self._caught_up = len(areas.touched), len(areas.rewired)

    def _visit(self, area: GpuArea) -> Step:
        pattern, areas = self._pattern, self._areas
        if refusal := pattern.refuse_area(area, areas):
            return Step(pattern.name, area.id, refusal)
        verdicts = tuple(pattern.judge(area, areas))
        if any(isinstance(verdict.refusal, Circle) for verdict in verdicts):
            self._circled.add(area)
        proposed = [verdict for verdict in verdicts if verdict.refusal is None]
        if not proposed:
            return Step(pattern.name, area.id, None, verdicts)
        size = None
        vetoes: list[Verdict] = []
        if isinstance(pattern, ReduceStitch):
            merges = self._stitch(area, proposed)
        else:
            size = areas.check_size(area, proposed)
            kept = [Verdict(offer.area, proposed[0].side, None) for offer in size.kept]
            vetoes, merges = self._merge(area, kept)
        defect = CyclicAreas() if merges and areas.settle(merges) else None
        return Step(pattern.name, area.id, None, verdicts, size, tuple(merges), tuple(vetoes), defect)

    def _merge(self, area: GpuArea, kept: Sequence[Verdict]) -> tuple[list[Verdict], list[Merge]]:
        vetoes, merges = [], []
        for verdict in kept:
            other = self._areas.by_id[verdict.area]
            user, producer = (area, other) if verdict.side == "producer" else (other, area)
            if veto := user.ask_guards(producer):
                vetoes.append(verdict._replace(refusal=veto))
            else:
                merges.append(self._areas.merge(user, producer))
                area = user
        return vetoes, merges

    def _stitch(self, area: GpuArea, proposed: Sequence[Verdict]) -> list[Merge]:
        """Stitches the area to the proposed users. Neither the size limit nor the guards apply."""
        seam = area.ops[0]
        area.stitches |= {seam}
        merges = []
        for verdict in proposed:
            user = self._areas.by_id[verdict.area]
            merges.append(self._areas.merge(user, area)._replace(stitch=seam))
            area = user
        return merges

    def _note_stall(self, area: GpuArea, step: Step) -> None:
        if (step.vetoes and step.is_trim) or any(isinstance(v.refusal, Outranked) for v in step.verdicts):
            self._stalled.add(area.id)
            for verdict in step.proposed:
                other = self._areas.by_id[verdict.area]
                ends = (other, area) if verdict.side == "producer" else (area, other)
                if self._areas.table.could_close(*ends):
                    self._fragile.add(area.id)

    def _wake_around(self, area: GpuArea) -> None:
        if self._is_custom:  # it sees how many neighbours its neighbours have
            near = [area, *area.producers, *area.users]
            self._wake([far.id for each in near for far in (each, *each.producers, *each.users)])
            return
        woken = [area.id]
        if self._looks_up:
            woken += [user.id for user in area.users if self._may_react(user)]
        if self._looks_down:
            woken += [producer.id for producer in area.producers if self._may_react(producer)]
        self._wake(woken)

    def _wake_after_rewiring(self, area: GpuArea) -> None:
        """Wakes the users that a copy may help: a now single user, or one that a circle held back."""
        if self._is_custom or len(area.users) == 1:
            self._wake_around(area)
        else:
            self._wake([area.id, *(user.id for user in area.users.keys() & self._circled)])

    def _may_react(self, area: Area) -> bool:
        """Whether a change in one of its neighbours can alter its last verdict."""
        if area.id in self._awake:
            return False
        witnesses, time = self._asleep[area.id]
        if witnesses is None:
            return True
        others = [self._areas.by_id[number] for number in witnesses]
        return any(other not in area.users or other.changed_at >= time for other in others)

    def _wake(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if number not in self._awake:
                self._awake.add(number)
                heappush(self._queue, number)


def _witnesses(step: Step) -> tuple[int, ...] | None:
    """Returns the neighbours whose change can alter this step's verdict, or None if any can."""
    if step.refusal:
        return None if isinstance(step.refusal, ProducerCount | UserCount) else ()
    if any(isinstance(verdict.refusal, SiblingRefused) for verdict in step.verdicts):
        # One culprit settles an all-or-none pattern. Volumes are held against the first user's.
        culprit = next(v for v in step.verdicts if not isinstance(v.refusal, SiblingRefused))
        is_volume = isinstance(culprit.refusal, VolumeDiffers)
        return (culprit.area, step.verdicts[0].area) if is_volume else (culprit.area,)
    return None

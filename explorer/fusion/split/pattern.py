"""What a pattern is: a test of the visited area, and a verdict on each of its neighbours."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Literal

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import BY_ID, AreaGraph
from explorer.fusion.split.op_classes import INJECTIVE, OpClass
from explorer.fusion.split.reasons import (
    BroadcastEdge,
    NotAlone,
    Outranked,
    OverPatternBound,
    ProducerCount,
    TooHeavy,
    UserCount,
    VolumeDiffers,
    WrongClass,
    WrongOp,
)
from explorer.fusion.split.trace import PatternInfo, Verdict

Direction = Literal["forward", "backward"]


class Pattern:
    """A rule for merging areas. Its tests are guards joined by `or`, so the first refusal is the verdict."""

    name: str
    summary: str
    grounds: str
    direction: Direction = "forward"
    """Forward, the area absorbs producers; backward, it is absorbed by users."""
    matches_nothing = False
    """Whether MindSpore logs a match for an area that has no neighbour on the pattern's side."""

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        raise NotImplementedError

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        raise NotImplementedError

    def judge(self, area: Area, areas: AreaGraph) -> list[Verdict]:
        """By default, each neighbour on the pattern's side is judged on its own."""
        if self.direction == "forward":
            return [Verdict(n.id, "producer", self.refuse(area, n, areas)) for n in areas.producers(area)]
        return [Verdict(n.id, "user", self.refuse(area, n, areas)) for n in areas.users(area)]

    def proposals(self, area: Area, areas: AreaGraph) -> tuple[list[Area], bool]:
        """The neighbours that `judge` has nothing against, and whether they are producers."""
        if type(self).judge is Pattern.judge and self.direction == "forward":  # spare the verdicts
            fit = []
            for producer in area.producers:
                if self.refuse(area, producer, areas) is None:
                    fit.append(producer)
            return (sorted(fit, key=BY_ID) if len(fit) > 1 else fit), True
        return proposals_among(self.judge(area, areas), areas)

    def neighbours(self, area: Area) -> Collection[Area]:
        return area.producers if self.direction == "forward" else area.users

    def info(self, disabled: Reason | None = None) -> PatternInfo:
        return PatternInfo(self.name, self.summary, self.grounds, disabled)


def proposals_among(verdicts: Iterable[Verdict], areas: AreaGraph) -> tuple[list[Area], bool]:
    """Returns the neighbours that were not refused, and whether they are producers."""
    proposed = [verdict for verdict in verdicts if verdict.refusal is None]
    return [areas.areas[each.area] for each in proposed], bool(proposed) and proposed[0].side == "producer"


def only(winner: Verdict | None, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Returns the verdicts, with every proposal except the winner turned into a refusal."""
    return [
        verdict._replace(refusal=Outranked(winner.area))
        if winner and verdict.refusal is None and verdict is not winner
        else verdict
        for verdict in verdicts
    ]


# Most visits end at one of these, so equal reasons are shared and not made anew.
_wrong_class, _wrong_op, _too_heavy = cache(WrongClass), cache(WrongOp), cache(TooHeavy)
_BROADCAST_EDGE = BroadcastEdge()


def needs_class(area: Area, *wanted: OpClass) -> Reason | None:
    return None if area.op_class in wanted else _wrong_class(area.op_class, wanted)


def needs_at_most(area: Area, highest: OpClass) -> Reason | None:
    return None if area.op_class <= highest else _too_heavy(area.op_class, highest)


def needs_dominant(area: Area, *wanted: str) -> Reason | None:
    return None if area.dominant.type in wanted else _wrong_op(area.dominant.type, wanted)


def needs_alone(area: Area) -> Reason | None:
    return None if area.size == 1 else NotAlone(area.size)


def needs_size(area: Area, bound: int) -> Reason | None:
    return None if area.size <= bound else OverPatternBound(area.size, bound)


def needs_one_producer(area: Area) -> Reason | None:
    return None if len(area.producers) == 1 else ProducerCount(len(area.producers))


def needs_one_user(area: Area) -> Reason | None:
    return None if len(area.users) == 1 else UserCount(len(area.users))


def needs_injective(producer: Area, user: Area) -> Reason | None:
    return None if user.producers[producer] <= INJECTIVE else _BROADCAST_EDGE


def needs_volume_of(area: Area, other: Area) -> Reason | None:
    return None if area.has_volume_of(other) else VolumeDiffers(area.volume, other.id, other.volume)

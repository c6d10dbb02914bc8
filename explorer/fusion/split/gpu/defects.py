"""Faults of MindSpore's GPU splitter. We decide as it does, and say so where one strikes."""

from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.reason import Rank, Reason, RefusedEdge, listed
from explorer.fusion.split.op_classes import OpClass
from explorer.fusion.split.reasons import Circle


@dataclass(frozen=True, slots=True)
class StalePath(Circle):
    """A circle that is only in MindSpore's reach table. `path` names the ends and the first area between."""

    code: ClassVar[str] = "stale-path"
    rank = Rank.CONDITION

    def __str__(self) -> str:
        return (
            f"MindSpore's reach table has a path {self.path[0]} → {self.path[1]} → … → {self.path[2]}, "
            "over an edge that recompute has since taken away"
        )

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return edge.stops_at(area, str(self))


@dataclass(frozen=True, slots=True)
class AnySibling(Reason):
    code: ClassVar[str] = "any-sibling"
    op_class: OpClass

    def __str__(self) -> str:
        return (
            f"the visited area is {self.op_class}, and MindSpore mistakes its own refusal of such an area "
            "for consent, so that any sibling is accepted"
        )


@dataclass(frozen=True, slots=True)
class LostCopy(Reason):
    code: ClassVar[str] = "lost-copy"
    ops: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"MindSpore leaves a copy of a copy out of the kernel, here of {listed(list(self.ops))}, "
            "although it counts towards the area's size"
        )


@dataclass(frozen=True, slots=True)
class MissingEdge(Reason):
    """MindSpore fails here. We go on as if the missing edge were a broadcast."""

    code: ClassVar[str] = "missing-edge"
    user: int

    def __str__(self) -> str:
        return (
            f"MindSpore's splitter fails here with a KeyError: a copy into area {self.user} needs an edge "
            "that an earlier copy took away, although data still flows along it"
        )

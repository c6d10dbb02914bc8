"""The steps that passes record, and what they did to the graph. Refusals are beside the rules."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from explorer.fusion.reason import Reason, counted
from explorer.graph import Op


class Step(NamedTuple):
    """One decision of a pass."""

    decision: Reason
    ops: tuple[Op, ...]
    """The plain ops or fused nodes that it is about."""
    made: tuple[Op, ...] = ()
    """The ops or fused nodes that replace `ops`."""


@dataclass(frozen=True, slots=True)
class Expanded(Reason):
    code: ClassVar[str] = "expanded"
    op: Op
    parts: tuple[Op, ...]

    def __str__(self) -> str:
        return f"{self.op.short_name} is expanded into {counted(len(self.parts), 'op')}"


@dataclass(frozen=True, slots=True)
class Clustered(Reason):
    code: ClassVar[str] = "clustered"
    cluster: str
    members: tuple[Op, ...]

    def __str__(self) -> str:
        return f"a cluster is formed of {counted(len(self.members), 'node')}"


@dataclass(frozen=True, slots=True)
class CircleAvoided(Reason):
    """The cluster pass left out a neighbour. `why_apart` gives the path."""

    code: ClassVar[str] = "circle-avoided"
    seed: Op
    dropped: Op
    through: Op
    """A node outside the seed's cluster that needs `dropped` and that the cluster needs."""

    def __str__(self) -> str:
        return (
            f"{self.dropped.short_name} cannot join {self.seed.short_name}: "
            f"its result also gets there through {self.through.short_name}"
        )


@dataclass(frozen=True, slots=True)
class Rewritten(Reason):
    code: ClassVar[str] = "rewritten"
    op: Op
    rule: str
    absorbed: tuple[Op, ...] = ()
    """The ops whose work the new form has taken over."""

    def __str__(self) -> str:
        return f"{self.op.short_name} is rewritten: {self.rule}"


@dataclass(frozen=True, slots=True)
class Merged(Reason):
    code: ClassVar[str] = "merged-duplicate"
    op: Op
    into: Op

    def __str__(self) -> str:
        return f"{self.op.short_name} repeats {self.into.short_name}, which takes its place"


@dataclass(frozen=True, slots=True)
class ReshapeCopied(Reason):
    code: ClassVar[str] = "reshape-copied"
    op: Op
    copies: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.op.short_name} is copied so that each of its {len(self.copies) + 1} readers has one"


@dataclass(frozen=True, slots=True)
class OutputDropped(Reason):
    code: ClassVar[str] = "output-dropped"
    producer: Op
    cause: str

    def __str__(self) -> str:
        return f"the cluster no longer hands out the result of {self.producer.short_name}: {self.cause}"

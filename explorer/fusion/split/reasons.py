"""Why a pattern passes over an area or refuses a neighbour. "It" is the area that the verdict is on."""

from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.reason import Reason, counted, listed
from explorer.fusion.split.op_classes import OpClass


@dataclass(frozen=True, slots=True)
class WrongClass(Reason):
    code: ClassVar[str] = "wrong-class"
    found: OpClass
    wanted: tuple[OpClass, ...]

    def __str__(self) -> str:
        return f"it is {self.found}, and this pattern needs {listed([c.name for c in self.wanted], 'or')}"


@dataclass(frozen=True, slots=True)
class TooHeavy(Reason):
    code: ClassVar[str] = "class"
    found: OpClass
    at_most: OpClass

    def __str__(self) -> str:
        return f"it is {self.found}, and this pattern takes nothing above {self.at_most}"


@dataclass(frozen=True, slots=True)
class WrongOp(Reason):
    code: ClassVar[str] = "wrong-op"
    found: str
    wanted: tuple[str, ...]

    def __str__(self) -> str:
        return f"its dominant op is {self.found}, and this pattern needs {listed(list(self.wanted), 'or')}"


@dataclass(frozen=True, slots=True)
class LacksOp(Reason):
    code: ClassVar[str] = "lacks-op"
    wanted: str

    def __str__(self) -> str:
        return f"it holds no {self.wanted}"


@dataclass(frozen=True, slots=True)
class NotAlone(Reason):
    code: ClassVar[str] = "not-alone"
    size: int

    def __str__(self) -> str:
        return f"it holds {self.size} ops, and this pattern needs a lone op"


@dataclass(frozen=True, slots=True)
class ProducerCount(Reason):
    code: ClassVar[str] = "producer-count"
    count: int

    def __str__(self) -> str:
        return f"it reads {counted(self.count, 'area')}, and this pattern needs exactly one"


@dataclass(frozen=True, slots=True)
class UserCount(Reason):
    code: ClassVar[str] = "user-count"
    count: int

    def __str__(self) -> str:
        return f"it feeds {counted(self.count, 'area')}, and this pattern needs exactly one"


@dataclass(frozen=True, slots=True)
class IsOutput(Reason):
    code: ClassVar[str] = "is-output"

    def __str__(self) -> str:
        return "it holds an output of the cluster, which must be written to memory"


@dataclass(frozen=True, slots=True)
class BroadcastEdge(Reason):
    code: ClassVar[str] = "relation"

    def __str__(self) -> str:
        return "the edge between them is a broadcast, and this pattern needs an injective one"


@dataclass(frozen=True, slots=True)
class BroadcastIntoReduce(Reason):
    code: ClassVar[str] = "broadcast-into-reduce"

    def __str__(self) -> str:
        return "it is REDUCE, and this pattern puts only ELEMWISE work in front of a reduction, not BROADCAST"


@dataclass(frozen=True, slots=True)
class VolumeDiffers(Reason):
    """A volume is None where a dimension is unknown."""

    code: ClassVar[str] = "volume"
    volume: int | None
    other_area: int
    other_volume: int | None

    def __str__(self) -> str:
        if self.volume is None or self.other_volume is None:
            return f"unknown dimensions leave it open whether it has the shape of area {self.other_area}"
        return (
            f"it has {counted(self.volume, 'element')}, and area {self.other_area} has {self.other_volume:,}"
        )


@dataclass(frozen=True, slots=True)
class OverPatternBound(Reason):
    code: ClassVar[str] = "pattern-bound"
    size: int
    bound: int

    def __str__(self) -> str:
        return f"it holds {self.size} ops, over this pattern's own bound of {self.bound}"


@dataclass(frozen=True, slots=True)
class Circle(Reason):
    """`path` leads from the upstream area, through others, to the downstream one."""

    code: ClassVar[str] = "circle"
    path: tuple[int, ...]

    def __str__(self) -> str:
        steps = [str(area) for area in self.path]
        shown = steps if len(steps) <= 9 else [*steps[:4], "…", *steps[-4:]]
        return f"if merged, they would wait on themselves along the path {' → '.join(shown)}"


@dataclass(frozen=True, slots=True)
class SiblingRefused(Reason):
    code: ClassVar[str] = "all-or-none"
    sibling: int

    def __str__(self) -> str:
        return f"this pattern takes all users or none, and it refused area {self.sibling}"


@dataclass(frozen=True, slots=True)
class Outranked(Reason):
    code: ClassVar[str] = "outranked"
    winner: int

    def __str__(self) -> str:
        return f"this pattern takes one neighbour only, and area {self.winner} ranks first"


@dataclass(frozen=True, slots=True)
class BasicMode(Reason):
    code: ClassVar[str] = "basic-mode"

    def __str__(self) -> str:
        return "it is in basic mode, so there is no generated kernel to join"


@dataclass(frozen=True, slots=True)
class LacksAttribute(Reason):
    code: ClassVar[str] = "lacks-attribute"
    attribute: str

    def __str__(self) -> str:
        return f"its dominant op does not have {self.attribute}"


@dataclass(frozen=True, slots=True)
class NeedsPadding(Reason):
    code: ClassVar[str] = "needs-padding"

    def __str__(self) -> str:
        return "its input and output do not both end in 16, 16, so the data would need padding"


@dataclass(frozen=True, slots=True)
class WrongFormats(Reason):
    code: ClassVar[str] = "wrong-formats"
    source: str
    target: str

    def __str__(self) -> str:
        return f"a change of format from {self.source} to {self.target} can only be fused with a MatMul"


@dataclass(frozen=True, slots=True)
class SingleColumn(Reason):
    code: ClassVar[str] = "single-column"

    def __str__(self) -> str:
        return "the last dimension of its result is 1"


@dataclass(frozen=True, slots=True)
class LoneReshape(Reason):
    code: ClassVar[str] = "lone-reshape"

    def __str__(self) -> str:
        return "it is a lone Reshape, which costs nothing outside the kernel"


@dataclass(frozen=True, slots=True)
class TooManyResults(Reason):
    code: ClassVar[str] = "too-many-results"
    taken: int
    offered: int
    bound: int

    def __str__(self) -> str:
        return f"{self.taken} + {self.offered} results would exceed this pattern's bound of {self.bound}"


@dataclass(frozen=True, slots=True)
class SkippedOp(Reason):
    code: ClassVar[str] = "skipped-op"
    found: str

    def __str__(self) -> str:
        return f"its dominant op is {self.found}, which this pattern leaves alone"


@dataclass(frozen=True, slots=True)
class Declined(Reason):
    """The word of a user's own pattern."""

    code: ClassVar[str] = "declined"
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class PatternDisabled(Reason):
    code: ClassVar[str] = "pattern-disabled"
    pattern: str
    flag: str

    def __str__(self) -> str:
        return f"{self.pattern} is switched off by --{self.flag}"


@dataclass(frozen=True, slots=True)
class CyclicAreas(Reason):
    """Not a refusal: MindSpore merges here without a circle test, and we follow it."""

    code: ClassVar[str] = "cyclic-areas"

    def __str__(self) -> str:
        return "this merge makes areas wait on each other: MindSpore does not test for a circle here"

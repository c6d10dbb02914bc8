"""Why a pattern passes over an area or refuses a neighbour. "It" is the area that the verdict is on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import Rank, Reason, RefusedEdge, counted, listed
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, LIGHT, OPAQUE, REDUCE, OpClass
from explorer.graph import Op
from explorer.graph.tensor import shape_text

_SHOWN_OF_A_PATH = 3
_BLAMED_OF_A_PATH = 30
_KINDS = {ELEMWISE: "plain elementwise", BROADCAST: "broadcasting", REDUCE: "reducing", OPAQUE: "opaque"}


def too_heavy(name: str, op_class: OpClass, dominant: Op, joined: str | None, other: str, nobody: str) -> str:
    """Why an op's area is of a class that `other` is not fused with.

    `joined` names the dominant op, if that is another. `nobody` is such as "no pattern can".
    """
    if op_class is BROADCAST:
        return (
            f"{name} is part of work that broadcasts a tensor to a larger shape, and {other} "
            "can only be fused with work that keeps its shape"
        )
    subject = f"{name} has joined {joined}, which" if joined else name
    if op_class is REDUCE:
        return f"{subject} is a reduction, and its kernel ends there: {nobody} add {other} to it"
    if op_class is OPAQUE:
        return (
            f"{subject} is opaque: the compiler does not treat {dominant.type} as elementwise work or as a "
            f"reduction, and {nobody} fuse it with {other}"
        )
    return f"{subject} is of class {op_class}, and {nobody} fuse that with {other}"


@dataclass(frozen=True, slots=True)
class WrongClass(Reason):
    code: ClassVar[str] = "wrong-class"
    selects_area = True
    found: OpClass
    wanted: tuple[OpClass, ...]

    def __str__(self) -> str:
        return f"it is {self.found}, and this pattern needs {listed([c.name for c in self.wanted], 'or')}"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        wanted = listed([_KINDS.get(each, str(each)) for each in self.wanted], "or")
        return (
            f"{edge.name(edge.visited)} is only fused with {wanted} work, "
            f"and {edge.name_with_dominant(area)} is {_KINDS.get(self.found, self.found)} work"
        )


@dataclass(frozen=True, slots=True)
class TooHeavy(Reason):
    code: ClassVar[str] = "class"
    rank = Rank.CLASS
    found: OpClass
    at_most: OpClass

    def __str__(self) -> str:
        return f"it is {self.found}, and this pattern takes nothing above {self.at_most}"

    def rank_for_light_area(self, of_producer: bool) -> Rank:
        return Rank.NEVER if self.found <= LIGHT else self.rank

    def explain(self, edge: RefusedEdge, area: int) -> str:
        dominant = edge.blame(area) if self.found > LIGHT else edge.dominant(area)
        op, other = edge.ends.get(area, dominant), edge.label(edge.ends[edge.visited])
        joined = None if op is dominant else edge.cite(dominant)
        return too_heavy(
            edge.label(op), self.found, dominant, joined, other, f"the pattern {edge.pattern} does not"
        )


@dataclass(frozen=True, slots=True)
class WrongOp(Reason):
    code: ClassVar[str] = "wrong-op"
    selects_area = True
    found: str
    wanted: tuple[str, ...]

    def __str__(self) -> str:
        return f"its dominant op is {self.found}, and this pattern needs {listed(list(self.wanted), 'or')}"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        wanted = listed(list(self.wanted), "or")
        return (
            f"{edge.name(edge.visited)} is only fused with a group that is led by {wanted}, "
            f"and {edge.name(area)}'s is led by {self.found}"
        )


@dataclass(frozen=True, slots=True)
class LacksOp(Reason):
    code: ClassVar[str] = "lacks-op"
    selects_area = True
    wanted: str

    def __str__(self) -> str:
        return f"it holds no {self.wanted}"


@dataclass(frozen=True, slots=True)
class NotAlone(Reason):
    code: ClassVar[str] = "not-alone"
    size: int

    def __str__(self) -> str:
        return f"it holds {self.size} ops, and this pattern needs a lone op"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return (
            f"{edge.name_with_dominant(area)} is already in a group of {self.size} ops, "
            f"and the pattern {edge.pattern} only works on an op that is still alone"
        )


@dataclass(frozen=True, slots=True)
class ProducerCount(Reason):
    code: ClassVar[str] = "producer-count"
    rank = Rank.NEVER
    count: int

    def __str__(self) -> str:
        return f"it reads {counted(self.count, 'area')}, and this pattern needs exactly one"


@dataclass(frozen=True, slots=True)
class UserCount(Reason):
    code: ClassVar[str] = "user-count"
    rank = Rank.NEVER
    count: int

    def __str__(self) -> str:
        return f"it feeds {counted(self.count, 'area')}, and this pattern needs exactly one"


@dataclass(frozen=True, slots=True)
class IsOutput(Reason):
    code: ClassVar[str] = "is-output"

    def __str__(self) -> str:
        return "it holds an output of the cluster, which must be written to memory"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return f"{edge.name(area)} may not move, as a result of its group is needed outside the cluster"


@dataclass(frozen=True, slots=True)
class _ShapeMismatch(Reason):
    def rank_for_light_area(self, of_producer: bool) -> Rank:
        return Rank.SHAPE if of_producer else self.rank


@dataclass(frozen=True, slots=True)
class BroadcastEdge(_ShapeMismatch):
    code: ClassVar[str] = "relation"

    def __str__(self) -> str:
        return "the edge between them is a broadcast, and this pattern needs an injective one"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        (producer, consumer), (given, made) = edge.labels, (op.output for op in edge.ends.values())
        if given.is_dynamic or made.is_dynamic:
            return f"unknown dimensions leave it open whether {producer}'s result is broadcast"
        if given.shape == made.shape:
            return f"a result on {producer}'s side is broadcast on {consumer}'s"
        shapes = f"{shape_text(given.shape)} to {shape_text(made.shape)}"
        return f"{consumer} broadcasts the result of {producer}, from {shapes}"


@dataclass(frozen=True, slots=True)
class BroadcastIntoReduce(Reason):
    code: ClassVar[str] = "broadcast-into-reduce"

    def __str__(self) -> str:
        return "it is REDUCE, and this pattern puts only ELEMWISE work in front of a reduction, not BROADCAST"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return (
            f"{edge.labels[0]} is part of work that broadcasts a tensor to a larger shape, and the reduction "
            f"{edge.cite(edge.blame(area))} only takes in work that keeps its shape"
        )


@dataclass(frozen=True, slots=True)
class VolumeDiffers(_ShapeMismatch):
    """The areas work on different numbers of elements. A volume is None if a dimension is unknown."""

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

    def explain(self, edge: RefusedEdge, area: int) -> str:
        first, second = edge.name(area), edge.name(self.other_area)
        if self.volume is None or self.other_volume is None:
            return f"unknown dimensions leave it open whether {first} and {second} have one shape"
        return (
            f"the kernel of {first} works on {counted(self.volume, 'element')}, "
            f"and that of {second} on {self.other_volume:,}"
        )


@dataclass(frozen=True, slots=True)
class OverPatternBound(Reason):
    code: ClassVar[str] = "pattern-bound"
    size: int
    bound: int

    def __str__(self) -> str:
        return f"it holds {self.size} ops, over this pattern's own bound of {self.bound}"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return (
            f"{edge.name(area)} is in a group of {self.size} ops, and the pattern {edge.pattern} "
            f"moves at most {self.bound}, whatever the size limit"
        )

    def candidate_fixes(self, flags: Mapping[str, Any]) -> Mapping[str, Any]:
        return {LIMIT: self.bound + 1}


@dataclass(frozen=True, slots=True)
class Circle(Reason):
    """`path` leads from the upstream area, through others, to the downstream one."""

    code: ClassVar[str] = "circle"
    rank = Rank.CIRCLE
    path: tuple[int, ...]

    def __str__(self) -> str:
        steps = [str(area) for area in self.path]
        shown = steps if len(steps) <= 9 else [*steps[:4], "…", *steps[-4:]]
        return f"if merged, they would wait on themselves along the path {' → '.join(shown)}"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        first, *between, last = self.path
        names = [edge.name(each) for each in between[:_SHOWN_OF_A_PATH]]
        edge.blamed += map(edge.dominant, between[:_BLAMED_OF_A_PATH])
        rest = len(between) - len(names)
        way = " → ".join(names) + (f" and {rest:,} more" if rest else "")
        return (
            f"data also flows from {edge.name(first)} to {edge.name(last)} by way of "
            f"{way}, so a kernel with both would have to wait for its own result"
        )


@dataclass(frozen=True, slots=True)
class SiblingRefused(Reason):
    code: ClassVar[str] = "all-or-none"
    sibling: int

    def __str__(self) -> str:
        return f"this pattern takes all users or none, and it refused area {self.sibling}"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        sibling, refusal = edge.name(self.sibling), edge.refusal(self.sibling)
        text = f"{edge.labels[0]} moves into all of its readers or none, and {sibling} cannot take it"
        return f"{text}: {refusal.explain(edge, self.sibling)}" if refusal else text


@dataclass(frozen=True, slots=True)
class Outranked(Reason):
    code: ClassVar[str] = "outranked"
    rank = Rank.CLASS
    winner: int

    def __str__(self) -> str:
        return f"this pattern takes one neighbour only, and area {self.winner} ranks first"

    def explain(self, edge: RefusedEdge, area: int) -> str:
        return f"{edge.name(edge.visited)} can join one neighbour only, and {edge.name(self.winner)} won"


@dataclass(frozen=True, slots=True)
class BasicMode(Reason):
    code: ClassVar[str] = "basic-mode"
    rank = Rank.NEVER

    def __str__(self) -> str:
        return "it is in basic mode, so there is no generated kernel to join"


@dataclass(frozen=True, slots=True)
class LacksAttribute(Reason):
    code: ClassVar[str] = "lacks-attribute"
    selects_area = True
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
class ThinProduct(Reason):
    code: ClassVar[str] = "thin-product"
    m: int
    k: int
    n: int
    least: int

    def __str__(self) -> str:
        side = f"M ({self.m})" if self.m < self.least else f"N ({self.n})"
        return f"its K ({self.k}) and its {side} are both under {self.least}"


@dataclass(frozen=True, slots=True)
class ProductTooLarge(Reason):
    code: ClassVar[str] = "product-too-large"
    elements: int
    most: int

    def __str__(self) -> str:
        return f"its result has {self.elements:,} elements, and this release takes at most {self.most:,}"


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
    """A refusal by a user's own pattern, in that pattern's words."""

    code: ClassVar[str] = "declined"
    selects_area = True
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class PatternDisabled(Reason):
    code: ClassVar[str] = "pattern-disabled"
    is_flag = True
    pattern: str
    flag: str

    def __str__(self) -> str:
        return f"{self.pattern} is switched off by --{self.flag}"

    def candidate_fixes(self, flags: Mapping[str, Any]) -> Mapping[str, Any]:
        value = flags[self.flag]
        if isinstance(value, bool):
            return {self.flag: not value}
        if self.flag == "enable_fusion_pattern_only":
            return {self.flag: (*value, self.pattern)}
        return {self.flag: tuple(part for part in value if part not in self.pattern)}


@dataclass(frozen=True, slots=True)
class CyclicAreas(Reason):
    """Not a refusal: MindSpore merges here without a circle test, and we follow it."""

    code: ClassVar[str] = "cyclic-areas"

    def __str__(self) -> str:
        return "this merge makes areas wait on each other: MindSpore does not test for a circle here"

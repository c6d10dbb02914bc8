"""The reasons that no single rule gives, and the form in which an answer gives any reason."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from explorer.analysis.explain import story
from explorer.fusion.cluster.refusals import Collective, Refusal
from explorer.fusion.reason import Reason, counted, listed
from explorer.fusion.split.op_classes import OpClass
from explorer.fusion.split.reasons import TooHeavy
from explorer.graph import Op


@dataclass(frozen=True, slots=True)
class Cause:
    """A rule's reason, told in terms of the user's ops, and where it was given."""

    rule: Reason
    text: str
    blame: tuple[Op, ...] = field(default=(), compare=False, repr=False)
    cluster: str | None = field(default=None, compare=False)
    step: int | None = field(default=None, compare=False)
    """The splitter's step that gave the reason, counted from 1 as on the page."""

    @property
    def code(self) -> str:
        return self.rule.code

    @property
    def evidence(self) -> dict[str, Any]:
        return self.rule.evidence

    @property
    def heading(self) -> str:
        """A title for a list of boundaries. It is equal for all that have one reason and one type of op."""
        title = story(self.code).title
        if isinstance(self.rule, Collective):
            title = f"{self.rule.op.type} exchanges data with other ranks"
        elif isinstance(self.rule, Refusal):
            title = f"{self.rule.op.type} is left out of fusion"
        elif isinstance(self.rule, TooHeavy | NoPattern) and len(self.blame) == 1:
            title = f"A kernel ends at {self.blame[0].type}"
        return f"{title} ({self.code})"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Fused(Reason):
    code: ClassVar[str] = "fused"
    pattern: str
    size: int

    def __str__(self) -> str:
        return f"the pattern {self.pattern} put them in one kernel, which has {counted(self.size, 'op')}"


@dataclass(frozen=True, slots=True)
class NoPattern(Reason):
    """Every pattern passed over both areas as being of a class that it is not for."""

    code: ClassVar[str] = "class"
    producer: OpClass
    consumer: OpClass

    def __str__(self) -> str:
        return f"no pattern joins {self.producer} work to {self.consumer} work that reads it"


@dataclass(frozen=True, slots=True)
class AlreadyJoined(Reason):
    """A pattern fuses the two where they are by themselves, but one of them was no longer alone."""

    code: ClassVar[str] = "not-alone"
    op: str
    joined: str
    pattern: str

    def __str__(self) -> str:
        return (
            f"{self.op} had already joined {self.joined}, and so was no longer alone; "
            f"by themselves, the two are fused by the pattern {self.pattern}"
        )


@dataclass(frozen=True, slots=True)
class NoKernel(Reason):
    code: ClassVar[str] = "basic-mode"

    def __str__(self) -> str:
        return "they were grouped, but the group computes nothing, so its ops run as plain operators again"


@dataclass(frozen=True, slots=True)
class MovedOut(Reason):
    code: ClassVar[str] = "moved-out"
    op: str

    def __str__(self) -> str:
        return f"{self.op} only reshapes a result, so the splitter moved it out of the kernel again"


@dataclass(frozen=True, slots=True)
class Recomputed(Reason):
    code: ClassVar[str] = "recomputed"
    op: str

    def __str__(self) -> str:
        return f"{self.op} is computed a second time in another kernel, which reads its input from memory"


@dataclass(frozen=True, slots=True)
class InTheWay(Reason):
    code: ClassVar[str] = "in-the-way"
    op: str
    cause: Reason
    """Why the path between the two is cut at that op."""

    def __str__(self) -> str:
        return f"{self.op} lies between them, and {self.cause}"


@dataclass(frozen=True, slots=True)
class NoPath(Reason):
    code: ClassVar[str] = "no-path"

    def __str__(self) -> str:
        return "neither depends on the other, and kernels only grow along the flow of data"


@dataclass(frozen=True, slots=True)
class NoNeighbour(Reason):
    code: ClassVar[str] = "no-neighbour"

    def __str__(self) -> str:
        return "it reads no other op and no op reads it, so there is nothing to fuse it with"


@dataclass(frozen=True, slots=True)
class SeparateGraphs(Reason):
    code: ClassVar[str] = "different-graphs"
    graphs: tuple[str, str]

    def __str__(self) -> str:
        return f"they are in different graphs, {listed(list(self.graphs))}, which are compiled one by one"

"""The base of every typed reason."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, ClassVar

from explorer.graph import Op


class Rank(IntEnum):
    """How close a refused merge came to happening. Lower is closer, and the closest explains the cut."""

    SIZE_LIMIT = 0
    GUARD = 1
    CIRCLE = 2
    CONDITION = 3
    """The pattern is meant for these two, and one of its conditions failed."""
    CLASS = 4
    IMMOVABLE = 5
    """A light area could not move into its users, whatever they are."""
    SHAPE = 6
    """The shapes differ, so only a backward pattern could have merged the two."""
    NEVER = 7
    """Never the cause: a later form of the pattern handles this case, or the attempt was only at a copy."""


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a rule decided as it did: a stable code, the evidence as fields, and a sentence made from them.

    `str()` gives a lower-case clause without a full stop, to be set into a longer sentence. The rest is what
    `why` asks of a splitter's refusal, and the defaults suit most.
    """

    code: ClassVar[str]
    rank: ClassVar[Rank] = Rank.CONDITION
    selects_area: ClassVar[bool] = False
    """When given for the visited area, it only says that the pattern is meant for other areas."""
    is_flag: ClassVar[bool] = False
    """Whether one of the splitter's flags causes the refusal, and not the graph itself."""

    def __str__(self) -> str:
        raise NotImplementedError

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickles the fields as a tuple, which is several times as quick as the default."""
        names: tuple[str, ...] = self.__match_args__
        return type(self), tuple([getattr(self, name) for name in names])

    @property
    def evidence(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def rank_for_light_area(self, of_producer: bool) -> Rank:
        """Returns the rank when an elementwise or broadcast area refuses its producer or its user."""
        return self.rank

    def explain(self, edge: RefusedEdge, area: int) -> str:
        """Tells the refusal of `area` with ops and source lines in place of the numbers of areas."""
        return edge.stops_at(area, str(self))

    def candidate_fixes(self, flags: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns flag values, each of which might lift the refusal. `flags` has those in force."""
        return {}


@dataclass
class RefusedEdge:
    """An edge at the step that refused it. It names areas by their ops, and notes the ops to blame."""

    pattern: str
    visited: int
    ends: Mapping[int, Op]
    """The producing op and then the consuming op, each keyed by the id of its area."""
    dominant: Callable[[int], Op]
    refusal: Callable[[int], Reason | None]
    """Gives the same step's refusal of another neighbour."""
    label: Callable[[Op], str]
    cite: Callable[[Op], str]
    blamed: list[Op] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [self.label(op) for op in self.ends.values()]

    def blame(self, area: int) -> Op:
        self.blamed.append(self.dominant(area))
        return self.blamed[-1]

    def name(self, area: int) -> str:
        return self.label(self.ends[area]) if area in self.ends else self.cite(self.blame(area))

    def name_with_dominant(self, area: int) -> str:
        if area in self.ends and self.ends[area] is not self.dominant(area):
            return f"{self.name(area)}, with {self.cite(self.blame(area))},"
        return self.name(area)

    def stops_at(self, area: int, clause: str) -> str:
        subject = self.name_with_dominant(area).rstrip(",")
        return f"the pattern that comes closest, {self.pattern}, stops at {subject}: {clause}"


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun: `1 op`, `2,419 ops`, `3 launches`, `5 boundaries`."""
    if number != 1 and noun.endswith("ry"):
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith(("ch", "ss", "x")) else "s")


def listed(items: list[str], conjunction: str = "and") -> str:
    """Joins words as in a sentence: `a`, `a and b`, `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

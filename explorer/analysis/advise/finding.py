"""One thing that a user should know about a model, with the lines that it concerns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from explorer.analysis.cost import size_text
from explorer.fusion.reason import counted, listed
from explorer.graph import Frame, Op
from explorer.graph.graph import distinct_lines
from explorer.graph.message import Help, Message

_NAMED_LINES = 3


@dataclass(frozen=True, eq=False)
class Finding:
    code: str
    title: str
    """A sentence without its full stop."""
    facts: str = ""
    kind: Literal["measured", "problem", "share", "cause", "settled"] = "settled"
    ops: tuple[Op, ...] = ()
    pair: tuple[Op, Op] | None = None
    """The costliest boundary that it makes."""
    count: str = ""
    """How many ops or boundaries it is about, such as `11 ops`."""
    launches: int = 0
    bytes: int = 0
    """The size of the values that pass through memory because of it."""
    time_share: float | None = None
    help: tuple[Help, ...] = ()
    is_measured: bool = False
    """It rests on a real compile or on real times, and not on counts."""
    is_of_ops: bool = False
    """It is about ops that are left out, which a user can change; and not about how the rest are cut."""

    @cached_property
    def lines(self) -> list[Frame]:
        """The source lines of its ops: the user's own first, then the certain, then those with most ops.

        A line that has only gradient ops comes after the lines of forward ops.
        """
        counts = Counter(op.source for op in self.ops)
        forward = {op.source for op in self.ops if not op.name.startswith("Gradients/")}
        return sorted(
            distinct_lines(counts),
            key=lambda line: (line.distance, line.is_uncertain, line not in forward, -counts[line], line),
        )

    @property
    def figures(self) -> list[str]:
        time = "" if self.time_share is None else f"{percent(self.time_share)} of the time"
        return list(filter(None, (self.count, size_text(self.bytes) if self.bytes else "", time)))

    @property
    def heading(self) -> str:
        return f"{self.title}: {', '.join(self.figures)}" if self.figures else self.title

    @property
    def where(self) -> str:
        names, rest = [line.short for line in self.lines[:_NAMED_LINES]], len(self.lines) - _NAMED_LINES
        return listed(names + [counted(rest, "other line")] * (rest > 0))

    @property
    def detail(self) -> str:
        """The facts and the help as one paragraph."""
        return " ".join(filter(None, (self.facts, *(part for step in self.help for part in step))))

    @property
    def message(self) -> Message:
        kind, notes = "warning" if self.kind == "problem" else "finding", (self.facts,) * bool(self.facts)
        sources = () if self.kind == "settled" else tuple(self.lines)
        return Message(kind, self.code, self.heading, sources, notes, self.help)

    @property
    def text(self) -> str:
        return f"{self.heading}{self.where and f', from {self.where}'}. {self.detail}".rstrip()

    def to_json(self) -> dict[str, Any]:
        numbers = {"ops": len(self.ops), "launches": self.launches, "bytes": self.bytes}
        sources = list(map(str, self.lines))
        return {
            "code": self.code,
            "text": self.text,
            **numbers,
            "time_share": self.time_share,
            "sources": sources,
            "uncertain_sources": [str(line) for line in self.lines if line.is_uncertain],
            "is_measured": self.is_measured,
            "message": self.message.to_json(),
        }

    def __repr__(self) -> str:
        return str(self.message)

    def _repr_html_(self) -> str:
        return self.message._repr_html_()


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def sentence(clause: object) -> str:
    text = str(clause)
    return text[:1].upper() + text[1:]

"""One difference between the kernels of two runs, as a user reads it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.diff.blame import Blame
from explorer.analysis.diff.kernels import Kind, Part, Regrouping
from explorer.analysis.summary import op_types
from explorer.fusion.reason import counted, listed
from explorer.graph import Frame, Graph, Message, Op

_NAMED_PARTS = 4


@dataclass(frozen=True)
class KernelChange:
    """A kernel that the other run does not have in the same form, or a plain op that it lacks."""

    kind: Kind
    """A kernel of A is split, unfused or lost, and a kernel of B is joined, fused or added.

    A kernel is changed if it only gains or loses ops that the other run does not have at all.
    """
    side: str
    """The run that has this kernel: `A` or `B`."""
    cluster: str | None
    """None for a plain op, as is the area."""
    area: int | None
    kernel: str
    ops: int
    types: str
    parts: tuple[Part, ...]
    detail: str
    """What the other run has in its place."""
    sources: tuple[Frame, ...]
    """The lines that bring the change about. They are B's, unless the change removes ops of A."""
    code: str | None
    reason: str | None
    """Why one of the runs keeps the ops apart, as `why` would say it."""
    ops_in_a: tuple[str, ...] = field(repr=False)
    """The names that run A has for these ops, as far as it has them."""

    @property
    def headline(self) -> str:
        if self.cluster is None:
            return f"Only {self.side} launches this plain {self.types}"
        subject = f"{self.side}'s kernel of {counted(self.ops, 'op')} ({self.types})"
        verb = "" if self.kind in ("changed", "added", "lost") else f" is {self.kind}"
        return f"{subject}{verb} {self.detail}"

    def to_json(self) -> dict[str, Any]:
        keys = ("kind", "side", "cluster", "area", "kernel", "ops", "types", "detail", "code", "reason")
        return {key: getattr(self, key) for key in keys} | {
            "parts": [part._asdict() for part in self.parts],
            "sources": list(map(str, self.sources)),
            "uncertain_sources": [str(line) for line in self.sources if line.is_uncertain],
        }


def describe(found: Regrouping, blame: Blame) -> KernelChange:
    cause, sources = blame.explain(found)
    kernel, side = found.kernel, found.own.side.name
    apart = side if found.kind in ("added", "lost") else found.other.side.name
    return KernelChange(
        kind=found.kind,
        side=side,
        cluster=kernel.split.name if kernel else None,
        area=kernel.area.id if kernel else None,
        kernel=kernel.name if kernel else found.ops[0].name,
        ops=len(found.ops),
        types=_types(found.ops),
        parts=found.parts,
        detail=_detail(found),
        sources=sources,
        code=cause.code if cause else None,
        reason=f"In {apart}, {cause.text}." if cause else None,
        ops_in_a=tuple(op.name for op in (found.ops if side == "A" else found.counterpart_ops)),
    )


def messages(changes: Iterable[KernelChange]) -> dict[KernelChange, Message]:
    """A message for each change. Of changes that repeat, as in a model's layers, only the first has one."""
    groups: dict[object, list[KernelChange]] = {}
    for change in changes:
        groups.setdefault((change.kind, change.headline, change.sources, change.code), []).append(change)
    return {group[0]: _message(group[0], len(group)) for group in groups.values()}


def _message(change: KernelChange, count: int) -> Message:
    headline = change.headline + (f", in {count:,} places" if count > 1 else "")
    notes = (change.reason,) if change.reason else ()
    return Message(change.kind, change.code or "kernels-differ", headline, change.sources, notes)


def _detail(found: Regrouping) -> str:
    own, other = found.own.side, found.other.side
    if found.kind in ("added", "lost"):
        return f"has no counterpart in {other.name}"
    if found.kind == "changed":
        extra, lacking = found.unmatched_ops
        if lacking:
            return f"has {_types(extra)} where {other.name} has {_types(lacking)}"
        return f"has {counted(len(extra), 'op')} that {other.name} does not have ({_types(extra)})"
    sizes = [part.ops for part in found.parts if part.place == "kernel"]
    shares = " + ".join(map(str, sizes[:_NAMED_PARTS])) + " + …" * (len(sizes) > _NAMED_PARTS)
    pieces = [f"{counted(len(sizes), 'kernel')} ({shares} op{'s' * (sizes != [1])})"] if sizes else []
    for part in found.parts:
        if part.place == "plain":
            pieces.append(counted(part.ops, "plain op"))
        elif part.place == "absent":
            pieces.append(f"{counted(part.ops, 'op')} that {other.name} does not have")
    return f"{'into' if own.name == 'A' else 'from'} {listed(pieces)}"


def _types(ops: Sequence[Op]) -> str:
    return op_types(Graph("", (), tuple(ops), ()), range(len(ops)))

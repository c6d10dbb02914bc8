"""What is in a kernel: its ops with their lines and dtypes, and the casts that fusion added or removed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.analysis.causes.explainer import Explainer
from explorer.analysis.causes.placement import cited
from explorer.fusion.kernel import Kernel
from explorer.fusion.reason import listed
from explorer.graph import Op
from explorer.graph.graph import OUTLINE, PLUMBING

_SHOWN = 30
_UNKNOWN = (
    "To tell which casts fusion added or removed, add the dump from before expansion (the last stage0 file)."
)


@dataclass(frozen=True)
class ComputedOp:
    name: str
    label: str
    type: str
    dtype: str
    """In which it is computed. For a Cast, `float16 → float32`."""
    source: str | None
    note: str | None

    @property
    def line(self) -> str:
        """The source line without the file's folders."""
        return re.sub(r"^(perhaps )?.*[/\\]", r"\1", self.source or "")


@dataclass(frozen=True)
class Contents:
    name: str
    ops: tuple[ComputedOp, ...]
    casts_added: tuple[str, ...] | None
    """None where the input lacks the graph as it was written."""
    casts_removed: tuple[str, ...] | None

    def lines(self) -> Iterator[str]:
        """As a table. A long kernel is cut down to its casts and the ops with a note, as far as they fit."""
        shown = set(sorted(self.ops, key=lambda op: op.type != "Cast" and not op.note)[:_SHOWN])
        rows = [(op.label, op.dtype, op.line, op.note or "") for op in self.ops if op in shown]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield f"In the kernel {self.name}:"
        yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        if rest := [op.dtype for op in self.ops if op not in shown]:
            yield f"  and {len(rest):,} more, in {listed(list(dict.fromkeys(rest)))}"
        yield from self.remarks()

    def remarks(self) -> Iterator[str]:
        if self.casts_added is None:
            yield _UNKNOWN
        elif not self.casts_added and not self.casts_removed:
            yield "Fusion added and removed no cast here."
        for verb, casts in (("added", self.casts_added), ("removed", self.casts_removed)):
            if casts:
                yield f"Fusion {verb}: {'; '.join(casts)}."


def contents_of(explainer: Explainer, kernel: Kernel, name: str) -> Contents:
    placement, lineage, model = explainer.placement, explainer.lineage, explainer.fusion.model
    ops = [op for op in kernel.body.ops if op.type not in PLUMBING]
    is_known = model.is_built or model.graphs[placement.places[ops[0]].graph].unfused is not None
    added = [op for op in ops if lineage.written_ops and _is_added_cast(explainer, op)]

    def note(op: Op) -> str | None:
        origin = lineage.origins.get(op)
        remarks = (
            op in added and "added by fusion",
            "expand_from" in op.node_attrs and f"part of {op.node_attrs['expand_from']}",
            origin and op.type != "Cast" and _dtype(origin) != _dtype(op) and f"written in {_dtype(origin)}",
        )
        return ", ".join(each for each in remarks if isinstance(each, str)) or None

    rows = (
        ComputedOp(op.name, placement.label(op), op.type, _dtype(op), op.source and op.source.long, note(op))
        for op in ops
    )
    casts = (
        tuple(f"{cited(label(op), op)}, {_dtype(op)}" for op in found) if is_known else None
        for found, label in (
            (added, placement.label),
            (_removed_casts(explainer, ops), lambda op: op.short_name),
        )
    )
    return Contents(name, tuple(rows), *casts)


def _dtype(op: Op) -> str:
    """That of the result, unless that is only a comparison's or an index's."""
    if op.node_attrs == OUTLINE:
        return ""
    operands = [tensor.dtype for tensor in op.operands]
    if op.type == "Cast":
        return f"{operands[0]} → {op.output.dtype}"
    return next((each for each in (op.output.dtype, *operands) if "float" in each), op.output.dtype)


def _is_added_cast(explainer: Explainer, op: Op) -> bool:
    """One that cannot be traced counts only if no Cast like it has gone missing."""
    lineage = explainer.lineage
    if op.type != "Cast":
        return False
    if origin := lineage.origins.get(op):
        return origin.type != "Cast" or _dtype(origin) != _dtype(op)
    lost = (each for each in lineage.written_ops if each.type == "Cast" and _dtype(each) == _dtype(op))
    return "expand_from" in op.node_attrs or all(map(lineage.heirs, lost))


def _removed_casts(explainer: Explainer, ops: list[Op]) -> list[Op]:
    """Written casts that no Cast is left of, next to ops that are in the kernel."""
    lineage, inside, removed = explainer.lineage, set(ops), []
    kept = {_dtype(op) for op in ops if op.type == "Cast" and op not in lineage.origins}
    for cast in (op for op in lineage.written_ops if op.type == "Cast" and _dtype(op) not in kept):
        if any(heir.type == "Cast" and _dtype(heir) == _dtype(cast) for heir in lineage.heirs(cast)):
            continue
        graph = lineage.other_ops[cast].graph
        number = graph.producer[cast.output]
        neighbours = (graph.ops[each] for each in (*graph.producers[number], *graph.users[number]))
        if any(
            not inside.isdisjoint(lineage.heirs(each)) for each in neighbours if each in lineage.other_ops
        ):
            removed.append(cast)
    return removed

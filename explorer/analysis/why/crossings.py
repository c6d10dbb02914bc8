"""Every value that one kernel or op writes to memory for another to read, and why it has to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.analysis.why.answer import step_number
from explorer.analysis.why.inquiry import Inquiry, inquiry_into
from explorer.analysis.why.layout import Edge
from explorer.analysis.why.reasons import Cause, Finding, Recomputed
from explorer.fusion.pipeline import Fusion
from explorer.graph import Op, Tensor
from explorer.graph.collector import collector_paused

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("producer", "consumer", "bytes", "code", "text", "source", "readers", "cluster", "step")


class Boundary(NamedTuple):
    """One tensor on its way into one kernel or plain op. It is read once, however many ops there use it."""

    producer: Op
    readers: tuple[Op, ...]
    title: str
    """The producer and the consumer, as a user would name them."""
    bytes: int | None
    """None if a dimension is unknown."""
    reason: Cause
    """As `why` gives it for the producer and the consumer."""
    cluster: str | None
    step: int | None

    @property
    def consumer(self) -> Op:
        return self.readers[0]

    def to_json(self) -> dict[str, Any]:
        source = self.producer.source or self.consumer.source
        cells = (
            *(self.producer.name, self.consumer.name, self.bytes, self.reason.code, self.reason.text),
            *(source and str(source), len(self.readers), self.cluster, self.step),
        )
        return dict(zip(COLUMNS, cells, strict=True))


@collector_paused()
def boundaries(fusion: Fusion) -> list[Boundary]:
    """The largest first; those of unknown size last."""
    inquiry = inquiry_into(fusion)
    layout = inquiry.layout
    crossings: dict[tuple[Tensor, object], list[Edge]] = {}
    for edge in layout.edges():
        split = layout.places[edge.consumer].split
        sources = layout.areas(edge.producer) if layout.cluster(edge.producer, edge.consumer) else ()
        for area in layout.areas(edge.consumer) if split else [None]:
            if area is None or area.mode == "basic":
                crossings[edge.tensor, edge.consumer] = [edge]
            elif not any(area is source for source in sources):
                crossings.setdefault((edge.tensor, (split, area.id)), []).append(edge)
    rows = [_boundary(inquiry, edges) for edges in crossings.values()]
    return sorted(rows, key=lambda row: 1 if row.bytes is None else -row.bytes)


def _boundary(inquiry: Inquiry, edges: Sequence[Edge]) -> Boundary:
    edge = next(filter(inquiry.is_cut, edges), edges[0])
    if inquiry.is_cut(edge):
        finding = inquiry.edge(edge)
    else:
        rule, split = (
            Recomputed(inquiry.layout.label(edge.consumer)),
            inquiry.layout.places[edge.consumer].split,
        )
        finding = Finding(rule, str(rule), cluster=split.name if split else None)
    readers = tuple(dict.fromkeys(each.consumer for each in (edge, *edges)))
    reason = Cause(finding.rule, finding.text)
    title = " → ".join(map(inquiry.layout.cite, edge[:2]))
    return Boundary(
        edge.producer, readers, title, edge.tensor.nbytes, reason, finding.cluster, step_number(finding.step)
    )


def boundary_table(rows: Iterable[Boundary]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    table = pd.DataFrame([row.to_json() for row in rows], columns=list(COLUMNS))
    return table.astype({"bytes": "Int64", "step": "Int64"})

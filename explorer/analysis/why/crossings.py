"""Every value that one kernel or op writes to memory for another to read, and why it has to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.analysis.causes.explainer import Explainer, explainer_of
from explorer.analysis.causes.placement import Edge
from explorer.analysis.causes.reasons import Cause, Recomputed
from explorer.analysis.times import times_of
from explorer.analysis.why.answer import Located
from explorer.fusion.pipeline import Fusion
from explorer.graph import Op, Tensor
from explorer.graph.collector import collector_paused

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("producer", "consumer", "bytes", "code", "text", "source", "readers", "cluster", "step")


@dataclass(frozen=True, slots=True)
class Boundary(Located):
    """One tensor on its way into one kernel or plain op. It is read once, however many ops there use it.

    The reason is the one that `why` gives for the producer and the consumer.
    """

    producer: Op
    readers: tuple[Op, ...]
    title: str
    """The producer and the consumer, as a user would name them."""
    bytes: int | None
    """None if a dimension is unknown."""
    seconds: float | None = None
    """In a profile, the time of the shorter of the two launches."""

    @property
    def consumer(self) -> Op:
        return self.readers[0]

    def to_json(self) -> dict[str, Any]:
        source = self.producer.source or self.consumer.source
        cells = (
            *(self.producer.name, self.consumer.name, self.bytes, self.reason.code, self.reason.text),
            *(source and source.long, len(self.readers), self.cluster, self.step),
        )
        timed = {} if self.seconds is None else {"seconds": self.seconds}
        return dict(zip(COLUMNS, cells, strict=True)) | timed


def boundaries(fusion: Fusion) -> Sequence[Boundary]:
    """With a profile, the longest first. Otherwise the largest first, and those of unknown size last."""
    return fusion.model.memo("boundaries", fusion, lambda: _boundaries(fusion), keep=4)


@collector_paused()
def _boundaries(fusion: Fusion) -> list[Boundary]:
    explainer = explainer_of(fusion)
    placement = explainer.placement
    crossings: dict[tuple[Tensor, object], list[Edge]] = {}
    for edge in placement.edges():
        split = placement.places[edge.consumer].split
        sources = placement.areas(edge.producer) if placement.cluster(edge.producer, edge.consumer) else ()
        for area in placement.areas(edge.consumer) if split else [None]:
            if area is None or area.mode == "basic":
                crossings[edge.tensor, edge.consumer] = [edge]
            elif not any(area is source for source in sources):
                crossings.setdefault((edge.tensor, (split, area.id)), []).append(edge)
    rows = [_boundary(explainer, crossings.pop(key)) for key in list(crossings)]
    if times := times_of(fusion):
        rows = [replace(row, seconds=times.between(row.producer, row.consumer)) for row in rows]
    return sorted(rows, key=lambda row: (-(row.seconds or 0), 1 if row.bytes is None else -row.bytes))


def _boundary(explainer: Explainer, edges: Sequence[Edge]) -> Boundary:
    placement = explainer.placement
    edge = next(filter(placement.is_cut, edges), edges[0])
    if placement.is_cut(edge):
        cause = explainer.edge(edge)
    else:
        rule, split = Recomputed(placement.label(edge.consumer)), placement.places[edge.consumer].split
        cause = Cause(rule, str(rule), cluster=split.name if split else None)
    readers = tuple(dict.fromkeys(each.consumer for each in (edge, *edges)))
    return Boundary(
        cause, edge.producer, readers, " → ".join(map(placement.cite, edge[:2])), edge.tensor.nbytes
    )


def boundary_table(rows: Iterable[Boundary]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    cells = [row.to_json() for row in rows]
    table = pd.DataFrame(cells, columns=[*COLUMNS, *["seconds"] * any("seconds" in row for row in cells)])
    return table.astype({"bytes": "Int64", "step": "Int64"})

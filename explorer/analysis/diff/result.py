"""The comparison of two runs, in words, as tables and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.analysis.diff.decisions import FirstDifference, first_difference
from explorer.analysis.diff.kernels import KernelChange, kernel_changes
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.markup import brief, html_table, paragraphs
from explorer.analysis.summary import settings_line
from explorer.analysis.sweep.counts import LABELS, Counts, counts_of
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted, listed

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_COLUMNS = ("count", "A", "B", "change")
CHANGE_COLUMNS = ("change", "side", "kernel", "ops", "detail", "types")


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What differs between run A and run B."""

    a: Fusion
    b: Fusion
    counts: tuple[Counts, Counts]
    changes: tuple[KernelChange, ...]
    unchanged: int
    """How many kernels hold the same ops in both runs."""
    first: FirstDifference | None
    notes: tuple[str, ...]
    compared: tuple[Fusion, Fusion]
    """The runs whose kernels and steps are meant: A and B, or a prediction in the place of an exact one."""

    @property
    def headline(self) -> str:
        if not self.changes:
            return f"Both runs give the same {counted(self.unchanged, 'kernel')}."
        kinds = Counter(change.kind for change in self.changes)
        what = listed(
            [*(f"{count:,} {kind}" for kind, count in kinds.items()), f"{self.unchanged:,} unchanged"]
        )
        return f"{self.counts[0].kernels:,} → {counted(self.counts[1].kernels, 'kernel')}: {what}."

    @property
    def sides(self) -> list[str]:
        """A line on each run's settings."""
        runs = ("A", self.a), ("B", self.b)
        return [f"{side}: {run.model.name}, {settings_line(run)}, {run.fidelity}" for side, run in runs]

    @property
    def story(self) -> list[str]:
        """The first decision that differs, as each run tells it."""
        if self.first is None:
            return ["The clusters and every merge are the same in both runs."]
        told = ("A", self.first.a), ("B", self.first.b)
        return [
            f"The first decision that differs is in {self.first.stage}.",
            *(f"{side}{f' ({each.place})' if each.place else ''}: {each.text}" for side, each in told),
        ]

    @property
    def summary(self) -> pd.DataFrame:
        """The counts, side by side."""
        return _frame(SUMMARY_COLUMNS, self.summary_rows())

    @property
    def table(self) -> pd.DataFrame:
        """A row for each kernel that split or joined."""
        table = _frame(CHANGE_COLUMNS, self.change_rows())
        return table.assign(
            kernel=[each.kernel for each in self.changes],
            cluster=[each.cluster for each in self.changes],
            area=[each.area for each in self.changes],
        )

    def summary_rows(self) -> list[Sequence[object]]:
        pairs = {"clusters": (len(self.a.splits), len(self.b.splits))}
        for name, label in LABELS.items():
            pairs[label] = getattr(self.counts[0], name), getattr(self.counts[1], name)
        return [(label, a, b, b - a) for label, (a, b) in pairs.items()]

    def change_rows(self) -> list[Sequence[object]]:
        return [(c.kind, c.side, brief(c.kernel), c.ops, c.detail, c.types) for c in self.changes]

    def to_json(self) -> dict[str, Any]:
        first = self.first
        return {
            "format": JSON_FORMAT,
            "a": _side_json(self.a, self.counts[0]),
            "b": _side_json(self.b, self.counts[1]),
            "unchanged_kernels": self.unchanged,
            "changes": [
                asdict(each) | {"side": each.side, "parts": [part._asdict() for part in each.parts]}
                for each in self.changes
            ],
            "first_difference": first
            and {"stage": first.stage, "a": first.a._asdict(), "b": first.b._asdict()},
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return "\n".join([*self.sides, self.headline, *self.notes, *self.story])

    def _repr_html_(self) -> str:
        return (
            paragraphs([*self.sides, self.headline, *self.notes])
            + html_table(SUMMARY_COLUMNS, self.summary_rows())
            + paragraphs(self.story)
            + (html_table(CHANGE_COLUMNS, self.change_rows()) if self.changes else "")
        )


def diff(a: Fusion, b: Fusion) -> Diff:
    left, right = _comparable(a, b), _comparable(b, a)
    notes = [
        f"{side} starts from the compiler's own clusters, whose ops bear other names. Its counts are exact; "
        f"its kernels and decisions are taken from a predicted run under the same settings."
        for side, given, used in (("A", a, left), ("B", b, right))
        if used is not given
    ]
    if a.model.name != b.model.name:
        notes.append("The runs come from different inputs. Their ops are matched by name.")
    first = first_difference(left, right)
    if first and first.stage == "clustering":
        notes.append("The clusters differ, and the counts leave out the ops that are outside them.")
    counts = counts_of(a.splits, a.model), counts_of(b.splits, b.model)
    return Diff(a, b, counts, *kernel_changes(left, right), first, tuple(notes), (left, right))


def _comparable(run: Fusion, other: Fusion) -> Fusion:
    """The run, with each graph predicted that the other run had to predict: MindSpore's passes rename ops."""
    if len(run.prepared) != len(other.prepared):
        return run
    graphs = tuple(
        replace(graph, clustered=None) if graph.unfused and own.exact and not theirs.exact else graph
        for graph, own, theirs in zip(run.model.graphs, run.prepared, other.prepared, strict=True)
    )
    if graphs == run.model.graphs:
        return run
    return fuse(replace(run.model, graphs=graphs), run.settings, run.custom)


def _side_json(run: Fusion, counts: Counts) -> dict[str, Any]:
    return {
        **run.settings.to_json(),
        "fidelity": run.fidelity,
        "clusters": len(run.splits),
        **counts._asdict(),
    }


def _frame(columns: Sequence[str], rows: list[Sequence[object]]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    return pd.DataFrame(rows, columns=list(columns))

"""The comparison of two runs, in words, as tables and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.analysis.causes.placement import cited
from explorer.analysis.diff.blame import Blame
from explorer.analysis.diff.changes import KernelChange, describe, messages
from explorer.analysis.diff.decisions import FirstDifference, first_difference
from explorer.analysis.diff.growth import CAPTURE_BOTH, Growth, Limit, growth_of
from explorer.analysis.diff.kernels import regroupings
from explorer.analysis.diff.markdown import markdown_summary
from explorer.analysis.diff.matching import Side, have_same_graphs, match
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.markup import brief, html_table, paragraphs
from explorer.analysis.summary import remarks, settings_line
from explorer.analysis.sweep.counts import LABELS, Counts, counts_of
from explorer.analysis.totals import Totals, totals_of
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted, listed
from explorer.graph import ExplorerError, Message
from explorer.graph.collector import collector_paused

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_COLUMNS = ("count", "A", "B", "change")
CHANGE_COLUMNS = ("change", "side", "kernel", "ops", "detail", "types", "sources", "reason")
SHOWN_MESSAGES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What differs between run A and run B."""

    a: Fusion
    b: Fusion
    counts: tuple[Counts, Counts]
    totals: tuple[Totals, Totals]
    changes: tuple[KernelChange, ...]
    unchanged: int
    """How many kernels hold the same ops in both runs."""
    notes: tuple[str, ...]
    """What a user should know about the comparison."""
    compared: tuple[Fusion, Fusion]
    """The runs whose kernels and steps are meant: A and B, or a prediction in the place of an exact one."""
    has_same_graphs: bool
    """Both runs start from the same ops under the same names, so their decisions can be compared."""
    limit: Limit | None = None
    """By how much launches and bytes may grow, if the user said so."""

    @cached_property
    def first(self) -> FirstDifference | None:
        """The first decision that differs. None if there is none, or the runs start from different ops."""
        return first_difference(*self.compared) if self.has_same_graphs else None

    @property
    def growth(self) -> tuple[Growth, ...]:
        """Of launches and of bytes. Empty if an input does not show the whole step."""
        return growth_of(*self.totals)

    @property
    def grew_too_much(self) -> bool:
        """Whether launches or bytes grew by more than `max_growth` allows."""
        return self.limit is not None and bool(self.limit.exceeded_by(self.growth))

    @property
    def verdict(self) -> str | None:
        """A sentence on whether the growth is within `max_growth`, if that was given."""
        return None if self.limit is None else self.limit.verdict(self.growth)

    @property
    def headline(self) -> str:
        if not self.changes:
            return f"Both runs give the same {counted(self.unchanged, 'kernel')}."
        kinds = Counter(change.kind for change in self.changes if change.cluster is not None)
        plain = Counter(change.kind for change in self.changes if change.cluster is None)
        what = listed([*(f"{n:,} {kind}" for kind, n in kinds.items()), f"{self.unchanged:,} unchanged"])
        outside = listed([f"{counted(count, 'plain op')} {kind}" for kind, count in plain.items()])
        kernels = f"{self.counts[0].kernels:,} → {counted(self.counts[1].kernels, 'kernel')}"
        return f"{kernels}: {what}{outside and f'; {outside}'}."

    @property
    def sides(self) -> list[str]:
        """A line on each run's settings. Two captures of one script are told apart by their folders."""
        runs = self.a, self.b
        names = [run.model.name for run in runs]
        folders = [Path(run.model.paths[0]).name if run.model.paths else "" for run in runs]
        if names[0] == names[1] and folders[0] != folders[1] and all(folders):
            names = folders
        rows = zip("AB", names, runs, strict=True)
        return [f"{side}: {name}, {settings_line(run)}, {run.fidelity}" for side, name, run in rows]

    @cached_property
    def all_notes(self) -> list[str]:
        """The remarks on each run, and then `notes`. A remark on just one run starts with its letter."""
        of_a, of_b = remarks(self.a), remarks(self.b)
        lines = [line if line in of_b else f"A: {line}" for line in of_a]
        return [*lines, *(f"B: {line}" for line in of_b if line not in of_a), *self.notes]

    @cached_property
    def messages(self) -> list[Message]:
        """The changes with their lines and reasons. Those that repeat, as in a model's layers, come once."""
        return list(messages(self.changes).values())

    @property
    def story(self) -> list[str]:
        """Sentences on the first decision that differs. Empty if the runs start from different ops."""
        if self.first is None:
            return ["Both runs form the same clusters and split them alike."] if self.has_same_graphs else []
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
        """A row for each change."""
        rows = zip(self.change_rows(), self.changes, strict=True)
        table = _frame((*CHANGE_COLUMNS, "cluster", "area"), [(*row, c.cluster, c.area) for row, c in rows])
        return table.assign(kernel=[each.kernel for each in self.changes]).astype({"area": "Int64"})

    def summary_rows(self) -> list[Sequence[object]]:
        pairs = {each.measure: (each.a, each.b) for each in self.growth}
        pairs["clusters"] = len(self.a.splits), len(self.b.splits)
        for name, label in LABELS.items():
            pairs[label] = getattr(self.counts[0], name), getattr(self.counts[1], name)
        return [(label, a, b, b - a) for label, (a, b) in pairs.items()]

    def change_rows(self) -> list[Sequence[object]]:
        return [
            (c.kind, c.side, brief(c.kernel), c.ops, c.detail, c.types, lines, c.reason or "")
            for c in self.changes
            for lines in [", ".join(line.short for line in c.sources)]
        ]

    def to_markdown(self) -> str:
        """A summary to post on a pull request."""
        opening = [line for line in (self.verdict, self.headline) if line]
        closing = [*self.sides, *self.all_notes]
        return markdown_summary(opening, self.growth, self.messages, closing)

    def to_json(self) -> dict[str, Any]:
        first = self.first
        return {
            "format": JSON_FORMAT,
            "a": _side_json(self.a, self.counts[0], self.totals[0]),
            "b": _side_json(self.b, self.counts[1], self.totals[1]),
            "unchanged_kernels": self.unchanged,
            "changes": [each.to_json() for each in self.changes],
            "first_difference": first
            and {"stage": first.stage, "a": first.a._asdict(), "b": first.b._asdict()},
            "growth": {each.measure: each.percent for each in self.growth},
            "max_growth": None if self.limit is None else self.limit.percent,
            "grew_too_much": self.grew_too_much,
            "notes": self.all_notes,
        }

    def __repr__(self) -> str:
        shown = map(str, self.messages[:SHOWN_MESSAGES])
        more = self.left_out("`.table`")
        return "\n".join([*self._opening(), *shown, *more, *self.story])

    def left_out(self, complete_view: str) -> list[str]:
        """A sentence on the messages that a short view does not show, if there are any."""
        count = len(self.messages) - SHOWN_MESSAGES
        return [f"And {count:,} more; {complete_view} has them all."] if count > 0 else []

    def _opening(self) -> list[str]:
        return [*self.sides, self.headline, *filter(None, [self.verdict]), *self.notes]

    def _repr_html_(self) -> str:
        return (
            paragraphs(self._opening())
            + html_table(SUMMARY_COLUMNS, self.summary_rows())
            + paragraphs(self.story)
            + "".join(message._repr_html_() for message in self.messages[:SHOWN_MESSAGES])
            + paragraphs(self.left_out(".table"))
        )


@collector_paused()
def diff(a: Fusion, b: Fusion, max_growth: float | None = None) -> Diff:
    """Compares two runs. `max_growth` is the percentage by which launches and bytes may grow from A to B."""
    limit = None if max_growth is None else Limit.of(max_growth, a.model, b.model)
    same_graphs = have_same_graphs(a.model, b.model)
    if not same_graphs:
        _require_ops(a, b)
    compared = (_comparable(a, b), _comparable(b, a)) if same_graphs else (a, b)
    sides = match(*compared, by_name=same_graphs)
    found, unchanged = regroupings(*sides, same_graphs=same_graphs)
    blame = Blame(*sides)
    counts = counts_of(a.splits, a.model), counts_of(b.splits, b.model)
    changes = tuple(describe(each, blame) for each in found)
    notes = (*_notes_on_runs(a, b, compared), *_notes_on_shapes(*sides))
    totals = totals_of(a), totals_of(b)
    return Diff(a, b, counts, totals, changes, unchanged, notes, compared, same_graphs, limit)


def _require_ops(*runs: Fusion) -> None:
    for run in runs:
        if run.model.is_outline:
            raise ExplorerError(
                f"{run.model.name} gives only the names of its kernels, so its ops cannot be matched with "
                "those of another run.",
                help=(CAPTURE_BOTH,),
            )


def _notes_on_runs(a: Fusion, b: Fusion, compared: tuple[Fusion, Fusion]) -> Iterator[str]:
    for side, given, used in zip("AB", (a, b), compared, strict=True):
        if used is not given:
            yield (
                f"{side}'s counts are the compiler's own. Its kernels and decisions are predicted, as the "
                "other run's are, so that the two can be compared op by op."
            )
        if not given.model.shows_whole_step and a.model is not b.model:
            yield f"{side} does not show every op of the step, so launches and bytes are not compared."
        if given.model.compile_failure and a.model is not b.model:
            yield f"MindSpore failed to compile {side} after its fusion passes: {given.model.compile_failure}"
    if len(a.prepared) != len(b.prepared):
        yield f"A has {counted(len(a.prepared), 'compiled graph')} and B has {len(b.prepared):,}."


def _notes_on_shapes(a: Side, b: Side) -> Iterator[str]:
    """Bytes can grow while every kernel stays the same, and bytes of unknown size are not counted at all."""
    if a.fusion.model is b.fusion.model:
        return
    in_a = {(number, op.type): op.output for op, number in a.numbers.items() if op.outputs}
    resized = [
        (op, before)
        for op in b.flow.links
        if "expand_from" not in op.node_attrs
        and (before := in_a.get((b.numbers.get(op, -1), op.type)))
        and (before.shape, before.dtype) != (op.output.shape, op.output.dtype)
    ]
    if resized:
        op, before = resized[0]
        yield (
            f"The shape or dtype of {counted(len(resized), 'result')} differs. The first is that of "
            f"{cited(op.type, op)}: {before.type_text} in A and {op.output.type_text} in B."
        )
    if any(tensor.is_dynamic for side in (a, b) for op in side.flow.links for tensor in op.outputs):
        yield "Some shapes are dynamic. Tensors of unknown size do not count towards the bytes."


def _comparable(run: Fusion, other: Fusion) -> Fusion:
    """Predicts each graph that the other run predicts, so that the ops of both have the same names."""
    if len(run.prepared) != len(other.prepared):
        return run
    graphs = tuple(
        replace(graph, clustered=None) if graph.unfused and own.exact and not theirs.exact else graph
        for graph, own, theirs in zip(run.model.graphs, run.prepared, other.prepared, strict=True)
    )
    if graphs == run.model.graphs:
        return run
    return fuse(replace(run.model, graphs=graphs), run.settings, run.custom)


def _side_json(run: Fusion, counts: Counts, totals: Totals) -> dict[str, Any]:
    return {
        **run.settings.to_json(),
        "fidelity": run.fidelity,
        "clusters": len(run.splits),
        **counts._asdict(),
        "totals": totals.to_json(),
    }


def _frame(columns: Sequence[str], rows: list[Sequence[object]]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    return pd.DataFrame(rows, columns=list(columns))

"""What becomes of a model on the device: parallel fusion and GPU kernel selection."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.summary import op_types
from explorer.analysis.tables import data_frame
from explorer.fusion.parallel.record import PackingDecision
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.graph import ExplorerError, Model
from explorer.graph.message import printable
from explorer.graph.naming import op_named
from explorer.kernels.composite import parallel_json
from explorer.kernels.selection import OpSelection, select_kernels
from explorer.widgets.views import parallel, select

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 200


def frame(columns: str, rows: Iterable[Iterable[object]]) -> pd.DataFrame:
    names = columns.split(", ")
    return data_frame((dict(zip(names, row, strict=True)) for row in rows), names)


class Result:
    """A result that a notebook shows as a headline, notes and a table."""

    def __init__(
        self, headline: str, notes: list[str], columns: str, rows: Iterable[Sequence[object]]
    ) -> None:
        self._headline, self._columns, self._rows = headline, columns, list(rows)
        self.notes = notes

    @property
    def table(self) -> pd.DataFrame:
        return frame(self._columns, self._rows)

    def __repr__(self) -> str:
        return printable("\n".join([self._headline, *self.notes]))

    def _repr_html_(self) -> str:
        rows = self._rows[:_ROWS_SHOWN]
        columns = {
            name: place
            for place, name in enumerate(self._columns.split(", "))
            if name not in ("code", "error") and any(row[place] is not None for row in rows)
        }
        cells = ([_cell(row[place]) for place in columns.values()] for row in rows)
        rest = [f"All {len(self._rows):,} rows are in .table."] if len(rows) < len(self._rows) else []
        table = html_table(list(columns), cells) if rows else ""
        return paragraphs([self._headline]) + table + paragraphs([*rest, *self.notes])


def _cell(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value


def told(reason: Reason | None) -> tuple[str | None, str | None]:
    return (reason.code, str(reason)) if reason else (None, None)


class Parallel(Result):
    """Parallel fusion. `table` has a row for each kernel, with its launch or why it has none.

    Kernel `2.5` is area 5 of cluster 2. Launches, groups and steps are counted from 1.
    """

    def __init__(self, fusion: Fusion, max_num_for_fuse: int) -> None:
        self._fusion = fusion
        self._record = record = fusion.parallel(max_num_for_fuse)
        notes = parallel.faults(record)
        if record.off:
            settings = ", ".join(f"{k}={v!r}" for k, v in parallel.switched_on(fusion.settings).items())
            notes = [f"It runs after run.rerun({settings})."]
        launches, rows = parallel.launch_numbers(record), []
        for node, kernel in record.kernels.items():
            types, load = op_types(kernel.split.graph, kernel.area.ops), record.loads.get(node)
            cost = (load.weight, load.blocks) if load else (None, None)
            rows.append(
                (kernel.short_name, types, *cost, launches.get(node), *told(record.left_out.get(node)))
            )
        columns = "kernel, types, weight, blocks, launch, code, reason"
        super().__init__(parallel.headline(record), notes, columns, rows)

    @property
    def steps(self) -> pd.DataFrame:
        """A table of the pass's steps in words: each group found, each sorting and each attempt to pack."""
        rows = (
            (number, step.kind, step.group + 1, parallel.step_sentence(self._record, step))
            for number, step in enumerate(self.decisions, 1)
        )
        return frame("step, kind, group, text", rows)

    @property
    def decisions(self) -> tuple[PackingDecision, ...]:
        """The steps as values: each has a `kind` and `kernels`, and may have a `window` with a `stop`."""
        return self._record.decisions

    @property
    def left_out(self) -> dict[str, Reason]:
        """For each kernel that shares its launch with no other, the reason why."""
        return {self._record.kernels[node].short_name: why for node, why in self._record.left_out.items()}

    def json(self, launch: int = 1) -> dict[str, Any]:
        """The composite JSON of a launch, with its `parallel_fusion` key."""
        packed = self._record.packed
        if launch not in range(1, len(packed) + 1):
            raise ExplorerError(f"There is no launch {launch!r}. {self._headline}")
        return dict(parallel_json(packed[launch - 1], self._record, self._fusion).json)


class Selection(Result):
    """GPU kernel selection. `table` has a row for each op, with MindSpore's `error` and a `fix` for it."""

    def __init__(self, model: Model, compute_capability: int) -> None:
        self._record = record = select_kernels(model, compute_capability)
        rows = []
        for each in record.ops:
            remedy = each.fix and str(each.fix), each.failure and each.failure.error_text
            why = told(each.failure or each.warning)
            rows.append((each.op.name, each.op.type, each.dtypes, each.kind, *why, *remedy))
        super().__init__(
            str(record), record.notes, "op, type, dtypes, kernel, code, reason, fix, error", rows
        )

    @property
    def decisions(self) -> tuple[OpSelection, ...]:
        """For each op: its `kind`, `attempts`, `failure` and `fix`. `str()` gives a sentence."""
        return self._record.ops

    @property
    def parameters(self) -> pd.DataFrame:
        """A table of the dtype and format of each input and weight, and the op that decided them."""
        rows = select.parameter_rows(self._record)
        return data_frame(rows, ("parameter", "kind", "dtype", "format", "set by", "rule"))

    def supported_types(self, op: str) -> pd.DataFrame:
        """Returns the dtype combinations registered for an op, in the order tried, with their verdicts."""
        decisions = {each.op: each for each in self.decisions}
        rows = select.type_rows(decisions[op_named(decisions, op)])
        return data_frame(rows, ("registry", "inputs", "outputs", "verdict"))

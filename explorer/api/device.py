"""What becomes of a model on the device: parallel fusion, GPU kernel selection, and the TBE backend."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from os import PathLike
from typing import TYPE_CHECKING, Any

from explorer.analysis.device import build, parallel, scopes, selection
from explorer.analysis.device.graphs import op_named, unfused_notes
from explorer.analysis.markup import html_table, paragraphs, printable
from explorer.analysis.tables import Row, data_frame
from explorer.fusion.parallel import Step, parallel_fusion
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.graph import ExplorerError, Model
from explorer.kernels import tbe
from explorer.kernels.composite import parallel_json
from explorer.kernels.selection import OpSelection
from explorer.kernels.tbe.op_json import RequestKind
from explorer.readers.kernel_meta import KernelMeta, read_kernel_meta

if TYPE_CHECKING:
    import pandas as pd

Subject = int | str | Sequence[str]
"""A scope's number, an op's name, or the names of ops to take as one scope."""

_ROWS_SHOWN = 200


class _Result:
    """Shows itself as a sentence, its notes and its table."""

    def __init__(self, headline: str, notes: list[str], columns: Sequence[str], rows: Iterable[Row]) -> None:
        self._headline, self._columns, self._rows = headline, columns, list(rows)
        self.notes = notes

    @property
    def table(self) -> pd.DataFrame:
        return data_frame(self._rows, self._columns)

    def __repr__(self) -> str:
        return printable("\n".join([self._headline, *self.notes]))

    def _repr_html_(self) -> str:
        rows = self._rows[:_ROWS_SHOWN]
        columns = [name for name in self._columns if any(row.get(name) is not None for row in rows)]
        columns = [name for name in columns if name not in ("code", "error")]
        cells = ([_cell(row.get(name)) for name in columns] for row in rows)
        rest = [f"All {len(self._rows):,} rows are in .table."] if len(rows) < len(self._rows) else []
        table = html_table(columns, cells) if rows else ""
        return paragraphs([self._headline]) + table + paragraphs([*rest, *self.notes])


def _cell(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value


class Parallel(_Result):
    """Parallel fusion. `table` has a row for each kernel, with its launch or why it has none.

    Kernel `2.5` is area 5 of cluster 2. Launches, groups and steps are counted from 1.
    """

    def __init__(self, fusion: Fusion, max_num_for_fuse: int) -> None:
        self._fusion, self._labels = fusion, parallel.kernel_labels(fusion)
        self._record = record = parallel_fusion(fusion, max_num_for_fuse)
        notes = parallel.faults(record)
        if record.off:
            settings = ", ".join(f"{k}={v!r}" for k, v in parallel.switched_on(fusion.settings).items())
            notes = [f"It runs after run.rerun({settings})."]
        rows = parallel.kernel_rows(record, self._labels)
        super().__init__(parallel.headline(record), notes, parallel.KERNEL_COLUMNS, rows)

    @property
    def steps(self) -> pd.DataFrame:
        """Each group, sorted front and window, in words."""
        return data_frame(parallel.step_rows(self._record, self._labels), parallel.STEP_COLUMNS)

    @property
    def decisions(self) -> tuple[Step, ...]:
        """The steps as values: each has a `kind` and `kernels`, and may have a `window` with a `stop`."""
        return self._record.steps

    @property
    def left_out(self) -> dict[str, Reason]:
        """The reason for each kernel that is in no launch with others."""
        return {self._labels[node]: reason for node, reason in self._record.left_out.items()}

    def json(self, launch: int = 1) -> dict[str, Any]:
        """The composite JSON of a launch, with its `parallel_fusion` key."""
        packed = self._record.packed
        if launch not in range(1, len(packed) + 1):
            raise ExplorerError(f"There is no launch {launch!r}. {self._headline}")
        return dict(parallel_json(packed[launch - 1], self._record, self._fusion).json)


class Selection(_Result):
    """GPU kernel selection. `table` has a row for each op, with MindSpore's `error` and a `fix` for it."""

    def __init__(self, model: Model, compute_capability: int) -> None:
        self._record = record = selection.select(model, compute_capability)
        notes = [selection.tables_note(), *unfused_notes(model)]
        super().__init__(
            selection.headline(record), notes, selection.OP_COLUMNS, map(selection.op_row, record.ops)
        )

    @property
    def decisions(self) -> tuple[OpSelection, ...]:
        """For each op: its `kind`, `attempts`, `failure` and `fix`. `str()` gives a sentence."""
        return self._record.ops

    @property
    def parameters(self) -> pd.DataFrame:
        """The device info of each input and weight, and the op that set it."""
        return data_frame(selection.parameter_rows(self._record), selection.PARAMETER_COLUMNS)

    def supported_types(self, op: str) -> pd.DataFrame:
        """The rows registered for an op, in the order of trying, each with its verdict."""
        decisions = {each.op: each for each in self.decisions}
        return data_frame(selection.type_rows(decisions[op_named(decisions, op)]), selection.TYPE_COLUMNS)


class Tbe(_Result):
    """The TBE backend's view of a graph. `table` has a row for each fusion scope that the passes leave."""

    def __init__(self, fusion: tbe.BufferFusion, model: Model) -> None:
        self._fusion, self._view = fusion, fusion.view
        self._numbers = {op.name: number for number, op in enumerate(fusion.view.graph.ops)}
        notes = [*unfused_notes(model), *scopes.unregistered_note(fusion.view)]
        super().__init__(scopes.headline(fusion), notes, scopes.SCOPE_COLUMNS, scopes.scope_rows(fusion))

    @property
    def scopes(self) -> dict[int, list[str]]:
        """The names of each scope's ops. Numbers are missing where a scope was emptied or dropped."""
        ops = self._view.graph.ops
        return {scope: [ops[n].name for n in members] for scope, members in self._fusion.scopes.items()}

    @property
    def steps(self) -> pd.DataFrame:
        """Each match of a pass and each drop of the circle check, in words."""
        return data_frame(scopes.step_rows(self._fusion), scopes.STEP_COLUMNS)

    @property
    def decisions(self) -> tuple[tbe.Match | tbe.Drop, ...]:
        """The steps as values: a match has `thefts`, and a drop has its `circle`."""
        return self._fusion.steps

    def kernel(self, subject: Subject, kind: RequestKind = "build") -> tbe.TbeKernel:
        """The request for a scope (its number), an op (its name) or any ops (a list of names).

        It has `name`, `request`, `input_bytes` and `output_bytes`. One that MindSpore refuses raises the
        reason. For one op, `kind` may also be prebuild, select-format or check-supported.
        """
        made = self._request(subject, kind)
        if isinstance(made, tbe.Refusal):
            raise ExplorerError(f"No request can be written, because {made}.")
        return made

    def json(self, subject: Subject, kind: RequestKind = "build") -> dict[str, Any]:
        """The JSON of `kernel(subject, kind)`."""
        return deepcopy(dict(self.kernel(subject, kind).request))

    def differences(self, first: Subject, second: Subject) -> pd.DataFrame:
        """The hashed fields that keep two kernels from sharing a name. Empty if they share one."""
        rows = scopes.difference_rows(self.kernel(first), self.kernel(second))
        return data_frame(rows, scopes.DIFFERENCE_COLUMNS)

    def build(
        self,
        compiler: tbe.Compiler | None = None,
        *,
        fail: int | str | Iterable[int | str] = (),
        tune_mode: str = "NO_TUNE",
        tune_dump: bool | None = None,
        device_id: int = 0,
        kernel_meta: str | PathLike[str] | None = None,
    ) -> Build:
        """Put the scopes through the build queue.

        `compiler(kernel)` runs on a pool of threads, and fails by raising or returning False. Without one the
        build is simulated, and `fail` lists the scopes' numbers or kernels' names (* is a wildcard) to fail.
        `tune_dump` stands for ENABLE_TUNE_DUMP, which by default is read from the environment.
        `kernel_meta` is a real folder to start the cache from. It is only read.
        """
        fusion = scopes.for_device(self._fusion, tune_mode, device_id)
        chosen = list(fail) if isinstance(fail, Iterable) and not isinstance(fail, str) else [fail]
        if compiler is not None and (chosen or not callable(compiler)):
            raise ExplorerError("Give either `compiler`, a function of one kernel, or `fail`.")
        kernels = (fusion.kernel(self._scope(each)) for each in chosen if not isinstance(each, str))
        names = [each.name for each in kernels if isinstance(each, tbe.TbeKernel)]
        folder = None if kernel_meta is None else read_kernel_meta(kernel_meta)
        process = tbe.BuildProcess(
            compiler or tbe.SimulatedCompiler([*names, *(each for each in chosen if isinstance(each, str))]),
            cache=folder.cached_names if folder else (),
            tune_dump=None if tune_dump is None else str(tune_dump),
        )
        return Build(fusion, process, folder)

    def _request(self, subject: Subject, kind: RequestKind) -> tbe.TbeKernel | tbe.Refusal:
        if isinstance(subject, str):
            return tbe.op_kernel(self._view, self._number(subject), kind)
        if kind != "build":
            raise ExplorerError(f"A scope has only a build request. For {kind!r}, name one op.")
        if isinstance(subject, Iterable):
            numbers = map(self._number, subject)
            return tbe.fusion_kernel(self._view, numbers, use_counted=self._fusion.use_counted)
        return self._fusion.kernel(self._scope(subject))

    def _number(self, name: str) -> int:
        is_full_name = isinstance(name, str) and name in self._numbers
        return self._numbers[name if is_full_name else op_named(self._view.graph.ops, name).name]

    def _scope(self, number: int) -> int:
        if number not in self._fusion.scopes:
            raise ExplorerError(f"There is no scope {number!r}; .scopes has those that the passes left.")
        return int(number)


class Build(_Result):
    """One build. `table` has a row for each scope: refused, cache-hit, duplicate, compiled or failed."""

    def __init__(
        self, fusion: tbe.BufferFusion, process: tbe.BuildProcess, folder: KernelMeta | None
    ) -> None:
        self._fusion, self._process, self._folder = fusion, process, folder
        self._record = record = process.build(fusion)
        notes = [*build.faults(record, fusion.view), *([build.cache_headline(folder)] if folder else [])]
        if isinstance(process.compiler, tbe.SimulatedCompiler):
            notes += build.idle_patterns(record, process.compiler.fail)
        rows = (build.scope_row(scope, fusion.view) for scope in record.scopes)
        super().__init__(build.headline(record), notes, build.BUILD_COLUMNS, rows)

    @property
    def decisions(self) -> tuple[tbe.ScopeBuild, ...]:
        """For each scope: its `outcome`, `kernel` and `op_builds`. `str()` gives a sentence."""
        return self._record.scopes

    @property
    def single_ops(self) -> pd.DataFrame:
        """The ops that were built one by one, because their scope was not fused."""
        return data_frame(build.op_rows(self._record, self._fusion.view), build.OP_COLUMNS)

    @property
    def kernel_meta(self) -> pd.DataFrame:
        """The requests in the folder that was given. `state` is loads, no-result, no-binary or damaged."""
        entries = self._folder.entries if self._folder else ()
        return data_frame(map(build.cache_row, entries), build.CACHE_COLUMNS)

    def again(self) -> Build:
        """The same build in a new process, which finds the cache that this one left."""
        return Build(self._fusion, self._process.restarted(), self._folder)

"""A finished run, as a user sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from explorer.analysis import tables
from explorer.analysis.clusters import find_cluster
from explorer.analysis.export import write_file
from explorer.analysis.narration import narrate
from explorer.analysis.summary import headline, messages, remarks, settings_line
from explorer.analysis.times import matched_profile
from explorer.analysis.totals import Totals, totals_of
from explorer.analysis.why import Answer, boundaries, boundary_table, find_op, why
from explorer.analysis.why.confirm import Compiler
from explorer.api.device import Parallel, Selection
from explorer.api.tbe import Tbe
from explorer.drawing.picture import Picture, draw_step
from explorer.fusion.candidates import settled
from explorer.fusion.kernel import kernel_of
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Model
from explorer.graph.errors import user_path
from explorer.kernels.composite import composite_json
from explorer.kernels.tbe.scopes import buffer_fusion
from explorer.live.job import Command
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.widgets.progress_bar import progress_bar
from explorer.widgets.report import report_html, still_html

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """The result of `fuse`, with all of its decisions. It never changes.

    Clusters and steps are counted from 1, as on the page. A cluster may also be given by a part of its name;
    without one, the largest is meant. Without a step, the final result is meant.
    """

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        """The record that the analyses and views read. Unlike the rest of `Run`, its parts may change."""

    @property
    def model(self) -> Model:
        """The model that was fused."""
        return self.fusion.model

    @property
    def target(self) -> str:
        """The device and its kernel generator, such as `ascend-dvm`."""
        return self.fusion.settings.target.name

    @property
    def release(self) -> str:
        """The MindSpore release whose rules were followed, such as `2.10`."""
        return self.fusion.settings.release.name

    @property
    def flags(self) -> str:
        """The whole flag string, with the limit if one was set."""
        return self.fusion.settings.flags.text

    @property
    def fidelity(self) -> str:
        """`exact` from the splitter's real input, `recorded` if read from its output, else `predicted`."""
        return self.fusion.fidelity

    @property
    def totals(self) -> Totals:
        """The whole model's `ops`, `kernels`, `plain_ops`, `launches` and `bytes`, as all views show them."""
        return totals_of(self.fusion)

    @property
    def notes(self) -> list[str]:
        """Notes on what was assumed, on faulty flags, and on MindSpore's defects that affect this run."""
        return remarks(self.fusion)

    @property
    def profile(self) -> dict[str, Any] | None:
        """If the input has a profile: its `seconds`, `fused_share`, `matched_share` and `unmatched`."""
        return times.to_json() if (times := matched_profile(self.fusion)) else None

    @property
    def areas(self) -> pd.DataFrame:
        """A row for each final area, basic ones included, with the names of its ops."""
        return tables.data_frame(tables.area_rows(self.fusion), tables.AREA_COLUMNS)

    @property
    def kernels(self) -> pd.DataFrame:
        """A table with a row for each fused kernel."""
        return tables.data_frame(tables.kernel_rows(self.fusion), tables.kernel_columns(self.fusion))

    @property
    def decisions(self) -> pd.DataFrame:
        """A row for each verdict of each step of the splitter."""
        rows = (row for split in self.fusion.splits for row in tables.decision_rows(split))
        return tables.data_frame(rows, tables.DECISION_COLUMNS)

    @property
    def size_limits(self) -> pd.DataFrame:
        """A row for each step at which the size limit dropped a candidate."""
        rows = (row for split in self.fusion.splits for row in tables.trim_rows(split))
        return tables.data_frame(rows, tables.TRIM_COLUMNS)

    @property
    def boundaries(self) -> pd.DataFrame:
        """Every edge between kernels, with its reason and bytes, the largest first."""
        return boundary_table(boundaries(self.fusion))

    def why(
        self,
        a: str,
        b: str | None = None,
        *,
        apart: bool = False,
        confirm: Command | None = None,
        python: str | PathLike[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Answer:
        """Tells why two ops are or are not in one kernel, or why one op's kernel ends where it does.

        Name an op by its type, its name or a part of it, its Cell, its kernel, or a source line such as
        `model.py:52`. With `apart`, the fixes are those that part the two.

        `confirm` is the model's script with its arguments. MindSpore, in `python`, then compiles it under
        each fix, for at most `timeout` seconds.
        """
        answer = why(self.fusion, a, b, apart=apart)
        if confirm is None:
            return answer
        with progress_bar() as progress:
            return Compiler.of(confirm, python, timeout, progress).confirm(self.fusion, answer)

    def explain(self, step: int, cluster: int | str | None = None) -> str:
        """Tells one step of the splitter in plain words."""
        split = self._split(cluster)
        number = split.step_index(step)
        return f"{split.steps[number].pattern}: {narrate(split, number)}"

    def draw(self, step: int | None = None, cluster: int | str | None = None) -> Picture:
        """Draws the areas before a step, with the step's verdicts. The picture has `.svg` and `.dot`."""
        split = self._split(cluster)
        return draw_step(split, len(split.steps) if step is None else split.step_index(step))

    def reach_table(self, step: int | None = None, cluster: int | str | None = None) -> pd.DataFrame:
        """Returns a table of whether a path leads from the row's area to the column's, before a step."""
        split = self._split(cluster)
        return tables.reach_frame(split.result if step is None else split.before(split.step_index(step)))

    def kernel_json(self, op: str) -> dict[str, Any]:
        """The composite JSON of the area that an op ends up in."""
        split, area = self._area_of(op)
        return dict(composite_json(kernel_of(split, area), self.fusion).json)

    def parallel(self, max_num_for_fuse: int = PIPELINE_MAX_NUM_FOR_FUSE) -> Parallel:
        """Which kernels share a launch. Where the target or flags leave the pass off, the result says so."""
        return Parallel(self.fusion, max_num_for_fuse)

    def selection(self, compute_capability: int = 7) -> Selection:
        """The GPU kernel that MindSpore v0.5 would select for each op of the unfused model."""
        return Selection(self.model, compute_capability)

    def tbe(
        self,
        layout: str = "v1.3",
        *,
        registrations: str | PathLike[str] | None = None,
        fusion_types: Mapping[str, str] | None = None,
        graph: int | None = None,
    ) -> Tbe:
        """The fusion scopes, requests and build of the TBE backend (v1.3 or v0.5), on the unfused model.

        `registrations` is a TOML file of further ops. `fusion_types` gives single ops, by name, another type
        such as ELEMWISE. Of a model with several graphs, the largest is taken unless `graph` gives a number.
        """
        return Tbe(buffer_fusion(self.model, layout, registrations, fusion_types, graph), self.model)

    def rerun(
        self,
        target: str | None = None,
        *,
        flags: str | None = None,
        limit: int | None = None,
        release: str | None = None,
        patterns: Sequence[CustomPattern] | None = None,
    ) -> Run:
        """The same model with some settings changed, and the others as in this run."""
        settings = self.fusion.settings.changed(target, release, flags, limit)
        with progress_bar() as progress:
            settings = settled(self.model, settings, progress)
            return Run(
                fuse(self.model, settings, self.fusion.custom if patterns is None else patterns, progress)
            )

    def report(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one HTML file, with a working stepper, that needs no kernel and no network."""
        with progress_bar() as progress:
            write_file(user_path(path), report_html(self.fusion, progress), overwrite=overwrite)

    def __repr__(self) -> str:
        summary = f"{self.model.name}: {headline(self.fusion)} ({settings_line(self.fusion)})"
        return "\n".join([summary, *map(str, messages(self.fusion))])

    def _repr_html_(self) -> str:
        return still_html(self.fusion)

    def _split(self, cluster: int | str | None) -> Split:
        return find_cluster(self.fusion, cluster)

    def _area_of(self, name: str) -> tuple[Split, AreaState]:
        wanted = find_op(self.fusion, name).ops
        for split in self.fusion.splits:
            for number, op in enumerate(split.graph.ops):
                if op in wanted:
                    return split, split.result.areas[split.result.home[number]]
        raise ExplorerError(f"{name} is in no cluster, so it has no kernel JSON. Ask run.why({name!r}).")

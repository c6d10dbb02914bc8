"""The functions of the public API."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from typing import TYPE_CHECKING, Any

from explorer import examples
from explorer.analysis import advise as advising
from explorer.analysis import build as building
from explorer.analysis import diff as diffs
from explorer.analysis import sweep as sweeps
from explorer.analysis import tune as tuning
from explorer.analysis.sweep.measuring import measured, reach_for_measuring
from explorer.analysis.sweep.recommendation import BUDGET, Rule
from explorer.analysis.sweep.whole_runs import measure_script
from explorer.analysis.tables import data_frame
from explorer.api.run import Run
from explorer.drawing.chart import sweep_chart
from explorer.drawing.trials_chart import trials_chart
from explorer.examples.sources import open_source
from explorer.fusion import pipeline
from explorer.fusion.candidates import UnsettledError, settled
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.graph import ExplorerError, Model
from explorer.graph.progress import Progress
from explorer.live import capture as capturing
from explorer.live.back_end import KERNEL_TIMEOUT
from explorer.live.cell import Target, arguments, fingerprint, job_of
from explorer.live.installation import interpreter
from explorer.live.job import Command, Job
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.readers.text import AnyPath
from explorer.widgets.progress_bar import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from explorer.widgets.explorer import Explorer

_KEPT_CELLS = 4
_RECENT_CELLS: dict[object, Model] = {}
"""The models of the live Cells that were captured last, so that running a notebook cell again is instant."""


def load(*paths: AnyPath, rank: int | None = None) -> Model:
    """Read a run's folder, an `.ir` dump, a debug log or kernel JSON; or several files of one run.

    Of a distributed job, `rank` is read, or else the lowest rank.
    """
    with progress_bar() as progress:
        return open_source(paths, progress, rank=rank)


def example(name: str) -> Model:
    """A model from the gallery, with the target and flags that show its lesson."""
    return examples.find_example(name).model()


def gallery() -> pd.DataFrame:
    """Returns a table of the built-in examples and their lessons."""
    listed = examples.gallery().values()
    return data_frame(
        {"name": e.name, "group": e.group, "target": e.target, "lesson": e.lesson} for e in listed
    )


def capture(
    script: Target,
    *inputs: Any,
    args: Sequence[str] = (),
    python: AnyPath | None = None,
    out: AnyPath | None = None,
    flags: str | None = None,
    finish: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    device: str | None = None,
    rank: capturing.Rank = None,
    all_passes: bool = False,
) -> Model:
    """Compiles a network with MindSpore in another process, and returns its model.

    Give a live Cell or function and then its inputs, as in `capture(net, x, y)`. Or give a script, a
    notebook, a `.mindir` file or a command, and a list of its arguments. A job is stopped once its step has
    been fused, unless `finish` is set, and it cannot change your files.

    `device` is "ascend", "gpu" or "cpu", and need not be present. `python` is the interpreter that has
    MindSpore. `out` names a folder in which to keep the dumps. `rank` picks a rank of a distributed job.
    """
    job = job_of(script, arguments(script, inputs, args), python)
    options: dict[str, Any] = {"flags": flags, "device": device, "finish": finish, "all_passes": all_passes}
    key = (fingerprint(job), repr(options)) if callable(script) and out is None else None
    if key in _RECENT_CELLS:
        return _RECENT_CELLS[key]
    with progress_bar() as progress:
        captured = capturing.capture(job, out=out, rank=rank, timeout=timeout, progress=progress, **options)
    if key and not captured.failure:
        _RECENT_CELLS[key] = captured.model
        for old in list(_RECENT_CELLS)[:-_KEPT_CELLS]:
            del _RECENT_CELLS[old]
    return captured.model


def fuse(
    model: Model | AnyPath,
    target: str | None = None,
    *,
    flags: str | None = None,
    limit: int | None = None,
    release: str | None = None,
    patterns: Sequence[CustomPattern] = (),
) -> Run:
    """Run MindSpore's fusion passes. What is not given follows the input, and `limit` wins over `flags`."""
    if not isinstance(model, Model | str | PathLike):
        hint = "; pass run.model" if isinstance(model, Run) else "; with a builder, pass g.build(output)"
        raise ExplorerError(f"Expected a Model or a path, not a {type(model).__name__}{hint}.")
    model = model if isinstance(model, Model) else load(model)
    settings = Settings.for_model(model, target, release, flags, limit)
    with progress_bar() as progress:
        return Run(pipeline.fuse(model, settled(model, settings, progress), patterns, progress))


def explore(
    source: Run | Model | AnyPath | None = None,
    *,
    cluster: int | str | None = None,
    step: int | None = None,
    tab: str | None = None,
    predict: bool = False,
    python: AnyPath | None = None,
    script: Command | None = None,
    **settings: Any,
) -> Explorer:
    """Shows the page as a widget. `cluster`, `step`, `tab` and `predict` say where it opens.

    Only with `python`, an interpreter that has MindSpore, does the page offer to build and time kernels.
    Only with `script`, such as "train.py --epochs 1" or any command, does it offer to run the job.
    """
    from explorer.widgets.explorer import Explorer  # the widget stack is slow to import
    from explorer.widgets.views.context import Opened

    try:
        run = as_run(example(examples.FIRST_EXAMPLE) if source is None else source, settings)
    except UnsettledError as question:  # the page asks it
        run = Run(pipeline.fuse(*question.guess, settings.get("patterns") or ()))
    number = None if cluster is None else run.fusion.cluster_numbers[run._split(cluster).name]
    if step is not None and step not in (-1, 0):  # the result, and the first step that is shown
        step = run._split(cluster).step_index(step) + 1
    if source is None and not (settings or predict) and (cluster, step, tab) == (None, None, None):
        tab = "welcome"
    place = {"cluster": number, "step": step, "tab": tab, "predict": bool(predict)}
    fusion = run.fusion
    opened = Opened(
        fusion.model,
        fusion.settings,
        fusion.custom,
        python=None if python is None else interpreter(python),
        job=None if script is None else Job.of(script, (), python),
    )
    return Explorer(
        fusion, Run, opened, **{name: value for name, value in place.items() if value is not None}
    )


def advise(
    source: Run | Model | AnyPath, *, sizes: advising.GivenSizes = None, **settings: Any
) -> advising.Advice:
    """Tells whether fusion matters, what keeps ops apart, and which flags to try.

    The result has `.findings`, the plan's `.flags`, and its counts `.before` and `.after`. `settings` are
    those of `fuse`. `sizes` gives example sizes for dynamic shapes: `32` for every unknown dimension, or by
    input, as in `{"ids": (8, 512)}`.
    """
    fusion = as_run(source, settings).fusion
    with progress_bar() as bar:
        return advising.advise(fusion, advising.Sizes.of(sizes, fusion.model), bar)


def sweep(
    source: Run | Model | AnyPath,
    *,
    cluster: int | str | None = None,
    max_limit: int | None = None,
    progress: Progress | None = None,
    measure: bool = False,
    python: AnyPath | None = None,
    budget: float = BUDGET,
    **settings: Any,
) -> sweeps.Sweep:
    """Works out the kernels for every size limit, in the whole model or in one cluster.

    `settings` are those of `fuse`. With `measure`, the MindSpore in `python` builds and times kernels. The
    recommended limit then gives the fastest step among those that compile within `budget` times the shortest
    compile time.
    """
    run, rule = as_run(source, settings), Rule(budget=budget)
    if measure and max_limit is None:
        max_limit = reach_for_measuring(run.fusion.settings)
    with progress_bar() as bar:
        found = sweeps.sweep(run.fusion, cluster=cluster, max_limit=max_limit, progress=progress or bar)
        found = measured(found, python, rule, progress or bar) if measure else found
    return _ChartedSweep.of(found)


def measure(
    script: Target,
    *inputs: Any,
    args: Sequence[str] = (),
    limits: Sequence[int] = (),
    tries: Sequence[str] = (),
    repeat: int | None = None,
    python: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> sweeps.Sweep:
    """Time whole runs of a script: at these limits, and under each flag string of `tries`.

    The result is the sweep of its model, with `.measurements`. Each setting is run `repeat` times, in turns.
    """
    with progress_bar() as bar:
        return _ChartedSweep.of(
            measure_script(
                job_of(script, arguments(script, inputs, args), python),
                limits=limits,
                tries=tries,
                repeat=repeat,
                timeout=timeout,
                progress=bar,
            )
        )


def tune(
    script: Target | None = None,
    *inputs: Any,
    args: Sequence[str] = (),
    budget: float = tuning.DEFAULT_BUDGET,
    python: AnyPath | None = None,
    device: str | None = None,
    trials: AnyPath | None = None,
    fresh: bool = False,
) -> tuning.Tuning:
    """Find the flags that make a job's step faster, and confirm them with real runs, in `budget` seconds.

    Give a script or a command, or a live Cell or function with its inputs. The result has `.flags` (None if
    nothing is faster), `.environment`, `.speedup`, `.trials` and `.chart`. An interrupt returns the result
    so far, and a second call goes on from the saved runs unless `fresh` is set.

    If the job's `device` is not here, a plan is written for the machine that has it. `trials` names the
    file of such a plan or of the runs. Without a script, that file is only opened.
    """
    if script is None and trials is not None:
        found = tuning.open_tuning(trials)
    else:
        target = () if script is None else script  # which is refused with a message
        job = job_of(target, arguments(target, inputs, args), python)
        with progress_bar() as bar:
            found = tuning.tune(job, budget=budget, device=device, trials=trials, fresh=fresh, progress=bar)
    return _ChartedTuning(**vars(found))


class _ChartedTuning(tuning.Tuning):
    @property
    def chart(self) -> str:
        """The step time of each run, as SVG text."""
        return trials_chart(self)

    def _repr_html_(self) -> str:
        return super()._repr_html_() + (f"<div>{self.chart}</div>" if self.trials else "")


def build(
    source: Run | Model | AnyPath,
    *,
    python: AnyPath | None = None,
    timeout: float = KERNEL_TIMEOUT,
    **settings: Any,
) -> building.Build:
    """Compile and time each distinct kernel on the real back end; if one fails, find flags that build.

    `python` is the interpreter that has MindSpore. `timeout` is in seconds, for each kernel. The result has
    `.table`, `.failures`, `.fixes` and `.builds`.
    """
    run = as_run(source, settings)
    with progress_bar() as bar:
        return building.build(run.fusion, python, timeout=timeout, progress=bar)


class _ChartedSweep(sweeps.Sweep):
    @classmethod
    def of(cls, found: sweeps.Sweep) -> _ChartedSweep:
        return cls(**{field.name: getattr(found, field.name) for field in fields(found)})

    @property
    def chart(self) -> str:
        """The sweep's chart, as SVG text."""
        return sweep_chart(self)

    def _repr_html_(self) -> str:
        return f'<div style="max-width:720px">{self.chart}</div>{super()._repr_html_()}'


def diff(
    run: Run | Model | AnyPath, other: Run | Model | AnyPath, *, max_growth: float | None = None
) -> diffs.Diff:
    """Which kernels were split, joined, added or lost from one run to the other, on which lines, and why.

    With `max_growth`, `.grew_too_much` says whether launches or bytes grew by more than that percentage.
    """
    return diffs.diff(as_run(run, {}).fusion, as_run(other, {}).fusion, max_growth)


def as_run(source: Run | Model | AnyPath, settings: dict[str, Any]) -> Run:
    if not isinstance(source, Run):
        return fuse(source, **settings)
    return source.rerun(**settings) if settings else source

"""Times whole runs of a job on the real compiler, under several flag strings."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from explorer.fusion.flags import with_flag
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Help
from explorer.graph.progress import Progress, silent
from explorer.live.job import Job
from explorer.live.running import DEFAULT_TIMEOUT, exchange_folder
from explorer.live.timed_run import Sampling, TimedRun, time_job
from explorer.readers.stored.measurements import FUSION_OFF, OWN, Measurement, seconds_text

_SAME = 0.05
"""Steps that lie within this share of each other in all their runs count as equal."""


def at_limit(settings: Settings, limit: int) -> Measurement:
    """Returns the measurement to take for one limit, still without times."""
    # The variable replaces the script's whole string, whose level may be all that switches fusion on.
    flags = with_flag(settings.with_limit(limit).flags.text, "opt_level", settings["opt_level"])
    return Measurement(limit, flags=with_flag(flags, "path", None))  # a flag file would hide the limit


def measure(
    job: Job,
    wanted: Sequence[Measurement],
    *,
    dtype: str = "float32",
    repeat: int = 1,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> list[Measurement]:
    """Fills in the times. A run that fails or overruns is a result, not an error.

    The settings take turns, so that a machine that slows down or speeds up treats all alike. Each compiles
    once, from an empty kernel cache, which its later runs reuse. If the user stops the measuring, the
    runs that have finished are returned. `dtype` sets the tolerance for changed values.
    """
    runs: list[list[TimedRun]] = [[] for _ in wanted]
    turns = repeat * len(wanted)
    with exchange_folder() as folder:
        for turn in range(turns):
            number = turn % len(wanted)
            setting = wanted[number]
            if any(run.failure for run in runs[number]):
                continue
            subject = (
                f"limit {setting.limit}" if setting.setting is None else setting.flags or setting.setting
            )
            activity = f"Run {turn + 1} of {turns}: measuring {subject}"
            try:
                run = time_job(
                    job,
                    folder / str(number),
                    flags=_flags(setting),
                    values=Sampling(),
                    timeout=timeout,
                    on_tick=lambda seconds: progress(f"{activity} ({seconds:.0f} s)", turn / turns),  # noqa: B023
                )
            except (KeyboardInterrupt, SystemExit):
                if not any(runs):
                    raise
                return [replace(each, was_stopped=True) for each in _results(wanted, runs)]
            if turn == 0 and not run.steps and not run.failure:
                raise no_step_error(job)
            runs[number].append(run)

        def record(flags: str | None, sampling: Sampling) -> TimedRun:
            progress("Checking the values", None)
            return time_job(job, folder / "values", flags=flags, seconds=0, values=sampling, timeout=timeout)

        with suppress(KeyboardInterrupt):  # the times are worth keeping without this check
            changes = _changed_values(wanted, [each[0] for each in runs], dtype, record)
            wanted = [replace(each, changed_values=text) for each, text in zip(wanted, changes, strict=True)]
    return _results(wanted, runs)


def _flags(setting: Measurement) -> str | None:
    return None if setting.setting == OWN else setting.flags


def _changed_values(
    wanted: Sequence[Measurement],
    runs: Sequence[TimedRun],
    dtype: str,
    record: Callable[[str | None, Sampling], TimedRun],
) -> list[str | None]:
    """Compares each run's values with those of fusion off, which is run now if it was not measured."""
    from explorer.live.value_check import ValueCheck  # NumPy is slow to import

    if not any(run.values for run in runs):
        return [None] * len(runs)
    record_unfused = partial(record, "--opt_level=0")
    measured = (run for each, run in zip(wanted, runs, strict=True) if each.setting == FUSION_OFF)
    check = ValueCheck(next(measured, None) or record_unfused(Sampling()), dtype, record_unfused)
    found = (check.compare(run).differences for run in runs)
    return [f"other values than with fusion off: {each[0]}" if each else None for each in found]


def verdict(tried: Measurement, own: Measurement) -> str | None:
    """Compares two settings' steps. A difference counts only if it is larger than the spread of both."""
    if not tried.step_seconds or not own.step_seconds:
        return None
    if tried.step_spread is None or own.step_spread is None:
        return "too few runs to compare"
    difference, spread = tried.step_seconds - own.step_seconds, max(tried.step_spread, own.step_spread)
    change = difference / own.step_seconds
    if abs(difference) > spread:
        return f"{'slower' if change > 0 else 'faster'}: step {change:+.0%}"
    if spread <= _SAME * own.step_seconds:
        return "no difference"
    return f"too noisy to tell: step {change:+.0%}, but runs of one setting differ by {seconds_text(spread)}"


def _results(wanted: Sequence[Measurement], runs: Sequence[Sequence[TimedRun]]) -> list[Measurement]:
    results = [
        _together(setting, its_runs) for setting, its_runs in zip(wanted, runs, strict=True) if its_runs
    ]
    if own := next((each for each in results if each.setting == OWN), None):
        return [each if each is own else replace(each, verdict=verdict(each, own)) for each in results]
    return results


def _together(setting: Measurement, runs: Sequence[TimedRun]) -> Measurement:
    first, result = runs[0], replace(setting, failure=runs[-1].failure, runs=len(runs))
    if first.failure and not first.steps:  # it may have ended in mid-compile, with part of a compile time
        return result
    steps = [run.step_seconds for run in runs if run.step_seconds is not None]
    return replace(
        result,
        compile_seconds=first.compile_seconds,
        total_seconds=None if first.failure else first.total_seconds,
        step_seconds=statistics.median(steps) if steps else None,
        step_spread=max(steps) - min(steps) if len(steps) > 1 else None,
        real_kernels=first.kernels,
    )


def no_step_error(job: Job) -> ExplorerError:
    return ExplorerError(
        f"{job.name} ran to its end without calling any compiled graph twice, so no step could be timed.",
        code="job-failed",
        notes=["The first call of a graph includes work that later calls do not repeat."],
        help=[
            Help(
                "Let it run a few steps, or have it print the time of one step in this form:",
                "fusion-explorer step_seconds=0.00062",
            )
        ],
    )

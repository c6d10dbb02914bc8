"""Judges whether runs of a job under other flags computed the same values as a reference run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from explorer.live.timed_run import Sampling, TimedRun
from explorer.live.values import PRECISIONS, Comparison, Values, compare, read_values

_NOT_RECORDED = Comparison(obstacle="The job ended before the values of its first steps were recorded.")


class ValueCheck:
    """All runs must have been made with `time_job(values=...)`.

    Where a run differs by more than the dtype's tolerance, the reference is run once more, with its weights
    changed in their last place. That shows how much this job magnifies rounding, and whether it repeats
    itself at all. Adam, for one, turns the rounding noise of a gradient that is zero into a full update.
    """

    def __init__(self, reference: TimedRun, dtype: str, run_again: Callable[[Sampling], TimedRun]) -> None:
        """`dtype` comes from `values.dtype_of`. `run_again` runs the job under the reference's flags."""
        self._reference = reference.values and read_values(reference.values)
        self._dtype, self._run_again = dtype, run_again

    def compare(self, run: TimedRun) -> Comparison:
        if not self._reference or not run.values:
            return _NOT_RECORDED
        values = read_values(run.values)
        first_look = compare(values, self._reference, self._dtype)
        if not first_look.differences:
            return first_look
        if self._repeat is None:
            return Comparison(obstacle="The job failed when it was run a second time under the same flags.")
        return compare(values, self._reference, self._dtype, self._repeat)

    @cached_property
    def _repeat(self) -> Values | None:
        steps = max(place.step for place in self._reference or ())
        run = self._run_again(Sampling(steps, nudge=PRECISIONS[self._dtype].epsilon))
        return read_values(run.values) if run.values else None

"""Decides which setting is run next, and when one has been shown to be faster than the script's own.

Every setting is run once. The best few then race in turns, and the clear losers drop out. The winner of a
noisy race looks better than it is, so it is compared with the script's own setting in new turns, and only
those count towards the speed-up.

A run that the record already has is not made again. So a second race over one record retraces the first at
once, and goes on from where that one ended.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

from explorer.analysis.tune.speedup import FEWEST_TURNS, MOST_TURNS, speedup_between
from explorer.analysis.tune.trials import trials_of
from explorer.graph import ExplorerError, Help
from explorer.readers.stored.tunings import (
    FUSION_OFF_SETTING,
    OWN_SETTING,
    THREADS,
    Candidate,
    Comparison,
    JobRun,
    Setting,
    Stage,
    TuningRecord,
)

LEAST_GAIN = 1.02
"""A smaller speed-up is not worth a change of settings."""
_ROUNDS = ((4, 1.5), (3, 1.25), (2, 1.1))
"""For each turn of the race: how many settings take part, and how much slower than the best they may be."""
_RUNS_OF_A_RACE = 4
"""About how many runs to leave time for."""
_USUAL_TURNS = 6
"""The turns of a confirmation to leave time for. One stray run is enough to make four too few."""


class OutOfTimeError(Exception):
    """The budget has run out."""


class Clock(Protocol):
    @property
    def seconds_left(self) -> float: ...

    def run(self, setting: Setting, stage: Stage, *, is_cold: bool) -> JobRun:
        """Runs the job once, or raises `OutOfTimeError`. A cold run starts with an empty kernel cache."""


class Race:
    """Adds its runs and comparisons to `record`, and calls `save` after each run."""

    def __init__(
        self,
        record: TuningRecord,
        clock: Clock,
        combine: Callable[[Iterable[str]], Candidate | None],
        save: Callable[[], None],
    ) -> None:
        self._record, self._clock, self._combine, self._save = record, clock, combine, save

    def run(self) -> None:
        try:
            if not self._finish_confirmation():
                self._try_each()
                while (challenger := self._race()) and not self._confirm(challenger):
                    continue  # it failed in a later run, so the next best gets its chance
            self._record.ending = "finished"
        except OutOfTimeError:
            self._record.ending = "out of time"

    def _finish_confirmation(self) -> bool:
        """Goes on with a confirmation that was cut short, and returns True if that finds a winner."""
        record, made = self._record, len(self._record.runs)
        if not made or not (challenger := record.runs[-1].challenger):
            return False
        self._confirm(challenger)
        return len(record.runs) > made and bool(record.winner and record.winner.setting == challenger)

    def _try_each(self) -> None:
        record = self._record
        if record.own_flags is not None:
            self._run(FUSION_OFF_SETTING, "first run")
        self._run(OWN_SETTING, "first run")
        start, *others = (Setting(candidate.flags) for candidate in record.candidates)
        thread_settings = THREADS if record.device == "CPU" else ()
        bases = [OWN_SETTING if record.own_flags else start]
        bases += [replace(start, threads=threads) for threads in thread_settings]
        for setting in bases:
            self._run(setting, "first run")
        base = min(bases, key=self._step)
        can_check_values = trials_of(record)[OWN_SETTING].values_agree is not None
        for setting in others if can_check_values else ():
            self._try_if_there_is_time(replace(setting, threads=base.threads))
        self._try_the_best_together(base)
        for leader in self._ranking()[:1]:
            for threads in thread_settings:
                self._try_if_there_is_time(replace(leader, threads=threads))

    def _try_the_best_together(self, base: Setting) -> None:
        candidates = self._record.candidates
        gaining = [
            setting.flags
            for setting in self._ranking()
            if setting.flags in {each.flags for each in candidates[1:]}
            and self._step(setting) * LEAST_GAIN < self._step(base)
        ]
        mix = (
            self._combine(filter(None, gaining[2::-1])) if gaining[1:] and self._has_time_to_explore else None
        )
        if mix and mix not in candidates:
            candidates.append(mix)
            self._run(Setting(mix.flags, base.threads), "first run")

    def _try_if_there_is_time(self, setting: Setting) -> None:
        if self._has_time_to_explore:
            self._run(setting, "first run")

    def _race(self) -> Setting | None:
        """Returns the setting to confirm, or None if every one has clearly lost to the script's own."""
        for turn, (places, margin) in enumerate(_ROUNDS):
            # A setting comes back if those that beat it have turned out to be lucky.
            field = sorted([OWN_SETTING, *self._ranking()], key=self._step)[:places]
            field = [each for each in field if self._step(each) <= margin * self._step(field[0])]
            if len(field) < 2 or not self._has_time_for(len(field) * self._warm_seconds):
                break
            for setting in field:
                self._run(setting, "race", turn)
        left = [setting for setting in self._ranking() if setting in field]
        if not left:
            return None
        # Among equals, the one that was tried first is the simplest.
        equals = [each for each in left if self._step(each) <= LEAST_GAIN * self._step(left[0])]
        return next(setting for setting in trials_of(self._record) if setting in equals)

    def _confirm(self, challenger: Setting) -> bool:
        """Compares the challenger with the script's own setting. Returns False if one of its runs fails."""
        own, other = list[float](), list[float]()
        for turn in range(MOST_TURNS):
            for setting, steps in ((challenger, other), (OWN_SETTING, own)):
                run = self._run(setting, "confirmation", turn, challenger)
                if run.failure or not run.step_seconds:
                    self._note(challenger, None)
                    return False
                steps.append(run.step_seconds)
            speedup, is_enough = speedup_between(own, other), len(own) >= FEWEST_TURNS
            is_faster = is_enough and speedup.low > 1 and speedup.median >= LEAST_GAIN
            self._note(challenger, Comparison(challenger, speedup, len(own), is_faster))
            is_hopeless = speedup.median < LEAST_GAIN if is_enough else turn > 0 and speedup.high < 1
            if is_faster or is_hopeless:
                break
        return True

    def _note(self, challenger: Setting, comparison: Comparison | None) -> None:
        others = [each for each in self._record.comparisons if each.setting != challenger]
        self._record.comparisons = [*others, comparison] if comparison else others

    def _run(
        self, setting: Setting, stage: Stage, turn: int = 0, challenger: Setting | None = None
    ) -> JobRun:
        record = self._record
        made = [
            run
            for run in record.runs
            if (run.setting, run.stage, run.challenger) == (setting, stage, challenger)
        ]
        if turn < len(made):
            return made[turn]
        is_cold = setting == challenger and not turn and not trials_of(record)[setting].compile_seconds
        run = replace(self._clock.run(setting, stage, is_cold=is_cold), challenger=challenger)
        if run.failure and setting == OWN_SETTING:
            raise ExplorerError(
                f"{record.job} fails under its own setting, so there is no step to make faster.",
                code="job-failed",
                notes=[run.failure],
                help=[Help("If a kernel does not build, capture the job; `build` then finds flags that do.")],
            )
        record.runs.append(run)
        self._save()
        return run

    def _ranking(self) -> list[Setting]:
        """Returns the settings that may still replace the script's own, the fastest first."""
        trials = trials_of(self._record).values()
        usable = (each.setting for each in trials if each.setting != OWN_SETTING and not each.is_thrown_out)
        return sorted(usable, key=self._step)

    def _step(self, setting: Setting) -> float:
        """The step time by which settings are chosen. Confirmations are left out, so that they stay fair."""
        runs = [run for run in self._record.runs if run.setting == setting and run.stage != "confirmation"]
        return statistics.median(
            run.step_seconds if run.step_seconds and not run.failure else float("inf") for run in runs
        )

    @property
    def _warm_seconds(self) -> float:
        """How long a run takes whose kernels are all in the cache."""
        runs = [run for run in self._record.runs if not run.failure]
        return statistics.median(run.total_seconds for run in runs)

    @property
    def _cold_seconds(self) -> float:
        return max(run.total_seconds for run in self._record.runs if run.compile_seconds or not run.failure)

    @property
    def _has_time_to_explore(self) -> bool:
        return self._has_time_for(self._cold_seconds + _RUNS_OF_A_RACE * self._warm_seconds)

    def _has_time_for(self, seconds: float) -> bool:
        """Whether a confirmation still fits afterwards. If none fits anyway, the time may as well be used."""
        left, turn = self._clock.seconds_left, 2 * self._warm_seconds
        is_too_late = left < (FEWEST_TURNS - 1) * turn
        return is_too_late or left > seconds + _USUAL_TURNS * turn + self._cold_seconds

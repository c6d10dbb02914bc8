"""Decides which setting is run next, and when one has been shown to be faster than the script's own.

Every setting is run once. The best few then race in turns, and the clear losers drop out. The winner of a
noisy race looks better than it is, so it is compared with the script's own setting in new turns, and only
those count towards the speed-up. Wherever the clock can, it times the settings of a comparison side by side.

A run that the record already has is not made again. So a second race over one record retraces the first at
once, and goes on from where that one ended.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from explorer.analysis.search.levelling import levelled
from explorer.analysis.tune.speedup import FEWEST_TURNS, MOST_TURNS, Steps, speedup_between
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

    def side_by_side(self, settings: Sequence[Setting], stage: Stage, *, is_cold: bool) -> list[JobRun]:
        """Times all these settings in short turns, or returns no run if this job does not allow that.

        A confirmation gets a new process for each entry, and `is_cold` is meant for the first.
        """


class Search(Protocol):
    def choose(self, base: Setting) -> None:
        """Adds the candidates to the record. `base` has the first one's flags, and its fastest threads."""

    def combined(self, flag_strings: Iterable[str]) -> Candidate | None:
        """Returns the changes of these candidates made together, unless that gives no new kernels."""


class Race:
    """Adds its runs and comparisons to `record`, and calls `save` after each run."""

    def __init__(self, record: TuningRecord, clock: Clock, search: Search, save: Callable[[], None]) -> None:
        self._record, self._clock, self._search, self._save = record, clock, search, save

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
        start = Setting(record.candidates[0].flags)
        thread_settings = THREADS if record.device == "CPU" else ()
        bases = [OWN_SETTING if record.own_flags else start]
        bases += [replace(start, threads=threads) for threads in thread_settings]
        for setting in bases:
            self._run(setting, "first run")
        self._screen(bases)
        base = min(bases, key=self._step)
        if len(record.candidates) == 1:
            self._search.choose(base)
        can_check_values = trials_of(record)[OWN_SETTING].values_agree is not None
        for candidate in record.candidates[1:] if can_check_values else ():
            self._try_if_there_is_time(Setting(candidate.flags, base.threads))
        if base.threads:
            self._try_if_there_is_time(replace(FUSION_OFF_SETTING, threads=base.threads))
        self._screen(self._field())
        self._try_the_best_together(base)
        for leader in self._ranking()[:1]:
            for threads in thread_settings:
                self._try_if_there_is_time(replace(leader, threads=threads))
        self._screen(self._field(), _ROUNDS[0][0])

    def _screen(self, wanted: Sequence[Setting], places: int | None = None) -> None:
        """Times those that have only had a first run side by side with the best `places` of the others."""
        screened = {run.setting for run in self._record.runs if run.group is not None}
        settings = [each for each in self._field() if each in wanted]
        known = [each for each in settings if each in screened]
        if (new := [each for each in settings if each not in screened]) and self._has_time_for(0):
            self._run_side_by_side([*known[:places], *new], "screening")

    def _try_the_best_together(self, base: Setting) -> None:
        candidates = self._record.candidates
        gaining = [
            setting.flags
            for setting in self._ranking()
            if setting.flags in {each.flags for each in candidates[1:]}
            and self._step(setting) * LEAST_GAIN < self._step(base)
        ]
        is_worth_trying = gaining[1:] and self._has_time_to_explore
        mix = self._search.combined(filter(None, gaining[2::-1])) if is_worth_trying else None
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
            field = self._field()[:places]
            field = [each for each in field if self._step(each) <= margin * self._step(field[0])]
            if len(field) < 2 or not self._has_time_for(len(field) * self._warm_seconds):
                break
            if any(len(self._made(each, "race")) <= turn for each in field):
                for setting in () if self._run_side_by_side(field, "race") else field:
                    self._run(setting, "race", turn)
        left = [setting for setting in self._ranking() if setting in field]
        is_certain = any(run.group is not None for run in self._made(OWN_SETTING, "race"))
        if not left or (is_certain and self._step(left[0]) >= self._step(OWN_SETTING)):
            return None
        # Among equals, the one that was tried first is the simplest.
        equals = [each for each in left if self._step(each) <= LEAST_GAIN * self._step(left[0])]
        return next(setting for setting in trials_of(self._record) if setting in equals)

    def _confirm(self, challenger: Setting) -> bool:
        """Compares the challenger with the script's own setting. Returns False if one of its runs fails."""
        turns = 0
        while turns < MOST_TURNS:
            runs = self._confirming_runs(challenger, turns + 1)
            if any(run.failure or not run.step_seconds for run in runs):
                self._note(challenger, None)
                return False
            groups: dict[int | None, Steps] = {}
            for run in runs:
                side = groups.setdefault(run.group, ([], []))[run.setting == challenger]
                side.append(run.step_seconds or 0)
            turns, speedup = len(runs) // 2, speedup_between(*groups.values())
            is_enough = turns >= FEWEST_TURNS
            is_faster = is_enough and speedup.low > 1 and speedup.median >= LEAST_GAIN
            self._note(challenger, Comparison(challenger, speedup, turns, is_faster))
            is_hopeless = speedup.median < LEAST_GAIN if is_enough else turns > 1 and speedup.high < 1
            if is_faster or is_hopeless:
                break
        return True

    def _confirming_runs(self, challenger: Setting, turns: int) -> list[JobRun]:
        """Returns the runs of at least so many turns. A group that was timed side by side is never cut."""
        sides = (challenger, OWN_SETTING)
        if len(self._made(challenger, "confirmation", challenger)) < turns:
            self._run_side_by_side(
                sides * min(FEWEST_TURNS, MOST_TURNS + 1 - turns), "confirmation", challenger
            )
        last = self._run(challenger, "confirmation", turns - 1, challenger)
        if last.failure:
            return [last]
        self._run(OWN_SETTING, "confirmation", turns - 1, challenger)
        return [
            run
            for side in sides
            for turn, run in enumerate(self._made(side, "confirmation", challenger))
            if turn < turns or (run.group is not None and run.group == last.group)
        ]

    def _note(self, challenger: Setting, comparison: Comparison | None) -> None:
        others = [each for each in self._record.comparisons if each.setting != challenger]
        self._record.comparisons = [*others, comparison] if comparison else others

    def _run(
        self, setting: Setting, stage: Stage, turn: int = 0, challenger: Setting | None = None
    ) -> JobRun:
        record, made = self._record, self._made(setting, stage, challenger)
        if turn < len(made):
            return made[turn]
        is_cold = setting == challenger and self._lacks_compile_time(setting)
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

    def _run_side_by_side(
        self, settings: Sequence[Setting], stage: Stage, challenger: Setting | None = None
    ) -> bool:
        """Returns False if the clock cannot do that."""
        is_cold = challenger is not None and self._lacks_compile_time(challenger)
        runs, group = self._clock.side_by_side(settings, stage, is_cold=is_cold), len(self._record.runs)
        if runs:
            self._record.runs += [replace(run, challenger=challenger, group=group) for run in runs]
            self._save()
        return bool(runs)

    def _made(self, setting: Setting, stage: Stage, challenger: Setting | None = None) -> list[JobRun]:
        wanted = (setting, stage, challenger)
        return [run for run in self._record.runs if (run.setting, run.stage, run.challenger) == wanted]

    def _lacks_compile_time(self, challenger: Setting) -> bool:
        is_first = not self._made(challenger, "confirmation", challenger)
        return is_first and not trials_of(self._record)[challenger].compile_seconds

    def _field(self) -> list[Setting]:
        """Returns the script's own setting and those that may replace it, the fastest first."""
        return sorted([OWN_SETTING, *self._ranking()], key=self._step)

    def _ranking(self) -> list[Setting]:
        """Returns the settings that may still replace the script's own, the fastest first."""
        trials = trials_of(self._record).values()
        usable = (each.setting for each in trials if each.setting != OWN_SETTING and not each.is_thrown_out)
        return sorted(usable, key=self._step)

    def _step(self, setting: Setting) -> float:
        """The step time by which settings are chosen. Confirmations are left out, so that they stay fair."""
        runs = levelled([run for run in self._record.runs if run.stage != "confirmation"])
        steps = (math.inf if run.failure else run.step_seconds for run in runs if run.setting == setting)
        return statistics.median([step for step in steps if step] or [math.inf])

    @property
    def _warm_seconds(self) -> float:
        """How long a run takes whose kernels are all in the cache."""
        runs = [run for run in self._record.runs if not run.failure and run.group is None]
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

"""Makes the timings of a race, and checks the values of each new setting."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from explorer.analysis.search.launch_times import StepProfile
from explorer.analysis.tune.jobs import WARM_UP_SECONDS, Budget, Jobs
from explorer.analysis.tune.trials import setting_words, trials_of
from explorer.graph import InputError
from explorer.graph.progress import Progress, silent
from explorer.live.job import Job
from explorer.live.measure import no_step_error
from explorer.live.paused_job import CannotPauseError, time_in_turns
from explorer.live.running import FLAGS_VARIABLE
from explorer.live.timed_run import JIT_LEVEL, Sampling, TimedRun
from explorer.live.value_check import ValueCheck
from explorer.readers.profiles.profile import read_profile
from explorer.readers.stored.tunings import (
    FUSION_OFF_SETTING,
    OWN_SETTING,
    JobRun,
    Setting,
    Stage,
    TuningRecord,
)

_STEP_SECONDS = 1.5
"""How long the steps of a run are timed when it is alone. Starting a job takes several times as long."""
_TURNS = {"screening": 12, "race": 20, "confirmation": 20}
_SHARE_OF_REST = {"screening": 0.1, "race": 0.1, "confirmation": 0.7}
"""How much of the remaining budget the turns of one group may take."""
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 3, 30
"""A run counts as hung after this multiple of the longest run that had to compile, plus these seconds."""
_ACTIVITIES = {
    "first run": "Trying",
    "screening": "Comparing",
    "race": "Timing again",
    "confirmation": "Confirming",
}


class JobClock:
    """On CPU a job is paused after its first steps, and woken whenever its setting is timed again.

    That saves its start, and settings that take short turns all meet the same noise. At the first sign that
    a job does not bear this, the clock goes over to whole runs, one at a time. Other devices always get
    those, since a job may claim all of a device's memory.
    """

    def __init__(
        self,
        job: Job,
        record: TuningRecord,
        folder: Path,
        budget: Budget,
        progress: Progress,
        *,
        dtype: str,
        device: str | None,
    ) -> None:
        self.profiles: dict[Setting, StepProfile] = {}
        """A profile of each run on CPU that was made before the candidates were chosen."""
        self._job, self._record, self._budget, self._dtype = job, record, budget, dtype
        self._jobs = Jobs(job, device, folder, budget, self._patience, progress)
        self._check: ValueCheck | None = None
        ran_alone = any(run.stage != "first run" and run.group is None for run in record.runs)
        self._keeps_jobs, self._has_run_beside_another = record.device == "CPU" and not ran_alone, False

    @property
    def seconds_left(self) -> float:
        return self._budget.seconds_left

    def close(self) -> None:
        self._jobs.close()

    def run(self, setting: Setting, stage: Stage, *, is_cold: bool) -> JobRun:
        jobs, record = self._jobs, self._record
        if setting == OWN_SETTING or not self._keeps_jobs:
            jobs.close()  # a failure of the script's own setting ends the tuning, so it always runs alone
        number = sum(run.group is None for run in record.runs) + 1
        jobs.activity = f"Run {number}. {_ACTIVITIES[stage]}: {setting_words(setting, record)}"
        has_company, profiles = bool(jobs.paused), record.device == "CPU" and len(record.candidates) == 1
        seconds = WARM_UP_SECONDS if has_company and self._has_run_beside_another else _STEP_SECONDS
        run = jobs.first_steps(started := jobs.start(setting, seconds, is_cold=is_cold, profiles=profiles))
        if run.failure and has_company and not self._has_run_beside_another:
            self._keeps_jobs = False  # the job may need a port or a lock for itself
            return self.run(setting, stage, is_cold=is_cold)
        if run.failure:
            return JobRun(setting, stage, run.total_seconds, failure=run.failure)
        if not run.step_seconds:
            raise no_step_error(self._job)
        self._has_run_beside_another |= has_company
        self._keeps_jobs &= jobs.can_keep(started.job)
        if profiles and started.job.is_paused:
            self._note_profile(setting, started.job.spell(jobs.tick))
        values = self._value_check(setting, run).compare(run) if stage == "first run" else None
        return JobRun(
            setting,
            stage,
            run.total_seconds,
            run.step_seconds,
            None if started.kernels_before else run.compile_seconds,
            values_agree=values.agree if values else None,
            values_note=values.text if values and not values.agree else None,
            overruled=tuple(
                name for name in (FLAGS_VARIABLE, JIT_LEVEL, *setting.environment) if name in run.overruled
            ),
        )

    def side_by_side(self, settings: Sequence[Setting], stage: Stage, *, is_cold: bool) -> list[JobRun]:
        if not self._keeps_jobs:
            return []
        jobs, began = self._jobs, time.monotonic()
        jobs.activity = f"{_ACTIVITIES[stage]}: {len(settings)} runs side by side"
        if stage == "confirmation":
            jobs.close()
        try:
            paused = jobs.paused_for(settings, is_first_cold=is_cold)
            steps = time_in_turns(
                paused,
                _TURNS[stage],
                _SHARE_OF_REST[stage] * self.seconds_left,
                restart=lambda place: jobs.new_paused([settings[place]])[0],
                on_tick=lambda _: jobs.tick(time.monotonic() - began),
            )
        except CannotPauseError:
            self._keeps_jobs = False
            return []
        share, compiled = (time.monotonic() - began) / len(settings), paused[0].first.compile_seconds
        return [
            JobRun(setting, stage, share, step, compiled if is_cold and not place else None)
            for place, (setting, step) in enumerate(zip(settings, steps, strict=True))
        ]

    def _note_profile(self, setting: Setting, run: TimedRun) -> None:
        if run.profiled and (tables := sorted(run.profiled.folder.glob("cpu_op_detail_info_*.csv"))):
            with suppress(InputError):  # without a profile, counts rank the candidates
                self.profiles[setting] = StepProfile(read_profile(tables, silent), run.profiled.seconds)

    def _value_check(self, setting: Setting, run: TimedRun) -> ValueCheck:
        """The reference is fusion off, or the script's own setting if the job does not run without fusion."""
        if not self._check:
            off = trials_of(self._record).get(FUSION_OFF_SETTING)
            has_off = setting == FUSION_OFF_SETTING or (off and not off.failure)
            reference = FUSION_OFF_SETTING if has_off else OWN_SETTING

            def run_again(sampling: Sampling) -> TimedRun:
                if not (self._keeps_jobs and self._has_run_beside_another):
                    self._jobs.close()
                self._jobs.activity = f"Recording values: {setting_words(reference, self._record)}"
                return self._jobs.first_steps(self._jobs.start(reference, 0, sampling))

            first = run if setting == reference else run_again(Sampling())
            self._check = ValueCheck(first, self._dtype, run_again)
        return self._check

    def _patience(self, setting: Setting) -> float | None:
        """Returns the time limit of a run. Only the budget limits the script's own setting."""
        runs = [run for run in self._record.runs if not run.failure]
        if setting == OWN_SETTING or not any(run.setting == OWN_SETTING for run in runs):
            return None
        if not self._record.own_flags and len(self._record.runs) == 1:  # no kernel has been compiled yet
            return self.seconds_left / 2
        return _PATIENCE_FACTOR * max(run.total_seconds for run in runs) + _PATIENCE_SECONDS

"""Makes the real runs of a race: times each within the budget, and checks the values of each new setting."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from explorer.analysis.tune.race import OutOfTimeError
from explorer.analysis.tune.trials import setting_words, trials_of
from explorer.graph.progress import Progress
from explorer.live.job import Job
from explorer.live.measure import no_step_error
from explorer.live.running import FLAGS_VARIABLE
from explorer.live.timed_run import JIT_LEVEL, Sampling, TimedRun, time_job
from explorer.live.value_check import ValueCheck
from explorer.readers.stored.tunings import (
    FUSION_OFF_SETTING,
    OWN_SETTING,
    JobRun,
    Setting,
    Stage,
    TuningRecord,
)

_STEP_SECONDS = 1.5
"""How long each run's steps are timed. Starting a job takes several times as long."""
_PATIENCE_FACTOR, _PATIENCE_SECONDS = 3, 30
"""A run counts as hung after this multiple of the longest run that had to compile, plus these seconds."""
_ACTIVITIES = {"first run": "Trying", "race": "Timing again", "confirmation": "Confirming"}


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def reporting(self, progress: Progress) -> Progress:
        """Returns a callback that reports each activity with the share of the budget that is spent."""
        return lambda activity, _: progress(activity, min(1 - self.seconds_left / self.seconds, 1))


class JobClock:
    """All runs share one kernel cache in `folder`, so a kernel that two settings have is compiled once."""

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
        self._job, self._record, self._folder, self._budget = job, record, folder, budget
        self._progress, self._dtype, self._device = progress, dtype, device
        self._check: ValueCheck | None = None

    @property
    def seconds_left(self) -> float:
        return self._budget.seconds_left

    def run(self, setting: Setting, stage: Stage, *, is_cold: bool) -> JobRun:
        folder = Path(tempfile.mkdtemp(dir=self._folder)) if is_cold else self._folder
        is_cold = not _kernel_files(folder)
        activity = f"Run {len(self._record.runs) + 1}. {_ACTIVITIES[stage]}"
        run = self._time(setting, folder, activity, _STEP_SECONDS, Sampling())  # seeded, so all do equal work
        if run.failure:
            return JobRun(setting, stage, run.total_seconds, failure=run.failure)
        if not run.step_seconds:
            raise no_step_error(self._job)
        values = self._value_check(setting, run).compare(run) if stage == "first run" else None
        return JobRun(
            setting,
            stage,
            run.total_seconds,
            run.step_seconds,
            run.compile_seconds if is_cold else None,
            values_agree=values.agree if values else None,
            values_note=values.text if values and not values.agree else None,
            overruled=tuple(
                name for name in (FLAGS_VARIABLE, JIT_LEVEL, *setting.environment) if name in run.overruled
            ),
        )

    def _value_check(self, setting: Setting, run: TimedRun) -> ValueCheck:
        """The reference is fusion off, or the script's own setting if the job does not run without fusion."""
        if not self._check:
            off = trials_of(self._record).get(FUSION_OFF_SETTING)
            has_off = setting == FUSION_OFF_SETTING or (off and not off.failure)
            reference = FUSION_OFF_SETTING if has_off else OWN_SETTING

            def run_again(sampling: Sampling) -> TimedRun:
                return self._time(reference, self._folder, "Recording values", 0, sampling)

            first = run if setting == reference else run_again(Sampling())
            self._check = ValueCheck(first, self._dtype, run_again)
        return self._check

    def _time(
        self, setting: Setting, folder: Path, activity: str, seconds: float, values: Sampling
    ) -> TimedRun:
        left, patience, before = self.seconds_left, self._patience(setting), _kernel_files(folder)
        if left <= 0:
            raise OutOfTimeError
        activity = f"{activity}: {setting_words(setting, self._record)}"
        run = time_job(
            self._job,
            folder,
            flags=setting.flags,
            variables=setting.environment,
            device=self._device,
            seconds=seconds,
            values=values,
            timeout=min(left, patience or left),
            on_tick=lambda elapsed: self._progress(f"{activity} ({elapsed:.0f} s)", None),
        )
        if run.failure and self.seconds_left <= 0:
            raise OutOfTimeError
        for file in _kernel_files(folder) - before if run.failure else ():
            file.unlink()  # it may be half written, and other settings would use it
        return run

    def _patience(self, setting: Setting) -> float | None:
        """Returns the time limit of a run. Only the budget limits the script's own setting."""
        runs = [run for run in self._record.runs if not run.failure]
        if setting == OWN_SETTING or not any(run.setting == OWN_SETTING for run in runs):
            return None
        if not self._record.own_flags and len(self._record.runs) == 1:  # no kernel has been compiled yet
            return self.seconds_left / 2
        return _PATIENCE_FACTOR * max(run.total_seconds for run in runs) + _PATIENCE_SECONDS


def _kernel_files(folder: Path) -> set[Path]:
    """Returns the files in the kernel cache, or none if it holds no fused kernel."""
    files = {file for file in (folder / "kernels").rglob("*") if file.is_file()}
    return files if any(file.name.startswith("Fused_") for file in files) else set()

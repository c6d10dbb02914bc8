"""The job's processes during a tuning: starts each within the budget, and keeps those that can be paused."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from explorer.analysis.tune.race import OutOfTimeError
from explorer.graph.progress import Progress
from explorer.live.akg import cores
from explorer.live.job import Job
from explorer.live.paused_job import CannotPauseError, PausedJob
from explorer.live.timed_run import Sampling, TimedRun, time_job
from explorer.readers.stored.tunings import Setting

WARM_UP_SECONDS = 0.3
"""How long a job runs before it is paused, if it is going to be timed side by side with others."""
_MOST_PAUSED = 16
"""Jobs are only kept if the memory would hold so many. A tuning keeps up to fourteen."""
_SEEDED = Sampling()
"""Every run is seeded, so that all do equal work."""


class Budget:
    def __init__(self, seconds: float) -> None:
        self.seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def reporting(self, progress: Progress) -> Progress:
        """Returns a callback that reports each activity with the share of the budget that is spent."""
        return lambda activity, _: progress(activity, min(1 - self.seconds_left / self.seconds, 1))


class Started(NamedTuple):
    setting: Setting
    job: PausedJob
    folder: Path
    kernels_before: set[Path]
    """The files that its kernel cache held when it started."""


class Jobs:
    """All share one kernel cache in `folder`, so a kernel that two settings have is compiled once.

    `patience` gives the time limit of a setting's run, or None if only the budget limits it.
    """

    def __init__(
        self,
        job: Job,
        device: str | None,
        folder: Path,
        budget: Budget,
        patience: Callable[[Setting], float | None],
        progress: Progress,
    ) -> None:
        self._job, self._device, self._folder = job, device, folder
        self._budget, self._patience, self._progress = budget, patience, progress
        self._started: list[Started] = []
        self._cached_flags: set[str | None] = set()
        self.activity = ""
        """What the progress bar says while a job is awaited."""

    @property
    def paused(self) -> list[Started]:
        return [each for each in self._started if each.job.is_paused]

    def close(self) -> None:
        """Ends all the jobs that are paused or running."""
        jobs, self._started = [each.job for each in self._started], []
        PausedJob.close_all(jobs)

    def tick(self, elapsed: float) -> None:
        if self._budget.seconds_left <= 0:
            raise OutOfTimeError
        self._progress(f"{self.activity} ({elapsed:.0f} s)", None)

    def start(
        self,
        setting: Setting,
        seconds: float,
        values: Sampling = _SEEDED,
        *,
        is_cold: bool = False,
        profiles: bool = False,
    ) -> Started:
        """Starts a job that times its steps for `seconds`. A cold job gets an empty kernel cache."""
        left, patience = self._budget.seconds_left, self._patience(setting)
        if left <= 0:
            raise OutOfTimeError
        folder = Path(tempfile.mkdtemp(dir=self._folder)) if is_cold else self._folder
        run = partial(
            time_job,
            self._job,
            folder,
            flags=setting.flags,
            variables=setting.environment,
            device=self._device,
            seconds=seconds,
            values=values,
            timeout=min(left, patience or left),
        )
        before = _kernel_files(folder)
        self._started.append(Started(setting, PausedJob(run, profiles=profiles), folder, before))
        return self._started[-1]

    def first_steps(self, started: Started) -> TimedRun:
        """Waits until the job has paused, ended or failed."""
        run = started.job.await_first(self.tick)
        if run.failure and self._budget.seconds_left <= 0:
            raise OutOfTimeError
        for file in _kernel_files(started.folder) - started.kernels_before if run.failure else ():
            file.unlink()  # it may be half written, and other settings would use it
        if started.folder == self._folder and not run.failure:
            self._cached_flags.add(started.setting.flags)
        return run

    def can_keep(self, job: PausedJob) -> bool:
        return job.is_paused and job.fits_into_memory(_MOST_PAUSED - len(self.paused))

    def paused_for(self, settings: Sequence[Setting], *, is_first_cold: bool) -> list[PausedJob]:
        """Returns a paused job for each entry, and starts those that are missing."""
        kept = {each.setting: each.job for each in self.paused}
        jobs = {place: kept.pop(setting) for place, setting in enumerate(settings) if setting in kept}
        missing = [place for place in range(len(settings)) if place not in jobs]
        while missing:
            is_cold = is_first_cold and not missing[0]
            # Two jobs that compile at once could write the same kernel's files.
            cached = [place for place in missing if settings[place].flags in self._cached_flags]
            places = missing[:1] if is_cold or not cached else cached[: cores()]
            jobs |= zip(places, self.new_paused([settings[n] for n in places], is_cold=is_cold), strict=True)
            missing = [place for place in missing if place not in jobs]
        return [jobs[place] for place in range(len(settings))]

    def new_paused(self, settings: Sequence[Setting], *, is_cold: bool = False) -> list[PausedJob]:
        """Starts these jobs together, and waits until all have paused."""
        starting = [self.start(setting, WARM_UP_SECONDS, is_cold=is_cold) for setting in settings]
        for each in starting:
            self.first_steps(each)
            if not self.can_keep(each.job):
                raise CannotPauseError
        return [each.job for each in starting]


def _kernel_files(folder: Path) -> set[Path]:
    """Returns the files in the kernel cache, or none if it holds no fused kernel."""
    files = {file for file in (folder / "kernels").rglob("*") if file.is_file()}
    return files if any(file.name.startswith("Fused_") for file in files) else set()

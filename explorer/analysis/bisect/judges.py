"""The two ways to judge a real run under some flags: by its values, or by the user's own command."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from explorer.graph import ExplorerError, Help
from explorer.graph.progress import Progress
from explorer.live.job import Job
from explorer.live.process import OnTick
from explorer.live.running import run_job
from explorer.live.timed_run import Sampling, TimedRun, time_job
from explorer.live.value_check import ValueCheck
from explorer.live.values import Comparison

FUSION_OFF = "--opt_level=0"
_CANNOT_JUDGE = 125
"""The exit status with which a check says that it cannot judge a run, as under `git bisect run`."""
_FIND_CHANCE = Help(
    "The seeds of Python, NumPy and MindSpore are fixed. Look for another source of chance, such as the "
    "clock, another library, or the order of parallel data loaders."
)
_USE_A_CHECK = Help("To judge each run yourself, give --check a command that exits with 0 if all is well.")


@dataclass(frozen=True)
class Verdict:
    flags: str
    failure: str | None = None
    """How the job or the check failed."""
    comparison: Comparison = field(default_factory=Comparison)

    @property
    def works(self) -> bool:
        return not self.failure and bool(self.comparison.agree)

    @property
    def text(self) -> str:
        return self.failure or (self.comparison.text if self.comparison.tensors else "The check passes.")


class Judge(ABC):
    """Makes and counts the real runs. All share one folder, so each kernel is compiled only once."""

    def __init__(self, job: Job, folder: Path, timeout: float, progress: Progress) -> None:
        self.runs = 1  # the capture
        self.verdicts: dict[str, Verdict] = {}
        self._job, self._folder, self._timeout, self._progress = job, folder, timeout, progress

    def verdict(self, flags: str, purpose: str) -> Verdict:
        if flags not in self.verdicts:
            self.verdicts[flags] = self._judge(flags, purpose)
        return self.verdicts[flags]

    def next_run(self, purpose: str) -> OnTick:
        self.runs += 1
        activity = f"Run {self.runs}: {purpose}"
        return lambda seconds: self._progress(f"{activity} ({seconds:.0f} s)", None)

    @abstractmethod
    def start(self) -> None:
        """Runs with fusion off, and raises an error if that gives nothing to compare with."""

    @abstractmethod
    def _judge(self, flags: str, purpose: str) -> Verdict: ...

    def _fails_without_fusion(self, failure: str) -> ExplorerError:
        headline = f"{self._job.name} also fails with fusion off, so fusion is not to blame."
        return ExplorerError(headline, code="job-failed", notes=[failure])


class ByValues(Judge):
    def __init__(
        self, job: Job, folder: Path, timeout: float, progress: Progress, dtype: str, steps: int
    ) -> None:
        super().__init__(job, folder, timeout, progress)
        self._dtype, self._sampling = dtype, Sampling(steps)

    def start(self) -> None:
        reference = self._run(FUSION_OFF, "recording the values with fusion off", self._sampling)
        if reference.failure:
            raise self._fails_without_fusion(reference.failure)
        if not reference.values:
            headline = f"{self._job.name} compiles its step, but never runs it, so there are no values."
            raise ExplorerError(headline, code="cannot-compare", help=[_USE_A_CHECK])
        self._check = ValueCheck(
            reference, self._dtype, lambda sampling: self._run(FUSION_OFF, "measuring the noise", sampling)
        )

    def _judge(self, flags: str, purpose: str) -> Verdict:
        run = self._run(flags, purpose, self._sampling)
        comparison = self._check.compare(run)
        if run.failure and not comparison.differences:
            return Verdict(flags, run.failure)
        if comparison.obstacle:
            raise ExplorerError(comparison.obstacle, code="cannot-compare", help=[_FIND_CHANCE, _USE_A_CHECK])
        return Verdict(flags, comparison=comparison)

    def _run(self, flags: str, purpose: str, sampling: Sampling) -> TimedRun:
        return time_job(
            self._job,
            self._folder,
            flags=flags,
            seconds=0,
            values=sampling,
            timeout=self._timeout,
            on_tick=self.next_run(purpose),
        )


class ByCheck(Judge):
    """Its job is the user's check. A run that overruns the time limit has failed, which covers a hang."""

    def start(self) -> None:
        if failure := self.verdict(FUSION_OFF, "running the check with fusion off").failure:
            raise self._fails_without_fusion(failure)

    def _judge(self, flags: str, purpose: str) -> Verdict:
        cache = {"MS_COMPILER_CACHE_PATH": str(self._folder / "kernels"), "MS_COMPILER_CACHE_ENABLE": "0"}
        on_tick = self.next_run(purpose)
        ending = run_job(
            self._job, self._folder, on_tick=on_tick, flags=flags, variables=cache, timeout=self._timeout
        )
        if ending.exit.status == _CANNOT_JUDGE:
            headline = f'The check exited with status {_CANNOT_JUDGE}: it cannot judge the flags "{flags}".'
            raise ExplorerError(headline, code="cannot-compare")
        return Verdict(flags, None if ending.exit.status == 0 else str(ending.failure))

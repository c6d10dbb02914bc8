"""What `tune` has planned and timed for one job, and how to read that back from JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

import msgspec

from explorer.readers.stored.measurements import Count, Seconds, read_document

Threads = Literal["OMP_WAIT_POLICY=passive", "OMP_NUM_THREADS=1"]
"""A file can name only these variables, since a job is run with whichever it names."""
THREADS: tuple[Threads, ...] = get_args(Threads)

Stage = Literal["first run", "screening", "race", "confirmation"]
Positive = Annotated[float, msgspec.Meta(gt=1e-30, lt=1e30)]
_LARGE_GAIN = 1.3


@dataclass(frozen=True)
class Setting:
    """One way to run the job."""

    flags: str | None
    """The whole flag string. None leaves the flags to the script."""
    threads: Threads | None = None

    @property
    def environment(self) -> dict[str, str]:
        name, _, value = (self.threads or "").partition("=")
        return {name: value} if name else {}


OWN_SETTING, FUSION_OFF_SETTING = Setting(None), Setting("--opt_level=0")


@dataclass(frozen=True)
class Candidate:
    """Flags that are worth timing, with the counts that the explorer predicts for them."""

    flags: str
    words: str
    """What the flags change, such as "expand Softmax"."""
    launches: Count
    bytes: Count


@dataclass(frozen=True)
class JobRun:
    """One timing of the job under one setting. None stands for what was not measured."""

    setting: Setting
    stage: Stage
    total_seconds: Seconds
    step_seconds: Positive | None = None
    compile_seconds: Seconds | None = None
    """It is known only for a run that started with an empty kernel cache."""
    failure: str | None = None
    values_agree: bool | None = None
    """Whether the outputs and the updated parameters were those of fusion off, within rounding."""
    values_note: str | None = None
    """How the values differed, or why they could not be compared."""
    overruled: tuple[str, ...] = ()
    """The variables of the setting that the job sets itself, so that exporting them would not be enough."""
    challenger: Setting | None = None
    """In a confirmation, the setting that is being compared with the script's own."""
    group: Count | None = None
    """Runs with one number were timed side by side, in short turns. A run without one was alone."""


@dataclass(frozen=True)
class Speedup:
    """The script's own step time over that of another setting, with its confidence interval."""

    median: Positive
    low: Positive
    high: Positive

    @property
    def interval(self) -> str:
        """The two ends, to follow the word "between"."""
        return f"{self.low:.2f} and {self.high:.2f}"


@dataclass(frozen=True)
class Comparison:
    """The result of timing a setting against the script's own, in turns that did not choose it."""

    setting: Setting
    speedup: Speedup
    turns: Count
    is_faster: bool


@dataclass
class TuningRecord:
    """A record without runs is a plan for the machine that has the device."""

    job: str
    """The job's name, for messages. The command is not stored."""
    identity: str
    """A digest of the job, its graph and the machine. Runs of different identities are never mixed."""
    device: Literal["CPU", "GPU", "Ascend"]
    own_flags: str | None
    """The flags that the script runs with, as they would be pasted. None if it runs with fusion off."""
    candidates: Annotated[list[Candidate], msgspec.Meta(min_length=1)]
    """The first is the script's own flags, or default fusion if it has none. The most promising follow.

    Unless this is a plan, they are only chosen once the first runs have given kernel times.
    """
    searched: Count
    """The number of settings from which the candidates were chosen."""
    reach: str
    """A sentence on how much of the step fusion can affect."""
    notes: list[str] = field(default_factory=list)
    runs: list[JobRun] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    ending: Literal["planned", "stopped", "out of time", "finished"] = "planned"
    slow_compile: str | None = None
    """A sentence on the kernel that shows the sign of a slow compile under the script's own flags."""

    def __post_init__(self) -> None:
        """A file that was cut or edited may have results without the runs behind them."""
        timed = {(run.setting, run.challenger) for run in self.runs if run.step_seconds}
        needed: set[tuple[Setting, Setting | None]] = {
            (side, each.setting) for each in self.comparisons for side in (each.setting, OWN_SETTING)
        }
        if self.comparisons or self.ending == "finished":
            needed.add((OWN_SETTING, None))
        if needed - timed or any(each.is_faster and each.speedup.median <= 1 for each in self.comparisons):
            raise ValueError("its result does not follow from its runs")

    def reminders(self, setting: Setting) -> list[str]:
        """Says what else the user has to do before this setting takes effect."""
        names = sorted({name for run in self.runs if run.setting == setting for name in run.overruled})
        own = (
            f"{self.job} asks for jit_level O2, but this setting was timed at O1. Change the level there."
            if name == "jit_level"
            else f"{self.job} sets {name} itself, which overrules an export. Change it there."
            for name in names
        )
        return [*own, *self.notes]

    @property
    def noise_warning(self) -> str | None:
        """A sentence for a tuning that found nothing, if its runs scattered enough to hide a large gain."""
        hidden = max((each.speedup.high for each in self.comparisons[-1:]), default=1)
        if self.winner or hidden < _LARGE_GAIN:
            return None
        return (
            f"The runs scattered so widely that a setting could be {hidden:.1f} times as fast unnoticed. "
            "Tune again with --fresh when nothing else runs on the machine."
        )

    @property
    def winner(self) -> Comparison | None:
        """The setting that was last confirmed to be faster than the script's own."""
        return next((each for each in reversed(self.comparisons) if each.is_faster), None)


@dataclass
class _Document:
    record: TuningRecord


def read_tuning(content: str | bytes, file: str) -> TuningRecord:
    """Reads the file of `tune --trials`, or what `tune --json` printed. `file` is only used in messages."""
    return read_document(content, _Document, "tune", file).record

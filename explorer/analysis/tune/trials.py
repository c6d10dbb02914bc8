"""Groups a record's runs by their setting."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any

from explorer.analysis.search.levelling import levelled
from explorer.readers.stored.tunings import (
    FUSION_OFF_SETTING,
    OWN_SETTING,
    Candidate,
    JobRun,
    Setting,
    TuningRecord,
)


@dataclass(frozen=True)
class TimedTrial:
    """All the runs of one setting."""

    setting: Setting
    runs: tuple[JobRun, ...]
    """Their step times have been made comparable by `levelled`."""
    record: TuningRecord

    @property
    def flags(self) -> str:
        """The whole flag string, also where the script sets it."""
        return self.setting.flags or self.record.own_flags or "--opt_level=0"

    @property
    def environment(self) -> dict[str, str]:
        return self.setting.environment

    @property
    def words(self) -> str:
        return setting_words(self.setting, self.record)

    @property
    def candidate(self) -> Candidate | None:
        return next((each for each in self.record.candidates if each.flags == self.flags), None)

    @property
    def steps(self) -> list[float]:
        return [run.step_seconds for run in self.runs if run.step_seconds]

    @property
    def step_seconds(self) -> float | None:
        return statistics.median(self.steps) if self.steps else None

    @property
    def compile_seconds(self) -> float | None:
        """The compile time from an empty kernel cache. The thread setting has no part in it."""
        alike = (
            run for run in self.record.runs if (run.setting.flags or self.record.own_flags) == self.flags
        )
        return next((run.compile_seconds for run in (*alike, *self.runs) if run.compile_seconds), None)

    @property
    def values_agree(self) -> bool | None:
        return self.runs[0].values_agree

    @property
    def failure(self) -> str | None:
        return next((run.failure for run in self.runs if run.failure), None)

    @property
    def is_thrown_out(self) -> bool:
        return bool(self.failure) or self.values_agree is False or self.is_unchecked

    @property
    def is_unchecked(self) -> bool:
        """Whether it has kernels that the script does not use already, and their values were not compared."""
        is_known = self.flags in (self.record.own_flags, FUSION_OFF_SETTING.flags)
        return not is_known and not self.failure and self.values_agree is None

    def to_json(self) -> dict[str, Any]:
        return {
            "flags": self.flags,
            "environment": self.environment,
            "words": self.words,
            "is_own": self.setting == OWN_SETTING,
            "step_seconds": self.step_seconds,
            "steps": self.steps,
            "compile_seconds": self.compile_seconds,
            "launches": self.candidate.launches if self.candidate else None,
            "values_agree": self.values_agree,
            "values_note": self.runs[0].values_note,
            "failure": self.failure,
        }


def trials_of(record: TuningRecord) -> dict[Setting, TimedTrial]:
    """Returns the trials in the order in which they were first run."""
    runs: dict[Setting, list[JobRun]] = {}
    for run in levelled(record.runs):
        runs.setdefault(run.setting, []).append(run)
    return {setting: TimedTrial(setting, tuple(each), record) for setting, each in runs.items()}


def setting_words(setting: Setting, record: TuningRecord) -> str:
    """Names a setting in a table or a sentence, such as "expand Softmax, with OMP_NUM_THREADS=1"."""
    if setting == OWN_SETTING:
        return "the script's own setting"
    if setting.flags == FUSION_OFF_SETTING.flags:
        words = "fusion off"
    elif setting.flags == record.candidates[0].flags:
        words = "the script's own flags" if record.own_flags else "default fusion"
    else:
        words = next((each.words for each in record.candidates if each.flags == setting.flags), "other flags")
    return f"{words}, with {setting.threads}" if setting.threads else words

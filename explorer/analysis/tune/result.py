"""The result of `tune`, and how it shows itself as text, HTML and JSON."""

from __future__ import annotations

import math
import shlex
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.search.paste import ADD_SCRIPT, lines_of_setting
from explorer.analysis.tune.race import LEAST_GAIN
from explorer.analysis.tune.speedup import FEWEST_TURNS
from explorer.analysis.tune.trials import TimedTrial, trials_of
from explorer.fusion.reason import counted
from explorer.graph import Help, InputError, Message
from explorer.graph.errors import user_path
from explorer.readers.stored.measurements import seconds_text
from explorer.readers.stored.tunings import (
    FUSION_OFF_SETTING,
    OWN_SETTING,
    Comparison,
    Setting,
    Speedup,
    TuningRecord,
    read_tuning,
)
from explorer.readers.text import AnyPath

_GO_ON = Help("Run the same command again, perhaps with a larger --budget. It goes on from these runs.")
_LOWER_THE_LIMIT = Help(
    "Capture the job, and ask `fusion-explorer sweep` for a size limit that avoids such kernels. "
    "Set that limit, and tune from there."
)


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """Which setting makes a job's step faster and by how much, or that none of those tried does."""

    record: TuningRecord
    file: Path | None = None
    """Where the plan or the runs were written."""
    reused_runs: int = 0
    """How many of the runs were saved ones, from an earlier tuning."""

    @property
    def flags(self) -> str | None:
        """The whole flag string to use, or None if no setting has been confirmed to be faster."""
        return self.winner.flags if self.winner else None

    @property
    def environment(self) -> dict[str, str]:
        """The other variables to set along with the flags."""
        return self.winner.environment if self.winner else {}

    @property
    def speedup(self) -> Speedup | None:
        """The script's own step time over the tuned one: its `median`, and the interval `low` to `high`."""
        return self.record.winner.speedup if self.record.winner else None

    @property
    def trials(self) -> list[TimedTrial]:
        """Each setting that was run, with its `flags`, `step_seconds`, `values_agree` and `failure`."""
        return list(self._trials.values())

    @property
    def extra_compile_seconds(self) -> float | None:
        """How much longer the tuned setting compiles from an empty kernel cache. It may be negative."""
        if not self.winner:
            return None
        own, tuned = self._trials[OWN_SETTING].compile_seconds, self.winner.compile_seconds
        return tuned - own if own and tuned else None

    @property
    def steps_to_pay(self) -> int | None:
        """The number of steps after which the faster step has made up for the longer compile."""
        if not self.record.winner or (extra := self.extra_compile_seconds) is None:
            return None
        own, tuned = self._confirmed_steps(self.record.winner)
        return max(math.ceil(extra / (own - tuned)), 0)

    @property
    def best_so_far(self) -> TimedTrial | None:
        """The setting that was ahead of the script's own when an unfinished tuning ended."""
        own = self._trials.get(OWN_SETTING)
        if self.record.ending == "finished" or self.winner or not own or not own.step_seconds:
            return None
        best = self._fastest_usable
        return best if best and (best.step_seconds or math.inf) * LEAST_GAIN < own.step_seconds else None

    @property
    def message(self) -> Message:
        """The answer, with the lines to paste."""
        if self.record.ending == "planned":
            return self._plan()
        if self.winner and self.record.winner:
            return self._faster(self.winner, self.record.winner)
        return self._nothing_faster() if self.record.ending == "finished" else self._unfinished()

    @property
    def messages(self) -> list[Message]:
        """A warning for each setting that failed or gave other values, and then the answer."""
        headline = f"This goes on from {counted(self.reused_runs, 'timing')} that an earlier tuning saved"
        reuse = Message("note", "saved-runs", headline, help=(Help("Add --fresh to time everything again."),))
        return [*self._warnings(), *[reuse] * bool(self.reused_runs), self.message]

    @property
    def rows(self) -> list[dict[str, object]]:
        """The table of the trials, or that of a plan's candidates."""
        if self.record.ending == "planned":
            return [{"flags": each.flags, "launches": each.launches} for each in self.record.candidates]
        return [
            {
                "setting": trial.words,
                "launches": trial.candidate.launches if trial.candidate else None,
                "timings": len(trial.steps),
                "step": seconds_text(trial.step_seconds),
                "values": {True: "agree", False: "differ", None: "not compared"}[trial.values_agree],
                "outcome": self.outcome(trial),
            }
            for trial in self.ranked
        ]

    @property
    def ranked(self) -> list[TimedTrial]:
        """The trials with the winner first, and the others by their step time."""
        return sorted(self.trials, key=lambda each: (each is not self.winner, each.step_seconds or math.inf))

    def outcome(self, trial: TimedTrial) -> str:
        if trial is self.winner:
            return "confirmed faster"
        if trial.setting == OWN_SETTING or not trial.is_thrown_out:
            return ""
        return "failed" if trial.failure else "thrown out"

    def to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "flags": self.flags,
            "environment": self.environment,
            "speedup": asdict(self.speedup) if self.speedup else None,
            "extra_compile_seconds": self.extra_compile_seconds,
            "steps_to_pay": self.steps_to_pay,
            "ending": self.record.ending,
            "best_so_far": self.best_so_far.to_json() if self.best_so_far else None,
            "trials": [trial.to_json() for trial in self.trials],
            "messages": [message.to_json() for message in self.messages],
            "file": str(self.file) if self.file else None,
            "record": msgspec.to_builtins(self.record),
        }

    def __repr__(self) -> str:
        return "\n".join(map(str, self.messages))

    def _repr_html_(self) -> str:
        return "".join(message._repr_html_() for message in self.messages)

    @cached_property
    def _trials(self) -> dict[Setting, TimedTrial]:
        return trials_of(self.record)

    @property
    def winner(self) -> TimedTrial | None:
        return self._trials[self.record.winner.setting] if self.record.winner else None

    @property
    def _fastest_usable(self) -> TimedTrial | None:
        return next(
            (each for each in self.ranked if each.setting != OWN_SETTING and not each.is_thrown_out), None
        )

    def _confirmed_steps(self, comparison: Comparison) -> tuple[float, float]:
        """Returns the script's own step time in the confirming turns, and the step time that was gained."""
        runs = (run for run in self._trials[OWN_SETTING].runs if run.challenger == comparison.setting)
        own = statistics.median(run.step_seconds or 0 for run in runs)
        return own, own / comparison.speedup.median

    def _faster(self, winner: TimedTrial, comparison: Comparison) -> Message:
        own, tuned = map(seconds_text, self._confirmed_steps(comparison))
        is_off = winner.setting.flags == FUSION_OFF_SETTING.flags
        change = "Switching fusion off" if is_off else "This setting"
        notes = [
            *[f"The setting is: {winner.words}."] * (winner.setting != FUSION_OFF_SETTING),
            f"The speed-up lies between {comparison.speedup.interval}, with at least 95% confidence. It was "
            f"timed in {comparison.turns} new runs of each setting, which had no part in the choice.",
            *self._compile_note(),
            *["Its first steps compute the same values as they do without fusion, up to rounding."]
            * bool(winner.values_agree and not is_off and not self._is_off_broken),
            *self.record.reminders(winner.setting),
        ]
        return Message(
            "result",
            "tuned",
            f"{change} makes the step of {self.record.job} {comparison.speedup.median:.2f} times as fast: "
            f"{own} → {tuned}",
            notes=tuple(notes),
            help=(Help("To use it, set this before you start the job:", lines_of_setting(winner.setting)),),
        )

    def _compile_note(self) -> Iterator[str]:
        extra, steps = self.extra_compile_seconds, self.steps_to_pay
        if extra is None or steps is None:
            return
        own = self._trials[OWN_SETTING].compile_seconds or 0
        change = f"The compile takes {seconds_text(own + extra)} instead of {seconds_text(own)}"
        paid = f"has paid after {counted(steps, 'step')}" if steps else "pays from the first step"
        yield f"{change if extra else 'The compile stays the same'}, so the setting {paid}."

    def _nothing_faster(self) -> Message:
        record, own, off = self.record, self._trials[OWN_SETTING], self._trials.get(FUSION_OFF_SETTING)
        steps = f"The step takes {seconds_text(own.step_seconds)}"
        steps += f", and {seconds_text(off.step_seconds)} with fusion off." if off and off.steps else "."
        closest = [
            f"The closest setting was: {self._trials[each.setting].words}. In {each.turns} new runs of each, "
            f"it was between {each.speedup.interval} times as fast."
            for each in record.comparisons[-1:]
        ]
        tried = (
            f"{counted(len(self.trials) - 1, 'other setting')} ran on the {record.device}, chosen by "
            f"replaying fusion under {counted(record.searched, 'flag string')}."
        )
        untried = len({each.flags for each in record.candidates} - {each.flags for each in self.trials})
        is_cut_short = bool(untried and own.values_agree is not None)
        skipped = [f"The budget left no time for {counted(untried, 'further candidate')}."] * is_cut_short
        return Message(
            "result",
            "nothing-faster",
            f"No setting makes the step of {record.job} faster beyond the noise",
            notes=(steps, *closest, tried, *skipped, record.reach),
            help=(*map(Help, filter(None, [record.noise_warning])), *[_GO_ON] * is_cut_short),
        )

    def _unfinished(self) -> Message:
        cause = "The tuning was stopped" if self.record.ending == "stopped" else "The budget ran out"
        notes = [f"{counted(len(self.record.runs), 'timing')} had finished."]
        steps = [_GO_ON]
        if OWN_SETTING not in self._trials:
            notes.append("The first run under the script's own setting had not finished.")
            if self.record.slow_compile:
                notes.append(self.record.slow_compile)
                steps.insert(0, _LOWER_THE_LIMIT)
        if best := self.best_so_far:
            notes.append(
                f"The best setting so far is: {best.words}. Its step took {seconds_text(best.step_seconds)}, "
                f"against {seconds_text(self._trials[OWN_SETTING].step_seconds)} under the script's own. "
                f"That may be noise, since a confirmation takes at least {FEWEST_TURNS} new runs of each."
            )
            steps.append(Help("To try it all the same, set this:", lines_of_setting(best.setting)))
        headline = f"{cause} before any setting was confirmed to be faster"
        return Message("result", "not-confirmed", headline, notes=tuple(notes), help=tuple(steps))

    def _plan(self) -> Message:
        record, file = self.record, shlex.quote(self.file.name if self.file else "tuning.json")
        return Message(
            "result",
            "tuning-plan",
            f"{record.job} runs on {record.device}, which this machine lacks, so nothing was timed",
            notes=(
                f"The plan in {self.file or file} has {counted(len(record.candidates), 'candidate')}, chosen "
                f"by replaying fusion under {counted(record.searched, 'flag string')}.",
                record.reach,
            ),
            help=(
                Help(
                    f"Copy the plan to the machine that has the device. Run this there, adding {ADD_SCRIPT}:",
                    f"fusion-explorer tune --trials {file}",
                ),
                Help("The file then holds the result. The same command without a script shows it anywhere."),
            ),
        )

    @property
    def _is_off_broken(self) -> bool:
        return FUSION_OFF_SETTING in self._trials and bool(self._trials[FUSION_OFF_SETTING].failure)

    def _ways_to_right_values(self) -> tuple[Help, ...]:
        search = Help("`fusion-explorer bisect` finds the kernel that is wrong.")
        if self.winner or not self._fastest_usable:
            return (search,)
        lines = lines_of_setting(self._fastest_usable.setting)
        return Help("Of the settings that gave the right values, this was the fastest:", lines), search

    def _warnings(self) -> Iterator[Message]:
        own = self._trials.get(OWN_SETTING)
        reference = "the script's own setting" if self._is_off_broken else "fusion off"
        for trial in self.trials:
            note = trial.runs[0].values_note or ""
            if trial.failure:
                yield Message(
                    "warning", "trial-failed", f"A run failed: {trial.words}", notes=(trial.failure,)
                )
            elif trial.values_agree is False and trial is own:
                headline = (
                    f"Under its own setting, {self.record.job} computes other values than with fusion off"
                )
                yield Message(
                    "warning", "trial-differs", headline, notes=(note,), help=self._ways_to_right_values()
                )
            elif trial.values_agree is False and not (own and own.flags == trial.flags):
                headline = f"A setting was thrown out, as its values differ from {reference}: {trial.words}"
                yield Message("warning", "trial-differs", headline, notes=(note,))
        if unchecked := next(
            (each for each in self.trials if each.steps and each.values_agree is None), None
        ):
            yield Message(
                "warning",
                "values-not-compared",
                "The values could not be compared, so settings with other kernels are left out",
                notes=(unchecked.runs[0].values_note or "",),
            )


def open_tuning(path: AnyPath) -> Tuning:
    """Reads a plan or a result from the file of `tune --trials`, or from what `tune --json` printed."""
    file = user_path(path)
    try:
        return Tuning(read_tuning(file.read_bytes(), str(file)), file)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", file) from error

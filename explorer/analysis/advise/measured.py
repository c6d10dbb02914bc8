"""What `tune` has measured for a model on this machine. It leads the advice, since all else is counted."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.advise.finding import Finding
from explorer.analysis.advise.plan import Plan
from explorer.analysis.search.levelling import levelled
from explorer.analysis.search.paste import lines_of_setting
from explorer.fusion.reason import counted
from explorer.graph.message import Help
from explorer.readers.stored.measurements import seconds_text
from explorer.readers.stored.tunings import OWN_SETTING, TuningRecord


def measured_findings(record: TuningRecord | None) -> Iterator[Finding]:
    """Yields the result of a tuning, if it has one."""
    if record and record.winner:
        setting, speedup = record.winner.setting, record.winner.speedup
        yield Finding(
            "tuned",
            f"Measured: a setting makes the step {speedup.median:.2f} times as fast",
            f"`tune` timed {record.job} on this machine. The speed-up lies between {speedup.interval}.",
            "measured",
            help=(
                Help("To use it, set this before you start the job:", lines_of_setting(setting)),
                *map(Help, record.reminders(setting)),
            ),
            is_measured=True,
        )
    elif record and record.ending == "finished":
        others = counted(len({run.setting for run in record.runs}) - 1, "other setting")
        yield Finding(
            "nothing-faster",
            "Measured: no setting was faster than the script's own beyond the noise",
            f"`tune` timed {record.job} on this machine, under its own setting and {others}.",
            "measured",
            help=(Help(record.noise_warning),) if record.noise_warning else (),
            is_measured=True,
        )


def beside_timings(plan: Plan, record: TuningRecord) -> Plan:
    """A plan rests on counts, so it must not contradict what the clock has shown."""
    if plan.proposal:
        return replace(plan, notes=(_timing_note(record, plan.flags), *plan.notes))
    if plan.is_settled and record.winner:
        return replace(plan, text="Use the measured setting in the first finding. Counts suggest no other.")
    return plan


def _timing_note(record: TuningRecord, flags: str) -> str:
    """Says what a tuning has shown about the flags of a plan."""
    if record.winner and record.winner.setting.flags == flags:
        return "These are the flags of the measured setting in the first finding."
    all_runs = levelled(record.runs)
    runs = [run for run in all_runs if run.setting.flags == flags]
    own = [run.step_seconds for run in all_runs if run.setting == OWN_SETTING and run.step_seconds]
    if not runs or not own:
        return "`tune` has timed this job, though not under these very flags. Its result counts for more."
    if any(run.failure or run.values_agree is False for run in runs):
        return "Do not use these flags: when `tune` ran them, the job failed or computed other values."
    runs = [run for run in runs if run.setting == runs[0].setting and run.step_seconds]
    step = seconds_text(statistics.median(run.step_seconds or 0 for run in runs))
    threads = f" with {runs[0].setting.threads}" if runs[0].setting.threads else ""
    return (
        f"`tune` has timed these flags{threads}: a step took {step} in {counted(len(runs), 'run')}, against "
        f"{seconds_text(statistics.median(own))} under the script's own setting."
    )

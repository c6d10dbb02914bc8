"""Makes the step times of a tuning comparable, although the machine changed its speed meanwhile."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from explorer.readers.stored.tunings import JobRun, Setting


def levelled(runs: Sequence[JobRun]) -> list[JobRun]:
    """Scales each group that was timed side by side to the speed that the machine had in the earlier groups.

    Once a setting has been timed in a group, the step of its first run is dropped, as it is far less certain.
    """
    known: dict[Setting, list[float]] = {}
    scaled: list[JobRun] = []
    for group, members in groupby(runs, lambda run: run.group):
        if group is None:
            scaled += members
            continue
        steps = [(run, run.step_seconds) for run in members if run.step_seconds]
        changes = [
            step / statistics.median(known[run.setting]) for run, step in steps if run.setting in known
        ]
        slowdown = statistics.median(changes or [1])
        for run, step in steps:
            scaled.append(replace(run, step_seconds=step / slowdown))
            known.setdefault(run.setting, []).append(step / slowdown)
    return [
        replace(run, step_seconds=None) if run.stage == "first run" and run.setting in known else run
        for run in scaled
    ]

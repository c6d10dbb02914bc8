"""From a job that goes wrong with fusion on to the kernels that are to blame."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from explorer.analysis.bisect.cases import written_parts
from explorer.analysis.bisect.judges import ByCheck, ByValues, Judge
from explorer.analysis.bisect.reproducer import Alone, Reproducer
from explorer.analysis.bisect.result import Bisection, Culprit, by_edit
from explorer.analysis.build import build_faults
from explorer.analysis.search.edits import Edit, exclusions
from explorer.analysis.search.goals.restore import outline, restore
from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent
from explorer.kernels.composite import kernel_identity
from explorer.live.capture import capture
from explorer.live.job import Command, Job
from explorer.live.running import DEFAULT_TIMEOUT, exchange_folder
from explorer.live.timed_run import Sampling
from explorer.live.values import dtype_of

STEPS = Sampling().steps
_MOST_TRIED_ALONE = 8
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*!\n]")


def bisect(
    job: Job,
    *,
    flags: str | None = None,
    check: Command | None = None,
    steps: int = STEPS,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Bisection:
    """Captures the job, compares fusion on with fusion off, and narrows a difference down.

    `flags` replace the job's own. `check` is run in place of the job, and judges by its exit status.
    """
    if not is_whole(steps) or steps < 1:
        raise ExplorerError(f"The number of steps must be a whole number from 1 up, not {steps!r}.")
    checking = None if check is None else _job_of_check(check, job)
    captured = capture(job, flags=flags, timeout=timeout, progress=progress)
    fusion = fuse(captured.model, Settings.for_model(captured.model), progress=progress)
    with exchange_folder() as folder:
        judge: Judge = (
            ByCheck(checking, folder, timeout, progress)
            if checking
            else ByValues(
                replace(job, step=captured.step), folder, timeout, progress, dtype_of(fusion.model), steps
            )
        )

        def works(trial: Trial, left: int) -> bool:
            purpose = f"{counted(left, 'suspect')} left" if left > 1 else "confirming the flags"
            return judge.verdict(flags_to_paste(trial.settings), purpose).works

        judge.start()
        own = judge.verdict(flags_to_paste(fusion.settings), "running with fusion on")
        found, trials = Bisection(fusion, job.name, own), Trials(fusion)
        if not own.works and (edits := restore(trials, works)):
            suspects = [each for edit in edits for each in _suspects(edit, trials)]
            if own.failure or len(suspects) > len(edits):
                suspects = _built_alone(suspects, fusion, job, progress)
            found = replace(found, blamed=tuple(suspects), fix=Proposal.of(trials.own, trials.under(*edits)))
            found = _tried_alone(
                found,
                steps,
                lambda reproducer: reproducer.try_each(
                    job.python, folder, timeout, judge.next_run("trying the kernels alone")
                ),
            )
    return replace(found, runs=judge.runs, trials=tuple(judge.verdicts.values()))


def _job_of_check(check: Command, job: Job) -> Job:
    needs_shell = isinstance(check, str) and _SHELL_SYNTAX.search(check)
    command = ["sh", "-c", str(check)] if needs_shell else check
    return replace(Job.of(command, (), job.chosen_python), name="The check")


def _suspects(edit: Edit, trials: Trials) -> list[Culprit]:
    """Returns each distinct kernel that the edit may have been needed for."""
    kernels = trials.own.fusion.kernels
    changed = [each for each in kernels if any(exclusions(op)[0] == edit for op in each.body.ops)]
    if not changed:  # the edit switches a pass off
        kept = set(map(outline, trials.under(edit).fusion.kernels))
        changed = [each for each in kernels if outline(each) not in kept] or list(kernels)
    distinct: dict[Hashable, list[Kernel]] = {}
    for kernel in changed:
        distinct.setdefault(kernel_identity(kernel), []).append(kernel)
    return [Culprit(edit, tuple(uses)) for uses in distinct.values()]


def _built_alone(suspects: list[Culprit], fusion: Fusion, job: Job, progress: Progress) -> list[Culprit]:
    """Asks the back end which suspects do not build, or differ from a plain evaluation of their ops."""
    try:
        faults = build_faults(fusion, [each.kernel for each in suspects], job.python, progress)
    except ExplorerError:  # a shell script may run another Python than the one that we know of
        return suspects
    return _narrowed([replace(each, build_fault=faults.get(each.kernel)) for each in suspects])


def _tried_alone(found: Bisection, steps: int, run: Callable[[Reproducer], dict[Kernel, Alone]]) -> Bisection:
    """Runs the suspect kernels outside the job, and writes the reproducer from those that go wrong there."""
    in_turns = chain.from_iterable(zip_longest(*by_edit(found.blamed)))
    tried = [each.kernel for each in in_turns if each][:_MOST_TRIED_ALONE]
    parts = written_parts(found.fusion, tried)
    for kernel in (each.kernel for each in found.blamed if each.build_fault and each.kernel in tried):
        if len(kernel.body.ops) > 1:  # its own ops show the fault, which the ops as written may not
            parts[kernel] = kernel.body
    reproducer = Reproducer(parts, found.fusion.settings, steps)
    alone = run(reproducer) if reproducer.parts else {}
    if not found.own.failure:  # then a crash of the reproducer would be another fault than the job's
        alone = {kernel: each for kernel, each in alone.items() if each.difference is not None}
    culprits = _narrowed([replace(each, alone=alone.get(each.kernel)) for each in found.blamed])
    shown = [group[0].kernel for group in by_edit([each for each in culprits if each.is_shown_alone])]
    script = reproducer.script(list(dict.fromkeys(shown))) if shown else None
    return replace(found, blamed=tuple(culprits), script=script)


def _narrowed(suspects: Sequence[Culprit]) -> list[Culprit]:
    """For each edit, keeps the kernels that also go wrong alone. If none does, they all remain suspects."""
    return [each for group in by_edit(suspects) for each in [one for one in group if one.is_proven] or group]

"""Goal: the narrowest change of flags under which the real back end builds every kernel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.search.edits import Edit, SetLimit, exclusions
from explorer.analysis.search.limits import lower_limits
from explorer.analysis.search.proposal import Confirmation, Proposal
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.kernels.inlining import is_slow_to_compile
from explorer.live.back_end import BackEnd, requests_of

_MOST_PROPOSALS = 3
_MOST_ROUNDS = 10
"""Each round builds one trial's new kernels, or replaces that trial by ways round a kernel that fails."""


def make_it_build(fusion: Fusion, back_end: BackEnd, timeout: float) -> tuple[Proposal, ...]:
    """Builds first the trial with the fewest kernels known to fail, and among those the cheapest."""
    trials = Trials(fusion)
    waiting = {trials.own: requests_of(fusion)}
    seen, found = {frozenset(waiting[trials.own])}, list[Proposal]()

    def suspects(trial: Trial) -> list[Kernel]:
        known = ((back_end.cache.get(request.key), uses[0]) for request, uses in waiting[trial].items())
        return [
            kernel
            for built, kernel in known
            if (built.fault if built and built.holds_within(timeout) else is_slow_to_compile(kernel.body))
        ]

    for _ in range(_MOST_ROUNDS):
        if not waiting or len(found) == _MOST_PROPOSALS:
            break
        best = min(waiting, key=lambda each: (len(suspects(each)), each.cost))
        if suspects(best) and found:
            break
        if not suspects(best):
            results = back_end.build(waiting[best], timeout, stop_at_fault=True)
            if not any(built.fault for built in results.values()):
                found.append(_proposal(trials.own, best, is_certain=len(results) == len(waiting.pop(best))))
                continue
        edits = [edit for kernel in suspects(best)[:1] for edit in _ways_round(kernel, best.settings.limit)]
        del waiting[best]
        for edit in edits:
            back_end.progress(f"Trying to {edit.words}", None)
            trial = trials.at(edit.applied_to(best.settings))
            if (kernels := frozenset(requests := requests_of(trial.fusion))) not in seen:
                seen.add(kernels)
                waiting[trial] = requests
    return tuple(sorted(found, key=lambda each: each.after))


def _proposal(own: Trial, trial: Trial, *, is_certain: bool) -> Proposal:
    """`is_certain` says that the back end could be asked about every kernel."""
    outcome = "every kernel builds" if is_certain else "no kernel is known to fail"
    return replace(Proposal.of(own, trial, outcome=outcome), confirmed=Confirmation(None, is_certain or None))


def _ways_round(kernel: Kernel, limit: int) -> Iterator[Edit]:
    """Yields edits that keep one type of the kernel's ops out of fusion, or that cut the kernel up."""
    ops = kernel.body.ops
    yield from dict.fromkeys(edit for op in ops for edit in reversed(exclusions(op)))
    yield from (SetLimit(each) for each in lower_limits(min(len(ops), limit)) if each > 1)
